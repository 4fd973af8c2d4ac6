/* A row sink receives a table of results, row by row. */
#ifndef KYMOPROF_QUERY_ROW_SINK_H
#define KYMOPROF_QUERY_ROW_SINK_H

#include <stddef.h>

#include "report/format/args.h"
#include "report/format/schema.h"

/* How a column is shown to a person. Programs get plain values. */
enum column_style {
    STYLE_PLAIN,
    STYLE_COUNT,
    STYLE_MEASURE,  /* a real number, shown to three significant digits */
    STYLE_DURATION, /* its name ends in _ns */
    STYLE_INSTANT,  /* its name ends in _ns; shown to the microsecond */
    STYLE_PERCENT,  /* its name ends in _percent */
    STYLE_BYTES,    /* its name ends in _bytes, or in _weight */
    STYLE_NAME,     /* may be shortened to fit */
    STYLE_FUNCTION, /* shortened by dropping C++ parameters and templates first */
    STYLE_PATH,     /* shortened by dropping the start of the path */
    STYLE_PROSE,    /* may be wrapped; only for the last column, or on a page */
    STYLE_DEPTH,    /* shown as the indentation of the last column */
    STYLE_DRAWING,  /* lines of text to print as they are; only on a page */
};

struct column {
    const char *name;
    enum column_style style;
    const char *section; /* on a page, the heading above this column; a static string or NULL */
};

struct cell {
    enum {
        CELL_NULL,
        CELL_INTEGER,
        CELL_REAL,
        CELL_TEXT,
    } type;
    union {
        int64_t integer;
        double real;
        const char *text;
    };
};

struct identity;

/* Columns and cells are valid only during the call. */
struct row_sink {
    void (*begin)(struct row_sink *sink, const struct column *columns, size_t count);
    void (*row)(struct row_sink *sink, const struct cell *cells);
    void (*identify)(struct row_sink *sink, const struct identity *identity); /* or NULL */
};

static inline struct cell cell_integer(int64_t value)
{
    return (struct cell){.type = value == VALUE_NULL ? CELL_NULL : CELL_INTEGER, .integer = value};
}

/* For values in which 0 or less means "unknown". Those become a NULL cell. */
static inline struct cell cell_positive(int64_t value)
{
    return cell_integer(value > 0 ? value : VALUE_NULL);
}

static inline struct cell cell_real(double value)
{
    return (struct cell){.type = CELL_REAL, .real = value};
}

static inline struct cell cell_text(const char *text)
{
    return (struct cell){.type = text ? CELL_TEXT : CELL_NULL, .text = text};
}

static inline struct cell cell_of_arg(const struct arg *arg)
{
    if (arg->type == ARG_INTEGER)
        return (struct cell){.type = CELL_INTEGER, .integer = arg->integer};
    if (arg->type == ARG_REAL)
        return cell_real(arg->real);
    return cell_text(arg->type == ARG_TEXT ? arg->text.bytes : NULL);
}

static inline struct cell cell_percent(int64_t part, int64_t whole)
{
    return whole > 0 ? cell_real(100.0 * (double)part / (double)whole) : cell_text(NULL);
}

/* Bytes per second. */
static inline struct cell cell_rate(int64_t bytes, int64_t duration_ns)
{
    double rate = bytes >= 0 && duration_ns > 0 ? 1e9 * (double)bytes / (double)duration_ns : -1;

    return cell_integer(rate >= 0 && rate < 1e18 ? (int64_t)rate : VALUE_NULL);
}

/* Returns a NULL cell unless `measured`, so that a missing value never reads as zero. */
static inline struct cell cell_if(bool measured, struct cell cell)
{
    return measured ? cell : cell_text(NULL);
}

#endif
