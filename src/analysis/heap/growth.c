#include "analysis/heap/growth.h"

#include <math.h>

#include "analysis/common/origin.h"

enum {
    PARTS = 5,
    MOST_ORIGINS = 40, /* the most growths that get an origin, as each costs a scan of the heap */
};

/* `rss` must grow more to count, as touching pages that are already allocated also raises it. */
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

/* A process's longest series of iterations. */
struct main_series {
    const struct iteration *items;
    size_t count;
};

struct level {
    const struct gauge *gauge;
    const struct main_series *series;
    uint32_t process;
    int64_t device;
    /* parts[0] is the warm-up, and parts[1] to parts[PARTS] are the iterations after it. */
    struct part {
        double least, last;
        int64_t last_ns;
        bool has_reading;
    } parts[PARTS + 1];
};

struct levels {
    struct main_series *by_process;
    GROUPS(struct level) all;
};

/* Returns the index of a part's first iteration. `part` counts from 0, and PARTS gives the end. */
static size_t first_of_part(const struct main_series *series, int part)
{
    size_t warm = MAX(series->count / 10, 1);

    return warm + (series->count - warm) * (size_t)part / PARTS;
}

static int part_at(const struct main_series *series, int64_t time_ns)
{
    const struct iteration *last = &series->items[series->count - 1];
    int part = 0;

    while (part < PARTS && time_ns >= series->items[first_of_part(series, part)].start_ns)
        part++;
    /* Ignore readings after the last iteration starts, as the program then frees its memory. */
    return part == PARTS && time_ns > last->start_ns ? PARTS + 1 : part;
}

static bool add_reading(struct levels *levels, const struct events *row, size_t gauge)
{
    uint32_t process = events_id(row, COUNTER_PROCESS);
    int64_t device = events_value(row, COUNTER_DEVICE), time_ns = events_value(row, COUNTER_TIME);
    const struct main_series *series = &levels->by_process[process];
    int index = series->count > PARTS ? part_at(series, time_ns) : PARTS + 1;

    if (index > PARTS || events_value(row, COUNTER_VALUE) == VALUE_NULL)
        return true;

    struct level *level = GROUP_OF(&levels->all, (uint64_t)process << 32 | gauge, (uint64_t)device,
                                   (struct level){&gauges[gauge], series, process, device});

    if (!level)
        return false;

    struct part *part = &level->parts[index];
    double bytes = value_to_real(events_value(row, COUNTER_VALUE));

    part->least = part->has_reading ? fmin(part->least, bytes) : bytes;
    if (!part->has_reading || time_ns >= part->last_ns) {
        part->last = bytes;
        part->last_ns = time_ns;
    }
    part->has_reading = true;
    return true;
}

static void add_readings(struct report *report, struct levels *levels)
{
    uint32_t names[COUNT_OF(gauges)];

    for (size_t i = 0; i < COUNT_OF(gauges); i++)
        names[i] = report_name(report, gauges[i].counter);

    struct events rows =
        events_of(report, &FILTER_ALL, TABLE_COUNTERS, ~(COLUMN_BITS(COLUMN_KEY, COUNTER_UNIT)));

    while (events_next(&rows)) {
        for (size_t i = 0; i < COUNT_OF(gauges); i++) {
            if (events_value(&rows, COUNTER_NAME) == names[i])
                report_allocated(report, add_reading(levels, &rows, i));
        }
    }
}

/*
 * Returns the rise from the first part's minimum to the last part's, or 0 if the rise is small or
 * not steady. A part without readings takes the last reading before it.
 */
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

struct allocator {
    uint32_t function;
    int64_t peak_bytes, allocations;
};

/*
 * Sets `origin` to the function that held the most memory at the peak. Skips functions with fewer
 * than PARTS allocations, as they can't have caused growth in every part.
 */
static void find_origin(struct report *report, const uint32_t *origins, struct growth *growth)
{
    uint32_t stack_count = report_stack_count(report);
    GROUPS(struct allocator) allocators = {0};
    struct filter filter = FILTER_ALL;

    filter.process = growth->process;

    struct events rows = events_of(report, &filter, TABLE_HEAP_SITES, ALL_COLUMNS);

    while (events_next(&rows)) {
        uint32_t stack = events_id(&rows, HEAP_STACK);
        uint32_t function =
            stack <= stack_count ? report_stack_frame(report, origins[stack])->function : 0;
        struct allocator *sums = GROUP_OF(&allocators, function, 0, (struct allocator){function});

        if (report_allocated(report, sums)) {
            value_add_to(&sums->peak_bytes, MAX(events_value(&rows, HEAP_PEAK_BYTES), 0));
            value_add_to(&sums->allocations, MAX(events_value(&rows, HEAP_ALLOCATIONS), 0));
        }
    }

    int64_t most_bytes = (growth->last_bytes - growth->first_bytes) / 2;

    for (size_t i = 0; i < allocators.count; i++) {
        const struct allocator *sums = &allocators.items[i];

        if (sums->function && sums->peak_bytes > most_bytes && sums->allocations >= PARTS) {
            growth->origin = sums->function;
            most_bytes = sums->peak_bytes;
        }
    }
    GROUPS_FREE(&allocators);
}

static void find_origins(struct growths *growths, struct report *report)
{
    if (growths->all.count == 0 || report_row_estimate(report, TABLE_HEAP_SITES) == 0)
        return;

    uint32_t *origins = origins_find(report);

    for (size_t i = 0;
         report_allocated(report, origins) && i < MIN(growths->all.count, MOST_ORIGINS); i++) {
        if (growths->all.items[i].gauge == 0)
            find_origin(report, origins, &growths->all.items[i]);
    }
    free(origins);
}

static bool add_growth(struct growths *growths, const struct level *level)
{
    const struct main_series *series = level->series;
    size_t first = first_of_part(series, 0), last = first_of_part(series, PARTS - 1);
    int64_t start_ns = series->items[first].start_ns;
    double first_bytes, bytes = growth_of(level, &first_bytes);

    return bytes <= 0 || !(fabs(first_bytes) < 1e18) ||
           ARRAY_PUSH(&growths->all,
                      (struct growth){series->items->source, level->process, level->device,
                                      level->gauge->counter, level->gauge->words,
                                      (int)(level->gauge - gauges), (int64_t)first_bytes,
                                      (int64_t)(first_bytes + bytes), (int64_t)(last - first),
                                      (int64_t)(bytes / (double)(last - first)), start_ns,
                                      series->items[series->count - 1].start_ns - start_ns});
}

/* Sorts exact counters before the resident size, which includes the memory that they count. */
static int compare_growths(const void *left, const void *right)
{
    const struct growth *a = left, *b = right;
    int order = COMPARE(a->gauge, b->gauge);

    order = order ? order : COMPARE(b->last_bytes - b->first_bytes, a->last_bytes - a->first_bytes);
    order = order ? order : COMPARE(a->process, b->process);
    return order ? order : COMPARE(a->device, b->device);
}

/* Picks each process's longest series. Returns whether any has enough selected iterations. */
static bool choose_series(struct main_series *by_process, const struct iterations *iterations,
                          const struct summary_request *request)
{
    bool has_any = false;

    for (size_t first = 0, count; first < iterations->all.count; first += count) {
        struct main_series *series = &by_process[iterations->all.items[first].process];

        if ((count = iterations_in_series(iterations, first)) > series->count)
            *series = (struct main_series){&iterations->all.items[first], count};
    }
    for (uint32_t id = 0; id <= report_process_count(request->report); id++) {
        size_t selected = 0;

        for (size_t i = 0; i < by_process[id].count; i++)
            selected +=
                iteration_is_selected(&by_process[id].items[i], request->report, &request->filter);
        by_process[id].count = selected > PARTS ? by_process[id].count : 0;
        has_any |= selected > PARTS;
    }
    return has_any;
}

void growths_load(struct growths *growths, const struct summary_request *request,
                  const struct iterations *iterations)
{
    struct report *report = request->report;
    struct levels levels = {
        calloc((size_t)report_process_count(report) + 1, sizeof *levels.by_process)};

    *growths = (struct growths){0};
    if (report_allocated(report, levels.by_process) &&
        report_row_estimate(report, TABLE_COUNTERS) > 0 &&
        choose_series(levels.by_process, iterations, request))
        add_readings(report, &levels);
    for (size_t i = 0; i < levels.all.count; i++)
        report_allocated(report, add_growth(growths, &levels.all.items[i]));
    ARRAY_SORT(&growths->all, compare_growths);
    free(levels.by_process);
    GROUPS_FREE(&levels.all);
    find_origins(growths, report);
}

static void summarize_growth(const struct summary_request *request)
{
    static const struct column columns[] = {
        {"pid", STYLE_PLAIN},         {"device", STYLE_PLAIN},
        {"counter", STYLE_PLAIN},     {"per_iteration_bytes", STYLE_BYTES},
        {"first_bytes", STYLE_BYTES}, {"last_bytes", STYLE_BYTES},
        {"iterations", STYLE_COUNT},  {"origin", STYLE_FUNCTION},
    };
    struct growths growths = {0};
    struct iterations iterations;

    iterations_load_series(&iterations, request->report);
    growths_load(&growths, request, &iterations);
    summary_begin_owned(request, columns, COUNT_OF(columns), 0);
    for (size_t i = 0; i < growths.all.count; i++) {
        const struct growth *growth = &growths.all.items[i];
        struct cell cells[] = {
            cell_integer(report_process(request->report, growth->process)->pid),
            cell_integer(growth->device),
            cell_text(growth->counter),
            cell_integer(growth->per_iteration_bytes),
            cell_integer(growth->first_bytes),
            cell_integer(growth->last_bytes),
            cell_integer(growth->iterations),
            summary_name(request, growth->origin),
        };

        summary_row_owned(request, cells, growth->source, growth->process);
    }
    free(growths.all.items);
    free(iterations.all.items);
}

const struct summary growth_summary = {
    .name = "growth",
    .help = "memory that grows with every iteration",
    .title = "Memory growth",
    .write = summarize_growth,
    .needs = {&need_iterations, &need_counters},
    .rows = "process with 6 or more iterations whose memory grows steadily",
};
