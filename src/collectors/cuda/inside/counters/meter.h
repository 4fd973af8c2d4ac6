/*
 * The counters of one context. Each launch is measured and written on its own, so a crash loses no
 * earlier values. The GPU's clocks are left as they are.
 */
#ifndef KYMOPROF_COLLECTORS_CUDA_INSIDE_COUNTERS_METER_H
#define KYMOPROF_COLLECTORS_CUDA_INSIDE_COUNTERS_METER_H

#include "collectors/cuda/inside/counters/plan.h"

/* Start with a zeroed struct, and use it from one thread at a time. */
struct meter {
    CUpti_RangeProfiler_Object *session;
    struct plan *plan;
    uint8_t *availability, *image;
    size_t image_size;
    bool has_failed; /* the reason has been noted in coverage */
};

/* Starts measuring the next launch. If it returns true, call meter_end after the launch. */
bool meter_begin(struct meter *meter, CUcontext context);
/* Waits for the kernel, and writes its counter values. Returns false if there are no values. */
bool meter_end(struct meter *meter, uint32_t correlation);
/* Releases the GPU's counters, so that other tools can use them. */
void meter_release(struct meter *meter);

#endif
