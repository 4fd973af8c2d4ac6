#include "collect/preload/blocks.h"

#include <stdlib.h>

enum { FIRST_SLOTS = 1024, SLOTS_BETWEEN_SIGNS_OF_LIFE = 4096 };

bool heap_blocks_grow(struct heap_blocks *blocks, _Atomic uint32_t *progress)
{
    size_t old_count = blocks->slots ? blocks->mask + 1 : 0;
    size_t new_count = old_count ? 2 * old_count : FIRST_SLOTS;
    struct heap_blocks larger = {calloc(new_count, sizeof *larger.slots), blocks->count,
                                 new_count - 1};

    if (!larger.slots)
        return false;
    for (size_t i = 0; i < old_count; i++) {
        if (blocks->slots[i].address)
            *heap_blocks_find(&larger, blocks->slots[i].address) = blocks->slots[i];
        if (i % SLOTS_BETWEEN_SIGNS_OF_LIFE == 0)
            ++*progress;
    }
    free(blocks->slots);
    *blocks = larger;
    return true;
}

void heap_blocks_free(struct heap_blocks *blocks)
{
    free(blocks->slots);
    *blocks = (struct heap_blocks){0};
}
