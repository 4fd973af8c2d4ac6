#include "symbols/libdw_guard.h"

#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <unistd.h>

#include "base/array.h"
#include "base/shortage.h"

static const int crash_signals[] = {SIGSEGV, SIGABRT};
static struct sigaction earlier_actions[COUNT_OF(crash_signals)];
static _Thread_local jmp_buf *way_out;

void libdw_guard_give_up(void)
{
    longjmp(*way_out, 1);
}

/* Recovers only if errno is ENOMEM. After any other crash, the allocator's lock may be held. */
static void catch_crash(int number, siginfo_t *info, void *context)
{
    (void)context;
    if (info->si_code <= 0 && info->si_pid != getpid())
        return; /* sent by kill, and meant for the target */
    if (way_out && errno == ENOMEM)
        libdw_guard_give_up();
    sigaction(number, &earlier_actions[number == SIGABRT], NULL);
}

static void install_handlers(void)
{
    /* Use SA_NODEFER, as a longjmp out of the handler would leave the signal blocked. */
    struct sigaction action = {.sa_sigaction = catch_crash,
                               .sa_flags = SA_SIGINFO | SA_NODEFER | SA_RESTART};

    for (size_t i = 0; i < COUNT_OF(crash_signals); i++)
        sigaction(crash_signals[i], &action, &earlier_actions[i]);
}

/* Unblocks the crash signals. The recorder blocks all signals, and a blocked fault is fatal. */
static void prepare_thread(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static _Thread_local bool is_prepared;
    sigset_t signals;

    if (is_prepared)
        return;
    is_prepared = true;
    pthread_once(&once, install_handlers);
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(crash_signals); i++)
        sigaddset(&signals, crash_signals[i]);
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
}

bool libdw_guard_run(void (*work)(void *context), void *context)
{
    jmp_buf here;

    prepare_thread();
    if (setjmp(here)) {
        way_out = NULL;
        shortage_check(NULL);
        return false;
    }
    way_out = &here;
    errno = 0;
    work(context);
    way_out = NULL;
    shortage_check_errno();
    return true;
}
