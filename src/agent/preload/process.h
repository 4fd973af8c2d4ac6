/* The preloaded agent's start, in a new program and in a forked child. */
#ifndef KYMOPROF_AGENT_PRELOAD_PROCESS_H
#define KYMOPROF_AGENT_PRELOAD_PROCESS_H

#include "agent/preload/next.h"

struct preloaded_process {
    uint32_t tasks; /* those of the area that apply here; 0 where there is nothing to do */
    bool has_looked;
    bool is_sampled, reads_python;
    bool has_threads;
    int pid;
    uintptr_t first_thread; /* its thread pointer */
    /* True until a fork, even one that runs no handlers: the kernel then clears its page. */
    volatile bool *is_current;
};

extern HIDDEN struct preloaded_process process;

/* Does what is left of starting. Call it while inside. False where there is nothing to do. */
bool process_begin(void);

/* Only where `tasks` is not 0. */
static ALWAYS_INLINE bool process_is_current(void)
{
    return *process.is_current;
}

#endif
