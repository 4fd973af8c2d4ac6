/* Judges each quantity, and writes the table. */
#include <math.h>
#include <stdio.h>

#include "analysis/diff/change.h"

/* A part that changes by less than this fraction of its whole is not shown, and fails no gate. */
#define LEAST_SHARE 0.01

/* A change within the noise is shown as unsure if it is at least this fraction of its whole. */
#define DOUBTFUL_SHARE 0.05

/* If a part with this fraction of its whole vanishes, warn that work may have been skipped. */
#define SKIPPED_SHARE 0.25

enum { NAMED_FAILURES = 5, DOUBTFUL_PERCENT = 10, COMMON_PERCENT = 10 };

const char *const verdict_names[] = {"same", "unsure", "worse",    "better",
                                     "new",  "gone",   "unpaired", "differs"};
static const char *const unit_names[] = {"ns", "bytes", "count", "joules", "percent"};

const char *topic_name(int topic)
{
    static const char *const names[TOPIC_COUNT + 1] = {
        "totals", "functions", "inclusive", "kernels", "ranges", "iterations", "memory", "energy"};

    return names[topic];
}

const char *topic_contents(int topic)
{
    static const char *const contents[TOPIC_COUNT] = {
        [TOPIC_FUNCTIONS] = "samples",         [TOPIC_INCLUSIVE] = "samples",
        [TOPIC_KERNELS] = "kernels",           [TOPIC_RANGES] = "ranges",
        [TOPIC_ITERATIONS] = "iterations",     [TOPIC_MEMORY] = "readings of memory",
        [TOPIC_ENERGY] = "readings of energy",
    };

    return contents[topic];
}

static struct change judge(const struct comparison *comparison, const struct quantity *quantity)
{
    double fail_percent = comparison->request->fail_percent;
    const struct reading *before = &quantity->readings[BEFORE], *after = &quantity->readings[AFTER];
    struct change change = {quantity, after->value - before->value,
                            NOISE_DEVIATIONS * sqrt(before->variance + after->variance)};
    /* Whether the side with the smaller value has a defect that explains the difference. */
    bool is_explained =
        comparison->short_topics[change.amount < 0 ? AFTER : BEFORE] >> quantity->topic & 1;

    change.percent = before->value > 0 ? 100 * change.amount / before->value : NAN;
    if (quantity->is_sum && before->is_there != after->is_there)
        return (struct change){quantity, NAN, NAN, NAN, VERDICT_UNPAIRED};
    if (fabs(change.amount) > change.noise && fabs(change.amount) >= LEAST_SHARE * quantity->whole)
        change.verdict = quantity->is_neutral || is_explained ? VERDICT_DIFFERS
                         : !before->is_there                  ? VERDICT_NEW
                         : !after->is_there                   ? VERDICT_GONE
                         : change.amount > 0                  ? VERDICT_WORSE
                                                              : VERDICT_BETTER;
    else if (fabs(change.amount) >= DOUBTFUL_SHARE * quantity->whole &&
             fabs(change.percent) > (fail_percent >= 0 ? fail_percent : DOUBTFUL_PERCENT) &&
             fabs(change.amount) <= change.noise)
        change.verdict = VERDICT_UNSURE;
    change.fails = fail_percent >= 0 && change.verdict == VERDICT_WORSE &&
                   !quantity->is_never_gated && !(change.percent <= fail_percent);
    return change;
}

static int compare_changes(const void *left, const void *right)
{
    const struct change *a = left, *b = right;
    const struct quantity *first = a->quantity, *second = b->quantity;
    int order = COMPARE(b->fails, a->fails);

    order = order ? order : COMPARE(first->topic, second->topic);
    order = order ? order : COMPARE(second->is_sum, first->is_sum);
    if (!order && !first->is_sum)
        order = (a->verdict == VERDICT_SAME) != (b->verdict == VERDICT_SAME)
                    ? (a->verdict == VERDICT_SAME ? 1 : -1)
                    : COMPARE(fabs(b->amount), fabs(a->amount));
    return order ? order : COMPARE(first, second);
}

struct short_text quantity_text(double value, enum unit unit, const char *sign)
{
    double size = fmin(fabs(value), 9e18);
    struct short_text plain = unit == UNIT_NS     ? text_duration(llround(size))
                              : unit == UNIT_SIZE ? text_bytes(size)
                                                  : text_count(llround(size));
    struct short_text text;

    if (unit == UNIT_JOULES || unit == UNIT_PERCENT)
        snprintf(plain.text, sizeof plain.text, "%.1f%s", size, unit == UNIT_JOULES ? " J" : "%");
    snprintf(text.text, sizeof text.text, "%s%.36s",
             value < 0   ? "-"
             : value > 0 ? sign
                         : "",
             plain.text);
    return text;
}

static struct cell cell_amount(double value, enum unit unit)
{
    bool is_whole = unit != UNIT_JOULES && unit != UNIT_PERCENT && fabs(value) < 9e18;

    return cell_if(!isnan(value), is_whole ? cell_integer(llround(value)) : cell_real(value));
}

static void write_plain_row(const struct diff_request *request, const struct change *change)
{
    const struct quantity *quantity = change->quantity;
    const struct reading *readings = quantity->readings;
    struct cell cells[] = {
        cell_text(topic_name((int)quantity->topic)),
        cell_text(quantity->name),
        cell_text(unit_names[quantity->unit]),
        cell_if(readings[BEFORE].is_there, cell_amount(readings[BEFORE].value, quantity->unit)),
        cell_if(readings[AFTER].is_there, cell_amount(readings[AFTER].value, quantity->unit)),
        cell_amount(change->amount, quantity->unit),
        cell_if(!isnan(change->percent), cell_real(change->percent)),
        cell_amount(change->noise, quantity->unit),
        cell_text(verdict_names[change->verdict]),
        cell_if(request->fail_percent >= 0, cell_integer(change->fails)),
    };

    request->sink->row(request->sink, cells);
}

static const struct column columns[] = {
    {"topic", STYLE_PLAIN},
    {"name", STYLE_FUNCTION},
    {"unit", STYLE_PLAIN},
    {"before", STYLE_MEASURE},
    {"after", STYLE_MEASURE},
    {"change", STYLE_MEASURE},
    {"change_percent", STYLE_PERCENT},
    {"noise", STYLE_MEASURE},
    {"verdict", STYLE_PLAIN},
    {"fails", STYLE_PLAIN},
};
static const struct diff_layout plain_layout = {columns, COUNT_OF(columns), write_plain_row};

static void count_outcome(struct diff_outcome *outcome, const struct change *change)
{
    const struct quantity *quantity = change->quantity;

    if (!change->fails || outcome->failed++ >= NAMED_FAILURES)
        return;
    buffer_printf(&outcome->failures, "%s: ", topic_name((int)quantity->topic));
    text_add_printable(&outcome->failures, quantity->name);
    buffer_printf(&outcome->failures, " rose from %s to %s",
                  quantity_text(quantity->readings[BEFORE].value, quantity->unit, "").text,
                  quantity_text(quantity->readings[AFTER].value, quantity->unit, "").text);
    buffer_printf(&outcome->failures, isnan(change->percent) ? "\n" : ", by %.1f%%\n",
                  change->percent);
}

/* Warns of a topic that only one side collected, so that it is not mistaken for a change. */
static void warn_of_unlike_runs(const struct comparison *comparison)
{
    const struct diff_request *request = comparison->request;

    for (int topic = 0; topic < TOPIC_COUNT; topic++) {
        if ((request->topics >> topic & 1) && topic_contents(topic) &&
            comparison->has_topic[BEFORE][topic] != comparison->has_topic[AFTER][topic])
            report_warn(
                comparison->report,
                "only the %s report has %s%s, so there is no comparing them; `stats -r coverage` tells what each collected",
                side_word(comparison->has_topic[BEFORE][topic] ? BEFORE : AFTER),
                topic_contents(topic), filter_has_span(&request->filter) ? " in that span" : "");
    }
}

/*
 * Warns if most functions, holding most of the time, got the same verdict as their sum. That points
 * to the machine's speed, as a change to a program affects only a few functions.
 */
static void warn_of_common_change(const struct comparison *comparison, const struct change *changes,
                                  size_t count)
{
    const double most = 2.0 / 3;
    const struct run *before = comparison->first[BEFORE];
    const struct change *sum = NULL;
    double large = 0, alike = 0, alike_amount = 0;

    for (size_t i = 0; i < count; i++)
        sum = changes[i].quantity->summed_topics & 1u << TOPIC_FUNCTIONS ? &changes[i] : sum;
    if (comparison->runs.count > SIDE_COUNT || !sum ||
        (sum->verdict != VERDICT_WORSE && sum->verdict != VERDICT_BETTER) ||
        !(profile_is_cpu_time(&before->profile, before->report) ||
          before->profile.kind.measure == MEASURE_SAMPLES))
        return;
    for (size_t i = 0; i < count; i++) {
        const struct quantity *quantity = changes[i].quantity;
        double amount = quantity->readings[BEFORE].value;

        if (quantity->topic != TOPIC_FUNCTIONS || amount < LEAST_SHARE * quantity->whole)
            continue;
        large++;
        if (changes[i].verdict == sum->verdict && fabs(changes[i].percent) > COMMON_PERCENT) {
            alike++;
            alike_amount += amount;
        }
    }
    if (large >= 3 && alike > most * large &&
        alike_amount > most * sum->quantity->readings[BEFORE].value)
        report_warn(
            comparison->report,
            "most functions got %s, as with other input, other build flags or a machine whose speed varies; with several runs of each, --runs tells which",
            sum->verdict == VERDICT_WORSE ? "slower" : "faster");
}

/* Returns the largest part that only the earlier run has, or NULL if no such part is large. */
static const struct quantity *largest_gone(const struct change *changes, size_t count)
{
    const struct quantity *largest = NULL;
    double share = SKIPPED_SHARE;

    for (size_t i = 0; i < count; i++) {
        const struct quantity *quantity = changes[i].quantity;

        if (changes[i].verdict == VERDICT_GONE && quantity->unit == UNIT_NS &&
            quantity->whole > 0 && quantity->readings[BEFORE].value > share * quantity->whole) {
            largest = quantity;
            share = quantity->readings[BEFORE].value / quantity->whole;
        }
    }
    return largest;
}

/* Warns if the later run may have skipped work, and so looks faster, although it did not fail. */
static void warn_of_early_end(const struct comparison *comparison, const struct change *changes,
                              size_t count)
{
    const struct run *end = comparison->runs.items + comparison->runs.count;
    const struct quantity *gone = largest_gone(changes, count);
    bool has_fallen = false;

    for (size_t i = 0; i < count; i++)
        has_fallen |=
            changes[i].quantity->topic == TOPIC_TOTALS && changes[i].verdict == VERDICT_BETTER;
    if (has_fallen && gone && comparison->request->fail_percent >= 0)
        report_warn(
            comparison->report,
            "`%.100s` of %s took %s and is gone; unless that was meant, the program skipped some of its work",
            gone->name, topic_name((int)gone->topic),
            quantity_text(gone->readings[BEFORE].value, UNIT_NS, "").text);
    for (const struct run *run = comparison->first[AFTER]; has_fallen && run < end; run++) {
        if (!run_tells_its_end(run) && run->series_count == 0) {
            report_warn(
                comparison->report,
                "%s is imported, and has no exit status or iterations to show that its program did all of its work",
                run_title(comparison, run).message);
            return;
        }
    }
}

/* Warns of a rise that exceeds --fail-above, but passed the gate because it is within the noise. */
static void warn_of_doubt(const struct comparison *comparison, const struct change *changes,
                          size_t count)
{
    const struct change *worst = NULL;
    size_t doubts = 0;

    for (size_t i = 0; i < count; i++) {
        const struct change *change = &changes[i];

        if (change->verdict == VERDICT_UNSURE && change->amount > 0 &&
            !change->quantity->is_never_gated) {
            worst = worst && worst->percent >= change->percent ? worst : change;
            doubts++;
        }
    }
    if (worst && comparison->request->fail_percent >= 0)
        report_warn(
            comparison->report,
            "%s past --fail-above but within the noise, most of all `%.100s` of %s, by %.0f%%; longer runs, or more of them with --runs, would settle that",
            text_quantity((int64_t)doubts, "value rose", "values rose").text, worst->quantity->name,
            topic_name((int)worst->quantity->topic), worst->percent);
}

static void list_topics(const struct comparison *comparison, struct diff_outcome *outcome)
{
    for (size_t i = 0; i < comparison->all.count; i++) {
        const struct quantity *quantity = &comparison->all.items[i];
        bool has_both = quantity->readings[BEFORE].is_there && quantity->readings[AFTER].is_there;

        if (!quantity->is_never_gated &&
            (has_both || (!quantity->is_sum && comparison->has_topic[BEFORE][quantity->topic] &&
                          comparison->has_topic[AFTER][quantity->topic])))
            outcome->compared |= 1u << quantity->topic;
    }
    for (enum topic topic = 0; topic < TOPIC_COUNT; topic++) {
        /* Samples count as lost, too, if the two sides sampled different kinds. */
        if (comparison->has_topic[BEFORE][topic] &&
            (!comparison->has_topic[AFTER][topic] ||
             (topic == TOPIC_FUNCTIONS && comparison->first[BEFORE]->sample_scale == 0)))
            outcome->lost |= topic == TOPIC_INCLUSIVE ? 0 : 1u << topic;
    }
}

static bool tells(const struct reading *reading)
{
    return reading->is_there && !reading->is_redundant;
}

static void write_changes(const struct comparison *comparison, struct diff_outcome *outcome)
{
    const struct diff_request *request = comparison->request;
    const struct diff_layout *layout = request->layout ? request->layout : &plain_layout;
    ARRAY(struct change) changes = {0};

    for (size_t i = 0; i < comparison->all.count; i++) {
        const struct quantity *quantity = &comparison->all.items[i];
        bool is_paired = comparison->has_topic[BEFORE][quantity->topic] &&
                         comparison->has_topic[AFTER][quantity->topic];

        if ((request->topics & (1u << quantity->topic | quantity->summed_topics)) &&
            (is_paired || quantity->is_sum) &&
            (tells(&quantity->readings[BEFORE]) || tells(&quantity->readings[AFTER])))
            report_allocated(comparison->report, ARRAY_PUSH(&changes, judge(comparison, quantity)));
    }
    if (comparison_has_failed(comparison)) {
        free(changes.items);
        return;
    }
    ARRAY_SORT(&changes, compare_changes);
    list_topics(comparison, outcome);
    if (comparison->defects.size == 0) {
        warn_of_common_change(comparison, changes.items, changes.count);
        warn_of_early_end(comparison, changes.items, changes.count);
        warn_of_doubt(comparison, changes.items, changes.count);
    }
    request->sink->begin(request->sink, layout->columns, layout->column_count);
    for (size_t i = 0; i < changes.count; i++) {
        const struct change *change = &changes.items[i];

        count_outcome(outcome, change);
        if (!request->hides_unchanged || change->verdict != VERDICT_SAME ||
            change->quantity->is_sum)
            layout->write_row(request, change);
    }
    free(changes.items);
    report_allocated(comparison->report, !outcome->failures.failed && !outcome->defects.failed);
}

/* Measures every run, and finds the defects. Returns false if a report has failed. */
static bool measure_runs(struct comparison *comparison)
{
    static const struct {
        measurer *measure;
        unsigned topics;
    } measurers[] = {
        {measure_time, 1 << TOPIC_TOTALS | 1 << TOPIC_ITERATIONS},
        {measure_functions, 1 << TOPIC_TOTALS | 1 << TOPIC_FUNCTIONS | 1 << TOPIC_INCLUSIVE},
        {measure_work, 1 << TOPIC_TOTALS | 1 << TOPIC_KERNELS},
        {measure_ranges, 1 << TOPIC_RANGES},
        {measure_memory, 1 << TOPIC_MEMORY},
        {measure_energy, 1 << TOPIC_ENERGY},
    };
    struct run *runs = comparison->runs.items, *end = runs + comparison->runs.count;

    for (struct run *run = runs; run < end; run++)
        comparison_find_ambiguous_names(comparison, run);
    for (struct run *run = runs; run < end && !comparison_has_failed(comparison); run++) {
        for (size_t i = 0; i < COUNT_OF(measurers); i++) {
            if (comparison->request->topics & measurers[i].topics)
                measurers[i].measure(comparison, run);
        }
        comparison_end_run(comparison, run);
    }
    comparison_find_defects(comparison);
    return !comparison_has_failed(comparison);
}

bool diff_quantities(const struct diff_request *request, struct diff_outcome *outcome,
                     struct error *err)
{
    struct comparison comparison;
    bool ok =
        comparison_begin(&comparison, request, err) && comparison_load_profiles(&comparison, err);

    if (ok && measure_runs(&comparison)) {
        comparison_settle(&comparison);
        if (request->fail_percent >= 0)
            buffer_add_text(&outcome->defects, buffer_text(&comparison.defects));
        else
            comparison_warn_of_defects(&comparison);
        warn_of_unlike_runs(&comparison);
        write_changes(&comparison, outcome);
    }
    return comparison_finish(&comparison, err) && ok;
}
