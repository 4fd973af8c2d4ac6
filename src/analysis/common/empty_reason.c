#include "analysis/common/summary.h"

#define SEE_COVERAGE "`stats -r coverage` tells what was collected"

const struct summary_need need_samples = {TABLE_BIT(TABLE_SAMPLES) | TABLE_BIT(TABLE_HEAP_SITES),
                                          "samples"};
const struct summary_need need_samples_or_kernels = {
    TABLE_BIT(TABLE_SAMPLES) | TABLE_BIT(TABLE_KERNELS), "samples or kernels"};
const struct summary_need need_samples_or_calls = {
    TABLE_BIT(TABLE_SAMPLES) | TABLE_BIT(TABLE_CALLS), "samples or calls"};
const struct summary_need need_waits = {0, "waits", .collector = "wait"};
const struct summary_need need_heap = {TABLE_BIT(TABLE_HEAP_SITES), "allocations with their stacks",
                                       .collector = "heap"};
const struct summary_need need_work = {TABLE_BIT(TABLE_KERNELS) | TABLE_BIT(TABLE_TRANSFERS),
                                       "kernels or transfers"};
const struct summary_need need_kernels = {TABLE_BIT(TABLE_KERNELS), "kernels"};
const struct summary_need need_transfers = {TABLE_BIT(TABLE_TRANSFERS), "copies or sets"};
const struct summary_need need_calls = {TABLE_BIT(TABLE_CALLS),
                                        "calls of CUDA, MPI or another library"};
const struct summary_need need_metrics = {
    TABLE_BIT(TABLE_KERNEL_METRICS), "hardware metrics of kernels",
    "record a CUDA program with --kernel-metrics basic or full"};
const struct summary_need need_ranges = {TABLE_BIT(TABLE_RANGES), "ranges",
                                         "mark parts of the program with NVTX"};
const struct summary_need need_iterations = {TABLE_BIT(TABLE_ITERATIONS), "iterations",
                                             "mark each with an NVTX range named `iteration N`"};
const struct summary_need need_counters = {TABLE_BIT(TABLE_COUNTERS), "counters"};

static bool is_met(const struct summary_need *need, const struct summary_request *request)
{
    /* Waits have no table of their own. Checking coverage is faster than scanning the samples. */
    if (need == &need_waits)
        return collector_worked(request->report, need->collector) ||
               (filter_is_selection(&request->filter) &&
                report_row_estimate(request->report, TABLE_SAMPLES) > 0);
    for (enum table table = 0; table < TABLE_COUNT; table++) {
        if ((need->tables & TABLE_BIT(table)) && report_row_estimate(request->report, table) > 0)
            return true;
    }
    return false;
}

static void explain_unmet_need(const struct summary_need *need, struct report *report,
                               struct error *why)
{
    const char *collector = need->collector;

    if (report_count_imports(report) == report_source_count(report))
        error_set(why, "no %s came from the imported file%s", need->noun,
                  report_source_count(report) > 1 ? "s" : "");
    else if (collector && !collector_worked(report, collector))
        error_set(why, "the %s collector did not run; record with --trace %s", collector,
                  collector);
    else
        error_set(why, "the report has no %s; %s", need->noun,
                  need->cure ? need->cure : SEE_COVERAGE);
}

void empty_reason_find(const struct summary *summary, const struct summary_request *request,
                       struct error *why)
{
    const char *scope = filter_is_selection(&request->filter) ? "selection" : "report";
    size_t rank_count =
        summary->compares_ranks ? report_count_ranks(request->report, &FILTER_ALL) : 2;

    if (rank_count < 2) {
        error_set(
            why,
            "it compares ranks, and the report has %s; open the reports of all of a job's ranks together",
            rank_count > 0 ? "only one" : "none");
        return;
    }
    if (summary->needs[0] == &need_samples && request->filter.kind) {
        error_set(why, "the %s has no samples of the kind %s", scope, request->filter.kind);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(summary->needs) && summary->needs[i]; i++) {
        if (!is_met(summary->needs[i], request)) {
            explain_unmet_need(summary->needs[i], request->report, why);
            return;
        }
    }
    if (request->brief && !summary->is_paged)
        error_set(why, "nothing in the %s stands out", scope);
    else
        error_set(why, "the %s has no %s", scope,
                  summary->rows       ? summary->rows
                  : summary->needs[0] ? summary->needs[0]->noun
                                      : summary->name);
}
