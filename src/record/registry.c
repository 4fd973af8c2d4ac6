#include "record/registry.h"

#include "base/text.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/proc.h"
#include "report/write/writer.h"

/* An ended process is remembered this long, so that every reader can still find it. */
#define REMEMBER_NS (2 * NS_PER_SECOND)

static void free_process(struct process *process)
{
    file_close(process->exit_watch);
    free(process);
}

void registry_free(struct registry *registry)
{
    for (size_t i = 0; i < registry->all.processes.count; i++)
        free_process(registry->all.processes.items[i]);
    free(registry->all.processes.items);
    map_free(&registry->latest_by_pid);
    map_free(&registry->seen_ranks);
}

static void write_row(struct registry *registry, const struct process *process)
{
    int64_t row[] = {
        [PROCESS_PID] = process->pid,
        [PROCESS_PARENT] = process->parent_key,
        [PROCESS_RANK] = process->rank,
        [PROCESS_COMMAND] = process->command,
        [PROCESS_START] = process->start_ns,
        [PROCESS_END] = process->end_ns,
        [PROCESS_EXIT_STATUS] = process->exit_status,
    };

    writer_entity(registry->writer, TABLE_PROCESSES, process->key, row);
}

static struct process *latest(struct registry *registry, int pid)
{
    return map_get_pointer(&registry->latest_by_pid, (uint64_t)pid, 0);
}

static void mark_ended(struct registry *registry, struct process *process, int64_t time_ns)
{
    process->end_ns = MAX(time_ns, process->start_ns);
    process->forget_ns = clock_monotonic_ns() + REMEMBER_NS;
    write_row(registry, process);
}

static struct process *add(struct registry *registry, int pid, int64_t parent_key, uint32_t command,
                           int64_t time_ns)
{
    struct process *process =
        calloc(1, sizeof *process + registry->counts_per_process * sizeof *process->counts);
    struct process *earlier = latest(registry, pid);

    if (!process || !ARRAY_RESERVE(&registry->all.processes, registry->all.processes.count + 1) ||
        !map_put_pointer(&registry->latest_by_pid, (uint64_t)pid, 0, process)) {
        free(process);
        writer_fail_no_memory(registry->writer);
        return NULL;
    }
    *process = (struct process){
        .key = writer_new_key(registry->writer),
        .parent_key = parent_key,
        .pid = pid,
        .start_ns = time_ns,
        .end_ns = VALUE_NULL,
        .command = command,
        .exit_status = VALUE_NULL,
        .exit_watch = -1,
        .rank = earlier && earlier->end_ns == VALUE_NULL ? earlier->rank : VALUE_NULL,
        .holds = 1,
        .earlier = earlier,
    };
    if (earlier && earlier->end_ns == VALUE_NULL) {
        process->exit_watch = earlier->exit_watch;
        earlier->exit_watch = -1;
        mark_ended(registry, earlier, time_ns);
    } else if (pid != registry->root_pid) {
        process->exit_watch = proc_watch_exit(pid);
    }
    registry->all.processes.items[registry->all.processes.count++] = process;
    registry->total++;
    write_row(registry, process);
    return process;
}

struct process *registry_begin(struct registry *registry, int pid, int64_t parent_key,
                               uint32_t command, int64_t time_ns)
{
    pthread_mutex_lock(&registry->mutex);
    struct process *process = add(registry, pid, parent_key, command, time_ns);
    pthread_mutex_unlock(&registry->mutex);
    return process;
}

/* Returns true if the process's row has changed. */
static bool take_rank(struct registry *registry, struct process *process, struct rank rank)
{
    struct rank own = registry->own_rank;
    bool is_own = rank.number == own.number &&
                  (rank.count == own.count || rank.count == VALUE_NULL || own.count == VALUE_NULL);

    if (rank.number == VALUE_NULL || is_own)
        return false;
    if (registry->seen_ranks.count == 0)
        registry->first_inner_rank = rank.number;
    map_put(&registry->seen_ranks, (uint64_t)rank.number, 0, 1);
    registry->inner_ranks = (int64_t)registry->seen_ranks.count;
    if (rank.count > registry->inner_rank_count)
        registry->inner_rank_count = rank.count;
    return atomic_exchange(&process->rank, rank.number) != rank.number;
}

void registry_set_rank(struct registry *registry, struct process *process, struct rank rank)
{
    pthread_mutex_lock(&registry->mutex);
    if (take_rank(registry, process, rank))
        write_row(registry, process);
    pthread_mutex_unlock(&registry->mutex);
}

static struct process *add_from_proc(struct registry *registry, int pid, int64_t time_ns)
{
    struct buffer command = {0};
    struct proc_stat stat;
    const struct process *parent =
        proc_stat(pid, 0, &stat) ? latest(registry, stat.parent_pid) : NULL;

    proc_command_line(pid, &command);

    struct process *process = add(registry, pid, parent ? parent->key : 0,
                                  writer_command(registry->writer, buffer_text(&command)), time_ns);

    if (process && take_rank(registry, process, job_rank_of_process(pid)))
        write_row(registry, process);
    buffer_free(&command);
    return process;
}

static struct process *hold(struct registry *registry, int pid, int64_t begun_by_ns,
                            int64_t time_ns)
{
    pthread_mutex_lock(&registry->mutex);

    struct process *process = latest(registry, pid);

    while (process && process->start_ns > begun_by_ns && process->earlier)
        process = process->earlier;
    if (process)
        process->holds++;
    else
        process = add_from_proc(registry, pid, time_ns);
    pthread_mutex_unlock(&registry->mutex);
    return process;
}

struct process *registry_hold(struct registry *registry, int pid, int64_t time_ns)
{
    return hold(registry, pid, time_ns, time_ns);
}

struct process *registry_hold_latest(struct registry *registry, int pid, int64_t time_ns)
{
    return hold(registry, pid, INT64_MAX, time_ns);
}

void registry_hold_again(struct registry *registry, struct process *process)
{
    pthread_mutex_lock(&registry->mutex);
    process->holds++;
    pthread_mutex_unlock(&registry->mutex);
}

void registry_release(struct registry *registry, struct process *process)
{
    pthread_mutex_lock(&registry->mutex);
    if (process)
        process->holds--;
    pthread_mutex_unlock(&registry->mutex);
}

uint32_t registry_command(struct registry *registry, const struct process *process)
{
    pthread_mutex_lock(&registry->mutex);
    uint32_t command = process->command;
    pthread_mutex_unlock(&registry->mutex);
    return command;
}

void registry_describe(struct registry *registry, struct process *process, uint32_t command,
                       int parent_pid)
{
    struct rank rank = job_rank_of_process(process->pid);

    pthread_mutex_lock(&registry->mutex);

    const struct process *parent = process->parent_key ? NULL : latest(registry, parent_pid);

    process->command = command;
    take_rank(registry, process, rank);
    if (parent && parent != process)
        process->parent_key = parent->key;
    write_row(registry, process);
    pthread_mutex_unlock(&registry->mutex);
}

void registry_set_command(struct registry *registry, struct process *process, uint32_t command)
{
    registry_describe(registry, process, command, 0);
}

void registry_end(struct registry *registry, struct process *process, int64_t time_ns)
{
    pthread_mutex_lock(&registry->mutex);
    mark_ended(registry, process, time_ns);
    pthread_mutex_unlock(&registry->mutex);
}

static void read_exit(struct registry *registry, struct process *process)
{
    int64_t status;

    if (process->exit_watch < 0 || !proc_exit_status(process->exit_watch, &status))
        return;
    file_close(process->exit_watch);
    process->exit_watch = -1;
    if (status >= 0) {
        process->exit_status = status;
        write_row(registry, process);
    }
}

void registry_end_root(struct registry *registry, int64_t time_ns, int64_t exit_status)
{
    pthread_mutex_lock(&registry->mutex);

    struct process *root = latest(registry, registry->root_pid);

    for (size_t i = 0; i < registry->all.processes.count; i++)
        read_exit(registry, registry->all.processes.items[i]);
    if (root) {
        root->exit_status = exit_status < 0 ? VALUE_NULL : exit_status;
        mark_ended(registry, root, root->end_ns == VALUE_NULL ? time_ns : root->end_ns);
    }
    pthread_mutex_unlock(&registry->mutex);
}

void registry_list(struct registry *registry, struct process_list *list)
{
    pthread_mutex_lock(&registry->mutex);
    list->processes.count = 0;
    for (size_t i = 0; i < registry->all.processes.count; i++) {
        if (!ARRAY_PUSH(&list->processes, registry->all.processes.items[i]))
            writer_fail_no_memory(registry->writer);
    }
    pthread_mutex_unlock(&registry->mutex);
}

static void unlink_from_pid(struct registry *registry, struct process *process)
{
    struct process *later = latest(registry, process->pid);

    if (later != process) {
        while (later->earlier != process)
            later = later->earlier;
        later->earlier = process->earlier;
        return;
    }
    /* Remove before putting, so that the map never has to grow and the put can't fail. */
    map_remove(&registry->latest_by_pid, (uint64_t)process->pid, 0);
    if (process->earlier)
        map_put_pointer(&registry->latest_by_pid, (uint64_t)process->pid, 0, process->earlier);
}

void registry_forget_ended(struct registry *registry, int64_t now_ns,
                           void (*last_look)(void *context, struct process *process), void *context)
{
    size_t kept = 0;

    pthread_mutex_lock(&registry->mutex);
    for (size_t i = 0; i < registry->all.processes.count; i++) {
        struct process *process = registry->all.processes.items[i];

        if (process->end_ns != VALUE_NULL)
            read_exit(registry, process);
        /* Never free the root process, as registry_end_root will store its exit status. */
        if (process->end_ns == VALUE_NULL || process->holds > 0 || now_ns < process->forget_ns ||
            process == latest(registry, registry->root_pid)) {
            registry->all.processes.items[kept++] = process;
            continue;
        }
        last_look(context, process);
        unlink_from_pid(registry, process);
        free_process(process);
    }
    registry->all.processes.count = kept;
    pthread_mutex_unlock(&registry->mutex);
}
