/* CSV. The viewer's web/src/ui/csv.ts quotes text by the same rules. */
#include <math.h>

#include "base/decimal.h"
#include "render/printer.h"

static char separator_of(const struct printer *printer)
{
    return (char)(printer->style.separator ? printer->style.separator : ',');
}

/* Leading spaces are skipped, because some spreadsheets trim a cell before they evaluate it. */
static bool looks_like_formula(const char *text)
{
    double number;

    text += strspn(text, " ");
    return *text && strchr("=+-@\t\r\n", *text) && !decimal_real(slice_of(text), &number);
}

/* Text that a spreadsheet would run as a formula gets a leading apostrophe. */
static void add_text(struct printer *printer, const char *text, bool is_quoted)
{
    struct buffer *line = &printer->line, printable = {0};

    is_quoted = is_quoted || strpbrk(text, "\"\r\n") || strchr(text, separator_of(printer));
    buffer_add_text(line, is_quoted ? "\"" : "");
    buffer_add_text(line, looks_like_formula(text) ? "'" : "");
    if (printer->is_on_terminal) {
        text_add_printable(&printable, text);
        text = buffer_text(&printable);
    }
    for (const char *quote; (quote = strchr(text, '"')); text = quote + 1)
        buffer_printf(line, "%.*s\"\"", (int)(quote - text), text);
    buffer_add_text(line, text);
    buffer_add_text(line, is_quoted ? "\"" : "");
    line->failed |= printable.failed;
    buffer_free(&printable);
}

/* `is_unit` marks a cell in the row of units, which QUOTE_TEXT leaves unquoted. */
static void add_cell(struct printer *printer, size_t column, struct cell cell, bool is_unit)
{
    const struct table_style *style = &printer->style;

    if (cell.type == CELL_REAL && isinf(cell.real))
        cell = cell_text(cell.real < 0 ? "-inf" : "inf");
    if (cell.type == CELL_NULL && (style->quoting == QUOTE_ALL || printer->column_count == 1)) {
        add_text(printer, "", true); /* write "", as CSV readers skip a blank line */
    } else if (cell.type == CELL_TEXT) {
        add_text(printer, cell.text,
                 style->quoting == QUOTE_ALL || (style->quoting == QUOTE_TEXT && !is_unit) ||
                     (style->quoting == QUOTE_EMPTY_TEXT && !*cell.text));
    } else if (cell.type != CELL_NULL) {
        buffer_add(&printer->line, "\"", style->quoting == QUOTE_ALL);
        printer_add_number(printer, &printer->line, column, cell);
        buffer_add(&printer->line, "\"", style->quoting == QUOTE_ALL);
    }
    buffer_add(&printer->line,
               column + 1 < printer->column_count ? &(char){separator_of(printer)} : "\n", 1);
}

static void open_table(struct printer *printer)
{
    buffer_add_text(&printer->line, printer->table_count > 1 ? "\n" : "");
    for (size_t i = 0; i < printer->column_count; i++)
        add_cell(printer, i, cell_text(printer->columns[i].name), false);
    for (size_t i = 0; printer->style.has_unit_row && i < printer->column_count; i++)
        add_cell(printer, i, cell_text(printer->notations[i].unit), true);
}

static void add_row(struct printer *printer, const struct cell *cells)
{
    for (size_t i = 0; i < printer->column_count; i++)
        add_cell(printer, i, cells[i], false);
}

const struct table_format csv_format = {
    .name = "csv", .open_table = open_table, .add_row = add_row};
