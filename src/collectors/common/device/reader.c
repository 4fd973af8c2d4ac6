#include "collectors/common/device/user.h"

#include "base/demangle.h"
#include "os/clock.h"

/* How long work waits for the record that says what its device is. */
#define DEVICE_PATIENCE_NS (2 * NS_PER_SECOND)

enum { MAX_WAITING_EVENTS = 1 << 16 };

bool device_reader_open(void *state, const struct collector_run *run,
                        const struct agent_clock *clock)
{
    static const char *const works[WORK_KIND_COUNT] = {NULL,  "h2d", "d2h", "d2d",
                                                       "h2h", "p2p", "set", "other"};
    static const char *const waits[WAIT_KIND_COUNT] = {"device", "stream", "event", "stream_wait"};
    struct device_reader *reader = state;
    struct recording *recording = run->recording;
    struct writer *writer = recording->writer;

    *reader = (struct device_reader){
        .run = run,
        .api = ((const struct device_collector *)run->state)->api,
        .recording = recording,
        .clock = clock,
        .calls = {writer, TABLE_CALLS},
        .kernels = {writer, TABLE_KERNELS},
        .transfers = {writer, TABLE_TRANSFERS},
        .syncs = {writer, TABLE_SYNCS},
        .counters = {writer, TABLE_COUNTERS},
        .metrics = {writer, TABLE_KERNEL_METRICS},
        .memory_names = {[HOST_PAGEABLE] = writer_string(writer, MEMORY_PAGEABLE),
                         [HOST_PINNED] = writer_string(writer, MEMORY_PINNED)},
    };
    for (size_t i = 0; i < APIS_PER_COLLECTOR; i++)
        reader->api_names[i] = writer_string(writer, reader->api->api_names[i]);
    for (size_t i = 0; i < WORK_KIND_COUNT; i++)
        reader->work_names[i] = writer_string(writer, works[i]);
    for (size_t i = 0; i < WAIT_KIND_COUNT; i++)
        reader->wait_names[i] = writer_string(writer, waits[i]);
    return true;
}

bool device_open_process(void *state, const struct agent_process *identity, int64_t *counts)
{
    *(struct device_process *)state =
        (struct device_process){identity->key, identity->created_ns, identity->inner_pid,
                                identity->foreign_namespace, counts};
    return true;
}

bool device_open_thread(void *state, void *process, const struct agent_thread *identity)
{
    *(struct device_thread *)state = (struct device_thread){process, identity->key, identity->ring};
    calls_learn_thread(state, identity->inner_tid);
    return true;
}

void device_reader_flush(void *context)
{
    struct device_reader *reader = context;

    event_stream_flush(&reader->calls);
    event_stream_flush(&reader->kernels);
    event_stream_flush(&reader->transfers);
    event_stream_flush(&reader->syncs);
    event_stream_flush(&reader->counters);
    event_stream_flush(&reader->metrics);
}

void device_reader_close(void *context)
{
    name_cache_free(&((struct device_reader *)context)->names);
}

static uint32_t name_id(struct device_reader *reader, const char *text, size_t size)
{
    struct writer *writer = reader->recording->writer;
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

static struct device_user *user_of(struct device_reader *reader, struct device_process *process)
{
    struct device_user **user = &process->user;

    if (*user)
        return *user;
    *user = calloc(1, sizeof **user);
    if (!*user) {
        writer_fail_no_memory(reader->recording->writer);
        return NULL;
    }
    reader->has_users = true;
    (*user)->reader = reader;
    (*user)->process = process;
    (*user)->counts = process->counts;
    return *user;
}

static void add_note(struct device_user *user, uint64_t severity, const char *text, size_t size)
{
    struct device_notes *notes = &((struct device_collector *)user->reader->run->state)->notes;
    struct device_note note = {severity == NOTE_NO_COUNTERS
                                   ? NOTE_PARTIAL
                                   : (int)(severity > NOTE_ENDED ? NOTE_FAILED : severity)};
    struct buffer raw = {0}, printable = {0};
    int index = 0;

    user->counts[COUNT_COUNTER_FAILURES] += severity == NOTE_NO_COUNTERS;
    /* The note may be shown on a terminal. */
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
        user->notes |= UINT64_C(1) << index;
    else if (severity != NOTE_WORKS)
        user->counts[COUNT_DROPPED]++;
    buffer_free(&raw);
    buffer_free(&printable);
}

static void set_capturing(struct device_user *user, bool is_capturing, int64_t time_ns)
{
    struct recording *recording = user->reader->recording;

    if (recording->options->captures_by_calls && is_capturing != user->is_capturing)
        (is_capturing ? window_enter_range : window_leave_range)(&recording->window, time_ns);
    user->is_capturing = is_capturing;
}

static void note_backlog(struct device_user *user, const struct wire_backlog *backlog)
{
    user->counts[COUNT_DROPPED_BY_CUPTI] += (int64_t)MIN(backlog->dropped, UINT32_MAX);
    if (backlog->serial > user->backlog_serial) {
        user->backlog_serial = backlog->serial;
        user->held_since_ns = MAX(backlog->held_since_ns, 0);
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

static bool knows_device(const struct device_user *user, const struct device_event *event)
{
    return device_in(event) == WIRE_UNKNOWN || user->devices[device_in(event)].is_known;
}

static void add_on_device(struct device_user *user, const struct device_event *event)
{
    if (event->kind == RECORD_WORK)
        work_add_finished(user, event);
    else if (event->kind == RECORD_LAUNCH)
        launches_add(user, event);
    else if (event->kind == RECORD_SYNC)
        work_add_sync(user, event);
    else
        memory_add(user, event);
}

/*
 * Adds the waiting events whose device is now known. Events from before `give_up_ns` wait no
 * longer.
 */
static void add_waiting(struct device_user *user, int64_t give_up_ns)
{
    size_t kept = 0;

    for (size_t i = 0; i < user->waiting.count; i++) {
        const struct device_event *event = &user->waiting.items[i];

        if (!knows_device(user, event) && event->time_ns <= give_up_ns)
            identity_assume(user, device_in(event));
        if (knows_device(user, event))
            add_on_device(user, event);
        else
            user->waiting.items[kept++] = *event;
    }
    user->waiting.count = kept;
}

static void add_or_wait(struct device_user *user, const struct device_event *event)
{
    if (knows_device(user, event))
        add_on_device(user, event);
    else if (!ARRAY_PUSH(&user->waiting, *event))
        user->counts[COUNT_DROPPED]++;
    else if (user->waiting.count == MAX_WAITING_EVENTS)
        add_waiting(user, INT64_MAX);
}

static void take_times_of_call(const struct device_user *user, struct device_event *event,
                               const struct device_thread *thread)
{
    if (event->kind == RECORD_LAUNCH) {
        event->as.work.start_ns = thread->last_start_ns;
        event->as.work.end_ns = thread->last_end_ns;
    } else if (event->kind == RECORD_SYNC && !user->reader->api->sends_finished_calls) {
        event->as.sync.start_ns = thread->last_start_ns;
        event->as.sync.end_ns = thread->last_end_ns;
    }
}

/*
 * Whether the record shows that tracing works. The other kinds also come from a process in which
 * tracing fails or is paused throughout.
 */
static bool shows_work(const struct device_event *event)
{
    if (event->kind == RECORD_NOTE)
        return event->as.note.severity == NOTE_WORKS;
    return event->kind != RECORD_PAUSE && event->kind != RECORD_BACKLOG &&
           event->kind != RECORD_CALLS_UNWATCHED;
}

static void handle(struct device_user *user, struct device_thread *thread,
                   struct device_event *event, const char *text, size_t size)
{
    /* Any such record counts the process, as a forked child sends no NOTE_WORKS of its own. */
    user->counts[COUNT_PROCESSES] += !user->is_working && shows_work(event);
    user->is_working |= shows_work(event);
    if (event->kind != RECORD_NOTE && event->kind != RECORD_DEVICE && event->kind != RECORD_METRIC)
        event->name = name_id(user->reader, text, size);
    switch (event->kind) {
    case RECORD_CALL_BEGIN:
        calls_begin(user, thread, event);
        break;
    case RECORD_CALL_END:
        calls_end(thread, event->time_ns);
        break;
    case RECORD_CALL:
        calls_add_finished(user, event);
        break;
    case RECORD_COMPLETION:
        launches_add(user, event);
        break;
    case RECORD_DEVICE:
        identity_learn(user, &event->as.device, text, size);
        add_waiting(user, INT64_MIN);
        break;
    case RECORD_CAPTURE_BEGIN:
    case RECORD_CAPTURE_END:
        set_capturing(user, event->kind == RECORD_CAPTURE_BEGIN, event->time_ns);
        break;
    case RECORD_BACKLOG:
        note_backlog(user, &event->as.backlog);
        break;
    case RECORD_PAUSE:
        pauses_add(user, &event->as.pause);
        break;
    case RECORD_CALLS_UNWATCHED:
        user->unwatched_since_ns = MAX(user->unwatched_since_ns, event->time_ns);
        break;
    case RECORD_NOTE:
        add_note(user, event->as.note.severity, text, size);
        break;
    case RECORD_METRIC:
        metrics_add(user, event, text, size);
        break;
    case RECORD_MEASURING:
        metrics_count(user, (enum measuring)event->as.measuring.outcome);
        break;
    default:
        take_times_of_call(user, event, thread);
        add_or_wait(user, event);
    }
}

static bool is_own_api(const struct device_api_facts *facts, uint32_t api)
{
    return api - facts->first_api < APIS_PER_COLLECTOR && facts->api_names[api - facts->first_api];
}

uint32_t device_read(void *context, void *state, const uint8_t *bytes, uint32_t size,
                     uint64_t until)
{
    struct device_reader *reader = context;
    struct device_thread *thread = state;
    uint32_t used = 0;

    while (size - used >= sizeof(struct record)) {
        struct device_event event;
        struct record record;

        /* Copied, as the target could change it between a check and a use. */
        memcpy(&record, bytes + used, sizeof record);
        if (record.kind < RECORD_CALL_BEGIN || record.kind >= RECORD_KIND_LIMIT ||
            !is_own_api(reader->api, record.domain) || record.time > until ||
            device_record_size(record.kind, record.name_bytes) > size - used)
            break;

        const uint8_t *payload = bytes + used + sizeof record;

        event.kind = record.kind;
        event.api = record.domain;
        event.time_ns = MAX(agent_clock_to_ns(reader->clock, record.time), 1);
        memcpy(&event.as, payload, device_payload_size(record.kind));

        struct device_user *user = user_of(reader, thread->process);

        if (!user || !is_well_formed(&event))
            break;
        handle(user, thread, &event, (const char *)payload + device_payload_size(record.kind),
               record.name_bytes);
        used += device_record_size(record.kind, record.name_bytes);
    }
    return used;
}

void device_update_process(void *context, void *state, struct process *entry)
{
    const struct device_reader *reader = context;
    const struct device_process *process = state;

    /* An overwritten ring is no loss to an API that the process never used. */
    if (!process->user) {
        process->counts[COUNT_MALFORMED] = 0;
        return;
    }
    collector_counts(reader->run, NULL)[FACT_NOTES] |= (int64_t)process->user->notes;
    if (entry) {
        collector_counts(reader->run, entry)[FACT_NOTES] |= (int64_t)process->user->notes;
        collector_counts(reader->run, entry)[FACT_HELD_SINCE_NS] = process->user->held_since_ns;
    }
}

int64_t device_awaited_since(const void *state)
{
    const struct device_user *user = ((const struct device_process *)state)->user;

    return MIN(user && user->held_since_ns ? user->held_since_ns : INT64_MAX,
               user && user->launches.count > 0 ? user->launches_since_ns : INT64_MAX);
}

void device_announce_thread(void *reader, void *state, int64_t before_ns)
{
    struct device_thread *thread = state;

    (void)reader;
    /* If a call's end is still unread, the driver may have sent the finished call already. */
    if (thread->ring->head == thread->ring->tail)
        calls_announce(thread, before_ns);
}

void device_announce_process(void *reader, void *state, int64_t before_ns)
{
    struct device_user *user = ((struct device_process *)state)->user;

    (void)reader;
    if (!user)
        return;
    add_waiting(user, before_ns - DEVICE_PATIENCE_NS);
    launches_announce(user, before_ns);
    memory_write(user, before_ns);
    pauses_write(user, before_ns, false);
}

void device_abandon_thread(void *reader, void *state)
{
    (void)reader;
    calls_announce(state, INT64_MAX);
    ((struct device_thread *)state)->depth = 0;
}

static void abandon_user(struct device_user *user, int64_t end_ns)
{
    add_waiting(user, INT64_MAX);
    launches_abandon(user);
    memory_write_all(user, end_ns);
    pauses_write(user, end_ns, true);
    set_capturing(user, false, user->reader->clock->latest.monotonic_ns);

    int64_t lost_ns = MIN(end_ns, user->reader->recording->window.latest_ns) - user->held_since_ns;

    if (user->held_since_ns && lost_ns > 0) {
        user->counts[COUNT_CUT]++;
        user->counts[COUNT_HELD_BACK] += lost_ns > HELD_BACK_NS;
        user->counts[COUNT_LOST_NS] += lost_ns;
    }
    user->held_since_ns = 0;
}

static void free_user(struct device_user *user)
{
    free(user->waiting.items);
    free(user->pauses.waiting.items);
    free(user->memory_changes.items);
    map_free(&user->announced_calls);
    map_free(&user->allocations);
    free(user);
}

void device_close_process(void *reader, void *state, struct process *entry, int64_t end_ns)
{
    struct device_process *process = state;

    if (process->user)
        abandon_user(process->user, end_ns);
    device_update_process(reader, process, entry);
    if (process->user)
        free_user(process->user);
    map_free(&process->thread_keys);
}
