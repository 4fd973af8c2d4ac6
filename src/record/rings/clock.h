/* Converts the agents' timestamps to the monotonic clock. */
#ifndef KYMOPROF_RECORD_RINGS_CLOCK_H
#define KYMOPROF_RECORD_RINGS_CLOCK_H

#include <stdbool.h>
#include <stdint.h>

struct clock_pair {
    uint64_t agent;
    int64_t monotonic_ns;
};

/*
 * A `clock_pair` is both clocks, read at one moment. We convert a time by extrapolating from a pair
 * that is only milliseconds old, at a rate measured over the last few seconds. So adjustments of
 * the monotonic clock never add up to an error, however long the job.
 */
struct agent_clock {
    bool uses_cycles;
    struct clock_pair latest, recent, older;
    int64_t scaled_ns_per_tick; /* times 2^32 */
};

void agent_clock_init(struct agent_clock *clock, bool uses_cycles);
void agent_clock_update(struct agent_clock *clock);
uint64_t agent_clock_now(const struct agent_clock *clock);

static inline int64_t agent_clock_to_ns(const struct agent_clock *clock, uint64_t time)
{
    __extension__ __int128 ticks = (int64_t)(time - clock->latest.agent);

    /* Add as unsigned, so that a corrupt time can't cause a signed overflow. */
    return (int64_t)((uint64_t)clock->latest.monotonic_ns +
                     (uint64_t)(ticks * clock->scaled_ns_per_tick >> 32));
}

#endif
