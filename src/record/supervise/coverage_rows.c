#include "record/supervise/coverage_rows.h"

#include <stdio.h>

#include "base/shortage.h"
#include "os/clock.h"

/* A process's rows are rewritten with new counts each time that its age has grown by 1/8. */
enum { RENEWAL_DIVISOR = 8 };
enum { MAX_PREFACE_BYTES = 128 };

/*
 * Writes each sentence about a loss as a row of `losses`, and appends the rest of `detail` to
 * `stored`. The two parts are joined again when the report is read.
 */
static void write_losses(struct coverage_rows *rows, const int64_t *coverage_row,
                         int64_t coverage_key, const char *detail, char *stored)
{
    struct writer *writer = rows->recording->writer;
    size_t copied = 0;

    for (int i = 0; i < rows->losses.count; i++) {
        const struct loss_note *note = &rows->losses.items[i];

        strncat(stored, detail + copied, note->start - copied);
        copied = note->end;

        int64_t row[] = {
            [LOSS_PROCESS] = coverage_row[COVERAGE_PROCESS],
            [LOSS_COLLECTOR] = coverage_row[COVERAGE_COLLECTOR],
            [LOSS_CAUSE] = writer_string(writer, note->loss.cause),
            [LOSS_COUNT] = note->loss.count,
            [LOSS_UNIT] = writer_string(writer, note->loss.unit),
            [LOSS_EFFECT] = writer_string(writer, loss_effect_name(note->loss.effect)),
            [LOSS_WORDING] = writer_string(writer, note->wording),
            [LOSS_COVERAGE_KEY] = coverage_key,
            [LOSS_PLACE] = (int64_t)strlen(stored),
        };

        writer_entity(writer, TABLE_LOSSES, coverage_key * MAX_LOSSES + i, row);
    }
    strncat(stored, detail + copied, strlen(detail) - copied);
}

/* Returns a new row. If the collector is not running, the row already says why. */
static struct coverage begin_row(struct coverage_rows *rows, const struct collector_run *run)
{
    struct coverage coverage = run->refusal;

    rows->losses.count = 0;
    coverage.losses = &rows->losses;
    return coverage;
}

static void write_row(struct coverage_rows *rows, struct coverage_history *history,
                      int64_t process_key, int id, const struct coverage *coverage, bool is_last)
{
    struct writer *writer = rows->recording->writer;
    bool is_provisional = !is_last && coverage->status != COVERAGE_UNAVAILABLE;
    int64_t *key = &history->keys[id];

    if (*key && history->statuses[id] == coverage->status &&
        history->loss_counts[id] == rows->losses.count && !is_last &&
        rows->now_ns < history->renew_ns)
        return;
    if (!*key)
        *key = writer_new_key(writer);

    int64_t row[] = {
        [COVERAGE_PROCESS] = process_key,
        [COVERAGE_COLLECTOR] = writer_string(writer, rows->recording->runs[id].collector->name),
        [COVERAGE_STATUS] = writer_string(
            writer, coverage_status_name(is_provisional ? COVERAGE_PARTIAL : coverage->status)),
        [COVERAGE_FORM] = FORM_WITHOUT_LOSSES,
    };
    char stored[MAX_PREFACE_BYTES + sizeof coverage->detail] = "";

    if (is_provisional)
        snprintf(stored, MAX_PREFACE_BYTES,
                 "The recording was cut short, or is still running. As of %s: ",
                 text_duration(rows->now_ns - rows->recording->start_ns).text);
    write_losses(rows, row, *key, coverage->detail, stored);
    row[COVERAGE_DETAIL] = writer_string(writer, stored);
    writer_entity(writer, TABLE_COVERAGE, *key, row);
    /* If there are now fewer losses, cancel each extra row by rewriting it without a cause. */
    for (int i = rows->losses.count; i < history->loss_counts[id]; i++)
        writer_entity(writer, TABLE_LOSSES, *key * MAX_LOSSES + i, (int64_t[]){[LOSS_CAUSE] = 0});
    history->statuses[id] = coverage->status;
    history->loss_counts[id] = (uint8_t)rows->losses.count;
}

static void schedule_renewal(struct coverage_history *history, int64_t start_ns, int64_t now_ns)
{
    if (now_ns >= history->renew_ns)
        history->renew_ns = now_ns + (now_ns - start_ns) / RENEWAL_DIVISOR;
}

static void add_trouble(struct troubles *troubles, int pid, const struct coverage *coverage)
{
    troubles->count++;
    if (troubles->first_pid || coverage->status != COVERAGE_UNAVAILABLE)
        return;
    troubles->first_pid = pid;
    memcpy(troubles->first_cause, coverage->detail, sizeof troubles->first_cause - 1);
}

static void cover_process(struct coverage_rows *rows, struct process *process, bool is_last)
{
    for (int id = 0; id < rows->recording->run_count; id++) {
        const struct collector_run *run = &rows->recording->runs[id];

        if (!run->is_traced)
            continue;

        struct coverage coverage = begin_row(rows, run);

        if (run->is_running)
            run->collector->describe_process(run, process, &coverage);
        if (run->is_running && (process->traits & TRAIT_OUTLIVED) && !coverage.is_about_source) {
            coverage.concerns_source = true;
            coverage_note(&coverage, COVERAGE_PARTIAL,
                          "It was still running when the program ended, and recording with it; "
                          "have the program wait for it.");
        }
        if (coverage.concerns_source)
            add_trouble(&rows->of_all[id], process->pid, &coverage);
        if (is_last && coverage.status == COVERAGE_UNAVAILABLE && !coverage.is_about_source)
            rows->unmet |= COLLECTOR_BIT(id);
        write_row(rows, &process->coverage, process->key, id, &coverage, is_last);
    }
    schedule_renewal(&process->coverage, process->start_ns, rows->now_ns);
}

static void cover_forgotten(void *rows, struct process *process)
{
    cover_process(rows, process, true);
}

static bool describe_unopened_window(const struct recording *recording, struct coverage *coverage)
{
    for (int id = 0; id < recording->run_count; id++) {
        const struct collector *collector = recording->runs[id].collector;

        if (collector->describe_unopened_window &&
            collector->describe_unopened_window(recording->options, coverage))
            return true;
    }
    return false;
}

static void describe_window(const struct recording *recording, struct coverage *coverage)
{
    const struct record_options *options = recording->options;

    if (recording->window.is_paused && !recording->window.ever_in_range)
        coverage_note_loss(coverage, COVERAGE_PARTIAL,
                           (struct loss){"nothing_captured", LOSS_RECORDING},
                           "Nothing was captured, as the recording stayed paused; open it with "
                           "`kymoprof control PID start`.");
    else if (!recording->window.ever_in_range && describe_unopened_window(recording, coverage))
        return;
    else if (clock_monotonic_ns() < recording->window.earliest_ns)
        coverage_note_loss(
            coverage, COVERAGE_PARTIAL, (struct loss){"nothing_captured", LOSS_RECORDING},
            "Nothing was captured, as the delay of %s had not passed; shorten --delay.",
            text_duration(options->delay_ns).text);
    else if (recording->window.has_gaps || options->delay_ns || options->duration_ns)
        coverage_note_loss(coverage, COVERAGE_COLLECTED,
                           (struct loss){CAUSE_CAPTURE_WINDOW, LOSS_RECORDING},
                           "Only the capture window was recorded.");
}

static void describe_limits(const struct recording *recording, struct coverage *coverage)
{
    struct store_limits limits = recording->options->limits;

    if (recording->is_at_limit)
        coverage_note_loss(coverage, COVERAGE_PARTIAL, (struct loss){"size_limit", LOSS_RECORDING},
                           "Recording ended early, at the limit of %s; raise --max-size%s.",
                           text_bytes((double)limits.max_bytes).text,
                           limits.keep_ns ? "" : ", or keep the end instead with --keep-last");
    else if (limits.keep_ns)
        coverage_note_loss(
            coverage, COVERAGE_COLLECTED, (struct loss){CAUSE_KEEP_LAST, LOSS_RECORDING},
            "Those counts are of the whole run, and only about its last %s are kept%s.",
            text_duration(limits.keep_ns).text,
            limits.max_bytes ? ", or as much as fits --max-size" : "");
}

static void describe_shortage(struct coverage *coverage)
{
    if (!shortage_has_occurred())
        return;
    coverage->has_broken_off = true;
    coverage_note_loss(coverage, COVERAGE_PARTIAL, (struct loss){"out_of_memory", LOSS_RECORDING},
                       "The recorder ran out of memory, so rows or names may be missing; raise "
                       "`ulimit -v`.");
}

/* A recorder that runs a launcher as its target sees only the ranks on this host. */
static void describe_ranks_elsewhere(const struct recording *recording, struct coverage *coverage)
{
    const struct registry *registry = &recording->registry;
    char *const *program = recording->options->program;

    if (registry->own_rank.number != VALUE_NULL)
        return;
    if (program && strcmp(text_base_name(program[0]), "srun") == 0)
        coverage_note_loss(
            coverage, COVERAGE_PARTIAL, (struct loss){"ranks_unseen", LOSS_RECORDING},
            "Slurm starts the tasks out of our sight, so only srun itself was recorded; "
            "use `kymoprof record --launcher 'srun ...' -- PROGRAM`.");
    else if (registry->inner_ranks < registry->inner_rank_count)
        coverage_note_loss(
            coverage, COVERAGE_PARTIAL,
            (struct loss){"ranks_unseen", LOSS_RECORDING, "ranks",
                          registry->inner_rank_count - registry->inner_ranks},
            "Only %s of %s ranks were seen; the others ran on other hosts, or ended at "
            "once. To reach other hosts, give the launcher to --launcher.",
            text_count(registry->inner_ranks).text, text_count(registry->inner_rank_count).text);
}

static void describe_troubles(const struct troubles *troubles, struct coverage *coverage)
{
    coverage_note_loss(
        coverage, COVERAGE_PARTIAL,
        (struct loss){"process_incomplete", LOSS_MINOR, "processes", troubles->count},
        "Data is missing for {process; its row in `stats -r coverage` tells|processes; their rows in `stats -r coverage` tell} why.");
    if (troubles->first_pid)
        coverage_note_loss(coverage, COVERAGE_PARTIAL,
                           (struct loss){"process_missed", LOSS_BLIND_SPOT}, "For process %d: %s",
                           troubles->first_pid, troubles->first_cause);
}

static void cover_source(struct coverage_rows *rows, int id, struct coverage *coverage)
{
    const struct collector_run *run = &rows->recording->runs[id];

    *coverage = begin_row(rows, run);
    if (run->is_running)
        run->collector->describe(run, coverage);
    if (coverage->status != COVERAGE_UNAVAILABLE && !coverage->is_idle) {
        describe_window(rows->recording, coverage);
        describe_limits(rows->recording, coverage);
    }
    if (id == __builtin_ctz(rows->recording->options->traced))
        describe_ranks_elsewhere(rows->recording, coverage);
    describe_shortage(coverage);
    describe_troubles(&rows->of_all[id], coverage);
    if (rows->is_last && (coverage->status == COVERAGE_UNAVAILABLE || coverage->has_broken_off))
        rows->unmet |= COLLECTOR_BIT(id);
    write_row(rows, &rows->history, 0, id, coverage, rows->is_last);
    coverage->losses = NULL;
}

void coverage_rows_write(struct coverage_rows *rows, int64_t now_ns, bool is_last,
                         struct coverage of_source[MAX_COLLECTORS])
{
    struct registry *registry = &rows->recording->registry;

    rows->now_ns = now_ns;
    rows->is_last = is_last;
    memcpy(rows->of_all, rows->of_forgotten, sizeof rows->of_all);
    registry_forget_ended(registry, is_last ? 0 : now_ns, cover_forgotten, rows);
    memcpy(rows->of_forgotten, rows->of_all, sizeof rows->of_all);
    registry_list(registry, &rows->list);
    for (size_t i = 0; i < rows->list.processes.count; i++)
        cover_process(rows, rows->list.processes.items[i], is_last);
    for (int id = 0; id < rows->recording->run_count; id++) {
        if (rows->recording->runs[id].is_traced)
            cover_source(rows, id, &of_source[id]);
    }
    schedule_renewal(&rows->history, rows->recording->start_ns, now_ns);
}

void coverage_rows_free(struct coverage_rows *rows)
{
    free(rows->list.processes.items);
}
