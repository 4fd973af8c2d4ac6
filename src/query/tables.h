/* The tables that users see, as views of the stored ones. Names and order are a public contract. */
#ifndef KYMOPROF_QUERY_TABLES_H
#define KYMOPROF_QUERY_TABLES_H

#include "base/buffer.h"
#include "query/row_sink.h"
#include "report/read/reader.h"

/* How a column comes from its underlying value. */
enum derivation {
    AS_SOURCE, /* the source's number; uses no stored value */
    AS_INTEGER,
    AS_ID, /* an integer, with 0 shown as NULL */
    AS_REAL,
    AS_NAME,
    AS_DATE,
    AS_GAP_CAUSE,
    AS_THREAD_PID,
    AS_THREAD_TID,
    AS_THREAD_PROCESS,
    AS_PROCESS_PID,
    AS_ARG_NUMBER,
    AS_ARG_KEY,
    AS_ARG_TEXT,
    AS_STACK_FUNCTION,
    AS_STACK_MODULE,
    AS_STACK_TEXT,
};

/* Leaves room for every stored column, plus the derived columns. */
enum { MAX_PUBLIC_COLUMNS = MAX_COLUMNS + 8 };

struct public_column {
    const char *name;
    enum derivation derivation;
    int value; /* a column of the stored table, or one of the constants below */
};

/* Values that rows.c computes. The SOURCE_ and PROCESS_ ones replace hidden stored columns. */
enum { SOURCE_COMPLETE = SOURCE_DEFECT, SOURCE_CLOCK_METHOD };
enum { PROCESS_ID = PROCESS_SAME_AS };
enum {
    FRAME_STACK,
    FRAME_DEPTH,
    FRAME_FUNCTION,
    FRAME_MODULE,
    FRAME_FILE,
    FRAME_LINE,
    FRAME_INLINED,
    FRAME_PARENT,
};
/* ARG_ROW_PLACE packs the set's stored id (high 32 bits) and an offset in the set (low 32 bits). */
enum { ARG_ROW_SET, ARG_ROW_PLACE };

struct public_table {
    const char *name;
    enum table stored;
    const struct public_column *columns;
    int column_count;
    const char *leading_names; /* see the top of tables.c; NULL if `columns` is spelt out */
    bool is_tree; /* one row per node of the stack tree, rather than per frame of each stack */
};

/* The array ends with a table whose name is NULL. */
const struct public_table *public_tables(void);

/* Converts a mask of public columns to the mask of underlying values that they are made from. */
uint32_t public_table_values(const struct public_table *table, uint64_t columns);
/* "INTEGER", "REAL", "NUMERIC" or "TEXT". */
const char *public_column_type(const struct public_column *column);
/* A text cell may point into `scratch`. */
struct cell public_column_cell(const struct public_column *column, struct report *report,
                               size_t source, int64_t value, struct buffer *scratch);

#endif
