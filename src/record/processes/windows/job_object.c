/*
 * Follows processes on Windows, where a job object announces each one that starts or ends. The job
 * sets no limit, and ends no process when we end.
 */
#include <errno.h>

#include "os/clock.h"
#include "os/proc.h"
#include "os/windows/system.h"
#include "record/follower.h"
#include "record/log.h"
#include "report/write/writer.h"

#define STARTING_NS NS_PER_SECOND

enum { WAIT_MS = 20, STARTER_WAIT_MS = 2 };

struct starter {
    int pid;
    int64_t given_up_ns;
};

struct follower {
    struct recording *recording;
    HANDLE job, port;
    struct map handles; /* by pid; a handle lets us query an ended process, and reserves its pid */
    ARRAY(struct starter) starters;
    pthread_t thread;
    bool is_running;
    atomic_bool is_stopping;
};

struct follower *follower_create(struct recording *recording)
{
    struct follower *follower = calloc(1, sizeof *follower);

    if (follower)
        follower->recording = recording;
    recording->follows_processes = follower != NULL;
    return follower;
}

/* Sets EVIDENCE_OTHER_TOOL for each collector whose variables are missing. True if none are. */
static bool check_variables(struct recording *recording, struct process *process,
                            struct buffer *environment)
{
    struct area *area = recording->area;
    bool has_all = true;

    for (int id = 0; area->header && id < recording->run_count; id++) {
        struct buffer *setting = &area->hooks.settings[id];
        bool is_set =
            setting->size == 0 || (proc_environment_has(environment, area->path_setting.bytes) &&
                                   proc_environment_has(environment, buffer_text(setting)));

        process->evidence[id] = is_set ? 0 : EVIDENCE_OTHER_TOOL;
        has_all &= is_set;
    }
    return has_all;
}

/* Returns false if the process should be examined again, as it may be only half set up. */
static bool examine(struct recording *recording, int pid, HANDLE handle, int64_t now_ns)
{
    struct registry *registry = &recording->registry;
    struct process *process = registry_hold_latest(registry, pid, now_ns);
    struct buffer environment = {0}, command = {0};
    bool is_read = proc_environment(pid, &environment);
    struct proc_stat stat = {0};
    BOOL is_32_bit = FALSE;
    bool has_command = pid == registry->root_pid;

    IsWow64Process(handle, &is_32_bit);
    bool is_entered =
        process && is_read && check_variables(recording, process, &environment) && !is_32_bit;

    if (process && is_read && is_32_bit)
        process->traits |= TRAIT_32_BIT;
    if (process && pid != registry->root_pid && proc_stat(pid, 0, &stat)) {
        uint32_t known = registry_command(registry, process);

        has_command = proc_command_line(pid, &command);
        if (has_command || !known)
            known = writer_command(recording->writer, buffer_text(&command));
        registry_describe(registry, process, known, stat.parent_pid);
    }
    registry_release(registry, process);
    buffer_free(&environment);
    buffer_free(&command);
    return has_command && is_entered;
}

static void examine_starters(struct follower *follower, int64_t now_ns)
{
    size_t kept = 0;

    for (size_t i = 0; i < follower->starters.count; i++) {
        struct starter starter = follower->starters.items[i];
        HANDLE handle = map_get_pointer(&follower->handles, (uint64_t)starter.pid, 0);

        if (handle && !examine(follower->recording, starter.pid, handle, now_ns) &&
            now_ns < starter.given_up_ns)
            follower->starters.items[kept++] = starter;
    }
    follower->starters.count = kept;
}

static void begin_process(struct follower *follower, int pid, int64_t now_ns)
{
    struct registry *registry = &follower->recording->registry;
    HANDLE handle = OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, FALSE, (DWORD)pid);

    if (pid != registry->root_pid)
        registry_release(registry, registry_begin(registry, pid, 0, 0, now_ns));
    if (handle && !map_put_pointer(&follower->handles, (uint64_t)pid, 0, handle))
        CloseHandle(handle);
    (void)ARRAY_PUSH(&follower->starters, (struct starter){pid, now_ns + STARTING_NS});
    examine_starters(follower, now_ns);
}

static void end_process(struct follower *follower, int pid, int64_t now_ns)
{
    struct registry *registry = &follower->recording->registry;
    HANDLE handle = map_get_pointer(&follower->handles, (uint64_t)pid, 0);
    struct process *process = registry_hold_latest(registry, pid, now_ns);
    DWORD code;

    if (handle && GetExitCodeProcess(handle, &code))
        log_line("process %d ended with the code 0x%lx", pid, code);
    if (process && process->end_ns == VALUE_NULL)
        registry_end(registry, process, now_ns);
    registry_release(registry, process);
    map_remove(&follower->handles, (uint64_t)pid, 0);
    if (handle)
        CloseHandle(handle);
}

static void *follow(void *state)
{
    struct follower *follower = state;

    for (bool is_last_look = false;; is_last_look = follower->is_stopping) {
        int64_t began_ns = clock_monotonic_ns();
        OVERLAPPED *subject;
        ULONG_PTR key;
        DWORD news;

        for (DWORD wait_ms = is_last_look                   ? 0
                             : follower->starters.count > 0 ? STARTER_WAIT_MS
                                                            : WAIT_MS;
             GetQueuedCompletionStatus(follower->port, &news, &key, &subject, wait_ms);
             wait_ms = 0) {
            if (news == JOB_OBJECT_MSG_NEW_PROCESS)
                begin_process(follower, (int)(intptr_t)subject, clock_monotonic_ns());
            else if (news == JOB_OBJECT_MSG_EXIT_PROCESS ||
                     news == JOB_OBJECT_MSG_ABNORMAL_EXIT_PROCESS)
                end_process(follower, (int)(intptr_t)subject, clock_monotonic_ns());
        }
        examine_starters(follower, clock_monotonic_ns());
        follower->recording->registry.settled_ns = is_last_look ? INT64_MAX : began_ns;
        if (is_last_look)
            return NULL;
    }
}

bool follower_start(struct follower *follower)
{
    struct registry *registry = &follower->recording->registry;
    HANDLE root =
        OpenProcess(PROCESS_SET_QUOTA | PROCESS_TERMINATE, FALSE, (DWORD)registry->root_pid);
    /* Allow breakaway, or a program that asks to leave the job would fail. */
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = {.BasicLimitInformation.LimitFlags =
                                                       JOB_OBJECT_LIMIT_BREAKAWAY_OK};
    bool ok = system_check(
        root && (follower->job = CreateJobObjectW(NULL, NULL)) &&
        (follower->port = CreateIoCompletionPort(INVALID_HANDLE_VALUE, NULL, 0, 1)) &&
        SetInformationJobObject(follower->job, JobObjectExtendedLimitInformation, &limits,
                                sizeof limits) &&
        SetInformationJobObject(follower->job, JobObjectAssociateCompletionPortInformation,
                                &(JOBOBJECT_ASSOCIATE_COMPLETION_PORT){NULL, follower->port},
                                sizeof(JOBOBJECT_ASSOCIATE_COMPLETION_PORT)) &&
        AssignProcessToJobObject(follower->job, root));

    if (root)
        CloseHandle(root);
    if (!ok)
        return false;
    registry->settled_ns = follower->recording->start_ns;
    errno = pthread_create(&follower->thread, NULL, follow, follower);
    return follower->is_running = errno == 0;
}

void follower_stop(struct follower *follower)
{
    follower->is_stopping = true;
    if (follower->is_running) {
        PostQueuedCompletionStatus(follower->port, 0, 0, NULL);
        pthread_join(follower->thread, NULL);
    }
}

void follower_free(struct follower *follower)
{
    HANDLE handle;

    for (size_t position = 0; (handle = map_next_pointer(&follower->handles, &position));)
        CloseHandle(handle);
    map_free(&follower->handles);
    free(follower->starters.items);
    CloseHandle(follower->job);
    CloseHandle(follower->port);
    free(follower);
}
