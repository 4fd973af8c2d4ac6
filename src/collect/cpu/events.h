/* The kernel's perf events on a process tree, and the rings that they write to. */
#ifndef KYMOPROF_COLLECT_CPU_EVENTS_H
#define KYMOPROF_COLLECT_CPU_EVENTS_H

#include <linux/perf_event.h>
#include <sched.h>

#include "base/map.h"
#include "os/proc.h"

enum {
    MAX_CPUS = 8192,
    /* The kernel copies only what is in use, so a high limit costs ring space and no time. */
    AMPLE_STACK_BYTES = 62 << 10,
};

struct cpu_list {
    cpu_set_t sets[MAX_CPUS / CPU_SETSIZE];
};

struct perf_ring {
    int fd, cpu;
    struct perf_event_mmap_page *control;
};

struct perf_events {
    /* Set by the caller. */
    int64_t period_ns; /* 0 to follow processes without sampling them */
    bool with_switches;
    bool has_separate_timers; /* which can be turned off; it doubles the events of each thread */
    int64_t local_ranks;
    struct cpu_list cpus;

    ARRAY(struct perf_ring) rings;
    long online_cpus;
    size_t ring_bytes, stack_bytes;
    bool with_kernel;
    /* Cleared where the kernel is too old for them. */
    bool with_lost_counts, with_build_ids;
    ARRAY(int) fds;          /* with separate timers, each follows its CPU's other event */
    struct map tid_by_event; /* the thread that each event was opened on */
    struct map attached;     /* those threads */
};

bool perf_events_are_allowed(void);
/* Adds the CPUs that we, or any thread of the process, may run on. */
void perf_events_add_cpus_of(struct perf_events *events, int pid);
/* Opens a ring on each of the CPUs, as large as the limits on locked memory allow. */
bool perf_events_open(struct perf_events *events, struct error *err);
/* Follows a thread and all that it starts: from its next exec, or else from now. */
bool perf_events_follow(struct perf_events *events, int tid, bool from_exec, struct error *err);

struct perf_totals {
    int64_t cpu_ns; /* that the followed threads used */
    int64_t lost_records;
};

struct perf_totals perf_events_totals(const struct perf_events *events);
/* Only where they are separate. */
void perf_events_switch_timers(const struct perf_events *events, bool are_on);
void perf_events_disable(const struct perf_events *events);
/* Whether the thread may now run on a CPU that has no ring. */
bool perf_events_miss_cpus_of(const struct perf_events *events, int tid);
void perf_events_close(struct perf_events *events);

static inline bool perf_events_cover_all_cpus(const struct perf_events *events)
{
    return (long)events->rings.count >= events->online_cpus;
}

int perf_open(struct perf_event_attr *attributes, int tid, int cpu);

#endif
