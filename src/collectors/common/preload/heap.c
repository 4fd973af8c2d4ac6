/* Enters heap events in a process's ledger, and writes its sites and the counter `heap`. */
#include "collectors/common/preload/state.h"

/* The interval of the counter `heap` grows with the process's age, between these bounds. */
#define SHORTEST_INTERVAL_NS NS_PER_MS
#define LONGEST_INTERVAL_NS (100 * NS_PER_MS)

enum {
    INTERVALS_IN_A_LIFE = 1000,
    /*
     * A site is busy if only its allocation count has changed. Busy sites take turns, at most this
     * many in a flush, or a long job would write them all twice a second.
     */
    MAX_BUSY_SITES = 2048,
};

static void write_point(struct preload_reader *reader, struct preload_process *process,
                        int64_t time_ns, int64_t bytes)
{
    process->curve.written_bytes = bytes;
    process->curve.written_ns = MAX(time_ns, value_add(process->curve.written_ns, 1));
    write_counter(&reader->agent.rows[TABLE_COUNTERS], process->agent.key, VALUE_NULL,
                  process->curve.written_ns, "heap", "B", (double)bytes);
}

static void end_interval(struct preload_reader *reader, struct preload_process *process,
                         int64_t now_ns)
{
    struct heap_curve *curve = &process->curve;
    int64_t held_bytes = process->ledger.held_bytes;
    int64_t interval_ns = value_subtract(now_ns, process->agent.created_ns) / INTERVALS_IN_A_LIFE;

    if (curve->high_bytes > MAX(curve->written_bytes, held_bytes))
        write_point(reader, process, curve->high_ns, curve->high_bytes);
    if (held_bytes != curve->written_bytes)
        write_point(reader, process, curve->last_ns, held_bytes);
    curve->high_bytes = held_bytes;
    curve->due_ns =
        value_add(now_ns, MIN(MAX(interval_ns, SHORTEST_INTERVAL_NS), LONGEST_INTERVAL_NS));
}

/* Brings the counter `heap` up to the time `time_ns`. Call it before the ledger changes. */
static void advance(struct preload_reader *reader, struct preload_process *process, int64_t time_ns)
{
    if (time_ns >= process->curve.due_ns)
        end_interval(reader, process, time_ns);
    process->curve.last_ns = time_ns;
    process->has_heap_changed = true;
}

static inline void note_height(const struct preload_reader *reader, struct preload_process *process,
                               uint64_t time)
{
    if (process->ledger.held_bytes > process->curve.high_bytes) {
        process->curve.high_bytes = process->ledger.held_bytes;
        process->curve.high_ns = agent_clock_to_ns(reader->agent.clock, time);
    }
}

static inline void enter_block(struct preload_reader *reader, struct preload_process *process,
                               const struct queued_block *block, bool is_captured)
{
    struct ledger *ledger = &process->ledger;

    if (!block->site) {
        ledger_release(ledger, block->address);
    } else if (is_captured) {
        ledger_count(ledger, block->site, block->size_bytes);
        preload_count_stack(process, FROM_HEAP, block->flags);
        if (!ledger_hold(ledger, block->address, block->size_bytes, block->site))
            process->agent.counts[COUNT_BLOCKS_LEFT_OUT]++;
        note_height(reader, process, block->time);
    }
}

void heap_enter_queued(struct preload_reader *reader, struct preload_process *process)
{
    const struct queued_block *block = reader->queue, *end = block + reader->queue_count;

    if (block == end)
        return;
    reader->queue_count = 0;

    int64_t last_ns = agent_clock_to_ns(reader->agent.clock, end[-1].time);

    /* Fast path: no interval ends within this batch, and the window is open throughout. */
    if (last_ns < process->curve.due_ns && !reader->agent.recording->window.has_gaps &&
        preload_is_captured(reader, agent_clock_to_ns(reader->agent.clock, block->time)) &&
        preload_is_captured(reader, last_ns)) {
        advance(reader, process, last_ns);
        while (block != end)
            enter_block(reader, process, block++, true);
    }
    for (; block != end; block++) {
        int64_t time_ns = agent_clock_to_ns(reader->agent.clock, block->time);

        advance(reader, process, time_ns);
        enter_block(reader, process, block, preload_is_captured(reader, time_ns));
    }
}

/* Counts an allocation, and returns its site. Returns 0 if the allocation is not to be counted. */
static uint32_t admit(struct preload_reader *reader, struct preload_process *process,
                      struct preload_ring *ring, const struct preload_event *event)
{
    struct hashed_node *node = &ring->nodes.items[event->header.node - 1];
    bool is_new = false;

    if (!preload_is_captured(reader, process->curve.last_ns))
        return 0;
    if (!node->site)
        node->site = ledger_site(&process->ledger, node->hash, &is_new);
    if (is_new)
        stack_writer_add_site(reader->stack_writer,
                              preload_node(process, ring, event->header.node));
    if (!node->site || !event->first || event->second > MAX_BLOCK_BYTES) {
        process->agent.counts[COUNT_BLOCKS_LEFT_OUT]++;
        return 0;
    }
    ledger_count(&process->ledger, node->site, event->second);
    preload_count_stack(process, FROM_HEAP, event->header.flags);
    return node->site;
}

static bool open_reserved(struct preload_reader *reader, struct preload_process *process,
                          struct preload_ring *ring, const struct preload_event *event)
{
    struct ledger *ledger = &process->ledger;
    struct preload_event gain = {event->header, event->first,
                                 ledger_reserved_bytes(ledger, event->first, event->second)};
    uint32_t site = gain.second > 0 ? admit(reader, process, ring, &gain) : 0;

    return !site || ledger_protect(ledger, event->first, event->second, site);
}

static bool enter_event(struct preload_reader *reader, struct preload_process *process,
                        struct preload_ring *ring, const struct preload_event *event)
{
    struct ledger *ledger = &process->ledger;
    struct released released = ring->released;
    uint32_t site;

    ring->released = (struct released){0};
    switch (event->header.kind) {
    case PRELOAD_ALLOCATE:
        site = admit(reader, process, ring, event);
        return !site || ledger_hold(ledger, event->first, event->second, site);
    case PRELOAD_FREE:
    case PRELOAD_REALLOC_FROM:
        ring->released = ledger_release(ledger, event->first);
        return true;
    case PRELOAD_MOVE_FAILED:
        return ledger_restore(ledger, released);
    case PRELOAD_UNMAP:
    case PRELOAD_REMAP_FROM:
        return ledger_unmap(ledger, event->first, event->second, &ring->released);
    case PRELOAD_RESERVE:
        return ledger_map(ledger, event->first, event->second, 0);
    case PRELOAD_OPEN:
        return open_reserved(reader, process, ring, event);
    case PRELOAD_CLOSE:
        return ledger_protect(ledger, event->first, event->second, 0);
    default:
        site = event->header.kind == PRELOAD_MAP || released.site
                   ? admit(reader, process, ring, event)
                   : 0;
        return site ? ledger_map(ledger, event->first, event->second, site)
                    : ledger_unmap(ledger, event->first, event->second, &released);
    }
}

void heap_take(struct preload_reader *reader, struct preload_process *process,
               struct preload_ring *ring, const struct preload_event *event)
{
    advance(reader, process, agent_clock_to_ns(reader->agent.clock, event->header.time));
    process->agent.counts[COUNT_BLOCKS_LEFT_OUT] += !enter_event(reader, process, ring, event);
    note_height(reader, process, event->header.time);
}

void heap_flush(struct preload_reader *reader, struct preload_process *process, bool is_last)
{
    size_t count = process->ledger.sites.count, first = process->next_busy_site, busy_count = 0;

    if (!process->has_heap_changed)
        return;
    end_interval(reader, process, process->curve.last_ns);
    while (process->written_sites.count < count) {
        if (!ARRAY_PUSH(&process->written_sites, (struct site_totals){0})) {
            writer_fail_no_memory(reader->agent.writer);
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
        stack_writer_update_site(reader->stack_writer, process->trees, site, totals);
    }
    process->has_heap_changed = busy_count > MAX_BUSY_SITES;
}

void heap_restate(struct preload_reader *reader, struct preload_process *process, int64_t now_ns)
{
    const struct heap_curve *curve = &process->curve;

    if (curve->written_ns && preload_is_captured(reader, now_ns) &&
        options_want_restating(reader->agent.recording->options,
                               value_subtract(now_ns, curve->written_ns)))
        write_point(reader, process, now_ns, curve->written_bytes);
}
