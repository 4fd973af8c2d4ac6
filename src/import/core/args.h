/* Converts an event's arguments into `importer->args`. import_arg_set or import_span takes them. */
#ifndef KYMOPROF_IMPORT_CORE_ARGS_H
#define KYMOPROF_IMPORT_CORE_ARGS_H

#include "import/core/importer.h"
#include "import/read/json.h"

/* Stores the arguments that were added, and returns the value for a row's `arg_set` column. */
static inline uint32_t import_arg_set(struct importer *importer)
{
    import_count_work(importer, importer->args.bytes.size);
    return writer_arg_set(importer->writer, &importer->args);
}

/* Adds `text` as an integer or a real number if that keeps its value, and otherwise as text. */
void import_number_arg(struct importer *importer, struct slice key, struct slice text);
/* Adds a JSON value. An object's members become arguments `key.member`. An array stays text. */
void import_json_arg(struct importer *importer, struct slice key, struct json_value value);

#endif
