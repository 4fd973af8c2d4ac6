/*
 * Places the sources on one time axis. A source that compared its clock with a reference clock is
 * aligned by those comparisons. Any other source is placed by what its wall clock read when it
 * started.
 */
#include "report/read/reader_internal.h"
#include "report/read/scan.h"

/* Loads a source's clock comparisons. Returns the id of the reference clock, or 0 if none. */
static int64_t load_points(struct report *report, size_t source, struct time_map *map)
{
    int64_t reference = 0;
    struct scan scan;

    scan_begin(&scan, report, TABLE_CLOCKS, ALL_COLUMNS);
    scan_limit_to_source(&scan, source);
    scan.as_stored = true;
    while (scan_next(&scan)) {
        int64_t *const *values = scan.batch.values;

        for (size_t i = 0; i < scan.batch.rows; i++) {
            struct time_point point = {
                .raw_ns = values[CLOCK_SNAPSHOT_TIME][i],
                .offset_ns = value_subtract(values[CLOCK_SNAPSHOT_REFERENCE_TIME][i],
                                            values[CLOCK_SNAPSHOT_TIME][i]),
                .error_ns = values[CLOCK_SNAPSHOT_ERROR][i],
            };

            if (point.error_ns < 0 || point.raw_ns == VALUE_NULL)
                continue;
            reference = reference ? reference : values[CLOCK_SNAPSHOT_REFERENCE][i];
            if (values[CLOCK_SNAPSHOT_REFERENCE][i] == reference)
                report_allocated(report, ARRAY_PUSH(&map->points, point));
        }
    }
    scan_end(&scan);
    return reference;
}

/* Maps a source's times to nanoseconds since 1970. Returns false if the source has no date. */
static bool date_source(struct report *report, size_t source, int64_t *shared_reference)
{
    struct source_state *state = &report->sources.items[source];
    struct report_source *facts = &state->facts;
    bool may_have_points = facts->task != VALUE_NULL || facts->is_gathered;
    int64_t reference = may_have_points ? load_points(report, source, &state->times) : 0;
    int64_t error_ns = time_map_fit(&state->times, facts->start_ns, facts->end_ns);

    *shared_reference = *shared_reference ? *shared_reference : reference;
    facts->clock_error_ns = reference == *shared_reference ? error_ns : VALUE_NULL;
    if (error_ns != VALUE_NULL || facts->collected_at_ns != VALUE_NULL)
        facts->clock_method =
            report_name(report, error_ns != VALUE_NULL ? "exchange" : "wall clock");
    if (error_ns != VALUE_NULL)
        return true;
    state->times.shift_ns = value_subtract(
        facts->collected_at_ns == VALUE_NULL ? 0 : facts->collected_at_ns, facts->start_ns);
    return facts->collected_at_ns != VALUE_NULL;
}

/*
 * Widens each source's `clock_error_ns` by the largest error among the other sources, as two clocks
 * may be off in opposite directions.
 */
static void state_errors_between_sources(struct report *report)
{
    int64_t worst_ns = 0, second_ns = 0;

    for (size_t i = 0; i < report->sources.count; i++) {
        int64_t error_ns = report_source(report, i)->clock_error_ns;

        second_ns = MAX(second_ns, MIN(error_ns, worst_ns));
        worst_ns = MAX(worst_ns, error_ns);
    }
    for (size_t i = 0; i < report->sources.count; i++) {
        int64_t *error_ns = &report->sources.items[i].facts.clock_error_ns;

        if (*error_ns != VALUE_NULL)
            *error_ns += *error_ns == worst_ns ? second_ns : worst_ns;
    }
}

void report_align_sources(struct report *report)
{
    int64_t origin_ns = INT64_MAX, reference = 0;

    for (size_t i = 0; i < report->sources.count; i++) {
        struct source_state *state = &report->sources.items[i];

        state->is_dated = date_source(report, i, &reference);
        if (state->is_dated)
            origin_ns = MIN(origin_ns, time_map_apply(&state->times, state->facts.start_ns));
    }
    for (size_t i = 0; i < report->sources.count; i++) {
        struct source_state *state = &report->sources.items[i];

        if (state->is_dated)
            state->times.shift_ns = value_subtract(state->times.shift_ns, origin_ns);
        state->facts.start_ns = time_map_apply(&state->times, state->facts.start_ns);
        state->facts.end_ns = time_map_apply(&state->times, state->facts.end_ns);
    }
    state_errors_between_sources(report);
}
