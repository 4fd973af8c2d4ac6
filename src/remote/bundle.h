/* The files of the remote recorder for one kind of processor, which are uploaded to a host. */
#ifndef KYMOPROF_REMOTE_BUNDLE_H
#define KYMOPROF_REMOTE_BUNDLE_H

#include "base/array.h"
#include "base/buffer.h"

struct bundle_file {
    char *name; /* within the folder */
    bool is_link;
    struct buffer contents; /* for a symbolic link, its target */
};

struct bundle {
    ARRAY(struct bundle_file) files;
    uint64_t size_bytes;
    int64_t hash; /* of all names and contents */
};

/* The bundle must be freed even after a failure. */
bool bundle_load(struct bundle *bundle, const char *folder, struct error *err);
void bundle_free(struct bundle *bundle);

#endif
