/*
 * Memory that grows with every iteration. The iterations after warming up are cut into five parts,
 * and the least that is held must rise from each part to the next. A cache that fills, or a peak
 * within each iteration, does not do that.
 */
#include <math.h>

#include "analysis/findings/inquiry.h"
#include "analysis/origin.h"

enum { PARTS = 5 };

static const struct finding_kind kind = {
    "memory-growth",
    "Memory grows with every iteration",
    NULL,
    "Look for what each iteration keeps, such as a list of results or of tensors with their graphs. `--trace heap` and `stats -r leaks` name the allocations.",
};

/* The resident size also has pages that are only being touched for the first time. */
static const struct gauge {
    const char *counter, *words;
    double least_bytes, least_share;
} gauges[] = {
    {"heap", "heap", 1e6},
    {"tensors_allocated", "tensors", 1e6},
    {"device_memory", "device memory", 1e6},
    {"pinned_memory", "pinned memory", 1e6},
    {"rss", "resident memory", 16e6, 0.05},
};

/* A process's longest series. */
struct course {
    const struct iteration *items;
    size_t count;
};

struct level {
    const struct gauge *gauge;
    const struct course *course;
    uint32_t process;
    int64_t device;
    /* Part 0 is the time before the first. */
    struct part {
        double least, last;
        int64_t last_ns;
        bool has_reading;
    } parts[PARTS + 1];
};

struct levels {
    struct course *courses; /* by process */
    ARRAY(struct level) all;
    struct map places;
};

/* `part` counts from 0, and PARTS gives the end. */
static size_t first_of_part(const struct course *course, int part)
{
    size_t warm = MAX(course->count / 10, 1);

    return warm + (course->count - warm) * (size_t)part / PARTS;
}

static int part_at(const struct course *course, int64_t time_ns)
{
    const struct iteration *last = &course->items[course->count - 1];
    int part = 0;

    while (part < PARTS && time_ns >= course->items[first_of_part(course, part)].start_ns)
        part++;
    /* What the last iteration frees as it ends is not its level. */
    return part == PARTS && time_ns > last->start_ns ? PARTS + 1 : part;
}

static bool add_reading(struct levels *levels, const struct events *row, size_t gauge)
{
    uint32_t process = (uint32_t)events_value(row, COUNTER_PROCESS);
    int64_t device = events_value(row, COUNTER_DEVICE), time_ns = events_value(row, COUNTER_TIME);
    const struct course *course = &levels->courses[process];
    int index = course->count > PARTS ? part_at(course, time_ns) : PARTS + 1;
    uint64_t owner = (uint64_t)process << 32 | gauge;
    size_t place = map_get(&levels->places, owner, (uint64_t)device);

    if (index > PARTS || events_value(row, COUNTER_VALUE) == VALUE_NULL)
        return true;
    if (!place &&
        !(ARRAY_PUSH(&levels->all, (struct level){&gauges[gauge], course, process, device}) &&
          map_put(&levels->places, owner, (uint64_t)device, place = levels->all.count)))
        return false;

    struct part *part = &levels->all.items[place - 1].parts[index];
    double bytes = value_to_real(events_value(row, COUNTER_VALUE));

    part->least = part->has_reading ? fmin(part->least, bytes) : bytes;
    if (!part->has_reading || time_ns >= part->last_ns) {
        part->last = bytes;
        part->last_ns = time_ns;
    }
    part->has_reading = true;
    return true;
}

static bool add_readings(struct inquiry *inquiry, struct levels *levels, struct error *err)
{
    const struct filter everything = FILTER_ALL;
    uint32_t names[COUNT_OF(gauges)];
    struct events rows;
    bool ok = true;

    for (size_t i = 0; i < COUNT_OF(gauges); i++)
        names[i] = report_name(inquiry->report, gauges[i].counter);
    events_begin(&rows, inquiry->report, &everything, TABLE_COUNTERS,
                 ~(COLUMN_BIT(COLUMN_KEY) | COLUMN_BIT(COUNTER_UNIT)));
    while (ok && events_next(&rows)) {
        for (size_t i = 0; i < COUNT_OF(gauges); i++)
            ok &= events_value(&rows, COUNTER_NAME) != names[i] || add_reading(levels, &rows, i);
    }
    return events_end(&rows, err) && (ok || error_no_memory(err));
}

/* From the first part's least to the last's, or 0 unless it is steady. A value holds until the
 * next. */
static double growth_of(const struct level *level, double *first_bytes)
{
    double held = level->parts[0].has_reading ? level->parts[0].last : NAN, least[PARTS];

    for (int i = 0; i < PARTS; i++) {
        const struct part *part = &level->parts[i + 1];

        least[i] = part->has_reading ? fmin(held, part->least) : held;
        held = part->has_reading ? part->last : held;
    }

    double growth = least[PARTS - 1] - least[0];

    *first_bytes = least[0];
    for (int i = 1; i < PARTS; i++) {
        if (!(least[i] - least[i - 1] >= growth / (PARTS - 1) / 4))
            return 0;
    }
    return growth >= level->gauge->least_bytes && growth < 1e18 &&
                   growth >= level->gauge->least_share * least[0]
               ? growth
               : 0;
}

static bool add_holder(struct inquiry *inquiry, uint32_t process, struct buffer *evidence,
                       struct error *err)
{
    const struct filter everything = FILTER_ALL;
    uint32_t count = report_stack_count(inquiry->report), *origins = origins_find(inquiry->report);
    struct tally holders = {0};
    struct events rows;

    events_begin(&rows, inquiry->report, &everything, TABLE_HEAP_SITES, ALL_COLUMNS);
    while (origins && events_next(&rows)) {
        if (events_value(&rows, HEAP_PROCESS) == process &&
            events_value(&rows, HEAP_STACK) <= count)
            tally_add(&holders,
                      report_stack_frame(inquiry->report, origins[events_value(&rows, HEAP_STACK)])
                          ->function,
                      MAX(events_value(&rows, HEAP_PEAK_BYTES), 0));
    }
    if (tally_largest(&holders).key) {
        buffer_printf(evidence, " At the peak, the most (%s) was from ",
                      text_bytes((double)tally_largest(&holders).amount).text);
        evidence_add_name(evidence, inquiry->report, tally_largest(&holders).key);
        buffer_add_text(evidence, ".");
    }
    inquiry->failed |= !tally_finish(&holders) || !origins;
    free(origins);
    return events_end(&rows, err);
}

static bool tell(struct inquiry *inquiry, const struct level *level, struct error *err)
{
    const struct course *course = level->course;
    size_t first = first_of_part(course, 0), last = first_of_part(course, PARTS - 1);
    int64_t start_ns = course->items[first].start_ns;
    double first_bytes, growth = growth_of(level, &first_bytes);
    struct buffer *evidence = inquiry_add(
        inquiry, (struct finding){&kind, VALUE_NULL, 0, start_ns,
                                  course->items[course->count - 1].start_ns - start_ns,
                                  course->items->source, level->process, level->device});

    if (!evidence)
        return true;
    evidence_add_process(evidence, inquiry->report, level->process);
    buffer_printf(evidence, " gains %s of %s in each iteration: from %s to %s over %s of them.",
                  text_bytes(growth / (double)(last - first)).text, level->gauge->words,
                  text_bytes(first_bytes).text, text_bytes(first_bytes + growth).text,
                  text_count((int64_t)(last - first)).text);
    return level->gauge != gauges || add_holder(inquiry, level->process, evidence, err);
}

bool find_memory_growth(struct inquiry *inquiry, struct error *err)
{
    const struct iterations *iterations = &inquiry->iterations;
    const struct level *worst = NULL;
    struct levels levels = {0};
    double worst_growth = 0, first_bytes;

    if (iterations->all.count <= PARTS)
        return true;
    if (!(levels.courses =
              calloc((size_t)report_process_count(inquiry->report) + 1, sizeof *levels.courses)))
        return error_no_memory(err);
    for (size_t first = 0, count; first < iterations->all.count; first += count) {
        struct course *course = &levels.courses[iterations->all.items[first].process];

        if ((count = iterations_in_series(iterations, first)) > course->count)
            *course = (struct course){&iterations->all.items[first], count};
    }

    bool ok = add_readings(inquiry, &levels, err);

    for (size_t i = 0; ok && i < levels.all.count; i++) {
        const struct level *level = &levels.all.items[i];
        double growth = growth_of(level, &first_bytes);

        /* An exact gauge says more than the resident size, which it is part of. */
        if (growth > 0 && (!worst || (level->gauge != worst->gauge ? level->gauge < worst->gauge
                                                                   : growth > worst_growth))) {
            worst = level;
            worst_growth = growth;
        }
    }
    ok = ok && (!worst || tell(inquiry, worst, err));
    free(levels.courses);
    free(levels.all.items);
    map_free(&levels.places);
    return ok;
}
