/* The stacks of our own SQLite export. */
#ifndef KYMOPROF_IMPORT_KYMOPROF_STACKS_H
#define KYMOPROF_IMPORT_KYMOPROF_STACKS_H

#include "import/core/database.h"

/* The file's call tree. Each source copies only the stacks that it uses. Zero it before loading. */
struct own_stacks {
    struct interner texts;
    ARRAY(struct own_node) nodes; /* index 0 means none */
    struct map node_by_id;
    ARRAY(uint32_t) path;
    struct map defined; /* maps the file's stack ids to the current source's stacks */
};

/* Reads the tree, if the file has one. */
void own_stacks_load(struct own_stacks *stacks, struct database *database);
/* Returns the report's stack for one of the file's ids, or 0 if the file lacks that id. */
uint32_t own_stacks_find(struct own_stacks *stacks, struct importer *importer, int64_t id);
void own_stacks_free(struct own_stacks *stacks);

#endif
