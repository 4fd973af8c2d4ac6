/* The summary `metrics`: the mean and extremes of each hardware metric, for each kernel. */
#include "analysis/common/summary.h"

struct metric_key {
    uint32_t kernel, section, name, unit;
};

struct metric_total {
    struct metric_key key;
    size_t kernel_order, order; /* group numbers of the kernel's first metric, and of this one */
    int64_t count;
    double sum, min, max;
};

struct metric_totals {
    struct map kernel_by_launch, order_by_kernel;
    GROUPS(struct metric_total) totals;
};

static void name_launches(struct metric_totals *all, const struct summary_request *request)
{
    struct events rows = events_of(request->report, &request->filter, TABLE_KERNELS,
                                   COLUMN_BITS(KERNEL_PROCESS, KERNEL_CORRELATION, KERNEL_NAME));

    while (events_next(&rows))
        report_allocated(request->report, map_put(&all->kernel_by_launch,
                                                  (uint64_t)events_value(&rows, KERNEL_PROCESS),
                                                  (uint64_t)events_value(&rows, KERNEL_CORRELATION),
                                                  (uint64_t)events_value(&rows, KERNEL_NAME) + 1));
}

static bool add_value(struct metric_totals *all, const struct events *row, uint32_t kernel)
{
    double value = value_to_real(events_value(row, METRIC_VALUE));
    struct metric_key key = {kernel, events_id(row, METRIC_SECTION), events_id(row, METRIC_NAME),
                             events_id(row, METRIC_UNIT)};
    struct metric_total *total =
        GROUP_OF_BYTES(&all->totals, &key, sizeof key,
                       (struct metric_total){key, map_get(&all->order_by_kernel, kernel, 0),
                                             all->totals.count + 1, .min = value, .max = value});

    if (!total || (!total->kernel_order &&
                   !map_put(&all->order_by_kernel, kernel, 0, total->kernel_order = total->order)))
        return false;
    total->count++;
    total->sum += value;
    total->min = MIN(total->min, value);
    total->max = MAX(total->max, value);
    return true;
}

static void add_up(struct metric_totals *all, const struct summary_request *request)
{
    bool is_timed = filter_has_span(&request->filter);
    struct events rows =
        events_of(request->report, &request->filter, TABLE_KERNEL_METRICS, ~COLUMN_BIT(COLUMN_KEY));

    while (events_next(&rows)) {
        int64_t correlation = events_value(&rows, METRIC_CORRELATION);
        uint64_t found =
            correlation == VALUE_NULL
                ? 0
                : map_get(&all->kernel_by_launch, (uint64_t)events_value(&rows, METRIC_PROCESS),
                          (uint64_t)correlation);

        if (events_value(&rows, METRIC_VALUE) != VALUE_NULL && (found || !is_timed))
            report_allocated(request->report,
                             add_value(all, &rows, (uint32_t)(found - (found > 0))));
    }
}

/* Keeps a kernel's metrics together, in the order that the tool gave them. */
static int compare_totals(const void *left, const void *right)
{
    const struct metric_total *a = left, *b = right;

    return a->kernel_order != b->kernel_order ? COMPARE(a->kernel_order, b->kernel_order)
                                              : COMPARE(a->order, b->order);
}

static void summarize_metrics(const struct summary_request *request)
{
    static const struct column columns[] = {
        {"kernel", STYLE_FUNCTION}, {"section", STYLE_FUNCTION}, {"name", STYLE_NAME},
        {"unit", STYLE_PLAIN},      {"launches", STYLE_COUNT},   {"mean", STYLE_COUNT},
        {"min", STYLE_COUNT},       {"max", STYLE_COUNT},
    };
    struct metric_totals all = {0};

    if (report_row_estimate(request->report, TABLE_KERNEL_METRICS) > 0)
        name_launches(&all, request);
    add_up(&all, request);
    ARRAY_SORT(&all.totals, compare_totals);
    summary_begin(request, columns, COUNT_OF(columns), 0);
    for (size_t i = 0; i < all.totals.count; i++) {
        const struct metric_total *total = &all.totals.items[i];
        struct cell cells[] = {
            summary_name(request, function_name_demangled(request->report, total->key.kernel)),
            summary_name(request, total->key.section),
            summary_name(request, total->key.name),
            summary_name(request, total->key.unit),
            cell_integer(total->count),
            cell_real(total->sum / (double)total->count),
            cell_real(total->min),
            cell_real(total->max),
        };

        summary_row(request, cells);
    }
    map_free(&all.kernel_by_launch);
    map_free(&all.order_by_kernel);
    GROUPS_FREE(&all.totals);
}

const struct summary metrics_summary = {
    .name = "metrics",
    .help = "hardware metrics of each kernel",
    .title = "Kernel metrics",
    .write = summarize_metrics,
    .needs = {&need_metrics},
    .is_default = true,
};
