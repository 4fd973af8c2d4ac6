/* Runs the collectors and writes one source of a report. Not thread-safe. */
#ifndef KYMOPROF_RECORD_SUPERVISE_RECORDER_H
#define KYMOPROF_RECORD_SUPERVISE_RECORDER_H

#include <stdatomic.h>

#include "record/area.h"
#include "record/coverage.h"
#include "record/job.h"
#include "remote/orders.h"

struct clock_sync;
struct gatherer_ports;
struct rendezvous;
struct session_keys;

/* This struct holds no pointers, so that it can lie in memory shared with another process. */
struct recorder_status {
    _Atomic int64_t start_ns, processes, written_bytes;
    _Atomic int64_t events[MAX_COLLECTORS];
    _Atomic int write_failure; /* an errno value */
    _Atomic int64_t ranks;     /* with --launcher: how many ranks have sent their reports */
    atomic_bool capturing, finished, is_at_limit, awaits_space;
    atomic_bool parent_is_stopped; /* by job control, along with the target */

    /* The fields below are valid after collecting has stopped. */
    int64_t end_ns;
    unsigned unmet; /* a bit for each collector that missed a whole process or failed midway */
    struct coverage coverage[MAX_COLLECTORS];
    struct store_outcome file;
};

/* Where the report goes. A zeroed struct means a local file. */
struct delivery {
    /* The output is a socket. Its other end enforces the size limits, and sends us orders. */
    bool is_connection;
    const struct rendezvous *gatherer; /* with --launcher: where a rank sends its report */
    const struct session_keys *keys;   /* of the connection to a gatherer */
    /* If set, we are the gatherer: we receive the ranks' reports instead of recording. */
    const struct gatherer_ports *gathering;
};

/* Compares a rank's clock with the job's reference clock. See posix/clock_sync.h. */
struct clock_sync_calls {
    struct clock_sync *(*start)(const struct recording *recording,
                                const struct rendezvous *gatherer, const char *report_path);
    void (*stop)(struct clock_sync *sync);
};

struct recorder_setup {
    const struct record_options *options;
    const struct job *job;
    struct area *area;
    struct recorder_status *status;
    int own_pid, target_pid;
    int output_fd;
    const char *output_name;
    struct delivery delivery;
    const struct clock_sync_calls *clock_sync; /* NULL on a system without support for ranks */
};

static inline struct store_limits recorder_own_limits(const struct recorder_setup *setup)
{
    return setup->delivery.is_connection ? (struct store_limits){0} : setup->options->limits;
}

struct target_end {
    int64_t exit_status; /* as a shell shows it, or -1 where it is unknown */
    int64_t user_ns, system_ns;
};

struct recorder;

/*
 * Once it succeeds, the caller can let the target run. Fails if the output is unwritable or
 * --require is unmet. The functions below are callbacks, whose `state` is the recorder.
 */
struct recorder *recorder_start(const struct recorder_setup *setup, struct error *err);
/* Does the periodic work, and returns when it is next due: INT64_MAX once --duration has passed. */
int64_t recorder_tick(void *state);
void recorder_obey(void *state, enum order order);
/* Completes the report, and frees the recorder. `end` is NULL if the target is still running. */
void recorder_finish(void *state, const struct target_end *end);

#endif
