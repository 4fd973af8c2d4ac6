#include "query/sql/query.h"

#include <stdlib.h>

#include "base/text.h"
#include "query/sql/virtual_table.h"
#include "query/tables.h"

#define NO_SUCH_TABLE "no such table: "
#define NO_SUCH_COLUMN "no such column: "

enum { STEPS_BETWEEN_CHECKS = 1000 };

/* Extracts the missing name from SQLite's message. Newer versions quote it and add a hint. */
static void add_missing_name(struct buffer *name, const char *message)
{
    const char *start = strchr(message, ':') + 2;
    const char *end = *start == '"' ? strstr(start, "\" - ") : NULL;

    if (end)
        buffer_add(name, start + 1, (size_t)(end - start - 1));
    else
        buffer_add_text(name, start);
}

static bool is_double_quoted(const char *text, const char *name)
{
    for (const char *quote = strchr(text, '"'); quote; quote = strchr(quote + 1, '"')) {
        if (text_starts_with(quote + 1, name) && quote[1 + strlen(name)] == '"')
            return true;
    }
    return false;
}

static void suggest_name(const char *name, bool is_table, struct error *err)
{
    const char *dot = strrchr(name, '.');
    struct suggestion suggestion = {.typed = dot ? dot + 1 : name};

    for (const struct public_table *table = public_tables(); table->name; table++) {
        if (is_table)
            suggestion_offer(&suggestion, table->name);
        for (int i = 0; !is_table && i < table->column_count; i++)
            suggestion_offer(&suggestion, table->columns[i].name);
    }
    if (suggestion.best && suggestion.distance > 0)
        error_append(err, "; did you mean %s?", suggestion.best);
    else
        error_append(err, ".");
}

static bool explain(sqlite3 *database, const char *text, struct error *err)
{
    const char *message = sqlite3_errmsg(database);
    bool lacks_table = text_starts_with(message, NO_SUCH_TABLE);
    struct buffer name = {0};

    error_set(err, "the query failed: %s", message);
    if (sqlite3_errcode(database) == SQLITE_NOMEM && sqlite3_hard_heap_limit64(-1) > 0)
        return error_append(err,
                            "; select a shorter span, or use `kymoprof sql`, which has no limit");
    if (sqlite3_errcode(database) == SQLITE_NOMEM)
        err->kind = ERROR_NO_MEMORY;
    if (!lacks_table && !text_starts_with(message, NO_SUCH_COLUMN))
        return false;
    add_missing_name(&name, message);
    error_set(err, "the query failed: %s%s", lacks_table ? NO_SUCH_TABLE : NO_SUCH_COLUMN,
              buffer_text(&name));
    suggest_name(buffer_text(&name), lacks_table, err);
    if (!lacks_table && is_double_quoted(text, buffer_text(&name)))
        error_append(err, " Double quotes name a column; for text, write '%s'.",
                     buffer_text(&name));
    buffer_free(&name);
    return error_append(err, " `kymoprof help sql` lists the tables and their columns");
}

static sqlite3_stmt *prepare(sqlite3 *database, const char *text, struct error *err)
{
    sqlite3_stmt *statement = NULL, *second = NULL;
    const char *rest;

    if (sqlite3_prepare_v2(database, text, -1, &statement, &rest) != SQLITE_OK ||
        sqlite3_prepare_v2(database, rest, -1, &second, NULL) != SQLITE_OK)
        explain(database, text, err);
    else if (!statement || second)
        error_set(err, "give exactly one SQL statement, such as 'SELECT * FROM sources'");
    else if (!sqlite3_stmt_readonly(statement) || sqlite3_column_count(statement) == 0)
        error_set(err, "a report can only be read; give a SELECT statement");
    else
        return statement;
    sqlite3_finalize(statement);
    sqlite3_finalize(second);
    return NULL;
}

static struct cell cell_of(sqlite3_stmt *statement, int column)
{
    switch (sqlite3_column_type(statement, column)) {
    case SQLITE_INTEGER:
        return (struct cell){.type = CELL_INTEGER,
                             .integer = sqlite3_column_int64(statement, column)};
    case SQLITE_FLOAT:
        return cell_real(sqlite3_column_double(statement, column));
    default:
        return cell_text((const char *)sqlite3_column_text(statement, column));
    }
}

static bool run(sqlite3_stmt *statement, struct row_sink *sink, const bool *has_enough,
                struct error *err)
{
    /* Step before reading the columns, as the first step can fail or recompile the statement. */
    int result = sqlite3_step(statement), count = sqlite3_column_count(statement);
    struct column *columns = calloc((size_t)count, sizeof *columns);
    struct cell *cells = calloc((size_t)count, sizeof *cells);
    bool ok = columns && cells;

    for (int i = 0; ok && i < count; i++) {
        columns[i].name = sqlite3_column_name(statement, i);
        ok = columns[i].name != NULL;
    }
    if (ok && (result == SQLITE_ROW || result == SQLITE_DONE))
        sink->begin(sink, columns, (size_t)count);
    for (; ok && result == SQLITE_ROW;
         result = has_enough && *has_enough ? SQLITE_DONE : sqlite3_step(statement)) {
        for (int i = 0; i < count; i++)
            cells[i] = cell_of(statement, i);
        /* sqlite3_column_text may have run out of memory. */
        if ((ok = sqlite3_errcode(sqlite3_db_handle(statement)) != SQLITE_NOMEM))
            sink->row(sink, cells);
    }
    free(columns);
    free(cells);
    return ok ? result == SQLITE_DONE ||
                    explain(sqlite3_db_handle(statement), sqlite3_sql(statement), err)
              : error_no_memory(err);
}

/* Denies the pragmas that would change the whole process, and so outlast their query. */
static int authorize(void *unused, int action, const char *name, const char *value,
                     const char *database, const char *trigger)
{
    (void)unused, (void)database, (void)trigger;
    return action == SQLITE_PRAGMA && value &&
                   (sqlite3_strlike("%heap_limit", name, 0) == 0 ||
                    sqlite3_strlike("%directory", name, 0) == 0)
               ? SQLITE_DENY
               : SQLITE_OK;
}

static int is_cancelled(void *report)
{
    return !report_goes_on(report);
}

void sql_limit_memory(int64_t size_bytes)
{
    sqlite3_hard_heap_limit64(size_bytes);
}

bool sql_query(struct report *report, const char *text, struct row_sink *sink,
               struct sql_limits limits, struct error *err)
{
    struct virtual_scope scope = {report, {limits.from_ns, limits.to_ns, VALUE_NULL}};
    sqlite3 *database = NULL;
    sqlite3_stmt *statement = NULL;
    int result =
        sqlite3_open_v2(":memory:", &database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);

    result = result == SQLITE_OK ? virtual_tables_create(database, &scope) : result;
    if (result != SQLITE_OK) {
        error_set_kind(err, result == SQLITE_NOMEM ? ERROR_NO_MEMORY : ERROR_OTHER,
                       "cannot prepare the tables: %s", sqlite3_errstr(result));
    } else {
        /* Without this, SQLite silently reads a misspelt "column" as a string. */
        sqlite3_db_config(database, SQLITE_DBCONFIG_DQS_DML, 0, NULL);
        sqlite3_limit(database, SQLITE_LIMIT_ATTACHED, 0);
        sqlite3_set_authorizer(database, authorize, NULL);
        sqlite3_progress_handler(database, STEPS_BETWEEN_CHECKS, is_cancelled, report);
        statement = prepare(database, text, err);
    }

    bool ok = statement && run(statement, sink, limits.has_enough, err);

    ok = report_check(report, err) && ok;
    sqlite3_finalize(statement);
    sqlite3_close(database);
    return ok;
}
