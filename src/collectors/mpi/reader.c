#include "collectors/mpi/reader.h"

#include "collectors/mpi/wire.h"
#include "record/rings/clock.h"

#define FUNCTION_NAME(name, role, letters) "MPI_" #name,

static const char *const function_names[] = {MPI_FUNCTIONS(FUNCTION_NAME)};

struct mpi_reader {
    struct agent_reader agent;
    uint32_t api, sent, received, names[MPI_FUNCTION_COUNT];
};

struct mpi_process {
    struct agent_process agent;
    bool has_new_rank;
    struct rank rank;
};

/* A thread's latest run of polls. The run gets a row for each function that it used. */
struct mpi_polling {
    bool is_open, is_in_window;
    bool has_changed;           /* since its rows were written */
    const struct mpi_run *live; /* the run's record in the ring, until another record is read */
    struct mpi_run run;
    int64_t start_ns, end_ns;
    int64_t keys[MPI_POLL_COUNT]; /* of the rows written while the run was still open */
};

struct mpi_thread {
    struct agent_thread agent;
    struct mpi_polling polling;
    bool is_in_call, is_in_window;
    struct mpi_record call;
    int64_t start_ns, call_key; /* `call_key` is 0 unless the call was written as unfinished */
};

static void abandon_thread(void *reader, void *state);

static int64_t known(int64_t value)
{
    return value < 0 ? VALUE_NULL : value;
}

struct call_row {
    uint32_t function;
    int64_t key, start_ns, duration_ns, polls;
    struct mpi_facts facts;
};

static void write_row(struct mpi_reader *reader, const struct mpi_thread *thread,
                      struct call_row call)
{
    if (!reader->names[call.function])
        reader->names[call.function] =
            writer_string(reader->agent.writer, function_names[call.function]);

    int64_t row[] = {
        [CALL_THREAD] = thread->agent.key,
        [CALL_START] = call.start_ns,
        [CALL_DURATION] = call.duration_ns,
        [CALL_API] = reader->api,
        [CALL_NAME] = reader->names[call.function],
        [CALL_CORRELATION] = VALUE_NULL,
        [CALL_BYTES] = known(call.facts.bytes),
        [CALL_PEER] = known(call.facts.peer),
        [CALL_COMMUNICATOR] = known(call.facts.communicator),
        [CALL_COLLECTIVE] = known(call.facts.collective),
        [CALL_COLLECTIVE_RANKS] = known(call.facts.tag),
        [CALL_POLLS] = known(call.polls),
    };

    EVENT_STREAM_ADD(&reader->agent.rows[TABLE_CALLS], call.key, row);
}

static void write_call(struct mpi_reader *reader, struct mpi_thread *thread, int64_t duration_ns)
{
    if (!thread->call_key)
        thread->agent.counts[thread->is_in_window ? MPI_COUNT_CALLS : MPI_COUNT_OUTSIDE]++;
    if (!thread->is_in_window)
        return;
    if (duration_ns == VALUE_NULL)
        thread->call_key = writer_new_key(reader->agent.writer);
    write_row(reader, thread,
              (struct call_row){thread->call.header.domain, thread->call_key, thread->start_ns,
                                duration_ns, VALUE_NULL, thread->call.facts});
}

/* Writes one row per poll function, laid end to end in time. The latest poll's row comes last. */
static void write_run(struct mpi_reader *reader, struct mpi_thread *thread, bool is_final)
{
    struct mpi_polling *polling = &thread->polling;
    const struct mpi_run *run = &polling->run;
    uint64_t length = MAX(run->ended_at - run->header.time, 1), used = 0;
    int64_t length_ns =
        MIN(MAX(value_subtract(polling->end_ns, polling->start_ns), 0), INT64_MAX / 2);
    int64_t start_ns = polling->start_ns;

    for (uint32_t i = 1; i <= MPI_POLL_COUNT; i++) {
        uint32_t function = (run->header.domain + i) % MPI_POLL_COUNT;
        int64_t *key = &polling->keys[function];

        if (run->sums[function].count == 0)
            continue;
        if (!*key)
            thread->agent.counts[polling->is_in_window ? MPI_COUNT_CALLS : MPI_COUNT_OUTSIDE]++;
        if (!polling->is_in_window)
            continue;
        if (!*key && !is_final)
            *key = writer_new_key(reader->agent.writer);
        used += MIN(run->sums[function].time, length - used);

        int64_t end_ns = value_add(polling->start_ns,
                                   (int64_t)((double)used / (double)length * (double)length_ns));

        write_row(reader, thread,
                  (struct call_row){function, *key, start_ns, value_subtract(end_ns, start_ns),
                                    (int64_t)run->sums[function].count,
                                    i == MPI_POLL_COUNT ? run->facts : MPI_NO_FACTS});
        start_ns = end_ns;
    }
    polling->has_changed = false;
}

/*
 * Stores the run's new state. Converts `ended_at` only if it changed, as converting the same value
 * later can give a slightly different time.
 */
static void update_run(struct mpi_reader *reader, struct mpi_polling *polling,
                       const struct mpi_run *run)
{
    if (run->ended_at != polling->run.ended_at)
        polling->end_ns = agent_clock_to_ns(reader->agent.clock, run->ended_at);
    polling->has_changed |= memcmp(run, &polling->run, sizeof *run) != 0;
    polling->run = *run;
}

static void read_live_run(struct mpi_reader *reader, struct mpi_thread *thread)
{
    const struct mpi_run *live = thread->polling.live;
    struct mpi_run run;

    if (!live)
        return;
    memcpy(&run, live, sizeof run);
    /* The copy is valid only if the record is still the ring's last, and so not overwritten. */
    atomic_thread_fence(memory_order_acquire);
    if ((const uint8_t *)(live + 1) ==
            (const uint8_t *)(thread->agent.ring + 1) + thread->agent.ring->head &&
        run.header.time == thread->polling.run.header.time)
        update_run(reader, &thread->polling, &run);
}

static void announce_run(struct mpi_reader *reader, struct mpi_thread *thread, int64_t before_ns)
{
    struct mpi_polling *polling = &thread->polling;

    if (!polling->is_open || polling->start_ns >= before_ns)
        return;
    read_live_run(reader, thread);
    /* Like a call, a run that began before the window opened is kept if it is still going on. */
    if (!polling->is_in_window)
        polling->is_in_window = window_first_open_from(&reader->agent.recording->window,
                                                       polling->start_ns) < polling->end_ns;
    if (polling->is_in_window && polling->has_changed)
        write_run(reader, thread, false);
}

static void handle_run(struct mpi_reader *reader, struct mpi_thread *thread,
                       const struct mpi_run *run)
{
    struct mpi_polling *polling = &thread->polling;

    if (!polling->is_open || polling->run.header.time != run->header.time) {
        int64_t start_ns = agent_clock_to_ns(reader->agent.clock, run->header.time);

        abandon_thread(reader, thread);
        *polling = (struct mpi_polling){
            .is_in_window = window_opening_before(&reader->agent.recording->window, start_ns) != 0,
            .start_ns = start_ns,
        };
    }
    update_run(reader, polling, run);
    polling->is_open = run->header.kind == RECORD_MPI_POLLING;
    if (!polling->is_open)
        write_run(reader, thread, true);
}

static void write_message(struct mpi_reader *reader, struct mpi_thread *thread,
                          const struct mpi_record *record, int64_t time_ns)
{
    int64_t row[] = {
        [MESSAGE_THREAD] = thread->agent.key,
        [MESSAGE_TIME] = time_ns,
        [MESSAGE_DIRECTION] =
            record->header.kind == RECORD_MPI_SENT ? reader->sent : reader->received,
        [MESSAGE_PEER] = known(record->facts.peer),
        [MESSAGE_TAG] = known(record->facts.tag),
        [MESSAGE_COMMUNICATOR] = known(record->facts.communicator),
        [MESSAGE_BYTES] = known(record->facts.bytes),
    };

    if (!window_opening_before(&reader->agent.recording->window, time_ns))
        return;
    thread->agent.counts[MPI_COUNT_MESSAGES]++;
    EVENT_STREAM_ADD(&reader->agent.rows[TABLE_MESSAGES], 0, row);
}

static void handle(struct mpi_reader *reader, struct mpi_thread *thread,
                   const struct mpi_record *record)
{
    int64_t time_ns = agent_clock_to_ns(reader->agent.clock, record->header.time);
    struct mpi_process *process = thread->agent.process;

    switch (record->header.kind) {
    case RECORD_MPI_BEGIN:
        /* End any call that is still open, as an error handler may have jumped out of it. */
        abandon_thread(reader, thread);
        thread->is_in_call = true;
        thread->is_in_window =
            window_opening_before(&reader->agent.recording->window, time_ns) != 0;
        thread->call = *record;
        thread->start_ns = time_ns;
        thread->call_key = 0;
        break;
    case RECORD_MPI_END:
        thread->call.facts = record->facts;
        if (thread->is_in_call)
            write_call(reader, thread, MAX(value_subtract(time_ns, thread->start_ns), 0));
        thread->is_in_call = false;
        break;
    case RECORD_MPI_STARTED:
        process->has_new_rank = true;
        process->rank = (struct rank){known(record->facts.peer), known(record->facts.bytes)};
        thread->agent.counts[MPI_COUNT_UNKNOWN_LIBRARIES] +=
            record->facts.tag == MPI_FAMILY_UNKNOWN;
        break;
    default:
        write_message(reader, thread, record, time_ns);
    }
}

static uint32_t read_records(void *context, void *state, const uint8_t *bytes, uint32_t size,
                             uint64_t until)
{
    struct mpi_reader *reader = context;
    struct mpi_thread *thread = state;
    struct mpi_record record;
    struct mpi_run run;
    uint32_t used = 0;

    /* Add these strings only at the first record, so that a report without MPI lacks them. */
    if (!reader->api) {
        reader->api = writer_string(reader->agent.writer, API_MPI);
        reader->sent = writer_string(reader->agent.writer, "sent");
        reader->received = writer_string(reader->agent.writer, "received");
    }
    while (size - used >= sizeof record) {
        /* Copied, as the target could change it between a check and a use. */
        memcpy(&record, bytes + used, sizeof record);

        bool is_run = record.header.kind >= RECORD_MPI_POLLING;

        if (record.header.kind < RECORD_MPI_BEGIN || record.header.kind > RECORD_MPI_POLLED ||
            record.header.domain >= MPI_FUNCTION_COUNT || record.header.time > until ||
            (is_run && size - used < sizeof run))
            break;
        thread->polling.live = NULL;
        if (is_run) {
            memcpy(&run, bytes + used, sizeof run);
            handle_run(reader, thread, &run);
            if (thread->polling.is_open)
                thread->polling.live = (const void *)(bytes + used);
        } else {
            handle(reader, thread, &record);
        }
        used += (uint32_t)(is_run ? sizeof run : sizeof record);
    }
    return used;
}

/* Writes the thread's open call as unfinished, and its open run of polls as far as it has come. */
static void announce_thread(void *context, void *state, int64_t before_ns)
{
    struct mpi_reader *reader = context;
    struct mpi_thread *thread = state;

    announce_run(reader, thread, before_ns);
    /* Keep a call from before the window opened if it is still running: the job may be stuck. */
    if (thread->is_in_call && !thread->is_in_window)
        thread->is_in_window =
            window_first_open_from(&reader->agent.recording->window, thread->start_ns) < before_ns;
    if (thread->is_in_call && thread->is_in_window && !thread->call_key &&
        thread->start_ns < before_ns)
        write_call(reader, thread, VALUE_NULL);
}

static void abandon_thread(void *reader, void *state)
{
    announce_thread(reader, state, INT64_MAX);
    ((struct mpi_thread *)state)->is_in_call = false;
}

static void update_process(void *context, void *state, struct process *entry)
{
    struct mpi_reader *reader = context;
    struct mpi_process *process = state;

    /* MPI calls a lone program rank 0 of 1, but such a program is not a rank in the report. */
    if (entry && process->has_new_rank && process->rank.count > 1)
        registry_set_rank(&reader->agent.recording->registry, entry, process->rank);
    process->has_new_rank &= !entry;
}

const struct ring_reader mpi_reader = {
    .ring_kind = OWN_RING_KIND(FROM_MPI),
    .source = FROM_MPI,
    .count_limit = MPI_COUNT_LIMIT,
    .reader_bytes = sizeof(struct mpi_reader),
    .process_bytes = sizeof(struct mpi_process),
    .thread_bytes = sizeof(struct mpi_thread),
    .read = read_records,
    .update_process = update_process,
    .announce_thread = announce_thread,
    .abandon_thread = abandon_thread,
};
