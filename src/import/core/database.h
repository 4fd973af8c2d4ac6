/*
 * Reads someone else's SQLite file. It is never written or locked, and nothing in it is run: no
 * view, trigger, virtual table or generated column.
 */
#ifndef KYMOPROF_IMPORT_CORE_DATABASE_H
#define KYMOPROF_IMPORT_CORE_DATABASE_H

#include <sqlite3.h>

#include "base/interner.h"
#include "base/map.h"
#include "import/core/importer.h"

struct database {
    struct importer *importer;
    sqlite3 *connection;
    struct buffer copy_path; /* the path of our temporary copy, if the file needed one */
    bool is_cut;
    uint64_t row_count;
    struct path_list tables;
    struct interner read_columns; /* the columns read so far, as lower-case "table.column" */

    /* The file's table of strings. A string reaches the report only if a row uses it. */
    struct interner strings;
    struct map string_by_id, name_by_id;
};

bool database_is_in(struct slice head);
/* A failure here or in a query fails the import. Call database_close even after a failure. */
bool database_open(struct database *database, struct importer *importer, struct input *input);
void database_close(struct database *database);

bool database_has(const struct database *database, const char *table);
bool database_has_column(struct database *database, const char *table, const char *column);
/*
 * Reports the rows of unread tables through import_skip. Unread columns, and tables that match a
 * GLOB pattern in the NULL-terminated `minor_tables`, go through import_omit_named instead.
 */
void database_count_unread(struct database *database, const char *const *minor_tables);

void database_load_strings(struct database *database, const char *table, const char *columns);
struct slice database_string(const struct database *database, int64_t id);

struct query {
    struct database *database;
    const char *table;
    sqlite3_stmt *statement; /* NULL once the query has ended */
    /* Masks of the columns for query_add_args, and of those among them that hold string ids. */
    uint64_t arg_columns, string_columns;
    int column_count;
};

/*
 * Selects `columns`, separated by spaces, where "a|b" means a or b. An absent column reads as NULL,
 * and an absent table has no rows. `tail` is trusted SQL that follows the FROM clause. "+name"
 * marks a column for query_add_args. "$name" does too, for a column of string ids.
 */
struct query query_table(struct database *database, const char *table, const char *columns,
                         const char *tail);
/* Left-joins `table` with `other` on `key`. At most one row of `other` is used for each key. */
struct query query_join(struct database *database, const char *table, const char *columns,
                        const char *other, const char *other_columns, const char *key);
/* Moves to the next row. At the end or on a failure, ends the query and returns false. */
bool query_next(struct query *query);
/* Ends a query before its last row. */
void query_end(struct query *query);

/* Returns VALUE_NULL unless the column holds a number, or a number as text. */
int64_t query_integer(const struct query *query, int column);
/* Returns the column's number, encoded with value_from_real, or VALUE_NULL. */
int64_t query_real(const struct query *query, int column);
/* Returns text or a blob, which is valid until the next row. */
struct slice query_bytes(const struct query *query, int column);
/* Like import_name, for a column that holds either text or an id in the file's table of strings. */
uint32_t query_name(const struct query *query, int column);
/* Like query_name, but removes secrets as import_command_line does. */
uint32_t query_command_line(const struct query *query, int column);
/* Adds the row's "+name" and "$name" columns to `importer->args`, skipping NULLs. */
void query_add_args(const struct query *query);
/* Adds one value to `importer->args`, with the type that it has in the file. */
void query_add_arg(const struct query *query, int column, struct slice key);
/* Reads `count` integers, from column `first` on. */
void query_integers(const struct query *query, int first, int64_t *values, int count);

#endif
