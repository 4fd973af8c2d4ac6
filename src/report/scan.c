#include "report/scan.h"

#include <assert.h>

#include "report/reader_internal.h"

void scan_begin(struct scan *scan, struct report *report, enum table table, uint32_t wanted)
{
    uint32_t existing = (COLUMN_BIT(schema_of(table)->column_count) - 1) | COLUMN_BIT(COLUMN_KEY);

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

static bool is_in_span(const struct scan *scan, const struct chunk_place *place)
{
    const struct table_schema *schema = schema_of(scan->table);
    int64_t shift = scan->report->sources.items[scan->source].time_shift_ns;

    if (schema->start == NO_COLUMN || schema->columns[schema->start].type != TYPE_TIME ||
        place->lowest == VALUE_NULL)
        return true;
    /* A keyed row may be unfinished, and so reach past its chunk's bounds. */
    return value_add(place->lowest, shift) <= scan->to_ns &&
           (value_add(place->highest, shift) >= scan->from_ns ||
            (scan->overlapping && (place->flags & CHUNK_KEYED)));
}

/* The last row of each key, in the order in which the keys first came. */
struct latest_rows {
    struct map row_by_key;
    ARRAY(int64_t) cells; /* row by row */
    size_t rows;
};

static bool keep_latest(struct latest_rows *latest, const struct columns *chunk, uint32_t wanted)
{
    size_t width = (size_t)__builtin_popcount(wanted);

    for (size_t i = 0; i < chunk->rows; i++) {
        uint64_t key = (uint64_t)chunk->values[COLUMN_KEY][i];
        size_t number = map_get(&latest->row_by_key, key, 0);

        if (!number) {
            number = ++latest->rows;
            if (!ARRAY_RESERVE(&latest->cells, number * width) ||
                !map_put(&latest->row_by_key, key, 0, number))
                return false;
        }
        assert(latest->cells.items);
        for (size_t column = 0, cell = (number - 1) * width; column < MAX_COLUMNS; column++) {
            if (wanted & COLUMN_BIT(column))
                latest->cells.items[cell++] = chunk->values[column][i];
        }
    }
    return true;
}

bool scan_keyed_from(struct scan *scan, uint64_t offset)
{
    const struct chunk_list *chunks = chunks_of(scan);
    uint32_t wanted = scan->wanted | COLUMN_BIT(COLUMN_KEY);
    struct latest_rows latest = {0};
    bool ok = true;

    for (size_t i = 0; ok && i < chunks->places.count; i++) {
        const struct chunk_place *place = &chunks->places.items[i];

        if ((place->flags & CHUNK_KEYED) && place->offset >= offset && is_in_span(scan, place) &&
            report_read_chunk(scan->report, scan->source, place, wanted, &scan->batch))
            ok = keep_latest(&latest, &scan->batch, wanted);
    }
    ok = report_allocated(scan->report, ok && columns_allocate(&scan->batch, latest.rows, wanted));
    for (size_t row = 0, cell = 0; ok && row < latest.rows; row++) {
        for (int column = 0; column < MAX_COLUMNS; column++) {
            if (wanted & COLUMN_BIT(column))
                scan->batch.values[column][row] = latest.cells.items[cell++];
        }
    }
    map_free(&latest.row_by_key);
    free(latest.cells.items);
    return ok && latest.rows > 0;
}

uint32_t report_resolve(struct report *report, size_t source, enum column_type type, int64_t stored)
{
    const struct source_state *state = &report->sources.items[source];

    if (type == TYPE_STRING)
        return report_resolve_name(report, source, stored);
    if (type == TYPE_STACK)
        return report_resolve_stack(report, source, stored);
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
    int64_t last_stored = 0;
    uint32_t last_id = 0;

    for (size_t i = 0, rows = scan->batch.rows; i < rows; i++) {
        uint32_t id = id_table_get(known, values[i]);

        if (!id && values[i] != last_stored) {
            last_stored = values[i];
            last_id = report_resolve(scan->report, scan->source, type, last_stored);
        }
        values[i] = id ? id : last_id;
    }
}

static void translate(struct scan *scan)
{
    const struct table_schema *schema = schema_of(scan->table);
    int64_t shift = scan->report->sources.items[scan->source].time_shift_ns;

    for (int column = 0; column < schema->column_count; column++) {
        enum column_type type = schema->columns[column].type;
        int64_t *values = scan->batch.values[column];

        if (values && type == TYPE_TIME) {
            for (size_t i = 0, rows = scan->batch.rows; i < rows; i++)
                values[i] = values[i] == VALUE_NULL ? VALUE_NULL : value_add(values[i], shift);
        } else if (values && type >= TYPE_STRING) {
            translate_ids(scan, type, values);
        }
    }
}

static bool read_next_of_source(struct scan *scan)
{
    const struct chunk_list *chunks = chunks_of(scan);

    if (!scan->keyed_done) {
        scan->keyed_done = true;
        if (scan_keyed_from(scan, 0))
            return true;
    }
    while (scan->next_chunk < chunks->places.count) {
        const struct chunk_place *place = &chunks->places.items[scan->next_chunk++];

        if (!(place->flags & CHUNK_KEYED) && place->rows > 0 && is_in_span(scan, place) &&
            report_read_chunk(scan->report, scan->source, place, scan->wanted, &scan->batch))
            return true;
    }
    return false;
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
}
