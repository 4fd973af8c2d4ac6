#include "agent/preload/sampler.h"

#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "agent/preload/context.h"
#include "agent/preload/pool.h"
#include "agent/preload/signals.h"
#include "agent/preload/thread.h"

enum {
    /* The kernel's ids for the calling thread's clocks. The user clock advances only at ticks. */
    CLOCK_OF_USER_TICKS = -3,
    CLOCK_OF_CPU_TIME = -2,
    TIMER_STEP_NS = 1000,
    /* Each timer counts against RLIMIT_SIGPENDING, so ours take at most a quarter of that limit. */
    SHARE_OF_QUEUE = 4,
    /* Pause sampling for this multiple of a walk's time, so that it costs about a tenth at most. */
    REST_FACTOR = 9,
    LONGEST_REST_NS = 20000000,
    /* A walk is abandoned after this time, which doubles with each consecutive late walk. */
    LONGEST_WALK_NS = 2000000,
    MOST_DOUBLINGS = 3,
    /* The weight of unsent samples is added to a later sample, up to this much. */
    MOST_OWED_NS = 100000000,
};

static _Atomic uint64_t timer_count;

static int64_t smaller(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

bool sampler_sees_kernel_time(void)
{
    static int version;
    struct utsname system;
    char *rest;

    if (!version && uname(&system) == 0) {
        long major = strtol(system.release, &rest, 10);

        version = (int)(major * 1000 + strtol(rest + (*rest == '.'), NULL, 10));
    }
    return version >= FIRST_LINUX_TO_DEFER_TIMERS;
}

bool sampler_create_timer(int clock, int tid, int mark, int *timer)
{
    static uint64_t limits[2];
    struct sigevent event = {
        .sigev_value.sival_int = mark,
        .sigev_signo = SAMPLING_SIGNAL,
        .sigev_notify = SIGEV_THREAD_ID,
        ._sigev_un._tid = tid,
    };

    if (!limits[0] && syscall(SYS_prlimit64, 0, RLIMIT_SIGPENDING, NULL, limits) != 0)
        limits[0] = UINT64_MAX;

    bool is_created = timer_count < limits[0] / SHARE_OF_QUEUE &&
                      syscall(SYS_timer_create, clock, &event, timer) == 0;

    timer_count += is_created;
    return is_created;
}

bool sampler_set_timer(int timer, int64_t delay_ns, int64_t period_ns)
{
    struct itimerspec times = {{.tv_nsec = (long)period_ns}, {.tv_nsec = (long)delay_ns}};

    return syscall(SYS_timer_settime, timer, 0, &times, NULL) == 0;
}

void sampler_delete_timer(int timer)
{
    if (sandbox_allows(CALLS_FOR_TIMERS))
        timer_count -= syscall(SYS_timer_delete, timer) == 0;
}

void sampler_reset_in_child(void)
{
    timer_count = 0;
    jitter_reset_in_child();
}

static void tell_of(const struct thread *thread, uint8_t flags)
{
    char name[THREAD_NAME_BYTES] = "";

    /* With perf events, the recorder learns the thread's name from the kernel instead. */
    if (!(process.tasks & TASK_USE_PERF) && sandbox_allows(CALLS_FOR_TIMERS))
        prctl(PR_GET_NAME, name);
    pool_send((struct preload_record){PRELOAD_THREAD, flags, (uint16_t)strnlen(name, sizeof name),
                                      0, agent_time()},
              &(uint64_t){(uint64_t)thread->tid}, name);
}

void sampler_start(struct thread *thread, uintptr_t stack_top)
{
    struct sampler *sampler = &thread->sampler;
    int clock = sampler_sees_kernel_time() ? CLOCK_OF_CPU_TIME : CLOCK_OF_USER_TICKS;

    if (!process.is_sampled || agent.area->stopped)
        return;
    sampler->stack.top = stack_top;
    sampler->is_running = sandbox_allows(CALLS_FOR_TIMERS | CALLS_FOR_MEMORY) &&
                          signals_take_over() && signal_stack_install(&thread->signal_stack) &&
                          sampler_create_timer(clock, thread->tid, TICK_MARK, &sampler->timer);
    tell_of(thread, sampler->is_running ? THREAD_BEGINS_SAMPLING : THREAD_IS_NOT_SAMPLED);
    /* Wake the recorder: it uses perf's samples of this thread until it reads tell_of's record. */
    ring_doorbell();
    if (sampler->is_running)
        sampler_set_timer(sampler->timer, TIMER_STEP_NS, TIMER_STEP_NS);
    /* Another thread may have stopped all timers meanwhile. */
    if (!process.is_sampled)
        sampler_stop(sampler);
}

void sampler_stop(struct sampler *sampler)
{
    if (atomic_exchange(&sampler->is_running, false))
        sampler_delete_timer(sampler->timer);
}

void sampler_end_thread(struct thread *thread)
{
    if (!thread->sampler.is_running)
        return;
    sampler_stop(&thread->sampler);
    jitter_end_thread(&thread->sampler.jitter);
    tell_of(thread, THREAD_ENDS);
}

struct sample {
    struct thread *thread;
    const ucontext_t *context;
    struct channel *channel;
    unsigned flags;
    bool is_sent;
};

static void write_sample(void *state)
{
    struct sample *sample = state;
    struct sampler *sampler = &sample->thread->sampler;
    struct channel *channel = sample->channel;
    struct unwind_registers registers = context_registers(sample->context);
    uint64_t time = agent_time();

    if (channel->native.own.top != sampler->stack.top || channel->last_tid != sample->thread->tid)
        channel_adopt(channel, sampler->stack, process.reads_python);
    channel->last_tid = sample->thread->tid;
    channel->native.own = sampler->stack;

    struct captured_stack stack = channel_capture_sample(channel, &registers);
    bool is_ours = sampler->handler_ns >= sampler->owed_ns;
    uint64_t words[2] = {(uint64_t)sampler->owed_ns,
                         (uint64_t)sampler->perf_signals << 32 | (uint32_t)sample->thread->tid};
    unsigned flags =
        is_ours ? (sample->flags & ~(unsigned)SAMPLE_IN_KERNEL) | SAMPLE_IN_AGENT : sample->flags;

    sampler->stack = channel->native.own;
    sample->is_sent =
        stack.node &&
        channel_send(channel, FROM_SAMPLER,
                     (struct preload_record){PRELOAD_SAMPLE, (uint8_t)(stack.flags | flags), 0,
                                             stack.node, time},
                     words, NULL);
    sampler->handler_ns -= sample->is_sent && is_ours ? sampler->owed_ns : 0;
}

static void send_sample(struct thread *thread, const ucontext_t *context, unsigned flags)
{
    struct sampler *sampler = &thread->sampler;
    int64_t start_ns = agent_monotonic_ns(), period_ns = agent.area->sample_period_ns;

    if (sampler->owed_ns < period_ns / 2 || start_ns < sampler->rest_until_ns)
        return;

    struct pooled_channel *pooled = pool_try_to_take(thread->tid);
    struct sample sample = {thread, context, pooled ? &pooled->channel : NULL, flags};

    if (pooled) {
        struct native_stack *native = &pooled->channel.native;
        uint32_t known_nodes = pooled->channel.node_count;

        native->deadline_ns = start_ns + (LONGEST_WALK_NS << sampler->late_walks);
        stack_switch_call(&sample, write_sample, native_work_stack_top(native));

        int64_t taken_ns = agent_monotonic_ns() - start_ns;
        /* Pause for less time after a walk through new code, which is slow only the first time. */
        bool met_new_code = native->is_late || pooled->channel.node_count > known_nodes + 1;

        sampler->late_walks =
            native->is_late ? (int)smaller(sampler->late_walks + 1, MOST_DOUBLINGS) : 0;
        sampler->rest_until_ns =
            start_ns + smaller(taken_ns * (met_new_code ? 2 : REST_FACTOR), LONGEST_REST_NS);
        /* Count at most a quarter of a tick: a longer walk was probably preempted. */
        sampler->handler_ns += smaller(taken_ns, agent.area->tick_ns / 4);
        pool_give_back(pooled);
    }
    if (sample.is_sent)
        sampler->perf_signals = 0;
    else if (sampler->owed_ns > MOST_OWED_NS + period_ns)
        pool_count_dropped();
    else
        return;
    sampler->owed_ns = 0;
}

static void take_perf_signal(struct thread *thread, bool is_last, const ucontext_t *context)
{
    struct sampler *sampler = &thread->sampler;

    sampler->has_perf_timer = !is_last;
    sampler->perf_signals++;
    sampler->unsignalled_ns = 0;
    sampler->owed_ns += agent.area->sample_period_ns;
    sampler->balance_ns -= agent.area->sample_period_ns;
    send_sample(thread, context, 0);
}

/* CPU time that the perf timer's signals don't account for was spent in the kernel. */
static void take_tick_beside_perf(struct thread *thread, int64_t cpu_ns, bool is_in_kernel,
                                  const ucontext_t *context)
{
    struct sampler *sampler = &thread->sampler;
    int64_t period_ns = agent.area->sample_period_ns, step_ns = period_ns + agent.area->tick_ns;

    /* Clamp the balance, which drifts: perf counts time stolen by a hypervisor, and we don't. */
    sampler->balance_ns = smaller(sampler->balance_ns, cpu_ns + 4 * step_ns);
    sampler->balance_ns = -smaller(-sampler->balance_ns, period_ns);
    sampler->unsignalled_ns += is_in_kernel ? 0 : agent.area->tick_ns;
    sampler->has_perf_timer = sampler->unsignalled_ns < 3 * step_ns;
    if (!is_in_kernel || sampler->balance_ns < period_ns / 2)
        return;

    int64_t kernel_ns = smaller(sampler->balance_ns, cpu_ns + step_ns);

    sampler->balance_ns -= kernel_ns;
    sampler->owed_ns += kernel_ns;
    send_sample(thread, context, SAMPLE_IN_KERNEL);
}

static void take_tick(struct thread *thread, int overruns, const ucontext_t *context)
{
    struct sampler *sampler = &thread->sampler;
    int64_t cpu_ns = ((int64_t)overruns + 1) * TIMER_STEP_NS;
    bool is_in_kernel = sampler_sees_kernel_time() && context_comes_from_kernel(context);

    /*
     * Count the first tick in full, to make up for the time after a thread's last tick, and for
     * threads that end before any tick.
     */
    if (!sampler->has_ticked && cpu_ns < agent.area->tick_ns)
        cpu_ns = agent.area->tick_ns;
    sampler->has_ticked = true;
    sampler->balance_ns += cpu_ns;
    if (sampler->has_perf_timer) {
        take_tick_beside_perf(thread, cpu_ns, is_in_kernel, context);
        return;
    }
    if (sampler->balance_ns > 0) {
        sampler->owed_ns += sampler->balance_ns;
        sampler->balance_ns = 0;
    }
    if ((process.tasks & TASK_USE_PERF) || !jitter_delay(&sampler->jitter, is_in_kernel, context))
        send_sample(thread, context, SAMPLE_AT_TICK | (is_in_kernel ? SAMPLE_IN_KERNEL : 0));
}

bool sampler_owns_signal(const siginfo_t *info)
{
    return info->si_code == POLL_IN || info->si_code == POLL_HUP ||
           (info->si_code == SI_TIMER &&
            (info->si_value.sival_int == TICK_MARK || info->si_value.sival_int == JITTER_MARK));
}

void sampler_take_signal(const siginfo_t *info, const ucontext_t *context)
{
    struct thread *thread = process_is_current() ? this_thread.thread : NULL;
    bool was_inside = this_thread.is_inside;

    if (!thread)
        return;

    struct jitter *jitter = &thread->sampler.jitter;
    bool is_delayed = info->si_code == SI_TIMER && info->si_value.sival_int == JITTER_MARK;
    bool is_wanted = (!is_delayed || jitter_take_signal(jitter)) && thread->sampler.is_running &&
                     !agent.area->stopped;

    jitter_enter_handler(jitter);
    this_thread.is_inside = true;
    if (is_wanted && is_delayed)
        send_sample(thread, context,
                    SAMPLE_AT_TICK | SAMPLE_IS_DELAYED |
                        (context_comes_from_kernel(context) ? SAMPLE_IN_KERNEL : 0));
    else if (is_wanted && info->si_code == SI_TIMER)
        take_tick(thread, info->si_overrun, context);
    else if (is_wanted)
        take_perf_signal(thread, info->si_code == POLL_HUP, context);
    this_thread.is_inside = was_inside;
    jitter_leave_handler(jitter);
}
