#include "viewer/description.h"

#include "analysis/device/pauses.h"
#include "analysis/summaries.h"
#include "query/rows.h"
#include "viewer/json.h"

static void add_entities(struct buffer *out, struct report *report,
                         const struct public_table *table)
{
    struct buffer scratch = {0};
    struct rows rows;

    json_begin(out, table->name, "[");
    rows_begin(&rows, report, table, UINT64_MAX, NO_ROW_LIMITS);
    while (rows_next(&rows)) {
        json_begin(out, NULL, "{");
        for (int i = 0; i < table->column_count; i++)
            json_add(out, table->columns[i].name, rows_cell(&rows, &table->columns[i], &scratch));
        buffer_add_text(out, "}");
    }
    rows_end(&rows);
    report_free_text(report, &scratch);
    buffer_add_text(out, "]");
}

static void add_summaries(struct buffer *out)
{
    json_begin(out, "reports", "[");
    for (const struct summary *const *next = summaries; *next; next++) {
        const struct summary *summary = *next;

        json_begin(out, NULL, "{");
        json_add(out, "name", cell_text(summary->name));
        json_add(out, "title", cell_text(summary->title));
        json_add(out, "help", cell_text(summary->help));
        json_add(out, "grouping", cell_text(summary->grouping));
        buffer_add_text(out, "}");
    }
    buffer_add_text(out, "]");
}

static void add_tables(struct buffer *out, struct report *report)
{
    json_begin(out, "tables", "[");
    for (const struct public_table *table = public_tables(); table->name; table++) {
        /* A report of format 1.4 stores no losses; the reader derives them. */
        bool is_empty = table->stored == TABLE_LOSSES
                            ? !report_loss(report, 0)
                            : report_row_estimate(report, table->stored) == 0;

        json_begin(out, NULL, "{");
        json_add(out, "name", cell_text(table->name));
        json_add(out, "is_empty", cell_integer(is_empty));
        json_begin(out, "columns", "[");
        for (int i = 0; i < table->column_count; i++)
            json_add(out, NULL, cell_text(table->columns[i].name));
        buffer_add_text(out, "]}");
    }
    buffer_add_text(out, "]");
}

static void add_gap(struct buffer *out, size_t source, uint32_t process, int64_t start_ns,
                    int64_t end_ns)
{
    json_begin(out, NULL, "{");
    json_add(out, "source", cell_integer((int64_t)source));
    json_add(out, "process", cell_if(process != 0, cell_integer(process)));
    json_add(out, "start_ns", cell_integer(start_ns));
    json_add(out, "end_ns", cell_integer(end_ns));
    buffer_add_text(out, "}");
}

/* Looks for a COUNTER_PAUSED lane, which is faster than scanning the table of counters. */
static bool has_paused_process(const struct lanes *lanes)
{
    uint32_t paused = report_name(lanes->report, COUNTER_PAUSED);

    for (size_t i = 0; i < lanes->all.count; i++) {
        const struct lane *lane = &lanes->all.items[i];

        for (int k = 0; lane->kind->table == TABLE_COUNTERS && lane->key[0] && k < LANE_COLUMNS;
             k++) {
            if (lane->kind->lane[k] == COUNTER_NAME &&
                zoom_tree_translate(lane->tree, COUNTER_NAME, lane->key[k]) == paused)
                return true;
        }
    }
    return false;
}

static bool add_gaps(struct buffer *out, const struct lanes *lanes, struct error *err)
{
    struct report *report = lanes->report;
    const struct report_gap *gap;
    struct pauses pauses = {0};

    if (has_paused_process(lanes))
        pauses_load(&pauses, report);
    json_begin(out, "gaps", "[");
    for (size_t i = 0; (gap = report_gap(report, i)); i++)
        add_gap(out, gap->source, 0, gap->start_ns, gap->end_ns);
    for (size_t i = 0; i < pauses.all.count; i++) {
        const struct pause *pause = &pauses.all.items[i];

        if (pause_process(pause))
            add_gap(out, pause_source(pause), pause_process(pause), pause->start_ns,
                    MIN(pause->end_ns, report_source(report, pause_source(pause))->end_ns));
    }
    buffer_add_text(out, "]");
    free(pauses.all.items);
    return report_check(report, err);
}

/* Adds the columns of a lane's key, under their names in SQL. `key` holds the report's ids. */
static void add_lane_key(struct buffer *out, const struct report *report,
                         const struct zoom_kind *kind, size_t source, const int64_t *key)
{
    const struct table_schema *schema = schema_of(kind->table);
    const struct report_thread *thread =
        schema->columns[0].type == TYPE_THREAD ? report_thread(report, (uint32_t)key[0]) : NULL;
    int64_t process = thread ? thread->process : key[0];

    json_add(out, "table", cell_text(schema->name));
    json_add(out, "source", cell_integer((int64_t)source));
    json_add(out, "process", cell_if(process != 0, cell_integer(process)));
    if (thread)
        json_add(out, "tid", cell_integer(thread->tid));
    for (int i = 1; i < LANE_COLUMNS && kind->lane[i] != NO_COLUMN; i++) {
        const struct column_schema *column = &schema->columns[kind->lane[i]];

        json_add(out, column->name,
                 column->type == TYPE_STRING ? cell_text(report_text(report, (uint32_t)key[i]))
                                             : cell_integer(key[i]));
    }
}

static void add_lane(struct buffer *out, const struct report *report, const struct lane *lane)
{
    int64_t key[LANE_COLUMNS] = {0};
    struct zoom_cell whole = lane_place(lane, lane->whole);

    for (int i = 0; i < LANE_COLUMNS && lane->kind->lane[i] != NO_COLUMN; i++)
        key[i] = zoom_tree_translate(lane->tree, lane->kind->lane[i], lane->key[i]);
    json_begin(out, NULL, "{");
    add_lane_key(out, report, lane->kind, lane->source, key);
    json_add(out, "is_unfinished", cell_integer(lane->key[LANE_UNFINISHED]));
    json_add(out, "count", cell_integer(lane->whole.count));
    json_add(out, "start_ns", cell_integer(whole.start_ns));
    json_add(out, "end_ns", cell_integer(whole.end_ns));
    json_add(out, "total_ns", cell_integer(lane->whole.total_ns));
    if (zoom_kind_has_readings(lane->kind)) {
        json_add(out, "low", cell_real(lane->whole.low));
        json_add(out, "high", cell_real(lane->whole.high));
        json_add(out, "has_every_poll",
                 cell_integer(report_source(report, lane->source)->has_every_poll));
    }
    buffer_add_text(out, "}");
}

bool json_add_description(struct buffer *out, const struct lanes *lanes, const char *title,
                          const char *baseline, uint64_t version, struct error *err)
{
    struct report *report = lanes->report;

    buffer_add_text(out, "{");
    json_add(out, "version", cell_integer((int64_t)version));
    json_add(out, "title", cell_text(title));
    json_add(out, "baseline", cell_text(baseline));
    json_add(out, "ranks", cell_text(lanes->filter.ranks));
    add_summaries(out);
    add_tables(out, report);
    for (const struct public_table *table = public_tables(); table->name; table++) {
        if (table->stored >= TABLE_SOURCES && table->stored <= TABLE_DEVICES)
            add_entities(out, report, table);
    }
    if (!add_gaps(out, lanes, err))
        return false;
    json_begin(out, "lanes", "[");
    for (size_t i = 0; i < lanes->all.count; i++)
        add_lane(out, report, &lanes->all.items[i]);
    buffer_add_text(out, "]");
    json_add_warnings(out, report, 0);
    buffer_add_text(out, "}");
    return report_check(report, err);
}

void json_add_match(struct buffer *out, const struct report *report, const struct match *match)
{
    if (!match->kind) {
        buffer_add_text(out, "null");
        return;
    }
    buffer_add_text(out, "{");
    add_lane_key(out, report, match->kind, match->source, match->key);
    json_add(out, "start_ns", cell_integer(match->start_ns));
    json_add(out, "duration_ns", cell_integer(match->duration_ns));
    json_add(out, "label", cell_text(match->name));
    json_add(out, "place", cell_integer(match->place));
    buffer_add_text(out, "}");
}
