/*
 * Each function's own samples, and how far they may be off.
 *
 * A timer misses at most one period of each stay in a function. So the variance is not the count of
 * samples, as for events that come at random, but the count of runs of them on one thread. The two
 * are the same for a function that is entered more often than it is sampled.
 */
#include "analysis/diff/comparison.h"
#include "analysis/function_name.h"

struct function_sum {
    uint32_t name;
    double amount, variance;
};

struct function_sums {
    ARRAY(struct function_sum) all;
    struct map places;
    double variance; /* of their total */
};

static struct function_sum *sum_of(struct function_sums *sums, const struct report *report,
                                   uint32_t stack)
{
    uint32_t name = report_stack_frame(report, stack)->function;
    size_t place = map_get(&sums->places, name, 0);

    if (!place && !(ARRAY_PUSH(&sums->all, (struct function_sum){name}) &&
                    map_put(&sums->places, name, 0, place = sums->all.count)))
        return NULL;
    return &sums->all.items[place - 1];
}

static bool add_variances(struct function_sums *sums, const struct run *run,
                          const struct sample_kind *kind, struct error *err)
{
    uint32_t samples_unit = report_name(run->report, UNIT_SAMPLES);
    size_t *last = calloc((size_t)report_thread_count(run->report) + 1,
                          sizeof *last); /* by thread: a place, from 1 */
    struct events row;
    bool ok = last != NULL;

    events_begin(&row, run->report, &run->filter, TABLE_SAMPLES, COLUMN_BIT(SAMPLE_STACK + 1) - 1);
    while (ok && events_next(&row)) {
        if (events_value(&row, SAMPLE_KIND) != kind->name)
            continue;

        struct function_sum *sum =
            sum_of(sums, run->report, (uint32_t)events_value(&row, SAMPLE_STACK));
        size_t *before = &last[events_value(&row, SAMPLE_THREAD)];
        double count = (double)MAX(samples_in_row(&row, samples_unit), 1);
        double amount =
            kind->measure == MEASURE_SAMPLES
                ? count
                : (double)MAX(events_value(&row, kind->measure == MEASURE_TIME ? SAMPLE_WEIGHT_NS
                                                                               : SAMPLE_WEIGHT),
                              0);
        bool is_in_order = count == 1 && events_value(&row, SAMPLE_TIME) != VALUE_NULL;

        if (!(ok = sum != NULL))
            break;
        sums->variance += !is_in_order || !*before ? squared(amount) / count : 0;
        sum->variance += !is_in_order || *before != (size_t)(sum - sums->all.items) + 1
                             ? squared(amount) / count
                             : 0;
        *before = (size_t)(sum - sums->all.items) + 1;
    }
    free(last);
    return events_end(&row, err) && (ok || error_no_memory(err));
}

static void add_quantities(struct comparison *comparison, const struct run *run,
                           const struct function_sums *sums)
{
    const struct paired_profiles *pair = &comparison->samples;
    const struct profile *profile = &pair->profiles[run->side];
    struct run scaled = {.scale = pair->scales[run->side]};
    double whole = (double)pair->profiles[BEFORE].total.amount * pair->scales[BEFORE];
    /* Even a function with no sample may have had one. */
    double least =
        profile->kind.counts_samples
            ? squared((double)profile->total.amount / (double)MAX(profile->total.samples, 1))
            : 0;

    for (size_t i = 0; i < sums->all.count; i++) {
        const struct function_sum *sum = &sums->all.items[i];

        if (sum->amount > 0)
            comparison_add(comparison, run->side,
                           (struct quantity){TOPIC_FUNCTIONS, pair->unit,
                                             report_text(run->report, function_name_demangled(
                                                                          run->report, sum->name)),
                                             .whole = whole},
                           run_reading(&scaled, sum->amount, sum->variance + least, DRIFT));
    }
    if (pair->unit != UNIT_PERCENT)
        comparison_add(
            comparison, run->side,
            (struct quantity){
                TOPIC_TOTALS, pair->unit,
                profile_is_cpu_time(&pair->profiles[BEFORE], comparison->runs[BEFORE].report)
                    ? "CPU time"
                    : "all samples",
                .is_sum = true},
            run_reading(&scaled, (double)profile->total.amount, sums->variance + least, DRIFT));
}

bool measure_functions(struct comparison *comparison, const struct run *run, struct error *err)
{
    const struct profile *profile = &comparison->samples.profiles[run->side];
    struct function_sums sums = {0};
    bool ok = true;

    if (comparison->samples.scales[run->side] == 0)
        return true;
    for (uint32_t stack = 0; ok && stack <= profile->stack_count; stack++) {
        struct function_sum *sum =
            profile->by_stack[stack].amount > 0 ? sum_of(&sums, run->report, stack) : NULL;

        if (sum)
            sum->amount += (double)profile->by_stack[stack].amount;
        ok = sum || profile->by_stack[stack].amount <= 0 || error_no_memory(err);
    }
    ok = ok && (!profile->kind.counts_samples || add_variances(&sums, run, &profile->kind, err));
    if (ok)
        add_quantities(comparison, run, &sums);
    free(sums.all.items);
    map_free(&sums.places);
    return ok;
}
