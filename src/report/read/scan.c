#include "report/read/scan.h"

#include "report/read/args.h"
#include "report/read/reader_internal.h"
#include "report/read/stacks.h"
#include "report/zoom/kind.h"

void scan_begin(struct scan *scan, struct report *report, enum table table, uint32_t wanted)
{
    uint32_t existing = schema_column_bits(table) | COLUMN_BIT(COLUMN_KEY);

    *scan = (struct scan){
        .report = report,
        .table = table,
        .wanted = wanted & existing,
        .source_end = report->sources.count,
        .from_ns = INT64_MIN,
        .to_ns = INT64_MAX,
    };
}

void scan_limit_to_source(struct scan *scan, size_t source)
{
    scan->source = source;
    scan->source_end = MIN(source + 1, scan->source_end);
}

void scan_limit_to_times(struct scan *scan, int64_t from_ns, int64_t to_ns, bool overlapping)
{
    scan->from_ns = from_ns;
    scan->to_ns = to_ns;
    scan->overlapping = overlapping;
}

static const struct chunk_list *chunks_of(const struct scan *scan)
{
    return &scan->report->sources.items[scan->source].chunks[scan->table];
}

static const struct time_map *times_of(const struct scan *scan)
{
    return &scan->report->sources.items[scan->source].times;
}

/* Returns a chunk's largest `weight_ns`. A wait's sample can end this long after `highest`. */
static int64_t heaviest_sample_ns(struct scan *scan, struct chunk_place *place)
{
    if (!place->is_weighed && report_read_chunk(scan->report, scan->source, place,
                                                COLUMN_BIT(SAMPLE_WEIGHT_NS), &scan->batch)) {
        for (size_t row = 0; row < scan->batch.rows; row++)
            place->heaviest_ns = MAX(place->heaviest_ns, scan->batch.values[SAMPLE_WEIGHT_NS][row]);
        place->is_weighed = true;
    }
    return place->heaviest_ns;
}

static bool is_in_span(struct scan *scan, struct chunk_place *place)
{
    const struct table_schema *schema = schema_of(scan->table);

    if (schema->start == NO_COLUMN || schema->columns[schema->start].type != TYPE_TIME ||
        place->lowest == VALUE_NULL)
        return true;
    if (time_map_apply(times_of(scan), place->lowest) > scan->to_ns)
        return false;

    int64_t highest_ns = time_map_apply(times_of(scan), place->highest);

    if (highest_ns >= scan->from_ns || !scan->overlapping)
        return highest_ns >= scan->from_ns;
    /* A keyed row may be unfinished, and so reach past its chunk's bounds. */
    return (place->flags & CHUNK_KEYED) ||
           (scan->table == TABLE_SAMPLES &&
            value_add(highest_ns, heaviest_sample_ns(scan, place)) >= scan->from_ns);
}

/* Adds the columns that translation needs: if the clock drifted, a duration needs its start. */
static uint32_t needed_columns(const struct scan *scan)
{
    const struct table_schema *schema = schema_of(scan->table);
    bool needs_start = schema->duration != NO_COLUMN &&
                       (scan->wanted & COLUMN_BIT(schema->duration)) &&
                       time_map_stretches(times_of(scan));

    return scan->wanted | (needs_start ? COLUMN_BIT(schema->start) : 0) |
           (scan->table == TABLE_COVERAGE
                ? COLUMN_BITS(COVERAGE_PROCESS, COVERAGE_STATUS, COVERAGE_FORM)
                : 0);
}

bool scan_keyed_from(struct scan *scan, uint64_t offset)
{
    const struct chunk_list *chunks = chunks_of(scan);
    struct keyed_rows latest = {.wanted = needed_columns(scan) | COLUMN_BIT(COLUMN_KEY)};
    bool ok = true;

    for (size_t i = 0; ok && i < chunks->places.count; i++) {
        struct chunk_place *place = &chunks->places.items[i];

        if ((place->flags & CHUNK_KEYED) && place->offset >= offset && is_in_span(scan, place) &&
            report_read_chunk(scan->report, scan->source, place, latest.wanted, &scan->batch))
            ok = keyed_rows_add(&latest, &scan->batch);
    }
    ok = keyed_rows_finish(&latest, &scan->batch) && ok;
    return report_allocated(scan->report, ok) && scan->batch.rows > 0;
}

uint32_t report_resolve(struct report *report, size_t source, enum column_type type, int64_t stored)
{
    const struct source_state *state = &report->sources.items[source];

    if (type == TYPE_STRING)
        return report_resolve_name(report, source, stored);
    if (type == TYPE_STACK)
        return report_stack_use(report, report_resolve_stack(report, source, stored));
    return (uint32_t)map_get(type == TYPE_THREAD ? &state->threads : &state->processes,
                             (uint64_t)stored, 0);
}

static void translate_ids(struct scan *scan, enum column_type type, int64_t *values)
{
    const struct source_state *state = &scan->report->sources.items[scan->source];
    const struct id_table none = {0};
    const struct id_table *known = type == TYPE_STRING  ? &state->names
                                   : type == TYPE_STACK ? &state->stacks
                                                        : &none;

    for (int64_t *next = values, *end = values + scan->batch.rows; next < end;) {
        /* A local copy stays in registers. Refresh it, as report_resolve may change `*known`. */
        const struct id_table table = *known;
        uint32_t id;

        while (next < end && (id = id_table_get(&table, *next)))
            *next++ = id;
        if (next < end) {
            int64_t stored = *next;

            id = report_resolve(scan->report, scan->source, type, stored);
            while (next < end && *next == stored)
                *next++ = id;
        }
    }
}

static void translate(struct scan *scan)
{
    const struct table_schema *schema = schema_of(scan->table);
    int64_t *durations =
        schema->duration == NO_COLUMN ? NULL : scan->batch.values[schema->duration];

    for (int column = 0; column < schema->column_count; column++) {
        enum column_type type = schema->columns[column].type;
        int64_t *values = scan->batch.values[column];

        if (values && type == TYPE_TIME)
            time_map_apply_all(times_of(scan), values, durations, scan->batch.rows);
        else if (values && type >= TYPE_STRING && type != TYPE_ARG_SET)
            translate_ids(scan, type, values);
        for (size_t row = 0; values && type == TYPE_ARG_SET && row < scan->batch.rows; row++)
            values[row] = arg_set_id(scan->source, values[row]);
        for (size_t row = 0; values && type == TYPE_STACK && row < scan->batch.rows; row++)
            values[row] = report_stack_use(scan->report, (uint32_t)values[row]);
    }
    if (scan->table == TABLE_COVERAGE) {
        report_add_losses_to_coverage(scan->report, scan->source, &scan->batch);
        report_add_gaps_to_coverage(scan->report, scan->source, &scan->batch);
    }
}

/* Whether an ended span is never replaced. If so, the scan buffers only the open spans. */
static bool ends_are_final(const struct scan *scan)
{
    const struct zoom_kind *kind = zoom_kind_of(scan->table);

    return kind && kind->ends_are_final;
}

static bool read_ended(struct scan *scan, const struct chunk_place *place)
{
    const struct table_schema *schema = schema_of(scan->table);

    scan->open.wanted = scan->wanted | COLUMN_BITS(schema->start, schema->duration, COLUMN_KEY);
    return report_read_chunk(scan->report, scan->source, place, scan->open.wanted, &scan->batch) &&
           report_allocated(scan->report,
                            keyed_rows_take_open(&scan->open, &scan->batch, schema->duration)) &&
           scan->batch.rows > 0;
}

static bool read_rows(struct scan *scan, const struct chunk_place *place)
{
    if (place->flags & CHUNK_KEYED)
        return ends_are_final(scan) && read_ended(scan, place);
    return report_read_chunk(scan->report, scan->source, place, needed_columns(scan), &scan->batch);
}

static bool read_next_of_source(struct scan *scan)
{
    const struct chunk_list *chunks = chunks_of(scan);

    if (!scan->keyed_done) {
        scan->keyed_done = true;
        if (!ends_are_final(scan) && scan_keyed_from(scan, 0))
            return true;
    }
    while (scan->next_chunk < chunks->places.count) {
        struct chunk_place *place = &chunks->places.items[scan->next_chunk++];

        if (place->rows > 0 && is_in_span(scan, place) && read_rows(scan, place))
            return true;
    }
    return scan->open.rows > 0 &&
           report_allocated(scan->report, keyed_rows_finish(&scan->open, &scan->batch));
}

bool scan_next(struct scan *scan)
{
    while (scan->source < scan->source_end && !scan->report->failed) {
        if (read_next_of_source(scan)) {
            if (!scan->as_stored)
                translate(scan);
            return !scan->report->failed;
        }
        scan->source++;
        scan->next_chunk = 0;
        scan->keyed_done = false;
    }
    return false;
}

void scan_end(struct scan *scan)
{
    columns_free(&scan->batch);
    keyed_rows_free(&scan->open);
}
