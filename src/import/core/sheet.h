/* Reads CSV or aligned columns. The header is the first line that has the required columns. */
#ifndef KYMOPROF_IMPORT_CORE_SHEET_H
#define KYMOPROF_IMPORT_CORE_SHEET_H

#include "import/core/format.h"

enum {
    SHEET_MAX_WANTED = 32,
    SHEET_MAX_COLUMNS = 1 << 16,
};

/* The columns that a format wants. Names are matched in any case, and "a|b" matches a or b. */
struct sheet_layout {
    const char *const *names;
    size_t count, required; /* the first `required` of the `count` names are mandatory */
    const char *telling;    /* a further column that sheet_match requires; may be NULL */
    bool groups_digits;     /* the tool writes numbers as 1,234 */
    bool has_short_rows;    /* a row may end early if it has all the wanted columns */
    bool has_args;          /* the other columns become arguments, through sheet_add_args */
    bool (*is_metric)(struct slice name); /* picks further columns to read; may be NULL */
};

struct sheet_row {
    ARRAY(struct slice) cells;
    struct buffer text; /* the cells' text, without quotes */
};

struct sheet {
    struct importer *importer;
    struct input *input;
    const struct sheet_layout *layout;
    /* If set, this is called for each line that begins with "==", as NVIDIA's log lines do. */
    void (*remark)(struct sheet *sheet, struct slice line);

    struct sheet_row header, row;
    int places[SHEET_MAX_WANTED]; /* each wanted column's index in a row, or NO_COLUMN */
    ARRAY(int) further_places;    /* indexes of the columns that are neither wanted nor metrics */
    bool follows_header;          /* the row is the first after a header */

    const char *line;
    char separator;    /* the character between cells; 0 until the header is found */
    char decimal_mark; /* 0 until a number has shown which mark the file uses */
    bool saw_header, saw_any_header;
};

enum match sheet_match(struct slice head, const struct sheet_layout *layout);

/*
 * Reads the next row. Returns false at the end and on a failure. Before the first call, set
 * `importer`, `input`, `layout` and optionally `remark`, and zero the rest.
 */
bool sheet_next(struct sheet *sheet);
void sheet_close(struct sheet *sheet);
void sheet_row_free(struct sheet_row *row);

bool sheet_is_wanted(const struct sheet *sheet, size_t place);

/* Returns the trimmed cell. An absent cell, N/A and a dash all give empty text. */
struct slice sheet_cell_at(const struct sheet *sheet, int place);

static inline struct slice sheet_cell(const struct sheet *sheet, int wanted)
{
    return sheet_cell_at(sheet, sheet->places[wanted]);
}

/* Returns the cell's decimal mark, or 0 if it can't be told, as in 1,234 or 127.0.0.1. */
char sheet_proven_mark(struct slice cell);
/*
 * Returns a metric as value_from_real stores it. Text that is no number gives VALUE_NULL and a note
 * in the coverage. A number with an ambiguous decimal mark fails the input.
 */
int64_t sheet_metric(struct sheet *sheet, struct slice name, struct slice unit, struct slice text);
/* Adds the columns in `further_places` to `importer->args`, under their names in the header. */
void sheet_add_args(struct sheet *sheet);
/* Returns the number times 10^scale. Empty text gives VALUE_NULL; a non-number fails the input. */
int64_t sheet_scaled(struct sheet *sheet, struct slice text, int scale);

static inline int64_t sheet_integer(struct sheet *sheet, int wanted)
{
    return sheet_scaled(sheet, sheet_cell(sheet, wanted), 0);
}

#endif
