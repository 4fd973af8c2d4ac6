/*
 * Finds the losses that make a run's sums too small.
 *
 * Coverage's status can't tell us this. Nearly every recording without privileges is `partial`,
 * because of hidden Linux kernel names or cut stacks, and yet its sums are right.
 */
#include "analysis/diff/comparison.h"
#include "base/text.h"

/* The recorder takes its first counter readings within this time of its start. */
#define FIRST_READINGS_NS (200 * NS_PER_MS)

enum {
    MAX_QUOTED_BYTES = 240,
    /* Past this many harmless causes, any loss is a defect, as each check reads all runs. */
    MAX_HARMLESS_CAUSES = 256,
};

#define SAMPLED_TOPICS (1u << TOPIC_TOTALS | 1u << TOPIC_FUNCTIONS | 1u << TOPIC_INCLUSIVE)
#define DEVICE_TOPICS (1u << TOPIC_TOTALS | 1u << TOPIC_KERNELS)

static unsigned topics_of(const struct run *run, const char *collector)
{
    static const struct {
        const char *collector;
        unsigned topics;
    } fed[] = {
        {"nvtx", 1u << TOPIC_RANGES | 1u << TOPIC_ITERATIONS},
        {"cuda", DEVICE_TOPICS},
        {"opencl", DEVICE_TOPICS},
        {"heap", 1u << TOPIC_MEMORY},
        {"power", 1u << TOPIC_ENERGY},
    };
    const char *sampler = run->profile.is_of_heap ? "heap" : run->filter.kind;
    unsigned topics = strcmp(collector, sampler ? sampler : "cpu") == 0 ? SAMPLED_TOPICS : 0;

    for (size_t i = 0; i < COUNT_OF(fed); i++)
        topics |= strcmp(collector, fed[i].collector) == 0 ? fed[i].topics : 0;
    return topics;
}

/* Whether the collector worked in this run, and had no loss of this cause. */
static bool is_free_of(const struct run *run, const char *collector, const char *cause)
{
    uint32_t name = report_name(run->report, collector);
    const struct report_loss *loss;

    for (size_t i = 0; (loss = report_loss(run->report, i)); i++) {
        if (!loss->process && loss->collector == name &&
            report_loss_has_cause(run->report, loss, cause))
            return false;
    }
    return collector_worked(run->report, collector);
}

bool run_has_window(const struct run *run)
{
    const struct report_loss *loss;

    for (size_t i = 0; (loss = report_loss(run->report, i)); i++) {
        if (report_loss_has_cause(run->report, loss, CAUSE_CAPTURE_WINDOW))
            return true;
    }
    return false;
}

/* Whether the source still has its start. --keep-last drops the start of a long run. */
static bool has_its_start(struct report *report, size_t source)
{
    const struct report_source *facts = report_source(report, source);
    struct filter start =
        filter_over(&FILTER_ALL, INT64_MIN, value_add(facts->start_ns, FIRST_READINGS_NS));
    struct events rows = events_of(report, &start, TABLE_COUNTERS, 0);

    scan_limit_to_source(&rows.scan, source);

    bool has_reading = events_next(&rows);

    scan_end(&rows.scan);
    return has_reading || facts->end_ns < start.to_ns;
}

/* Whether the loss is harmless to a comparison, provided that every run has it. */
static bool is_steady(const struct run *run, const struct report_loss *loss)
{
    return loss->effect == LOSS_BLIND_SPOT ||
           report_loss_has_cause(run->report, loss, CAUSE_CAPTURE_WINDOW);
}

static bool skews(const struct comparison *comparison, const struct run *run,
                  const struct report_loss *loss)
{
    if (report_loss_has_cause(run->report, loss, CAUSE_KEEP_LAST))
        return !has_its_start(run->report, loss->source);
    if (!is_steady(run, loss))
        return true;
    for (size_t i = 0; i < comparison->runs.count; i++) {
        if (is_free_of(&comparison->runs.items[i], report_text(run->report, loss->collector),
                       report_text(run->report, loss->cause)))
            return true;
    }
    return false;
}

/* Finds each source's unavailable collectors. They add to no sum, so their losses don't matter. */
static void find_unavailable(struct report *report, struct map *unavailable)
{
    uint32_t status = report_name(report, "unavailable");
    struct events row =
        events_of(report, &FILTER_ALL, TABLE_COVERAGE,
                  COLUMN_BITS(COVERAGE_PROCESS, COVERAGE_COLLECTOR, COVERAGE_STATUS));

    while (events_next(&row)) {
        if (!events_value(&row, COVERAGE_PROCESS) && events_value(&row, COVERAGE_STATUS) == status)
            report_allocated(report, map_put(unavailable, row.scan.source,
                                             (uint64_t)events_value(&row, COVERAGE_COLLECTOR), 1));
    }
}

/* Adds a defect if heap data is missing. check_topics misses that: every run has TOPIC_MEMORY. */
static void check_heap(struct comparison *comparison, const struct run *run)
{
    bool is_expected = false;

    for (size_t i = 0; i < comparison->runs.count; i++)
        is_expected |= comparison->runs.items[i].side <= run->side &&
                       report_row_estimate(comparison->runs.items[i].report, TABLE_HEAP_SITES) > 0;
    if (is_expected && report_row_estimate(run->report, TABLE_HEAP_SITES) == 0 &&
        (comparison->request->topics & run->topics) >> TOPIC_MEMORY & 1)
        comparison_add_defect(
            comparison, run, 0,
            "has no record of the heap, unlike another; `stats -r coverage` tells what each collected");
}

void comparison_check_coverage(struct comparison *comparison, const struct run *run)
{
    /* The topics already reported. Ranks and collectors often repeat the same loss. */
    unsigned told = 0;
    struct map harmless = {0}, unavailable = {0};
    const struct report_loss *loss;

    find_unavailable(run->report, &unavailable);
    for (size_t i = 0; (loss = report_loss(run->report, i)); i++) {
        if (loss->process || loss->effect == LOSS_MINOR || !loss->collector ||
            map_get(&unavailable, loss->source, loss->collector) ||
            map_get(&harmless, loss->collector, loss->cause))
            continue;

        const char *collector = report_text(run->report, loss->collector);
        const char *detail = report_text(run->report, loss->detail ? loss->detail : loss->cause);
        unsigned topics = loss->effect == LOSS_RECORDING ? ALL_TOPICS : topics_of(run, collector);

        if (!(topics & comparison->request->topics & ~told))
            continue;
        if (harmless.count == MAX_HARMLESS_CAUSES || skews(comparison, run, loss)) {
            told |= topics;
            comparison_add_defect(
                comparison, run, topics, "is not whole, by its coverage of %.20s: %.*s", collector,
                (int)MIN(strlen(detail) - text_ends_with(detail, "."), MAX_QUOTED_BYTES), detail);
        } else if (is_steady(run, loss)) {
            map_put(&harmless, loss->collector, loss->cause, 1);
        }
    }
    map_free(&harmless);
    map_free(&unavailable);
    check_heap(comparison, run);
}
