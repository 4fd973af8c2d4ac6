/*
 * A sink that shows one of our tables as a vendor's tool would. It picks and renames the columns,
 * gives their numbers the vendor's units, and passes the rows to a printer.
 */
#ifndef KYMOPROF_COMPAT_COMMON_VENDOR_TABLE_H
#define KYMOPROF_COMPAT_COMMON_VENDOR_TABLE_H

#include "render/printer.h"
#include "report/read/reader.h"

enum field_kind {
    FIELD_PLAIN,
    FIELD_FUNCTION, /* a name that is demangled, and indented by the STYLE_DEPTH column */
    FIELD_SECTION,  /* the text format shows it only in the rows where it changes */
    FIELD_PERCENT,
    FIELD_TIME, /* arrives in nanoseconds */
    FIELD_SIZE, /* arrives in bytes */
    FIELD_RATE, /* arrives in bytes a second */
    FIELD_KIND_COUNT,
};

/* One column of the vendor's table. */
struct field {
    const char *heading; /* NULL ends a list */
    const char *column;  /* the name of our column that fills it; NULL leaves it empty */
    enum field_kind kind;
    const char *unit; /* if not NULL, overrides the unit in the style's `notations` */
};

#define FIELDS(...) ((const struct field[]){__VA_ARGS__, {0}})

struct vendor_style {
    const struct table_format *format;
    struct table_style punctuation;
    bool has_units_in_headings;
    struct notation notations[FIELD_KIND_COUNT];
};

struct vendor_table {
    struct row_sink sink;
    /* The caller may set `title` and `limit` before the first row. */
    const char *title; /* printed as it is, before the first row of the text format */
    size_t limit;      /* later rows are dropped without a notice */
    size_t row_count;

    struct printer printer;
    const struct field *fields;
    struct field_state *states;
    struct cell *cells; /* the output row being built */
    int depth_column;
    struct buffer section; /* the text of the previous row's FIELD_SECTION cell */
};

/* In the text format, a table without rows prints nothing, not even its headings. */
void vendor_table_begin(struct vendor_table *table, FILE *out, const struct vendor_style *style,
                        const struct field *fields);
/* Adds a query's rows. Several queries may go into one table. */
bool vendor_table_add_query(struct vendor_table *table, struct report *report, const char *query,
                            struct error *err);
/* Adds a row of statistics for each group of a query's values. Warnings call the table `name`. */
bool vendor_table_add_distribution(struct vendor_table *table, struct report *report,
                                   const char *name, const char *query, struct error *err);
/* Frees the table. Returns `ok`, or false if memory ran out. */
bool vendor_table_end(struct vendor_table *table, bool ok, struct error *err);

/* An empty `begin`, for a sink that already knows its query's columns. */
static inline void sink_ignore_columns(struct row_sink *sink, const struct column *columns,
                                       size_t count)
{
    (void)sink, (void)columns, (void)count;
}

/* Adds text to a query as an SQL string literal. */
void query_add_literal(struct buffer *query, const char *text, size_t size);

#endif
