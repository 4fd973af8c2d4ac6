/* Prints one row as a page, with a labelled line for each column. */
#include "render/printer.h"

#include "render/readable.h"

enum { INDENT = 2, NARROWEST_PROSE = 30, WIDEST_LINE = 100 };

static const char *label_of(const struct column *column, struct buffer *text)
{
    text->size = 0;
    readable_add_heading(text, column);
    for (size_t i = 0; i < text->size; i++)
        text->bytes[i] = (char)(text->bytes[i] == '_' ? ' ' : text->bytes[i]);
    return buffer_text(text);
}

static const char *value_of(const struct column *column, struct cell cell, struct buffer *text)
{
    text->size = 0;
    if (column->style == STYLE_MEASURE && cell.type == CELL_REAL && cell.real >= 1e6 &&
        cell.real < 1e21)
        buffer_add_text(text, text_magnitude(cell.real).text);
    else
        readable_add_cell(text, cell, column->style);
    return buffer_text(text);
}

static void add_drawing(struct buffer *out, const char *text, size_t margin)
{
    for (size_t size; *text; text += size + (text[size] == '\n')) {
        size = strcspn(text, "\n");
        buffer_printf(out, "%*s%.*s\n", (int)margin, "", (int)size, text);
    }
}

void page_add(struct printer *printer, const struct cell *cells, size_t margin)
{
    const struct column *columns = printer->columns;
    const char *section = NULL;
    struct buffer *out = &printer->line, text = {0};
    bool has_title = printer->is_paged;
    size_t count = printer->column_count, screen = printer->screen_columns;
    size_t line = screen ? MIN(screen, WIDEST_LINE) : WIDEST_LINE, indent;
    size_t values = 0; /* the screen column at which the values begin */

    if (has_title) {
        readable_add_repeated(out, ' ', margin);
        readable_add_brief_cell(out, cells[0], columns[0].style,
                                screen ? screen - MIN(margin, screen) : SIZE_MAX);
        buffer_add_text(out, "\n");
    }
    indent = margin += has_title ? INDENT : 0;
    for (size_t i = has_title; i < count; i++) {
        indent = columns[i].section ? margin + INDENT : indent;
        if (cells[i].type != CELL_NULL)
            values =
                MAX(values, indent + readable_width(label_of(&columns[i], &text)) + COLUMN_GAP);
    }
    indent = margin;
    for (size_t i = has_title; i < count; i++) {
        section = columns[i].section ? columns[i].section : section;
        if (cells[i].type == CELL_NULL)
            continue;
        if (section) {
            buffer_printf(out, "%*s%s\n", (int)margin, "", section);
            indent = margin + INDENT;
            section = NULL;
        }
        if (columns[i].style == STYLE_DRAWING) {
            add_drawing(out, cells[i].text, indent);
            continue;
        }
        buffer_printf(out, "%*s%-*s", (int)indent, "", (int)(values - indent),
                      label_of(&columns[i], &text));
        if (columns[i].style == STYLE_PROSE)
            readable_add_wrapped(out, value_of(&columns[i], cells[i], &text),
                                 MAX(line, values + NARROWEST_PROSE) - values, values);
        else
            buffer_add_text(out, value_of(&columns[i], cells[i], &text));
        buffer_add_text(out, "\n");
    }
    out->failed |= text.failed;
    buffer_free(&text);
}
