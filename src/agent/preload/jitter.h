/*
 * Without perf events, samples come only at the kernel's tick. Work that is paced by the clock
 * would then be seen at the same point of its period each time. So for a thread that keeps
 * computing, a wall-clock timer delays each sample by a varying time after the tick.
 *
 * That timer must not end a system call with EINTR. While it runs, the kernel's syscall user
 * dispatch turns the thread's next call into a SIGSYS, whose handler stops the timer and repeats
 * the call. A blocked SIGSYS would be fatal, so the timer is not used if any handler blocks SIGSYS.
 *
 * This needs x86-64 and Linux 5.11.
 */
#ifndef KYMOPROF_AGENT_PRELOAD_JITTER_H
#define KYMOPROF_AGENT_PRELOAD_JITTER_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

/* The state of one thread. A zeroed state is idle. */
struct jitter {
    volatile char selector; /* while it is true, the kernel turns system calls into SIGSYS */
    bool is_armed, has_timer;
    int timer;
    int32_t calm_ticks, patience_ticks;
    uint32_t phase, brief_calls;
};

/* The sampler's handler calls jitter_enter_handler first and jitter_leave_handler last. */
void jitter_enter_handler(struct jitter *jitter);
/* Tries to arm the timer at a tick. Returns true if the sample should wait for the timer. */
bool jitter_delay(struct jitter *jitter, bool is_in_kernel, const ucontext_t *context);
void jitter_leave_handler(struct jitter *jitter);
/* Handles the timer's signal. Returns false if the timer had been stopped. */
bool jitter_take_signal(struct jitter *jitter);
/* Stops the calling thread's timer. */
void jitter_cancel(void);
void jitter_end_thread(struct jitter *jitter);
/* Waits until no thread's timer runs, and keeps all timers off until jitter_release. */
void jitter_hold(bool gives_up_sigsys);
void jitter_release(void);
void jitter_reset_in_child(void);

#endif
