#ifndef KYMOPROF_AGENT_WINDOWS_THREADS_H
#define KYMOPROF_AGENT_WINDOWS_THREADS_H

#include <windows.h>

/* The thread that ended last, or NULL. Whoever exchanges it owns it. */
extern _Atomic(HANDLE) last_ended_thread;

#endif
