/* Turns CUPTI's activity records into ours. */
#ifndef KYMOPROF_COLLECTORS_CUDA_INSIDE_ACTIVITY_H
#define KYMOPROF_COLLECTORS_CUDA_INSIDE_ACTIVITY_H

#include "collectors/cuda/inside/library.h"

enum activity_filter {
    KEEP_ALL,
    /* Drops work that has no end time. A forced flush returns work that is still running. */
    KEEP_FINISHED,
    KEEP_NOTHING,
};

/* Describes the work that KEEP_FINISHED has left out since the last activity_take_progress. */
struct activity_progress {
    int64_t unfinished_work;
    /* The trace is complete up to this time, as all the unfinished work started later. */
    int64_t known_ns;
};

void activity_emit(uint8_t *buffer, size_t size);
void activity_set_filter(enum activity_filter chosen);
struct activity_progress activity_take_progress(void);
/* Whether a device's record has arrived. CUPTI sends those records only once, as CUDA starts. */
bool activity_has_devices(void);

#endif
