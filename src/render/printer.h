/*
 * The one printer of tables. A printer is a sink: it takes columns and rows, and writes them to a
 * stream in one of the formats. Rows are written as they arrive, so memory does not grow with a
 * table's length.
 *
 * To add a format, define a `struct table_format` in a file of its own and list it in printer.c.
 */
#ifndef KYMOPROF_RENDER_PRINTER_H
#define KYMOPROF_RENDER_PRINTER_H

#include <stdio.h>

#include "base/arena.h"
#include "base/text.h"
#include "query/row_sink.h"

struct printer;

/* Each function appends to printer->line, which the printer writes out after the call. */
struct table_format {
    const char *name;
    bool is_for_people; /* if set, commands limit the rows and leave out empty tables */
    void (*open_table)(struct printer *printer);
    void (*add_row)(struct printer *printer, const struct cell *cells);
    void (*close_table)(struct printer *printer); /* or NULL */
    void (*finish)(struct printer *printer);      /* after the last table; or NULL */
};

extern const struct table_format text_format, csv_format, json_format;

/* A format's layout and quoting. A zeroed style is kymoprof's; others imitate vendors' tools. */
struct table_style {
    enum {
        LAYOUT_PLAIN,
        LAYOUT_RULED,  /* dashes under the headings */
        LAYOUT_TABBED, /* a tab after each padded cell, and a blank line after each row */
    } layout;
    size_t widest_padding; /* the most that a text column is padded to; 0 for the default */
    char separator;        /* CSV's field separator; 0 for a comma */
    enum { QUOTE_EMPTY_TEXT, QUOTE_AS_NEEDED, QUOTE_TEXT, QUOTE_ALL } quoting;
    bool is_compact;   /* JSON gets no spaces, and even an empty table's ] is on a new line */
    bool has_unit_row; /* text and CSV get a row of units below the headings */
};

/* How the numbers of one column are written. A zeroed notation writes them unscaled. */
struct notation {
    const char *unit;
    double per_unit;                            /* values are divided by this */
    int decimals;                               /* ignored for integers if `per_unit` is 1 */
    struct short_text (*to_text)(double value); /* if set, used instead of the fields above */
};

struct printer {
    struct row_sink sink;
    FILE *out;
    const struct table_format *format;

    /* The caller may set these before a table begins. */
    struct table_style style;
    const struct notation *notations; /* one for each column; NULL to follow the columns' styles */
    const char *key;                  /* the table's name in JSON, if several tables are printed */
    const char *title;                /* or NULL */
    size_t limit;                     /* the most rows to print */
    bool is_one_row, is_paged, hides_if_empty;

    /* The rest is for the printer and its format. */
    struct arena arena;
    struct column *columns;
    size_t column_count;
    size_t row_count;      /* includes the rows beyond the limit */
    size_t table_count;    /* includes the open table */
    size_t screen_columns; /* 0 unless `out` is a terminal */
    bool is_on_terminal, is_open, failed;
    struct buffer line;
    void *format_state;
};

/* Enumerate the formats that --format accepts. Both return NULL after the last. */
const struct table_format *format_at(int index);
const char *format_name_at(int index);

void printer_init(struct printer *printer, FILE *out, const struct table_format *format);
void printer_end_table(struct printer *printer);
/* Ends the output and frees the printer. Returns `ok`, or false if memory ran out. */
bool printer_finish(struct printer *printer, bool ok, struct error *err);

/* For formats: writes printer->line to the stream and empties it. */
void printer_flush(struct printer *printer);
/* For formats: appends a number to `out`, in its column's notation, or unrounded if it has none. */
void printer_add_number(const struct printer *printer, struct buffer *out, size_t column,
                        struct cell cell);

/*
 * For formats: adds a row as a page, with a labelled line for each column that has a value. If
 * `is_paged` is set, the first cell is the page's title.
 */
void page_add(struct printer *printer, const struct cell *cells, size_t margin);

#endif
