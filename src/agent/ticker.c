#include "agent/ticker.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "agent/thread_ring.h"

enum {
    /* A tick that takes longer is stuck in the driver, and must not keep the program alive. */
    LONGEST_TICK_NS = 2000000000,
    PAUSE_NS = 200000,
    LINKS_OF_AN_EMPTY_FOLDER = 2,
};

static _Atomic nlink_t running_tickers;
static _Atomic int counted_process; /* the pid that `running_tickers` is valid for */

/*
 * If the main thread calls pthread_exit, the program ends with its last thread, so our thread must
 * not outlive the others. /proc then still lists the main thread, but without an executable.
 */
static bool are_only_tickers_left(void)
{
    struct stat threads;
    char ignored;

    return readlink("/proc/self/exe", &ignored, 1) < 0 && errno == ENOENT &&
           syscall(SYS_newfstatat, AT_FDCWD, "/proc/self/task", &threads, 0) == 0 &&
           threads.st_nlink <= LINKS_OF_AN_EMPTY_FOLDER + 1 + running_tickers;
}

/* This bypasses libc, or `-t wait` would record the sleep as one of the program's waits. */
static void sleep_ns(long duration_ns)
{
    syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = duration_ns}, NULL);
}

static void *tick_until_finished(void *argument)
{
    struct ticker *ticker = argument;

    prctl(PR_SET_NAME, AGENT_THREAD_NAME);
    running_tickers++;
    for (bool goes_on = true; goes_on; ticker->is_ticking = false) {
        sleep_ns(TICK_NS);
        /*
         * ticker_finish sets is_finished and then reads is_ticking. We do the reverse, so at least
         * one side sees the other's flag.
         */
        ticker->is_ticking = true;
        goes_on = !ticker->is_finished && ticker->tick() && !are_only_tickers_left();
    }
    running_tickers--;
    return NULL;
}

bool ticker_start(struct ticker *ticker)
{
    sigset_t all, before;
    pthread_t thread;

    if (atomic_exchange(&counted_process, getpid()) != getpid())
        running_tickers = 0;
    ticker->owner = getpid();
    ticker->is_ticking = ticker->is_finished = false;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);

    bool started = pthread_create(&thread, NULL, tick_until_finished, ticker) == 0;

    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started)
        pthread_detach(thread);
    return started;
}

void ticker_at_exit(void (*handler)(void))
{
    atexit(handler);
}

bool ticker_finish(struct ticker *ticker)
{
    int64_t deadline_ns = agent_monotonic_ns() + LONGEST_TICK_NS;

    if (ticker->owner != getpid())
        return false;
    ticker->is_finished = true;
    while (ticker->is_ticking && agent_monotonic_ns() < deadline_ns)
        sleep_ns(PAUSE_NS);
    return !ticker->is_ticking;
}
