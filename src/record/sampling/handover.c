#include "record/sampling/handover.h"

int64_t handover_claim(struct handover *handover, struct thread_claim claim)
{
    pthread_mutex_lock(&handover->mutex);

    int64_t from_ns =
        ARRAY_PUSH(&handover->claims, claim) ? MAX(claim.time_ns, handover->handled_ns) : INT64_MAX;

    pthread_mutex_unlock(&handover->mutex);
    return from_ns;
}

bool handover_take(struct handover *handover, int64_t time_ns, struct thread_claim *claim)
{
    size_t i = 0;

    pthread_mutex_lock(&handover->mutex);
    handover->handled_ns = time_ns;
    while (i < handover->claims.count && handover->claims.items[i].time_ns > time_ns)
        i++;

    bool is_found = i < handover->claims.count;

    if (is_found) {
        struct thread_claim *found = &handover->claims.items[i];

        *claim = *found;
        memmove(found, found + 1, (--handover->claims.count - i) * sizeof *found);
    }
    pthread_mutex_unlock(&handover->mutex);
    return is_found;
}
