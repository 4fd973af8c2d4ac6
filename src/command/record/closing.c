#include "command/record/closing.h"

#include <errno.h>
#include <string.h>
#include <sys/wait.h>

#include "base/text.h"
#include "collectors/all.h"
#include "command/record/status_line.h"
#include "os/file.h"
#include "os/proc.h"
#include "record/log.h"
#include "report/read/scan.h"

int closing_fail(const struct error *err)
{
    say("%s", err->message);
    log_line("failed: %s", err->message);
    return EXIT_OUR_FAILURE;
}

const char *closing_report_path(const struct supervision *supervision)
{
    const char *other_path = supervision->status.file.other_path;

    return *other_path ? other_path : supervision->output->path;
}

/* Reports a file that was moved, restored or left with gaps. Returns true if no event was lost. */
static bool tell_of_file(const struct supervision *supervision, bool is_quiet)
{
    const struct store_outcome *file = &supervision->status.file;
    const char *given_path = supervision->output->path, *path = closing_report_path(supervision);

    if (file->has_left_full_disk)
        say("warning: %s is incomplete (%s); the report has been finished as %s, so copy that to a "
            "safe place",
            given_path, strerror(ENOSPC), path);
    else if (*file->other_path)
        say("warning: the report is in %s, as %s was replaced or removed during the run", path,
            given_path);
    else if (file->was_put_back && !is_quiet && !supervision->job_folder)
        say("%s was %s during the run, and has been put back", path,
            file->was_overwritten ? "emptied" : "removed");
    if (file->unwritten_rows > 0)
        say("warning: %s is incomplete: it has a gap of %s, from while the disk was full", path,
            text_quantity(file->unwritten_rows, "event", "events").text);
    if (file->overwritten_rows > 0)
        say("warning: %s is incomplete: it has a gap of %s, which the program overwrote", path,
            text_quantity(file->overwritten_rows, "event", "events").text);
    return file->unwritten_rows == 0 && file->overwritten_rows == 0;
}

/* Warns if writing or the recorder failed. Returns true if the report is complete. */
static bool tell_of_failures(const struct supervision *supervision)
{
    const struct recorder_status *status = &supervision->status;
    const char *path = closing_report_path(supervision);
    int death = supervision->recorder_wait_status;

    if (status->file.is_lost)
        say("warning: the report is lost: %s was removed during the run, and could not be put "
            "back there or in TMPDIR (%s)",
            path, strerror(status->write_failure));
    else if (status->write_failure == ENODATA && status->file.was_overwritten)
        say("warning: %s holds only the start of the run, as the program overwrote the rest; give "
            "-o a name that it leaves alone",
            path);
    else if (status->write_failure == EFBIG && supervision->options->limits.max_bytes)
        say("warning: %s is incomplete: the rows that close it, such as the heap's, did not fit; "
            "raise --max-size",
            path);
    else if (status->write_failure)
        say("warning: %s is incomplete: writing failed after %s (%s), and the rest of the run was lost",
            path, text_bytes((double)status->written_bytes).text, strerror(status->write_failure));
    else if (supervision->abandoned)
        say("warning: %s is incomplete until the recorder has finished writing it", path);
    else if (death)
        say("warning: %s is incomplete: the recorder died (%s), and it holds the run until then",
            path, WIFSIGNALED(death) ? strsignal(WTERMSIG(death)) : "--log FILE would tell why");
    return !status->write_failure && !supervision->abandoned && !death;
}

/* Returns the last sentences of `detail` if they are long and also end `earlier`; or NULL. */
static const char *repeated_end(const char *detail, const char *earlier)
{
    enum { FEWEST_BYTES = 100 };

    for (const char *rest = detail; (rest = strstr(rest, ". ")) && strlen(rest) > FEWEST_BYTES;) {
        rest += 2;
        if (text_ends_with(earlier, rest))
            return rest;
    }
    return NULL;
}

static void say_what_is_missing(const struct supervision *supervision)
{
    const struct coverage *all = supervision->status.coverage;

    for (int id = 0; id < all_collectors.count; id++) {
        const char *detail = all[id].detail, *status = coverage_status_name(all[id].status);
        const char *repeated = NULL;
        int earlier = -1;

        if (all[id].status == COVERAGE_COLLECTED)
            continue;
        while (!repeated && ++earlier < id) {
            if (all[earlier].status != COVERAGE_COLLECTED)
                repeated = repeated_end(detail, all[earlier].detail);
        }
        if (repeated)
            say("%s is %s: %.*sThe cause is as for %s.", collector_name(id), status,
                (int)(repeated - detail), detail, collector_name(earlier));
        else
            say("%s is %s: %s", collector_name(id), status, detail);
    }
}

/* Adds the count of a role's events, if a collector with that role worked. */
static void add_events(struct buffer *out, const struct supervision *supervision,
                       enum collector_role role, const char *one, const char *several)
{
    const struct recorder_status *status = &supervision->status;
    unsigned traced = supervision->options->traced & collectors_with(role);
    bool worked = false;

    for (int id = 0; id < all_collectors.count; id++)
        worked |=
            (traced & COLLECTOR_BIT(id)) && status->coverage[id].status != COVERAGE_UNAVAILABLE;
    if (worked && !supervision->options->launcher)
        buffer_printf(out, ", %s",
                      text_quantity(status_count_events(status, role), one, several).text);
}

static void summarize(const struct supervision *supervision)
{
    const struct recorder_status *status = &supervision->status;
    struct buffer counts = {0};

    buffer_add_text(&counts, supervision->options->launcher
                                 ? text_quantity(status->ranks, "rank", "ranks").text
                                 : text_quantity(status->processes, "process", "processes").text);
    add_events(&counts, supervision, TAKES_SAMPLES, "sample", "samples");
    add_events(&counts, supervision, TRACES_ALLOCATIONS, "allocation", "allocations");
    status_add_traced_events(&counts, status, ", ");
    say("wrote %s (%s): %s, %s", closing_report_path(supervision),
        text_bytes((double)status->written_bytes).text,
        text_duration(status->end_ns - status->start_ns).text, buffer_text(&counts));
    say_what_is_missing(supervision);
    buffer_free(&counts);
}

static void say_what_is_next(const char *path)
{
    struct buffer next = {0};

    buffer_add_text(&next, "kymoprof stats");
    proc_add_argument(&next, path);
    say("see the results with: %s", buffer_text(&next));
    buffer_free(&next);
}

/* Prints, for each collector, how many ranks lack its data, and the first such rank's reason. */
static void say_what_ranks_miss(struct report *report)
{
    struct {
        int64_t count;
        uint32_t status, detail;
    } lacks[MAX_COLLECTORS] = {0};
    uint32_t collected = report_name(report, coverage_status_name(COVERAGE_COLLECTED));
    struct scan scan;

    scan_begin(&scan, report, TABLE_COVERAGE, ALL_COLUMNS);
    while (scan_next(&scan)) {
        int64_t *const *values = scan.batch.values;

        for (int id = 0; id < all_collectors.count; id++) {
            for (size_t i = 0, name = report_name(report, collector_name(id)); i < scan.batch.rows;
                 i++) {
                if (values[COVERAGE_PROCESS][i] || (size_t)values[COVERAGE_COLLECTOR][i] != name ||
                    values[COVERAGE_STATUS][i] == collected || lacks[id].count++ > 0)
                    continue;
                lacks[id].status = (uint32_t)values[COVERAGE_STATUS][i];
                lacks[id].detail = (uint32_t)values[COVERAGE_DETAIL][i];
            }
        }
    }
    scan_end(&scan);
    for (int id = 0; id < all_collectors.count; id++) {
        if (lacks[id].status && lacks[id].detail)
            say("%s is %s in %s: %s", collector_name(id), report_text(report, lacks[id].status),
                text_quantity(lacks[id].count, "rank", "ranks").text,
                report_text(report, lacks[id].detail));
    }
}

/* Reopens the report to print its warnings, as only the report knows which ranks are missing. */
static void tell_of_ranks(const char *path, bool is_quiet)
{
    struct path_list files = {0};
    struct error err;
    struct report *report = !output_is_stream(path) && path_list_add(&files, path, &err)
                                ? report_open(path, &files, -1, 0, &err)
                                : NULL;

    if (report && !is_quiet)
        say_what_ranks_miss(report);
    for (size_t i = 0; report && report_warning(report, i); i++)
        say("warning: %s", report_warning(report, i));
    report_close(report);
}

static bool requirements_were_met(const struct supervision *supervision, bool report_is_whole)
{
    unsigned unmet = report_is_whole ? supervision->status.unmet : ~0u;

    unmet &= supervision->options->required_throughout;
    for (int id = 0; id < all_collectors.count; id++) {
        if (unmet & COLLECTOR_BIT(id))
            say("%s is required, but did not work throughout; see `kymoprof stats -r coverage`",
                collector_name(id));
    }
    return unmet == 0;
}

int closing_conclude(const struct supervision *supervision, bool is_quiet,
                     struct record_hooks *hooks)
{
    const char *path = closing_report_path(supervision);
    bool is_gathered = supervision->options->launcher, is_whole = tell_of_failures(supervision);

    is_whole &= tell_of_file(supervision, is_quiet || !is_whole);
    if (is_gathered && supervision->status.ranks == 0) {
        say("no rank reported, so there is no report; see above for the launcher's reason, and "
            "check that it waits for its job");
        if (file_size_bytes(path) == 0 && !output_is_stream(path))
            file_remove(path);
        return supervision->target_wait_status ? closing_end_as(supervision->target_wait_status)
                                               : EXIT_OUR_FAILURE;
    }
    is_quiet |= supervision->misplaced || !is_whole;
    /* Only the first rank prints the summary, or thousands of ranks would repeat it. */
    if (supervision->job_folder)
        is_quiet |= supervision->job->rank.number != options_first_rank(supervision->options);
    if (!is_quiet)
        summarize(supervision);
    if (is_gathered)
        tell_of_ranks(path, is_quiet);
    if (!is_quiet)
        say_what_is_next(supervision->job_folder ? supervision->job_folder : path);
    if (hooks && hooks->after_recording)
        closing_run_hook(hooks, path);
    if (!is_gathered && !requirements_were_met(supervision, is_whole))
        return EXIT_OUR_FAILURE;
    return closing_end_as(supervision->target_wait_status);
}
