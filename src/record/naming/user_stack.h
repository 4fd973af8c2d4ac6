/*
 * Finds the user frames of a sample. Not thread-safe.
 *
 * The kernel copies at most 64 KiB of one stack. Callers can lie beyond that, behind a large frame,
 * or on another stack, as with cgo and sigaltstack. The walk then continues in two ways.
 *
 * First, it uses the chain of frame pointers, which the kernel followed at the moment of the
 * sample. That chain is exact up to the first function without a frame pointer.
 *
 * Second, it reads the process's memory as it is now, a few milliseconds later. Outer frames change
 * slowly but may be stale, so call_chain.h and outer_history.h check each such reading.
 */
#ifndef KYMOPROF_RECORD_NAMING_USER_STACK_H
#define KYMOPROF_RECORD_NAMING_USER_STACK_H

#include "record/naming/address_space.h"
#include "record/perf/records.h"

enum { MAX_USER_FRAMES = 16384, RULE_CACHE_SIZE = 1 << 14, MEMORY_WINDOW_BYTES = 16 << 10 };

/* Start from a zeroed struct. */
struct user_stack {
    /* The last sample's frames, as unwind_walk stores them. */
    uint64_t addresses[MAX_USER_FRAMES];
    size_t count;
    enum unwind_outcome outcome;
    /* When we last read changed callers from the process's memory. We then drain faster. */
    int64_t unsettled_ns;
    int64_t watched_ns; /* when watch_callers last ran */

    uint64_t later_addresses[MAX_USER_FRAMES];
    uint8_t window[MEMORY_WINDOW_BYTES];
    struct unwind_cache_entry rules[RULE_CACHE_SIZE];
};

void user_stack_find(struct user_stack *stack, struct address_space *space,
                     const struct perf_record *sample);

#endif
