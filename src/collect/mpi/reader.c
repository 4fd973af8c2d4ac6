#include "collect/mpi/reader.h"

#define FUNCTION_NAME(name, role, letters) "MPI_" #name,

static const char *const function_names[] = {MPI_FUNCTIONS(FUNCTION_NAME)};

/* Most reports have no MPI, and are spared its names. */
static void prepare(struct mpi_reader *reader)
{
    struct writer *writer = reader->recording->writer;

    reader->calls = (struct event_stream){writer, TABLE_CALLS};
    reader->messages = (struct event_stream){writer, TABLE_MESSAGES};
    reader->api = writer_string(writer, API_MPI);
    reader->sent = writer_string(writer, "sent");
    reader->received = writer_string(writer, "received");
}

static int64_t known(int64_t value)
{
    return value < 0 ? VALUE_NULL : value;
}

static void write_call(struct mpi_reader *reader, struct mpi_thread *thread, int64_t duration_ns)
{
    const struct mpi_facts *facts = &thread->call.facts;
    uint32_t function = thread->call.header.domain;

    if (!thread->call_key)
        thread->process->counts[thread->is_in_window ? MPI_COUNT_CALLS : MPI_COUNT_OUTSIDE]++;
    if (!thread->is_in_window)
        return;
    if (!reader->names[function])
        reader->names[function] =
            writer_string(reader->recording->writer, function_names[function]);
    if (duration_ns == VALUE_NULL)
        thread->call_key = writer_new_key(reader->recording->writer);

    int64_t row[] = {
        [CALL_THREAD] = thread->key,
        [CALL_START] = thread->start_ns,
        [CALL_DURATION] = duration_ns,
        [CALL_API] = reader->api,
        [CALL_NAME] = reader->names[function],
        [CALL_CORRELATION] = VALUE_NULL,
        [CALL_BYTES] = known(facts->bytes),
        [CALL_PEER] = known(facts->peer),
        [CALL_COMMUNICATOR] = known(facts->communicator),
        [CALL_COLLECTIVE] = known(facts->collective),
        [CALL_COLLECTIVE_RANKS] = known(facts->tag),
    };

    EVENT_STREAM_ADD(&reader->calls, thread->call_key, row);
}

static void write_message(struct mpi_reader *reader, struct mpi_thread *thread,
                          const struct mpi_record *record, int64_t time_ns)
{
    int64_t row[] = {
        [MESSAGE_THREAD] = thread->key,
        [MESSAGE_TIME] = time_ns,
        [MESSAGE_DIRECTION] =
            record->header.kind == RECORD_MPI_SENT ? reader->sent : reader->received,
        [MESSAGE_PEER] = known(record->facts.peer),
        [MESSAGE_TAG] = known(record->facts.tag),
        [MESSAGE_COMMUNICATOR] = known(record->facts.communicator),
        [MESSAGE_BYTES] = known(record->facts.bytes),
    };

    if (!window_opening_before(&reader->recording->window, time_ns))
        return;
    thread->process->counts[MPI_COUNT_MESSAGES]++;
    EVENT_STREAM_ADD(&reader->messages, 0, row);
}

static void handle(struct mpi_reader *reader, struct mpi_thread *thread,
                   const struct mpi_record *record)
{
    int64_t time_ns = agent_clock_to_ns(reader->clock, record->header.time);
    struct mpi_process *process = thread->process;

    switch (record->header.kind) {
    case RECORD_MPI_BEGIN:
        /* An error handler may have jumped out of the last one. */
        mpi_abandon_thread(reader, thread);
        thread->is_in_call = true;
        thread->is_in_window = window_opening_before(&reader->recording->window, time_ns) != 0;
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
        process->counts[MPI_COUNT_UNKNOWN_LIBRARIES] += record->facts.tag == MPI_FAMILY_UNKNOWN;
        break;
    default:
        write_message(reader, thread, record, time_ns);
    }
}

uint32_t mpi_read(struct mpi_reader *reader, struct mpi_thread *thread, const uint8_t *bytes,
                  uint32_t size, uint64_t until)
{
    struct mpi_record record;
    uint32_t used = 0;

    if (!reader->api)
        prepare(reader);
    for (; size - used >= sizeof record; used += sizeof record) {
        /* Copied, as the target could change it between a check and a use. */
        memcpy(&record, bytes + used, sizeof record);
        if (record.header.kind < RECORD_MPI_BEGIN || record.header.kind > RECORD_MPI_STARTED ||
            record.header.domain >= MPI_FUNCTION_COUNT || record.header.time > until)
            break;
        handle(reader, thread, &record);
    }
    return used;
}

void mpi_announce_thread(struct mpi_reader *reader, struct mpi_thread *thread, int64_t before_ns)
{
    /* A job that was stuck before the window opened is stuck in this call. */
    if (thread->is_in_call && !thread->is_in_window)
        thread->is_in_window =
            window_first_open_from(&reader->recording->window, thread->start_ns) < before_ns;
    if (thread->is_in_call && thread->is_in_window && !thread->call_key &&
        thread->start_ns < before_ns)
        write_call(reader, thread, VALUE_NULL);
}

void mpi_abandon_thread(struct mpi_reader *reader, struct mpi_thread *thread)
{
    mpi_announce_thread(reader, thread, INT64_MAX);
    thread->is_in_call = false;
}

void mpi_report(struct mpi_reader *reader, struct mpi_process *process, struct process *entry)
{
    for (int i = 0; i < MPI_COUNT_KINDS; i++) {
        if (entry)
            entry->mpi_tally.counts[i] += process->counts[i];
        reader->recording->mpi_tally.counts[i] += process->counts[i];
        process->counts[i] = 0;
    }
    /* A lone program is rank 0 of 1 in MPI's eyes, and no rank in ours. */
    if (entry && process->has_new_rank && process->rank.count > 1)
        registry_set_rank(&reader->recording->registry, entry, process->rank);
    process->has_new_rank &= !entry;
}

void mpi_reader_flush(struct mpi_reader *reader)
{
    event_stream_flush(&reader->calls);
    event_stream_flush(&reader->messages);
}
