#include "record/recording.h"

#include <assert.h>

#include "record/ring_reader.h"

/* Returns the index in `counts` at which this collector's counts begin. */
static size_t place_counts(struct recording *recording, const struct collector_run *run)
{
    const struct ring_reader *reader = run->collector->reader;
    size_t *total = &recording->registry.counts_per_process;

    for (const struct collector_run *earlier = recording->runs; earlier < run; earlier++) {
        if (earlier->is_traced && earlier->collector->reader == reader && reader->is_shared)
            return earlier->first_count;
    }
    *total += reader->count_limit;
    assert(reader->count_limit >= FIRST_OWN_COUNT && *total <= MAX_COUNTS);
    return *total - reader->count_limit;
}

void recording_init(struct recording *recording, const struct record_options *options,
                    const struct job *job, struct area *area, struct writer *writer, int root_pid)
{
    *recording = (struct recording){
        .options = options,
        .job = job,
        .area = area,
        .writer = writer,
        .registry = {writer, job->rank, root_pid, FIRST_COLLECTOR_COUNT, .settled_ns = INT64_MAX,
                     .mutex = PTHREAD_MUTEX_INITIALIZER},
        .window = {.earliest_ns = INT64_MAX,
                   .latest_ns = INT64_MAX,
                   .mutex = PTHREAD_MUTEX_INITIALIZER},
        .devices = {writer, PTHREAD_MUTEX_INITIALIZER},
        .run_count = options->collectors->count,
        .awaited_since_ns = INT64_MAX,
    };
    for (int id = 0; id < recording->run_count; id++) {
        struct collector_run *run = &recording->runs[id];

        *run = (struct collector_run){.collector = options->collectors->items[id],
                                      .recording = recording,
                                      .id = id,
                                      .is_traced = options->traced & COLLECTOR_BIT(id)};
        if (run->is_traced && run->collector->reader)
            run->first_count = place_counts(recording, run);
    }
}

/* If the collector's agent can't be loaded, notes why in `run->refusal` and returns false. */
static bool can_enter(struct collector_run *run)
{
    const char *title = run->collector->entry.title;
    const char *obstacle = area_obstacle(run->recording->area, run->id);

    if (!run->recording->options->program)
        coverage_note(&run->refusal, COVERAGE_UNAVAILABLE,
                      "%s %s, so attaching is too late; start the program with `kymoprof record`.",
                      title ? title : "The agent",
                      title ? "finds its tool when a program starts"
                            : "enters a program when it starts");
    else if (obstacle)
        coverage_note(&run->refusal, COVERAGE_UNAVAILABLE, "%s.", obstacle);
    return run->refusal.status != COVERAGE_UNAVAILABLE;
}

static bool open_collector(struct collector_run *run)
{
    const struct collector *collector = run->collector;

    /* A sampling collector can work without its agent, by using perf events. */
    if (collector->entry.library && !collector->takes_samples && !can_enter(run))
        return false;
    if (collector->state_bytes && !(run->state = calloc(1, collector->state_bytes))) {
        coverage_note(&run->refusal, COVERAGE_UNAVAILABLE, "Out of memory.");
        return false;
    }
    if (collector->entry.tasks)
        run->recording->area->header->tasks |= collector->entry.tasks;
    return !collector->open || collector->open(run, &run->refusal);
}

void recording_open_collectors(struct recording *recording)
{
    for (int id = 0; id < recording->run_count; id++)
        recording->runs[id].is_running =
            recording->runs[id].is_traced && open_collector(&recording->runs[id]);
}

void recording_free(struct recording *recording)
{
    for (int id = 0; id < recording->run_count; id++) {
        struct collector_run *run = &recording->runs[id];

        if (run->is_running && run->collector->close)
            run->collector->close(run);
        free(run->state);
    }
    devices_free(&recording->devices);
    window_free(&recording->window);
    registry_free(&recording->registry);
    writer_free(recording->writer);
}
