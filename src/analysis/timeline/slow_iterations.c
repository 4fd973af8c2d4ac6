#include "analysis/timeline/slow_iterations.h"

#include "analysis/ranks/communication.h"

enum {
    LEAST_ITERATIONS = 5,
    /* A series that itself loses over 1/20 of its time is reported before one that only waits. */
    BLIP_PART = 20,
    /* A part with less than a hundredth of the extra time gets no row. */
    LEAST_PART = 100,
};

/* Sets `limit_ns` and `warm_up_count` from the whole series, whatever is selected. */
static void find_limit(struct report *report, struct slow_series *series)
{
    series->limit_ns = typical_limit_ns(iterations_typical(report, series->items, series->count));
    while (series->warm_up_count < series->count &&
           series->items[series->warm_up_count].duration_ns > series->limit_ns)
        series->warm_up_count++;
}

static bool is_slow(const struct slow_series *series, const struct iteration *iteration)
{
    return iteration >= series->items + series->warm_up_count &&
           iteration->duration_ns > series->limit_ns;
}

static bool is_suspect(const struct slowness *slowness, const struct slow_series *series,
                       const struct iteration *iteration)
{
    return is_slow(series, iteration) &&
           series->only_waits == (iteration->busy_ns - series->usual_busy_ns <
                                  (iteration->duration_ns - iteration->usual_ns) / 2) &&
           filter_has_time(&slowness->request->filter, iteration->start_ns);
}

static struct slow_series add_up(const struct slowness *slowness, struct slow_series series)
{
    for (size_t i = 0; i < series.count; i++) {
        const struct iteration *next = &series.items[i];

        if (!filter_has_time(&slowness->request->filter, next->start_ns))
            continue;
        series.selected_count++;
        value_add_to(&series.total_ns, i < series.warm_up_count ? 0 : next->duration_ns);
        if (!is_suspect(slowness, &series, next))
            continue;
        series.slow_count++;
        value_add_to(&series.excess_ns, next->duration_ns - next->usual_ns);
        if (!series.slowest || next->duration_ns > series.slowest->duration_ns)
            series.slowest = next;
    }
    return series;
}

static bool has_slow_one(const struct slowness *slowness, const struct slow_series *series)
{
    const struct summary_request *request = slowness->request;

    for (size_t i = 0; i < series->count; i++) {
        if (is_slow(series, &series->items[i]) &&
            iteration_is_selected(&series->items[i], request->report, &request->filter))
            return true;
    }
    return false;
}

void slowness_load(struct slowness *slowness, const struct summary_request *request,
                   struct iterations *iterations)
{
    struct slow_series worst[2] = {{0}}; /* by `only_waits` */
    bool is_measured = false;

    *slowness = (struct slowness){request};
    for (size_t first = 0, count; first < iterations->all.count; first += count) {
        struct slow_series series = {&iterations->all.items[first],
                                     .count = count = iterations_in_series(iterations, first)};

        if (count < LEAST_ITERATIONS)
            continue;
        find_limit(request->report, &series);
        if (!has_slow_one(slowness, &series))
            continue;
        if (!is_measured)
            iterations_measure_busy(iterations, request->report);
        is_measured = true;
        series.usual_busy_ns = ITERATIONS_MEDIAN(request->report, series.items, count, busy_ns);
        for (int only_waits = 0; only_waits <= 1; only_waits++) {
            series.only_waits = only_waits;

            struct slow_series judged = add_up(slowness, series);

            worst[only_waits] =
                judged.excess_ns > worst[only_waits].excess_ns ? judged : worst[only_waits];
        }
    }
    slowness->series = worst[worst[true].excess_ns > worst[false].excess_ns &&
                             worst[false].excess_ns <= worst[false].total_ns / BLIP_PART];
}

/* Returns SUSPECT or USUAL, or EXCESS_SIDES for an iteration that is on neither side. */
static enum excess_side side_of(const struct slowness *slowness, const struct iteration *iteration)
{
    const struct slow_series *series = &slowness->series;

    return is_suspect(slowness, series, iteration)      ? SUSPECT
           : iteration->duration_ns <= series->limit_ns ? USUAL
                                                        : EXCESS_SIDES;
}

/* An iteration that was marked on a device belongs to no single process. */
static bool is_of_any_process(const struct report *report, const struct iteration *iteration)
{
    return iteration->device != VALUE_NULL ||
           report_process(report, iteration->process)->pid == VALUE_NULL;
}

static void share(const struct excess_time *excess, struct occurrence *event)
{
    const struct slowness *slowness = excess->context;
    const struct slow_series *series = &slowness->series;
    const struct report_process *process = report_process(excess->report, event->process);
    int64_t end_ns = event->start_ns + event->duration_ns;
    bool is_sample = event->kind == PART_FUNCTION;
    size_t started =
        iterations_started_by(series->items, series->count, is_sample ? end_ns : event->start_ns);

    if (started == 0 || (event->process && process->source != series->items->source) ||
        !(event->process == series->items->process || process->pid == VALUE_NULL ||
          is_of_any_process(excess->report, series->items)))
        return;

    const struct iteration *iteration = &series->items[started - 1];
    enum excess_side side = side_of(slowness, iteration);
    int64_t last_ns = iteration->start_ns + iteration->duration_ns;

    event->is_other_thread = slowness->thread && event->thread && event->thread != slowness->thread;
    /*
     * Leave out other threads' waits, as they grow with any slow iteration. Also leave out ranges
     * that cover the whole iteration, as they explain nothing.
     */
    if (side == EXCESS_SIDES || (is_sample ? end_ns : event->start_ns) >= last_ns ||
        (event->is_other_thread && event->kind > PART_FUNCTION) ||
        (event->kind == PART_RANGE &&
         (end_ns - last_ns > event->duration_ns / 2 ||
          (side == SUSPECT && event->duration_ns >= iteration->duration_ns))))
        return;
    event->amounts_ns[side] =
        event->kind == PART_KERNEL ? event->duration_ns : MIN(end_ns, last_ns) - event->start_ns;
}

/* Finds the thread that runs the loop, by the range that marked the slowest iteration. */
static void find_thread(struct slowness *slowness)
{
    const struct iteration *slowest = slowness->series.slowest;
    struct filter filter = filter_over(&FILTER_ALL, slowest->start_ns, slowest->start_ns + 1);

    filter.process = slowest->process;

    struct events ranges = events_of(slowness->request->report, &filter, TABLE_RANGES,
                                     COLUMN_BITS(RANGE_THREAD, RANGE_DURATION));

    while (events_next(&ranges)) {
        if (events_value(&ranges, RANGE_DURATION) == slowest->duration_ns)
            slowness->thread = events_id(&ranges, RANGE_THREAD);
    }
}

static void find_means(struct slowness *slowness)
{
    struct part *length = &slowness->length, *communication = &slowness->communication;
    int64_t counts[EXCESS_SIDES] = {0};

    for (size_t i = 0; i < slowness->series.count; i++) {
        const struct iteration *next = &slowness->series.items[i];
        enum excess_side side = side_of(slowness, next);

        if (side == EXCESS_SIDES)
            continue;
        counts[side]++;
        value_add_to(&length->sums_ns[side], next->duration_ns);
        value_add_to(&communication->sums_ns[side], next->duration_ns - next->busy_ns);
    }
    for (int side = 0; side < EXCESS_SIDES; side++)
        slowness->excess.divisors[side] = (double)counts[side];
    excess_find_means(&slowness->excess, length);
    excess_find_means(&slowness->excess, communication);
    slowness->excess.stretch =
        (double)length->means_ns[SUSPECT] / (double)MAX(length->means_ns[USUAL], 1);
}

void slowness_explain(struct slowness *slowness)
{
    struct report *report = slowness->request->report;
    const struct iteration *first = slowness->series.items;

    slowness->excess = (struct excess_time){report, share, slowness};
    find_means(slowness);
    slowness->is_explained =
        !summary_is_too_slow(slowness->request, "findings", excess_row_estimate(report));
    if (!slowness->is_explained)
        return;
    if (!is_of_any_process(report, first))
        find_thread(slowness);
    excess_add(&slowness->excess, first->source, &FILTER_ALL);
    excess_settle(&slowness->excess);
}

static void write_part(const struct slowness *slowness, const struct part *part, const char *kind)
{
    const struct slow_series *series = &slowness->series;
    struct cell cells[] = {
        cell_integer(report_process(slowness->request->report, series->items->process)->pid),
        cell_integer(series->slow_count),
        cell_integer(series->selected_count),
        cell_integer(part->extra_ns),
        cell_integer(part->means_ns[SUSPECT]),
        cell_integer(part->means_ns[USUAL]),
        cell_text(kind),
        cell_if(part->is_other_thread, cell_text("other")),
        summary_name(slowness->request, part->name),
    };

    summary_row_owned(slowness->request, cells, series->items->source, series->items->process);
}

struct listed_part {
    const struct part *part;
    const char *name;
};

static int compare_parts(const void *left, const void *right)
{
    const struct listed_part *a = left, *b = right;
    int order = COMPARE(b->part->extra_ns, a->part->extra_ns);

    order = order ? order : COMPARE(a->part->kind, b->part->kind);
    order = order ? order : summary_compare_text(a->name, b->name);
    return order ? order : COMPARE(a->part, b->part);
}

static void write_parts(const struct slowness *slowness)
{
    static const char *const kinds[PART_KIND_COUNT] = {
        [PART_RANGE] = "range",    [PART_FUNCTION] = "cpu", [PART_BLOCKED] = "blocked",
        [PART_PARKED] = "waiting", [PART_CALL] = "call",    [PART_KERNEL] = "kernel",
        [PART_READY] = "ready",
    };
    ARRAY(struct listed_part) listed = {0};
    struct report *report = slowness->request->report;

    for (size_t i = 0; i < slowness->excess.parts.count; i++) {
        const struct part *part = &slowness->excess.parts.items[i];

        if (!part->is_outer && part->extra_ns > slowness->length.extra_ns / LEAST_PART)
            report_allocated(
                report,
                ARRAY_PUSH(&listed, (struct listed_part){part, report_text(report, part->name)}));
    }
    ARRAY_SORT(&listed, compare_parts);
    write_part(slowness, &slowness->length, "iteration");
    if (slowness->communication.sums_ns[SUSPECT] > 0)
        write_part(slowness, &slowness->communication, "communication");
    for (size_t i = 0; i < listed.count; i++)
        write_part(slowness, listed.items[i].part, kinds[listed.items[i].part->kind]);
    free(listed.items);
}

static void summarize_slow_iterations(const struct summary_request *request)
{
    static const struct column columns[] = {
        {"pid", STYLE_PLAIN},
        {"slow", STYLE_COUNT},
        {"iterations", STYLE_COUNT},
        {"extra_ns", STYLE_DURATION},
        {"slow_mean_ns", STYLE_DURATION},
        {"usual_mean_ns", STYLE_DURATION},
        {"kind", STYLE_PLAIN},
        {"thread", STYLE_PLAIN},
        {"name", STYLE_FUNCTION},
    };
    struct slowness slowness = {0};
    struct iterations iterations;

    iterations_load_series(&iterations, request->report);
    slowness_load(&slowness, request, &iterations);
    summary_begin_owned(request, columns, COUNT_OF(columns), 0);
    if (slowness.series.slowest) {
        slowness_explain(&slowness);
        write_parts(&slowness);
    }
    excess_free(&slowness.excess);
    free(iterations.all.items);
}

const struct summary slow_iterations_summary = {
    .name = "slow-iterations",
    .help = "what slow iterations spend more time on than the usual ones",
    .title = "Extra time of slow iterations",
    .write = summarize_slow_iterations,
    .needs = {&need_iterations},
    .rows = "much slower iteration after the warm-up, in a series of 5 or more",
};
