/*
 * The sampler's signal. glibc reserves it to run setuid on all threads, and won't let a program
 * handle, block or send it. So it never merges with a signal of the program's, and our handler has
 * to chain only to glibc's.
 */
#ifndef KYMOPROF_AGENT_PRELOAD_SIGNALS_H
#define KYMOPROF_AGENT_PRELOAD_SIGNALS_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#include "agent/agent.h"
#include "wire/preload.h"

#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))

typedef void signal_handler(int number, siginfo_t *info, void *context);

/* The kernel's struct sigaction, whose layout differs from libc's. */
struct kernel_action {
    signal_handler *handler;
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};

/* Installs the handler, or does so again after glibc has installed its own. */
bool signals_take_over(void);
/*
 * Replaces an rt_sigaction system call that the program makes directly. Chromium resets every
 * action that way after each fork.
 */
long signals_change_action_past_libc(int number, const void *action, void *before,
                                     size_t mask_bytes);
/* A child of vfork shares our memory but has its own actions, and is not sampled. */
bool signals_is_child_of_vfork(void);
/* Calls rt_sigaction with no sandbox check. Safe only if the program or glibc just called it. */
long signals_rt_sigaction(int number, const struct kernel_action *action,
                          struct kernel_action *before);
/* Calls rt_sigaction directly, unless a sandbox forbids it. */
bool signals_swap_action(int number, const struct kernel_action *action,
                         struct kernel_action *before);
/* Returns an action that runs `handler` on the signal stack, with every signal blocked. */
struct kernel_action signals_own_action(signal_handler *handler);
/* Ends the process as the signal would have without our handler. */
void signals_take_default_action(int number);
/* Changes the signal mask, unless a sandbox forbids it. Returns the previous mask. */
uint64_t signals_change_mask(int how, uint64_t mask);
/* Before an exec, restores our signal's original state, so no sample reaches the next program. */
void signals_prepare_exec(void);
/* Undoes signals_prepare_exec after a failed exec. */
void signals_resume_after_exec(void);

static inline uint64_t signals_block_all(void)
{
    return signals_change_mask(SIG_BLOCK, UINT64_MAX);
}

static inline void signals_set_blocked(uint64_t mask)
{
    signals_change_mask(SIG_SETMASK, mask);
}

#ifdef __x86_64__
/* The code through which our handlers return. */
extern HIDDEN void signals_return(void);
enum { SIGNALS_RETURN_BYTES = 9 };
#endif

#endif
