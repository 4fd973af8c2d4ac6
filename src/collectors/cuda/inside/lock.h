/*
 * A recursive lock with a time limit. The owner calls CUPTI, which can hang, or can wait for the
 * thread that is waiting for this lock. The program must run on in either case.
 */
#ifndef KYMOPROF_COLLECTORS_CUDA_INSIDE_LOCK_H
#define KYMOPROF_COLLECTORS_CUDA_INSIDE_LOCK_H

#include <stdatomic.h>
#include <stdbool.h>

/* A zeroed struct is an unlocked lock. */
struct lock {
    _Atomic(void *) owner;
    unsigned depth;
    atomic_bool is_stuck;
};

bool lock_try(struct lock *lock);
/* Returns false after four seconds. Once that has happened, later calls don't wait at all. */
bool lock_take(struct lock *lock);
void lock_release(struct lock *lock);

#endif
