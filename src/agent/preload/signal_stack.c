#include "agent/preload/signal_stack.h"

#include <errno.h>
#include <sys/syscall.h>

#include "agent/loader/loader.h"
#include "agent/preload/jitter.h"
#include "agent/preload/signals.h"
#include "agent/preload/thread.h"

NEXT_EVERYWHERE(sigaltstack);
NEXT_EVERYWHERE(sigaction);
NEXT(sigprocmask);
NEXT(pthread_sigmask);

/* A bit for each signal to whose sa_mask we added our sampling signal. */
static _Atomic uint64_t widened_handlers;

static atomic_bool has_stack_for_one_signal;

static bool is_usable(const stack_t *stack)
{
    return !(stack->ss_flags & SS_DISABLE) && stack->ss_size >= SMALLEST_SIGNAL_STACK_BYTES;
}

static int swap_stack(const stack_t *stack, stack_t *before)
{
    return (int)seccomp_unwatched_syscall(SYS_sigaltstack, (long)stack, (long)before, 0, 0, 0);
}

static bool install_own(const struct signal_stack *stack, stack_t *before)
{
    stack_t own = {.ss_sp = stack->own, .ss_size = SIGNAL_STACK_BYTES};

    return swap_stack(&own, before) == 0;
}

bool signal_stack_install(struct signal_stack *stack)
{
    /* A forked child keeps its parent's signal stack. */
    if (stack->is_in_use)
        return true;
    stack->is_in_use = install_own(stack, &stack->of_program);
    if (stack->is_in_use && is_usable(&stack->of_program))
        swap_stack(&stack->of_program, NULL);
    return stack->is_in_use;
}

bool signal_stack_is_cramped(const struct signal_stack *stack, const void *address)
{
    const stack_t *theirs = &stack->of_program;

    return stack->is_in_use && is_usable(theirs) && theirs->ss_size < SIGNAL_STACK_BYTES &&
           (uintptr_t)address - (uintptr_t)theirs->ss_sp < theirs->ss_size;
}

bool signal_stack_has_widened_masks(void)
{
    return widened_handlers != 0;
}

static int change_stack(__typeof__(sigaltstack) *swap, const stack_t *ss, stack_t *oss)
{
    struct signal_stack *stack = this_thread.thread ? &this_thread.thread->signal_stack : NULL;

    if (!stack || !stack->is_in_use)
        return swap(ss, oss);

    stack_t before, earlier = stack->of_program;
    uint64_t blocked = signals_block_all();
    int result = swap(ss, &before), error = errno;

    if (result == 0 && ss) {
        stack->of_program = ss->ss_flags & SS_DISABLE ? (stack_t){.ss_flags = SS_DISABLE} : *ss;
        if (is_usable(ss) && ss->ss_size < 2 * SMALLEST_SIGNAL_STACK_BYTES)
            has_stack_for_one_signal = true;
        if (!is_usable(ss))
            install_own(stack, NULL);
    }
    signals_set_blocked(blocked);
    earlier.ss_flags |= earlier.ss_flags & SS_DISABLE ? 0 : before.ss_flags & SS_ONSTACK;
    if (result == 0 && oss)
        *oss = before.ss_sp == stack->own ? earlier : before;
    errno = error;
    return result;
}

EXPORTED int sigaltstack(const stack_t *restrict ss, stack_t *restrict oss)
{
    return change_stack(REAL(sigaltstack), ss, oss);
}

int signal_stack_change_past_libc(const stack_t *stack, stack_t *before)
{
    return change_stack(swap_stack, stack, before);
}

/* sigaddset and sigdelset refuse our signal, so the bits are changed directly. */
static uint64_t bits_of(const sigset_t *set)
{
    uint64_t bits;

    memcpy(&bits, set, sizeof bits);
    return bits;
}

static void set_bits(sigset_t *set, uint64_t bits)
{
    memcpy(set, &bits, sizeof bits);
}

/*
 * Whether to add our signal to a handler's mask. An SA_NODEFER handler may leave by an exception,
 * which would keep our signal blocked, so it qualifies only if its stack can't hold two signals.
 */
static bool needs_widening(const struct sigaction *action)
{
    return (action->sa_flags & SA_ONSTACK) &&
           (!(action->sa_flags & SA_NODEFER) || has_stack_for_one_signal);
}

static int change_action(int number, const struct sigaction *action, struct sigaction *before)
{
    const uint64_t ours = SIGNAL_BIT(SAMPLING_SIGNAL), bit = SIGNAL_BIT(number);
    bool was_widened = widened_handlers & bit;
    bool widens = action && needs_widening(action) && !(bits_of(&action->sa_mask) & ours);
    bool is_noted = action && (widens || was_widened) && !signals_is_child_of_vfork();
    struct sigaction wider;

    if (widens && is_noted) {
        wider = *action;
        set_bits(&wider.sa_mask, bits_of(&wider.sa_mask) | ours);
    }
    if (next_sigaction(number, widens && is_noted ? &wider : action, before) != 0)
        return -1;
    if (is_noted && widens)
        widened_handlers |= bit;
    else if (is_noted)
        widened_handlers &= ~bit;
    if (before && was_widened)
        set_bits(&before->sa_mask, bits_of(&before->sa_mask) & ~ours);
    return 0;
}

EXPORTED int sigaction(int sig, const struct sigaction *restrict act,
                       struct sigaction *restrict oact)
{
    next_prepare();
    if (!process.has_handler || sig < 1 || sig > 64)
        return next_sigaction(sig, act, oact);

    bool holds =
        sig == SIGSYS ||
        (act && ((bits_of(&act->sa_mask) & SIGNAL_BIT(SIGSYS)) || (act->sa_flags & SA_ONSTACK)));

    if (holds)
        jitter_hold(sig == SIGSYS && !signals_is_child_of_vfork());

    int result = change_action(sig, act, oact);

    if (holds)
        jitter_release();
    return result;
}

/* Like `next`, but on a cramped signal stack SIG_SETMASK leaves our signal blocked. */
static int change_mask(__typeof__(sigprocmask) *next, int how, const sigset_t *set,
                       sigset_t *before)
{
    const struct thread *thread = this_thread.thread;

    if (how != SIG_SETMASK || !set || !thread ||
        !signal_stack_is_cramped(&thread->signal_stack, __builtin_frame_address(0)))
        return next(how, set, before);

    uint64_t earlier = signals_change_mask(how, bits_of(set) | SIGNAL_BIT(SAMPLING_SIGNAL));

    if (before)
        set_bits(before, earlier & ~SIGNAL_BIT(SAMPLING_SIGNAL));
    return 0;
}

EXPORTED int sigprocmask(int how, const sigset_t *restrict set, sigset_t *restrict oset)
{
    return change_mask(REAL(sigprocmask), how, set, oset);
}

EXPORTED int pthread_sigmask(int how, const sigset_t *restrict newmask, sigset_t *restrict oldmask)
{
    return change_mask(REAL(pthread_sigmask), how, newmask, oldmask);
}
