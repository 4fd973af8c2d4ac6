/* Turns the agents' times into the monotonic clock's. */
#ifndef KYMOPROF_COLLECT_NVTX_CLOCK_H
#define KYMOPROF_COLLECT_NVTX_CLOCK_H

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"

struct clock_pair {
    uint64_t agent;
    int64_t monotonic_ns;
};

/*
 * Records are converted within milliseconds of a fresh pair, at a rate measured over the last few
 * seconds. So the monotonic clock's slewing never adds up, however long the job.
 */
struct agent_clock {
    bool uses_cycles;
    struct clock_pair latest, recent, older;
    double ns_per_tick;
};

void agent_clock_init(struct agent_clock *clock, bool uses_cycles);
void agent_clock_update(struct agent_clock *clock);
uint64_t agent_clock_now(const struct agent_clock *clock);

static inline int64_t agent_clock_to_ns(const struct agent_clock *clock, uint64_t time)
{
    const int64_t farthest = INT64_C(1) << 52; /* a corrupt time must not overflow */
    int64_t ticks = (int64_t)(time - clock->latest.agent);

    ticks = MIN(MAX(ticks, -farthest), farthest);
    return clock->latest.monotonic_ns + (int64_t)((double)ticks * clock->ns_per_tick);
}

#endif
