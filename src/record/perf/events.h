/* The kernel's perf events on a process tree. */
#ifndef KYMOPROF_RECORD_PERF_EVENTS_H
#define KYMOPROF_RECORD_PERF_EVENTS_H

#include "base/map.h"
#include "record/perf/rings.h"

struct perf_events {
    /* The caller sets these four. */
    int64_t period_ns; /* 0 to follow processes without sampling them */
    bool with_switches;
    bool has_separate_timers; /* lets sampling pause, but doubles each thread's perf events */
    struct perf_rings rings;  /* the caller sets `local_ranks` and `starting_cpus` */

    size_t stack_bytes; /* the most that a sample copies, on a CPU in `starting_cpus` */
    bool with_kernel;
    bool is_refused; /* the kernel refused perf_event_open */
    /* Each of these is cleared if the kernel is too old to support it. */
    bool with_lost_counts, with_build_ids;
    ARRAY(int) fds;          /* with `has_separate_timers`, every second entry is a timer */
    struct map tid_by_event; /* the thread that each event was opened on */
    struct map attached;     /* the threads that have events */
};

bool perf_events_are_allowed(void);
/* The time between samples, which is deliberately about 2% more than 1 / `frequency_hz`. */
int64_t perf_period_ns(int frequency_hz);
bool perf_events_open(struct perf_events *events, struct error *err);
/* Follows a thread and its descendants: from its next exec if `from_exec`, or else from now. */
bool perf_events_follow(struct perf_events *events, int tid, bool from_exec, struct error *err);
/* Opens one more timer on a thread that is followed. Returns its descriptor, or -1. */
int perf_events_open_timer(const struct perf_events *events, const struct perf_ring *ring, int tid,
                           int64_t period_ns, size_t stack_bytes);

struct perf_totals {
    int64_t cpu_ns; /* used by the followed threads */
    int64_t lost_records;
};

struct perf_totals perf_events_totals(const struct perf_events *events);
/* Turns the timers on or off. It needs `has_separate_timers`. */
void perf_events_switch_timers(const struct perf_events *events, bool are_on);
void perf_events_disable(const struct perf_events *events);
void perf_events_close(struct perf_events *events);

#endif
