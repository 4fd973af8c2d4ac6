#ifndef KYMOPROF_OS_CLOCK_H
#define KYMOPROF_OS_CLOCK_H

#include <pthread.h>
#include <stdint.h>

int64_t clock_monotonic_ns(void);
int64_t clock_realtime_ns(void);
void clock_sleep_ns(int64_t span_ns);

/* Condition variables whose deadlines are on the monotonic clock. */
void clock_condition_init(pthread_cond_t *condition);
void clock_condition_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t deadline_ns);

#endif
