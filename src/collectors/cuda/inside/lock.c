#include "collectors/cuda/inside/lock.h"

#include "agent/slot.h"
#include "agent/thread_ring.h"

/* The limit counts sleeps, not elapsed time, so that a stopped process does not look hung. */
enum { PAUSE_NS = 500000, MAX_PAUSES = 8000 };

bool lock_try(struct lock *lock)
{
    void *self = agent_thread_pointer(), *owner = NULL;

    if (!atomic_compare_exchange_strong(&lock->owner, &owner, self) && owner != self)
        return false;
    lock->depth++;
    return true;
}

bool lock_take(struct lock *lock)
{
    for (int pauses = 0; !lock_try(lock); pauses++) {
        if (lock->is_stuck || pauses == MAX_PAUSES) {
            lock->is_stuck = true;
            return false;
        }
        slot_pause(PAUSE_NS);
    }
    return true;
}

void lock_release(struct lock *lock)
{
    if (--lock->depth == 0)
        lock->owner = NULL;
}
