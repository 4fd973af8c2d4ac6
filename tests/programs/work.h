/* Ways for test programs to use time. */
#ifndef KYMOPROF_TESTS_WORK_H
#define KYMOPROF_TESTS_WORK_H

#include <time.h>

#define KEEP __attribute__((noinline, used))

static inline __attribute__((always_inline)) void spin(long rounds)
{
    for (long i = 0; i < rounds; i++)
        __asm__ volatile("" : "+r"(i));
}

static inline double cpu_seconds(void)
{
    struct timespec used;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

static inline __attribute__((always_inline)) void spin_for(double seconds)
{
    for (double end = cpu_seconds() + seconds; cpu_seconds() < end;)
        spin(300000);
}

static inline void sleep_ms(long milliseconds)
{
    struct timespec span = {milliseconds / 1000, milliseconds % 1000 * 1000000};

    while (nanosleep(&span, &span) != 0)
        continue;
}

#endif
