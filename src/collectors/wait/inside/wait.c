#include "collectors/wait/inside/wait.h"

#include <time.h>

/*
 * A wait shorter than this counts as no time off the CPU. We also reuse a reading of the CPU clock
 * for this long, as reading it takes a system call.
 */
enum { SHORTEST_WAIT_NS = 10000 };

static __attribute__((noinline)) void tell_of_sandbox(struct thread *thread)
{
    static _Atomic int told_pid;

    if (atomic_exchange(&told_pid, process.pid) != process.pid)
        channel_send_event(thread->calls, FROM_WAIT, PRELOAD_STEP_BACK, NO_STACK, agent_time(),
                           TASK_WAIT, 0);
}

bool wait_begin(const char *name, const struct call_site *site)
{
    struct thread *thread = thread_enter(TASK_WAIT);

    if (!thread)
        return false;
    thread_abandon_wait(thread);
    if (UNLIKELY(!sandbox_allows(CALLS_FOR_CLOCKS))) {
        tell_of_sandbox(thread);
        thread_leave();
        return false;
    }

    struct captured_stack stack = channel_capture_call(thread->calls, site, FROM_WAIT);
    int64_t now_ns = agent_monotonic_ns();

    if (now_ns - thread->clocks_read_ns > SHORTEST_WAIT_NS) {
        thread->clocks_read_ns = now_ns;
        thread->cpu_ns = agent_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    }

    struct preload_record header = {PRELOAD_WAIT_BEGIN, stack.flags, (uint16_t)strlen(name),
                                    stack.node, agent_time()};
    bool is_begun =
        stack.node && channel_send(thread->calls, FROM_WAIT, header, &thread->cpu_ns, name);

    thread->is_waiting = is_begun;
    thread->wait_began_ns = now_ns;
    thread_leave();
    return is_begun;
}

/* Returns the wait's time off the CPU. Its time on the CPU is left to the CPU sampler. */
static int64_t blocked_ns(struct thread *thread)
{
    int64_t now_ns = agent_monotonic_ns();

    if (now_ns - thread->wait_began_ns < SHORTEST_WAIT_NS || !sandbox_allows(CALLS_FOR_CLOCKS))
        return 0;

    int64_t cpu_ns = agent_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    int64_t off_cpu_ns = now_ns - thread->clocks_read_ns - (cpu_ns - thread->cpu_ns);

    thread->clocks_read_ns = now_ns;
    thread->cpu_ns = cpu_ns;
    return off_cpu_ns < SHORTEST_WAIT_NS ? 0 : off_cpu_ns;
}

void wait_end(void)
{
    struct thread *thread = thread_enter(TASK_WAIT);

    if (!thread)
        return;
    if (thread->is_waiting)
        channel_send_event(thread->calls, FROM_WAIT, PRELOAD_WAIT_END, NO_STACK, agent_time(),
                           (uint64_t)blocked_ns(thread), 0);
    thread->is_waiting = false;
    thread_leave();
}

long wait_lack_function(void)
{
    errno = ENOSYS;
    return -1;
}
