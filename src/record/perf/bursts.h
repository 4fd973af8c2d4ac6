/*
 * A burst is a set of extra perf timers, faster than the usual ones, on a thread and on every
 * thread that it starts later. The timers write to rings of their own, so that a flood of samples
 * displaces no other record. Closing a timer also removes the inherited copies.
 */
#ifndef KYMOPROF_RECORD_PERF_BURSTS_H
#define KYMOPROF_RECORD_PERF_BURSTS_H

#include "record/perf/events.h"

struct burst_timer {
    int fd, cpu;
    int64_t shortest_ns; /* with a shorter period, the timer's ring would fill too fast */
};

/* A zeroed struct is a burst that has not been opened yet. */
struct burst {
    ARRAY(struct burst_timer) timers;
    int64_t opened_ns, closed_ns; /* `closed_ns` is INT64_MAX while it is open */
    int64_t period_ns;            /* the timers' average period */
    bool has_separator;
    int separator_fd;
    uint32_t draw;
};

/* Returns false if the thread has ended, or the kernel refuses. */
bool burst_open(struct burst *burst, const struct perf_events *events,
                const struct perf_rings *rings, int tid, int64_t period_ns);
/*
 * Changes the period on one CPU for the threads that start from now on. With a fixed period, all of
 * them would be sampled at the same points of their work.
 */
void burst_vary(struct burst *burst, int cpu, int64_t period_ns);
/* The chance that a thread gets at least one sample if it runs for `run_ns`. */
double burst_chance_of_sample(const struct burst *burst, int64_t run_ns);
void burst_close(struct burst *burst);
/* Frees a closed burst that will not be opened again soon. */
void burst_end(struct burst *burst);

static inline bool burst_is_open(const struct burst *burst)
{
    return burst->closed_ns == INT64_MAX;
}

#endif
