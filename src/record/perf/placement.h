/*
 * Keeps the recorder's threads on CPUs that the target is not using, if enough CPUs are free.
 *
 * The scheduler likes to wake a thread where it last ran, or beside whoever woke it. In virtual
 * machines it does so even with other CPUs idle, and the target then waits for our work.
 */
#ifndef KYMOPROF_RECORD_PERF_PLACEMENT_H
#define KYMOPROF_RECORD_PERF_PLACEMENT_H

#include "record/perf/events.h"

struct placement {
    struct cpu_list allowed, current;
    struct cpu_list busy; /* where the target was sampled since the last decision */
    int64_t due_ns;
};

void placement_init(struct placement *placement);
void placement_update(struct placement *placement, int64_t time_ns);

static inline void placement_note_busy(struct placement *placement, int cpu)
{
    CPU_SET_S((size_t)cpu, sizeof placement->busy, placement->busy.sets);
}

#endif
