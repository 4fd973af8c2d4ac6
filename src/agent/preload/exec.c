/*
 * Tells the recorder which program is about to start. Nothing else would tell it of one that the
 * agent can't enter, where perf events are denied or the program is set-uid.
 */
#include <errno.h>
#include <spawn.h>
#include <unistd.h>

#include "agent/preload/signals.h"
#include "agent/preload/thread.h"

NEXT(execve);
NEXT(execv);
NEXT(execvp);
NEXT(execvpe);
/* Programs that were built for older versions of these keep them, and bypass us. */
NEXT(posix_spawn);
NEXT(posix_spawnp);

/* A child of vfork writes to its parent's ring, while the parent stands still. */
static void tell(enum preload_kind kind, int pid, const char *path, uint64_t time)
{
    struct thread *thread = this_thread.thread;

    if (!thread || this_thread.is_inside || !process_is_current() ||
        !(process.tasks & (TASK_HEAP | TASK_WAIT | TASK_SAMPLE_ALL)))
        return;

    struct channel *channel = thread->calls.ring ? &thread->calls : &thread->samples;
    struct preload_record header = {(uint8_t)kind, .time = time};
    int error = errno;
    uint64_t blocked = signals_block_all();

    this_thread.is_inside = true;
    header.text_bytes = path ? (uint16_t)strnlen(path, MAX_PATH_BYTES) : 0;
    if (channel->ring)
        channel_send(channel, FROM_SAMPLER, header, &(uint64_t){(uint64_t)(pid ? pid : getpid())},
                     path);
    thread_leave();
    signals_set_blocked(blocked);
    errno = error;
}

static void begin_exec(const char *path)
{
    next_prepare();
    tell(PRELOAD_EXEC, 0, path, agent_time());
}

static int fail_exec(int result)
{
    tell(PRELOAD_EXEC_FAILED, 0, NULL, agent_time());
    return result;
}

EXPORTED int execve(const char *path, char *const argv[], char *const envp[])
{
    begin_exec(path);
    return fail_exec(next_execve(path, argv, envp));
}

EXPORTED int execv(const char *path, char *const argv[])
{
    begin_exec(path);
    return fail_exec(next_execv(path, argv));
}

EXPORTED int execvp(const char *file, char *const argv[])
{
    begin_exec(file);
    return fail_exec(next_execvp(file, argv));
}

EXPORTED int execvpe(const char *file, char *const argv[], char *const envp[])
{
    begin_exec(file);
    return fail_exec(next_execvpe(file, argv, envp));
}

static int spawn(__typeof__(posix_spawn) *const *next, pid_t *result, const char *path,
                 const posix_spawn_file_actions_t *actions, const posix_spawnattr_t *attributes,
                 char *const *arguments, char *const *environment)
{
    uint64_t time = agent_time();
    pid_t pid;

    next_prepare();

    int failure = (*next)(&pid, path, actions, attributes, arguments, environment);

    if (!failure)
        tell(PRELOAD_EXEC, pid, path, time);
    if (!failure && result)
        *result = pid;
    return failure;
}

EXPORTED int posix_spawn(pid_t *restrict pid, const char *restrict path,
                         const posix_spawn_file_actions_t *restrict file_actions,
                         const posix_spawnattr_t *restrict attrp, char *const argv[restrict],
                         char *const envp[restrict])
{
    return spawn(&next_posix_spawn, pid, path, file_actions, attrp, argv, envp);
}

EXPORTED int posix_spawnp(pid_t *pid, const char *file,
                          const posix_spawn_file_actions_t *file_actions,
                          const posix_spawnattr_t *attrp, char *const argv[], char *const envp[])
{
    return spawn(&next_posix_spawnp, pid, file, file_actions, attrp, argv, envp);
}
