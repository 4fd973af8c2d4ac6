/*
 * The sweep through time behind idle_attribution.h, which explains the model.
 *
 * Events of all launching threads arrive sorted by their start. Each thread has a track with its
 * open ranges, its latest call, state and wait, and the gaps that are waiting for it. Before an
 * event is applied, the track advances to the event's time, and charges each open gap to the
 * situation that held meanwhile.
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
    THREAD_DEQUEUE, /* a device's gap passes from the thread `what` to this thread */
};

/* What is known of a gap from the work on either side of it. */
enum gap_trait {
    GAP_IS_TINY = 1,
    GAP_FOLLOWS_RESULT = 2,
    GAP_FOLLOWS_PAGEABLE = 4,
    GAP_AWAITS_PAGEABLE = 8,
};

/* Something that a thread did, or a gap that waited for it. */
struct thread_event {
    int64_t start_ns, duration_ns;
    /* The times of a gap's launching call. A sample keeps its weight in `call_start_ns`. */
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
    struct span_union exchanges; /* communication by process; settle it before the first event */
    struct thread_track **by_thread;
    GROUPS(struct situation_total) totals;
    GROUPS(struct sampled_stack) sampled; /* by situation and stack */
    struct map call_roles;
    uint64_t steps; /* the work so far: each event adds its thread's open gaps */
};

/* Events must come in order of their start. */
void thread_sweep_take(struct thread_sweep *sweep, const struct thread_event *event);
/* Takes a gap whose launch is not in the report, or not in the selection. */
void thread_sweep_take_unattributed(struct thread_sweep *sweep, const struct thread_event *gap,
                                    enum host_state state);
/* Fills the attribution, and frees the sweep. */
void thread_sweep_finish(struct thread_sweep *sweep);

#endif
