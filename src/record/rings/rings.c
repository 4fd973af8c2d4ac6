/*
 * An instance is one of our libraries in one process, and has a ring for each thread that writes.
 * Each reader of the instance's kind of ring keeps state for the instance and for its rings.
 *
 * Several collectors may write to one ring. Each reader is offered the bytes in turn, and the
 * reader that knows the first record takes the whole run of its own records. So there is no table
 * of record kinds, and no indirect call for each record.
 */
#include "record/rings/rings.h"

#include <unistd.h>

#include "os/clock.h"
#include "os/proc.h"
#include "record/log.h"
#include "record/ring_reader.h"
#include "record/rings/cursor.h"

/* The longest time from stamping a record to publishing it, unless its thread is preempted. */
#define PUBLISH_DELAY_NS NS_PER_MS

struct reader {
    const struct ring_reader *calls;
    struct agent_reader *state;
};

/* The state that one reader keeps for an instance. */
struct instance_part {
    const struct ring_reader *calls;
    struct agent_reader *reader;
    struct agent_process *state;
};

struct instance {
    uint32_t number;
    enum ring_kind kind;
    struct agent_process identity;
    /*
     * NULL until the registry has every exec up to the instance's start. Waiting for that would
     * stall the target. So rows use `identity.key`, and the report later links that key to `entry`.
     */
    struct process *entry;
    bool is_stranger;      /* it ran in another PID namespace, and ended before we found it */
    bool is_read_as_whole; /* `read_process` reads its rings, so this file sees them as empty */
    size_t ring_count, part_count;
    struct instance_part parts[MAX_COLLECTORS];
};

struct ring {
    struct ring_cursor cursor;
    uint32_t slot;
    struct instance *instance;
    struct agent_thread *threads[MAX_COLLECTORS]; /* the state of each of the instance's parts */
    /* The writing thread had ended before we read `head`. */
    bool is_finished;
};

struct agent_rings {
    struct recording *recording;
    struct agent_clock clock;
    struct reader readers[MAX_COLLECTORS];
    size_t reader_count;
    uint64_t pid_namespace;
    ARRAY(struct ring) rings;
    struct map instances; /* by number */
    bool adopted[AREA_MAX_SLOTS];
};

#define FOR_EACH_READER(item, rings)                                                               \
    for (const struct reader *(item) = (rings)->readers;                                           \
         (item) < (rings)->readers + (rings)->reader_count; (item)++)
#define FOR_EACH_PART(item, instance)                                                              \
    for (const struct instance_part *(item) = (instance)->parts;                                   \
         (item) < (instance)->parts + (instance)->part_count; (item)++)

static void *thread_of(const struct ring *ring, const struct instance_part *part)
{
    return ring->threads[part - ring->instance->parts];
}

static bool add_reader(struct agent_rings *rings, const struct collector_run *run)
{
    const struct ring_reader *calls = run->collector->reader;
    struct recording *recording = rings->recording;

    FOR_EACH_READER (other, rings) {
        if (other->calls == calls && calls->is_shared)
            return true;
    }

    struct agent_reader *state = calloc(1, MAX(calls->reader_bytes, sizeof *state));

    if (!state)
        return false;
    *state = (struct agent_reader){run, recording, recording->writer, &rings->clock, calls->source};
    for (enum table table = 0; table < TABLE_COUNT; table++)
        state->rows[table] = (struct event_stream){recording->writer, table};
    if (calls->open && !calls->open(state)) {
        free(state);
        return false;
    }
    rings->readers[rings->reader_count++] = (struct reader){calls, state};
    return true;
}

struct agent_rings *agent_rings_create(struct recording *recording)
{
    struct agent_rings *rings = calloc(1, sizeof *rings);

    if (!rings)
        return NULL;
    rings->recording = recording;
    rings->pid_namespace = proc_pid_namespace(getpid());
    agent_clock_init(&rings->clock, recording->area->uses_cycles);
    for (int id = 0; id < recording->run_count; id++) {
        const struct collector_run *run = &recording->runs[id];

        if (run->is_running && run->collector->reader && !add_reader(rings, run)) {
            agent_rings_free(rings);
            return NULL;
        }
    }
    return rings;
}

static void write_process(struct agent_rings *rings, const struct instance *instance)
{
    int64_t row[] = {
        [PROCESS_PID] = instance->identity.pid,
        [PROCESS_SAME_AS] = instance->entry ? instance->entry->key : 0,
        [PROCESS_RANK] = VALUE_NULL,
        [PROCESS_START] = instance->identity.created_ns,
        [PROCESS_END] = VALUE_NULL,
        [PROCESS_EXIT_STATUS] = VALUE_NULL,
    };

    writer_entity(rings->recording->writer, TABLE_PROCESSES, instance->identity.key, row);
}

static bool add_part(struct instance *instance, const struct reader *reader)
{
    const struct ring_reader *calls = reader->calls;
    struct agent_process *state = calloc(1, MAX(calls->process_bytes, sizeof *state));

    if (!state)
        return false;
    *state = instance->identity;
    state->counts = calloc(calls->count_limit, sizeof *state->counts);
    if (!state->counts || (calls->open_process && !calls->open_process(state))) {
        free(state->counts);
        free(state);
        return false;
    }
    instance->parts[instance->part_count++] = (struct instance_part){calls, reader->state, state};
    instance->is_read_as_whole |= calls->read_process != NULL;
    return true;
}

/* An invalid kind counts as RING_OF_VENDORS, whose readers will report the ring as malformed. */
static enum ring_kind kind_of(const struct agent_rings *rings, const struct ring_header *header)
{
    uint32_t kind = header->kind;

    FOR_EACH_READER (reader, rings) {
        if ((uint32_t)reader->calls->ring_kind == kind)
            return reader->calls->ring_kind;
    }
    return RING_OF_VENDORS;
}

static struct instance *add_instance(struct agent_rings *rings, uint32_t number,
                                     const struct ring_header *header, int pid)
{
    struct instance *instance = calloc(1, sizeof *instance);

    if (!instance || !map_put_pointer(&rings->instances, number, 0, instance)) {
        free(instance);
        return NULL;
    }
    instance->number = number;
    instance->kind = kind_of(rings, header);
    instance->identity = (struct agent_process){
        .key = writer_new_key(rings->recording->writer),
        .created_ns = agent_clock_to_ns(&rings->clock, header->created_at),
        .pid = pid,
        .inner_pid = (int)header->pid,
        .foreign_namespace =
            header->pid_namespace == rings->pid_namespace ? 0 : header->pid_namespace,
    };
    write_process(rings, instance);
    FOR_EACH_READER (reader, rings) {
        if (reader->calls->ring_kind == instance->kind && !add_part(instance, reader))
            writer_fail_no_memory(rings->recording->writer);
    }
    return instance;
}

static void free_threads(struct ring *ring)
{
    for (size_t i = 0; i < ring->instance->part_count; i++)
        free(ring->threads[i]);
}

static bool open_threads(struct ring *ring, struct agent_thread identity)
{
    for (size_t i = 0; i < ring->instance->part_count; i++) {
        const struct instance_part *part = &ring->instance->parts[i];

        identity.process = part->state;
        identity.counts = part->state->counts;
        if ((ring->threads[i] = calloc(1, MAX(part->calls->thread_bytes, sizeof identity))))
            *ring->threads[i] = identity;
        if (!ring->threads[i] ||
            (part->calls->open_thread && !part->calls->open_thread(ring->threads[i]))) {
            free_threads(ring);
            return false;
        }
    }
    return true;
}

static bool adopt(struct agent_rings *rings, uint32_t slot)
{
    struct writer *writer = rings->recording->writer;
    struct ring_header *header = ARRAY_RESERVE(&rings->rings, rings->rings.count + 1)
                                     ? area_map_ring(rings->recording->area, slot)
                                     : NULL;

    if (!header)
        return false;

    uint32_t number = header->instance;
    uint64_t namespace = header->pid_namespace;
    int pid = (int)header->pid;
    struct agent_thread thread = {
        .key = writer_new_key(writer), (int)header->tid, header->tid, slot, header};
    bool is_stranger = namespace && namespace != rings->pid_namespace &&
                       !proc_outer_ids(namespace, &pid, &thread.tid);
    struct ring ring = {{header}, slot, map_get_pointer(&rings->instances, number, 0)};

    if (!ring.instance && (ring.instance = add_instance(rings, number, header, pid)) &&
        is_stranger) {
        ring.instance->is_stranger = true;
        rings->recording->has_strangers = true;
    }
    if (!ring.instance || !open_threads(&ring, thread))
        return false;
    if (!ring.instance->is_read_as_whole)
        write_thread(writer, thread.key, ring.instance->identity.key, thread.tid, 0);
    ring.instance->ring_count++;
    rings->rings.items[rings->rings.count++] = ring;
    return true;
}

static void adopt_new_rings(struct agent_rings *rings)
{
    struct area *area = rings->recording->area;
    uint32_t used = area->header->slots_used;

    for (uint32_t slot = 0; slot < MIN(used, area->slot_count); slot++) {
        if (rings->adopted[slot] || area->header->slot_states[slot] < SLOT_ACTIVE)
            continue;
        rings->adopted[slot] = true;
        if (adopt(rings, slot))
            continue;
        area->header->threads_without_ring++;
        area->header->slot_states[slot] = SLOT_CLOSED;
    }
}

static struct process *hold_entry(struct registry *registry, const struct instance *instance)
{
    FOR_EACH_PART (part, instance) {
        if (part->calls->hold_entry)
            return part->calls->hold_entry(part->reader, part->state);
    }
    return registry_hold(registry, instance->identity.pid, instance->identity.created_ns);
}

static void join_process(struct agent_rings *rings, struct instance *instance)
{
    struct registry *registry = &rings->recording->registry;

    if (instance->is_stranger || registry->settled_ns < instance->identity.created_ns ||
        !(instance->entry = hold_entry(registry, instance)))
        return;
    if (instance->kind == RING_OF_VENDORS)
        instance->entry->traits |= TRAIT_AGENT_CONNECTED;
    write_process(rings, instance);
    log_line("the agent connected from process %d", instance->identity.pid);
}

static int compare_numbers(const void *a, const void *b)
{
    return COMPARE((*(struct instance *const *)a)->number, (*(struct instance *const *)b)->number);
}

/*
 * Finds each instance's `entry`, oldest instance first. Without perf events, the registry relies on
 * that order to detect execs.
 */
static void join_processes(struct agent_rings *rings)
{
    ARRAY(struct instance *) waiting = {0};
    struct instance *instance;

    for (size_t position = 0; (instance = map_next_pointer(&rings->instances, &position));) {
        if (!instance->entry)
            (void)ARRAY_PUSH(&waiting, instance);
    }
    ARRAY_SORT(&waiting, compare_numbers);
    for (size_t i = 0; i < waiting.count; i++)
        join_process(rings, waiting.items[i]);
    free(waiting.items);
}

static void move_counts(const struct instance *instance, const struct instance_part *part)
{
    _Atomic int64_t *of_source = collector_counts(part->reader->run, NULL);
    _Atomic int64_t *of_process = collector_counts(part->reader->run, instance->entry);

    for (size_t i = 0; i < part->calls->count_limit; i++) {
        if (!part->state->counts[i])
            continue;
        of_source[i] += part->state->counts[i];
        if (instance->entry)
            of_process[i] += part->state->counts[i];
        part->state->counts[i] = 0;
    }
}

/* We can't tell which reader's records were skipped, so every reader counts the loss. */
static void count_malformed(const struct instance *instance)
{
    FOR_EACH_PART (part, instance) {
        part->state->counts[COUNT_MALFORMED]++;
    }
}

static void read_header(struct agent_rings *rings, struct ring *ring)
{
    ring->is_finished = ring->instance->identity.has_ended;
    if (ring->instance->is_read_as_whole)
        return;
    ring->is_finished |= rings->recording->area->header->slot_states[ring->slot] == SLOT_CLOSED;
    if (!cursor_load_head(&ring->cursor) ||
        (options_have_capture_range(rings->recording->options) &&
         cursor_skip_future(&ring->cursor, &rings->clock)))
        count_malformed(ring->instance);
    FOR_EACH_PART (part, ring->instance) {
        part->state->counts[COUNT_DROPPED] +=
            cursor_take_dropped(&ring->cursor, part->reader->source);
    }
}

/* Ends open spans, as their end records may be lost. `sources` selects readers by `source` bit. */
static void abandon_thread(const struct ring *ring, uint32_t sources)
{
    FOR_EACH_PART (part, ring->instance) {
        if ((sources >> part->reader->source & 1) && part->calls->abandon_thread)
            part->calls->abandon_thread(part->reader, thread_of(ring, part));
    }
}

/* Reads one reader's consecutive records from `next` on. Returns their size; 0 if none is read. */
static uint32_t read_run(const struct ring *ring, const struct record *next, uint64_t until)
{
    const uint8_t *bytes = ring_bytes(ring->cursor.header) + ring->cursor.tail;
    uint32_t size = MIN(cursor_run_bytes(&ring->cursor), READ_STEP_BYTES);

    if (next->kind == RECORD_GAP) {
        abandon_thread(ring, next->domain);
        return size >= sizeof *next ? sizeof *next : 0;
    }
    FOR_EACH_PART (part, ring->instance) {
        uint32_t used = part->calls->read(part->reader, thread_of(ring, part), bytes, size, until);

        if (used > 0)
            return used;
    }
    return 0;
}

static void read_until(struct agent_rings *rings, struct ring *ring, uint64_t until)
{
    struct record next;

    while (cursor_peek(&ring->cursor, &next) && next.time <= until) {
        uint32_t used = read_run(ring, &next, until);

        if (used == 0) {
            /* The target wrote over its ring. Skip to a place that is known to begin a record. */
            count_malformed(ring->instance);
            abandon_thread(ring, UINT32_MAX);
        }
        cursor_set_tail(&ring->cursor, used > 0 ? ring->cursor.tail + used : ring->cursor.head);
        rings->recording->area->header->progress++;
    }
}

/* Merges the rings by time, as one thread's capture range opens the window for all threads. */
static void read_in_time_order(struct agent_rings *rings, uint64_t until)
{
    for (;;) {
        struct ring *earliest = NULL;
        uint64_t first = until, second = until;

        for (size_t i = 0; i < rings->rings.count; i++) {
            struct record next;

            if (!cursor_peek(&rings->rings.items[i].cursor, &next) || next.time > second)
                continue;
            second = MAX(first, next.time);
            if (next.time <= first) {
                first = next.time;
                earliest = &rings->rings.items[i];
            }
        }
        if (!earliest)
            return;
        read_until(rings, earliest, second);
    }
}

static void read_whole_processes(struct agent_rings *rings, uint64_t until)
{
    struct instance *instance;

    for (size_t position = 0; (instance = map_next_pointer(&rings->instances, &position));) {
        FOR_EACH_PART (part, instance) {
            if (part->calls->read_process && instance->ring_count > 0)
                part->calls->read_process(part->reader, part->state,
                                          instance->identity.has_ended ? UINT64_MAX : until);
        }
    }
}

static void close_ring(struct agent_rings *rings, struct ring *ring)
{
    abandon_thread(ring, UINT32_MAX);
    free_threads(ring);
    rings->adopted[ring->slot] =
        !area_free_ring(rings->recording->area, ring->slot, ring->cursor.header);
    ring->instance->ring_count--;
}

static void close_instance(struct agent_rings *rings, struct instance *instance)
{
    int64_t end_ns = instance->entry ? instance->entry->end_ns : VALUE_NULL;

    end_ns = end_ns == VALUE_NULL ? clock_monotonic_ns() : end_ns;
    FOR_EACH_PART (part, instance) {
        if (part->calls->update_process)
            part->calls->update_process(part->reader, part->state, instance->entry);
        if (part->calls->close_process)
            part->calls->close_process(part->reader, part->state, instance->entry, end_ns);
        move_counts(instance, part);
        free(part->state->counts);
        free(part->state);
    }
    registry_release(&rings->recording->registry, instance->entry);
    free(instance);
}

static void update_instances(struct agent_rings *rings)
{
    ARRAY(struct instance *) done = {0};
    int64_t awaited_since_ns = INT64_MAX;
    struct instance *instance;

    join_processes(rings);
    for (size_t position = 0; (instance = map_next_pointer(&rings->instances, &position));) {
        FOR_EACH_PART (part, instance) {
            if (part->calls->update_process)
                part->calls->update_process(part->reader, part->state, instance->entry);
            if (part->state->awaited_since_ns)
                awaited_since_ns = MIN(awaited_since_ns, part->state->awaited_since_ns);
            if (instance->entry || instance->is_stranger)
                move_counts(instance, part);
        }
        if (instance->identity.has_ended && instance->ring_count == 0)
            (void)ARRAY_PUSH(&done, instance);
        instance->identity.has_ended =
            instance->is_stranger || (instance->entry && instance->entry->end_ns != VALUE_NULL);
        FOR_EACH_PART (part, instance)
            part->state->has_ended = instance->identity.has_ended;
    }
    for (size_t i = 0; i < done.count; i++) {
        map_remove(&rings->instances, done.items[i]->number, 0);
        close_instance(rings, done.items[i]);
    }
    free(done.items);
    rings->recording->awaited_since_ns = awaited_since_ns;
}

bool agent_rings_drain(struct agent_rings *rings)
{
    struct recording *recording = rings->recording;
    bool needs_order = options_have_capture_range(recording->options), expects_more = false;
    int64_t began_ns = clock_monotonic_ns();
    uint64_t now = agent_clock_now(&rings->clock);
    size_t kept = 0;

    FOR_EACH_READER (reader, rings) {
        if (reader->calls->begin_round)
            reader->calls->begin_round(reader->state);
    }
    agent_clock_update(&rings->clock);
    adopt_new_rings(rings);
    for (size_t i = 0; i < rings->rings.count; i++)
        read_header(rings, &rings->rings.items[i]);
    if (needs_order) {
        read_in_time_order(rings, now);
        recording->window.settled_ns = agent_clock_to_ns(&rings->clock, now) - PUBLISH_DELAY_NS;
    }
    read_whole_processes(rings, now);
    for (size_t i = 0; i < rings->rings.count; i++) {
        struct ring *ring = &rings->rings.items[i];

        if (!needs_order || ring->is_finished)
            read_until(rings, ring, UINT64_MAX);
        if (ring->is_finished)
            close_ring(rings, ring);
        else
            rings->rings.items[kept++] = *ring;
    }
    rings->rings.count = kept;
    update_instances(rings);
    FOR_EACH_READER (reader, rings) {
        expects_more |=
            reader->calls->end_round && reader->calls->end_round(reader->state, began_ns);
    }
    return expects_more;
}

static void flush_readers(const struct agent_rings *rings)
{
    FOR_EACH_READER (reader, rings) {
        for (enum table table = 0; table < TABLE_COUNT; table++)
            event_stream_flush(&reader->state->rows[table]);
        if (reader->calls->flush)
            reader->calls->flush(reader->state);
    }
}

void agent_rings_flush(struct agent_rings *rings)
{
    int64_t before_ns = clock_monotonic_ns() - OPEN_SPAN_NS;
    struct instance *instance;

    for (size_t i = 0; i < rings->rings.count; i++) {
        const struct ring *ring = &rings->rings.items[i];

        FOR_EACH_PART (part, ring->instance) {
            if (part->calls->announce_thread)
                part->calls->announce_thread(part->reader, thread_of(ring, part), before_ns);
        }
    }
    for (size_t position = 0; (instance = map_next_pointer(&rings->instances, &position));) {
        FOR_EACH_PART (part, instance) {
            if (part->calls->announce_process)
                part->calls->announce_process(part->reader, part->state, before_ns);
        }
    }
    flush_readers(rings);
}

void agent_rings_free(struct agent_rings *rings)
{
    struct instance *instance;

    if (!rings)
        return;
    for (size_t i = 0; i < rings->rings.count; i++)
        close_ring(rings, &rings->rings.items[i]);
    join_processes(rings);
    for (size_t position = 0; (instance = map_next_pointer(&rings->instances, &position));)
        close_instance(rings, instance);
    flush_readers(rings);
    FOR_EACH_READER (reader, rings) {
        if (reader->calls->close)
            reader->calls->close(reader->state);
        free(reader->state);
    }
    map_free(&rings->instances);
    free(rings->rings.items);
    free(rings);
}
