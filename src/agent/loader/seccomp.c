/* Keeps `kymoprof_loader.refused_calls` up to date as the program adds seccomp filters. */
#include <errno.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/hooking/memory.h"
#include "agent/loader/loader.h"

typedef long syscall_function(long number, long a, long b, long c, long d, long e, long f);
typedef int prctl_function(int option, long a, long b, long c, long d);

NEXT_SYMBOL_EVERYWHERE(syscall_function, syscall, "syscall");
NEXT_SYMBOL_EVERYWHERE(prctl_function, prctl, "prctl");

/* The filter of any program that handles signals must allow these calls. */
enum { USUAL_CALLS = CALLS_FOR_MASKS | CALLS_FOR_HANDLERS | CYCLE_COUNTER };

static _Atomic uint32_t refused_by_filters, filter_count;
static atomic_bool may_be_filtered;

static bool has_unknown_filter(void)
{
    PROTECT_ERRNO;
    long count = proc_self_status_number("\nSeccomp_filters:\t");

    /* Before Linux 5.9, /proc shows only whether there is a filter, and not how many. */
    if (count < 0)
        count = proc_self_status_number("\nSeccomp:\t") > 0;
    return count > (long)filter_count;
}

void seccomp_inherit(void)
{
    filter_count = loader.plan.filter_count;
    refused_by_filters = loader.plan.refused_calls;
    if ((loader.plan.flags & PLAN_MAY_BE_FILTERED) && has_unknown_filter())
        refused_by_filters = ALL_CALL_GROUPS;
    loader.plan.flags &= ~(uint32_t)PLAN_MAY_BE_FILTERED;
    kymoprof_loader.refused_calls = refused_by_filters;
}

void seccomp_bequeath(struct load_plan *plan)
{
    plan->filter_count = filter_count;
    plan->refused_calls = refused_by_filters;
    plan->flags |= may_be_filtered ? PLAN_MAY_BE_FILTERED : 0;
}

static void refuse(uint32_t groups)
{
    /* Undo expect_filter: the expected filter has come through our hooks after all. */
    kymoprof_loader.refused_calls = refused_by_filters;
    if (groups && loader.listener)
        loader.listener->enter_sandbox(groups);
    refused_by_filters |= groups;
    kymoprof_loader.refused_calls = refused_by_filters;
}

/* Stops our use of the calls that `filter` forbids. Returns false only if `filter` is NULL. */
static bool prepare_for_filter(const struct sock_fprog *filter)
{
    if (!filter)
        return false;
    if (!sandbox_allows(CALLS_FOR_MASKS))
        refuse(ALL_CALL_GROUPS & ~CYCLE_COUNTER);
    else if (memory_holds(filter, sizeof *filter) && filter->len <= BPF_MAXINSNS &&
             memory_holds(filter->filter, filter->len * sizeof *filter->filter))
        refuse(filter_refused_calls(filter));
    return true;
}

/*
 * Called at PR_SET_NO_NEW_PRIVS, after which a program usually adds a filter, perhaps bypassing our
 * hooks. So until we see that filter, we make only the USUAL_CALLS.
 */
static void expect_filter(void)
{
    may_be_filtered = true;
    kymoprof_loader.refused_calls |= ALL_CALL_GROUPS & ~USUAL_CALLS;
}

static bool prepare_for_prctl(long option, long a, long b)
{
    if (option == PR_SET_NO_NEW_PRIVS)
        expect_filter();
    else if ((option == PR_SET_SECCOMP && a == SECCOMP_MODE_STRICT) ||
             (option == PR_SET_TSC && a == PR_TSC_SIGSEGV))
        refuse(ALL_CALL_GROUPS);
    /* Syscall user dispatch can turn any call into a SIGSYS, which is fatal inside our handler. */
    else if (option == SET_USER_DISPATCH && a != 0)
        refuse(ALL_CALL_GROUPS & ~CYCLE_COUNTER);
    return option == PR_SET_SECCOMP && a == SECCOMP_MODE_FILTER && prepare_for_filter((void *)b);
}

/* This may run before libc is ready, on any stack, or inside our own signal handler. */
static __attribute__((noinline)) long call_and_watch(long number, long a, long b, long c, long d,
                                                     long e, long f)
{
    int error = errno;
    bool adds_filter = false;

    loader_prepare();
    if (number == SYS_execve)
        return exec_program((const char *)a, (char *const *)b, (char *const *)c);
    if (number == SYS_prctl)
        adds_filter = prepare_for_prctl((int)a, b, c);
    else if ((unsigned)a == SECCOMP_SET_MODE_FILTER)
        adds_filter = prepare_for_filter((void *)c);
    else if ((unsigned)a == SECCOMP_SET_MODE_STRICT && !(unsigned)b && !c)
        refuse(ALL_CALL_GROUPS);
    errno = error;

    long result = next_syscall(number, a, b, c, d, e, f);

    filter_count += adds_filter && result >= 0;
    return result;
}

long seccomp_watch_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    next_prepare();
    if (number == SYS_seccomp || number == SYS_prctl || number == SYS_execve)
        return call_and_watch(number, a, b, c, d, e, f);

    const struct loader_listener *listener = loader.listener;

    if (listener && number == SYS_rt_sigaction)
        return listener->rt_sigaction((int)a, (const void *)b, (void *)c, (size_t)d);
    if (listener && number == SYS_sigaltstack)
        return listener->sigaltstack((const stack_t *)a, (stack_t *)b);
    return next_syscall(number, a, b, c, d, e, f);
}

long seccomp_unwatched_syscall(long number, long a, long b, long c, long d, long e)
{
    return next_syscall(number, a, b, c, d, e, 0);
}

/* Weak, so that the library for `-t wait` can define its own `syscall` hook instead. */
EXPORTED __attribute__((weak)) syscall_function hook_syscall __asm__("syscall");

long hook_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    return seccomp_watch_syscall(number, a, b, c, d, e, f);
}

EXPORTED prctl_function hook_prctl __asm__("prctl");

int hook_prctl(int option, long a, long b, long c, long d)
{
    next_prepare();
    if (option == PR_SET_SECCOMP || option == PR_SET_NO_NEW_PRIVS || option == PR_SET_TSC ||
        option == SET_USER_DISPATCH)
        return (int)call_and_watch(SYS_prctl, option, a, b, c, d, 0);
    return next_prctl(option, a, b, c, d);
}
