/*
 * The connection to the recorder. All code in this layer runs inside the target: it keeps errno,
 * never prints or aborts, and keeps no descriptor open.
 */
#ifndef KYMOPROF_AGENT_AGENT_H
#define KYMOPROF_AGENT_AGENT_H

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>

#include "wire/area.h"

#ifdef _WIN32
#define HIDDEN
#define AGENT_EXPORT __declspec(dllexport)
#else
#define HIDDEN __attribute__((visibility("hidden")))
#define AGENT_EXPORT __attribute__((visibility("default")))
#endif
#define ALWAYS_INLINE inline __attribute__((always_inline))

struct agent {
    struct area_header *area;
    bool uses_cycles;
    enum ring_kind ring_kind;
    int64_t clock_shift_ns; /* converts a time in our time namespace to the recorder's */
};

extern HIDDEN struct agent agent;

/* The program's errno and cancellation state, which our own calls must not disturb. */
struct caller_state {
    int error, cancellation; /* on Windows, `cancellation` holds GetLastError() */
};

struct caller_state agent_save_caller(void);
void agent_restore_caller(struct caller_state state);

static inline void restore_errno(const int *saved)
{
    errno = *saved;
}

/* Restores errno at every exit from the enclosing block. */
#define PROTECT_ERRNO const int saved_errno __attribute__((cleanup(restore_errno), unused)) = errno

/* Calls the program's calloc, preserving `struct caller_state`. Returns NULL on a failure. */
static inline void *agent_allocate(size_t size)
{
    struct caller_state caller = agent_save_caller();
    void *bytes = calloc(1, size);

    agent_restore_caller(caller);
    return bytes;
}

/* Maps the recorder's shared area into `agent.area`. Call it once. */
bool agent_connect(void);
/* Opens the area's file. The caller must close the descriptor at once. Returns -1 on a failure. */
int agent_open_area(void);
void *agent_map_area(int fd, uint64_t offset, size_t size);

/* For short-lived descriptors; -1 is a failure. They bypass libc, so `-t wait` won't time them. */
int descriptor_open(const char *path, int flags);
void descriptor_close(int fd);

int64_t agent_clock_ns(int clock);
/* Reads the monotonic clock, in the recorder's time namespace. */
int64_t agent_monotonic_ns(void);

static inline uint64_t agent_time(void)
{
    return agent.uses_cycles ? record_cycles() : (uint64_t)agent_monotonic_ns();
}

#endif
