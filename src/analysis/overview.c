/* What ran, for how long, and how much was recorded. */
#include "analysis/common/iterations.h"
#include "analysis/cpu/profile.h"
#include "base/text.h"

struct totals {
    const struct report_source *first; /* the first selected source */
    int64_t sources;
    int64_t processes, threads;
    int64_t duration_ns, exit_status;
    bool complete;
};

static int64_t count_rows(const struct summary_request *request, enum table table)
{
    int64_t count = 0;
    struct events events = events_of(request->report, &request->filter, table, 0);

    for (size_t run; (run = events_next_run(&events));)
        count += (int64_t)run;
    return count;
}

static void count_entities(struct totals *totals, const struct summary_request *request)
{
    const struct report *report = request->report;

    for (size_t i = 0; i < report_source_count(report); i++) {
        const struct report_source *source = report_source(report, i);

        if (!filter_has_source(&request->filter, report, i))
            continue;
        if (totals->sources++ == 0)
            totals->first = source;
        totals->complete &= source->complete;
        if (totals->exit_status == 0)
            totals->exit_status = source->exit_status; /* keeps the first non-zero status */
    }
    for (uint32_t process = 1; process <= report_process_count(report); process++)
        totals->processes += filter_has_process(&request->filter, report, process);
    for (uint32_t thread = 1; thread <= report_thread_count(report); thread++)
        totals->threads += filter_has_thread(&request->filter, report, thread);
}

static int64_t own_amount(const struct profile *profile, struct report *report)
{
    int64_t amount = 0;

    for (uint32_t stack = 1; stack <= profile->stack_count; stack++) {
        if (profile->by_stack[stack].amount > 0 &&
            is_own_code(report_text(report, report_stack_frame(report, stack)->function)))
            value_add_to(&amount, profile->by_stack[stack].amount);
    }
    return amount;
}

static void summarize_overview(const struct summary_request *request)
{
    static const struct column columns[] = {
        {"command", STYLE_PLAIN},
        {"host", STYLE_PLAIN},
        {"collected_at", STYLE_PLAIN},
        {"duration_ns", STYLE_DURATION},
        {"exit_status", STYLE_PLAIN},
        {"state", STYLE_PLAIN},
        {"sources", STYLE_COUNT},
        {"processes", STYLE_COUNT},
        {"threads", STYLE_COUNT},
        {"sampled_cpu_ns", STYLE_DURATION},
        {"samples", STYLE_COUNT},
        {"whole_stacks_percent", STYLE_PERCENT},
        {"ranges", STYLE_COUNT},
        {"iterations", STYLE_COUNT},
        {"median_iteration_ns", STYLE_DURATION},
        {"kernels", STYLE_COUNT},
        {"transfers", STYLE_COUNT},
        {"calls", STYLE_COUNT},
        {"origin", STYLE_PLAIN},
        {"kymoprof_cpu_ns", STYLE_DURATION},
    };
    struct report *report = request->report;
    struct iterations iterations = {0};
    const struct profile *profile = summary_profile(request);
    struct totals totals = {report_source(report, 0),
                            .duration_ns = report_run_ns(report, &request->filter),
                            .complete = true};

    if (!profile)
        return;
    iterations_load(&iterations, report, &request->filter);
    count_entities(&totals, request);

    int64_t ranges = count_rows(request, TABLE_RANGES);
    bool sampled = profile->kinds.count > 0 || collector_worked(report, "cpu");
    bool ranged = ranges > 0 || collector_worked(report, "nvtx");
    int64_t own_ns = profile_is_cpu_time(profile, report) ? own_amount(profile, report) : 0;
    const struct report_source *first = totals.first;
    struct short_text collected_at = text_utc(first->collected_at_ns);
    struct cell cells[] = {
        summary_name(request, first->command),
        summary_name(request, first->host),
        cell_if(first->collected_at_ns != VALUE_NULL, cell_text(collected_at.text)),
        cell_if(totals.duration_ns > 0 || !first->origin, cell_integer(totals.duration_ns)),
        cell_integer(totals.exit_status),
        cell_text(totals.complete ? "complete" : "incomplete"),
        cell_integer(totals.sources),
        cell_integer(totals.processes),
        cell_positive(totals.threads),
        cell_if(sampled && profile_is_cpu_time(profile, report),
                cell_integer(profile->total.amount)),
        cell_if(sampled && profile->kind.counts_samples, cell_integer(profile->total.samples)),
        cell_if(profile->judged_samples == profile->kind.rows,
                cell_percent(profile->whole_samples, profile->judged_samples)),
        cell_if(ranged, cell_integer(ranges)),
        cell_if(ranged || iterations.all.count > 0, cell_integer((int64_t)iterations.all.count)),
        cell_integer(iterations.median_ns),
        cell_positive(count_rows(request, TABLE_KERNELS)),
        cell_positive(count_rows(request, TABLE_TRANSFERS)),
        cell_positive(count_rows(request, TABLE_CALLS)),
        cell_if(totals.sources == 1, summary_name(request, first->origin)),
        cell_positive(own_ns),
    };

    summary_begin(request, columns, COUNT_OF(columns), 0);
    summary_row(request, cells);
    free(iterations.all.items);
}

const struct summary overview_summary = {
    .name = "overview",
    .help = "what ran, for how long, and how much was recorded",
    .title = "Overview",
    .write = summarize_overview,
    .is_default = true,
    .is_one_row = true,
};
