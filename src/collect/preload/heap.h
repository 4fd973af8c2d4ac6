/* Enters heap events in a process's ledger, and writes its sites and its curve. */
#ifndef KYMOPROF_COLLECT_PRELOAD_HEAP_H
#define KYMOPROF_COLLECT_PRELOAD_HEAP_H

#include "collect/preload/state.h"

/* The slow halves of heap_take. */
uint32_t heap_find_site(struct preload_reader *reader, struct preload_process *process,
                        struct preload_ring *ring, uint32_t node);
void heap_end_interval(struct preload_reader *reader, struct preload_process *process,
                       int64_t now_ns);
void heap_take_unusual(struct preload_reader *reader, struct preload_process *process,
                       struct preload_ring *ring, struct preload_event event, int64_t time_ns);
/* Writes what has changed. */
void heap_flush(struct preload_reader *reader, struct preload_process *process, bool is_last);

/* The site that a new block counts for; 0 if it is not to be counted. */
static inline uint32_t heap_admit(struct preload_reader *reader, struct preload_process *process,
                                  struct preload_ring *ring, const struct preload_event *event,
                                  int64_t time_ns)
{
    if (!preload_is_captured(reader, time_ns))
        return 0;

    uint32_t site = ring->nodes.items[event->header.node - 1].site;

    site = site ? site : heap_find_site(reader, process, ring, event->header.node);
    if (!site || !event->first || event->second > MAX_BLOCK_BYTES) {
        process->counts[COUNT_BLOCKS_LEFT_OUT]++;
        return 0;
    }
    ledger_count(&process->ledger, site, event->second);
    preload_count_stack(process, FROM_HEAP, event->header.flags);
    return site;
}

/* Its node, if it needs one, has been checked. */
static inline __attribute__((always_inline)) void heap_take(struct preload_reader *reader,
                                                            struct preload_process *process,
                                                            struct preload_ring *ring,
                                                            const struct preload_event *event)
{
    struct heap_curve *curve = &process->curve;
    struct ledger *ledger = &process->ledger;
    int64_t time_ns = agent_clock_to_ns(reader->clock, event->header.time);

    if (time_ns >= curve->due_ns)
        heap_end_interval(reader, process, time_ns);
    curve->last_ns = time_ns;
    process->has_heap_changed = true;
    if (event->header.kind == PRELOAD_FREE) {
        ledger_release(ledger, event->first);
        return;
    }
    if (event->header.kind == PRELOAD_ALLOCATE) {
        uint32_t site = heap_admit(reader, process, ring, event, time_ns);

        if (site && !ledger_hold(ledger, event->first, event->second, site))
            process->counts[COUNT_BLOCKS_LEFT_OUT]++;
    } else {
        heap_take_unusual(reader, process, ring, *event, time_ns);
    }
    if (ledger->held_bytes > curve->high_bytes) {
        curve->high_bytes = ledger->held_bytes;
        curve->high_ns = time_ns;
    }
}

#endif
