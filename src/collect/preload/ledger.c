#include "collect/preload/ledger.h"

uint32_t ledger_site(struct ledger *ledger, uint64_t stack_hash, bool *is_new)
{
    size_t site = map_get(&ledger->site_by_stack, stack_hash, 0);

    *is_new = false;
    if (site)
        return (uint32_t)site;
    site = MAX(ledger->sites.count, 1);
    if (site > MAX_SITES || !ARRAY_RESERVE(&ledger->sites, site + 1) ||
        !map_put(&ledger->site_by_stack, stack_hash, 0, site))
        return 0;
    ledger->sites.items[site] = (struct heap_site){0};
    ledger->sites.count = site + 1;
    *is_new = true;
    return (uint32_t)site;
}

struct site_totals ledger_totals(const struct ledger *ledger, uint32_t number)
{
    const struct heap_site *site = &ledger->sites.items[number];
    struct site_totals totals = site->totals;

    if (site->peak_number != ledger->peak_number)
        totals.peak_bytes = totals.held_bytes;
    return totals;
}

bool ledger_unmap(struct ledger *ledger, uint64_t address, uint64_t size_bytes,
                  struct released *released)
{
    struct intervals *mappings = &ledger->mappings;
    uint64_t end = address + size_bytes;

    *released = (struct released){address, size_bytes, .is_mapping = true};
    if (end <= address)
        return true;
    /* Room first, so that the totals never change without the mappings. */
    if (!ARRAY_RESERVE(&mappings->sorted, mappings->sorted.count + 2))
        return false;
    for (size_t i = intervals_first_ending_after(mappings, address);
         i < mappings->sorted.count && mappings->sorted.items[i].start < end; i++) {
        const struct interval *mapping = &mappings->sorted.items[i];

        released->site = (uint32_t)mapping->value;
        ledger_change(ledger, released->site,
                      -(int64_t)(MIN(mapping->end, end) - MAX(mapping->start, address)));
    }
    return !released->site || intervals_remove(mappings, address, end);
}

bool ledger_map(struct ledger *ledger, uint64_t address, uint64_t size_bytes, uint32_t site)
{
    struct released replaced;

    if (address + size_bytes <= address || !ledger_unmap(ledger, address, size_bytes, &replaced) ||
        !intervals_put(&ledger->mappings,
                       (struct interval){address, address + size_bytes, NULL, site}))
        return false;
    ledger_change(ledger, site, (int64_t)size_bytes);
    return true;
}

bool ledger_restore(struct ledger *ledger, struct released released)
{
    return !released.site || (released.is_mapping ? ledger_map : ledger_hold)(
                                 ledger, released.address, released.size_bytes, released.site);
}

void ledger_free(struct ledger *ledger)
{
    heap_blocks_free(&ledger->blocks);
    intervals_free(&ledger->mappings);
    free(ledger->sites.items);
    map_free(&ledger->site_by_stack);
}
