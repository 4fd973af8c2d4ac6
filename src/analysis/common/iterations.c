#include "analysis/common/iterations.h"

int iterations_compare_starts(const void *left, const void *right)
{
    const struct iteration *a = left, *b = right;
    int order = COMPARE(a->start_ns, b->start_ns);

    order = order ? order : COMPARE(a->process, b->process);
    return order ? order : COMPARE(a->number, b->number);
}

void iterations_load(struct iterations *iterations, struct report *report,
                     const struct filter *filter)
{
    struct events rows = events_of(report, filter, TABLE_ITERATIONS, ~COLUMN_BIT(COLUMN_KEY));

    *iterations = (struct iterations){0};
    while (events_next(&rows)) {
        struct iteration iteration = {
            .source = rows.scan.source,
            .process = events_id(&rows, ITERATION_PROCESS),
            .device = events_value(&rows, ITERATION_DEVICE),
            .model = events_value(&rows, ITERATION_MODEL),
            .number = events_value(&rows, ITERATION_NUMBER),
            .start_ns = events_value(&rows, ITERATION_START),
            .duration_ns = events_value(&rows, ITERATION_DURATION),
            .rank = report_process(report, events_id(&rows, ITERATION_PROCESS))->rank,
        };

        if (!iteration.process)
            iteration.rank = report_source(report, iteration.source)->rank;
        report_allocated(report, ARRAY_PUSH(&iterations->all, iteration));
    }
    iterations->median_ns =
        ITERATIONS_MEDIAN(report, iterations->all.items, iterations->all.count, duration_ns);
}

static int compare_series(const struct iteration *a, const struct iteration *b)
{
    int order = COMPARE(a->source, b->source);

    order = order ? order : COMPARE(a->process, b->process);
    order = order ? order : COMPARE(a->device, b->device);
    return order ? order : COMPARE(a->model, b->model);
}

static int compare_in_series(const void *left, const void *right)
{
    int order = compare_series(left, right);

    return order ? order : iterations_compare_starts(left, right);
}

/* Skips the sort if the iterations are in order already, as a job's usually are. */
static void order_by_series(struct iterations *iterations)
{
    for (size_t i = 1; i < iterations->all.count; i++) {
        if (compare_in_series(&iterations->all.items[i - 1], &iterations->all.items[i]) > 0) {
            ARRAY_SORT(&iterations->all, compare_in_series);
            return;
        }
    }
}

static void drop_untimed(struct iterations *iterations)
{
    size_t kept = 0;

    for (size_t i = 0; i < iterations->all.count; i++) {
        if (span_is_timed(iterations->all.items[i].start_ns, iterations->all.items[i].duration_ns))
            iterations->all.items[kept++] = iterations->all.items[i];
    }
    iterations->all.count = kept;
}

void iterations_load_timed(struct iterations *iterations, struct report *report,
                           const struct filter *filter)
{
    iterations_load(iterations, report, filter);
    drop_untimed(iterations);
    order_by_series(iterations);
}

size_t iterations_in_series(const struct iterations *iterations, size_t first)
{
    size_t end = first + 1;

    while (end < iterations->all.count &&
           compare_series(&iterations->all.items[first], &iterations->all.items[end]) == 0)
        end++;
    return end - first;
}

/* Returns what times_ns[place] would be after sorting. Bisecting by value is faster than a sort. */
static int64_t nth_shortest(const int64_t *times_ns, size_t count, size_t place)
{
    int64_t low = INT64_MAX, high = INT64_MIN;

    for (size_t i = 0; i < count; i++) {
        low = MIN(low, times_ns[i]);
        high = MAX(high, times_ns[i]);
    }
    while (low < high) {
        int64_t middle = low + (int64_t)(((uint64_t)high - (uint64_t)low) / 2);
        size_t up_to_middle = 0;

        for (size_t i = 0; i < count; i++)
            up_to_middle += times_ns[i] <= middle;
        if (up_to_middle > place)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

int64_t iterations_median(struct report *report, const struct iteration *items, size_t count,
                          size_t field_offset)
{
    int64_t *values = calloc(count + 1, sizeof *values);
    size_t known = 0;

    if (!report_allocated(report, values))
        return 0;
    for (size_t i = 0; i < count; i++) {
        memcpy(&values[known], (const char *)&items[i] + field_offset, sizeof *values);
        known += values[known] != VALUE_NULL;
    }

    int64_t median = known > 0 ? nth_shortest(values, known, (known - 1) / 2) : VALUE_NULL;

    free(values);
    return median;
}

void iterations_load_whole(struct iterations *iterations, struct report *report)
{
    iterations_load(iterations, report, &FILTER_ALL);
    order_by_series(iterations);
    for (size_t first = 0, count; first < iterations->all.count; first += count) {
        struct iteration *series = &iterations->all.items[first];

        count = iterations_in_series(iterations, first);
        /*
         * Put each duration, or VALUE_NULL if untimed, in `usual_ns` to take the median from there.
         */
        for (struct iteration *next = series; next < series + count; next++)
            next->usual_ns =
                span_is_timed(next->start_ns, next->duration_ns) ? next->duration_ns : VALUE_NULL;

        int64_t usual_ns = ITERATIONS_MEDIAN(report, series, count, usual_ns);

        for (size_t i = 0; i < count; i++)
            series[i].usual_ns = usual_ns;
    }
}

void iterations_load_series(struct iterations *iterations, struct report *report)
{
    iterations_load_whole(iterations, report);
    drop_untimed(iterations);
}

bool iteration_is_selected(const struct iteration *iteration, const struct report *report,
                           const struct filter *filter)
{
    return filter_has_time(filter, iteration->start_ns) &&
           (!filter_has_owners(filter) || filter_has_owner(filter, report, TABLE_ITERATIONS,
                                                           iteration->source, iteration->process));
}

size_t iterations_started_by(const struct iteration *series, size_t count, int64_t time_ns)
{
    size_t low = 0;

    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;

        if (series[middle].start_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct typical iterations_typical(struct report *report, const struct iteration *items,
                                  size_t count)
{
    struct typical typical = {ITERATIONS_MEDIAN(report, items, count, duration_ns)};
    int64_t *distances = calloc(count, sizeof *distances);

    if (!report_allocated(report, distances))
        return typical;
    for (size_t i = 0; i < count; i++)
        distances[i] = llabs(items[i].duration_ns - typical.median_ns);
    typical.spread_ns =
        DEVIATIONS_PER_MEDIAN_DISTANCE * (double)nth_shortest(distances, count, count / 2);
    free(distances);
    return typical;
}

int64_t typical_limit_ns(struct typical typical)
{
    enum { SLOW_SPREADS = 6 };

    return typical.median_ns +
           (int64_t)MIN(MAX((double)typical.median_ns / 2, SLOW_SPREADS * typical.spread_ns), 1e18);
}
