/* Stops the parts of our work that the program's sandbox or limits are about to make unsafe. */
#undef _FILE_OFFSET_BITS /* so that setrlimit and setrlimit64 are two functions */

#include <sys/resource.h>

#include "agent/loader/loader.h"
#include "agent/preload/signals.h"
#include "agent/preload/thread.h"
#include "agent/slot.h"

enum { LONGEST_ANSWER_NS = 1000000000, ANSWER_PAUSE_NS = 200000 };

static bool is_recorded(void)
{
    return process.tasks && process_is_current() && !signals_is_child_of_vfork();
}

/* Asks the recorder to close our perf timers. Returns false if the recorder has not answered. */
static bool refuse_perf_timers(void)
{
    struct ring_header *ring = process.first_ring;
    int64_t start_ns = agent_monotonic_ns();
    PROTECT_ERRNO;

    if (!ring || atomic_exchange(&ring->refuses_perf_timers, true))
        return !ring || ring->perf_timer_count == 0;
    ring_doorbell();
    while (ring->perf_timer_count > 0 && !agent.area->stopped &&
           agent_monotonic_ns() - start_ns < LONGEST_ANSWER_NS)
        slot_pause(ANSWER_PAUSE_NS);
    return ring->perf_timer_count == 0;
}

static void stop_sampling(void)
{
    process.is_sampled = false;
    threads_stop_sampling();
    /* Block the signal if one of our timers still runs, or a seccomp filter forbade deleting it. */
    if (!refuse_perf_timers() || !sandbox_allows(CALLS_FOR_TIMERS))
        signals_change_mask(SIG_BLOCK, SIGNAL_BIT(SAMPLING_SIGNAL));
}

void step_back(uint32_t refused)
{
    const uint32_t sampling = TASK_SAMPLE_ALL | TASK_SAMPLE_PYTHON;

    if (!is_recorded())
        return;

    /* Unless we time by the cycle counter, reading the clock may need a system call. */
    bool loses_time =
        refused & (agent.uses_cycles ? CYCLE_COUNTER : CYCLE_COUNTER | CALLS_FOR_CLOCKS);
    bool stops_sampling =
        process.is_sampled && (loses_time || (refused & (CALLS_FOR_MASKS | CALLS_FOR_HANDLERS)));
    uint32_t ended = (stops_sampling ? sampling : 0) | (loses_time ? TASK_HEAP | TASK_WAIT : 0);

    ended &= process.tasks;
    if (process.has_handler && (stops_sampling || (refused & (CALLS_FOR_TIMERS | CALLS_FOR_IDS))))
        jitter_hold(true); /* no jitter_release follows: the timers stay off for good */
    if (stops_sampling)
        stop_sampling();
    if (ended) {
        process_send((struct preload_record){PRELOAD_STEP_BACK, .time = agent_time()}, ended, NULL);
        ring_doorbell();
    }
    process.tasks &= loses_time ? 0 : ~ended;
    if (!process.tasks)
        loader.listener = NULL;
}

/*
 * If the signal queue is full, the kernel sends a fatal SIGIO in place of a perf timer's signal. So
 * a program that may fill or shorten the queue loses its perf timers, and is sampled at ticks.
 */
#define QUEUE_HOOK(name, touches_queue)                                                            \
    HOOK_WITH_TYPE(queue_function, name);                                                          \
    int hook_##name(long a, long b, long c, long d)                                                \
    {                                                                                              \
        if ((touches_queue) && process.is_sampled && is_recorded())                                \
            refuse_perf_timers();                                                                  \
        return REAL(name)(a, b, c, d);                                                             \
    }

typedef int queue_function(long a, long b, long c, long d);

QUEUE_HOOK(sigqueue, true)
QUEUE_HOOK(pthread_sigqueue, true)
QUEUE_HOOK(setrlimit, (int)a == RLIMIT_SIGPENDING)
QUEUE_HOOK(setrlimit64, (int)a == RLIMIT_SIGPENDING)
QUEUE_HOOK(prlimit, (int)b == RLIMIT_SIGPENDING && c)
QUEUE_HOOK(prlimit64, (int)b == RLIMIT_SIGPENDING && c)
