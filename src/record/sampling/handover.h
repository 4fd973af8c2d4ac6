/*
 * Passes a thread between perf's sampler and the agent's, so that no moment is counted by both. We
 * read the two samplers' records on different threads, and either thread may be ahead.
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

/* Notes that the agent starts or stops sampling a thread. Returns the time of the switch. */
int64_t handover_claim(struct handover *handover, struct thread_claim claim);
/* Pops the next claim up to `time_ns`. Call it before handling a perf record of that time. */
bool handover_take(struct handover *handover, int64_t time_ns, struct thread_claim *claim);

#endif
