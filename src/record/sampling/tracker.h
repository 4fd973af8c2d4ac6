/* Turns perf records, given in time order, into rows. Not thread-safe. */
#ifndef KYMOPROF_RECORD_SAMPLING_TRACKER_H
#define KYMOPROF_RECORD_SAMPLING_TRACKER_H

#include "record/perf/events.h"
#include "record/perf/placement.h"
#include "record/processes/posix/tasks.h"
#include "record/sampling/short_threads.h"

/* Other threads may read these. */
struct tracker_counts {
    _Atomic int64_t unwanted_samples; /* outside the window, or of threads that the agent samples */
    _Atomic int64_t lost_records, throttles;
    _Atomic int64_t left_to_agent_ns; /* CPU time of the threads that the agent samples */
};

struct tracker {
    struct recording *recording;
    const struct perf_events *events;
    struct tasks tasks;
    struct placement placement;
    struct stack_builder *stacks;
    struct sample_rows samples;
    struct short_threads short_threads;
    struct tracker_counts counts;
};

bool tracker_init(struct tracker *tracker, struct recording *recording,
                  const struct perf_events *events);
void tracker_handle(struct tracker *tracker, const struct perf_record *record);
/* Marks every running process as one whose records may be incomplete. */
void tracker_note_loss(struct tracker *tracker);
/* Call it once all records up to `time_ns` have been handled. */
void tracker_advance(struct tracker *tracker, int64_t time_ns);
/* Like tracker_advance, and also hands the rows to the writer. */
void tracker_flush(struct tracker *tracker, int64_t time_ns);
void tracker_finish(struct tracker *tracker, int64_t time_ns);

#endif
