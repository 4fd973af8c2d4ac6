/*
 * Tracks which of our system calls the program's seccomp filters allow. A filter may kill the
 * program for any other call, so code in the target asks sandbox_allows first.
 */
#ifndef KYMOPROF_AGENT_SANDBOX_H
#define KYMOPROF_AGENT_SANDBOX_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* agent/loader/filter.c lists the system calls of each group. */
enum call_group {
    CALLS_FOR_MASKS = 1 << 0,
    CALLS_FOR_HANDLERS = 1 << 1,
    CALLS_FOR_CLOCKS = 1 << 2,
    CALLS_FOR_IDS = 1 << 3,
    CALLS_FOR_MEMORY = 1 << 4,
    CALLS_FOR_FILES = 1 << 5,
    CALLS_FOR_EXEC = 1 << 6,
    CALLS_FOR_TIMERS = 1 << 7,
    CALLS_TO_WAKE = 1 << 8,
    CALLS_TO_SLEEP = 1 << 9,
    /* This is not a system call, but a process can deny itself the rdtsc instruction. */
    CYCLE_COUNTER = 1 << 10,
    CALLS_FOR_LOCKS = 1 << 11,
    ALL_CALL_GROUPS = (1 << 12) - 1,
    CALLS_FOR_RINGS = CALLS_FOR_IDS | CALLS_FOR_MEMORY | CALLS_FOR_FILES,
};

/* The state that the preloaded library shares with our other libraries in the same process. */
struct loader_exports {
    _Atomic uint32_t refused_calls;
    const char *area_path; /* NULL if the preloaded library has no plan */
};

/* This symbol's address is NULL in a process without a preloaded library. */
extern __attribute__((weak, visibility("default"))) struct loader_exports kymoprof_loader;

static inline bool sandbox_allows(uint32_t groups)
{
    return !&kymoprof_loader ||
           !(atomic_load_explicit(&kymoprof_loader.refused_calls, memory_order_relaxed) & groups);
}

#endif
