/* A plan lists the reports, files and folders found at the user's paths. A zeroed plan is empty. */
#ifndef KYMOPROF_IMPORT_PLAN_H
#define KYMOPROF_IMPORT_PLAN_H

#include "base/progress.h"
#include "os/file.h"

/* Where an import sends its progress and its warnings. */
struct import_listener {
    struct progress *progress; /* counts bytes of input; may be NULL */
    void (*warn)(const char *message);
};

void import_warn(const struct import_listener *listener, const char *format, ...) PRINTF_LIKE(2);

enum item_kind {
    ITEM_REPORT,
    ITEM_FILE,
    ITEM_FOLDER,  /* a folder that one format reads as a whole */
    ITEM_SECTION, /* a part of such a folder; only plan_add_tree adds these */
};

struct plan_item {
    char *path;
    enum item_kind kind;
    bool is_named;          /* the user named it, so a fault is an error and not a warning */
    struct path_list files; /* the files that importing a folder may read */
    uint64_t size_bytes;    /* the most bytes that importing the item reads */
    const struct import_format *format; /* set for a folder or a section */
};

struct plan {
    ARRAY(struct plan_item) items;
};

/* Adds a file, or the contents of a folder taken as one job. */
bool plan_add(struct plan *plan, const char *path, const struct import_listener *listener,
              struct error *err);
/* Adds a file, or every profile in a folder and its subfolders. */
bool plan_add_tree(struct plan *plan, const char *path, const struct import_listener *listener,
                   struct error *err);
/* Whether writing `path` would change or replace one of the items. */
bool plan_includes(const struct plan *plan, const char *path);
void plan_free(struct plan *plan);

#endif
