/*
 * system and popen, as POSIX describes them. libc's versions start the shell without passing our
 * hooks, so nothing that the shell runs would be recorded.
 */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/loader/loader.h"

enum { MAX_OPEN_PIPES = 1024, STATUS_OF_NO_SHELL = 127 << 8 };

/* The form of pthread_cleanup_push that needs neither setjmp nor an unwinder. */
void _pthread_cleanup_push(struct _pthread_cleanup_buffer *buffer, void (*clean)(void *),
                           void *argument);
void _pthread_cleanup_pop(struct _pthread_cleanup_buffer *buffer, int runs);

NEXT_EVERYWHERE(system);
NEXT(popen);
NEXT(pclose);
NEXT(fclose);
NEXT(waitpid);
NEXT(sigaction);
/* Both go through NEXT, as a sanitizer must see both the lock and the unlock, or neither. */
NEXT(pthread_mutex_lock);
NEXT(pthread_mutex_unlock);

static const int ignored_signals[] = {SIGINT, SIGQUIT};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static unsigned running_commands;
static struct sigaction saved_actions[2];

static struct open_pipe {
    _Atomic(FILE *) stream;
    int fd;
    pid_t pid;
} pipes[MAX_OPEN_PIPES];
static _Atomic size_t pipe_limit; /* the entries from this index on were never used */

/* Resets the mutex in a forked child, as another thread may have held it at the fork. */
static void unlock_in_child(void)
{
    pthread_mutex_init(&mutex, NULL);
}

static void prepare_for_forks(void)
{
    pthread_atfork(NULL, NULL, unlock_in_child);
}

static void lock(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, prepare_for_forks);
    next_pthread_mutex_lock(&mutex);
}

static int start_shell(pid_t *pid, const char *command, const posix_spawn_file_actions_t *actions,
                       const posix_spawnattr_t *attributes)
{
    char *arguments[] = {"sh", "-c", (char *)command, NULL};

    return exec_spawn(pid, "/bin/sh", actions, attributes, arguments, environ);
}

static int await_shell(pid_t pid)
{
    int status;
    pid_t ended;

    while ((ended = next_waitpid(pid, &status, 0)) < 0 && errno == EINTR)
        continue;
    return ended == pid ? status : -1;
}

/* Ignores SIGINT and SIGQUIT. Adds to `restored` those that the shell must reset to the default. */
static void ignore_interrupts(sigset_t *restored)
{
    lock();
    for (size_t i = 0; i < 2; i++) {
        if (running_commands == 0)
            next_sigaction(ignored_signals[i], &(struct sigaction){.sa_handler = SIG_IGN},
                           &saved_actions[i]);
        if (saved_actions[i].sa_handler != SIG_IGN)
            sigaddset(restored, ignored_signals[i]);
    }
    running_commands++;
    next_pthread_mutex_unlock(&mutex);
}

static void heed_interrupts(void)
{
    lock();
    running_commands--;
    for (size_t i = 0; i < 2 && running_commands == 0; i++)
        next_sigaction(ignored_signals[i], &saved_actions[i], NULL);
    next_pthread_mutex_unlock(&mutex);
}

static void end_cancelled_command(void *pid)
{
    kill(*(pid_t *)pid, SIGKILL);
    await_shell(*(pid_t *)pid);
    heed_interrupts();
}

int shell_run(const char *command)
{
    if (!loader_prepare() || !command)
        return next_system(command);

    sigset_t restored = {0}, child = {0}, mask;
    posix_spawnattr_t attributes;
    struct _pthread_cleanup_buffer cleanup;
    int status = STATUS_OF_NO_SHELL;
    pid_t pid;

    ignore_interrupts(&restored);
    sigaddset(&child, SIGCHLD);
    pthread_sigmask(SIG_BLOCK, &child, &mask);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &mask);
    posix_spawnattr_setsigdefault(&attributes, &restored);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);

    int failure = start_shell(&pid, command, NULL, &attributes);

    if (!failure) {
        _pthread_cleanup_push(&cleanup, end_cancelled_command, &pid);
        status = await_shell(pid);
        _pthread_cleanup_pop(&cleanup, false);
    }
    heed_interrupts();
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    errno = failure ? failure : errno;
    return status;
}

/* Starts popen's shell. The shell does not inherit the pipes of earlier popen calls. */
static int start_piped_shell(pid_t *pid, const char *command, int fd, int standard_fd)
{
    posix_spawn_file_actions_t actions;
    int failure = posix_spawn_file_actions_init(&actions);

    failure = failure ? failure : posix_spawn_file_actions_adddup2(&actions, fd, standard_fd);
    for (size_t i = 0; i < pipe_limit && !failure; i++) {
        if (pipes[i].stream && pipes[i].fd != standard_fd)
            failure = posix_spawn_file_actions_addclose(&actions, pipes[i].fd);
    }
    failure = failure ? failure : start_shell(pid, command, &actions, NULL);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

static FILE *open_pipe(struct open_pipe *place, const char *command, const char *mode, int ends[2])
{
    bool reads = mode[0] == 'r';
    int own = ends[!reads], theirs = ends[reads], standard_fd = reads;

    /* dup2 of a descriptor onto itself would leave its close-on-exec flag set. */
    if (theirs == standard_fd) {
        theirs = (int)syscall(SYS_fcntl, standard_fd, F_DUPFD_CLOEXEC, 0);
        close(standard_fd);
    }

    FILE *stream = theirs < 0 ? NULL : fdopen(own, reads ? "r" : "w");
    int failure = stream ? start_piped_shell(&place->pid, command, theirs, standard_fd) : errno;

    close(theirs);
    if (failure) {
        (void)(stream ? next_fclose(stream) : close(own));
        errno = failure;
        return NULL;
    }
    if (mode[1] != 'e')
        syscall(SYS_fcntl, own, F_SETFD, 0);
    place->fd = own;
    place->stream = stream;
    return stream;
}

static bool is_usual_mode(const char *mode)
{
    return (mode[0] == 'r' || mode[0] == 'w') && (!mode[1] || strcmp(mode + 1, "e") == 0);
}

EXPORTED FILE *popen(const char *command, const char *modes)
{
    if (!loader_prepare() || !is_usual_mode(modes))
        return next_popen(command, modes);

    int cancellation, ends[2];
    size_t place = 0;

    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    lock();
    while (place < pipe_limit && pipes[place].stream)
        place++;

    bool has_pipe = place < MAX_OPEN_PIPES && syscall(SYS_pipe2, ends, O_CLOEXEC) == 0;
    FILE *stream = has_pipe ? open_pipe(&pipes[place], command, modes, ends) : NULL;

    pipe_limit += stream && place == pipe_limit;
    next_pthread_mutex_unlock(&mutex);
    pthread_setcancelstate(cancellation, NULL);
    return has_pipe ? stream : next_popen(command, modes);
}

static int close_stream(__typeof__(fclose) *next, FILE *stream)
{
    size_t place = 0, limit = pipe_limit;

    while (place < limit && (!stream || pipes[place].stream != stream))
        place++;
    if (place == limit)
        return next(stream);

    pid_t pid = pipes[place].pid;
    int cancellation;

    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    lock();
    syscall(SYS_fcntl, pipes[place].fd, F_SETFD, FD_CLOEXEC);
    pipes[place].stream = NULL;
    next_pthread_mutex_unlock(&mutex);

    int closed = next_fclose(stream), status = await_shell(pid);

    pthread_setcancelstate(cancellation, NULL);
    return status ? status : closed;
}

int shell_close(FILE *stream)
{
    return close_stream(REAL(pclose), stream);
}

/* In glibc, fclose on a pipe from popen does what pclose does. */
EXPORTED int fclose(FILE *stream)
{
    return close_stream(REAL(fclose), stream);
}

/* These are weak, so that the library for `-t wait` can define its own hooks instead. */
EXPORTED __attribute__((weak)) int system(const char *command)
{
    return shell_run(command);
}

EXPORTED __attribute__((weak)) int pclose(FILE *stream)
{
    return shell_close(stream);
}
