/*
 * Samples a thread from a signal handler, so that its Python frames and its whole stack can be
 * read. No sample may end a system call with EINTR, so no signal is raised while the thread is in
 * a system call. Two timers raise the signal:
 *
 * - The thread's CPU timer, at the kernel's tick. From Linux 5.10, or 5.16 on Arm, its signal waits
 *   for the return to user code, so the timer can count kernel time too. On older kernels the timer
 *   counts only user time.
 * - A perf timer, at the chosen rate and only in user code. The recorder opens one for each thread
 *   that it sees to be busy. While its signals come, ticks stand only for kernel time.
 *
 * The handler waits for nothing. It asks the kernel only whether a page can be read, and learns the
 * thread's CPU time from the signal, as the timer expires every microsecond and counts its
 * overruns.
 */
#ifndef KYMOPROF_AGENT_PRELOAD_SAMPLER_H
#define KYMOPROF_AGENT_PRELOAD_SAMPLER_H

#include <stdatomic.h>

#include "agent/preload/jitter.h"
#include "agent/preload/native.h"

struct thread;

struct sampler {
    atomic_bool is_running; /* the thread that clears this flag deletes the timer */
    bool has_ticked, has_perf_timer;
    int timer;
    uint32_t perf_signals;  /* the count of perf timer signals since the last sample was sent */
    int64_t unsignalled_ns; /* user time since the last perf signal */
    int64_t balance_ns;     /* CPU time not yet assigned to a signal */
    int64_t owed_ns;        /* the weight of the next sample */
    int64_t handler_ns;     /* time spent in the handler, not yet assigned to a sample */
    int64_t rest_until_ns;
    int late_walks; /* consecutive walks that missed their deadline */
    struct own_stack stack;
    struct jitter jitter;
};

/* The values that identify the signals of our own timers. */
enum { TICK_MARK = 0x6b796d6f, JITTER_MARK };

bool sampler_sees_kernel_time(void);
/* Starts sampling the calling thread. Set `is_inside` first. */
void sampler_start(struct thread *thread, uintptr_t stack_top);
void sampler_end_thread(struct thread *thread);
/* Stops the sampler's timer. The sampler may be another thread's. */
void sampler_stop(struct sampler *sampler);
void sampler_reset_in_child(void);

bool sampler_owns_signal(const siginfo_t *info);
void sampler_take_signal(const siginfo_t *info, const ucontext_t *context);

bool sampler_create_timer(int clock, int tid, int mark, int *timer);
/* Arms a timer, or stops it if the delay is 0. */
bool sampler_set_timer(int timer, int64_t delay_ns, int64_t period_ns);
void sampler_delete_timer(int timer);

#endif
