#include "collect/preload/heap.h"

/* The curve's intervals grow with the process's age, between these. */
#define SHORTEST_INTERVAL_NS NS_PER_MS
#define LONGEST_INTERVAL_NS (100 * NS_PER_MS)

enum {
    INTERVALS_IN_A_LIFE = 1000,
    /*
     * Sites that hold what they did, and have only allocated and freed more, take turns beyond this
     * many at a flush. Otherwise a long job would write them all twice a second.
     */
    MAX_BUSY_SITES = 2048,
};

uint32_t heap_find_site(struct preload_reader *reader, struct preload_process *process,
                        struct preload_ring *ring, uint32_t node)
{
    struct hashed_node *known = &ring->nodes.items[node - 1];
    bool is_new;

    known->site = ledger_site(&process->ledger, known->hash, &is_new);
    if (is_new)
        scribe_add_site(reader->scribe, preload_node(process, ring, node));
    return known->site;
}

void heap_take_unusual(struct preload_reader *reader, struct preload_process *process,
                       struct preload_ring *ring, struct preload_event event, int64_t time_ns)
{
    struct ledger *ledger = &process->ledger;
    struct released released = ring->released;
    unsigned kind = event.header.kind;
    bool ok = true;

    ring->released = (struct released){0};
    if (kind == PRELOAD_REALLOC_FROM) {
        ring->released = ledger_release(ledger, event.first);
    } else if (kind == PRELOAD_MOVE_FAILED) {
        ok = ledger_restore(ledger, released);
    } else if (kind == PRELOAD_UNMAP || kind == PRELOAD_REMAP_FROM) {
        ok = ledger_unmap(ledger, event.first, event.second, &ring->released);
    } else {
        uint32_t site = kind == PRELOAD_MAP || released.site
                            ? heap_admit(reader, process, ring, &event, time_ns)
                            : 0;

        ok = site ? ledger_map(ledger, event.first, event.second, site)
                  : ledger_unmap(ledger, event.first, event.second, &released);
    }
    process->counts[COUNT_BLOCKS_LEFT_OUT] += !ok;
}

static void write_point(struct preload_reader *reader, struct preload_process *process,
                        int64_t time_ns, int64_t bytes)
{
    int64_t row[] = {
        [COUNTER_PROCESS] = process->identity.key,
        [COUNTER_DEVICE] = VALUE_NULL,
        [COUNTER_TIME] = time_ns,
        [COUNTER_NAME] = reader->heap_name,
        [COUNTER_UNIT] = reader->byte_unit,
        [COUNTER_VALUE] = value_from_real((double)bytes),
    };

    process->curve.written_bytes = bytes;
    process->curve.written_ns = row[COUNTER_TIME] = MAX(time_ns, process->curve.written_ns + 1);
    EVENT_STREAM_ADD(&reader->counters, 0, row);
}

void heap_end_interval(struct preload_reader *reader, struct preload_process *process,
                       int64_t now_ns)
{
    struct heap_curve *curve = &process->curve;
    int64_t held_bytes = process->ledger.held_bytes;
    int64_t interval_ns =
        value_subtract(now_ns, process->identity.created_ns) / INTERVALS_IN_A_LIFE;

    if (curve->high_bytes > MAX(curve->written_bytes, held_bytes))
        write_point(reader, process, curve->high_ns, curve->high_bytes);
    if (held_bytes != curve->written_bytes)
        write_point(reader, process, curve->last_ns, held_bytes);
    curve->high_bytes = held_bytes;
    curve->due_ns =
        value_add(now_ns, MIN(MAX(interval_ns, SHORTEST_INTERVAL_NS), LONGEST_INTERVAL_NS));
}

void heap_flush(struct preload_reader *reader, struct preload_process *process, bool is_last)
{
    size_t count = process->ledger.sites.count, first = process->next_busy_site, busy_count = 0;

    if (!process->has_heap_changed)
        return;
    heap_end_interval(reader, process, process->curve.last_ns);
    while (process->written_sites.count < count) {
        if (!ARRAY_PUSH(&process->written_sites, (struct site_totals){0})) {
            writer_fail_no_memory(reader->recording->writer);
            return;
        }
    }
    for (size_t i = 1; i < count; i++) {
        uint32_t site = (uint32_t)(first + i < count ? first + i : first + i - count + 1);
        struct site_totals totals = ledger_totals(&process->ledger, site);
        struct site_totals *written = &process->written_sites.items[site];

        if (totals.held_bytes == written->held_bytes && totals.peak_bytes == written->peak_bytes) {
            if (totals.allocations == written->allocations ||
                (++busy_count > MAX_BUSY_SITES && !is_last))
                continue;
            process->next_busy_site = site;
        }
        *written = totals;
        scribe_update_site(reader->scribe, process->trees, site, totals);
    }
    process->has_heap_changed = busy_count > MAX_BUSY_SITES;
}
