/* Writes the tables of `kymoprof sql`. Views give stack texts, which would take quadratic space. */
#include "base/map.h"
#include "export/export.h"
#include "export/sqlite_file.h"
#include "export/sqlite_rows.h"
#include "os/file.h"
#include "query/rows.h"

enum { COPY_BYTES = 256 << 10, SETS_PER_GROUP = 64 };

struct sqlite_export {
    const struct export_request *request;
    struct sqlite_rows out;
    struct buffer scratch;
    /* Whether a filter applies. If so, only the arguments of exported events are written. */
    bool is_part;
    struct map used_sets; /* a bitmap of the argument sets in use, SETS_PER_GROUP to an entry */
};

static bool is_stored(const struct public_column *column)
{
    return column->derivation != AS_STACK_TEXT;
}

static int count_stored(const struct public_table *table)
{
    int count = 0;

    for (int i = 0; i < table->column_count; i++)
        count += is_stored(&table->columns[i]);
    return count;
}

static struct short_text stored_name(const struct public_table *table)
{
    struct short_text name;

    snprintf(name.text, sizeof name.text, "%s%s",
             count_stored(table) < table->column_count ? "stored_" : "", table->name);
    return name;
}

static void add_view(struct buffer *text, const struct public_table *table)
{
    buffer_printf(text, "CREATE VIEW %s AS SELECT ", table->name);
    for (int i = 0; i < table->column_count; i++)
        buffer_printf(text, "%s%s\"%s\"", i ? ", " : "",
                      is_stored(&table->columns[i]) ? ""
                                                    : "CAST(" STACK_TEXT_OF_STORED " AS TEXT) AS ",
                      table->columns[i].name);
    buffer_printf(text, " FROM %s AS stored", stored_name(table).text);
}

static bool create_table(struct sqlite_export *export, const struct public_table *table)
{
    struct buffer *text = &export->out.text;

    text->size = 0;
    buffer_printf(text, "CREATE TABLE %s (", stored_name(table).text);
    for (int i = 0; i < table->column_count; i++) {
        if (is_stored(&table->columns[i]))
            buffer_printf(text, "%s\"%s\" %s", i ? ", " : "", table->columns[i].name,
                          public_column_type(&table->columns[i]));
    }
    buffer_add_text(text, ");");
    if (count_stored(table) < table->column_count)
        add_view(text, table);
    return !text->failed && sqlite_rows_run(&export->out, buffer_text(text));
}

static bool passes(const struct export_request *request, const struct rows *rows)
{
    enum table table = rows->table->stored;
    uint32_t owner = (uint32_t)rows->values[0];

    if (!table_holds_events(table))
        return true;
    if (table == TABLE_SAMPLES && request->filter.kind &&
        rows->values[SAMPLE_KIND] != report_name(request->report, request->filter.kind))
        return false;
    return filter_has_owner(&request->filter, request->report, table, rows->source, owner);
}

static bool is_set_used(const struct sqlite_export *export, uint64_t arg_set)
{
    return map_get(&export->used_sets, arg_set / SETS_PER_GROUP, 0) >> arg_set % SETS_PER_GROUP & 1;
}

static bool note_set_used(struct sqlite_export *export, uint64_t arg_set)
{
    uint64_t group = arg_set / SETS_PER_GROUP, bit = UINT64_C(1) << arg_set % SETS_PER_GROUP;

    return report_allocated(
        export->request->report,
        map_put(&export->used_sets, group, 0, map_get(&export->used_sets, group, 0) | bit));
}

static bool fill_table(struct sqlite_export *export, const struct public_table *table)
{
    const struct filter *filter = &export->request->filter;
    struct row_limits limits = NO_ROW_LIMITS;
    int set_column = export->is_part ? schema_find_type(table->stored, TYPE_ARG_SET) : NO_COLUMN;
    bool only_used_sets = export->is_part && table->stored == TABLE_ARGS;
    struct rows rows;
    bool ok = sqlite_rows_begin(&export->out, stored_name(table).text, count_stored(table));

    if (table_holds_events(table->stored) && schema_of(table->stored)->start != NO_COLUMN) {
        limits.from_ns = filter->from_ns;
        limits.to_ns = filter->to_ns - (filter->to_ns < INT64_MAX);
    }
    rows_begin(&rows, export->request->report, table, UINT64_MAX, limits);
    while (ok && rows_next(&rows)) {
        if (!passes(export->request, &rows) ||
            (only_used_sets && !is_set_used(export, (uint64_t)rows.values[ARG_ROW_SET])))
            continue;
        ok = set_column == NO_COLUMN || note_set_used(export, (uint64_t)rows.values[set_column]);
        for (int i = 0, place = 0; ok && i < table->column_count; i++)
            ok = !is_stored(&table->columns[i]) ||
                 sqlite_rows_set(&export->out, place++,
                                 rows_cell(&rows, &table->columns[i], &export->scratch));
        ok = ok && sqlite_rows_add(&export->out, NULL);
    }
    rows_end(&rows);
    return sqlite_rows_end(&export->out, ok);
}

/* SQLite's journal is turned off, since a failed export is removed anyway. */
static bool write_database(const struct export_request *request, int fd, struct error *err)
{
    const struct filter *filter = &request->filter;
    struct sqlite_export export = {request, .is_part = filter_has_span(filter) ||
                                                       filter_names_a_process(filter) ||
                                                       filter->ranks};
    struct sqlite_file file;
    bool ok = sqlite_file_open(&file, fd, &export.out.database) &&
              sqlite_rows_run(&export.out,
                              "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN") &&
              sqlite_add_stacks(&export.out, request->report);

    export_expect(request, UINT32_MAX);
    for (const struct public_table *table = public_tables(); ok && table->name; table++)
        ok = table->stored == TABLE_STACKS ||
             (create_table(&export, table) && fill_table(&export, table));
    if (export.scratch.failed || export.out.text.failed)
        ok = error_no_memory(err);
    else if (!report_check(request->report, err))
        ok = false;
    else if (!ok || !(ok = sqlite_rows_run(&export.out, "COMMIT")))
        error_set_kind(err,
                       sqlite3_errcode(export.out.database) == SQLITE_NOMEM ? ERROR_NO_MEMORY
                                                                            : ERROR_OTHER,
                       "cannot write the database%s: %s",
                       request->is_new_file ? "" : " to a temporary file (set TMPDIR to move it)",
                       file.failure ? strerror(file.failure) : sqlite3_errmsg(export.out.database));
    sqlite_file_close(&file, export.out.database);
    buffer_free(&export.out.text);
    buffer_free(&export.scratch);
    map_free(&export.used_sets);
    return ok;
}

static bool copy_out(const struct export_request *request, int fd, struct error *err)
{
    struct buffer pending = {0};
    bool ok = buffer_reserve(&pending, COPY_BYTES) || error_no_memory(err);

    for (uint64_t offset = 0, end = file_size_of(fd); ok && offset < end; offset += COPY_BYTES) {
        pending.size = (size_t)MIN(end - offset, COPY_BYTES);
        ok = file_read_at(fd, offset, pending.bytes, pending.size) || file_temporary_failed(err);
        if (ok && !export_drain(request, &pending, true))
            break;
    }
    buffer_free(&pending);
    return ok;
}

/* SQLite can't write to a pipe, so for a pipe the database is built in a temporary file first. */
bool export_sqlite(const struct export_request *request, struct error *err)
{
    if (request->is_new_file)
        return write_database(request, fileno(request->out), err);

    int fd = file_create_temporary(NULL);
    bool ok = fd >= 0 ? write_database(request, fd, err) && copy_out(request, fd, err)
                      : file_temporary_failed(err);

    file_close(fd);
    return ok;
}
