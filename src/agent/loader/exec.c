/*
 * Hooks for the functions that start a program. Each needs its own hook, as libc's internal calls
 * bypass hooks. Any hook may run in a child of vfork, which shares its parent's memory.
 */
#include <alloca.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <unistd.h>

#include "agent/hooking/memory.h"
#include "agent/loader/loader.h"
#include "agent/ring.h"
#include "arch/processor.h"
#include "inject/injection.h"
#include "inject/program.h"

enum { MAX_STACK_BYTES = 8 << 10 };

typedef int execveat_function(int folder, const char *path, char *const *arguments,
                              char *const *environment, int flags);
typedef __typeof__(posix_spawn) spawn_function;

NEXT_EVERYWHERE(execve);
NEXT_EVERYWHERE(execv);
NEXT_EVERYWHERE(execvp);
NEXT_EVERYWHERE(execvpe);
NEXT_EVERYWHERE(fexecve);
NEXT_EVERYWHERE(posix_spawn);
NEXT_EVERYWHERE(posix_spawnp);
HOOK_WITH_TYPE(execveat_function, execveat);

struct launch {
    /* Returns the error's number, or 0. */
    int (*run)(const struct launch *launch, char *const *environment);
    const char *name; /* as the caller gave it */
    const char *path; /* of the file that will run; NULL where there is none */
    char *const *arguments;
    spawn_function *spawn;
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
    pid_t *pid;
    int fd, flags;
};

/* Returns a buffer that the thread keeps for its next exec, as a vfork child can't free it. */
static void *large_memory(size_t size)
{
    static _Thread_local struct {
        void *bytes;
        size_t size;
    } kept __attribute__((tls_model("initial-exec")));

    if (kept.size < size) {
        memory_release(kept.bytes, kept.size);
        kept.bytes = memory_reserve(size);
        kept.size = kept.bytes ? size : 0;
    }
    return kept.bytes;
}

/* Asks the recorder to resume perf's timers, which it pauses while the agent does all sampling. */
static void wake_perf(void)
{
    uint32_t paused = PERF_PAUSED;

    if ((loader.plan.flags & PLAN_WAKES_PERF) && (agent.area || agent_connect()) &&
        atomic_compare_exchange_strong(&agent.area->perf_state, &paused, PERF_WANTED))
        ring_doorbell();
}

static bool choose(struct injection *injection, const struct launch *launch,
                   char *const *environment)
{
    struct load_plan plan = loader.plan;

    seccomp_bequeath(&plan);
    if (!loader.has_plan || !launch->path || (plan.refused_calls & CALLS_FOR_EXEC))
        return false;

    struct caller_state caller = agent_save_caller();
    unsigned traits = program_inspect(&plan, launch->path, launch->arguments);

    /* The spawn's file actions may change the working folder, and so make a relative path valid. */
    if (traits == PROGRAM_IS_ABSENT && launch->actions && launch->path[0] != '/')
        traits = PROGRAM_UNKNOWN;
    if (traits != PROGRAM_IS_ABSENT && !injection_expects_samples(&plan, traits))
        wake_perf();

    /* Stay out of a traced program: a debugger would stop at our signals, and strace print them. */
    bool is_chosen = injection_choose(injection, &plan, traits, environment) &&
                     !((plan.flags & PLAN_TRACES) && proc_self_status_number("\nTracerPid:\t") > 0);

    agent_restore_caller(caller);
    return is_chosen;
}

static int run_injected(const struct launch *launch, char *const *environment)
{
    struct injection injection;
    size_t size = choose(&injection, launch, environment) ? injection_size(&injection) : 0;
    void *memory = size > MAX_STACK_BYTES ? large_memory(size) : size > 0 ? alloca(size) : NULL;
    int failure = memory ? launch->run(launch, injection_build(&injection, memory)) : E2BIG;

    /* If our variables made the environment too large, try again without them. */
    return failure == E2BIG ? launch->run(launch, environment) : failure;
}

static int replace_program(const struct launch *launch, char *const *environment)
{
    if (loader.listener)
        loader.listener->note_exec(0, launch->name, agent_time());

    int failure = run_injected(launch, environment);

    if (loader.listener)
        loader.listener->note_failed_exec();
    errno = failure;
    return -1;
}

static int run_execve(const struct launch *launch, char *const *environment)
{
    next_execve(launch->name, launch->arguments, environment);
    return errno;
}

int exec_program(const char *path, char *const *arguments, char *const *environment)
{
    loader_prepare();
    return replace_program(&(struct launch){run_execve, path, path, arguments}, environment);
}

EXPORTED int execve(const char *path, char *const argv[], char *const envp[])
{
    return exec_program(path, argv, envp);
}

EXPORTED int execv(const char *path, char *const argv[])
{
    return exec_program(path, argv, environ);
}

/* Before 2.11 glibc lacks execvpe, and a script without `#!` then runs without our libraries. */
static int run_execvpe(const struct launch *launch, char *const *environment)
{
    if (next_execvpe) {
        next_execvpe(launch->name, launch->arguments, environment);
        return errno;
    }
    if (launch->path)
        next_execve(launch->path, launch->arguments, environment);
    next_execvp(launch->name, launch->arguments);
    return errno;
}

/* Searches PATH for the program, sets `launch.path`, and calls `go`. */
static int with_search(int (*go)(const struct launch *launch, char *const *environment),
                       struct launch launch, char *const *environment)
{
    struct load_plan plan = loader.plan;
    const char *search_path = environment_value(environ, "PATH");
    char *path = alloca(program_path_bytes(launch.name, search_path));
    int error = errno;

    seccomp_bequeath(&plan);
    if (!(plan.refused_calls & CALLS_FOR_EXEC) && program_find(launch.name, search_path, path))
        launch.path = path;
    else if (strrchr(launch.name, '/'))
        launch.path = launch.name;
    errno = error;
    return go(&launch, environment);
}

static int exec_searched(const char *file, char *const *arguments, char *const *environment)
{
    loader_prepare();
    return with_search(replace_program, (struct launch){run_execvpe, file, NULL, arguments},
                       environment);
}

EXPORTED int execvp(const char *file, char *const argv[])
{
    return exec_searched(file, argv, environ);
}

EXPORTED int execvpe(const char *file, char *const argv[], char *const envp[])
{
    return exec_searched(file, argv, envp);
}

static int exec_listed(int (*exec)(const char *, char *const *, char *const *), const char *name,
                       const char *first, va_list *rest, bool has_environment)
{
    size_t count = 1;
    va_list counted;

    va_copy(counted, *rest);
    for (const char *word = first; word; word = va_arg(counted, const char *))
        count++;
    va_end(counted);

    const char **arguments = alloca(count * sizeof *arguments);

    for (size_t i = 0; i < count; i++)
        arguments[i] = i == 0 ? first : va_arg(*rest, const char *);
    return exec(name, (char *const *)arguments,
                has_environment ? va_arg(*rest, char *const *) : environ);
}

#define LISTING_HOOK(name, exec, has_environment)                                                  \
    NEXT_EVERYWHERE(name);                                                                         \
    EXPORTED int hook_##name(const char *file, const char *first, ...) __asm__(#name);             \
    int hook_##name(const char *file, const char *first, ...)                                      \
    {                                                                                              \
        va_list rest;                                                                              \
                                                                                                   \
        va_start(rest, first);                                                                     \
                                                                                                   \
        int result = exec_listed(exec, file, first, &rest, has_environment);                       \
                                                                                                   \
        va_end(rest);                                                                              \
        return result;                                                                             \
    }

LISTING_HOOK(execl, exec_program, false)
LISTING_HOOK(execle, exec_program, true)
LISTING_HOOK(execlp, exec_searched, false)

static int run_fexecve(const struct launch *launch, char *const *environment)
{
    next_fexecve(launch->fd, launch->arguments, environment);
    return errno;
}

static int run_execveat(const struct launch *launch, char *const *environment)
{
    next_execveat(launch->fd, launch->name, launch->arguments, environment, launch->flags);
    return errno;
}

static int exec_by_descriptor(struct launch launch, char *const *environment)
{
    static const char folder[] = "/proc/self/fd/";
    size_t name_size = strnlen(launch.name, PATH_MAX);
    char *end = (char *)alloca(sizeof folder + 12 + name_size) + sizeof folder + 10, *path = end;

    loader_prepare();
    end[0] = name_size > 0 ? '/' : '\0';
    memcpy(end + 1, launch.name, name_size);
    end[1 + name_size] = '\0';
    for (unsigned rest = (unsigned)launch.fd; rest > 0 || path == end; rest /= 10)
        *--path = (char)('0' + rest % 10);
    path -= strlen(folder);
    memcpy(path, folder, sizeof folder - 1);
    launch.path = launch.name[0] == '/' || launch.fd == AT_FDCWD ? launch.name : path;
    return replace_program(&launch, environment);
}

EXPORTED int fexecve(int fd, char *const argv[], char *const envp[])
{
    return exec_by_descriptor((struct launch){run_fexecve, "", NULL, argv, .fd = fd}, envp);
}

int hook_execveat(int folder, const char *path, char *const *arguments, char *const *environment,
                  int flags)
{
    return exec_by_descriptor(
        (struct launch){run_execveat, path, NULL, arguments, .fd = folder, flags}, environment);
}

static int run_spawn(const struct launch *launch, char *const *environment)
{
    return launch->spawn(launch->pid, launch->name, launch->actions, launch->attributes,
                         launch->arguments, environment);
}

static int spawn(bool searches, pid_t *result, struct launch launch, char *const *environment)
{
    uint64_t time = loader.listener ? agent_time() : 0;
    pid_t pid;

    loader_prepare();
    launch.pid = &pid;
    launch.path = searches ? NULL : launch.name;

    int failure = searches ? with_search(run_injected, launch, environment)
                           : run_injected(&launch, environment);

    if (!failure && loader.listener)
        loader.listener->note_exec(pid, launch.name, time);
    if (!failure && result)
        *result = pid;
    return failure;
}

#define SPAWN_FUNCTION(function, next, searches)                                                   \
    int function(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,          \
                 const posix_spawnattr_t *attributes, char *const *arguments,                      \
                 char *const *environment)                                                         \
    {                                                                                              \
        struct launch launch = {                                                                   \
            run_spawn, path, NULL, arguments, REAL(next), actions, attributes};                    \
                                                                                                   \
        return spawn(searches, pid, launch, environment);                                          \
    }

SPAWN_FUNCTION(exec_spawn, posix_spawn, false)

EXPORTED spawn_function hook_spawn __asm__("posix_spawn"), hook_spawnp __asm__("posix_spawnp");

SPAWN_FUNCTION(hook_spawn, posix_spawn, false)
SPAWN_FUNCTION(hook_spawnp, posix_spawnp, true)

#ifdef OLD_SPAWN_VERSION
/* Programs built before glibc 2.15 use old versions of these, which fall back to running sh. */
NEXT_OLDEST(spawn_function, old_spawn, "posix_spawn");
NEXT_OLDEST(spawn_function, old_spawnp, "posix_spawnp");

EXPORTED spawn_function kymoprof_old_spawn, kymoprof_old_spawnp;

SPAWN_FUNCTION(kymoprof_old_spawn, old_spawn, false)
SPAWN_FUNCTION(kymoprof_old_spawnp, old_spawnp, true)
__asm__(".symver kymoprof_old_spawn, posix_spawn@" OLD_SPAWN_VERSION);
__asm__(".symver kymoprof_old_spawnp, posix_spawnp@" OLD_SPAWN_VERSION);
#endif
