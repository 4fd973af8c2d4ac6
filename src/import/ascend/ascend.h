/* What the importers of Ascend's msprof and torch_npu share. */
#ifndef KYMOPROF_IMPORT_ASCEND_ASCEND_H
#define KYMOPROF_IMPORT_ASCEND_ASCEND_H

#include "import/core/database.h"
#include "import/read/json.h"

/* The model id of operators that were launched one by one, outside any model. */
#define ASCEND_NO_MODEL INT64_C(4294967295)

/* A connection id with all bits set means that the task has no launch. */
static inline int64_t ascend_connection(int64_t id)
{
    return id == -1 ? VALUE_NULL : id;
}

/* The device of a folder named device_N, or VALUE_NULL. */
int64_t ascend_device_of(const char *folder);

/* The info.json or start_info of a host's or device's folder. Zero it before loading. */
struct ascend_info {
    struct buffer text;
    struct json_value root;
};

/* Loads `name` or `name.N`, or returns false if neither exists. Bad JSON leaves `root` absent. */
bool ascend_info_load(struct ascend_info *info, const char *folder, const char *name);
/* Whether this is a `host` or `device_N` folder, which `msprof --query` would list. */
bool ascend_is_device_folder(const char *folder);

/* Whether the folder, as a whole, is the capture of one process. */
bool ascend_is_capture(const char *folder);
/* Whether a subfolder of a capture belongs to that capture. */
bool ascend_is_part(const char *path);
/* Imports only the iterations of a device's folder, from the files that msprof exported. */
void ascend_import_steps(struct importer *importer, const char *folder);
/*
 * Adds the iterations of msprof's step_trace.db, and returns whether it has any steps. If
 * `computing_models` is not NULL, skips other models' rows in step_trace_data, as `msprof --query`
 * does.
 */
bool ascend_read_step_tables(struct database *database, const struct map *computing_models);

#endif
