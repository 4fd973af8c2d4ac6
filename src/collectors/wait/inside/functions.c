/* The timed functions. They include stdio's, as libc's internal reads and writes bypass hooks. */
#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "agent/loader/loader.h"
#include "collectors/wait/inside/wait.h"

NEXT(pthread_mutex_trylock);
NEXT(pthread_rwlock_tryrdlock);
NEXT(pthread_rwlock_trywrlock);

/* Calls trylock first, so a free lock is not timed. Any result but EBUSY goes to the caller. */
#define LOCKING(name, attempt)                                                                     \
    BLOCKING_HOOK(name, #name, int tried = attempt((void *)a); if (tried != EBUSY) return tried)

/* Doesn't try a robust mutex, as trylock would leave it locked if it is unrecoverable. */
static int try_mutex(pthread_mutex_t *mutex)
{
    enum { ROBUST = 16 };

    return mutex->__data.__kind & ROBUST ? EBUSY : next_pthread_mutex_trylock(mutex);
}

LOCKING(pthread_mutex_lock, try_mutex)
LOCKING(pthread_mutex_timedlock, try_mutex)
LOCKING(pthread_rwlock_rdlock, next_pthread_rwlock_tryrdlock)
LOCKING(pthread_rwlock_wrlock, next_pthread_rwlock_trywrlock)
BLOCKING(pthread_mutex_clocklock)
BLOCKING(pthread_rwlock_timedrdlock)
BLOCKING(pthread_rwlock_timedwrlock)
BLOCKING(pthread_rwlock_clockrdlock)
BLOCKING(pthread_rwlock_clockwrlock)
BLOCKING(pthread_cond_wait)
BLOCKING(pthread_cond_timedwait)
BLOCKING(pthread_cond_clockwait)
BLOCKING(pthread_barrier_wait)
BLOCKING(pthread_join)
BLOCKING(pthread_timedjoin_np)
BLOCKING(sem_wait)
BLOCKING(sem_timedwait)
BLOCKING(sem_clockwait)
BLOCKING(cnd_wait)
BLOCKING(cnd_timedwait)
BLOCKING(thrd_join)
BLOCKING(semop)
BLOCKING(semtimedop)
BLOCKING(flock)
BLOCKING(lockf)

/* C++'s futures and atomic waits, and Rust's locks, call the kernel this way. */
static bool is_futex_wait(long number, long operation)
{
    operation &= FUTEX_CMD_MASK;
    return number == SYS_futex && (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET ||
                                   operation == FUTEX_LOCK_PI);
}

TIMING_HOOK(syscall, seccomp_watch_syscall, "futex",
            if (!is_futex_wait(a, c)) return next(PASS_WORDS))

BLOCKING(sleep)
BLOCKING(usleep)
BLOCKING(nanosleep)
BLOCKING(clock_nanosleep)
BLOCKING(thrd_sleep)
BLOCKING(pause)
BLOCKING(sigsuspend)
BLOCKING(sigwait)
BLOCKING(sigwaitinfo)
BLOCKING(sigtimedwait)

BLOCKING(wait)
BLOCKING(wait3)
BLOCKING(wait4)
BLOCKING(waitpid)
BLOCKING(waitid)
BLOCKING_OWN(system, shell_run)

BLOCKING(poll)
BLOCKING_AS(__poll_chk, poll)
BLOCKING(ppoll)
BLOCKING(select)
BLOCKING(pselect)
BLOCKING(epoll_wait)
BLOCKING(epoll_pwait)

BLOCKING(read)
BLOCKING_AS(__read_chk, read)
BLOCKING(readv)
BLOCKING(pread)
BLOCKING_AS(pread64, pread)
BLOCKING(preadv)
BLOCKING_AS(preadv64, preadv)
BLOCKING(write)
BLOCKING(writev)
BLOCKING(pwrite)
BLOCKING_AS(pwrite64, pwrite)
BLOCKING(pwritev)
BLOCKING_AS(pwritev64, pwritev)
BLOCKING(open)
BLOCKING_AS(open64, open)
BLOCKING(openat)
BLOCKING_AS(openat64, openat)
BLOCKING(sendfile)
BLOCKING_AS(sendfile64, sendfile)
BLOCKING(splice)
BLOCKING(fsync)
BLOCKING(fdatasync)
BLOCKING(msync)

BLOCKING(accept)
BLOCKING(accept4)
BLOCKING(connect)
BLOCKING(getaddrinfo)
BLOCKING(recv)
BLOCKING_AS(__recv_chk, recv)
BLOCKING(recvfrom)
BLOCKING(recvmsg)
BLOCKING(send)
BLOCKING(sendto)
BLOCKING(sendmsg)
BLOCKING(msgrcv)
BLOCKING(mq_receive)

/*
 * These read a stream without its lock, as a wrong answer only means that one call more or fewer is
 * timed. For a count of 0, libc does not look at the stream, which may then be NULL.
 */
static bool has_bytes(long stream, long count)
{
    const FILE *file = (const FILE *)stream;

    return count <= 0 || file->_IO_read_end - file->_IO_read_ptr >= count;
}

static bool has_room(long stream, long count)
{
    const FILE *file = (const FILE *)stream;

    return count <= 0 || file->_IO_write_end - file->_IO_write_ptr >= count;
}

BLOCKING_UNLESS(fread, fread, has_bytes(d, b *c))
BLOCKING_UNLESS(fread_unlocked, fread, has_bytes(d, b *c))
BLOCKING_AS(__fread_chk, fread)
BLOCKING_UNLESS(fgets, fgets, has_bytes(c, (int)b))
BLOCKING_AS(__fgets_chk, fgets)
BLOCKING_UNLESS(fgetc, fgetc, has_bytes(a, 1))
BLOCKING_UNLESS(getc, getc, has_bytes(a, 1))
BLOCKING_AS(__uflow, getc)
BLOCKING(getchar)
BLOCKING(getline)
BLOCKING(getdelim)
BLOCKING_AS(__getdelim, getdelim)
BLOCKING_UNLESS(fwrite, fwrite, has_room(d, b *c))
BLOCKING_UNLESS(fwrite_unlocked, fwrite, has_room(d, b *c))
BLOCKING(fflush)
BLOCKING_OWN(pclose, shell_close)
