/*
 * Implements the sweep through time that idle_attribution.h describes.
 *
 * Events of all launching threads arrive sorted by their start. Each thread has a track with its
 * open ranges, its latest call, state and wait, and the idle gaps that its launches will end.
 * Before an event is applied, the track advances to the event's time. The elapsed time of each open
 * gap is charged to the thread's current situation.
 */
#ifndef KYMOPROF_ANALYSIS_DEVICE_THREAD_SWEEP_H
#define KYMOPROF_ANALYSIS_DEVICE_THREAD_SWEEP_H

#include "analysis/device/idle_attribution.h"
#include "query/span_union.h"

enum thread_event_kind {
    THREAD_RANGE,
    THREAD_CALL,
    THREAD_STATE,
    THREAD_WAIT,
    THREAD_SAMPLE,
    THREAD_GAP,
    THREAD_DEQUEUE, /* this worker takes over a gap from the thread whose id is in `what` */
};

/* Flags that describe a gap by the work before and after it. */
enum gap_trait {
    GAP_IS_TINY = 1,
    GAP_FOLLOWS_RESULT = 2,
    GAP_FOLLOWS_PAGEABLE = 4,
    GAP_AWAITS_PAGEABLE = 8,
};

/* Something that a thread did, or a device's idle gap that this thread's launch will end. */
struct thread_event {
    int64_t start_ns, duration_ns;
    /* For a gap, the times of the launching call. For a sample, `call_start_ns` is its weight. */
    int64_t call_start_ns, call_end_ns;
    uint32_t thread;
    uint32_t what;  /* a name, a stack or an `enum host_state` */
    uint32_t where; /* a call's API, or a gap's device */
    uint8_t kind, traits, phase;
};

/* Set `attribution` and `report`, and zero the rest. */
struct thread_sweep {
    struct idle_attribution *attribution;
    struct report *report;
    struct span_union exchanges; /* by process: when it communicates; must be settled */
    struct thread_track **by_thread;
    GROUPS(struct situation_total) totals;
    GROUPS(struct sampled_stack) sampled; /* by situation and stack */
    struct map call_roles;
    uint64_t steps; /* the sweep's cost so far, for report_affords */
};

/* Events must come in order of their start. */
void thread_sweep_take(struct thread_sweep *sweep, const struct thread_event *event);
/* Takes a gap whose launch is not in the report, or not in the selection. */
void thread_sweep_take_unattributed(struct thread_sweep *sweep, const struct thread_event *gap,
                                    enum host_state state);
/* Fills the attribution, and frees the sweep. */
void thread_sweep_finish(struct thread_sweep *sweep);

#endif
