#include "analysis/diff/comparison.h"

#include <math.h>

#include "base/text.h"

static bool begin_run(struct run *run, bool is_per_iteration, struct error *err)
{
    if (!filter_check(&run->filter, run->report, err))
        return error_append(err, " (in the %s report)", side_word(run->side));
    iterations_load_timed(&run->iterations, run->report, &run->filter);
    for (size_t first = 0, count; first < run->iterations.all.count; first += count) {
        if ((count = iterations_in_series(&run->iterations, first)) > run->series_count) {
            run->series = &run->iterations.all.items[first];
            run->series_count = count;
        }
    }
    if (!is_per_iteration)
        return true;
    if (run->series_count == 0)
        return error_set(
            err,
            "the %s report has no iterations; mark them with a range, or leave --per-iteration out",
            side_word(run->side));

    const struct iteration *last = &run->series[run->series_count - 1];

    run->filter.from_ns = run->series->start_ns;
    run->filter.to_ns = last->start_ns + MAX(last->duration_ns, 1);
    run->scale = 1 / (double)run->series_count;
    return true;
}

bool comparison_begin(struct comparison *comparison, const struct diff_request *request,
                      struct error *err)
{
    *comparison = (struct comparison){request, request->reports[AFTER].items[0]};
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        for (size_t i = 0; i < request->reports[side].count; i++) {
            if (!ARRAY_PUSH(&comparison->runs, (struct run){side, request->reports[side].items[i],
                                                            request->filter, 1}))
                return error_no_memory(err);
            if (!begin_run(&comparison->runs.items[comparison->runs.count - 1],
                           request->is_per_iteration, err))
                return false;
        }
    }
    comparison->first[BEFORE] = comparison->runs.items;
    comparison->first[AFTER] = comparison->runs.items + request->reports[BEFORE].count;
    return true;
}

/* The heap has a topic of its own, so heap sites count as samples only if --kind names them. */
static bool has_samples(const struct run *run)
{
    return run->profile.total.amount > 0 && (!run->profile.is_of_heap || run->filter.kind);
}

static bool is_waiting(const struct run *run)
{
    return run->profile.kind.name == report_name(run->report, KIND_WAIT);
}

bool comparison_load_profiles(struct comparison *comparison, struct error *err)
{
    const struct run *after = comparison->first[AFTER];
    struct run *runs = comparison->runs.items, *end = runs + comparison->runs.count;
    bool have_samples = true, are_of_one_kind = true, have_one_unit = true;

    for (struct run *run = runs; run < end; run++) {
        if (!profile_load(&run->profile, run->report, &run->filter, err))
            return error_append(err, " (in the %s report)", side_word(run->side));
        for (enum topic topic = TOPIC_FUNCTIONS; has_samples(run) && topic <= TOPIC_INCLUSIVE;
             topic++) {
            comparison->has_topic[run->side][topic] = true;
            run->topics |= 1u << topic;
        }
        have_samples &= has_samples(run);
        are_of_one_kind &= run->profile.is_in_bytes == runs->profile.is_in_bytes &&
                           is_waiting(run) == is_waiting(runs);
        have_one_unit &=
            summary_compare_text(sample_kind_unit(&run->profile.kind, run->report),
                                 sample_kind_unit(&runs->profile.kind, runs->report)) == 0;
    }
    if (!have_samples && comparison->has_topic[BEFORE][TOPIC_FUNCTIONS] &&
        comparison->has_topic[AFTER][TOPIC_FUNCTIONS])
        report_warn(comparison->report,
                    "some of the runs have no samples, so functions are not compared");
    else if (have_samples && !are_of_one_kind)
        report_warn(
            comparison->report,
            "the samples are of different kinds, so functions are not compared; --kind chooses one that both have");
    else if (have_samples && !have_one_unit)
        report_warn(
            comparison->report,
            "the samples are in different units, so each function's share of its own run is compared");
    comparison->sample_unit = !have_one_unit                                ? UNIT_PERCENT
                              : after->profile.kind.measure == MEASURE_TIME ? UNIT_NS
                              : after->profile.is_in_bytes                  ? UNIT_SIZE
                                                                            : UNIT_COUNT;
    for (struct run *run = runs; have_samples && are_of_one_kind && run < end; run++)
        run->sample_scale = have_one_unit ? run->scale : 100 / (double)run->profile.total.amount;
    return true;
}

static bool topic_is_code(enum topic topic)
{
    return topic == TOPIC_FUNCTIONS || topic == TOPIC_INCLUSIVE || topic == TOPIC_KERNELS;
}

/*
 * Builds a key. Drops spaces and a leading `void` from function and kernel names, as tools differ
 * in those. Returns false when memory runs out.
 */
static bool make_key(struct buffer *key, enum topic topic, const char *name)
{
    bool is_code = topic_is_code(topic);

    key->size = 0;
    buffer_add_unsigned(key, topic, 1);
    for (name += is_code && text_starts_with(name, "void ") ? strlen("void ") : 0; *name; name++)
        buffer_add(key, name, !is_code || *name != ' ');

    return !key->failed;
}

static void add_reading(struct reading *sum, struct reading added)
{
    *sum = (struct reading){
        sum->value + added.value,
        sum->variance + added.variance,
        sum->is_there || added.is_there,
        (sum->is_redundant || !sum->is_there) && (added.is_redundant || !added.is_there),
        sum->squares + added.squares,
        MAX(sum->run_count, added.run_count),
        sum->spread + added.spread,
        sum->outlier + added.outlier,
    };
}

void comparison_add(struct comparison *comparison, enum side side, struct quantity quantity,
                    struct reading reading)
{
    const char *name = quantity.name ? quantity.name : "[unknown]";
    struct buffer *key = &comparison->key;

    quantity.name = NULL;

    struct quantity *known = make_key(key, quantity.topic, name)
                                 ? GROUP_OF_BYTES(&comparison->all, key->bytes, key->size, quantity)
                                 : NULL;

    if (known && !known->name)
        known->name = arena_copy(&comparison->names, name, strlen(name));
    report_allocated(comparison->report, known && known->name);
    comparison->has_topic[side][quantity.topic] = true;
    comparison->added_topics |= 1u << quantity.topic;
    if (known)
        add_reading(&known->current, reading);
}

void comparison_end_run(struct comparison *comparison, struct run *run)
{
    enum side side = run->side;

    run->topics |= comparison->added_topics;
    comparison->added_topics = 0;
    for (size_t i = 0; i < comparison->all.count; i++) {
        struct quantity *quantity = &comparison->all.items[i];

        quantity->current.squares = squared(quantity->current.value);
        quantity->current.run_count =
            quantity->readings[side].run_count + quantity->current.is_there;
        add_reading(&quantity->readings[side], quantity->current);
        quantity->current = (struct reading){0};
    }
}

struct loose_group {
    size_t first;
    size_t counts[SIDE_COUNT];
};

struct loose_groups {
    GROUPS(struct loose_group) all; /* by topic and plain name */
    struct buffer plain;            /* set by loose_group_of */
};

/* Whether to merge the group into one row. Inclusive times overlap, so those need one per side. */
static bool is_joined(const struct loose_group *group, enum topic topic)
{
    size_t before = group->counts[BEFORE], after = group->counts[AFTER];

    return topic == TOPIC_INCLUSIVE ? before == 1 && after == 1 : before > 0 && after > 0;
}

/* For a quantity that only one side has, returns the group with its plain name; else NULL. */
static struct loose_group *loose_group_of(struct comparison *comparison,
                                          struct loose_groups *groups, size_t index)
{
    const struct quantity *quantity = &comparison->all.items[index];
    struct buffer name = {0}, *plain = &groups->plain, *key = &comparison->key;

    if (!topic_is_code(quantity->topic) ||
        quantity->readings[BEFORE].is_there == quantity->readings[AFTER].is_there)
        return NULL;
    plain->size = 0;
    buffer_add(&name, quantity->name, strlen(quantity->name) - quantity->scope_bytes);
    function_name_add_plain(plain, buffer_text(&name));

    struct loose_group *group =
        make_key(key, quantity->topic, buffer_text(plain)) && !plain->failed && !name.failed
            ? GROUP_OF_BYTES(&groups->all, key->bytes, key->size, (struct loose_group){index})
            : NULL;

    buffer_free(&name);
    report_allocated(comparison->report, group);
    return group;
}

static void match_loosely(struct comparison *comparison)
{
    struct loose_groups groups = {0};

    for (size_t i = 0; !report_has_failed(comparison->report) && i < comparison->all.count; i++) {
        struct loose_group *group = loose_group_of(comparison, &groups, i);

        if (group)
            group->counts[comparison->all.items[i].readings[AFTER].is_there]++;
    }
    for (size_t i = 0; !report_has_failed(comparison->report) && i < comparison->all.count; i++) {
        struct quantity *quantity = &comparison->all.items[i];
        const struct loose_group *group = loose_group_of(comparison, &groups, i);

        if (!group || !is_joined(group, quantity->topic))
            continue;
        if (group->first == i) {
            quantity->name =
                arena_copy(&comparison->names, buffer_text(&groups.plain), groups.plain.size);
            quantity->scope_bytes = 0;
            report_allocated(comparison->report, quantity->name);
        }
        for (enum side side = BEFORE; group->first != i && side < SIDE_COUNT; side++) {
            add_reading(&comparison->all.items[group->first].readings[side],
                        quantity->readings[side]);
            quantity->readings[side] = (struct reading){0};
        }
    }
    GROUPS_FREE(&groups.all);
    buffer_free(&groups.plain);
}

static void take_mean(struct reading *reading, size_t run_count)
{
    double count = (double)MAX(run_count, 1);

    reading->run_count = run_count;
    reading->value /= count;
    reading->variance /= count;
    reading->spread /= count;
    reading->outlier /= count;
    reading->squares = fmax(reading->squares - count * squared(reading->value), 0);
}

/*
 * Adds `spread` and `outlier` to the variance. A side's spread is capped at `most_ratio` times the
 * other's, so that a regression can't hide in the noise that it causes. An outlier adds noise only
 * as far as it exceeds the other side's, so a warm-up on both sides adds none.
 */
static void settle_spreads(struct reading *readings)
{
    const double most_ratio = 9;

    for (enum side side = BEFORE; side < SIDE_COUNT; side++)
        readings[side].variance +=
            fmin(readings[side].spread,
                 readings[!side].is_there ? most_ratio * readings[!side].spread : INFINITY) +
            squared(fmax(readings[side].outlier - readings[!side].outlier, 0) /
                    (NOISE_DEVIATIONS - 0.5));
}

/* Uses the variance between repeated runs, if it exceeds the variance estimated within a run. */
static void settle_variances(struct reading *readings)
{
    double freedom = (double)(readings[BEFORE].run_count + readings[AFTER].run_count) - SIDE_COUNT;
    /* Widen the deviation roughly as Student's t does, because a few runs may agree by chance. */
    double widening = freedom > 0 ? 1 + 2.5 / freedom + 10 / squared(freedom) : 0;
    double between =
        freedom > 0
            ? squared(widening) * (readings[BEFORE].squares + readings[AFTER].squares) / freedom
            : 0;

    for (enum side side = BEFORE; side < SIDE_COUNT; side++)
        readings[side].variance =
            fmax(readings[side].variance, between) / (double)MAX(readings[side].run_count, 1);
}

void comparison_settle(struct comparison *comparison)
{
    for (size_t i = 0; i < comparison->all.count; i++) {
        struct quantity *quantity = &comparison->all.items[i];

        for (enum side side = BEFORE; side < SIDE_COUNT; side++)
            take_mean(&quantity->readings[side], quantity->is_sum
                                                     ? quantity->readings[side].run_count
                                                     : comparison->request->reports[side].count);
    }
    match_loosely(comparison);
    for (size_t i = 0; i < comparison->all.count; i++) {
        settle_spreads(comparison->all.items[i].readings);
        settle_variances(comparison->all.items[i].readings);
    }
}

bool comparison_has_failed(const struct comparison *comparison)
{
    for (size_t i = 0; i < comparison->runs.count; i++) {
        if (report_has_failed(comparison->runs.items[i].report))
            return true;
    }
    return false;
}

bool comparison_finish(struct comparison *comparison, struct error *err)
{
    bool ok = true;

    for (size_t i = 0; i < comparison->runs.count; i++) {
        ok = ok && report_check(comparison->runs.items[i].report, err);
        free(comparison->runs.items[i].iterations.all.items);
        profile_free(&comparison->runs.items[i].profile);
        free(comparison->runs.items[i].scopes);
    }
    free(comparison->runs.items);
    buffer_free(&comparison->key);
    interner_free(&comparison->function_names);
    map_free(&comparison->ambiguous_names);
    buffer_free(&comparison->defects);
    arena_free(&comparison->names);
    GROUPS_FREE(&comparison->all);
    return ok;
}
