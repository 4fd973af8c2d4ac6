/*
 * Attributes each idle gap of a device to the thread that launched the work which ended the gap.
 *
 * The gap belongs to that thread until the launch returns. If a worker made the launch for another
 * thread, the gap belongs to the asking thread until the launch is queued, and then to the worker.
 *
 * A sweep through time follows the thread's ranges, calls, states and waits. It adds up the exact
 * time of each combination of them, called a situation. A gap is often shorter than the sampling
 * period, so CPU samples only divide their situation's time among their stacks.
 *
 * A gap that the selection cuts is still swept from its start to its end, so that each nanosecond
 * has the same cause as in the whole report.
 */
#ifndef KYMOPROF_ANALYSIS_DEVICE_IDLE_ATTRIBUTION_H
#define KYMOPROF_ANALYSIS_DEVICE_IDLE_ATTRIBUTION_H

#include "analysis/device/usage.h"
#include "query/name_totals.h"

/* CAUSE_TINY's longest work and gap. A launch takes 5 microseconds, or hundreds in a framework. */
enum { TINY_WORK_NS = 50000, TINY_GAP_NS = 300000 };

/* The limit for CAUSE_LATENCY. An idle device starts work 3 to 20 microseconds after a launch. */
enum { LONGEST_LATENCY_NS = 50000 };

enum host_state {
    HOST_NO_STATE, /* the report has no thread states */
    HOST_RUNNING,
    HOST_READY,
    HOST_WAITING,
    HOST_LAUNCHED,
    HOST_UNKNOWN, /* the report lacks the launch */
    HOST_ELSEWHERE,
};

/* The struct's bytes are a hash key, so all fields have one size, which avoids padding. */
struct situation {
    uint32_t place, phase, cause, thread, state;
    uint32_t ranges;    /* the open ranges, as a stack with a frame for each */
    uint32_t call, api; /* name ids of the call and of its API */
    uint32_t stack;     /* the sampled stack, without the frames inside `call` */
};

struct idle_share {
    struct situation in;
    int64_t idle_ns;
};

struct described_gap {
    int64_t start_ns, duration_ns, host_ns;
    uint32_t place, thread, next;
    uint32_t range, call, function; /* the names that fill much of the gap, or 0 */
};

/* The caller zeroes this struct, and may then set `most_gaps` and `iterations`. */
struct idle_attribution {
    struct usages usages;
    size_t most_gaps;
    const struct iterations *iterations; /* from iterations_load_series; NULL to have them loaded */
    ARRAY(struct idle_share) all;        /* sorted by `situation_compare` */
    ARRAY(struct idle_share) syncs;      /* CAUSE_SYNC's time, grouped by the call that waited */
    ARRAY(struct described_gap) gaps;    /* the `most_gaps` longest, longest first */
    uint32_t *origins;                   /* by stack, from origins_find */
    struct sorter *gap_sorter;
};

/* Call idle_attribution_free afterwards. */
void idle_attribution_load(struct idle_attribution *attribution, struct report *report,
                           const struct filter *filter);
void idle_attribution_free(struct idle_attribution *attribution);
/* Estimates how many rows idle_attribution_load has to sort. */
uint64_t idle_attribution_row_estimate(const struct report *report);

/* Orders situations by device, phase and cause. Also works on `struct idle_share`. */
int situation_compare(const void *left, const void *right);

/* Adds `amount_ns` to each open range's total, except an iteration's range and those outside it. */
void ranges_add_to_totals(struct name_totals *totals, const struct report *report, uint32_t ranges,
                          int64_t amount_ns);

/* The origin of a situation's stack: the frame that the program's author would look at first. */
static inline const struct frame *
idle_attribution_origin(const struct idle_attribution *attribution, const struct report *report,
                        uint32_t stack)
{
    return report_stack_frame(report, stack ? attribution->origins[stack] : 0);
}

/*
 * What the launching threads were doing during one cause of a device's idle time. The times
 * overlap, as a range includes the calls and functions within it.
 */
struct host_activity {
    struct name_total function, range, call; /* the function, range and call that stand out */
    int64_t blocked_ns, ready_ns, untraced_ns;
    int64_t mpi_ns;
};

/* Sums the activity for one device, phase and cause. For CAUSE_SYNC, it sums the sync calls. */
struct host_activity host_activity_find(const struct idle_attribution *attribution,
                                        struct report *report, size_t place, enum phase phase,
                                        enum cause cause);

#endif
