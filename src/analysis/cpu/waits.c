/* Time off the CPU, by the function that blocked and by who called it. */

#include "analysis/common/sites.h"
#include "analysis/cpu/profile.h"

void waits_cut_to_span(struct events *events)
{
    struct scan *scan = &events->scan;

    /* Cutting waits means reading all earlier samples, so skip it when there is nothing to cut. */
    if (scan->table != TABLE_SAMPLES || !filter_has_span(events->filter) ||
        !(report_count_imports(scan->report) || collector_worked(scan->report, "wait")))
        return;
    scan->wanted |= COLUMN_BIT(SAMPLE_KIND) | COLUMN_BIT(SAMPLE_WEIGHT_NS);
    events->cut_kind = report_name(scan->report, KIND_WAIT);
    events_include_earlier(events);
}

/* Adds the waits to their sites, and returns their total time. */
static int64_t add_up_waits(struct sites *sites, const struct summary_request *request)
{
    const struct profile *shown = summary_profile(request);
    struct profile waits = {0};
    struct summary_request of_waits = {request->report, request->filter, .profile = &waits};

    if (!shown || !GROUP_FIND(&shown->kinds, report_name(request->report, KIND_WAIT), 0))
        return 0;
    of_waits.filter.kind = KIND_WAIT;
    if (summary_profile(&of_waits) && sites_init(sites, request->report)) {
        for (uint32_t stack = 0; stack <= waits.stack_count; stack++) {
            int64_t waited_ns = waits.by_stack[stack].amount;
            struct site *site = waited_ns > 0 ? sites_get(sites, stack) : NULL;

            if (site)
                value_add_to(&site->sums[0], waited_ns);
        }
    }
    profile_free(&waits);
    return waits.total.amount;
}

static void summarize_waits(const struct summary_request *request)
{
    static const struct column columns[] = {
        {"share_percent", STYLE_PERCENT}, {"waited_ns", STYLE_DURATION}, SITE_COLUMNS};
    struct sites sites = {0};
    int64_t total_ns = add_up_waits(&sites, request);

    sites_sort(&sites, 0);
    summary_begin(request, columns, COUNT_OF(columns), 0);
    for (size_t i = 0; i < sites.all.count; i++) {
        const struct site *site = &sites.all.items[i];
        struct cell cells[] = {cell_percent(site->sums[0], total_ns), cell_integer(site->sums[0]),
                               SITE_CELLS(site)};

        summary_row(request, cells);
    }
    sites_free(&sites);
}

const struct summary waits_summary = {
    .name = "waits",
    .help = "time off the CPU, by the call that blocked",
    .title = "Waits",
    .write = summarize_waits,
    .needs = {&need_waits},
    .rows = "waits, which only `--trace wait` records",
    .is_default = true,
};
