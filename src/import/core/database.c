#include "import/core/database.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/decimal.h"
#include "base/text.h"

#define MAGIC "SQLite format 3"

enum {
    HEADER_BYTES = 100,
    MIN_PAGE_BYTES = 512,
    MAX_PAGE_BYTES = 65536, /* the header stores this size as 1 */
    PAGE_SIZE_OFFSET = 16,
    PAGE_COUNT_OFFSET = 28,
    /* The progress bar advances every 4096 rows, assuming 40 bytes a row. */
    ROWS_PER_PROGRESS_STEP = 4096,
    BYTES_PER_ROW = 40,
    /* Every 10000 steps of SQLite's VM, import_count_work is charged 20 bytes a step. */
    STEPS_PER_CHECK = 10000,
    BYTES_PER_STEP = 20,
};

bool database_is_in(struct slice head)
{
    return head.size >= sizeof MAGIC && memcmp(head.bytes, MAGIC, sizeof MAGIC) == 0;
}

static uint64_t big_endian(const char *bytes, size_t size)
{
    uint64_t value = 0;

    for (size_t i = 0; i < size; i++)
        value = value << 8 | (uint8_t)bytes[i];
    return value;
}

static uint64_t page_bytes_of(struct slice head)
{
    uint64_t page_bytes =
        head.size < HEADER_BYTES ? 0 : big_endian(head.bytes + PAGE_SIZE_OFFSET, 2);

    return page_bytes < MIN_PAGE_BYTES ? MAX_PAGE_BYTES : page_bytes;
}

static uint64_t declared_bytes(struct slice head)
{
    return head.size < HEADER_BYTES
               ? UINT64_MAX
               : page_bytes_of(head) * big_endian(head.bytes + PAGE_COUNT_OFFSET, 4);
}

/* Reports SQLite's latest error. In a truncated file, the error only ends the current table. */
static void fail(struct database *database, const char *table)
{
    struct importer *importer = database->importer;
    int code = sqlite3_extended_errcode(database->connection);
    struct error err;

    if (!import_allocated(importer, code != SQLITE_NOMEM && code != SQLITE_IOERR_NOMEM))
        return;
    /* A write error must come from SQLite's temporary sort files, as it writes nothing else. */
    if (code == SQLITE_FULL || code == SQLITE_IOERR_WRITE || code == SQLITE_IOERR_GETTEMPPATH) {
        errno = code == SQLITE_FULL ? ENOSPC : EIO;
        file_temporary_failed(&err);
        resources_note(&err);
    }
    if (database->is_cut && database->tables.paths.count > 0) {
        import_remark(importer, "The cut is in %s", table);
        return;
    }
    import_fail(importer, "%s %s: cannot read %s: %s; copy or export it again", importer->path,
                database->is_cut ? "is cut short" : "is malformed", table,
                sqlite3_errmsg(database->connection));
}

static struct query prepare(struct query query, const char *text)
{
    struct database *database = query.database;

    import_allocated(database->importer, text);
    if (!database->importer->failed &&
        sqlite3_prepare_v2(database->connection, text, -1, &query.statement, NULL) != SQLITE_OK)
        fail(database, query.table);
    return query;
}

static void connect_to(struct database *database, const char *path)
{
    struct buffer plain = {0}, uri = {0};

    file_add_unambiguous_path(&plain, path);
    path = buffer_text(&plain);
    buffer_add_text(&uri, path[0] == '/' ? "file://" : "file:");
    for (; *path; path++)
        buffer_printf(&uri, strchr("%?#", *path) ? "%%%02x" : "%c", *path);
    buffer_add_text(&uri, "?immutable=1");

    int flags = SQLITE_OPEN_READONLY | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX;

    if (import_allocated(database->importer, !uri.failed && !plain.failed) &&
        sqlite3_open_v2(buffer_text(&uri), &database->connection, flags, NULL) != SQLITE_OK)
        fail(database, "it");
    buffer_free(&plain);
    buffer_free(&uri);
}

/* Stops a runaway query: repeated links to a page in a damaged file make a table near-endless. */
static int count_steps(void *importer)
{
    return !import_count_work(importer, (uint64_t)STEPS_PER_CHECK * BYTES_PER_STEP);
}

static void disable_untrusted_features(struct database *database)
{
    sqlite3 *connection = database->connection;

    sqlite3_db_config(connection, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_db_config(connection, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_db_config(connection, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_db_config(connection, SQLITE_DBCONFIG_DQS_DML, 0, NULL);
    /* SQLite opens a truncated file only with WRITABLE_SCHEMA. The file stays read-only. */
    sqlite3_db_config(
        connection, database->is_cut ? SQLITE_DBCONFIG_WRITABLE_SCHEMA : SQLITE_DBCONFIG_DEFENSIVE,
        1, NULL);
    sqlite3_drop_modules(connection, NULL);
    sqlite3_progress_handler(connection, STEPS_PER_CHECK, count_steps, database->importer);
    if (sqlite3_exec(connection, "PRAGMA cell_size_check = ON", NULL, NULL, NULL) != SQLITE_OK)
        fail(database, "it");
}

/* Opens a temporary copy, cut to whole pages: SQLite would pad a partial page with zeros. */
static void connect_to_copy(struct database *database, struct input *input, uint64_t *size_bytes)
{
    struct importer *importer = database->importer;
    struct buffer path = {0};
    uint64_t page_bytes = page_bytes_of(input->rest);
    int fd = input_to_temporary(input, &path);

    *size_bytes = file_size_of(fd) / page_bytes * page_bytes;
    if (fd < 0)
        importer->failed = true;
    else if (*size_bytes == 0)
        import_fail(importer, "%s is truncated within its first page; copy it again",
                    importer->path);
    else if (file_truncate(fd, *size_bytes))
        connect_to(database, path.bytes);
    else
        importer->failed = !file_temporary_failed(importer->err);
    if (fd >= 0)
        file_remove(path.bytes);
    file_close(fd);
    database->copy_path = path;
}

static void warn_of_log(struct importer *importer)
{
    struct buffer log = {0};

    buffer_printf(&log, "%s-wal", importer->path);
    if (file_size_bytes(buffer_text(&log)) > 0)
        import_defect(importer,
                      "%s may be incomplete: its latest rows are in %s, which is not read; let its "
                      "writer finish, or run `sqlite3 FILE 'PRAGMA wal_checkpoint(TRUNCATE)'`",
                      importer->path, text_base_name(log.bytes));
    buffer_free(&log);
}

static void add_name(struct importer *importer, struct path_list *names, struct slice name)
{
    struct error ignored;

    import_allocated(importer, path_list_add(names, name.bytes, &ignored));
}

bool database_open(struct database *database, struct importer *importer, struct input *input)
{
    uint64_t expected_bytes = declared_bytes(input->rest),
             size_bytes = file_size_bytes(input->path);

    *database = (struct database){.importer = importer};
    if (input->is_plain && size_bytes % page_bytes_of(input->rest) == 0)
        connect_to(database, input->path);
    else
        connect_to_copy(database, input, &size_bytes);
    if (importer->failed)
        return false;
    database->is_cut = size_bytes < expected_bytes;
    disable_untrusted_features(database);

    struct path_list tables = {0};
    struct query names = prepare((struct query){database, "its list of tables"},
                                 "SELECT name FROM sqlite_master WHERE type = 'table' AND "
                                 "rootpage > 0 AND name NOT LIKE 'sqlite%'");

    while (query_next(&names))
        add_name(importer, &tables, query_bytes(&names, 0));
    database->tables = tables;
    if (database->is_cut)
        import_cut(importer);
    warn_of_log(importer);
    return !importer->failed;
}

void database_close(struct database *database)
{
    sqlite3_close(database->connection);
#ifdef _WIN32
    /* The copy is removed only now, as Windows can't remove a file that SQLite has open. */
    if (database->copy_path.size > 0)
        file_remove(buffer_text(&database->copy_path));
#endif
    buffer_free(&database->copy_path);
    path_list_free(&database->tables);
    interner_free(&database->read_columns);
    interner_free(&database->strings);
    map_free(&database->string_by_id);
    map_free(&database->name_by_id);
}

bool database_has(const struct database *database, const char *table)
{
    for (size_t i = 0; i < database->tables.paths.count; i++) {
        if (strcmp(database->tables.paths.items[i], table) == 0)
            return true;
    }
    return false;
}

static struct query query_about(struct database *database, const char *format, const char *table)
{
    char *text = sqlite3_mprintf(format, table);
    struct query query = prepare((struct query){database, table}, text);

    sqlite3_free(text);
    return query;
}

/* Lists a table's columns. table_info leaves generated columns out, so they are never run. */
static struct path_list list_columns(struct database *database, const char *table)
{
    struct path_list names = {0};

    if (!database_has(database, table))
        return names;
    for (struct query columns = query_about(database, "PRAGMA table_info(\"%w\")", table);
         query_next(&columns);)
        add_name(database->importer, &names, query_bytes(&columns, 1));
    return names;
}

static bool has_column(const struct path_list *names, struct slice column)
{
    for (size_t i = 0; i < names->paths.count; i++) {
        if (slice_is_any_case(slice_of(names->paths.items[i]), column))
            return true;
    }
    return false;
}

bool database_has_column(struct database *database, const char *table, const char *column)
{
    struct path_list names = list_columns(database, table);
    bool found = has_column(&names, slice_of(column));

    path_list_free(&names);
    return found;
}

/* Counts row by row, because count(*) can't be interrupted and fails in a truncated file. */
static int64_t count_rows(struct database *database, const char *table, int64_t most)
{
    struct query rows = query_about(database, "SELECT 1 FROM \"%w\" NOT INDEXED", table);
    int64_t count = 0;

    while (count < most && query_next(&rows))
        count++;
    query_end(&rows);
    return count;
}

/* Marks a column as read ("*" means the table itself). Returns false if it was marked already. */
static bool mark_as_read(struct database *database, const char *table, struct slice column)
{
    size_t earlier_count = database->read_columns.entries.count;
    char key[256];

    snprintf(key, sizeof key, "%.180s.%.*s", table, SLICE_SHOWN(column));
    for (char *next = key; *next; next++)
        *next = (char)tolower((unsigned char)*next);

    uint32_t id = interner_add(&database->read_columns, key, strlen(key));

    return import_allocated(database->importer, id) && id > earlier_count;
}

static void add_select(struct query *query, struct buffer *text, const char *table,
                       const char *columns)
{
    struct database *database = query->database;
    bool exists = database_has(database, table);
    struct path_list present = list_columns(database, table);
    const char *before = "SELECT ";

    for (struct slice rest = slice_of(columns); rest.size > 0; before = ", ") {
        struct slice names = slice_take_word(&rest);
        bool is_string = slice_skip(&names, "$"), is_arg = is_string || slice_skip(&names, "+");
        struct slice choices = names, found = {0};

        while (choices.size > 0 && found.size == 0) {
            struct slice name = slice_take_until(&choices, '|');

            found = has_column(&present, name) ? name : found;
        }
        query->arg_columns |= (uint64_t)(is_arg && found.size > 0) << query->column_count;
        query->string_columns |= (uint64_t)is_string << query->column_count++;
        mark_as_read(database, table, found);
        buffer_add_text(text, before);
        if (found.size > 0)
            buffer_printf(text, "\"%.*s\"", SLICE_SHOWN(found));
        else
            buffer_add_text(text, "NULL");
        names = slice_take_until(&names, '|');
        buffer_printf(text, " AS \"%.*s\"", SLICE_SHOWN(names));
    }
    path_list_free(&present);
    if (exists)
        buffer_printf(text, " FROM \"%s\"", table);
    else
        buffer_add_text(text, " FROM (SELECT 1 WHERE 0)");
    /* In a truncated file, reads only the intact rows. A sort that hit the cut would give none. */
    if (exists && database->is_cut)
        buffer_printf(text, " LIMIT %" PRId64, count_rows(database, table, INT64_MAX));
    mark_as_read(database, table, slice_of("*"));
}

struct query query_table(struct database *database, const char *table, const char *columns,
                         const char *tail)
{
    struct query query = {database, table};
    struct buffer text = {0};

    /* The subquery hides all other columns from `tail`, so it can't run a generated column. */
    buffer_add_text(&text, "SELECT * FROM (");
    add_select(&query, &text, table, columns);
    buffer_printf(&text, ") %s", tail);
    query = prepare(query, text.failed ? NULL : buffer_text(&text));
    buffer_free(&text);
    return query;
}

struct query query_join(struct database *database, const char *table, const char *columns,
                        const char *other, const char *other_columns, const char *key)
{
    struct query query = {database, table};
    struct buffer text = {0};

    buffer_add_text(&text, "SELECT a.*, b.* FROM (");
    add_select(&query, &text, table, columns);
    buffer_add_text(&text, ") AS a LEFT JOIN (SELECT * FROM (");
    add_select(&query, &text, other, other_columns);
    buffer_printf(&text, ") GROUP BY %s) AS b ON a.%s = b.%s", key, key, key);
    query = prepare(query, text.failed ? NULL : buffer_text(&text));
    buffer_free(&text);
    return query;
}

bool query_next(struct query *query)
{
    struct importer *importer = query->database->importer;
    int result =
        query->statement && importer_ok(importer) ? sqlite3_step(query->statement) : SQLITE_DONE;

    if (result == SQLITE_ROW) {
        if (++query->database->row_count % ROWS_PER_PROGRESS_STEP == 0)
            progress_advance(importer->progress, ROWS_PER_PROGRESS_STEP * BYTES_PER_ROW);
        return true;
    }
    if (result != SQLITE_DONE)
        fail(query->database, query->table);
    query_end(query);
    return false;
}

void query_end(struct query *query)
{
    sqlite3_finalize(query->statement);
    query->statement = NULL;
}

int64_t query_integer(const struct query *query, int column)
{
    int type = sqlite3_column_type(query->statement, column);
    int64_t value = VALUE_NULL;

    if (type == SQLITE_INTEGER || type == SQLITE_FLOAT)
        return sqlite3_column_int64(query->statement, column);
    if (type == SQLITE_TEXT)
        decimal_scaled(query_bytes(query, column), 0, &value);
    return value;
}

int64_t query_real(const struct query *query, int column)
{
    int type = sqlite3_column_type(query->statement, column);
    double value;

    if (type == SQLITE_INTEGER || type == SQLITE_FLOAT)
        return value_from_real(sqlite3_column_double(query->statement, column));
    return decimal_real(query_bytes(query, column), &value) ? value_from_real(value) : VALUE_NULL;
}

struct slice query_bytes(const struct query *query, int column)
{
    struct database *database = query->database;
    const char *bytes = (const char *)sqlite3_column_text(query->statement, column);

    if (!bytes) {
        import_allocated(database->importer, sqlite3_errcode(database->connection) != SQLITE_NOMEM);
        return slice_of("");
    }

    size_t size = (size_t)sqlite3_column_bytes(query->statement, column);

    /* Counts toward the work limit: a long default value is stored once but read for every row. */
    import_count_work(database->importer, size);
    return (struct slice){bytes, size};
}

uint32_t query_command_line(const struct query *query, int column)
{
    return import_command_line(query->database->importer,
                               sqlite3_column_type(query->statement, column) == SQLITE_INTEGER
                                   ? database_string(query->database, query_integer(query, column))
                                   : query_bytes(query, column));
}

uint32_t query_name(const struct query *query, int column)
{
    struct database *database = query->database;

    if (sqlite3_column_type(query->statement, column) != SQLITE_INTEGER)
        return import_name(database->importer, query_bytes(query, column));

    int64_t id = query_integer(query, column);
    uint32_t name = (uint32_t)map_get(&database->name_by_id, (uint64_t)id, 0);

    if (!name && (name = import_name(database->importer, database_string(database, id))))
        import_allocated(database->importer, map_put(&database->name_by_id, (uint64_t)id, 0, name));
    return name;
}

void query_integers(const struct query *query, int first, int64_t *values, int count)
{
    for (int i = 0; i < count; i++)
        values[i] = query_integer(query, first + i);
}

void query_add_arg(const struct query *query, int column, struct slice key)
{
    struct importer *importer = query->database->importer;
    int type = sqlite3_column_type(query->statement, column);
    struct arg arg = {.key = key};

    if (type == SQLITE_INTEGER && query->string_columns >> column & 1)
        arg = (struct arg){key, ARG_TEXT,
                           database_string(query->database, query_integer(query, column))};
    else if (type == SQLITE_INTEGER)
        arg = (struct arg){key, ARG_INTEGER, .integer = query_integer(query, column)};
    else if (type == SQLITE_FLOAT)
        arg = (struct arg){key, ARG_REAL, .real = sqlite3_column_double(query->statement, column)};
    else if (type != SQLITE_NULL)
        arg = (struct arg){key, ARG_TEXT, query_bytes(query, column)};
    if (type == SQLITE_BLOB) {
        importer->arg_text.size = 0;
        for (size_t i = 0; i < MIN(arg.text.size, MAX_ARG_SET_BYTES); i++)
            buffer_printf(&importer->arg_text, "%02x", (uint8_t)arg.text.bytes[i]);
        arg.text = slice_of(buffer_text(&importer->arg_text));
    }
    arg_list_add(&importer->args, &arg);
}

void query_add_args(const struct query *query)
{
    for (uint64_t rest = query->arg_columns; rest; rest &= rest - 1) {
        int column = __builtin_ctzll(rest);

        if (sqlite3_column_type(query->statement, column) == SQLITE_NULL)
            continue;

        const char *name = sqlite3_column_name(query->statement, column);

        if (import_allocated(query->database->importer, name))
            query_add_arg(query, column, slice_of(name));
    }
}

void database_load_strings(struct database *database, const char *table, const char *columns)
{
    for (struct query rows = query_table(database, table, columns, ""); query_next(&rows);) {
        struct slice text = query_bytes(&rows, 1);
        uint32_t string = interner_add(&database->strings, text.bytes, text.size);

        import_allocated(database->importer,
                         string && map_put(&database->string_by_id,
                                           (uint64_t)query_integer(&rows, 0), 0, string));
    }
}

struct slice database_string(const struct database *database, int64_t id)
{
    return import_interned(database->importer, &database->strings,
                           map_get(&database->string_by_id, (uint64_t)id, 0));
}

static void count_unread_columns(struct database *database, const char *table)
{
    struct path_list names = list_columns(database, table);

    for (size_t i = 0; i < names.paths.count; i++) {
        struct slice name = slice_of(names.paths.items[i]);

        /* nvprof's column _id_ only numbers the rows. */
        if (!slice_is(name, "_id_") && mark_as_read(database, table, name))
            import_omit_named(database->importer, "further columns", name);
    }
    path_list_free(&names);
}

static bool is_listed(const char *table, const char *const *patterns)
{
    while (*patterns && sqlite3_strglob(*patterns, table) != 0)
        patterns++;
    return *patterns != NULL;
}

void database_count_unread(struct database *database, const char *const *minor_tables)
{
    struct buffer what = {0};

    for (size_t i = 0; i < database->tables.paths.count; i++) {
        const char *table = database->tables.paths.items[i];

        /* These tables only give names to the numbers in other tables. */
        if (text_starts_with(table, "ENUM_") || text_starts_with(table, "sqlite_") ||
            count_rows(database, table, 1) == 0)
            continue;
        if (!mark_as_read(database, table, slice_of("*"))) {
            count_unread_columns(database, table);
        } else if (is_listed(table, minor_tables)) {
            import_omit_named(database->importer,
                              "tables of settings and of the profiler's own work", slice_of(table));
        } else {
            what.size = 0;
            buffer_printf(&what, "rows of %s", table);
            import_skip(database->importer, buffer_text(&what),
                        count_rows(database, table, INT64_MAX));
        }
    }
    buffer_free(&what);
}
