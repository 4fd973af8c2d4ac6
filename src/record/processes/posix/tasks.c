#include "record/processes/posix/tasks.h"

#include "os/clock.h"
#include "os/proc.h"
#include "record/processes/posix/evidence.h"
#include "report/write/writer.h"

void tasks_init(struct tasks *tasks, struct recording *recording, bool with_states,
                struct task_sampler sampler)
{
    *tasks = (struct tasks){.recording = recording, .with_states = with_states, .sampler = sampler};
    state_writer_init(&tasks->states, recording->writer);
}

static struct task_process *find_process(struct tasks *tasks, int pid)
{
    return map_get_pointer(&tasks->processes, (uint64_t)pid, 0);
}

struct task_thread *tasks_find(const struct tasks *tasks, int tid)
{
    return map_get_pointer(&tasks->threads, (uint64_t)tid, 0);
}

static void remove_thread(struct tasks *tasks, struct task_thread *thread, int64_t time_ns)
{
    state_writer_change(&tasks->states, &thread->span, THREAD_STATE_UNKNOWN, 0, time_ns);
    tasks->sampler.end_thread(tasks->sampler.context, thread);
    *(thread->previous ? &thread->previous->next : &thread->process->threads) = thread->next;
    if (thread->next)
        thread->next->previous = thread->previous;
    map_remove(&tasks->threads, (uint64_t)thread->tid, 0);
    free(thread);
}

/* The caller must remove the process from the map of processes. */
static void free_process(struct tasks *tasks, struct task_process *process, int64_t time_ns)
{
    for (struct task_thread *thread = process->threads, *next; thread; thread = next) {
        next = thread->next;
        remove_thread(tasks, thread, time_ns);
    }
    generated_code_name_late(&process->space.generated, tasks->recording->writer);
    if (process->space.generated.unnamed_samples * 100 > process->entry->counts[PERF_SAMPLES]) {
        process->entry->traits |= TRAIT_UNNAMED_CODE;
        tasks->met_unnamed_code = true;
    }
    generated_code_free(&process->space.generated);
    intervals_free(&process->space.mappings);
    outer_histories_free(&process->space.outer_histories);
    registry_release(&tasks->recording->registry, process->entry);
    free(process);
}

static void remove_process(struct tasks *tasks, struct task_process *process, int64_t time_ns)
{
    map_remove(&tasks->processes, (uint64_t)process->entry->pid, 0);
    free_process(tasks, process, time_ns);
}

/* Takes over the hold on `entry`, and replaces any process that had the pid. */
static struct task_process *add_process(struct tasks *tasks, struct process *entry, int parent_pid)
{
    struct task_process *earlier = entry ? find_process(tasks, entry->pid) : NULL;
    struct task_process *process = entry ? calloc(1, sizeof *process) : NULL;

    if (earlier)
        remove_process(tasks, earlier, entry->start_ns);
    if (!process || !map_put_pointer(&tasks->processes, (uint64_t)entry->pid, 0, process)) {
        free(process);
        registry_release(&tasks->recording->registry, entry);
        writer_fail_no_memory(tasks->recording->writer);
        return NULL;
    }
    entry->traits |= TRAIT_SAMPLED;
    process->entry = entry;
    process->parent_pid = parent_pid;
    process->space.generated =
        (struct generated_code){.pid = entry->pid, .start_ns = entry->start_ns};
    return process;
}

static void name_thread(struct tasks *tasks, struct task_thread *thread, uint32_t name)
{
    struct writer *writer = tasks->recording->writer;

    thread->name = name;
    thread->span.is_of_agent = name == writer_string(writer, AGENT_THREAD_NAME);
    write_thread(writer, thread->span.thread_key, thread->process->entry->key, thread->tid, name);
}

static struct task_thread *add_thread(struct tasks *tasks, struct task_process *process, int tid,
                                      uint32_t name, int64_t time_ns)
{
    struct task_thread *earlier = tasks_find(tasks, tid);
    struct task_thread *thread =
        process ? calloc(1, sizeof *thread + tasks->sampler.state_bytes) : NULL;

    if (earlier)
        remove_thread(tasks, earlier, time_ns);
    if (!thread || !map_put_pointer(&tasks->threads, (uint64_t)tid, 0, thread)) {
        free(thread);
        writer_fail_no_memory(tasks->recording->writer);
        return NULL;
    }
    *thread = (struct task_thread){
        .process = process,
        .next = process->threads,
        .tid = tid,
        .span.thread_key = writer_new_key(tasks->recording->writer),
    };
    if (thread->next)
        thread->next->previous = thread;
    process->threads = thread;
    name_thread(tasks, thread, name);
    return thread;
}

static void set_first_state(struct tasks *tasks, struct task_thread *thread,
                            enum thread_state state, int cpu, int64_t time_ns)
{
    if (thread && tasks->with_states)
        state_writer_change(&tasks->states, &thread->span, state, cpu, time_ns);
}

static void add_mapping(struct tasks *tasks, struct task_process *process,
                        const struct code_map *map, const char *path, int64_t time_ns)
{
    struct mapped_file file = {map, path, process->entry->pid, process->parent_pid, time_ns};
    struct module *module =
        module_cache_get(&tasks->recording->naming->modules, USER_PERF_SAMPLES, &file);
    uint64_t file_address = map->file_offset;

    process->entry->traits |= TRAIT_MAPS_CODE;
    if (module && module_is_readable(module)) {
        if (!image_mapping_address(&module->image, map->file_offset, map->size, &file_address))
            return;
        if (module->image.header.e_ident[EI_CLASS] == ELFCLASS32)
            process->entry->traits |= TRAIT_32_BIT;
        if (tasks->recording->area->header)
            evidence_add_module(tasks->recording, process->entry, module);
    }
    if (!intervals_put(&process->space.mappings,
                       (struct interval){map->start, map->start + map->size, module,
                                         map->start - file_address}))
        writer_fail_no_memory(tasks->recording->writer);
}

struct maps_reader {
    struct tasks *tasks;
    struct task_process *process;
};

static void add_listed_mapping(void *context, const struct proc_map *listed)
{
    struct maps_reader *reader = context;
    struct code_map map = {
        .start = listed->start,
        .size = listed->end - listed->start,
        .file_offset = listed->file_offset,
        .inode = listed->inode,
    };

    add_mapping(reader->tasks, reader->process, &map, listed->path, clock_monotonic_ns());
}

void tasks_read_maps(struct tasks *tasks, struct task_process *process)
{
    process->maps_are_stale = false;
    proc_code_maps(process->entry->pid, add_listed_mapping, &(struct maps_reader){tasks, process});
}

struct task_thread *tasks_thread(struct tasks *tasks, int pid, int tid, int64_t time_ns)
{
    struct recording *recording = tasks->recording;
    struct task_thread *thread = tasks_find(tasks, tid);
    struct task_process *process = find_process(tasks, pid);
    struct proc_stat stat = {0};

    if (thread && thread->process == process)
        return thread;
    proc_stat(pid, tid, &stat);
    if (!process) {
        process =
            add_process(tasks, registry_hold(&recording->registry, pid, time_ns), stat.parent_pid);
        if (!process)
            return NULL;
        process->space.generated.start_ns = 0;
        process->maps_are_stale = true;
    }
    thread = add_thread(tasks, process, tid, writer_command(recording->writer, stat.name), time_ns);
    if (stat.state)
        set_first_state(tasks, thread,
                        stat.state == 'R' ? THREAD_STATE_RUNNING : THREAD_STATE_WAITING, -1,
                        time_ns);
    return thread;
}

struct task_thread *tasks_fork(struct tasks *tasks, const struct perf_record *record)
{
    struct registry *registry = &tasks->recording->registry;
    struct task_thread *creator =
        tasks_thread(tasks, record->parent.pid, record->parent.tid, record->time_ns);
    struct task_process *process = creator ? creator->process : NULL;

    if (!creator)
        return NULL;
    if (record->pid != record->parent.pid) {
        const struct task_process *parent = creator->process;

        process =
            add_process(tasks,
                        registry_begin(registry, record->pid, parent->entry->key,
                                       registry_command(registry, parent->entry), record->time_ns),
                        record->parent.pid);
        if (!process)
            return NULL;
        process->entry->traits |= TRAIT_FORKED;
        evidence_inherit(process->entry, parent->entry);
        registry_set_rank(registry, process->entry,
                          (struct rank){parent->entry->rank, registry->inner_rank_count});
        generated_code_inherit(&process->space.generated, &parent->space.generated);
        process->maps_are_stale =
            !intervals_copy(&process->space.mappings, &parent->space.mappings) ||
            parent->maps_are_stale;
    }

    struct task_thread *child =
        add_thread(tasks, process, record->tid, creator->name, record->time_ns);

    set_first_state(tasks, child, THREAD_STATE_READY, 0, record->time_ns);
    return child;
}

/* Reads the command from /proc, unless the process has since ended or run another program. */
static void describe_new_program(struct tasks *tasks, struct task_process *process,
                                 const char *name)
{
    struct recording *recording = tasks->recording;
    struct process *entry = process->entry;
    struct buffer command = {0};
    struct proc_stat stat;
    unsigned evidence[MAX_COLLECTORS];

    evidence_read_environment(recording, entry->pid, evidence);
    process->lacks_command = !proc_command_line(entry->pid, &command) ||
                             !proc_stat(entry->pid, 0, &stat) || strcmp(stat.name, name) != 0;
    if (!process->lacks_command) {
        registry_set_command(&recording->registry, entry,
                             writer_command(recording->writer, buffer_text(&command)));
        for (int id = 0; id < recording->run_count; id++)
            entry->evidence[id] |= evidence[id];
    } else {
        entry->traits |= TRAIT_LACKS_ARGUMENTS;
    }
    buffer_free(&command);
}

struct task_thread *tasks_exec(struct tasks *tasks, const struct perf_record *record)
{
    struct registry *registry = &tasks->recording->registry;
    struct task_process *process = find_process(tasks, record->pid);
    uint32_t name = writer_command(tasks->recording->writer, perf_record_text(record));

    if (process && process->awaits_first_exec) {
        process->awaits_first_exec = process->maps_are_stale = false;
    } else {
        int parent_pid = process ? process->parent_pid : 0;
        int64_t parent_key = process ? process->entry->parent_key : 0;

        if (process)
            process->entry->traits |= TRAIT_REPLACED;
        process = add_process(
            tasks, registry_begin(registry, record->pid, parent_key, name, record->time_ns),
            parent_pid);
        if (!process)
            return NULL;
        describe_new_program(tasks, process, perf_record_text(record));
    }
    process->is_loading = true;

    struct task_thread *thread = add_thread(tasks, process, record->tid, name, record->time_ns);

    set_first_state(tasks, thread, THREAD_STATE_RUNNING, record->cpu, record->time_ns);
    return thread;
}

void tasks_expect_exec(struct tasks *tasks, int pid)
{
    struct recording *recording = tasks->recording;
    struct task_process *process =
        add_process(tasks, registry_hold(&recording->registry, pid, recording->start_ns), 0);

    if (process)
        process->awaits_first_exec = true;
}

void tasks_rename(struct tasks *tasks, const struct perf_record *record)
{
    struct task_thread *thread = tasks_thread(tasks, record->pid, record->tid, record->time_ns);

    if (thread)
        name_thread(tasks, thread,
                    writer_command(tasks->recording->writer, perf_record_text(record)));
}

void tasks_map(struct tasks *tasks, const struct perf_record *record)
{
    struct recording *recording = tasks->recording;
    struct task_thread *thread = tasks_thread(tasks, record->pid, record->tid, record->time_ns);
    const char *path = perf_record_text(record);

    if (!thread)
        return;
    /* The first file that a process maps is its executable. */
    if (thread->process->lacks_command && path[0] == '/' && path[1] != '/') {
        thread->process->lacks_command = false;
        registry_set_command(&recording->registry, thread->process->entry,
                             writer_string(recording->writer, path));
    }
    add_mapping(tasks, thread->process, &record->map, path, record->time_ns);
}

/* An exit record may only mean that the kernel removed the perf events of a set-uid program. */
static bool has_escaped(const struct task_process *process)
{
    struct proc_stat stat;

    return proc_stat(process->entry->pid, 0, &stat) && !stat.exiting && proc_stat_is_alive(&stat);
}

void tasks_exit(struct tasks *tasks, const struct perf_record *record)
{
    struct task_thread *thread = tasks_find(tasks, record->tid);
    struct task_process *process = thread ? thread->process : NULL;

    if (!thread)
        return;
    remove_thread(tasks, thread, record->time_ns);
    if (process->threads)
        return;
    if (has_escaped(process))
        process->entry->traits |= TRAIT_ESCAPED;
    else
        registry_end(&tasks->recording->registry, process->entry, record->time_ns);
    remove_process(tasks, process, record->time_ns);
}

static void sweep_modules(struct tasks *tasks)
{
    struct task_process *process;

    for (size_t position = 0; (process = map_next_pointer(&tasks->processes, &position));) {
        for (size_t i = 0; i < process->space.mappings.sorted.count; i++)
            module_mark(process->space.mappings.sorted.items[i].owner, USER_PERF_SAMPLES);
    }
    module_cache_sweep(&tasks->recording->naming->modules, USER_PERF_SAMPLES);
}

void tasks_tidy(struct tasks *tasks, int64_t time_ns)
{
    ARRAY(struct task_process *) ended = {0};
    struct task_process *process;

    for (size_t position = 0; (process = map_next_pointer(&tasks->processes, &position));) {
        if (process->entry->end_ns != VALUE_NULL && process->entry->end_ns < time_ns)
            (void)ARRAY_PUSH(&ended, process);
        else
            generated_code_name_late(&process->space.generated, tasks->recording->writer);
    }
    for (size_t i = 0; i < ended.count; i++)
        remove_process(tasks, ended.items[i], ended.items[i]->entry->end_ns);
    free(ended.items);
    sweep_modules(tasks);
}

void tasks_free(struct tasks *tasks, int64_t time_ns)
{
    struct task_process *process;

    for (size_t position = 0; (process = map_next_pointer(&tasks->processes, &position));)
        free_process(tasks, process, time_ns);

    event_stream_flush(&tasks->states.rows);
    map_free(&tasks->processes);
    map_free(&tasks->threads);
}
