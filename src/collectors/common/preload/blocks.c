#include "collectors/common/preload/blocks.h"

#include <sys/mman.h>

enum { FIRST_SLOTS = 1024 };

/* Asks for huge pages: slots are visited at random, so small pages would mostly miss the TLB. */
static struct heap_block *allocate_slots(size_t count)
{
    size_t size = count * sizeof(struct heap_block);
    void *slots = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (slots == MAP_FAILED)
        return NULL;
    madvise(slots, size, MADV_HUGEPAGE);
    return slots;
}

bool heap_blocks_grow(struct heap_blocks *blocks)
{
    size_t old_count = blocks->slots ? blocks->mask + 1 : 0;
    size_t new_count = old_count ? 2 * old_count : FIRST_SLOTS;
    struct heap_blocks larger = {allocate_slots(new_count), blocks->count, new_count - 1,
                                 (unsigned)__builtin_clzll(new_count - 1)};

    if (!larger.slots)
        return false;
    for (size_t i = 0; i < old_count; i++) {
        if (blocks->slots[i].address)
            *heap_blocks_find(&larger, blocks->slots[i].address) = blocks->slots[i];
    }
    heap_blocks_free(blocks);
    *blocks = larger;
    return true;
}

void heap_blocks_free(struct heap_blocks *blocks)
{
    if (blocks->slots)
        munmap(blocks->slots, (blocks->mask + 1) * sizeof *blocks->slots);
    *blocks = (struct heap_blocks){0};
}
