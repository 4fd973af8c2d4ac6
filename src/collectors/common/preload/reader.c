#include "collectors/common/preload/state.h"

#include "record/naming/stacks.h"
#include "record/sampling/pause.h"

bool preload_is_interpreter(const char *file_name)
{
    const char *name = file_name + (text_starts_with(file_name, "lib") ? strlen("lib") : 0);
    size_t stem = text_starts_with(name, "python") ? strlen("python")
                  : text_starts_with(name, "pypy") ? strlen("pypy")
                                                   : 0;

    return stem > 0 && strchr("23", name[stem]);
}

static bool open_reader(void *state)
{
    struct preload_reader *reader = state;
    struct area_header *area = reader->agent.recording->area->header;

    reader->cpu_kind = writer_string(reader->agent.writer, KIND_CPU);
    reader->wait_kind = writer_string(reader->agent.writer, KIND_WAIT);
    reader->kernel_name = writer_string(reader->agent.writer, KERNEL_NAME);
    reader->heartbeat = area->tasks & TASK_HEAP ? heartbeat_start(&area->progress) : NULL;
    reader->stack_writer = stack_writer_create(reader->agent.recording, reader->heartbeat);
    if (!reader->stack_writer)
        heartbeat_free(reader->heartbeat);
    return reader->stack_writer != NULL;
}

static void begin_round(void *context)
{
    struct preload_reader *reader = context;

    if (!reader->drained_ns)
        heartbeat_watch(reader->heartbeat);
    pause_heed_agents(reader->agent.recording->pause);
}

static bool end_round(void *context, int64_t began_ns)
{
    struct preload_reader *reader = context;

    reader->drained_ns = began_ns;
    execs_settle(reader, false);
    stack_writer_submit(reader->stack_writer, false);
    return threads_review(reader);
}

static void flush(void *reader)
{
    stack_writer_submit(((struct preload_reader *)reader)->stack_writer, true);
}

static void close_reader(void *context)
{
    struct preload_reader *reader = context;

    execs_settle(reader, true);
    stack_writer_free(reader->stack_writer);
    heartbeat_free(reader->heartbeat);
    free(reader->threads.all.items);
    free(reader->threads.due.items);
    buffer_free(&reader->threads.status);
    free(reader->execs.items);
    free(reader->by_next_time.items);
}

static bool open_process(void *state)
{
    struct preload_process *process = state;

    if (!(process->trees = calloc(1, sizeof *process->trees)))
        return false;
    *process->trees = (struct stack_trees){process->agent.key, {.pid = process->agent.pid}};
    return true;
}

/* A ring is reused by later threads, so the ring's state is kept until the process ends. */
static bool open_thread(void *state)
{
    const struct agent_thread *thread = state;
    struct preload_process *process = thread->process;
    struct preload_ring *ring = calloc(1, sizeof *ring);

    if (!ring || !ARRAY_PUSH(&process->rings, ring)) {
        free(ring);
        return false;
    }
    ring->cursor.header = thread->ring;
    ring->slot = thread->slot;
    ring->number = (uint32_t)process->rings.count - 1;
    return true;
}

/*
 * Finds the process's registry entry. Without perf events, we learn of an exec only when a second
 * agent connects with the same pid.
 */
static struct process *hold_entry(void *context, void *state)
{
    struct preload_reader *reader = context;
    struct preload_process *process = state;
    struct registry *registry = &reader->agent.recording->registry;
    int pid = process->agent.pid;
    int64_t created_ns = process->agent.created_ns;
    bool is_polled = !reader->agent.recording->follows_processes;
    struct process *entry =
        (is_polled ? registry_hold_latest : registry_hold)(registry, pid, created_ns);

    if (entry && is_polled &&
        (collector_counts(reader->agent.run, entry)[FACT_PRELOADED_NS] ||
         (entry->end_ns != VALUE_NULL && entry->end_ns < created_ns))) {
        struct process *earlier = entry;

        entry = registry_begin(registry, pid, earlier->parent_key, 0, created_ns);
        registry_release(registry, earlier);
    }
    if (entry) {
        collector_counts(reader->agent.run, entry)[FACT_PRELOADED_NS] = created_ns;
        entry->traits |= TRAIT_PRELOADED;
    }
    return entry;
}

static void update_process(void *context, void *state, struct process *entry)
{
    struct preload_reader *reader = context;
    struct preload_process *process = state;
    const struct wire_process *description = &process->description;

    if (!entry || !process->has_description)
        return;

    _Atomic int64_t *facts = collector_counts(reader->agent.run, entry);

    process->has_description = false;
    facts[FACT_PYTHON_VERSION] =
        (description->python_major & 0xff) << 8 | (description->python_minor & 0xff);
    facts[FACT_PYTHON_SUPPORT] = description->python_support;
    if (!reader->agent.recording->follows_processes || (entry->traits & TRAIT_LACKS_ARGUMENTS))
        registry_describe(&reader->agent.recording->registry, entry, process->command,
                          process->agent.foreign_namespace ? 0 : (int)description->parent_pid);
}

/* Writes the heap's totals and the long open waits, as they were when the rings were last read. */
static void announce_process(void *context, void *state, int64_t before_ns)
{
    struct preload_reader *reader = context;
    struct preload_process *process = state;
    int64_t now_ns = reader->drained_ns;

    (void)before_ns;
    if (process->agent.has_ended)
        return;
    heap_flush(reader, process, false);
    heap_restate(reader, process, now_ns);
    for (size_t i = 0; i < process->rings.count; i++) {
        struct preload_ring *ring = process->rings.items[i];

        /* If records are still unread, the end of the wait may be among them. */
        if (ring->wait.node && ring->wait.start_ns < now_ns - OPEN_SPAN_NS &&
            ring->cursor.header->head == ring->cursor.tail)
            waits_announce(reader, process, ring, now_ns);
    }
}

static void close_process(void *context, void *state, struct process *entry, int64_t end_ns)
{
    struct preload_reader *reader = context;
    struct preload_process *process = state;

    (void)entry;
    /* The process's rings are no longer mapped. */
    process->first_ring = NULL;
    threads_drop_all(reader, process, false, end_ns);
    heap_flush(reader, process, true);
    for (size_t i = 0; i < process->rings.count; i++) {
        struct preload_ring *ring = process->rings.items[i];

        waits_announce(reader, process, ring, end_ns);
        free(ring->nodes.items);
        free(ring);
    }
    stack_writer_end_process(reader->stack_writer, process->trees);
    ledger_free(&process->ledger);
    free(process->rings.items);
    free(process->mapping_hashes.items);
    free(process->written_sites.items);
}

const struct ring_reader preload_reader = {
    .ring_kind = RING_PRELOADED,
    .count_limit = PRELOAD_COUNT_LIMIT,
    .is_shared = true,
    .reader_bytes = sizeof(struct preload_reader),
    .process_bytes = sizeof(struct preload_process),
    .open = open_reader,
    .open_process = open_process,
    .open_thread = open_thread,
    .read_process = preload_read,
    .hold_entry = hold_entry,
    .begin_round = begin_round,
    .update_process = update_process,
    .end_round = end_round,
    .announce_process = announce_process,
    .flush = flush,
    .close_process = close_process,
    .close = close_reader,
};
