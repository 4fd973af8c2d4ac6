#include "base/arena.h"

#include "base/array.h"
#include "base/shortage.h"

enum {
    SMALLEST_BLOCK_BYTES = 4096,
    LARGEST_BLOCK_BYTES = 1 << 20,
};

struct arena_block {
    struct arena_block *older;
    size_t size;
    _Alignas(8) char bytes[];
};

void *arena_allocate(struct arena *arena, size_t size)
{
    if (size > SIZE_MAX / 2)
        return NULL;
    size = (size + 7) & ~(size_t)7;
    if (!arena->newest || size > arena->newest->size - arena->used_bytes) {
        size_t usual = MIN(arena->total_bytes + SMALLEST_BLOCK_BYTES, LARGEST_BLOCK_BYTES);
        struct arena_block *block = shortage_check(malloc(sizeof *block + MAX(size, usual)));

        if (!block)
            return NULL;
        block->older = arena->newest;
        block->size = MAX(size, usual);
        arena->newest = block;
        arena->used_bytes = 0;
        arena->total_bytes += block->size;
    }
    arena->used_bytes += size;
    return arena->newest->bytes + arena->used_bytes - size;
}

char *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
    char *copy = arena_allocate(arena, size + 1);

    if (copy) {
        memcpy(copy, bytes, size);
        copy[size] = '\0';
    }
    return copy;
}

void arena_free(struct arena *arena)
{
    while (arena->newest) {
        struct arena_block *older = arena->newest->older;

        free(arena->newest);
        arena->newest = older;
    }
    *arena = (struct arena){0};
}
