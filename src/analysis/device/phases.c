#include "analysis/device/phases.h"

/* A series needs this many iterations to have a typical duration. */
enum { LEAST_ITERATIONS = 3 };

struct schedule {
    int64_t steady_from_ns, outlier_from_ns, outlier_to_ns;
};

static struct schedule schedule_of(const struct iteration *series, size_t count, int64_t limit_ns)
{
    const struct iteration *outlier = NULL;
    size_t first = 0, slow_count = 0;

    while (first + 1 < count && series[first].duration_ns > limit_ns)
        first++;
    for (size_t i = first; i < count; i++) {
        if (series[i].duration_ns > limit_ns) {
            outlier = &series[i];
            slow_count++;
        }
    }

    /* Time before the first recorded iteration is warm-up only if its number is 0 or 1. */
    struct schedule schedule = {first > 0
                                    ? series[first - 1].start_ns + series[first - 1].duration_ns
                                : series->number <= 1 ? series->start_ns
                                                      : INT64_MIN};

    if (slow_count == 1) {
        schedule.outlier_from_ns = outlier->start_ns;
        schedule.outlier_to_ns = outlier->start_ns + outlier->duration_ns;
    }
    return schedule;
}

/*
 * A device or process can have several series, such as training and evaluation. Keeps the one that
 * becomes steady first, as the evaluation may begin late.
 */
static bool add_series(struct phases *phases, struct report *report, const struct iteration *series,
                       size_t count)
{
    bool has_device = series->device != VALUE_NULL;
    struct map *owners = has_device ? &phases->by_device : &phases->by_process;
    uint64_t owner = has_device ? (uint64_t)series->device : series->process;
    size_t rival = map_get(owners, series->source, owner);
    struct schedule schedule =
        schedule_of(series, count, typical_limit_ns(iterations_typical(report, series, count)));

    return (rival && phases->schedules.items &&
            phases->schedules.items[rival - 1].steady_from_ns <= schedule.steady_from_ns) ||
           (ARRAY_PUSH(&phases->schedules, schedule) &&
            map_put(owners, series->source, owner, phases->schedules.count));
}

void phases_find(struct phases *phases, struct report *report, const struct iterations *iterations)
{
    for (size_t first = 0, count; first < iterations->all.count; first += count) {
        count = iterations_in_series(iterations, first);
        if (count >= LEAST_ITERATIONS)
            report_allocated(report,
                             add_series(phases, report, &iterations->all.items[first], count));
    }
}

void phases_free(struct phases *phases)
{
    free(phases->schedules.items);
    map_free(&phases->by_device);
    map_free(&phases->by_process);
}

enum phase phase_of(const struct phases *phases, const struct listed_device *device,
                    uint32_t process, int64_t start_ns, int64_t duration_ns)
{
    if (phases->schedules.count == 0)
        return PHASE_STEADY;

    size_t place = map_get(&phases->by_device, device->source, (uint64_t)device->number);

    if (!place && !(place = map_get(&phases->by_process, device->source, process)))
        return PHASE_STEADY;

    const struct schedule *schedule = &phases->schedules.items[place - 1];
    int64_t middle_ns = start_ns + duration_ns / 2;

    if (middle_ns < schedule->steady_from_ns)
        return PHASE_WARM_UP;
    return middle_ns >= schedule->outlier_from_ns && middle_ns < schedule->outlier_to_ns
               ? PHASE_OUTLIER
               : PHASE_STEADY;
}
