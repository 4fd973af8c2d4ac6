/*
 * The follower on Linux. One set of perf events carries forks, execs, mappings, context switches
 * and samples, as a sample can be unwound only with the mappings of its moment. A thread takes
 * these records in time order and gives them to the tracker.
 */
#ifndef KYMOPROF_RECORD_SAMPLING_PERF_FOLLOWER_H
#define KYMOPROF_RECORD_SAMPLING_PERF_FOLLOWER_H

#include "record/follower.h"
#include "record/perf/hardware.h"
#include "record/sampling/handover.h"
#include "record/sampling/pause.h"
#include "record/sampling/tracker.h"

struct attached_thread {
    int pid, tid;
};

struct follower {
    struct recording *recording;
    struct perf_events events;
    struct hardware_counters hardware;
    ARRAY(struct attached_thread) attached;
    struct pid_list refused; /* descendants that we may not attach to */
    struct tracker tracker;
    struct sampling_pause pause;
    struct handover handover;
    struct drain *drain;
    pthread_t thread;
    bool running;
    int64_t flush_due_ns;
    struct perf_totals totals;
    int64_t discarded;
    struct error refusal; /* why perf events don't work */
};

/* Updates `totals` and `discarded`. */
void follower_update_totals(struct follower *follower);

#endif
