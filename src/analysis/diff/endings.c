/*
 * Checks how each run ended: its program's exit status, the statuses of child processes, which a
 * script may have ignored, and the ranges that were still open at exit.
 */
#include <inttypes.h>
#include <stdio.h>

#include "analysis/diff/comparison.h"
#include "base/slice.h"
#include "base/text.h"
#include "os/proc.h"
#include "query/name_totals.h"

enum { LAST_SIGNAL = 64 };
/* Deaths by SIGPIPE or SIGTERM are not failures: timing decides whether a process gets them. */
enum { BROKEN_PIPE = SHELL_SIGNAL_BASE + 13, TERMINATED = SHELL_SIGNAL_BASE + 15 };

struct ending {
    int64_t status; /* VALUE_NULL if no source has one */
    int64_t rank;   /* in a job, the first rank that failed */
    bool is_unseen; /* a recorder did not see its program end */
    bool is_imported;
};

static struct ending ending_of(const struct report *report)
{
    struct ending ending = {VALUE_NULL, VALUE_NULL};
    size_t count = report_source_count(report);

    for (size_t i = 0; i < count; i++) {
        const struct report_source *source = report_source(report, i);

        if (source->exit_status != VALUE_NULL &&
            (ending.status == VALUE_NULL || ending.status == 0)) {
            ending.status = source->exit_status;
            ending.rank = count > 1 ? source->rank : VALUE_NULL;
        }
        ending.is_unseen |= source->exit_status == VALUE_NULL && !source->origin;
        ending.is_imported |= source->origin != 0;
    }
    return ending;
}

bool run_tells_its_end(const struct run *run)
{
    struct ending ending = ending_of(run->report);

    return !ending.is_imported || ending.status != VALUE_NULL;
}

static struct short_text status_text(int64_t status)
{
    struct short_text text;

    if (status > SHELL_SIGNAL_BASE && status <= SHELL_SIGNAL_BASE + LAST_SIGNAL)
        snprintf(text.text, sizeof text.text, "%d (signal %d)", (int)status,
                 (int)status - SHELL_SIGNAL_BASE);
    else
        snprintf(text.text, sizeof text.text, "%" PRId64, status);
    return text;
}

/*
 * Adds a defect for a failed run. If all runs have the same status, as servers do after Ctrl-C, the
 * defect marks no topic in `short_topics`.
 */
static void check_ending(struct comparison *comparison, const struct run *run)
{
    struct ending own = ending_of(run->report);
    struct short_text rank = {""};
    bool is_alike = true, is_another_seen = false;

    for (size_t i = 0; i < comparison->runs.count; i++) {
        struct ending other = ending_of(comparison->runs.items[i].report);

        is_alike &= other.status == own.status;
        is_another_seen |= other.status != VALUE_NULL && !other.is_unseen;
    }
    if (own.rank != VALUE_NULL)
        snprintf(rank.text, sizeof rank.text, " in rank %" PRId64, own.rank);
    if (own.status != VALUE_NULL && own.status != 0)
        comparison_add_defect(comparison, run, is_alike ? 0 : ALL_TOPICS,
                              "failed%s with exit status %s", rank.text,
                              status_text(own.status).text);
    else if (own.is_unseen && is_another_seen && !report_defect(run->report))
        comparison_add_defect(
            comparison, run, ALL_TOPICS,
            "has no exit status, unlike another: its recording was attached, or ended before the program");
}

/* How one run's processes with a given command, or its ranges with a given name, ended. */
struct outcome {
    uint32_t name;
    const struct run *run;
    int64_t good, unknown;
    uint32_t bad; /* the process of the first failure, or 0 */
};

struct outcomes {
    struct interner names;
    GROUPS(struct outcome) all; /* by name and run */
};

static void add_outcome(struct outcomes *outcomes, const struct run *run, struct slice text,
                        struct outcome added)
{
    uint32_t name = interner_add(&outcomes->names, text.bytes, text.size);
    struct outcome *outcome =
        name ? GROUP_OF(&outcomes->all, name, (uintptr_t)run, (struct outcome){name, run}) : NULL;

    if (!report_allocated(run->report, outcome))
        return;
    outcome->good += added.good;
    outcome->unknown += added.unknown;
    outcome->bad = outcome->bad ? outcome->bad : added.bad;
}

/*
 * Returns a run in which the same command certainly succeeded more often, or NULL. A failure counts
 * only if there is such a run, because scripts run many programs that are meant to fail, and the
 * recorder can miss the exit of a brief process.
 */
static const struct run *run_that_did_better(const struct comparison *comparison,
                                             const struct outcomes *outcomes,
                                             const struct outcome *own)
{
    for (size_t i = 0; own->bad && i < comparison->runs.count; i++) {
        const struct outcome *other =
            GROUP_FIND(&outcomes->all, own->name, (uintptr_t)&comparison->runs.items[i]);

        if (other && !other->bad && other->good > own->good + own->unknown)
            return other->run;
    }
    return NULL;
}

static uint64_t pid_key(const struct report_process *process)
{
    return (uint64_t)process->source << 32 ^ (uint64_t)process->pid;
}

/* Counts each process twice: by command line, and by program in case the runs' arguments differ. */
static void add_processes(struct outcomes *outcomes, const struct run *run)
{
    /* Maps (pid, start time) to a process id. A pid that restarts as it ends has called exec. */
    struct map beginners = {0};

    for (uint32_t id = 1; id <= report_process_count(run->report); id++) {
        const struct report_process *process = report_process(run->report, id);

        report_allocated(run->report,
                         map_put(&beginners, pid_key(process), (uint64_t)process->start_ns, id));
    }
    for (uint32_t id = 1; id <= report_process_count(run->report); id++) {
        const struct report_process *process = report_process(run->report, id);
        struct slice command = slice_of(report_text(run->report, process->command));
        struct slice path = slice_before(command, slice_find(command, " "));
        struct slice program = slice_from(path, slice_find_last(path, '/') + 1);
        int64_t status = process->exit_status;
        bool is_unknown = status == VALUE_NULL || status == BROKEN_PIPE || status == TERMINATED;
        struct outcome outcome = {
            .good = status == 0, .unknown = is_unknown, .bad = status && !is_unknown ? id : 0};

        if (map_get(&beginners, pid_key(process), (uint64_t)process->end_ns) > id ||
            !filter_has_process(&run->filter, run->report, id))
            continue;
        add_outcome(outcomes, run, command, outcome);
        if (program.size < command.size)
            add_outcome(outcomes, run, program, outcome);
    }
    map_free(&beginners);
}

static struct slice folded_name(const struct run *run, uint32_t name)
{
    return slice_of(report_text(run->report, range_name_folded(run->report, name)));
}

/*
 * An open range counts as a failure only on the main thread of a process that exited with 0. Other
 * threads and killed processes are cut off wherever they are.
 */
static void add_ranges(struct outcomes *outcomes, const struct run *run)
{
    const struct filter all_time = filter_over(&run->filter, INT64_MIN, INT64_MAX);
    struct name_totals finished = {0};

    if (!run_tells_its_end(run) || run_has_window(run))
        return;

    struct events rows = events_of(run->report, &all_time, TABLE_RANGES,
                                   COLUMN_BITS(RANGE_THREAD, RANGE_DURATION, RANGE_NAME));

    while (events_next(&rows)) {
        const struct report_thread *thread =
            report_thread(run->report, events_id(&rows, RANGE_THREAD));
        const struct report_process *process = report_process(run->report, thread->process);
        uint32_t name = events_id(&rows, RANGE_NAME);

        if (events_value(&rows, RANGE_DURATION) != VALUE_NULL)
            name_totals_add(&finished, name, 1);
        else if (process->exit_status == 0 && thread->tid == process->pid)
            add_outcome(outcomes, run, folded_name(run, name),
                        (struct outcome){.bad = thread->process});
    }
    for (size_t i = 0; i < finished.all.count; i++)
        add_outcome(outcomes, run, folded_name(run, finished.all.items[i].key),
                    (struct outcome){.good = finished.all.items[i].amount});
    report_allocated(run->report, name_totals_finish(&finished));
}

/* Returns this run's earliest failure that another run lacks, which is often the root cause. */
static const struct outcome *first_failure(const struct comparison *comparison,
                                           const struct outcomes *outcomes, const struct run *run,
                                           struct error *other_title)
{
    for (size_t i = 0; i < outcomes->all.count; i++) {
        const struct outcome *own = &outcomes->all.items[i];
        const struct run *other =
            own->run == run ? run_that_did_better(comparison, outcomes, own) : NULL;

        if (other) {
            *other_title = run_title(comparison, other);
            return own;
        }
    }
    return NULL;
}

static void check_parts(struct comparison *comparison, const struct run *run,
                        const struct outcomes *processes, const struct outcomes *ranges)
{
    const struct outcome *own;
    struct error other;

    if ((own = first_failure(comparison, processes, run, &other))) {
        const struct report_process *process = report_process(run->report, own->bad);

        comparison_add_defect(comparison, run, ALL_TOPICS,
                              "ran `%.100s`, which failed with exit status %s, unlike in %s",
                              process->command ? report_text(run->report, process->command) : "?",
                              status_text(process->exit_status).text, other.message);
    } else if ((own = first_failure(comparison, ranges, run, &other))) {
        comparison_add_defect(comparison, run, ALL_TOPICS,
                              "exited from within the range `%.100s`, which %s finished",
                              interner_get(&ranges->names, own->name)->bytes, other.message);
    }
}

static void free_outcomes(struct outcomes *outcomes)
{
    interner_free(&outcomes->names);
    GROUPS_FREE(&outcomes->all);
}

void comparison_check_endings(struct comparison *comparison)
{
    const struct run *runs = comparison->runs.items, *end = runs + comparison->runs.count;
    struct outcomes processes = {0}, ranges = {0};

    for (const struct run *run = runs; run < end; run++) {
        add_processes(&processes, run);
        add_ranges(&ranges, run);
    }
    for (const struct run *run = runs; run < end; run++) {
        check_ending(comparison, run);
        if (ending_of(run->report).status == 0 && !report_defect(run->report))
            check_parts(comparison, run, &processes, &ranges);
    }
    free_outcomes(&processes);
    free_outcomes(&ranges);
}
