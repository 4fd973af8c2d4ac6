#include "collectors/common/device/process.h"

#include "base/demangle.h"
#include "os/clock.h"

/* How long a kernel or transfer waits for the RECORD_DEVICE that describes its device. */
#define DEVICE_PATIENCE_NS (2 * NS_PER_SECOND)

enum { MAX_WAITING_EVENTS = 1 << 16 };

static bool open_reader(void *state)
{
    static const char *const works[WORK_KIND_COUNT] = {NULL,  "h2d", "d2h", "d2d",
                                                       "h2h", "p2p", "set", "other"};
    static const char *const waits[WAIT_KIND_COUNT] = {"device", "stream", "event", "stream_wait"};
    struct device_reader *reader = state;
    struct writer *writer = reader->agent.writer;

    reader->api = ((const struct device_collector *)reader->agent.run->state)->api;
    reader->agent.source = DEVICE_API_SOURCE(reader->api->first_api);
    reader->memory_names[HOST_PAGEABLE] = writer_string(writer, MEMORY_PAGEABLE);
    reader->memory_names[HOST_PINNED] = writer_string(writer, MEMORY_PINNED);
    for (size_t i = 0; i < APIS_PER_COLLECTOR; i++)
        reader->api_names[i] = writer_string(writer, reader->api->api_names[i]);
    for (size_t i = 0; i < WORK_KIND_COUNT; i++)
        reader->work_names[i] = writer_string(writer, works[i]);
    for (size_t i = 0; i < WAIT_KIND_COUNT; i++)
        reader->wait_names[i] = writer_string(writer, waits[i]);
    return true;
}

static void close_reader(void *context)
{
    name_cache_free(&((struct device_reader *)context)->names);
}

static uint32_t name_id(struct device_reader *reader, const char *text, size_t size)
{
    struct writer *writer = reader->agent.writer;
    uint32_t *known = size > 0 ? name_cache_find(&reader->names, text, size) : NULL;
    struct buffer mangled = {0}, readable = {0};

    if (!known || *known)
        return known ? *known : writer_bytes(writer, text, size);
    buffer_add(&mangled, text, size);
    demangle_add(&readable, buffer_text(&mangled));
    *known = readable.size ? writer_string(writer, buffer_text(&readable))
                           : writer_bytes(writer, text, size);
    buffer_free(&mangled);
    buffer_free(&readable);
    return *known;
}

static void add_note(struct device_process *process, uint64_t severity, const char *text,
                     size_t size)
{
    struct device_notes *notes =
        &((struct device_collector *)process->reader->agent.run->state)->notes;
    struct device_note note = {severity == NOTE_NO_COUNTERS
                                   ? NOTE_PARTIAL
                                   : (int)(severity > NOTE_RECORDS_LOST ? NOTE_FAILED : severity)};
    struct buffer raw = {0}, printable = {0};
    int index = 0;

    process->agent.counts[COUNT_COUNTER_FAILURES] += severity == NOTE_NO_COUNTERS;
    /* Keep only printable characters, as the note may be shown on a terminal. */
    buffer_add(&raw, text, size);
    text_add_printable(&printable, buffer_text(&raw));
    memcpy(note.text, buffer_text(&printable), MIN(printable.size, sizeof note.text - 1));
    while (index < notes->count && memcmp(&notes->all[index], &note, sizeof note) != 0)
        index++;
    if (index == notes->count && index < MAX_DEVICE_NOTES) {
        notes->all[index] = note;
        notes->count++;
    }
    if (index < MAX_DEVICE_NOTES)
        process->notes |= UINT64_C(1) << index;
    else if (severity != NOTE_WORKS)
        process->agent.counts[COUNT_DROPPED]++;
    buffer_free(&raw);
    buffer_free(&printable);
}

static void set_capturing(struct device_process *process, bool is_capturing, int64_t time_ns)
{
    struct recording *recording = process->reader->agent.recording;

    if (recording->options->captures_by_calls && is_capturing != process->is_capturing)
        (is_capturing ? window_enter_range : window_leave_range)(&recording->window, time_ns);
    process->is_capturing = is_capturing;
}

static void note_backlog(struct device_process *process, const struct wire_backlog *backlog)
{
    process->agent.counts[COUNT_DROPPED_BY_CUPTI] += (int64_t)MIN(backlog->dropped, UINT32_MAX);
    if (backlog->serial > process->backlog_serial) {
        process->backlog_serial = backlog->serial;
        process->held_since_ns = MAX(backlog->held_since_ns, 0);
    }
}

static int32_t device_in(const struct device_event *event)
{
    switch (event->kind) {
    case RECORD_WORK:
    case RECORD_LAUNCH:
        return event->as.work.device;
    case RECORD_SYNC:
        return event->as.sync.device;
    case RECORD_MEMORY:
        return event->as.memory.device;
    case RECORD_DEVICE:
        return event->as.device.device;
    default:
        return WIRE_UNKNOWN;
    }
}

static bool is_well_formed(const struct device_event *event)
{
    int32_t lowest_device = event->kind == RECORD_DEVICE ? 0 : WIRE_UNKNOWN;
    bool is_work = event->kind == RECORD_WORK || event->kind == RECORD_LAUNCH;

    return device_in(event) >= lowest_device && device_in(event) < MAX_PROCESS_DEVICES &&
           (!is_work || (event->as.work.kind < WORK_KIND_COUNT &&
                         event->as.work.host_memory < HOST_MEMORY_COUNT)) &&
           (event->kind != RECORD_PAUSE ||
            (event->as.pause.start_ns > 0 && event->as.pause.end_ns >= 0)) &&
           (event->kind != RECORD_MEASURING || event->as.measuring.outcome < MEASURING_COUNT) &&
           (event->kind != RECORD_SYNC || event->as.sync.kind < WAIT_KIND_COUNT);
}

static bool knows_device(const struct device_process *process, const struct device_event *event)
{
    return device_in(event) == WIRE_UNKNOWN || process->devices[device_in(event)].is_known;
}

static void add_on_device(struct device_process *process, const struct device_event *event)
{
    if (event->kind == RECORD_WORK)
        work_add_finished(process, event);
    else if (event->kind == RECORD_LAUNCH)
        launches_add(process, event);
    else if (event->kind == RECORD_SYNC)
        work_add_sync(process, event);
    else
        memory_add(process, event);
}

/* Adds the waiting events whose device is now known, and any from before `give_up_ns`. */
static void add_waiting(struct device_process *process, int64_t give_up_ns)
{
    size_t kept = 0;

    for (size_t i = 0; i < process->waiting.count; i++) {
        const struct device_event *event = &process->waiting.items[i];

        if (!knows_device(process, event) && event->time_ns <= give_up_ns)
            identity_assume(process, device_in(event));
        if (knows_device(process, event))
            add_on_device(process, event);
        else
            process->waiting.items[kept++] = *event;
    }
    process->waiting.count = kept;
}

static void add_or_wait(struct device_process *process, const struct device_event *event)
{
    if (knows_device(process, event))
        add_on_device(process, event);
    else if (!ARRAY_PUSH(&process->waiting, *event))
        process->agent.counts[COUNT_DROPPED]++;
    else if (process->waiting.count == MAX_WAITING_EVENTS)
        add_waiting(process, INT64_MAX);
}

static void take_times_of_call(const struct device_process *process, struct device_event *event,
                               const struct device_thread *thread)
{
    if (event->kind == RECORD_LAUNCH) {
        event->as.work.start_ns = thread->last_start_ns;
        event->as.work.end_ns = thread->last_end_ns;
    } else if (event->kind == RECORD_SYNC && !process->reader->api->sends_finished_calls) {
        event->as.sync.start_ns = thread->last_start_ns;
        event->as.sync.end_ns = thread->last_end_ns;
    }
}

/* Whether the record proves that tracing works. A failed or paused process sends records too. */
static bool shows_work(const struct device_event *event)
{
    if (event->kind == RECORD_NOTE)
        return event->as.note.severity == NOTE_WORKS;
    return event->kind != RECORD_PAUSE && event->kind != RECORD_BACKLOG &&
           event->kind != RECORD_CALLS_UNWATCHED;
}

static void handle(struct device_process *process, struct device_thread *thread,
                   struct device_event *event, const char *text, size_t size)
{
    /* Any sign of work counts the process, as a forked child never sends NOTE_WORKS. */
    process->agent.counts[COUNT_PROCESSES] += !process->is_working && shows_work(event);
    process->is_working |= shows_work(event);
    if (event->kind != RECORD_NOTE && event->kind != RECORD_DEVICE && event->kind != RECORD_METRIC)
        event->name = name_id(process->reader, text, size);
    switch (event->kind) {
    case RECORD_CALL_BEGIN:
        calls_begin(process, thread, event);
        break;
    case RECORD_CALL_END:
        calls_end(process, thread, event->time_ns);
        break;
    case RECORD_CALL:
        calls_add_finished(process, event);
        break;
    case RECORD_COMPLETION:
        launches_add(process, event);
        break;
    case RECORD_DEVICE:
        identity_learn(process, &event->as.device, text, size);
        add_waiting(process, INT64_MIN);
        break;
    case RECORD_CAPTURE_BEGIN:
    case RECORD_CAPTURE_END:
        set_capturing(process, event->kind == RECORD_CAPTURE_BEGIN, event->time_ns);
        break;
    case RECORD_BACKLOG:
        note_backlog(process, &event->as.backlog);
        break;
    case RECORD_PAUSE:
        pauses_add(process, &event->as.pause);
        break;
    case RECORD_CALLS_UNWATCHED:
        process->unwatched_since_ns = MAX(process->unwatched_since_ns, event->time_ns);
        break;
    case RECORD_NOTE:
        add_note(process, event->as.note.severity, text, size);
        break;
    case RECORD_METRIC:
        metrics_add(process, event, text, size);
        break;
    case RECORD_MEASURING:
        metrics_count(process, (enum measuring)event->as.measuring.outcome);
        break;
    default:
        take_times_of_call(process, event, thread);
        add_or_wait(process, event);
    }
}

static uint32_t read_records(void *context, void *state, const uint8_t *bytes, uint32_t size,
                             uint64_t until)
{
    struct device_reader *reader = context;
    struct device_thread *thread = state;
    struct device_process *process = thread->agent.process;
    uint32_t used = 0;

    while (size - used >= sizeof(struct record)) {
        struct device_event event;
        struct record record;

        /* Copied, as the target could change it between a check and a use. */
        memcpy(&record, bytes + used, sizeof record);

        uint32_t api = record.domain - reader->api->first_api;

        if (record.kind < RECORD_CALL_BEGIN || record.kind >= RECORD_KIND_LIMIT ||
            api >= APIS_PER_COLLECTOR || !reader->api->api_names[api] || record.time > until ||
            device_record_size(record.kind, record.name_bytes) > size - used)
            break;

        const uint8_t *payload = bytes + used + sizeof record;

        event.kind = record.kind;
        event.api = record.domain;
        event.time_ns = MAX(agent_clock_to_ns(reader->agent.clock, record.time), 1);
        memcpy(&event.as, payload, device_payload_size(record.kind));
        process->reader = reader;
        reader->has_records = true;
        if (!is_well_formed(&event))
            break;
        handle(process, thread, &event, (const char *)payload + device_payload_size(record.kind),
               record.name_bytes);
        used += device_record_size(record.kind, record.name_bytes);
    }
    return used;
}

static void update_process(void *reader, void *state, struct process *entry)
{
    const struct collector_run *run = ((struct agent_reader *)reader)->run;
    struct device_process *process = state;
    int64_t held_ns = process->held_since_ns,
            launched_ns = process->launches.count > 0 ? process->launches_since_ns : 0;

    process->agent.awaited_since_ns =
        held_ns && launched_ns ? MIN(held_ns, launched_ns) : MAX(held_ns, launched_ns);
    /* If the process never used this API, its malformed records are not this collector's loss. */
    if (!process->reader)
        process->agent.counts[COUNT_MALFORMED] = 0;
    collector_counts(run, NULL)[FACT_NOTES] |= (int64_t)process->notes;
    if (entry && process->reader) {
        collector_counts(run, entry)[FACT_NOTES] |= (int64_t)process->notes;
        collector_counts(run, entry)[FACT_HELD_SINCE_NS] = process->held_since_ns;
    }
}

/* Tells the agents whether the capture window is open, so that they replay no kernel outside it. */
static bool end_round(void *state, int64_t began_ns)
{
    struct device_reader *reader = state;
    struct counter_orders *orders = &reader->agent.recording->area->header->counters;

    orders->window_is_open = reader->agent.recording->window.in_range;
    orders->window_known_ns = began_ns;
    if (reader->has_records)
        pauses_write_window(reader);
    return false;
}

static void announce_thread(void *reader, void *state, int64_t before_ns)
{
    struct device_thread *thread = state;

    (void)reader;
    /* Wait until the ring is empty, as an unread record may show that an open call has ended. */
    if (thread->agent.ring->head == thread->agent.ring->tail)
        calls_announce(thread, before_ns);
}

static void announce_process(void *reader, void *state, int64_t before_ns)
{
    struct device_process *process = state;

    (void)reader;
    if (!process->reader)
        return;
    add_waiting(process, before_ns - DEVICE_PATIENCE_NS);
    launches_announce(process, before_ns);
    memory_write(process, before_ns);
    pauses_write(process, before_ns, false);
}

static void abandon_thread(void *reader, void *state)
{
    (void)reader;
    calls_announce(state, INT64_MAX);
    ((struct device_thread *)state)->depth = 0;
}

static void abandon_process(struct device_process *process, int64_t end_ns)
{
    add_waiting(process, INT64_MAX);
    launches_abandon(process);
    memory_apply(process, INT64_MAX);
    memory_write(process, end_ns);
    pauses_write(process, end_ns, true);
    set_capturing(process, false, process->reader->agent.clock->latest.monotonic_ns);

    int64_t lost_ns =
        MIN(end_ns, process->reader->agent.recording->window.latest_ns) - process->held_since_ns;

    if (process->held_since_ns && lost_ns > 0) {
        process->agent.counts[COUNT_CUT]++;
        process->agent.counts[COUNT_HELD_BACK] += lost_ns > HELD_BACK_NS;
        process->agent.counts[COUNT_LOST_NS] += lost_ns;
    }
    process->held_since_ns = 0;
}

static void close_process(void *reader, void *state, struct process *entry, int64_t end_ns)
{
    struct device_process *process = state;

    if (process->reader)
        abandon_process(process, end_ns);
    update_process(reader, process, entry);
    free(process->waiting.items);
    free(process->pauses.waiting.items);
    free(process->memory_changes.items);
    map_free(&process->thread_keys);
    map_free(&process->announced_calls);
    map_free(&process->allocations);
}

const struct ring_reader device_reader = {
    .ring_kind = RING_OF_VENDORS,
    .count_limit = DEVICE_COUNT_LIMIT,
    .reader_bytes = sizeof(struct device_reader),
    .process_bytes = sizeof(struct device_process),
    .thread_bytes = sizeof(struct device_thread),
    .open = open_reader,
    .open_thread = calls_open_thread,
    .read = read_records,
    .update_process = update_process,
    .end_round = end_round,
    .announce_thread = announce_thread,
    .announce_process = announce_process,
    .abandon_thread = abandon_thread,
    .close_process = close_process,
    .close = close_reader,
};
