#include "analysis/diff/comparison.h"

#include "analysis/function_name.h"
#include "analysis/summary.h"
#include "base/text.h"

static const char *const side_words[SIDE_COUNT] = {"earlier", "later"};

static void find_longest_series(struct run *run)
{
    iterations_sort_by_series(&run->iterations);
    for (size_t first = 0, count; first < run->iterations.all.count; first += count) {
        if ((count = iterations_in_series(&run->iterations, first)) > run->series_count) {
            run->series = &run->iterations.all.items[first];
            run->series_count = count;
        }
    }
}

static bool begin_run(struct run *run, bool is_per_iteration, struct error *err)
{
    if (!iterations_load(&run->iterations, run->report, &run->filter, err))
        return false;
    find_longest_series(run);
    if (!is_per_iteration)
        return true;
    if (run->series_count == 0)
        return error_set(
            err,
            "the %s report has no iterations; mark them with a range, or leave --per-iteration out",
            side_words[run->side]);

    const struct iteration *last = &run->series[run->series_count - 1];

    run->filter.from_ns = run->series->start_ns;
    run->filter.to_ns = last->start_ns + MAX(last->duration_ns, 1);
    run->scale = 1 / (double)run->series_count;
    return true;
}

bool comparison_begin(struct comparison *comparison, const struct diff_request *request,
                      struct error *err)
{
    *comparison = (struct comparison){request};
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        comparison->runs[side] = (struct run){side, request->reports[side], request->filter, 1};
        if (!begin_run(&comparison->runs[side], request->is_per_iteration, err))
            return false;
    }
    return true;
}

static const char *unit_text(const struct comparison *comparison, enum side side)
{
    const struct sample_kind *kind = &comparison->samples.profiles[side].kind;

    return kind->measure == MEASURE_TIME ? "ns"
           : kind->measure == MEASURE_SAMPLES
               ? UNIT_SAMPLES
               : report_text(comparison->runs[side].report, kind->unit);
}

/* The heap has a topic of its own, unless its kind was asked for. */
static bool has_samples(const struct comparison *comparison, enum side side)
{
    const struct profile *profile = &comparison->samples.profiles[side];

    return profile->total.amount > 0 && (!profile->is_of_heap || comparison->request->filter.kind);
}

static bool is_waiting(const struct comparison *comparison, enum side side)
{
    return comparison->samples.profiles[side].kind.name ==
           report_name(comparison->runs[side].report, KIND_WAIT);
}

bool comparison_pair_profiles(struct comparison *comparison, struct error *err)
{
    struct paired_profiles *pair = &comparison->samples;
    struct report *after = comparison->runs[AFTER].report;

    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        if (!profile_load(&pair->profiles[side], comparison->runs[side].report,
                          &comparison->runs[side].filter, err))
            return error_append(err, " (in the %s report)", side_words[side]);
        comparison->has_topic[side][TOPIC_FUNCTIONS] = has_samples(comparison, side);
    }
    if (!has_samples(comparison, BEFORE) || !has_samples(comparison, AFTER))
        return true;
    if (pair->profiles[BEFORE].is_in_bytes != pair->profiles[AFTER].is_in_bytes ||
        is_waiting(comparison, BEFORE) != is_waiting(comparison, AFTER)) {
        report_warn(
            after,
            "the samples are of different kinds, so functions are not compared; --kind chooses one that both have");
        return true;
    }

    bool is_alike =
        summary_compare_text(unit_text(comparison, BEFORE), unit_text(comparison, AFTER)) == 0;

    pair->unit = !is_alike                                            ? UNIT_PERCENT
                 : pair->profiles[AFTER].kind.measure == MEASURE_TIME ? UNIT_NS
                 : pair->profiles[AFTER].is_in_bytes                  ? UNIT_SIZE
                                                                      : UNIT_COUNT;
    for (enum side side = BEFORE; side < SIDE_COUNT; side++)
        pair->scales[side] = is_alike ? comparison->runs[side].scale
                                      : 100 / (double)pair->profiles[side].total.amount;
    if (!is_alike)
        report_warn(
            after,
            "the samples are in different units, so each function's share of its own run is compared");
    return true;
}

/* Tools differ in their spaces, and in whether a kernel's name has its return type. */
static uint32_t key_of(struct interner *keys, enum topic topic, const char *name)
{
    bool is_code = topic == TOPIC_FUNCTIONS || topic == TOPIC_KERNELS;
    struct buffer key = {0};

    buffer_add_unsigned(&key, topic, 1);
    for (name += is_code && text_starts_with(name, "void ") ? strlen("void ") : 0; *name; name++)
        buffer_add(&key, name, !is_code || *name != ' ');

    uint32_t number = key.failed ? 0 : interner_add(keys, key.bytes, key.size);

    buffer_free(&key);
    return number;
}

static void add_reading(struct reading *sum, struct reading added)
{
    *sum = (struct reading){sum->value + added.value, sum->variance + added.variance,
                            sum->is_there || added.is_there};
}

void comparison_add(struct comparison *comparison, enum side side, struct quantity quantity,
                    struct reading reading)
{
    const char *name = quantity.name ? quantity.name : "[unknown]";
    uint32_t number = comparison->request->topics >> quantity.topic & 1
                          ? key_of(&comparison->keys, quantity.topic, name)
                          : UINT32_MAX;

    if (number == UINT32_MAX || comparison->failed)
        return;
    if (number > comparison->all.count) {
        quantity.name = arena_copy(&comparison->names, name, strlen(name));
        comparison->failed = !quantity.name || !ARRAY_PUSH(&comparison->all, quantity);
    }
    comparison->failed |= !number;
    comparison->has_topic[side][quantity.topic] = true;
    if (!comparison->failed)
        add_reading(&comparison->all.items[number - 1].readings[side], reading);
}

struct loose_group {
    size_t first;
    bool has[SIDE_COUNT];
};

static bool is_loose(const struct quantity *quantity)
{
    return (quantity->topic == TOPIC_FUNCTIONS || quantity->topic == TOPIC_KERNELS) &&
           quantity->readings[BEFORE].is_there != quantity->readings[AFTER].is_there;
}

static uint32_t plain_key_of(struct interner *keys, const struct quantity *quantity,
                             struct buffer *plain)
{
    plain->size = 0;
    function_name_add_plain(plain, quantity->name);
    return key_of(keys, quantity->topic, buffer_text(plain));
}

void comparison_match_loosely(struct comparison *comparison)
{
    ARRAY(struct loose_group) groups = {0};
    struct interner keys = {0};
    struct buffer plain = {0};

    for (size_t i = 0; !comparison->failed && i < comparison->all.count; i++) {
        const struct quantity *quantity = &comparison->all.items[i];
        uint32_t number = is_loose(quantity) ? plain_key_of(&keys, quantity, &plain) : 0;

        comparison->failed = number > groups.count && !ARRAY_PUSH(&groups, (struct loose_group){i});
        if (number && groups.items && !comparison->failed)
            groups.items[number - 1].has[quantity->readings[AFTER].is_there] = true;
    }
    for (size_t i = 0; !comparison->failed && groups.items && i < comparison->all.count; i++) {
        struct quantity *quantity = &comparison->all.items[i];
        uint32_t number = is_loose(quantity) ? plain_key_of(&keys, quantity, &plain) : 0;
        const struct loose_group *group =
            number && number <= groups.count ? &groups.items[number - 1] : NULL;

        if (!group || !group->has[BEFORE] || !group->has[AFTER])
            continue;
        if (group->first == i)
            comparison->failed =
                !(quantity->name = arena_copy(&comparison->names, plain.bytes, plain.size));
        for (enum side side = BEFORE; group->first != i && side < SIDE_COUNT; side++) {
            add_reading(&comparison->all.items[group->first].readings[side],
                        quantity->readings[side]);
            quantity->readings[side] = (struct reading){0};
        }
    }
    free(groups.items);
    interner_free(&keys);
    buffer_free(&plain);
}

void comparison_free(struct comparison *comparison)
{
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        free(comparison->runs[side].iterations.all.items);
        profile_free(&comparison->samples.profiles[side]);
    }
    interner_free(&comparison->keys);
    arena_free(&comparison->names);
    free(comparison->all.items);
}
