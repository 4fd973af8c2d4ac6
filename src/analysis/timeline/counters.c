/* The extremes and last value of each counter. */

#include "analysis/common/summary.h"

struct counter_total {
    size_t source;
    uint32_t process;
    int64_t device;
    const char *name, *unit;
    int64_t last_ns;
    double min, max, last;
};

struct counter_totals {
    GROUPS(struct counter_total) totals;
};

static bool add_reading(struct counter_totals *all, const struct events *row)
{
    const struct report *report = row->scan.report;
    uint32_t name = events_id(row, COUNTER_NAME);
    double value = value_to_real(events_value(row, COUNTER_VALUE));
    uint32_t process = events_id(row, COUNTER_PROCESS);
    int64_t device = events_value(row, COUNTER_DEVICE), time_ns = events_value(row, COUNTER_TIME);
    struct counter_total *total = GROUP_OF(
        &all->totals, (uint64_t)process << 32 | name,
        (uint64_t)device ^ (uint64_t)row->scan.source << 32,
        (struct counter_total){row->scan.source, process, device, report_text(report, name),
                               report_text(report, events_id(row, COUNTER_UNIT)),
                               .last_ns = time_ns, .min = value, .max = value});

    if (!total)
        return false;
    total->min = MIN(total->min, value);
    total->max = MAX(total->max, value);
    if (time_ns >= total->last_ns) {
        total->last_ns = time_ns;
        total->last = value;
    }
    return true;
}

static int compare_totals(const void *left, const void *right)
{
    const struct counter_total *a = left, *b = right;
    int order = COMPARE(a->process, b->process);

    order = order ? order : COMPARE(a->device, b->device);
    order = order ? order : summary_compare_text(a->name, b->name);
    return order ? order : COMPARE(a->source, b->source);
}

static void summarize_counters(const struct summary_request *request)
{
    static const struct column columns[] = {
        {"pid", STYLE_PLAIN}, {"device", STYLE_PLAIN}, {"name", STYLE_NAME},  {"unit", STYLE_PLAIN},
        {"min", STYLE_COUNT}, {"max", STYLE_COUNT},    {"last", STYLE_COUNT},
    };
    struct counter_totals all = {0};
    struct events rows =
        events_of(request->report, &request->filter, TABLE_COUNTERS, ~COLUMN_BIT(COLUMN_KEY));

    while (events_next(&rows)) {
        if (events_value(&rows, COUNTER_VALUE) != VALUE_NULL)
            report_allocated(request->report, add_reading(&all, &rows));
    }
    ARRAY_SORT(&all.totals, compare_totals);
    summary_begin_owned(request, columns, COUNT_OF(columns), 0);
    for (size_t i = 0; i < all.totals.count; i++) {
        const struct counter_total *total = &all.totals.items[i];
        struct cell cells[] = {
            cell_integer(report_process(request->report, total->process)->pid),
            cell_integer(total->device),
            cell_text(total->name),
            cell_text(total->unit),
            cell_real(total->min),
            cell_real(total->max),
            cell_real(total->last),
        };

        summary_row_owned(request, cells, total->source, total->process);
    }
    GROUPS_FREE(&all.totals);
}

const struct summary counters_summary = {
    .name = "counters",
    .help = "CPU, memory, I/O and power of each process and device",
    .title = "Counters",
    .write = summarize_counters,
    .needs = {&need_counters},
    .rows = "readings of counters",
};
