/* sem_clockwait, which neither musl nor Windows has. */
#include <semaphore.h>

#include "os/clock.h"

/* Assumes that `clock` is CLOCK_MONOTONIC, which is the only clock that our callers pass. */
int sem_clockwait(sem_t *semaphore, clockid_t clock, const struct timespec *due)
{
    int64_t due_ns = clock_realtime_ns() + timespec_to_ns(*due) - clock_monotonic_ns();

    (void)clock;
    return sem_timedwait(
        semaphore, &(struct timespec){due_ns / NS_PER_SECOND, (long)(due_ns % NS_PER_SECOND)});
}
