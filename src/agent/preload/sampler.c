#include "agent/preload/sampler.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "agent/descriptors.h"
#include "agent/preload/memory.h"
#include "agent/preload/signals.h"
#include "agent/preload/thread.h"

enum {
    /* The kernel's names for the calling thread's clocks. The first two advance at its ticks. */
    CLOCK_OF_TICKS = -4,
    CLOCK_OF_USER_TICKS = -3,
    CLOCK_OF_CPU_TIME = -2,
    /* A stack that takes long to walk is sampled less often, to cost at most a tenth. */
    REST_FACTOR = 9,
    LONGEST_REST_NS = 20000000,
    SHORTEST_TICK_NS = 1000000,
    /* A thread that keeps blocking the signal would spend its time on starting again. */
    MAX_STARTS = 1000,
    /* In the signals of our timers, and unlikely in the program's. */
    TIMER_MARK = 0x6b796d6f,
};

bool sampler_sees_kernel_time(void)
{
    static int version;
    struct utsname system;
    char *rest;

    if (!version && uname(&system) == 0) {
        long major = strtol(system.release, &rest, 10);

        version = (int)(major * 1000 + strtol(rest + (*rest == '.'), NULL, 10));
    }
    return version >= 5010;
}

static bool start_timer(struct thread *thread, int64_t period_ns)
{
    struct sampler *sampler = &thread->sampler;
    struct timespec period = {(time_t)(period_ns / 1000000000), (long)(period_ns % 1000000000)};
    struct sigevent event = {
        .sigev_value.sival_int = TIMER_MARK,
        .sigev_signo = SAMPLING_SIGNAL,
        .sigev_notify = SIGEV_THREAD_ID,
        ._sigev_un._tid = thread->tid,
    };
    int clock = sampler_sees_kernel_time() ? CLOCK_OF_CPU_TIME : CLOCK_OF_USER_TICKS;

    return syscall(SYS_timer_create, clock, &event, &sampler->timer) == 0 &&
           syscall(SYS_timer_settime, sampler->timer, 0, &(struct itimerspec){period, period},
                   NULL) == 0;
}

static bool enable_event(int fd, const void *unused)
{
    (void)unused;
    return syscall(SYS_ioctl, fd, PERF_EVENT_IOC_ENABLE, 0) == 0 || errno == EPERM;
}

/* A filter that the recorder did not have may kill the caller of perf_event_open. */
static bool may_open_event(void)
{
    return (process.tasks & TASK_USE_PERF) &&
           ((process.tasks & TASK_TRUST_FILTER) || prctl(PR_GET_SECCOMP, 0, 0, 0, 0) <= 0);
}

static void *start_event(struct thread *thread)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .size = PERF_ATTR_SIZE_VER0,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = agent.area->sample_period_ns,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
    int fd = descriptor_secure(
        (int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC),
        enable_event, NULL);

    if (fd < 0)
        return NULL;
    thread->sampler.event_fd = fd;

    void *page = mmap(NULL, PAGE_BYTES, PROT_READ, MAP_SHARED, fd, 0);

    if (page != MAP_FAILED &&
        (syscall(SYS_fcntl, fd, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, thread->tid}) != 0 ||
         syscall(SYS_fcntl, fd, F_SETSIG, SAMPLING_SIGNAL) != 0 ||
         syscall(SYS_fcntl, fd, F_SETFL, O_ASYNC) != 0)) {
        munmap(page, PAGE_BYTES);
        page = MAP_FAILED;
    }
    close(fd);
    return page == MAP_FAILED ? NULL : page;
}

void sampler_start(struct thread *thread)
{
    struct sampler *sampler = &thread->sampler;
    int64_t period_ns = agent.area->sample_period_ns;

    if (!process.is_sampled || !thread->samples.ring || sampler->is_running ||
        sampler->starts >= MAX_STARTS || agent.area->stopped || !signals_unblock_sampling())
        return;
    *sampler = (struct sampler){
        .starts = sampler->starts + 1,
        .event_fd = -1,
        .ticked_ns = agent_clock_ns(CLOCK_OF_TICKS),
        .ticked_user_ns = agent_clock_ns(CLOCK_OF_USER_TICKS),
        .accounted_ns = agent_clock_ns(CLOCK_OF_CPU_TIME),
    };
    sampler->event_page = may_open_event() ? start_event(thread) : NULL;
    if (!sampler->event_page || sampler_sees_kernel_time())
        sampler->has_timer =
            start_timer(thread, sampler->event_page ? SHORTEST_TICK_NS : period_ns);

    bool works = sampler->event_page || sampler->has_timer;

    thread_introduce(thread, &thread->samples, works ? THREAD_BEGINS_SAMPLING : THREAD_LACKS_TIMER);
    /* Until it has read that, it takes perf's samples of this thread instead. */
    ring_doorbell();
    sampler->starts = works ? sampler->starts : MAX_STARTS;
    sampler->is_running = works;
}

void sampler_stop(struct sampler *sampler)
{
    sampler->is_running = false;
    atomic_signal_fence(memory_order_seq_cst);
    if (sampler->has_timer)
        syscall(SYS_timer_delete, sampler->timer);
    if (sampler->event_page)
        munmap(sampler->event_page, PAGE_BYTES);
    sampler->has_timer = false;
    sampler->event_page = NULL;
}

void sampler_hand_back(struct thread *thread)
{
    sampler_stop(&thread->sampler);
    thread_introduce(thread, &thread->samples, THREAD_ENDS_SAMPLING);
    ring_doorbell();
}

#ifdef __aarch64__
static struct unwind_registers registers_of(const ucontext_t *context)
{
    const mcontext_t *machine = &context->uc_mcontext;
    struct unwind_registers registers = {
        {[UNWIND_STACK_POINTER] = machine->sp, [UNWIND_PROGRAM_COUNTER] = machine->pc}};

    for (unsigned i = 19; i <= 30; i++)
        registers.values[unwind_register_number(i, false)] = machine->regs[i];
    return registers;
}
#else
static struct unwind_registers registers_of(const ucontext_t *context)
{
#ifdef __x86_64__
    static const uint8_t places[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                     REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                     REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
#else
    static const uint8_t places[] = {REG_EAX, REG_ECX, REG_EDX, REG_EBX, REG_ESP,
                                     REG_EBP, REG_ESI, REG_EDI, REG_EIP};
#endif
    struct unwind_registers registers = {0};

    for (unsigned i = 0; i < sizeof places; i++)
        registers.values[unwind_register_number(i, sizeof(void *) == 4)] =
            (uintptr_t)context->uc_mcontext.gregs[places[i]];
    return registers;
}
#endif

static void notice_new_name(struct thread *thread)
{
    char name[THREAD_NAME_BYTES] = "";

    if (prctl(PR_GET_NAME, name) != 0 || strncmp(name, thread->name, sizeof name) == 0)
        return;
    memcpy(thread->name, name, sizeof name);
    thread_introduce(thread, &thread->samples, 0);
}

/* Adds the CPU time that a tick stands for to what is owed. True if it came in the kernel. */
static bool count_tick(struct sampler *sampler)
{
    int64_t ticked_ns = agent_clock_ns(CLOCK_OF_TICKS);
    int64_t ticked_user_ns = agent_clock_ns(CLOCK_OF_USER_TICKS);
    int64_t user_ns = ticked_user_ns - sampler->ticked_user_ns;
    int64_t kernel_ns = ticked_ns - sampler->ticked_ns - user_ns;
    /* Over several ticks, the clocks don't tell where the last one came. */
    bool in_kernel = kernel_ns > user_ns && sampler_sees_kernel_time();
    int64_t unaccounted_ns = sampler->event_page && !in_kernel
                                 ? 0
                                 : agent_clock_ns(CLOCK_OF_CPU_TIME) - sampler->accounted_ns;
    int64_t counted_ns = sampler_sees_kernel_time() ? unaccounted_ns : user_ns;

    if (sampler->event_page)
        counted_ns = kernel_ns < unaccounted_ns ? kernel_ns : unaccounted_ns;
    if (counted_ns > 0) {
        *(in_kernel && sampler->event_page ? &sampler->owed_kernel_ns : &sampler->owed_ns) +=
            counted_ns;
        sampler->accounted_ns += counted_ns;
    }
    sampler->ticked_ns = ticked_ns;
    sampler->ticked_user_ns = ticked_user_ns;
    return in_kernel;
}

static void send_sample(struct thread *thread, const ucontext_t *context, int64_t *owed_ns,
                        unsigned flags)
{
    struct sampler *sampler = &thread->sampler;
    int64_t start_ns = agent_monotonic_ns();
    uint64_t time = agent_time();

    if (*owed_ns < agent.area->sample_period_ns / 2 || start_ns < sampler->rest_until_ns)
        return;

    struct unwind_registers registers = registers_of(context);
    uint32_t known_nodes = thread->samples.node_count;
    struct captured_stack stack = channel_capture_sample(&thread->samples, &registers);
    int64_t rest_ns = (agent_monotonic_ns() - start_ns) * REST_FACTOR;

    /* Meeting new code takes long, but only once. */
    if (thread->samples.node_count <= known_nodes + 1)
        sampler->rest_until_ns = start_ns + (rest_ns < LONGEST_REST_NS ? rest_ns : LONGEST_REST_NS);
    stack.flags |= (uint8_t)flags;
    if (stack.node)
        channel_send_event(&thread->samples, FROM_SAMPLER, PRELOAD_SAMPLE, stack, time,
                           (uint64_t)*owed_ns, 0);
    *owed_ns = 0;
}

static void take_sample(struct thread *thread, bool is_tick, const ucontext_t *context)
{
    struct sampler *sampler = &thread->sampler;

    if (!is_tick) {
        sampler->owed_ns += agent.area->sample_period_ns;
        sampler->accounted_ns += agent.area->sample_period_ns;
        send_sample(thread, context, &sampler->owed_ns, 0);
        return;
    }

    unsigned flags = count_tick(sampler) ? SAMPLE_IN_KERNEL : 0;

    notice_new_name(thread);
    if (!sampler->event_page)
        send_sample(thread, context, &sampler->owed_ns, flags | SAMPLE_AT_TICK);
    else if (flags)
        send_sample(thread, context, &sampler->owed_kernel_ns, flags);
}

bool sampler_take_signal(const siginfo_t *info, const ucontext_t *context)
{
    struct thread *thread = process_is_current() ? this_thread.thread : NULL;
    bool is_tick = info->si_code == SI_TIMER && info->si_value.sival_int == TIMER_MARK;
    bool was_inside = this_thread.is_inside;

    if (!is_tick &&
        !(thread && info->si_code == POLL_IN && info->si_fd == thread->sampler.event_fd))
        return false;
    if (!thread || !thread->sampler.is_running)
        return true;
    this_thread.is_inside = true;
    if (agent.area->stopped)
        sampler_stop(&thread->sampler);
    else
        take_sample(thread, is_tick, context);
    this_thread.is_inside = was_inside;
    return true;
}
