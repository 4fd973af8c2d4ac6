/* The files and folders that a vendor's command line names, with errors in that vendor's terms. */
#ifndef KYMOPROF_COMPAT_COMMON_FILES_H
#define KYMOPROF_COMPAT_COMMON_FILES_H

#include "base/slice.h"
#include "command/output_stream.h"
#include "command/reading.h"
#include "os/file.h"

struct overwrite_flag {
    bool is_given;
    const char *spelling; /* for the error message; NULL if the vendor has no such flag */
};

/* Calls open_report, and adapts its advice to a vendor's command line. */
struct report *vendor_open_report(const char *path, struct plan *plan, struct error *err);
/* Fails if `path` is an existing file and the flag was not given. */
bool vendor_may_write(const char *path, struct overwrite_flag flag, struct error *err);
/* Calls output_stream_open, but refuses to overwrite a file of `inputs`, which may be NULL. */
bool vendor_open_output(struct output_stream *out, const char *path, FILE *standard,
                        struct overwrite_flag flag, const struct plan *inputs, struct error *err);

/* Returns `name` without its trailing slash, .kymo, or vendor's extension such as .nsys-rep. */
struct slice name_stem(const char *name);
/* Adds the value for `record -o` that corresponds to a vendor's output name. */
void name_add_for_recording(struct buffer *out, const char *name);
/* Expands the patterns as `record` does, with `number` for %n. `numbered` may be NULL. */
bool name_expand(const char *pattern, int number, struct buffer *out, bool *numbered,
                 struct error *err);
/*
 * Returns the path of the report that recording with `-o name` wrote, or `name` if there is none.
 * With `takes_database`, an existing .sqlite file `name` wins unless that report is newer.
 */
const char *name_find_report(const char *name, bool takes_database, struct buffer *scratch);
bool name_exists(const char *path);

/* Creates `folder` and its parents, and adds the newly created ones to `created`. */
bool folders_create(struct path_list *created, const char *folder, struct error *err);
/* Removes the created folders that are still empty, and frees the list. */
void folders_remove_empty(struct path_list *created);
/* Whether the folder is empty but for hidden files. */
bool folder_is_empty(const char *path);

#endif
