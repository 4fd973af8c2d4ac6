#include "analysis/device/throttling.h"

#include <math.h>

#include "query/report_sorter.h"

/*
 * NVML's throttle reasons. NVML's manual says that those in HALVING_BITS at least halve the clock.
 */
static const struct {
    unsigned bits;
    const char *words;
} reasons[] = {{0x04, "its power cap"},
               {0x60, "heat"},
               {0x80, "a power brake"},
               {0x08, "a hardware slowdown"}};

enum { SLOWING_BITS = 0xec, HALVING_BITS = 0xc8 };

/* The most MIG instances that get a GPU's readings. Only a damaged report has more than 7. */
enum { MAX_INSTANCES = 16 };

struct reading {
    int64_t time_ns, zero;
    double value;
    uint32_t place;
    enum { READING_CLOCK, READING_REASONS, READING_PAUSE } kind;
};

static void advance(struct throttling *state, const struct usage *usage, int64_t until_ns)
{
    int64_t from_ns = MAX(state->now_ns, usage->first_ns), to_ns = MIN(until_ns, usage->last_ns);
    bool has_dropped = state->mhz > 0 && state->mhz < state->top_mhz;

    state->now_ns = until_ns;
    if (!state->bits || state->is_paused || to_ns <= from_ns)
        return;
    state->throttled_ns += to_ns - from_ns;
    state->lost_ns += (double)MAX(to_ns - MAX(from_ns, usage->steady_from_ns), 0) *
                      (has_dropped                  ? 1 - state->mhz / state->top_mhz
                       : state->bits & HALVING_BITS ? 0.5
                                                    : 0);
    state->seen_bits |= state->bits;
    if (has_dropped && (state->lowest_mhz == 0 || state->mhz < state->lowest_mhz))
        state->lowest_mhz = state->mhz;
    from_ns = MAX(state->since_ns, usage->first_ns);
    if (to_ns - from_ns > state->longest_ns) {
        state->longest_ns = to_ns - from_ns;
        state->longest_start_ns = from_ns;
    }
}

static void take(struct throttling *state, const struct usage *usage, const struct reading *reading)
{
    advance(state, usage, reading->time_ns);
    if (reading->kind == READING_CLOCK) {
        state->mhz = reading->value;
    } else if (reading->kind == READING_PAUSE) {
        state->is_paused = reading->value > 0;
    } else {
        state->since_ns = state->bits ? state->since_ns : reading->time_ns;
        state->bits = (unsigned)reading->value & SLOWING_BITS;
    }
}

/* A value is stored only when it changes, so readings before the filter's span count too. */
static void add_readings(struct throttling *all, const struct usages *usages, struct report *report,
                         struct sorter *sorter)
{
    uint32_t clock = report_name(report, "sm_clock"),
             bits = report_name(report, "throttle_reasons");
    struct events rows =
        events_of(report, &FILTER_ALL, TABLE_COUNTERS,
                  COLUMN_BITS(COUNTER_DEVICE, COUNTER_TIME, COUNTER_NAME, COUNTER_VALUE));

    while (events_next(&rows)) {
        int64_t name = events_value(&rows, COUNTER_NAME),
                time_ns = events_value(&rows, COUNTER_TIME);
        double value = value_to_real(events_value(&rows, COUNTER_VALUE));
        size_t place = name == clock || name == bits
                           ? device_place(&usages->devices, rows.scan.source,
                                          events_value(&rows, COUNTER_DEVICE))
                           : NO_PLACE;

        if (!(value >= 0 && value < INT32_MAX) || !span_is_timed(time_ns, 0))
            continue;
        for (size_t covered = 0; place != NO_PLACE && covered <= MAX_INSTANCES; covered++) {
            struct reading reading = {time_ns, 0, value, (uint32_t)place,
                                      name == clock ? READING_CLOCK : READING_REASONS};

            if (usage_is_shown(&usages->all[place])) {
                all[place].top_mhz = MAX(all[place].top_mhz, name == clock ? value : 0);
                all[place].has_readings |= name != clock;
                sorter_add(sorter, &reading);
            }
            place = usages->devices.all.items[place].next_covered;
        }
    }
}

/* A pause is not part of the device's span, so throttling during a pause does not count. */
static void add_pauses(const struct usages *usages, uint32_t place, struct sorter *sorter)
{
    const struct pauses *pauses = &usages->all[place].pauses;

    for (size_t i = 0; i < pauses->all.count; i++) {
        const struct pause *pause = &pauses->all.items[i];

        sorter_add(sorter, &(struct reading){pause->start_ns, 0, true, place, READING_PAUSE});
        sorter_add(sorter, &(struct reading){pause->end_ns, 0, false, place, READING_PAUSE});
    }
}

struct throttling *throttlings_load(const struct usages *usages, struct report *report)
{
    size_t count = usages->devices.all.count;
    struct throttling *all = calloc(count + 1, sizeof *all);

    if (!report_allocated(report, all))
        return NULL;

    struct sorter *sorter = report_sorter_create(report, sizeof(struct reading));

    if (work_row_estimate(report) > 0)
        add_readings(all, usages, report, sorter);
    for (uint32_t place = 0; place < count; place++) {
        if (all[place].has_readings)
            add_pauses(usages, place, sorter);
    }
    for (const struct reading *reading; (reading = report_sorter_next(report, &sorter));)
        take(&all[reading->place], &usages->all[reading->place], reading);
    for (size_t place = 0; place < count; place++)
        advance(&all[place], &usages->all[place], INT64_MAX);
    return all;
}

void throttling_add_reasons(struct buffer *text, const struct throttling *throttling)
{
    for (size_t i = 0, told = 0; i < COUNT_OF(reasons); i++) {
        if (throttling->seen_bits & reasons[i].bits)
            buffer_printf(text, "%s%s", told++ ? " and " : "", reasons[i].words);
    }
}

static void summarize_throttling(const struct summary_request *request)
{
    static const struct column columns[] = {
        {"source", STYLE_PLAIN},          {"device", STYLE_PLAIN},
        {"share_percent", STYLE_PERCENT}, {"throttled_ns", STYLE_DURATION},
        {"span_ns", STYLE_DURATION},      {"top_mhz", STYLE_COUNT},
        {"lowest_mhz", STYLE_COUNT},      {"reasons", STYLE_NAME},
    };
    struct usages usages = {0};

    usages_load(&usages, request->report, &request->filter);

    struct throttling *all = throttlings_load(&usages, request->report);

    summary_begin(request, columns, COUNT_OF(columns), 0);
    for (size_t i = 0; all && i < usages.devices.all.count; i++) {
        int64_t span_ns = usage_span_ns(&usages.all[i]);
        struct buffer words = {0};

        if (!all[i].has_readings)
            continue;
        throttling_add_reasons(&words, &all[i]);

        struct cell cells[] = {
            cell_integer((int64_t)usages.devices.all.items[i].source),
            cell_integer(usages.devices.all.items[i].number),
            cell_percent(all[i].throttled_ns, span_ns),
            cell_integer(all[i].throttled_ns),
            cell_integer(span_ns),
            cell_if(all[i].top_mhz > 0, cell_integer(llrint(all[i].top_mhz))),
            cell_if(all[i].lowest_mhz > 0, cell_integer(llrint(all[i].lowest_mhz))),
            cell_if(words.size > 0, cell_text(buffer_text(&words))),
        };

        summary_row(request, cells);
        report_free_text(request->report, &words);
    }
    free(all);
    usages_free(&usages);
}

const struct summary throttling_summary = {
    .name = "throttling",
    .help = "how long each device was slowed for heat or power",
    .title = "Throttling",
    .write = summarize_throttling,
    .needs = {&need_counters},
    .rows = "readings that show a device slowed for heat or power",
};
