/* Memory for objects that are all freed at once. A zeroed arena is empty. */
#ifndef KYMOPROF_BASE_ARENA_H
#define KYMOPROF_BASE_ARENA_H

#include <stddef.h>

struct arena {
    struct arena_block *newest;
    size_t used_bytes; /* within the newest block */
    size_t total_bytes;
};

/* Returns memory aligned to 8 bytes, or NULL when memory runs out. */
void *arena_allocate(struct arena *arena, size_t size);
/* Copies `bytes` into the arena, and adds a terminating NUL. */
char *arena_copy(struct arena *arena, const void *bytes, size_t size);
void arena_free(struct arena *arena);

#endif
