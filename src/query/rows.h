/* Steps through the rows of a public table. */
#ifndef KYMOPROF_QUERY_ROWS_H
#define KYMOPROF_QUERY_ROWS_H

#include "query/tables.h"
#include "report/read/scan.h"

/* Limits that a reader can apply without looking at every row. Rows outside them are skipped. */
struct row_limits {
    int64_t from_ns, to_ns; /* inclusive bounds on a row's time or start */
    int64_t id;             /* the only stack or set of arguments to read; VALUE_NULL for all */
};

#define NO_ROW_LIMITS ((struct row_limits){INT64_MIN, INT64_MAX, VALUE_NULL})

struct rows {
    /* The current row. */
    size_t source;
    int64_t id; /* the rowid; a row has the same one whatever `limits` is */
    int64_t values[MAX_COLUMNS];

    const struct public_table *table;
    struct row_limits limits;
    struct scan scan;
    size_t position;
    size_t arg_offset; /* where the next argument of the current set starts */
    /* For `frames`, the next node outwards; for `stacks`, the current node. */
    uint32_t node;
};

/* `columns` has a bit for each public column whose value is needed. */
void rows_begin(struct rows *rows, struct report *report, const struct public_table *table,
                uint64_t columns, struct row_limits limits);
/* Returns false at the end, and on a failure, which report_check then describes. */
bool rows_next(struct rows *rows);
void rows_end(struct rows *rows);

static inline struct cell rows_cell(const struct rows *rows, const struct public_column *column,
                                    struct buffer *scratch)
{
    return public_column_cell(column, rows->scan.report, rows->source,
                              column->value == NO_COLUMN ? 0 : rows->values[column->value],
                              scratch);
}

#endif
