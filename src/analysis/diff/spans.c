/* The times of the run, and of its iterations, kernels, transfers and ranges. */
#include "analysis/device/work.h"
#include "analysis/diff/comparison.h"
#include "base/text.h"
#include "query/nesting.h"

/* The time to start and end a process varies by about this much. */
#define START_UP_NS (5 * NS_PER_MS)

#define NO_SPAN (-1.0)

/* Spans that are expected to last equally long. Their spread is a measure of the noise. */
struct group {
    uint32_t name;
    double longest_ns;              /* NO_SPAN until the first span */
    double count, mean_ns, squares; /* of all spans but the longest, by Welford's method */
    struct depths depths;           /* only for ranges */
};

struct groups {
    struct report *report;
    GROUPS(struct group) all; /* by name and size */
};

static void add_duration(struct group *group, int64_t duration_ns)
{
    double other_ns = MIN((double)duration_ns, group->longest_ns),
           distance = other_ns - group->mean_ns;

    group->longest_ns = MAX((double)duration_ns, group->longest_ns);
    if (other_ns >= 0) {
        group->mean_ns += distance / ++group->count;
        group->squares += distance * (other_ns - group->mean_ns);
    }
}

/* Returns the span's group, or NULL for an unfinished span and when memory runs out. */
static struct group *add_span(struct groups *groups, uint32_t name, uint64_t size,
                              int64_t duration_ns)
{
    struct group *group =
        duration_ns < 0 ? NULL : GROUP_OF(&groups->all, name, size, (struct group){name, NO_SPAN});

    if (duration_ns >= 0 && report_allocated(groups->report, group))
        add_duration(group, duration_ns);
    return group;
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

void measure_work(struct comparison *comparison, const struct run *run)
{
    struct groups kernels = {run->report}, transfers = {run->report};
    double whole = 0;
    struct work work = work_of(run->report, &run->filter,
                               COLUMN_BITS(KERNEL_GRID_X, KERNEL_GRID_Y, KERNEL_GRID_Z));

    while (work_next(&work))
        add_span(work.is_kernel ? &kernels : &transfers, work.name,
                 work.is_kernel ? blocks_of(&work.rows)
                                : (uint64_t)events_value(&work.rows, TRANSFER_BYTES),
                 work.duration_ns);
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
    GROUPS_FREE(&kernels.all);
    GROUPS_FREE(&transfers.all);
}

/* Turns "step 7" into "step N". A name that is a key in `ranges` is already in that form. */
static uint32_t folded(const struct groups *ranges, uint32_t name)
{
    return GROUP_FIND(&ranges->all, name, 0) ? name : range_name_folded(ranges->report, name);
}

static void add_ranges(struct groups *ranges, const struct filter *filter)
{
    uint32_t mark = report_name(ranges->report, "mark");
    struct events rows =
        events_of(ranges->report, filter, TABLE_RANGES,
                  COLUMN_BITS(RANGE_DURATION, RANGE_DEPTH, RANGE_NAME, RANGE_STYLE));

    while (events_next(&rows)) {
        if (events_value(&rows, RANGE_STYLE) == mark || events_value(&rows, RANGE_DURATION) < 0)
            continue;

        struct group *group = add_span(ranges, folded(ranges, events_id(&rows, RANGE_NAME)), 0,
                                       events_value(&rows, RANGE_DURATION));

        if (group)
            depths_add(&group->depths, events_value(&rows, RANGE_DEPTH));
    }
}

static uint32_t nesting_group(void *context, const struct events *range)
{
    uint32_t name = events_id(range, RANGE_NAME);
    const struct groups *ranges = context;
    const struct group *group = GROUP_FIND(&ranges->all, folded(ranges, name), 0);

    return group && group->depths.are_several ? (uint32_t)GROUP_NUMBER(&ranges->all, group) : 0;
}

static void add_outermost(void *context, uint32_t place, int64_t duration_ns)
{
    if (duration_ns >= 0)
        add_duration(&((struct groups *)context)->all.items[place - 1], duration_ns);
}

static void count_once(struct groups *ranges, const struct filter *filter)
{
    struct outermost_visitor visitor = {nesting_group, add_outermost, ranges};
    bool may_nest = false;

    for (size_t i = 0; i < ranges->all.count; i++) {
        struct group *group = &ranges->all.items[i];

        if (group->depths.are_several)
            *group = (struct group){group->name, NO_SPAN, .depths = group->depths};
        may_nest |= group->depths.are_several;
    }
    if (may_nest)
        ranges_visit_outermost(ranges->report, filter, &visitor);
}

void measure_ranges(struct comparison *comparison, const struct run *run)
{
    double whole = (double)report_run_ns(run->report, &run->filter) * run->scale;
    struct groups ranges = {run->report};

    add_ranges(&ranges, &run->filter);
    count_once(&ranges, &run->filter);
    for (size_t i = 0; i < ranges.all.count; i++)
        comparison_add(comparison, run->side,
                       (struct quantity){TOPIC_RANGES, UNIT_NS,
                                         report_text(run->report, ranges.all.items[i].name),
                                         .whole = whole},
                       reading_of(run, &ranges.all.items[i]));
    GROUPS_FREE(&ranges.all);
}

/* Adds the mean iteration time, which unlike the median shows a slowdown of a few iterations. */
static void add_mean_iteration(struct comparison *comparison, const struct run *run)
{
    const struct run one = {.scale = 1 / (double)run->series_count};
    struct group group = {0, NO_SPAN};

    for (size_t i = 0; i < run->series_count; i++)
        add_duration(&group, run->series[i].duration_ns);
    comparison_add(comparison, run->side,
                   (struct quantity){TOPIC_ITERATIONS, UNIT_NS, "mean", .is_sum = true},
                   reading_of(&one, &group));
}

void measure_time(struct comparison *comparison, const struct run *run)
{
    const double variance_of_median = 1.571; /* as a multiple of the variance of the mean */
    int64_t run_ns = report_run_ns(run->report, &run->filter);
    bool has_start_up =
        !report_source(run->report, 0)->origin && !comparison->request->is_per_iteration;
    double count = (double)run->series_count;

    if (run_ns > 0)
        comparison_add(
            comparison, run->side,
            (struct quantity){TOPIC_TOTALS, UNIT_NS, "duration", .is_sum = true},
            run_reading(run, (double)run_ns, has_start_up ? squared(START_UP_NS) : 0, LONE_DRIFT));
    if (run->series_count == 0)
        return;

    struct typical typical = iterations_typical(run->report, run->series, run->series_count);

    add_mean_iteration(comparison, run);
    comparison_add(
        comparison, run->side,
        (struct quantity){TOPIC_ITERATIONS, UNIT_NS, "median", .is_sum = true},
        (struct reading){(double)typical.median_ns,
                         variance_of_median * squared(typical.spread_ns) / count +
                             squared((count > 2 ? DRIFT : LONE_DRIFT) * (double)typical.median_ns),
                         true});
    comparison_add(comparison, run->side,
                   (struct quantity){TOPIC_ITERATIONS, UNIT_COUNT, "count", .is_sum = true,
                                     .is_never_gated = true, .is_neutral = true},
                   (struct reading){count, 0, true});
}
