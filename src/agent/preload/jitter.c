#include "agent/preload/jitter.h"

#include <errno.h>
#include <linux/audit.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "agent/loader/loader.h"
#include "agent/preload/signals.h"
#include "agent/preload/thread.h"
#include "agent/slot.h"

enum {
    DISPATCHED_CALL = 2, /* SYS_USER_DISPATCH */
    SYSCALL_BYTES = 2,
    /* A system call cancels the timer, so only arm it after this many ticks outside the kernel. */
    FEWEST_CALM_TICKS = 3,
    MOST_PATIENCE_TICKS = 512,
    /* Disarm after this many calls that is_brief accepts, as each one costs a SIGSYS. */
    MOST_BRIEF_CALLS = 64,
    LONGEST_ARMING_NS = 1000000000,
    HOLD_PAUSE_NS = 200000,
};

static _Atomic uint32_t arming_count, armed_count, hold_count;
static atomic_bool is_impossible, has_sigsys;

static void disarm(struct jitter *jitter)
{
    jitter->selector = false;
    jitter->is_armed = false;
    armed_count--;
}

void jitter_cancel(void)
{
    struct jitter *jitter = this_thread.thread ? &this_thread.thread->sampler.jitter : NULL;

    if (!jitter || !jitter->is_armed)
        return;
    disarm(jitter);
    sampler_set_timer(jitter->timer, 0, 0);
    jitter->patience_ticks += jitter->patience_ticks + 1;
    if (jitter->patience_ticks > MOST_PATIENCE_TICKS)
        jitter->patience_ticks = MOST_PATIENCE_TICKS;
    jitter->calm_ticks = -jitter->patience_ticks;
}

#ifdef __x86_64__
/* These system calls never block, and loops that watch the clock make them constantly. */
static bool is_brief(const siginfo_t *info)
{
    static const short numbers[] = {SYS_clock_gettime, SYS_gettimeofday, SYS_times,
                                    SYS_getrusage,     SYS_getpid,       SYS_gettid,
                                    SYS_getppid,       SYS_sched_yield};

    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        if (info->si_syscall == numbers[i])
            return info->si_arch == AUDIT_ARCH_X86_64;
    }
    return false;
}

/* Makes the trapped call if is_brief, so the timer stays armed. Returns whether it made it. */
static bool make_brief_call(const siginfo_t *info, greg_t *registers)
{
    struct jitter *jitter = &this_thread.thread->sampler.jitter;

    if (!is_brief(info) || ++jitter->brief_calls > MOST_BRIEF_CALLS)
        return false;
    jitter_enter_handler(jitter);

    long result = syscall(info->si_syscall, registers[REG_RDI], registers[REG_RSI]);

    registers[REG_RAX] = result == -1 ? -errno : result;
    jitter_leave_handler(jitter);
    return true;
}

static void handle_sigsys(int number, siginfo_t *info, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    PROTECT_ERRNO;

    if (info->si_code != DISPATCHED_CALL) {
        jitter_cancel();
        signals_take_default_action(number);
    } else if (!make_brief_call(info, registers)) {
        jitter_cancel();
        registers[REG_RIP] -= SYSCALL_BYTES;
    }
}

/* Reads the actions from the kernel each time, as Go and others install handlers without libc. */
static bool handlers_allow_sigsys(const struct signal_stack *stack)
{
    bool has_room = (stack->of_program.ss_flags & SS_DISABLE) ||
                    !signal_stack_is_cramped(stack, stack->of_program.ss_sp);
    struct kernel_action action;

    for (int number = 1; number <= 64; number++) {
        if (number == SAMPLING_SIGNAL || number == SIGSYS)
            continue;
        if (!signals_swap_action(number, NULL, &action))
            return false;
        if ((uintptr_t)action.handler > (uintptr_t)SIG_IGN &&
            ((action.mask & SIGNAL_BIT(SIGSYS)) || ((action.flags & SA_ONSTACK) && !has_room)))
            return false;
    }
    return true;
}

static bool take_sigsys(void)
{
    struct kernel_action ours = signals_own_action(handle_sigsys), found;

    if (!signals_swap_action(SIGSYS, NULL, &found) || found.handler)
        return found.handler == handle_sigsys;
    has_sigsys = true;
    return signals_swap_action(SIGSYS, &ours, NULL);
}

static bool create_timer(struct jitter *jitter)
{
    /*
     * Our sigreturn must never raise SIGSYS, so exempt its code. The range is 1 byte longer, as the
     * kernel checks the address after the `syscall` instruction.
     */
    if (seccomp_unwatched_syscall(SYS_prctl, SET_USER_DISPATCH, 1, (long)signals_return,
                                  SIGNALS_RETURN_BYTES + 1, (long)&jitter->selector) != 0) {
        is_impossible = true;
        return false;
    }
    jitter->has_timer =
        sampler_create_timer(CLOCK_MONOTONIC, this_thread.thread->tid, JITTER_MARK, &jitter->timer);
    return jitter->has_timer;
}

static bool arm(struct jitter *jitter, const ucontext_t *context)
{
    /* Advancing by the golden ratio spreads the delays evenly over the length of a tick. */
    jitter->phase += 0x9e3779b9u;
    jitter->brief_calls = 0;

    int64_t delay_ns = (int64_t)((uint64_t)agent.area->tick_ns * jitter->phase >> 32) + 1;

    return !sigismember(&context->uc_sigmask, SIGSYS) &&
           handlers_allow_sigsys(&this_thread.thread->signal_stack) && take_sigsys() &&
           (jitter->has_timer || create_timer(jitter)) &&
           sampler_set_timer(jitter->timer, delay_ns, 0);
}
#else
static bool arm(struct jitter *jitter, const ucontext_t *context)
{
    (void)jitter, (void)context;
    is_impossible = true;
    return false;
}
#endif

void jitter_enter_handler(struct jitter *jitter)
{
    jitter->selector = false;
}

void jitter_leave_handler(struct jitter *jitter)
{
    jitter->selector = jitter->is_armed;
}

bool jitter_delay(struct jitter *jitter, bool is_in_kernel, const ucontext_t *context)
{
    if (jitter->is_armed)
        return true;
    if (is_in_kernel && jitter->calm_ticks > 0)
        jitter->calm_ticks = 0;
    else if (jitter->calm_ticks < FEWEST_CALM_TICKS)
        jitter->calm_ticks++;
    if (jitter->calm_ticks < FEWEST_CALM_TICKS || is_impossible ||
        !sandbox_allows(CALLS_FOR_TIMERS | CALLS_FOR_IDS))
        return false;
    arming_count++;
    jitter->is_armed = hold_count == 0 && arm(jitter, context);
    armed_count += jitter->is_armed;
    arming_count--;
    if (!jitter->is_armed)
        jitter->calm_ticks = -MOST_PATIENCE_TICKS / 16;
    return jitter->is_armed;
}

bool jitter_take_signal(struct jitter *jitter)
{
    if (!jitter->is_armed)
        return false;
    disarm(jitter);
    jitter->patience_ticks -= jitter->patience_ticks > 0;
    return true;
}

/* Needs no jitter_cancel: the ending thread has made a system call, which stopped the timer. */
void jitter_end_thread(struct jitter *jitter)
{
    if (jitter->has_timer)
        sampler_delete_timer(jitter->timer);
    jitter->has_timer = false;
}

static void await_zero(const _Atomic uint32_t *count, int64_t longest_ns)
{
    for (int64_t start_ns = agent_monotonic_ns();
         *count > 0 && agent_monotonic_ns() - start_ns < longest_ns;)
        slot_pause(HOLD_PAUSE_NS);
}

void jitter_hold(bool gives_up_sigsys)
{
    PROTECT_ERRNO;

    hold_count++;
    await_zero(&arming_count, LONGEST_ARMING_NS);
    /* If this times out, each armed thread will get its timer's signal before it runs again. */
    await_zero(&armed_count, 2 * (int64_t)agent.area->tick_ns);
    if (gives_up_sigsys && atomic_exchange(&has_sigsys, false))
        signals_rt_sigaction(SIGSYS, &(struct kernel_action){0}, NULL);
}

void jitter_release(void)
{
    hold_count--;
}

void jitter_reset_in_child(void)
{
    arming_count = armed_count = hold_count = 0;
}

/* `signal` and its variants bypass our hook for sigaction, so they need hooks of their own. */
static sighandler_t change_handler(sighandler_t (*next)(int, sighandler_t), int number,
                                   sighandler_t handler)
{
    if (!process.has_handler || number != SIGSYS)
        return next(number, handler);
    jitter_hold(true);

    sighandler_t before = next(number, handler);

    jitter_release();
    return before;
}

#define HANDLER_HOOK(name)                                                                         \
    HOOK_WITH_TYPE(signal, name);                                                                  \
    sighandler_t hook_##name(int number, sighandler_t handler)                                     \
    {                                                                                              \
        return change_handler(REAL(name), number, handler);                                        \
    }

HANDLER_HOOK(signal)
HANDLER_HOOK(bsd_signal)
HANDLER_HOOK(sigset)
HANDLER_HOOK(sysv_signal)
/* In a program compiled as strict ISO C, `signal` is this function. */
HANDLER_HOOK(__sysv_signal)
