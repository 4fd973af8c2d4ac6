/* Error messages for a file that no format reads. Each says what to do with the file. */
#ifndef KYMOPROF_IMPORT_CORE_ADVICE_H
#define KYMOPROF_IMPORT_CORE_ADVICE_H

#include "import/read/input.h"

void advice_give(const struct input *input, struct error *err);

/* The rest are for a format's `explain`, and return true. */

/* For a table whose header lacks one of `columns`. */
bool advise_columns(const char *columns, const char *path, struct error *err);
/* The message is the path, a space and `predicate`. */
bool advise(const char *predicate, const char *path, struct error *err);

#endif
