/*
 * Stand-ins for NVIDIA's driver, runtime, CUPTI and NVML, compiled against the real headers. They
 * behave as the headers document, and prove nothing about real hardware.
 *
 * STANDIN_FAIL lists the errors to return, as in
 * `cuptiSubscribe=39,nvmlDeviceGetPowerUsage=15@300`. A number after @ delays the error by that
 * many milliseconds. STANDIN_LOG names a file in which the stand-ins log their calls.
 */
#ifndef KYMOPROF_TESTS_STANDIN_H
#define KYMOPROF_TESTS_STANDIN_H

#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { STANDIN_HANG = -1, STANDIN_CRASH = -2, STANDIN_SLOW = -3 };

#define MS INT64_C(1000000)
/* Every byte of a GPU's UUID is this plus its place in NVML's order. */
#define UUID_BYTE 0xa0
/* The same for a MIG instance, in CUDA's order. */
#define MIG_UUID_BYTE 0xb0

static inline int64_t standin_clock_ns(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return now.tv_sec * 1000 * MS + now.tv_nsec;
}

static inline int64_t standin_now_ns(void)
{
    return standin_clock_ns(CLOCK_MONOTONIC);
}

static inline void standin_sleep_until(int64_t time_ns)
{
    struct timespec due = {time_ns / (1000 * MS), time_ns % (1000 * MS)};

    while (standin_now_ns() < time_ns)
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
}

/* Logs a call. Returns the error that the call must give, or 0 if it should proceed. */
static inline int standin_enter(const char *name)
{
    static _Atomic int64_t first_ns;
    const char *log = getenv("STANDIN_LOG"), *rule = getenv("STANDIN_FAIL");
    int fd = log ? open(log, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600) : -1;
    char *rest;

    if (fd >= 0) {
        dprintf(fd, "%d %s\n", getpid(), name);
        close(fd);
    }
    first_ns = first_ns ? first_ns : standin_now_ns();
    while (rule && (rule = strstr(rule, name)) && rule[strlen(name)] != '=')
        rule++;
    if (!rule)
        return 0;

    int result = (int)strtol(rule + strlen(name) + 1, &rest, 10);

    if (*rest == '@' && standin_now_ns() < first_ns + strtol(rest + 1, NULL, 10) * MS)
        return 0;
    if (result == STANDIN_CRASH)
        raise(SIGKILL);
    if (result == STANDIN_HANG || result == STANDIN_SLOW)
        standin_sleep_until(standin_now_ns() + (result == STANDIN_SLOW ? 1500 : 600000) * MS);
    return result < 0 ? 0 : result;
}

#endif
