/*
 * Measuring a kernel first waits for all the work that its context has queued. That wait would
 * never end if a queued collective needs a launch that is still to come. So we record an event, the
 * "fence", after each collective, and measure only once all fences have passed.
 */
#ifndef KYMOPROF_COLLECTORS_CUDA_INSIDE_COUNTERS_FENCES_H
#define KYMOPROF_COLLECTORS_CUDA_INSIDE_COUNTERS_FENCES_H

#include "collectors/cuda/inside/library.h"

enum { MAX_FENCES = 32 };

/*
 * The fences of one context. Start with a zeroed struct, and use it from one thread at a time. CUDA
 * destroys the events with the context.
 */
struct fences {
    struct fence {
        CUevent event;
        CUstream stream;
        void *thread; /* needed because some stream handles mean "this thread's stream" */
        bool is_pending;
    } all[MAX_FENCES];
    bool is_blind;     /* some launch could not be given a fence */
    bool is_impatient; /* a wait timed out, so don't wait again until all fences have passed */
};

/* Finds the driver's functions. On a failure, returns false and records the reason in coverage. */
bool fences_load(void);
/* Records a fence after the launch that `call` has just made. */
void fences_add(struct fences *fences, CUpti_CallbackId id, const CUpti_CallbackData *call);
/* Whether all launches that have a fence have ended. It waits briefly for them. */
bool fences_have_passed(struct fences *fences);

#endif
