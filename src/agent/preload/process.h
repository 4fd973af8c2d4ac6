/* The preloaded agent's start, in a new program and in a forked child. */
#ifndef KYMOPROF_AGENT_PRELOAD_PROCESS_H
#define KYMOPROF_AGENT_PRELOAD_PROCESS_H

#include "agent/hooking/next.h"
#include "agent/sandbox.h"
#include "wire/preload.h"

struct preloaded_process {
    uint32_t tasks; /* the area's tasks that apply to this process; 0 if there are none */
    bool has_looked;
    bool has_handler; /* our signal handler is installed; it stays after sampling ends */
    atomic_bool is_sampled;
    bool reads_python;
    bool has_threads;
    int pid;
    uintptr_t first_thread;         /* the main thread's thread pointer */
    struct ring_header *first_ring; /* the ring that got PRELOAD_PROCESS; or NULL */
    /* Becomes false in a forked child: the kernel wipes its page, even if no fork handler runs. */
    volatile bool *is_current;
};

extern HIDDEN struct preloaded_process process;

/* Finishes starting the agent; false if there is nothing to record. Set `is_inside` first. */
bool process_begin(void);
/* Sends a record that has no stack, in any ring that the calling thread may use. */
void process_send(struct preload_record header, uint64_t first, const char *text);

/*
 * Stops the tasks that need a call group in `refused`, which a sandbox is about to forbid. Tells
 * the recorder which tasks have ended.
 */
void step_back(uint32_t refused);

/* False in a forked child until the agent restarts. Call it only after process_begin succeeds. */
static ALWAYS_INLINE bool process_is_current(void)
{
    return *process.is_current;
}

#endif
