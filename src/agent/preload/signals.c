#include "agent/preload/signals.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/hooking/memory.h"
#include "agent/loader/loader.h"
#include "agent/preload/jitter.h"
#include "agent/preload/process.h"
#include "agent/preload/sampler.h"
#include "agent/preload/signal_stack.h"
#include "agent/sandbox.h"

/* The action our signal would have without us: the program's, or glibc's once threads exist. */
static struct kernel_action earlier_action;
static _Atomic(signal_handler *) earlier_handler;
/* Set once we have replaced glibc's handler. glibc won't install it a second time. */
static atomic_bool has_met_libcs_handler;

#ifdef __x86_64__
enum { HAS_RESTORER = 0x04000000 };

/* Debuggers and unwinders recognise a signal frame by exactly these instructions. */
__asm__(".pushsection .text; .globl signals_return; .hidden signals_return; nop\n"
        "signals_return: movq $15, %rax; syscall; hlt; .popsection");
#endif

uint64_t signals_change_mask(int how, uint64_t mask)
{
    uint64_t before = 0;

    if (sandbox_allows(CALLS_FOR_MASKS))
        syscall(SYS_rt_sigprocmask, how, &mask, &before, sizeof mask);
    return before;
}

long signals_rt_sigaction(int number, const struct kernel_action *action,
                          struct kernel_action *before)
{
    return seccomp_unwatched_syscall(SYS_rt_sigaction, number, (long)action, (long)before,
                                     sizeof action->mask, 0);
}

bool signals_swap_action(int number, const struct kernel_action *action,
                         struct kernel_action *before)
{
    return sandbox_allows(CALLS_FOR_TIMERS) && signals_rt_sigaction(number, action, before) == 0;
}

struct kernel_action signals_own_action(signal_handler *handler)
{
    struct kernel_action action = {handler, SA_SIGINFO | SA_RESTART | SA_ONSTACK, NULL, UINT64_MAX};

#ifdef __x86_64__
    action.flags |= HAS_RESTORER;
    action.restorer = signals_return;
#endif
    return action;
}

void signals_take_default_action(int number)
{
    if (signals_swap_action(number, &(struct kernel_action){0}, NULL))
        syscall(SYS_tgkill, getpid(), syscall(SYS_gettid), number);
}

static void pass_on(int number, siginfo_t *info, void *context)
{
    signal_handler *earlier = earlier_handler;

    if ((uintptr_t)earlier == (uintptr_t)SIG_DFL)
        signals_take_default_action(number);
    else if ((uintptr_t)earlier != (uintptr_t)SIG_IGN)
        earlier(number, info, context);
}

static void handle(int number, siginfo_t *info, void *context)
{
    PROTECT_ERRNO;

    if (sampler_owns_signal(info)) {
        sampler_take_signal(info, context);
    } else {
        jitter_cancel();
        pass_on(number, info, context);
    }
}

/* No sandbox check is needed: glibc has just called rt_sigaction, or the process is starting. */
bool signals_take_over(void)
{
    struct kernel_action ours = signals_own_action(handle), found;

    if (has_met_libcs_handler)
        return true;
    if (signals_rt_sigaction(SAMPLING_SIGNAL, NULL, &found) != 0)
        return false;
    if (found.handler == handle)
        return true;
    earlier_action = found;
    earlier_handler = found.handler;
    has_met_libcs_handler = (uintptr_t)found.handler > (uintptr_t)SIG_IGN;
    return signals_rt_sigaction(SAMPLING_SIGNAL, &ours, NULL) == 0;
}

bool signals_is_child_of_vfork(void)
{
    return sandbox_allows(CALLS_FOR_IDS) && process_is_current() && getpid() != process.pid;
}

/*
 * Saves the program's new action for our signal in `earlier_action`, without installing it. Our
 * handler must stay, or the next sample could end the process.
 */
static long change_earlier_action(const struct kernel_action *action, struct kernel_action *before)
{
    if (action && sandbox_allows(CALLS_FOR_MASKS) &&
        !(memory_is_readable((uintptr_t)action) && memory_is_readable((uintptr_t)&action->mask))) {
        errno = EFAULT;
        return -1;
    }

    struct kernel_action was = earlier_action, wanted = action ? *action : was;

    /* Let the kernel check that `before` is writable. */
    if (signals_rt_sigaction(SAMPLING_SIGNAL, NULL, before) != 0)
        return -1;
    if (before)
        *before = was;
    if (action) {
        earlier_action = wanted;
        earlier_handler = wanted.handler;
    }
    return 0;
}

long signals_change_action_past_libc(int number, const void *action, void *before,
                                     size_t mask_bytes)
{
    bool is_ours = (number == SAMPLING_SIGNAL || number == SIGSYS) && process.has_handler &&
                   mask_bytes == sizeof earlier_action.mask && !signals_is_child_of_vfork();

    if (is_ours && number == SAMPLING_SIGNAL)
        return change_earlier_action(action, before);
    if (is_ours)
        jitter_hold(true);

    long result = seccomp_unwatched_syscall(SYS_rt_sigaction, number, (long)action, (long)before,
                                            (long)mask_bytes, 0);

    if (is_ours)
        jitter_release();
    return result;
}

/* glibc may start a thread in these functions, and so replace our handler, without our seeing. */
#define THREADING_HOOK(name)                                                                       \
    HOOK_WITH_TYPE(threading_function, name);                                                      \
    int hook_##name(long a, long b, long c, long d)                                                \
    {                                                                                              \
        int result = REAL(name)(a, b, c, d);                                                       \
                                                                                                   \
        if (result == 0 && process.is_sampled && sandbox_allows(CALLS_FOR_TIMERS))                 \
            signals_take_over();                                                                   \
        return result;                                                                             \
    }

typedef int threading_function(long a, long b, long c, long d);

THREADING_HOOK(timer_create)
THREADING_HOOK(mq_notify)
THREADING_HOOK(getaddrinfo_a)
THREADING_HOOK(aio_read)
THREADING_HOOK(aio_read64)
THREADING_HOOK(aio_write)
THREADING_HOOK(aio_write64)
THREADING_HOOK(aio_fsync)
THREADING_HOOK(aio_fsync64)
THREADING_HOOK(lio_listio)
THREADING_HOOK(lio_listio64)

/*
 * Unblocks our signal before an exec. It is blocked only while a handler of the program's runs,
 * maybe on a stack too small for our handler, so any pending signal is consumed first.
 */
static void open_for_exec(void)
{
    uint64_t ours = SIGNAL_BIT(SAMPLING_SIGNAL);
    siginfo_t info;

    if (!(signals_change_mask(SIG_BLOCK, 0) & ours) || !sandbox_allows(ALL_CALL_GROUPS))
        return;
    while (syscall(SYS_rt_sigtimedwait, &ours, &info, &(struct timespec){0}, sizeof ours) > 0) {
        if (!sampler_owns_signal(&info))
            pass_on(SAMPLING_SIGNAL, &info, NULL);
    }
    signals_change_mask(SIG_UNBLOCK, ours);
}

/*
 * If our signal's earlier action was SIG_IGN and its handler is now `expected`, installs `action`.
 * It reads the handler from the kernel, as a child of vfork has its own actions.
 */
static void replace_handler(uintptr_t expected, const struct kernel_action *action)
{
    struct kernel_action found;

    if ((uintptr_t)earlier_handler == (uintptr_t)SIG_IGN &&
        signals_swap_action(SAMPLING_SIGNAL, NULL, &found) && (uintptr_t)found.handler == expected)
        signals_swap_action(SAMPLING_SIGNAL, action, NULL);
}

void signals_prepare_exec(void)
{
    if (signal_stack_has_widened_masks())
        open_for_exec();
    /* An exec keeps SIG_IGN, so restore that if it was the action, as after any posix_spawn. */
    replace_handler((uintptr_t)handle, &earlier_action);
}

void signals_resume_after_exec(void)
{
    struct kernel_action ours = signals_own_action(handle);

    replace_handler((uintptr_t)SIG_IGN, &ours);
}
