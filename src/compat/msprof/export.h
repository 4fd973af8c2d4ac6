/* Writes the files of `msprof --export=on`. */
#ifndef KYMOPROF_COMPAT_MSPROF_EXPORT_H
#define KYMOPROF_COMPAT_MSPROF_EXPORT_H

#include <stdint.h>

#include "base/error.h"

/* Starts our exports' names, so that an import never takes them for msprof's newest files. */
#define MSPROF_EXPORT_PREFIX "kymoprof_"

struct msprof_choice {
    int64_t model, iteration; /* VALUE_NULL for everything */
    bool as_database, has_json_summaries;
};

/* Exports a capture, a file, or every capture and report in a folder. */
bool msprof_export(const char *path, const struct msprof_choice *choice, struct error *err);

#endif
