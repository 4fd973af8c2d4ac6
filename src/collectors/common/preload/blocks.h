/* A hash table of a process's heap blocks, by address. Every malloc and free looks one up. */
#ifndef KYMOPROF_COLLECTORS_COMMON_PRELOAD_BLOCKS_H
#define KYMOPROF_COLLECTORS_COMMON_PRELOAD_BLOCKS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { SITE_BITS = 24, MAX_SITES = (1 << SITE_BITS) - 1 };

#define MAX_BLOCK_BYTES (UINT64_MAX >> SITE_BITS)

struct heap_block {
    uint64_t address;       /* 0 in a free slot */
    uint64_t size_and_site; /* the site is in the low bits */
};

/* A zeroed table is empty. */
struct heap_blocks {
    struct heap_block *slots;
    size_t count, mask;
    unsigned shift; /* shifts a 64-bit hash down to a slot index */
};

bool heap_blocks_grow(struct heap_blocks *blocks);
void heap_blocks_free(struct heap_blocks *blocks);

static inline bool heap_blocks_have_room(const struct heap_blocks *blocks)
{
    return blocks->count < blocks->mask / 2;
}

/*
 * Returns the first slot to probe. Keeping neighbouring addresses together would save cache misses,
 * but lengthen the probes.
 */
static inline size_t heap_blocks_home(const struct heap_blocks *blocks, uint64_t address)
{
    return (size_t)(address * 0x9e3779b97f4a7c15u >> blocks->shift);
}

/* Returns the block's slot, or the free slot where it would go. `slots` must not be NULL. */
static inline struct heap_block *heap_blocks_find(const struct heap_blocks *blocks,
                                                  uint64_t address)
{
    size_t place = heap_blocks_home(blocks, address);

    while (blocks->slots[place].address && blocks->slots[place].address != address)
        place = (place + 1) & blocks->mask;
    return &blocks->slots[place];
}

/* Removes the block, and moves later blocks back so that no search stops early at the hole. */
static inline void heap_blocks_remove(struct heap_blocks *blocks, struct heap_block *block)
{
    size_t hole = (size_t)(block - blocks->slots), mask = blocks->mask;

    for (size_t next = (hole + 1) & mask; blocks->slots[next].address; next = (next + 1) & mask) {
        size_t home = heap_blocks_home(blocks, blocks->slots[next].address);

        if (((next - home) & mask) >= ((next - hole) & mask)) {
            blocks->slots[hole] = blocks->slots[next];
            hole = next;
        }
    }
    blocks->slots[hole].address = 0;
    blocks->count--;
}

#endif
