/* Fills the tables of an SQLite database, one at a time. */
#ifndef KYMOPROF_EXPORT_SQLITE_ROWS_H
#define KYMOPROF_EXPORT_SQLITE_ROWS_H

#include <sqlite3.h>

#include "base/buffer.h"
#include "query/tables.h"

/* After a failure, either `text` has run out of memory or sqlite3_errmsg has the cause. */
struct sqlite_rows {
    sqlite3 *database;
    sqlite3_stmt *insert;
    struct buffer text;
    /* The next row's texts. Keeping them here saves SQLite an allocation for each. */
    struct buffer texts[MAX_PUBLIC_COLUMNS];
};

bool sqlite_rows_run(struct sqlite_rows *out, const char *statements);
/* Call sqlite_rows_end even after a failure. */
bool sqlite_rows_begin(struct sqlite_rows *out, const char *table, int column_count);
/* Sets a column of the next row, counting from 0. */
bool sqlite_rows_set(struct sqlite_rows *out, int column, struct cell cell);
/* Adds a row of these cells. If `cells` is NULL, uses the cells from sqlite_rows_set. */
bool sqlite_rows_add(struct sqlite_rows *out, const struct cell *cells);
/* Ends the table that sqlite_rows_begin began, and returns `ok`. */
bool sqlite_rows_end(struct sqlite_rows *out, bool ok);

/* An SQL expression that gives the text of the stack `stored.stack_id`. */
#define STACK_TEXT_OF_STORED                                                                       \
    "(SELECT group_concat(text, '') FROM (SELECT substr(text, 1, text_length) AS text"             \
    " FROM stack_parts JOIN stack_chains USING (chain)"                                            \
    " WHERE stack_id = stored.stack_id ORDER BY level))"

/* Makes the views `frames` and `stacks`, and the tables that they and STACK_TEXT_OF_STORED read. */
bool sqlite_add_stacks(struct sqlite_rows *out, struct report *report);

#endif
