/* What the recorder and all collectors share during one recording. */
#ifndef KYMOPROF_RECORD_RECORDING_H
#define KYMOPROF_RECORD_RECORDING_H

#include "record/area.h"
#include "record/collector.h"
#include "record/devices.h"
#include "record/job.h"
#include "record/registry.h"
#include "record/rows.h"
#include "record/window.h"

/*
 * A crash must lose no more than a second of data. Every FLUSH_NS, each collector passes its rows
 * to the writer, including spans that have been open for OPEN_SPAN_NS. That leaves 300 ms of the
 * second for draining the rings and writing the file.
 */
#define FLUSH_NS (500 * NS_PER_MS)
#define OPEN_SPAN_NS (200 * NS_PER_MS)

enum { MAX_COUNTS = 512 }; /* of all collectors together */

/* Counts the addresses that got no source line or kernel name. Any thread may read these. */
struct namer_losses {
    _Atomic int64_t run_too_short, given_up;
    atomic_bool kernel_hides_names;
};

struct recording {
    const struct record_options *options;
    const struct job *job;
    struct area *area;
    struct writer *writer;
    int own_pid; /* of the supervisor */
    int64_t start_ns;
    bool is_at_limit; /* the report has reached --max-size */
    bool exits_next;  /* the recorder is about to exit, so it skips slow freeing */

    struct registry registry;
    struct window window;
    struct devices devices;
    struct collector_run runs[MAX_COLLECTORS]; /* one for each collector in the options' list */
    int run_count;
    _Atomic int64_t counts[MAX_COUNTS]; /* see collector_counts */

    struct follower *follower; /* NULL if memory ran out */
    /* Whether forks and exits are seen as they happen. Otherwise they are polled for. */
    bool follows_processes;
    atomic_bool has_strangers;  /* some agent's process could not be identified */
    int64_t user_ns, system_ns; /* the target's total CPU time; main thread only */
    _Atomic int64_t waiting_ns; /* blocked time, summed over threads with recorded states */
    /* The earliest `awaited_since_ns` of any `struct agent_process`; INT64_MAX if none has one. */
    _Atomic int64_t awaited_since_ns;

    bool samples_all_inside;      /* the agent samples every process that loads it */
    struct handover *handover;    /* NULL unless perf events work */
    struct sampling_pause *pause; /* NULL unless perf's timers can be paused */
    struct naming *naming;        /* NULL unless a stack builder exists */
    struct namer_losses naming_losses;
};

/* Takes ownership of `writer`. */
void recording_init(struct recording *recording, const struct record_options *options,
                    const struct job *job, struct area *area, struct writer *writer, int root_pid);
/* Opens each traced collector. If a collector can't work, its `refusal` gets the reason. */
void recording_open_collectors(struct recording *recording);
/* Also closes the collectors. */
void recording_free(struct recording *recording);

#endif
