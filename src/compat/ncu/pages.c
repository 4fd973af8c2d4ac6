#include "compat/ncu/pages.h"

#include <inttypes.h>

#include "analysis/summaries.h"
#include "command/dialect.h"
#include "compat/common/vendor_table.h"
#include "query/sql/query.h"
#include "render/summary_text.h"

/* clang-format off */
#define LAUNCH_FIELDS                                                                              \
    {"ID", "id"}, {"Process ID", "pid"}, {"Process Name", "program"}, {"Host Name", "host"},       \
    {"Kernel Name", "kernel", FIELD_FUNCTION}, {"Context"}, {"Stream", "stream"},                  \
    {"Block Size", "block"}, {"Grid Size", "grid"}, {"Device", "device"}, {"CC", "capability"}
#define METRIC_FIELDS {"Metric Name", "metric"}, {"Metric Unit", "unit"}, {"Metric Value", "value"}

static const struct field launch_fields[] = {LAUNCH_FIELDS};
static const struct field details_fields[] = {
    LAUNCH_FIELDS, {"Section Name", "section"}, METRIC_FIELDS, {0}};
static const struct field column_fields[] = {
    {"ID", "id"}, METRIC_FIELDS, {"Kernel Name", "kernel", FIELD_FUNCTION}, {0}};
/* clang-format on */

/* Indexes of the columns that add_query selects. The first ten describe the launch. */
enum { LAUNCH_COLUMN_COUNT = 10, METRIC_COLUMN = 11, UNIT_COLUMN, VALUE_COLUMN };

#define TRIPLE(name) "'(' || " name "_x || ', ' || " name "_y || ', ' || " name "_z || ')' AS " name
#define FIRST_WORD "substr(processes.command, 1, instr(processes.command || ' ', ' ') - 1)"

static const struct launch_metric {
    const char *name, *unit, *value;
} launch_metrics[] = {
    {"launch__grid_size", "", "grid_x * grid_y * grid_z"},
    {"launch__grid_dim_x", "", "grid_x"},
    {"launch__grid_dim_y", "", "grid_y"},
    {"launch__grid_dim_z", "", "grid_z"},
    {"launch__block_size", "", "block_x * block_y * block_z"},
    {"launch__block_dim_x", "", "block_x"},
    {"launch__block_dim_y", "", "block_y"},
    {"launch__block_dim_z", "", "block_z"},
    {"launch__thread_count", "thread", "grid_x * grid_y * grid_z * block_x * block_y * block_z"},
    {"launch__registers_per_thread", "register/thread", "registers_per_thread"},
    {"launch__shared_mem_per_block_static", "byte/block", "static_shared_bytes"},
    {"launch__shared_mem_per_block_dynamic", "byte/block", "dynamic_shared_bytes"},
};

bool ncu_is_launch_metric(struct slice name)
{
    for (size_t i = 0; i < COUNT_OF(launch_metrics); i++) {
        if (slice_is(name, launch_metrics[i].name))
            return true;
    }
    return false;
}

/* Adds the wanted launch__* metrics, except those that an import already put in kernel_metrics. */
static void add_launch_metrics(struct buffer *query, const char *wanted)
{
    for (size_t i = 0; i < COUNT_OF(launch_metrics); i++) {
        const struct launch_metric *metric = &launch_metrics[i];

        if (word_is_among(slice_of(metric->name), wanted, ','))
            buffer_printf(query,
                          " UNION ALL SELECT *, 'Launch Statistics', '%s', '%s', %s FROM chosen"
                          " WHERE %s IS NOT NULL AND '%s' NOT IN (SELECT name FROM kernel_metrics)",
                          metric->name, metric->unit, metric->value, metric->value, metric->name);
    }
}

static void add_query(struct buffer *query, const struct ncu_choice *choice)
{
    buffer_printf(
        query,
        "WITH chosen AS (SELECT row_number() OVER (ORDER BY source, start_ns, correlation)"
        " - 1 AS id, * FROM kernels WHERE ((process, correlation) IN"
        " (SELECT process, correlation FROM kernel_metrics)%s)",
        choice->needs_counters ? "" : " OR NOT EXISTS (SELECT 1 FROM kernel_metrics)");
    if (choice->kernel) {
        buffer_add_text(query, " AND instr(name, ");
        query_add_literal(query, choice->kernel, strlen(choice->kernel));
        buffer_add_text(query, ")");
    }
    buffer_printf(query,
                  " ORDER BY id LIMIT %" PRId64 " OFFSET %" PRId64 "), launches AS"
                  " (SELECT chosen.*, section, metrics.name AS metric, unit, value FROM chosen"
                  " JOIN kernel_metrics AS metrics USING (process, correlation)",
                  choice->launch_count, choice->launch_skip);
    add_launch_metrics(query, choice->launch_metrics);
    /* clang-format off */
    buffer_add_text(query,
        ") SELECT id, launches.pid,"
        " substr(" FIRST_WORD ", length(rtrim(" FIRST_WORD ", replace(" FIRST_WORD ", '/', ''))) + 1)"
        " AS program, host, launches.name AS kernel, stream, " TRIPLE("block") ", " TRIPLE("grid") ","
        " launches.device, compute_major || '.' || compute_minor AS capability,"
        " section, metric, unit, value FROM launches"
        " LEFT JOIN processes ON processes.process = launches.process"
        " LEFT JOIN sources ON sources.source = launches.source"
        " LEFT JOIN devices ON devices.source = launches.source"
        " AND devices.device = launches.device WHERE ");
    /* clang-format on */
    buffer_add_text(query, choice->metrics ? "0" : "1");
    /* A name such as dram__bytes also selects dram__bytes.sum and its other suffixes. */
    for (struct slice rest = slice_of(choice->metrics); rest.size > 0;) {
        struct slice name = slice_take_until(&rest, ',');

        buffer_add_text(query, " OR instr(metric || '.', ");
        query_add_literal(query, name.bytes, name.size);
        buffer_add_text(query, " || '.') = 1");
    }
    buffer_add_text(query, " ORDER BY id, section, metric");
}

/*
 * Turns the rows of each launch into one row, with a column for each metric. The query runs twice:
 * first to learn which metrics there are, and then to print.
 */
struct pivot {
    struct row_sink sink;
    struct vendor_table *table; /* NULL during the query's first run */
    struct interner metrics;    /* each entry is "NAME\nUNIT" */
    struct buffer key;
    struct arena launch_texts;
    struct cell *cells;
    bool has_launch, failed;
};

static void begin_pivot(struct row_sink *sink, const struct column *columns, size_t count)
{
    struct pivot *pivot = (struct pivot *)sink;

    if (!pivot->table)
        return;
    count = LAUNCH_COLUMN_COUNT + pivot->metrics.entries.count;

    struct column *wide = calloc(count, sizeof *wide);

    pivot->failed |= !wide;
    for (size_t i = 0; wide && i < count; i++)
        wide[i].name = i < LAUNCH_COLUMN_COUNT
                           ? columns[i].name
                           : pivot->metrics.entries.items[i - LAUNCH_COLUMN_COUNT].bytes;
    if (wide)
        pivot->table->sink.begin(&pivot->table->sink, wide, count);
    free(wide);
}

static void end_launch(struct pivot *pivot)
{
    if (pivot->has_launch && !pivot->failed)
        pivot->table->sink.row(&pivot->table->sink, pivot->cells);
    pivot->has_launch = false;
    arena_free(&pivot->launch_texts);
}

static void begin_launch(struct pivot *pivot, const struct cell *cells)
{
    end_launch(pivot);
    pivot->has_launch = true;
    for (size_t i = 0; i < LAUNCH_COLUMN_COUNT + pivot->metrics.entries.count; i++) {
        struct cell cell = i < LAUNCH_COLUMN_COUNT ? cells[i] : cell_text(NULL);

        if (cell.type == CELL_TEXT)
            pivot->failed |=
                !(cell.text = arena_copy(&pivot->launch_texts, cell.text, strlen(cell.text)));
        pivot->cells[i] = cell;
    }
}

static const char *text_or_nothing(struct cell cell)
{
    return cell.type == CELL_TEXT ? cell.text : "";
}

static void add_to_pivot(struct row_sink *sink, const struct cell *cells)
{
    struct pivot *pivot = (struct pivot *)sink;

    pivot->key.size = 0;
    buffer_printf(&pivot->key, "%s\n%s", text_or_nothing(cells[METRIC_COLUMN]),
                  text_or_nothing(cells[UNIT_COLUMN]));

    uint32_t metric = interner_add(&pivot->metrics, buffer_text(&pivot->key), pivot->key.size);

    pivot->failed |= !metric || pivot->key.failed;
    if (!pivot->table || pivot->failed)
        return;
    if (!pivot->has_launch || pivot->cells[0].integer != cells[0].integer)
        begin_launch(pivot, cells);
    pivot->cells[LAUNCH_COLUMN_COUNT + metric - 1] = cells[VALUE_COLUMN];
}

/* Returns the launch's fields and one for each metric, or NULL if memory runs out. */
static const struct field *raw_fields(const struct pivot *pivot, struct arena *arena)
{
    size_t count = pivot->metrics.entries.count;
    struct field *fields =
        arena_allocate(arena, sizeof launch_fields + (count + 1) * sizeof *fields);

    if (!fields)
        return NULL;
    memcpy(fields, launch_fields, sizeof launch_fields);
    for (size_t i = 0; i < count; i++) {
        const char *key = pivot->metrics.entries.items[i].bytes, *unit = strrchr(key, '\n') + 1;
        const char *heading = arena_copy(arena, key, (size_t)(unit - 1 - key));

        if (!heading)
            return NULL;
        fields[COUNT_OF(launch_fields) + i] = (struct field){heading, key, .unit = unit};
    }
    fields[COUNT_OF(launch_fields) + count] = (struct field){0};
    return fields;
}

static bool end_page(struct vendor_table *table, struct report *report, bool ok, struct error *err)
{
    if (ok && table->row_count == 0)
        report_warn(report, "no launch has such counters; `kymoprof stats -r metrics,coverage` "
                            "tells what a report has, and why");
    return vendor_table_end(table, ok, err);
}

static bool print_raw(struct report *report, const char *query, FILE *out, struct error *err)
{
    static const struct vendor_style style = {&csv_format,
                                              {.quoting = QUOTE_ALL, .has_unit_row = true}};
    struct pivot pivot = {{begin_pivot, add_to_pivot}};
    struct arena arena = {0};
    struct vendor_table table;
    bool ok = sql_query(report, query, &pivot.sink, NO_SQL_LIMITS, err);
    const struct field *fields = raw_fields(&pivot, &arena);

    pivot.cells = calloc(LAUNCH_COLUMN_COUNT + pivot.metrics.entries.count, sizeof *pivot.cells);
    pivot.failed |= !fields || !pivot.cells;
    if (ok && !pivot.failed) {
        vendor_table_begin(pivot.table = &table, out, &style, fields);
        ok = sql_query(report, query, &pivot.sink, NO_SQL_LIMITS, err);
        end_launch(&pivot);
        ok = end_page(&table, report, ok, err);
    }
    free(pivot.cells);
    arena_free(&arena);
    buffer_free(&pivot.key);
    interner_free(&pivot.metrics);
    return ok && (!pivot.failed || error_no_memory(err));
}

static bool print_lines(struct report *report, const char *query, bool as_csv, FILE *out,
                        struct error *err)
{
    struct vendor_style style = {as_csv ? &csv_format : &text_format,
                                 {LAYOUT_RULED, .quoting = QUOTE_ALL}};
    struct vendor_table table;

    vendor_table_begin(&table, out, &style, as_csv ? details_fields : column_fields);
    return end_page(&table, report, vendor_table_add_query(&table, report, query, err), err);
}

static bool print_shapes(struct report *report, const char *kernel, FILE *out, struct error *err)
{
    struct printer printer;
    struct summary_request request = {report,           FILTER_ALL,        &printer.sink,
                                      .kernel = kernel, .limit = SIZE_MAX, .for_people = true};

    printer_init(&printer, out, &text_format);
    printer.is_paged = true;
    return printer_finish(&printer, summary_write_text(&details_summary, &request, err), err);
}

bool ncu_page_print(struct report *report, const struct ncu_choice *choice, FILE *out,
                    struct error *err)
{
    struct buffer query = {0};

    if (choice->page == NCU_SHAPES)
        return print_shapes(report, choice->kernel, out, err);
    add_query(&query, choice);

    const char *text = buffer_text(&query);
    bool ok = query.failed ? error_no_memory(err)
              : choice->page == NCU_RAW_CSV
                  ? print_raw(report, text, out, err)
                  : print_lines(report, text, choice->page == NCU_DETAILS_CSV, out, err);

    buffer_free(&query);
    return ok;
}
