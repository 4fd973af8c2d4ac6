#include "record/supervise/recorder.h"

#include <poll.h>

#include "base/secrets/redaction.h"
#include "os/clock.h"
#include "os/output.h"
#include "os/proc.h"
#include "record/follower.h"
#include "record/log.h"
#include "record/processes/poller.h"
#include "record/rings/drain.h"
#include "record/supervise/coverage_rows.h"
#include "report/write/writer.h"

#define POLL_NS (100 * NS_PER_MS)

/* After --duration ends, we wait this long for the records of work that was still running. */
#define LATE_WORK_NS NS_PER_SECOND

/* With very many processes, polling slows down so that it uses at most 1/50 of a CPU. */
enum { POLL_COST_DIVISOR = 50 };

struct recorder {
    struct recording recording;
    struct recorder_status *status;

    struct agent_drain *agents; /* NULL if no collector uses an agent */
    struct clock_sync *clock;   /* or NULL */
    void (*stop_clock)(struct clock_sync *clock);
    struct counter_poller poller;
    struct process_list list;
    struct coverage_rows coverage;
    int64_t source_key, source_row[MAX_COLUMNS];
    int64_t poll_due_ns, flush_due_ns;
    bool stopped;
};

static bool check_requirements(const struct recording *recording, struct error *err)
{
    for (int id = 0; id < recording->run_count; id++) {
        const struct collector_run *run = &recording->runs[id];
        struct coverage coverage = run->refusal;

        if (!(recording->options->required & COLLECTOR_BIT(id)))
            continue;
        if (run->is_running)
            run->collector->describe(run, &coverage);
        if (coverage.status == COVERAGE_UNAVAILABLE)
            return error_set(err, "%s is required but unavailable. %s", run->collector->name,
                             coverage.detail);
    }
    return true;
}

static void write_clocks(struct recorder *recorder)
{
    struct writer *writer = recorder->recording.writer;
    int64_t row[] = {
        [CLOCK_SNAPSHOT_TIME] = clock_monotonic_ns(),
        [CLOCK_SNAPSHOT_REALTIME] = clock_realtime_ns(),
        [CLOCK_SNAPSHOT_REFERENCE] = VALUE_NULL,
        [CLOCK_SNAPSHOT_REFERENCE_TIME] = VALUE_NULL,
        [CLOCK_SNAPSHOT_ERROR] = VALUE_NULL,
    };

    writer_entity(writer, TABLE_CLOCKS, writer_new_key(writer), row);
}

static void describe_task(struct recorder *recorder, const struct recorder_setup *setup)
{
    int64_t *row = recorder->source_row;

    row[SOURCE_RANK] = row[SOURCE_TASK] = setup->job->rank.number;
    row[SOURCE_TASK_COUNT] = setup->job->rank.count;
    row[SOURCE_HOST_TASKS] = setup->job->local_ranks;
    row[SOURCE_CHOSEN_TASKS] = writer_string(recorder->recording.writer, setup->options->ranks);
    row[SOURCE_RUN] = setup->job->run;
    row[SOURCE_IS_GATHERED] = setup->delivery.gatherer != NULL;
}

/*
 * If the target starts ranks, clears the source's rank. But if we are a rank and the target starts
 * just one, the source takes that one's number. Returns true on a change.
 */
static bool update_rank(struct recorder *recorder)
{
    const struct registry *registry = &recorder->recording.registry;
    int64_t *rank = &recorder->source_row[SOURCE_RANK], earlier = *rank;

    if (registry->inner_ranks > 0)
        *rank = registry->inner_ranks == 1 && registry->own_rank.number != VALUE_NULL
                    ? registry->first_inner_rank
                    : VALUE_NULL;
    return *rank != earlier;
}

static void begin_source(struct recorder *recorder, int target_pid)
{
    struct recording *recording = &recorder->recording;
    struct writer *writer = recording->writer;
    struct buffer command = {0};
    int64_t *row = recorder->source_row;

    for (char *const *word = recording->options->program; word && *word; word++)
        proc_add_argument(&command, *word);
    if (!recording->options->program)
        proc_command_line(target_pid, &command);
    log_line("target %d: %s", target_pid, buffer_text(&command));
    row[SOURCE_JOB] = writer_string(writer, recording->job->id);
    row[SOURCE_HOST] = writer_string(writer, recording->job->host);
    row[SOURCE_COMMAND] = writer_command(writer, buffer_text(&command));
    row[SOURCE_SECRETS_KEPT] = redaction_is_off();
    row[SOURCE_COLLECTED_AT] = clock_realtime_ns();
    row[SOURCE_START] = recording->start_ns = clock_monotonic_ns();
    recorder->status->start_ns = recording->start_ns;
    row[SOURCE_END] = row[SOURCE_EXIT_STATUS] = row[SOURCE_CLOCK_ERROR] = VALUE_NULL;
    recorder->source_key = writer_new_key(writer);
    writer_entity(writer, TABLE_SOURCES, recorder->source_key, recorder->source_row);
    write_clocks(recorder);
    window_begin(&recording->window, recording->options, recording->start_ns);

    struct process *root = registry_begin(&recording->registry, target_pid, 0,
                                          (uint32_t)row[SOURCE_COMMAND], recording->start_ns);

    if (root && recording->options->program)
        root->counters.polled_ns = recording->start_ns; /* the target has used no CPU yet */
    registry_release(&recording->registry, root);
    buffer_free(&command);
}

static bool start_collectors(struct recorder *recorder, struct error *err)
{
    struct recording *recording = &recorder->recording;

    if (recording->area->header && !(recorder->agents = agent_drain_start(recording)))
        return error_from_errno(err, "cannot start reading from the agents");
    if (recording->follower && !follower_start(recording->follower))
        return error_from_errno(err, "cannot start following the program");
    for (int id = 0; id < recording->run_count; id++) {
        struct collector_run *run = &recording->runs[id];

        if (run->is_running && run->collector->start && !run->collector->start(run))
            return error_from_errno(err, "cannot start the %s collector", run->collector->name);
    }
    return true;
}

static void start_clock_sync(struct recorder *recorder, const struct recorder_setup *setup)
{
    bool is_file = !setup->delivery.is_connection && !output_is_stream(setup->output_name);

    if (!setup->clock_sync)
        return;
    recorder->stop_clock = setup->clock_sync->stop;
    recorder->clock = setup->clock_sync->start(&recorder->recording, setup->delivery.gatherer,
                                               is_file ? setup->output_name : NULL);
}

static void stop_clock_sync(struct recorder *recorder)
{
    if (recorder->clock)
        recorder->stop_clock(recorder->clock);
    recorder->clock = NULL;
}

static void stop_collectors(struct recorder *recorder)
{
    struct recording *recording = &recorder->recording;

    if (recorder->stopped)
        return;
    recorder->stopped = true;
    area_stop(recording->area);
    agent_drain_stop(recorder->agents);
    for (int id = 0; id < recording->run_count; id++) {
        struct collector_run *run = &recording->runs[id];

        if (run->is_running && run->collector->stop)
            run->collector->stop(run);
    }
    /* Stop the follower last, as the agents' last records may open or close the capture window. */
    if (recording->follower)
        follower_stop(recording->follower);
    agent_drain_free(recorder->agents);
}

static void recorder_free(struct recorder *recorder)
{
    stop_clock_sync(recorder);
    stop_collectors(recorder);
    if (recorder->recording.follower)
        follower_free(recorder->recording.follower);
    counter_poller_free(&recorder->poller);
    free(recorder->list.processes.items);
    coverage_rows_free(&recorder->coverage);
    recording_free(&recorder->recording);
    free(recorder);
}

struct recorder *recorder_start(const struct recorder_setup *setup, struct error *err)
{
    struct recorder *recorder = calloc(1, sizeof *recorder);
    struct writer *writer = recorder ? writer_create_live(setup->output_fd, setup->output_name,
                                                          recorder_own_limits(setup), err)
                                     : NULL;

    if (!writer) {
        if (!recorder)
            error_no_memory(err);
        free(recorder);
        return NULL;
    }

    struct recording *recording = &recorder->recording;

    recorder->status = setup->status;
    recording_init(recording, setup->options, setup->job, setup->area, writer, setup->target_pid);
    recording->own_pid = setup->own_pid;
    recorder->coverage.recording = recording;
    recorder->poller = (struct counter_poller){recording, {writer, TABLE_COUNTERS}};
    recording->follower = follower_create(recording);
    recording_open_collectors(recording);
    describe_task(recorder, setup);
    begin_source(recorder, setup->target_pid);
    if (!check_requirements(recording, err) || !start_collectors(recorder, err)) {
        recorder_free(recorder);
        return NULL;
    }
    start_clock_sync(recorder, setup);
    coverage_rows_write(&recorder->coverage, recording->start_ns, false,
                        recorder->status->coverage);
    writer_flush(writer);
    /* Before its exec, the target is still a copy of us and not worth measuring. */
    recorder->poll_due_ns = recording->start_ns + (setup->options->program ? POLL_NS / 4 : 0);
    recorder->flush_due_ns = recording->start_ns + FLUSH_NS;
    return recorder;
}

static void poll_processes(struct recorder *recorder, bool root_ended)
{
    struct registry *registry = &recorder->recording.registry;

    registry_list(registry, &recorder->list);
    for (size_t i = recorder->list.processes.count; i > 0; i--) {
        struct process *process = recorder->list.processes.items[i - 1];
        /* The root is not reaped before we finish, so its final totals can be read. */
        bool is_final_root = root_ended && process->pid == registry->root_pid;

        if (process->end_ns == VALUE_NULL || is_final_root)
            counter_poller_poll(&recorder->poller, process);
        root_ended &= !is_final_root;
    }
}

static void publish_status(struct recorder *recorder, int64_t now_ns)
{
    struct recording *recording = &recorder->recording;
    struct recorder_status *status = recorder->status;

    for (int id = 0; id < recording->run_count; id++) {
        const struct collector_run *run = &recording->runs[id];

        if (run->is_running && run->collector->count_events)
            status->events[id] = run->collector->count_events(run);
    }
    status->processes = recording->registry.total;
    status->written_bytes = (int64_t)writer_written_bytes(recording->writer);
    status->write_failure = writer_failure(recording->writer);
    status->awaits_space = writer_awaits_space(recording->writer);
    status->finished = recorder->stopped;
    status->is_at_limit = recording->is_at_limit;
    status->capturing = !recorder->stopped && window_is_open(&recording->window, now_ns);
}

static void stop_collecting(struct recorder *recorder, const struct target_end *end)
{
    struct recording *recording = &recorder->recording;
    int64_t now_ns = clock_monotonic_ns();

    recorder->source_row[SOURCE_END] = recorder->status->end_ns =
        MIN(now_ns, recording->window.latest_ns);
#ifndef KYMOPROF_FINDS_LEAKS
    recording->exits_next = end != NULL;
#endif
    stop_collectors(recorder);
    if (recording->options->limits.max_bytes) {
        writer_sync(recording->writer);
        recording->is_at_limit |= writer_is_full(recording->writer);
    }
    poll_processes(recorder, end != NULL);
    if (end && end->user_ns + end->system_ns > 0) {
        recording->user_ns = end->user_ns;
        recording->system_ns = end->system_ns;
    }
    for (size_t i = 0; end && i < recorder->list.processes.count; i++) {
        struct process *process = recorder->list.processes.items[i];

        if (process->end_ns == VALUE_NULL && process->pid != recording->registry.root_pid)
            process->traits |= TRAIT_OUTLIVED;
    }
    coverage_rows_write(&recorder->coverage, now_ns, true, recorder->status->coverage);
    recorder->status->unmet = recorder->coverage.unmet;
    write_clocks(recorder);
    event_stream_flush(&recorder->poller.rows);
    for (int id = 0; id < recording->run_count; id++) {
        const struct coverage *coverage = &recorder->status->coverage[id];

        if (recording->runs[id].is_traced)
            log_line("%s: %s. %s", recording->runs[id].collector->name,
                     coverage_status_name(coverage->status), coverage->detail);
    }
}

static void seal(struct recorder *recorder, const struct target_end *end)
{
    struct recording *recording = &recorder->recording;
    int64_t now_ns = clock_monotonic_ns();

    if (!recorder->stopped)
        stop_collecting(recorder, end);
    stop_clock_sync(recorder);
    update_rank(recorder);
    if (end) {
        registry_end_root(&recording->registry, now_ns, end->exit_status);
        recorder->source_row[SOURCE_EXIT_STATUS] =
            end->exit_status < 0 ? VALUE_NULL : end->exit_status;
    }
    writer_entity(recording->writer, TABLE_SOURCES, recorder->source_key, recorder->source_row);
    writer_seal(recording->writer);
    publish_status(recorder, now_ns);
}

void recorder_finish(void *state, const struct target_end *end)
{
    struct recorder *recorder = state;

    seal(recorder, end);
    writer_finish(recorder->recording.writer, &recorder->status->file);
    publish_status(recorder, clock_monotonic_ns());
    log_line("report sealed at %s, error %d",
             text_bytes((double)recorder->status->written_bytes).text,
             recorder->status->write_failure);
    recorder_free(recorder);
}

void recorder_obey(void *state, enum order order)
{
    enum { PATIENCE_MS = 5000 };
    struct recorder *recorder = state;
    struct window *window = &recorder->recording.window;

    log_line("order %c", order);
    if (order == ORDER_END_AT_LIMIT)
        recorder->recording.is_at_limit = true;
    if (order == ORDER_END_AT_LIMIT || recorder->stopped)
        return;
    window->wants_pause = order == ORDER_STOP;
    if (recorder->agents)
        area_ring_doorbell(recorder->recording.area);
    else
        window_heed_pause(window);
    for (int waited_ms = 0; window->is_paused != window->wants_pause && waited_ms < PATIENCE_MS;
         waited_ms++)
        poll(NULL, 0, 1);
}

/* Returns the time at which --duration ends the recording, or INT64_MAX. */
static int64_t ending_ns(const struct recording *recording)
{
    int64_t latest_ns = recording->window.latest_ns;

    return latest_ns < INT64_MAX && recording->awaited_since_ns < latest_ns
               ? latest_ns + LATE_WORK_NS
               : latest_ns;
}

int64_t recorder_tick(void *state)
{
    struct recorder *recorder = state;
    struct recording *recording = &recorder->recording;
    int64_t now_ns = clock_monotonic_ns();

    recording->is_at_limit |= writer_is_full(recording->writer);
    /* Once nothing more can be written, there is no point in slowing the target any further. */
    if (!recorder->stopped && (now_ns >= ending_ns(recording) || recording->is_at_limit ||
                               writer_failure(recording->writer)))
        seal(recorder, NULL);
    if (recorder->stopped)
        return INT64_MAX;
    if (now_ns >= recorder->poll_due_ns) {
        poll_processes(recorder, false);

        int64_t cost_ns = clock_monotonic_ns() - now_ns;

        recorder->poll_due_ns =
            now_ns + MIN(MAX(POLL_NS, cost_ns * POLL_COST_DIVISOR), 10 * POLL_NS + cost_ns);
    }
    if (now_ns >= recorder->flush_due_ns) {
        if (now_ns >= recorder->coverage.history.renew_ns)
            write_clocks(recorder);
        if (update_rank(recorder))
            writer_entity(recording->writer, TABLE_SOURCES, recorder->source_key,
                          recorder->source_row);
        coverage_rows_write(&recorder->coverage, now_ns, false, recorder->status->coverage);
        event_stream_flush(&recorder->poller.rows);
        writer_flush(recording->writer);
        recorder->flush_due_ns = now_ns + FLUSH_NS;
    }
    publish_status(recorder, now_ns);
    return MIN(MIN(recorder->poll_due_ns, recorder->flush_due_ns), ending_ns(recording));
}
