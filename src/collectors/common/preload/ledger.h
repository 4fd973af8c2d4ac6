/*
 * The totals of one process's heap: what each site allocated, holds, and held at the peak.
 *
 * Copying every site at each new peak would cost too much, as a growing heap peaks at every call.
 * Instead peaks are numbered, and a site saves its bytes when it first changes after a peak.
 */
#ifndef KYMOPROF_COLLECTORS_COMMON_PRELOAD_LEDGER_H
#define KYMOPROF_COLLECTORS_COMMON_PRELOAD_LEDGER_H

#include "base/array.h"
#include "base/map.h"
#include "collectors/common/preload/blocks.h"
#include "collectors/common/preload/regions.h"

struct site_totals {
    int64_t allocations, allocated_bytes, peak_bytes, held_bytes;
};

struct heap_site {
    struct site_totals totals; /* `peak_bytes` is what the site held at peak no. `peak_number` */
    uint64_t peak_number;
};

/* The memory that a realloc or mremap gave up. It is restored if the call fails. */
struct released {
    uint64_t address, size_bytes;
    uint32_t site; /* 0 if the ledger had nothing at the address */
    bool is_mapping;
};

/* A zeroed ledger is empty. */
struct ledger {
    struct heap_blocks blocks;
    struct regions mappings;
    ARRAY(struct heap_site) sites; /* indexed by site; site 0 is unused */
    struct map site_by_stack;
    int64_t held_bytes, peak_bytes;
    uint64_t peak_number;
};

/* Finds or adds the site for a stack's hash. Returns 0 past MAX_SITES, or if memory runs out. */
uint32_t ledger_site(struct ledger *ledger, uint64_t stack_hash, bool *is_new);
struct site_totals ledger_totals(const struct ledger *ledger, uint32_t number);
uint64_t ledger_reserved_bytes(const struct ledger *ledger, uint64_t address, uint64_t size_bytes);
/* The next four functions return false when memory runs out. */
/* For mprotect: charges the range's reserved memory to `site`. Site 0 marks it reserved again. */
bool ledger_protect(struct ledger *ledger, uint64_t address, uint64_t size_bytes, uint32_t site);
/* Adds a mapping, replacing whatever it overlaps. Site 0 marks the mapping as only reserved. */
bool ledger_map(struct ledger *ledger, uint64_t address, uint64_t size_bytes, uint32_t site);
bool ledger_unmap(struct ledger *ledger, uint64_t address, uint64_t size_bytes,
                  struct released *released);
bool ledger_restore(struct ledger *ledger, struct released released);
void ledger_free(struct ledger *ledger);

static inline void ledger_change(struct ledger *ledger, uint32_t number, int64_t bytes)
{
    struct heap_site *site = &ledger->sites.items[number];

    if (site->peak_number != ledger->peak_number) {
        site->peak_number = ledger->peak_number;
        site->totals.peak_bytes = site->totals.held_bytes;
    }
    site->totals.held_bytes += bytes;
    ledger->held_bytes += bytes;
    if (ledger->held_bytes > ledger->peak_bytes) {
        ledger->peak_bytes = ledger->held_bytes;
        ledger->peak_number++;
    }
}

static inline void ledger_count(struct ledger *ledger, uint32_t site, uint64_t size_bytes)
{
    struct site_totals *totals = &ledger->sites.items[site].totals;

    totals->allocations++;
    totals->allocated_bytes = (int64_t)((uint64_t)totals->allocated_bytes + size_bytes);
}

/* Adds a block. Replaces any block at the same address, whose free we must have missed. */
static inline bool ledger_hold(struct ledger *ledger, uint64_t address, uint64_t size_bytes,
                               uint32_t site)
{
    if (!heap_blocks_have_room(&ledger->blocks) && !heap_blocks_grow(&ledger->blocks))
        return false;

    struct heap_block *block = heap_blocks_find(&ledger->blocks, address);

    if (block->address)
        ledger_change(ledger, block->size_and_site & MAX_SITES,
                      -(int64_t)(block->size_and_site >> SITE_BITS));
    else
        ledger->blocks.count++;
    *block = (struct heap_block){address, size_bytes << SITE_BITS | site};
    ledger_change(ledger, site, (int64_t)size_bytes);
    return true;
}

/* Removes a block, if known. One allocated before a fork or outside the capture window is not. */
static inline struct released ledger_release(struct ledger *ledger, uint64_t address)
{
    struct heap_block *block =
        ledger->blocks.count > 0 ? heap_blocks_find(&ledger->blocks, address) : NULL;

    if (!block || !block->address)
        return (struct released){0};

    struct released released = {address, block->size_and_site >> SITE_BITS,
                                block->size_and_site & MAX_SITES};

    heap_blocks_remove(&ledger->blocks, block);
    ledger_change(ledger, released.site, -(int64_t)released.size_bytes);
    return released;
}

#endif
