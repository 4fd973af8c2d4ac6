/*
 * Samples a thread from a signal handler, so that its Python frames and its whole stack can be
 * read.
 *
 * No sample may end a system call with EINTR, so no signal is raised while the thread is in one:
 *
 * - A perf event, where they are allowed, raises it at the chosen rate, and only in user code.
 * - A CPU timer raises it at the kernel's tick. From Linux 5.10 that waits for the return to user
 *   code, and so can account for kernel time too. Before, it is given only user time to count.
 */
#ifndef KYMOPROF_AGENT_PRELOAD_SAMPLER_H
#define KYMOPROF_AGENT_PRELOAD_SAMPLER_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

struct thread;

struct sampler {
    volatile bool is_running;
    bool has_timer;
    unsigned starts; /* set it to 0 for a new thread */
    int timer;
    void *event_page; /* keeps the perf event alive without a descriptor; or NULL */
    int event_fd;     /* the number that it had, which its signals carry */
    /* The thread's clocks as of the last tick, and the CPU time that samples have stood for. */
    int64_t ticked_ns, ticked_user_ns, accounted_ns;
    int64_t owed_ns, owed_kernel_ns;
    int64_t rest_until_ns;
};

bool sampler_sees_kernel_time(void);
/* These are for the thread itself, while it is inside. Both may be called to no effect. */
void sampler_start(struct thread *thread);
void sampler_stop(struct sampler *sampler);
/* Stops, and leaves the thread to perf. */
void sampler_hand_back(struct thread *thread);
/* From the handler. False if the signal is not one of ours. */
bool sampler_take_signal(const siginfo_t *info, const ucontext_t *context);

#endif
