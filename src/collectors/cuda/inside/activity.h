/* Turns CUPTI's activity records into ours. */
#ifndef KYMOPROF_COLLECTORS_CUDA_INSIDE_ACTIVITY_H
#define KYMOPROF_COLLECTORS_CUDA_INSIDE_ACTIVITY_H

#include "collectors/cuda/inside/library.h"

enum activity_filter {
    KEEP_ALL,
    /* For a forced flush in mid-run, in which work that is still running has no end time. */
    KEEP_FINISHED,
    KEEP_NOTHING,
};

/* Describes the work that KEEP_FINISHED has left out since the last activity_take_progress. */
struct activity_progress {
    int64_t unfinished_work;
    /* The unfinished work did not start before this time, so the trace is complete up to it. */
    int64_t known_ns;
};

void activity_emit(uint8_t *buffer, size_t size);
void activity_set_filter(enum activity_filter chosen);
struct activity_progress activity_take_progress(void);
/* Whether a device's record has arrived. CUPTI sends those records only once, as CUDA starts. */
bool activity_has_devices(void);

#endif
