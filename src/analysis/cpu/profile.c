#include "analysis/cpu/profile.h"

#include <assert.h>

#include "analysis/heap/sample_kinds.h"
#include "base/text.h"

enum { MAX_PROFILE_COLUMNS = 16 };

struct pass {
    struct profile *profile;
    int64_t samples_unit;
    bool lists_kinds;
};

/* A row of `samples`, or one figure of a heap site. */
struct sample {
    uint32_t kind, unit, stack;
    int64_t samples, time_ns, weight, rooted;
    bool has_time;
};

static bool note_kind(struct pass *pass, const struct sample *sample)
{
    struct profile *profile = pass->profile;
    uint32_t name = sample->kind, unit = sample->unit;
    int64_t time_ns = sample->time_ns, weight = sample->weight;
    struct sample_kind *kind = GROUP_OF(&profile->kinds, name, 0,
                                        (struct sample_kind){name, unit, .counts_samples = true});

    if (!kind)
        return false;
    kind->rows++;
    value_add_to(&kind->samples, sample->samples);
    value_add_to(&kind->time_ns, MAX(time_ns, 0));
    value_add_to(&kind->weight, weight == VALUE_NULL ? 0 : weight);
    kind->lacks_time |= time_ns == VALUE_NULL;
    kind->lacks_weight |= weight == VALUE_NULL || unit != kind->unit || unit == pass->samples_unit;
    kind->measure = !kind->lacks_time     ? MEASURE_TIME
                    : !kind->lacks_weight ? MEASURE_WEIGHT
                                          : MEASURE_SAMPLES;
    kind->counts_samples &= unit == pass->samples_unit || sample->has_time;
    return true;
}

static void add_to(struct stack_weight *weight, int64_t samples, int64_t amount, bool is_cut)
{
    value_add_to(&weight->samples, samples);
    value_add_to(&weight->amount, amount);
    value_add_to(&weight->cut_amount, is_cut ? amount : 0);
}

static inline bool add_sample(struct pass *pass, const struct sample *sample)
{
    struct profile *profile = pass->profile;
    enum measure measure = profile->kind.measure;
    int64_t amount = measure == MEASURE_TIME     ? MAX(sample->time_ns, 0)
                     : measure == MEASURE_WEIGHT ? sample->weight
                                                 : sample->samples;

    if (sample->kind == profile->kind.name) {
        add_to(&profile->by_stack[sample->stack], sample->samples, amount, sample->rooted == 0);
        add_to(&profile->total, sample->samples, amount, sample->rooted == 0);
        profile->whole_samples += sample->rooted == 1;
        profile->judged_samples += sample->rooted != VALUE_NULL;
    }
    return !pass->lists_kinds || note_kind(pass, sample);
}

static void add_samples(struct pass *pass, struct report *report, const struct filter *filter)
{
    uint32_t cpu = report_name(report, "cpu"), lost = report_name(report, LOST_NAME);
    struct events row =
        events_of(report, filter, TABLE_SAMPLES, ~(COLUMN_BITS(SAMPLE_THREAD, COLUMN_KEY)));

    waits_cut_to_span(&row);
    while (events_next(&row)) {
        uint32_t kind = events_id(&row, SAMPLE_KIND);
        struct sample sample = {
            /* Count a kind whose name is damaged as `cpu`, or every sample would vanish. */
            .kind = kind == lost ? cpu : kind,
            .unit = events_id(&row, SAMPLE_UNIT),
            .stack = events_id(&row, SAMPLE_STACK),
            .samples = samples_in_row(&row, pass->samples_unit),
            .time_ns = events_value(&row, SAMPLE_WEIGHT_NS),
            .weight = events_value(&row, SAMPLE_WEIGHT),
            .rooted = events_value(&row, SAMPLE_ROOTED),
            .has_time = events_value(&row, SAMPLE_TIME) != VALUE_NULL,
        };

        report_allocated(report, add_sample(pass, &sample));
    }
}

static void add_heap_sites(struct pass *pass, struct report *report, const struct filter *filter)
{
    struct sample figures[HEAP_KIND_COUNT];
    bool is_shown = false;

    for (int i = 0; i < HEAP_KIND_COUNT; i++) {
        figures[i] = (struct sample){report_name(report, heap_kinds[i].name),
                                     report_name(report, heap_kinds[i].unit), .time_ns = VALUE_NULL,
                                     .rooted = VALUE_NULL};
        is_shown |= figures[i].kind == pass->profile->kind.name;
    }
    pass->profile->is_of_heap = is_shown;
    if (is_shown)
        heap_warn_of_filter(report, filter);
    else if (!pass->lists_kinds)
        return;

    struct events row = events_of(report, filter, TABLE_HEAP_SITES, ALL_COLUMNS);

    while (events_next(&row)) {
        for (int i = 0; i < HEAP_KIND_COUNT; i++) {
            figures[i].stack = events_id(&row, HEAP_STACK);
            figures[i].weight = MAX(events_value(&row, heap_kinds[i].column), 0);
            figures[i].samples = figures[i].weight > 0;
            report_allocated(report, add_sample(pass, &figures[i]));
        }
    }
}

static void add_up(struct profile *profile, struct report *report, const struct filter *filter,
                   bool lists_kinds)
{
    struct pass pass = {profile, .samples_unit = report_name(report, UNIT_SAMPLES),
                        .lists_kinds = lists_kinds};

    memset(profile->by_stack, 0, ((size_t)profile->stack_count + 1) * sizeof *profile->by_stack);
    profile->total = (struct stack_weight){0};
    profile->whole_samples = profile->judged_samples = 0;
    add_samples(&pass, report, filter);
    if (report_row_estimate(report, TABLE_HEAP_SITES) > 0)
        add_heap_sites(&pass, report, filter);
}

static bool is_named(const struct report *report, uint32_t name, const char *text)
{
    return name && strcmp(report_text(report, name), text) == 0;
}

static int interest_in(const struct sample_kind *kind, const struct report *report)
{
    return is_named(report, kind->name, "cpu")            ? 6
           : kind->measure == MEASURE_TIME                ? 5
           : is_named(report, kind->name, HEAP_PEAK_KIND) ? 4
           : is_named(report, kind->name, "inuse_space")  ? 3
           : is_named(report, kind->unit, UNIT_BYTES)     ? 2
                                                          : kind->measure == MEASURE_WEIGHT;
}

static void add_kind_names(struct buffer *out, const struct profile *profile,
                           const struct report *report, uint32_t left_out)
{
    for (size_t i = 0; i < profile->kinds.count; i++) {
        uint32_t name = profile->kinds.items[i].name;

        if (name && name != left_out)
            buffer_printf(out, "%s%s", out->size ? ", " : "", report_text(report, name));
    }
}

static const struct sample_kind *choose_kind(const struct profile *profile,
                                             const struct report *report, const char *wanted)
{
    const struct sample_kind *best = NULL;

    for (size_t i = 0; i < profile->kinds.count; i++) {
        const struct sample_kind *kind = &profile->kinds.items[i];
        int order = best ? COMPARE(interest_in(kind, report), interest_in(best, report)) : 1;

        if (wanted ? is_named(report, kind->name, wanted)
                   : order > 0 || (order == 0 && kind->rows > best->rows))
            best = kind;
    }
    return best;
}

/*
 * Chooses the kind of samples from the whole report. A selection that lacks this kind then shows no
 * samples, rather than another kind that the user would mistake for it.
 */
static struct sample_kind kind_in_whole(const struct profile *profile, struct report *report,
                                        const struct filter *filter)
{
    /* This borrows `by_stack` as scratch space. The caller adds the stacks up again. */
    struct profile whole = {profile->by_stack, profile->stack_count};

    add_up(&whole, report, &FILTER_ALL, true);

    const struct sample_kind *chosen = choose_kind(&whole, report, filter->kind);
    const struct sample_kind *selected =
        chosen ? GROUP_FIND(&profile->kinds, chosen->name, 0) : NULL;
    struct sample_kind kind = chosen ? *chosen : (struct sample_kind){0};

    kind.rows = kind.samples = kind.time_ns = kind.weight = 0;
    GROUPS_FREE(&whole.kinds);
    return selected ? *selected : kind;
}

/* The first pass guesses the kind and measure. Only a wrong guess needs a second pass. */
bool profile_load(struct profile *profile, struct report *report, const struct filter *filter,
                  struct error *err)
{
    struct sample_kind guess = {report_name(report, filter->kind ? filter->kind : "cpu"),
                                .counts_samples = true};
    struct buffer names = {0};

    if (is_named(report, guess.name, KIND_DEVICE_IDLE))
        return idle_profile_load(profile, report, filter, err);
    *profile = (struct profile){.stack_count = report_stack_count(report), .kind = guess};
    profile->by_stack = malloc(((size_t)profile->stack_count + 1) * sizeof *profile->by_stack);
    if (!profile->by_stack)
        return error_no_memory(err);
    add_up(profile, report, filter, true);

    const struct sample_kind *chosen = choose_kind(profile, report, filter->kind);
    bool asks_whole = filter_is_selection(filter) && (!chosen || chosen->name != guess.name);
    struct sample_kind of_whole =
        asks_whole ? kind_in_whole(profile, report, filter) : (struct sample_kind){0};

    chosen = of_whole.name ? &of_whole : chosen;
    if (chosen) {
        profile->kind = *chosen;
        profile->is_in_bytes =
            chosen->measure == MEASURE_WEIGHT && is_named(report, chosen->unit, UNIT_BYTES);
        if (asks_whole || chosen->name != guess.name || chosen->measure != guess.measure)
            add_up(profile, report, filter, false);
        return report_check(report, err);
    }
    add_kind_names(&names, profile, report, 0);
    error_set(err, "no sample is of the kind %s; the kinds are: %s",
              filter->kind ? filter->kind : "", buffer_text(&names));
    report_free_text(report, &names);
    return report_check(report, err) && profile->kinds.count == 0;
}

void profile_warn_of_others(const struct profile *profile, struct report *report,
                            const struct filter *filter)
{
    struct buffer names = {0};

    add_kind_names(&names, profile, report, profile->kind.name);
    if (!filter->kind && names.size > 0 && profile->kind.name)
        report_warn(report, "the samples shown are of the kind %s; --kind chooses another: %s",
                    report_text(report, profile->kind.name), buffer_text(&names));
    report_free_text(report, &names);
}

void profile_free(struct profile *profile)
{
    free(profile->by_stack);
    GROUPS_FREE(&profile->kinds);
}

bool profile_is_cpu_time(const struct profile *profile, const struct report *report)
{
    const char *kind = profile->kind.name ? report_text(report, profile->kind.name) : "";

    return profile->kind.measure == MEASURE_TIME &&
           (text_starts_with(kind, "cpu") || text_starts_with(kind, "task-clock"));
}

void profile_begin_table(const struct summary_request *request, const struct column *columns,
                         size_t count)
{
    const struct profile *profile = request->profile;
    struct column shown[MAX_PROFILE_COLUMNS];

    assert(count <= MAX_PROFILE_COLUMNS);
    for (size_t i = 0; i < count; i++) {
        shown[i] = columns[i];
        if (columns[i].style == STYLE_DURATION && profile->kind.measure != MEASURE_TIME)
            shown[i] = (struct column){text_starts_with(columns[i].name, "self") ? "self_weight"
                                                                                 : "total_weight",
                                       profile->is_in_bytes ? STYLE_BYTES : STYLE_COUNT};
    }
    summary_begin(request, shown, count, 0);
}

const struct profile *summary_profile(const struct summary_request *request)
{
    struct error failure;

    if (!request->profile->by_stack &&
        !profile_load(request->profile, request->report, &request->filter, &failure))
        report_fail(request->report, &failure);
    return report_has_failed(request->report) ? NULL : request->profile;
}
