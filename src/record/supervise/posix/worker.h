/* The job of the recorder's process: to record the target, or to gather its ranks' reports. */
#ifndef KYMOPROF_RECORD_SUPERVISE_POSIX_WORKER_H
#define KYMOPROF_RECORD_SUPERVISE_POSIX_WORKER_H

#include "record/supervise/recorder.h"

struct worker {
    void *state; /* NULL if the worker could not start */
    int fd;      /* becomes readable when `tick` has work to do; or -1 */
    /* These work like recorder_tick, recorder_obey and recorder_finish. */
    int64_t (*tick)(void *state);
    void (*obey)(void *state, enum order order);
    void (*finish)(void *state, const struct target_end *end);
};

struct worker worker_start(const struct recorder_setup *setup, struct error *err);

#endif
