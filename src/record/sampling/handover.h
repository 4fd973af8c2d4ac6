/*
 * Passes a thread between perf's sampler and the agent's, so that no moment is counted by both.
 * The two streams are read by different threads, and either may be ahead.
 */
#ifndef KYMOPROF_RECORD_SAMPLING_HANDOVER_H
#define KYMOPROF_RECORD_SAMPLING_HANDOVER_H

#include <pthread.h>

#include "base/array.h"

struct thread_claim {
    int tid;
    int64_t time_ns;
    bool is_given_up;
};

struct handover {
    pthread_mutex_t mutex;
    int64_t handled_ns; /* perf's samples up to here have been dealt with */
    ARRAY(struct thread_claim) claims;
};

/* Notes that the agent began or ceased to sample a thread. Returns when that takes effect. */
int64_t handover_claim(struct handover *handover, struct thread_claim claim);
/* Removes the next claim dated `time_ns` or earlier. Call it before handling records that late. */
bool handover_take(struct handover *handover, int64_t time_ns, struct thread_claim *claim);

#endif
