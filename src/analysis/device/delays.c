/* How long kernels wait between the return of their launch and their start. */
#include "analysis/device/launches.h"

struct delay_total {
    const char *name;
    int64_t count, call_ns, run_ns, delay_ns, min_ns, max_ns;
};

struct delays {
    struct report *report;
    GROUPS(struct delay_total) totals;
};

static void add_launch(void *context, const struct launch *launch)
{
    struct delays *delays = context;

    if (!launch->is_kernel)
        return;

    uint32_t name = function_name_demangled(delays->report, launch->name);
    int64_t delay_ns = MAX(launch->start_ns - launch->call_start_ns - launch->call_duration_ns, 0);
    struct delay_total *total =
        GROUP_OF(&delays->totals, name, 0,
                 (struct delay_total){report_text(delays->report, name), .min_ns = INT64_MAX});

    if (!report_allocated(delays->report, total))
        return;
    total->count++;
    value_add_to(&total->call_ns, launch->call_duration_ns);
    value_add_to(&total->run_ns, launch->duration_ns);
    value_add_to(&total->delay_ns, delay_ns);
    total->min_ns = MIN(total->min_ns, delay_ns);
    total->max_ns = MAX(total->max_ns, delay_ns);
}

static int compare_totals(const void *left, const void *right)
{
    const struct delay_total *a = left, *b = right;

    return a->delay_ns != b->delay_ns ? COMPARE(b->delay_ns, a->delay_ns)
                                      : summary_compare_text(a->name, b->name);
}

static void summarize_launches(const struct summary_request *request)
{
    static const struct column columns[] = {
        {"count", STYLE_COUNT},
        {"mean_call_ns", STYLE_DURATION},
        {"mean_delay_ns", STYLE_DURATION},
        {"min_delay_ns", STYLE_DURATION},
        {"max_delay_ns", STYLE_DURATION},
        {"mean_run_ns", STYLE_DURATION},
        {"name", STYLE_FUNCTION},
    };
    struct delays delays = {request->report};

    launches_visit(request->report, &request->filter, add_launch, &delays);
    ARRAY_SORT(&delays.totals, compare_totals);
    summary_begin(request, columns, COUNT_OF(columns), 0);
    for (size_t i = 0; i < delays.totals.count; i++) {
        const struct delay_total *total = &delays.totals.items[i];
        struct cell cells[] = {
            cell_integer(total->count),
            cell_integer(total->call_ns / total->count),
            cell_integer(total->delay_ns / total->count),
            cell_integer(total->min_ns),
            cell_integer(total->max_ns),
            cell_integer(total->run_ns / total->count),
            cell_text(total->name),
        };

        summary_row(request, cells);
    }
    GROUPS_FREE(&delays.totals);
}

const struct summary launches_summary = {
    .name = "launches",
    .help = "the delay from each launch to its kernel",
    .title = "Launches",
    .write = summarize_launches,
    .needs = {&need_kernels, &need_calls},
    .rows = "kernels together with the calls that launched them",
};
