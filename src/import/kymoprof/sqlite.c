/*
 * Our own SQLite export. Its columns are named like the report's stored columns. Its rows are in
 * order of source, so one pass over each table serves all sources. Views are never run, so we read
 * the tables behind them. Exports of format 1.4 have no views, and list every stack in `frames`.
 */
#include "base/text.h"
#include "import/core/args.h"
#include "import/core/format.h"
#include "import/core/frames.h"
#include "import/kymoprof/stacks.h"
#include "report/format/losses.h"

/* A query over one table. Its last column is always the source. */
struct table_rows {
    struct query rows;
    bool is_waiting; /* the current row belongs to a later source, and is not yet used */
};

/* A run of argument sets whose ids are consecutive both in the file and in the report. */
struct arg_run {
    uint64_t first_in_file;
    uint32_t first, count;
};

struct export_reader {
    struct importer *importer;
    struct table_rows tables[TABLE_COUNT];
    int64_t source;
    struct own_stacks stacks;
    ARRAY(struct arg_run) arg_runs; /* the current source's runs, in order */
};

static enum match match(struct database *database)
{
    return database_has_column(database, "sources", "clock_error_ns") &&
                   (database_has(database, "stack_nodes") || database_has(database, "frames"))
               ? MATCH_OWN_EXPORT
               : MATCH_NONE;
}

static const char *stored_name(const struct database *database, enum table table)
{
    if (table == TABLE_STACKS)
        return "frames";

    const char *behind_view = table == TABLE_SAMPLES      ? "stored_samples"
                              : table == TABLE_HEAP_SITES ? "stored_heap_sites"
                                                          : NULL;

    return behind_view && database_has(database, behind_view) ? behind_view
                                                              : schema_of(table)->name;
}

/* Whether the table is read generically, by the column names in the report's schema. */
static bool follows_schema(enum table table)
{
    return table_holds_events(table) || table == TABLE_PROCESSES || table == TABLE_DEVICES ||
           table == TABLE_COVERAGE || table == TABLE_LOSSES;
}

static void open_tables(struct export_reader *reader, struct database *database)
{
    static const char *const listed[TABLE_COUNT] = {
        [TABLE_MODULES] = "module path build_id",
        [TABLE_THREADS] = "process tid name",
        [TABLE_STACKS] = "stack_id function module file line inlined",
        [TABLE_ARGS] = "arg_set key text number",
        [TABLE_GAPS] = "start_ns duration_ns cause lost_events",
    };
    struct buffer names = {0};

    for (enum table table = 0; table < TABLE_COUNT; table++) {
        const struct table_schema *schema = schema_of(table);

        if (!listed[table] && !follows_schema(table))
            continue;
        names.size = 0;
        for (int column = 0; !listed[table] && column < schema->column_count; column++)
            buffer_printf(&names, "%s ",
                          table == TABLE_LOSSES && column == LOSS_WORDING
                              ? "detail"
                              : schema->columns[column].name);
        buffer_printf(&names, "%s source", listed[table] ? listed[table] : "process tid");
        if (import_allocated(reader->importer, !names.failed))
            reader->tables[table].rows =
                query_table(database, stored_name(database, table), buffer_text(&names), "");
    }
    buffer_free(&names);
}

/* Advances the table's query and returns it, or NULL after the current source's last row. */
static const struct query *next_row(struct export_reader *reader, enum table table)
{
    struct table_rows *own = &reader->tables[table];

    if (!own->rows.statement || (!own->is_waiting && !query_next(&own->rows)))
        return NULL;
    own->is_waiting =
        query_integer(&own->rows, sqlite3_column_count(own->rows.statement) - 1) > reader->source;
    return own->is_waiting ? NULL : &own->rows;
}

static void describe_source(struct importer *importer, const struct query *row)
{
    int64_t start_ns = MIN(MAX(query_integer(row, 6), 0), MAX_IMPORTED_NS);

    importer->job = query_name(row, 1);
    importer->host = query_name(row, 2);
    importer->command = query_command_line(row, 3);
    importer->rank = query_integer(row, 4);
    importer->exit_status = query_integer(row, 9);
    importer->first_ns = start_ns;
    importer->last_ns = MIN(MAX(query_integer(row, 7), start_ns), MAX_IMPORTED_NS);
    if (query_integer(row, 5) == 0)
        import_defect(importer, "%s was exported from an incomplete report", importer->path);
}

static uint32_t process_at(const struct query *row, int column)
{
    int64_t key = query_integer(row, column);

    return key == VALUE_NULL ? 0 : import_distinct_process(row->database->importer, key);
}

static void end_stack(struct export_reader *reader, int64_t id)
{
    uint32_t stack = import_take_stack(reader->importer);

    import_allocated(reader->importer,
                     !stack || map_put(&reader->stacks.defined, (uint64_t)id, 0, stack));
}

static void read_frames(struct export_reader *reader)
{
    const struct query *row;
    int64_t id = VALUE_NULL;

    while ((row = next_row(reader, TABLE_STACKS))) {
        if (query_integer(row, 0) != id)
            end_stack(reader, id);
        id = query_integer(row, 0);
        import_add_frame(reader->importer,
                         (struct imported_frame){
                             .function = query_name(row, 1),
                             .module = import_module(reader->importer, query_bytes(row, 2)),
                             .file = query_name(row, 3),
                             .line = (uint32_t)(MAX(query_integer(row, 4), 0) & INT32_MAX),
                             .inlined = query_integer(row, 5) > 0,
                         });
    }
    end_stack(reader, id);
}

static void end_arg_set(struct export_reader *reader, uint64_t id_in_file)
{
    uint32_t id = import_arg_set(reader->importer);
    struct arg_run *last =
        reader->arg_runs.count ? &reader->arg_runs.items[reader->arg_runs.count - 1] : NULL;

    if (last && id_in_file == last->first_in_file + last->count && id == last->first + last->count)
        last->count++;
    else if (id)
        import_allocated(reader->importer,
                         ARRAY_PUSH(&reader->arg_runs, (struct arg_run){id_in_file, id, 1}));
}

static void read_args(struct export_reader *reader)
{
    enum { SET, KEY, TEXT, NUMBER };
    const struct query *row;
    uint64_t id = 0;

    reader->arg_runs.count = 0;
    while ((row = next_row(reader, TABLE_ARGS))) {
        if ((uint64_t)query_integer(row, SET) != id)
            end_arg_set(reader, id);
        id = (uint64_t)query_integer(row, SET);
        query_add_arg(row,
                      sqlite3_column_type(row->statement, NUMBER) == SQLITE_NULL ? TEXT : NUMBER,
                      query_bytes(row, KEY));
    }
    end_arg_set(reader, id);
}

static uint32_t find_arg_set(const struct export_reader *reader, uint64_t id_in_file)
{
    size_t count = ARRAY_COUNT_UP_TO(&reader->arg_runs, struct arg_run, first_in_file, id_in_file);
    const struct arg_run *run = count ? &reader->arg_runs.items[count - 1] : NULL;

    return run && id_in_file - run->first_in_file < run->count
               ? run->first + (uint32_t)(id_in_file - run->first_in_file)
               : 0;
}

static int64_t value_at(struct export_reader *reader, const struct query *row, enum table table,
                        int column)
{
    int process_column = schema_of(table)->column_count;

    switch (schema_of(table)->columns[column].type) {
    case TYPE_STRING:
        return table == TABLE_PROCESSES ? query_command_line(row, column) : query_name(row, column);
    case TYPE_REAL:
        return query_real(row, column);
    case TYPE_PROCESS:
        return process_at(row, column);
    case TYPE_THREAD:
        return import_thread(reader->importer, process_at(row, process_column),
                             query_integer(row, process_column + 1));
    case TYPE_STACK:
        return own_stacks_find(&reader->stacks, reader->importer, query_integer(row, column));
    case TYPE_ARG_SET:
        return find_arg_set(reader, (uint64_t)query_integer(row, column));
    default:
        return query_integer(row, column);
    }
}

/* Reads the table's next row into an import_row. NULL after the current source's last row. */
static int64_t *next_values(struct export_reader *reader, enum table table)
{
    const struct query *row = next_row(reader, table);
    int64_t *values = row ? import_row(reader->importer, table) : NULL;

    for (int column = 0; row && column < schema_of(table)->column_count; column++)
        values[column] = value_at(reader, row, table, column);
    return values;
}

static void read_tasks(struct export_reader *reader)
{
    struct importer *importer = reader->importer;

    for (const int64_t *values; (values = next_values(reader, TABLE_PROCESSES));) {
        uint32_t process = process_at(&reader->tables[TABLE_PROCESSES].rows,
                                      schema_of(TABLE_PROCESSES)->column_count);

        importer->processes.items[process] = (struct imported_process){
            values[PROCESS_PID], values[PROCESS_RANK], (uint32_t)values[PROCESS_COMMAND],
            .is_used = true, .is_written = true};
        if (process)
            writer_entity_row(importer->writer, TABLE_PROCESSES, process, values, MAX_COLUMNS);
    }
    for (const struct query *row; (row = next_row(reader, TABLE_THREADS));) {
        uint32_t thread = import_thread(importer, process_at(row, 0), query_integer(row, 1));

        importer->threads.items[thread].name = query_command_line(row, 2);
        importer->threads.items[thread].is_used = true;
    }
}

/* Copies coverage and losses. FORM_WORDED marks a coverage text that already lists its losses. */
static void read_coverage(struct export_reader *reader, struct database *database)
{
    struct writer *writer = reader->importer->writer;

    for (int64_t *values; (values = next_values(reader, TABLE_COVERAGE));) {
        values[COVERAGE_FORM] = database_has(database, "losses") ? FORM_WORDED : VALUE_NULL;
        writer_entity_row(writer, TABLE_COVERAGE, writer_new_key(writer), values, MAX_COLUMNS);
    }
    for (const int64_t *values; (values = next_values(reader, TABLE_LOSSES));)
        writer_entity_row(writer, TABLE_LOSSES, writer_new_key(writer), values, MAX_COLUMNS);
}

static void read_source(struct export_reader *reader, struct database *database)
{
    struct importer *importer = reader->importer;

    read_tasks(reader);
    read_coverage(reader, database);
    for (const int64_t *values; (values = next_values(reader, TABLE_DEVICES));) {
        import_device(importer, values[DEVICE_NUMBER], 0, 0, NULL);
        import_device_row(importer, values);
    }
    for (const struct query *row; (row = next_row(reader, TABLE_MODULES));)
        import_define_module(importer, query_bytes(row, 0), query_bytes(row, 1).bytes,
                             query_bytes(row, 2).bytes);
    for (const struct query *row; (row = next_row(reader, TABLE_GAPS));)
        import_gap(importer, query_integer(row, 0), query_integer(row, 1), query_bytes(row, 2),
                   query_integer(row, 3));
    read_frames(reader);
    read_args(reader);
    for (enum table table = TABLE_SAMPLES; table < TABLE_COUNT; table++) {
        while (table_holds_events(table) && next_values(reader, table))
            import_add_row(importer);
    }
    map_free(&reader->stacks.defined);
}

/* All sources use the first one's epoch_ns. Their own dates, in whole seconds, would skew them. */
static void read(struct database *database)
{
    struct export_reader reader = {database->importer};
    struct query sources = query_table(
        database, "sources",
        "source job host command rank complete start_ns end_ns collected_at exit_status", "");
    int64_t epoch_ns = VALUE_NULL, date_ns;

    own_stacks_load(&reader.stacks, database);
    open_tables(&reader, database);
    for (bool has_more = query_next(&sources); has_more;) {
        if (epoch_ns == VALUE_NULL && text_to_utc(query_bytes(&sources, 8).bytes, &date_ns))
            epoch_ns = value_subtract(date_ns, MAX(query_integer(&sources, 6), 0));
        reader.importer->epoch_ns = query_bytes(&sources, 8).size ? epoch_ns : VALUE_NULL;
        describe_source(reader.importer, &sources);
        reader.source = query_integer(&sources, 0);
        has_more = query_next(&sources);
        reader.source = has_more ? reader.source : INT64_MAX;
        read_source(&reader, database);
        if (has_more)
            import_next_source(reader.importer);
    }
    for (int table = 0; table < TABLE_COUNT; table++)
        query_end(&reader.tables[table].rows);
    free(reader.arg_runs.items);
    own_stacks_free(&reader.stacks);
    database_count_unread(database, (const char *const[]){"stack_*", NULL});
}

const struct import_format kymoprof_sqlite_format = {
    .name = "kymoprof's SQLite export",
    .tool = "kymoprof",
    .help = "reports, and every type of export",
    .match_database = match,
    .read_database = read,
};
