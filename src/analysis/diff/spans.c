/* The times of the run, and of its iterations, kernels, transfers and ranges. */
#include "analysis/device/work.h"
#include "analysis/diff/comparison.h"
#include "base/text.h"

/* Starting and ending a process vary by about this much. */
#define START_UP_NS (5 * NS_PER_MS)

/* Spans that should take alike, so that their spread is noise. */
struct group {
    uint32_t name;
    double longest_ns;
    double count, mean_ns, squares; /* of the others; the last of their distances from the mean */
};

struct groups {
    ARRAY(struct group) all;
    struct map places;
};

static bool add_span(struct groups *groups, uint32_t name, uint64_t size, int64_t duration_ns)
{
    size_t place = map_get(&groups->places, name, size);

    if (duration_ns < 0)
        return true;
    if (!place || !groups->all.items)
        return ARRAY_PUSH(&groups->all, (struct group){name, (double)duration_ns}) &&
               map_put(&groups->places, name, size, groups->all.count);

    struct group *group = &groups->all.items[place - 1];
    double other_ns = MIN((double)duration_ns, group->longest_ns),
           distance = other_ns - group->mean_ns;

    group->longest_ns = MAX((double)duration_ns, group->longest_ns);
    group->mean_ns += distance / ++group->count;
    group->squares += distance * (other_ns - group->mean_ns);
    return true;
}

static struct reading reading_of(const struct run *run, const struct group *group)
{
    struct reading reading = run_reading(run, group->count * group->mean_ns + group->longest_ns, 0,
                                         group->count > 0 ? DRIFT : LONE_DRIFT);

    if (group->count > 1)
        reading.spread =
            squared(run->scale) * group->squares * (group->count + 1) / (group->count - 1);
    if (group->count > 0)
        reading.outlier = run->scale * (group->longest_ns - group->mean_ns);
    return reading;
}

static void free_groups(struct groups *groups)
{
    free(groups->all.items);
    map_free(&groups->places);
}

static void add_sum(struct comparison *comparison, const struct run *run, const char *name,
                    const struct groups *groups, double whole, unsigned summed_topics)
{
    for (size_t i = 0; i < groups->all.count; i++)
        comparison_add(comparison, run->side,
                       (struct quantity){TOPIC_TOTALS, UNIT_NS, name, .whole = whole,
                                         .is_sum = true, .summed_topics = summed_topics},
                       reading_of(run, &groups->all.items[i]));
}

static uint64_t blocks_of(const struct events *kernel)
{
    return (uint64_t)events_value(kernel, KERNEL_GRID_X) +
           ((uint64_t)events_value(kernel, KERNEL_GRID_Y) << 32) +
           ((uint64_t)events_value(kernel, KERNEL_GRID_Z) << 48);
}

bool measure_work(struct comparison *comparison, const struct run *run, struct error *err)
{
    struct groups kernels = {0}, transfers = {0};
    struct work work;
    double whole = 0;
    bool ok = true;

    work_begin(&work, run->report, &run->filter,
               COLUMN_BIT(KERNEL_GRID_Z + 1) - COLUMN_BIT(KERNEL_GRID_X));
    while (ok && work_next(&work))
        ok = work.is_kernel
                 ? add_span(&kernels, work.name, blocks_of(&work.rows), work.duration_ns)
                 : add_span(&transfers, work.name,
                            (uint64_t)events_value(&work.rows, TRANSFER_BYTES), work.duration_ns);
    for (size_t i = 0; i < kernels.all.count; i++)
        whole += reading_of(run, &kernels.all.items[i]).value;
    for (size_t i = 0; i < kernels.all.count; i++)
        comparison_add(
            comparison, run->side,
            (struct quantity){TOPIC_KERNELS, UNIT_NS,
                              report_text(run->report, function_name_demangled(
                                                           run->report, kernels.all.items[i].name)),
                              .whole = whole},
            reading_of(run, &kernels.all.items[i]));
    add_sum(comparison, run, "kernel time", &kernels, whole, 1 << TOPIC_KERNELS);
    add_sum(comparison, run, "transfer time", &transfers, whole, 0);
    free_groups(&kernels);
    free_groups(&transfers);
    return work_end(&work, err) && (ok || error_no_memory(err));
}

bool measure_ranges(struct comparison *comparison, const struct run *run, struct error *err)
{
    double whole = (double)summary_run_ns(run->report, &run->filter) * run->scale;
    uint32_t mark = report_name(run->report, "mark");
    struct groups ranges = {0};
    struct events rows;
    bool ok = true;

    events_begin(&rows, run->report, &run->filter, TABLE_RANGES,
                 COLUMN_BIT(RANGE_DURATION) | COLUMN_BIT(RANGE_NAME) | COLUMN_BIT(RANGE_STYLE));
    while (ok && events_next(&rows)) {
        uint32_t name = (uint32_t)events_value(&rows, RANGE_NAME);

        /* A name that has a group needs no folding. */
        ok =
            events_value(&rows, RANGE_STYLE) == mark ||
            add_span(&ranges,
                     map_get(&ranges.places, name, 0) ? name : range_name_folded(run->report, name),
                     0, events_value(&rows, RANGE_DURATION));
    }
    for (size_t i = 0; i < ranges.all.count; i++)
        comparison_add(comparison, run->side,
                       (struct quantity){TOPIC_RANGES, UNIT_NS,
                                         report_text(run->report, ranges.all.items[i].name),
                                         .whole = whole},
                       reading_of(run, &ranges.all.items[i]));
    free_groups(&ranges);
    return events_end(&rows, err) && (ok || error_no_memory(err));
}

/* The median misses what slows only some of them. */
static bool add_mean_iteration(struct comparison *comparison, const struct run *run)
{
    const struct run one = {.scale = 1 / (double)run->series_count};
    struct groups groups = {0};
    bool ok = true;

    for (size_t i = 0; ok && i < run->series_count; i++)
        ok = add_span(&groups, 0, 0, run->series[i].duration_ns);
    if (ok && groups.all.count > 0)
        comparison_add(comparison, run->side,
                       (struct quantity){TOPIC_ITERATIONS, UNIT_NS, "mean", .is_sum = true},
                       reading_of(&one, groups.all.items));
    free_groups(&groups);
    return ok;
}

bool measure_time(struct comparison *comparison, const struct run *run, struct error *err)
{
    const double variance_of_median = 1.571; /* as a multiple of the mean's */
    int64_t run_ns = summary_run_ns(run->report, &run->filter);
    bool has_start_up =
        !report_source(run->report, 0)->origin && !comparison->request->is_per_iteration;
    double count = (double)run->series_count;
    struct typical typical;

    if (run_ns > 0)
        comparison_add(
            comparison, run->side,
            (struct quantity){TOPIC_TOTALS, UNIT_NS, "duration", .is_sum = true},
            run_reading(run, (double)run_ns, has_start_up ? squared(START_UP_NS) : 0, LONE_DRIFT));
    if (run->series_count == 0)
        return true;
    if (!iterations_typical(run->series, run->series_count, &typical) ||
        !add_mean_iteration(comparison, run))
        return error_no_memory(err);
    comparison_add(
        comparison, run->side,
        (struct quantity){TOPIC_ITERATIONS, UNIT_NS, "median", .is_sum = true},
        (struct reading){(double)typical.median_ns,
                         variance_of_median * squared(typical.spread_ns) / count +
                             squared((count > 2 ? DRIFT : LONE_DRIFT) * (double)typical.median_ns),
                         true});
    comparison_add(comparison, run->side,
                   (struct quantity){TOPIC_ITERATIONS, UNIT_COUNT, "count", .is_sum = true,
                                     .is_never_gated = true},
                   (struct reading){count, 0, true});
    return true;
}
