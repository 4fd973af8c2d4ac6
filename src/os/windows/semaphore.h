#ifndef KYMOPROF_OS_WINDOWS_SEMAPHORE_H
#define KYMOPROF_OS_WINDOWS_SEMAPHORE_H

#include_next <semaphore.h>

int sem_clockwait(sem_t *semaphore, clockid_t clock, const struct timespec *due);

#endif
