/*
 * Each function's samples, alone and with its callees, and their variance.
 *
 * Timer sampling is off by at most one period for each visit to a function. So the variance grows
 * with the number of visits, not with the number of samples as it would for random events. A visit
 * is an unbroken run of samples on one thread. If a function is entered more often than it is
 * sampled, each sample is a visit.
 */
#include "analysis/common/function_scopes.h"
#include "analysis/diff/comparison.h"

/* A function's row is redundant if another row has at least this fraction of its amount. */
#define NEARLY_ALL 0.95

/* Stored in place of a stack once a name is known to belong to several functions. */
#define SEVERAL UINT64_MAX

struct function_sum {
    uint32_t stack; /* any stack that ends in the function */
    double own, own_variance, inclusive, inclusive_variance;
    uint64_t mark; /* keeps a recursive function from counting twice for one stack */
    bool is_redundant;
};

struct function_sums {
    const struct profile *profile;
    struct report *report;
    GROUPS(struct function_sum) all;
    uint32_t *of_stack;
    uint64_t last_mark;
    double variance; /* the variance of the sum of all samples */
};

static struct function_sum *sum_at(const struct function_sums *sums, uint32_t stack)
{
    return &sums->all.items[sums->of_stack[stack]];
}

static const char *name_of(const struct run *run, uint32_t stack)
{
    uint32_t name = report_stack_frame(run->report, stack)->function;

    return name ? report_text(run->report, function_name_demangled(run->report, name))
                : "[unknown]";
}

static uint32_t number_of(struct comparison *comparison, const char *name)
{
    uint32_t number = interner_add(&comparison->function_names, name, strlen(name));

    report_allocated(comparison->report, number);
    return number;
}

void comparison_find_ambiguous_names(struct comparison *comparison, struct run *run)
{
    struct map first_stacks = {0}; /* by the name of their function */

    run->scopes = function_scopes_find(run->report, run->profile.stack_count);
    if (!report_allocated(run->report, run->scopes))
        return;
    for (uint32_t stack = 1; stack <= run->profile.stack_count; stack++) {
        struct frame own = function_of_stack(run->report, run->scopes, stack);
        uint64_t first = map_get(&first_stacks, own.function, 0);

        if (!first)
            report_allocated(comparison->report, map_put(&first_stacks, own.function, 0, stack));
        else if (first != SEVERAL && run->scopes[first] != own.module)
            report_allocated(run->report,
                             map_put(&first_stacks, own.function, 0, SEVERAL) &&
                                 map_put(&comparison->ambiguous_names,
                                         number_of(comparison, name_of(run, stack)), 0, 1));
    }
    map_free(&first_stacks);
}

/* Unambiguous names get no scope, as a program or a library may be renamed between two runs. */
size_t comparison_name_function(struct comparison *comparison, const struct run *run,
                                uint32_t stack, struct buffer *out)
{
    const char *name = name_of(run, stack), *scope = report_text(run->report, run->scopes[stack]);

    buffer_add_text(out, name);

    size_t size = out->size;

    if (scope && map_get(&comparison->ambiguous_names, number_of(comparison, name), 0))
        buffer_printf(out, " in %s", scope);
    report_allocated(run->report, !out->failed);
    return out->size - size;
}

static bool list_functions(struct function_sums *sums, const uint32_t *scopes)
{
    for (uint32_t stack = 0; stack <= sums->profile->stack_count; stack++) {
        struct frame own = function_of_stack(sums->report, scopes, stack);
        const struct function_sum *sum =
            GROUP_OF(&sums->all, own.function, own.module, (struct function_sum){stack});

        if (!sum)
            return false;
        sums->of_stack[stack] = (uint32_t)(sum - sums->all.items);
    }
    return sums->all.items;
}

/* Adds `variance` once to each function on the stack, skipping those marked with `last_mark`. */
static void add_along(struct function_sums *sums, uint32_t stack, double variance)
{
    for (; stack; stack = report_stack_parent(sums->report, stack)) {
        struct function_sum *sum = sum_at(sums, stack);

        sum->inclusive_variance += sum->mark != sums->last_mark ? variance : 0;
        sum->mark = sums->last_mark;
    }
}

static bool add_amounts(struct function_sums *sums)
{
    struct stack_weight *weights =
        inclusive_weights(sums->profile, sums->report, sums->of_stack, sums->all.count);

    if (!weights)
        return false;
    for (uint32_t stack = 0; stack <= sums->profile->stack_count; stack++) {
        sum_at(sums, stack)->own += (double)MAX(sums->profile->by_stack[stack].amount, 0);
        sum_at(sums, stack)->inclusive += stack ? (double)MAX(weights[stack].amount, 0) : 0;
    }
    free(weights);
    return true;
}

/*
 * Marks a caller as redundant if one callee has nearly all of its time. If two functions call each
 * other, the one with the higher index keeps its row.
 */
static void mark_redundant(struct function_sums *sums)
{
    for (uint32_t stack = 1; stack <= sums->profile->stack_count; stack++) {
        uint32_t parent = report_stack_parent(sums->report, stack);
        struct function_sum *callee = sum_at(sums, stack), *caller = sum_at(sums, parent);

        callee->is_redundant |=
            callee->own >= NEARLY_ALL * callee->inclusive ||
            callee->inclusive >= NEARLY_ALL * (double)sums->profile->total.amount;
        caller->is_redundant |= parent && callee->inclusive >= NEARLY_ALL * caller->inclusive &&
                                callee->inclusive <= caller->inclusive && callee > caller;
    }
}

static void add_variance(void *context, uint32_t stack, uint32_t before, double variance)
{
    struct function_sums *sums = context;

    sums->variance += before ? 0 : variance;
    if (before && stack == before)
        return;
    sum_at(sums, stack)->own_variance +=
        before && sum_at(sums, before) == sum_at(sums, stack) ? 0 : variance;
    sums->last_mark++;
    add_along(sums, before, 0);
    add_along(sums, stack, variance);
}

void samples_visit_steps(const struct run *run,
                         void (*visit)(void *context, uint32_t stack, uint32_t before,
                                       double variance),
                         void *context)
{
    const struct sample_kind *kind = &run->profile.kind;
    int amount_column = kind->measure == MEASURE_TIME ? SAMPLE_WEIGHT_NS : SAMPLE_WEIGHT;
    uint32_t samples_unit = report_name(run->report, UNIT_SAMPLES);
    uint32_t *last_stacks =
        calloc((size_t)report_thread_count(run->report) + 1, sizeof *last_stacks);

    if (!report_allocated(run->report, last_stacks))
        return;

    struct events row = events_of(run->report, &run->filter, TABLE_SAMPLES,
                                  TIMED_STACK_COLUMNS | COLUMN_BITS(SAMPLE_WEIGHT, SAMPLE_UNIT));

    waits_cut_to_span(&row);
    while (kind->counts_samples && events_next(&row)) {
        uint32_t stack = events_id(&row, SAMPLE_STACK),
                 *last = &last_stacks[events_value(&row, SAMPLE_THREAD)];
        double count = (double)MAX(samples_in_row(&row, samples_unit), 1);
        double amount = kind->measure == MEASURE_SAMPLES
                            ? count
                            : (double)MAX(events_value(&row, amount_column), 0);
        bool is_in_order = count == 1 && events_value(&row, SAMPLE_TIME) != VALUE_NULL;

        if (events_value(&row, SAMPLE_KIND) == kind->name && stack <= run->profile.stack_count) {
            visit(context, stack, is_in_order ? *last : 0, squared(amount) / count);
            *last = stack;
        }
    }
    free(last_stacks);
}

static void add_quantities(struct comparison *comparison, const struct run *run,
                           const struct function_sums *sums)
{
    const struct run *before = comparison->first[BEFORE];
    enum unit unit = comparison->sample_unit;
    const struct profile *profile = sums->profile;
    const struct run scaled = {.scale = run->sample_scale};
    struct buffer name = {0};
    bool is_cpu_time = profile_is_cpu_time(&before->profile, before->report);
    /*
     * The least variance is one sample's, as even a function without samples may have run briefly.
     */
    double least =
        profile->kind.counts_samples
            ? squared((double)profile->total.amount / (double)MAX(profile->total.samples, 1))
            : 0;

    for (size_t i = 0; i < sums->all.count; i++) {
        const struct function_sum *sum = &sums->all.items[i];
        struct reading inclusive =
            run_reading(&scaled, sum->inclusive, sum->inclusive_variance + least, DRIFT);

        /* As in `hotspots`, time in kymoprof's own code is left out. */
        if (is_own_code(name_of(run, sum->stack)))
            continue;
        name.size = 0;

        size_t scope_bytes = comparison_name_function(comparison, run, sum->stack, &name);
        struct quantity quantity = {TOPIC_FUNCTIONS, unit, buffer_text(&name), scope_bytes,
                                    .whole = (double)before->profile.total.amount *
                                             before->sample_scale};

        if (sum->own > 0)
            comparison_add(comparison, run->side, quantity,
                           run_reading(&scaled, sum->own, sum->own_variance + least, DRIFT));
        quantity.topic = TOPIC_INCLUSIVE;
        inclusive.is_redundant =
            sum->is_redundant && (comparison->request->topics >> TOPIC_FUNCTIONS & 1);
        if (sum->inclusive > 0)
            comparison_add(comparison, run->side, quantity, inclusive);
    }
    buffer_free(&name);
    if (unit != UNIT_PERCENT)
        comparison_add(
            comparison, run->side,
            (struct quantity){TOPIC_TOTALS, unit, is_cpu_time ? "CPU time" : "all samples",
                              .is_sum = true,
                              .summed_topics = 1 << TOPIC_FUNCTIONS | 1 << TOPIC_INCLUSIVE},
            run_reading(&scaled, (double)profile->total.amount, sums->variance + least, DRIFT));
}

void measure_functions(struct comparison *comparison, const struct run *run)
{
    struct function_sums sums = {&run->profile, run->report};

    if (run->sample_scale == 0)
        return;
    sums.of_stack = calloc((size_t)run->profile.stack_count + 1, sizeof *sums.of_stack);
    if (report_allocated(run->report, sums.of_stack && list_functions(&sums, run->scopes) &&
                                          add_amounts(&sums))) {
        samples_visit_steps(run, add_variance, &sums);
        mark_redundant(&sums);
        add_quantities(comparison, run, &sums);
    }
    GROUPS_FREE(&sums.all);
    free(sums.of_stack);
}
