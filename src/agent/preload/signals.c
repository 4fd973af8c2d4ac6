#include "agent/preload/signals.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/preload/thread.h"

#define BIT_OF(number) (UINT64_C(1) << ((number)-1))

/* Two, so that the handler never reads one that is half written. */
static struct sigaction program_actions[2];
static _Atomic unsigned program_action_number;
/* The signals whose handlers we made block ours. */
static _Atomic uint64_t widened_handlers;

NEXT(sigaction);
NEXT(sigprocmask);
NEXT(pthread_sigmask);

static uint64_t change_mask(int how, uint64_t mask)
{
    uint64_t before = 0;

    syscall(SYS_rt_sigprocmask, how, &mask, &before, sizeof mask);
    return before;
}

uint64_t signals_block_all(void)
{
    return change_mask(SIG_BLOCK, UINT64_MAX);
}

void signals_set_blocked(uint64_t mask)
{
    change_mask(SIG_SETMASK, mask);
}

static uint64_t bits_of(const sigset_t *set)
{
    uint64_t bits;

    memcpy(&bits, set, sizeof bits);
    return bits;
}

static struct sigaction *program_action(void)
{
    return &program_actions[program_action_number % 2];
}

static bool has_handler(const struct sigaction *action)
{
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

/* A handler's return or a jump restores the mask unseen, and the signals blocked with ours tell. */
static bool seems_blocked_under(uint64_t mask)
{
    return this_thread.blocks_sampling_signal &&
           (!this_thread.blocked_with || (mask & this_thread.blocked_with));
}

bool signals_seem_blocked(void)
{
    return this_thread.blocks_sampling_signal && seems_blocked_under(change_mask(SIG_BLOCK, 0));
}

bool signals_unblock_sampling(void)
{
    uint64_t ours = BIT_OF(SAMPLING_SIGNAL);

    if (has_handler(program_action()))
        return !(change_mask(SIG_BLOCK, 0) & ours);
    this_thread.blocks_sampling_signal |= (change_mask(SIG_UNBLOCK, ours) & ours) != 0;
    return true;
}

bool signals_may_be_widened(void)
{
    return widened_handlers != 0;
}

void signals_undo_widening(void)
{
    change_mask(SIG_UNBLOCK, BIT_OF(SAMPLING_SIGNAL));
}

/* Ours must not be raised while it is truly blocked: it would end a later wait for signals. */
static void switch_sampling(bool is_on)
{
    struct thread *thread = this_thread.thread;
    bool was_inside = this_thread.is_inside;

    if (!thread || !process_is_current() || thread->sampler.is_running == is_on ||
        (is_on && was_inside) || getpid() != process.pid)
        return;

    struct caller_state caller = agent_save_caller();

    this_thread.is_inside = true;
    if (is_on)
        sampler_start(thread);
    else
        sampler_hand_back(thread);
    this_thread.is_inside = was_inside;
    agent_restore_caller(caller);
}

bool signals_are_on_small_stack(void)
{
    stack_t stack;

    return widened_handlers && syscall(SYS_sigaltstack, NULL, &stack) == 0 &&
           (stack.ss_flags & SS_ONSTACK) && stack.ss_size < SPARE_STACK_BYTES;
}

/* The program waits for it with sigwait or signalfd, so it must be blocked in earnest. */
static void leave_pending(ucontext_t *context)
{
    switch_sampling(false);
    this_thread.blocks_sampling_signal = false;
    sigaddset(&context->uc_sigmask, SAMPLING_SIGNAL);
    kill(getpid(), SAMPLING_SIGNAL);
}

static void handle(int number, siginfo_t *info, void *context)
{
    int error = errno;
    bool is_ours = sampler_take_signal(info, context);
    uint64_t mask = bits_of(&((ucontext_t *)context)->uc_sigmask);
    bool is_blocked = !is_ours && seems_blocked_under(mask);

    if (is_blocked)
        leave_pending(context);
    errno = error;
    if (is_ours || is_blocked || !has_handler(program_action()))
        return;

    struct sigaction action = *program_action();

    if ((unsigned)action.sa_flags & SA_RESETHAND)
        program_action()->sa_handler = SIG_DFL;
    signals_set_blocked(mask | bits_of(&action.sa_mask) |
                        (action.sa_flags & SA_NODEFER ? 0 : BIT_OF(number)));
    if (action.sa_flags & SA_SIGINFO)
        action.sa_sigaction(number, info, context);
    else
        action.sa_handler(number);
}

static bool install_handler(void)
{
    const struct sigaction *theirs = program_action();
    struct sigaction ours = {
        .sa_sigaction = handle,
        .sa_flags = SA_SIGINFO | (has_handler(theirs) ? theirs->sa_flags & (SA_RESTART | SA_ONSTACK)
                                                      : SA_RESTART),
    };

    /* Unlike sigfillset, this also holds off the signal that cancels threads. */
    memset(&ours.sa_mask, 0xff, sizeof ours.sa_mask);
    return next_sigaction(SAMPLING_SIGNAL, &ours, NULL) == 0;
}

bool signals_take_over(void)
{
    return next_sigaction(SAMPLING_SIGNAL, NULL, program_action()) == 0 && install_handler();
}

/* It has our memory, but actions of its own, and is not sampled. */
static bool is_child_of_vfork(void)
{
    return process_is_current() && getpid() != process.pid;
}

static int change_program_action(const struct sigaction *action, struct sigaction *before)
{
    struct sigaction earlier = *program_action();
    int result = 0;

    if (action && is_child_of_vfork()) {
        result = next_sigaction(SAMPLING_SIGNAL, action, NULL);
    } else if (action) {
        program_actions[(program_action_number + 1) % 2] = *action;
        program_action_number++;
        install_handler();
        if (has_handler(action) && signals_seem_blocked()) {
            switch_sampling(false);
            change_mask(SIG_BLOCK, BIT_OF(SAMPLING_SIGNAL));
            this_thread.blocks_sampling_signal = false;
        }
    }
    if (before)
        *before = earlier;
    return result;
}

/* A signal stack may have no room for a second frame, so we stay out of handlers that use one. */
static int change_other_action(int number, const struct sigaction *action, struct sigaction *before)
{
    bool was_widened = widened_handlers & BIT_OF(number);
    bool is_noted = action && !is_child_of_vfork();
    bool widens = is_noted && (action->sa_flags & SA_ONSTACK) &&
                  !sigismember(&action->sa_mask, SAMPLING_SIGNAL);
    struct sigaction wider;

    if (widens) {
        wider = *action;
        sigaddset(&wider.sa_mask, SAMPLING_SIGNAL);
    }
    if (next_sigaction(number, widens ? &wider : action, before) != 0)
        return -1;
    if (widens)
        widened_handlers |= BIT_OF(number);
    else if (is_noted)
        widened_handlers &= ~BIT_OF(number);
    if (before && was_widened)
        sigdelset(&before->sa_mask, SAMPLING_SIGNAL);
    return 0;
}

EXPORTED int sigaction(int sig, const struct sigaction *restrict act,
                       struct sigaction *restrict oact)
{
    next_prepare();
    if (!process.is_sampled || sig < 1 || sig > 64)
        return next_sigaction(sig, act, oact);
    return sig == SAMPLING_SIGNAL ? change_program_action(act, oact)
                                  : change_other_action(sig, act, oact);
}

static sighandler_t change_handler(sighandler_t (*const *next)(int, sighandler_t), int number,
                                   sighandler_t handler, unsigned flags)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = (int)flags}, before;

    next_prepare();
    if (!process.is_sampled || number != SAMPLING_SIGNAL || handler == SIG_ERR ||
        handler == SIG_HOLD)
        return (*next)(number, handler);
    return change_program_action(&action, &before) == 0 ? before.sa_handler : SIG_ERR;
}

#define HANDLER_HOOK(name, flags)                                                                  \
    NEXT_SYMBOL(signal, name, #name);                                                              \
    EXPORTED sighandler_t hook_##name(int number, sighandler_t handler) __asm__(#name);            \
    sighandler_t hook_##name(int number, sighandler_t handler)                                     \
    {                                                                                              \
        return change_handler(&next_##name, number, handler, flags);                               \
    }

HANDLER_HOOK(signal, SA_RESTART)
HANDLER_HOOK(bsd_signal, SA_RESTART)
HANDLER_HOOK(sigset, 0)
HANDLER_HOOK(sysv_signal, SA_RESETHAND | SA_NODEFER)
/* What `signal` is in a program that is compiled as strict ISO C. */
HANDLER_HOOK(__sysv_signal, SA_RESETHAND | SA_NODEFER)

/* `old` is the kernel's mask before the change. */
static void note_blocked_with(int how, uint64_t set, uint64_t old, bool was_blocked)
{
    uint64_t others = set & ~(BIT_OF(SAMPLING_SIGNAL) | BIT_OF(SIGKILL) | BIT_OF(SIGSTOP));

    if (how == SIG_UNBLOCK)
        this_thread.blocked_with &= ~set;
    else if (!was_blocked)
        this_thread.blocked_with = others & ~old;
    else if (how == SIG_SETMASK)
        this_thread.blocked_with &= set;
}

/* Threads often block every signal. Ours stays open, unless the program has a handler for it. */
static int change_program_mask(__typeof__(sigprocmask) *const *next, int how, const sigset_t *set,
                               sigset_t *before)
{
    next_prepare();
    if (!process.is_sampled ||
        (set && how != SIG_BLOCK && how != SIG_UNBLOCK && how != SIG_SETMASK))
        return (*next)(how, set, before);

    bool is_named = set && sigismember(set, SAMPLING_SIGNAL);
    bool blocks = is_named && how != SIG_UNBLOCK;
    bool is_withheld = blocks && !has_handler(program_action());
    bool is_decided = is_named || (set && how == SIG_SETMASK);
    uint64_t old = this_thread.blocks_sampling_signal ? change_mask(SIG_BLOCK, 0) : 0;
    bool was_blocked = seems_blocked_under(old);
    sigset_t changed = set ? *set : (sigset_t){0}, seen;

    if (set && how != SIG_BLOCK && signals_are_on_small_stack()) {
        (how == SIG_UNBLOCK ? sigdelset : sigaddset)(&changed, SAMPLING_SIGNAL);
        return (*next)(how, &changed, before);
    }
    if (is_withheld)
        sigdelset(&changed, SAMPLING_SIGNAL);
    else if (blocks)
        switch_sampling(false);
    /* First, as the call itself delivers what it unblocks. */
    this_thread.blocks_sampling_signal = is_decided ? is_withheld : was_blocked;

    int failure = (*next)(how, set ? &changed : NULL, before ? before : &seen);

    if (!failure && set)
        note_blocked_with(how, bits_of(&changed), bits_of(before ? before : &seen), was_blocked);
    if (!failure && before && was_blocked)
        sigaddset(before, SAMPLING_SIGNAL);
    if (is_decided && !blocks)
        switch_sampling(true);
    return failure;
}

EXPORTED int sigprocmask(int how, const sigset_t *restrict set, sigset_t *restrict oset)
{
    return change_program_mask(&next_sigprocmask, how, set, oset);
}

EXPORTED int pthread_sigmask(int how, const sigset_t *restrict newmask, sigset_t *restrict oldmask)
{
    return change_program_mask(&next_pthread_sigmask, how, newmask, oldmask);
}
