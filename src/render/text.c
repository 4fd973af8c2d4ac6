/*
 * Text for people: aligned columns with readable units, or a page for each row.
 *
 * A column's width is known only once its cells have been seen. So the first ROWS_FOR_WIDTHS rows
 * wait in memory and fix the widths, and later rows keep to those widths. Measuring every row would
 * align a long trace perfectly, but would hold the whole trace in memory.
 *
 * On a terminal, the columns of names shrink until a line fits.
 */
#include "render/printer.h"
#include "render/readable.h"

#define ELLIPSIS "..."

enum {
    ROWS_FOR_WIDTHS = 2000,
    /* One very long name must not push the columns of every other row out of sight. */
    WIDEST_PADDING = 80,
    WIDEST_LAST_COLUMN = 1000,
    NARROWEST_NAME = 10,
    LONGEST_FULL_FUNCTION = 40,
    PROSE_LINE = 120, /* prose wraps here if there is no terminal */
};

struct aligned_table {
    bool widths_are_final;
    struct buffer text;          /* the text of the cell being formatted */
    struct arena texts;          /* the memory of the texts in `waiting` */
    ARRAY(const char *) waiting; /* cells held until the widths are known, headings first */
    struct aligned_column {
        size_t width;
        bool is_numeric;
    } layout[];
};

static size_t margin_of(const struct printer *printer)
{
    return printer->title ? 2 : 0;
}

/* Moves table->text to the end of the waiting cells. */
static void keep_text(struct printer *printer, size_t column)
{
    struct aligned_table *table = printer->format_state;
    const char *text = arena_copy(&table->texts, buffer_text(&table->text), table->text.size);

    printer->failed |= table->text.failed || !text || !ARRAY_PUSH(&table->waiting, text);
    if (!printer->failed && !table->widths_are_final)
        table->layout[column].width = MAX(table->layout[column].width, readable_width(text));
    table->text.size = 0;
}

static void open_table(struct printer *printer)
{
    size_t count = printer->column_count;

    buffer_add_text(&printer->line, printer->table_count > 1 ? "\n" : "");
    if (printer->title)
        buffer_printf(&printer->line, "%s\n", printer->title);
    if (printer->is_one_row || printer->is_paged)
        return;

    struct aligned_table *table = calloc(1, sizeof *table + count * sizeof *table->layout);

    printer->format_state = table;
    printer->failed |= !table;
    for (size_t i = 0; table && i < count; i++) {
        enum column_style style = printer->columns[i].style;

        table->layout[i].is_numeric = style >= STYLE_COUNT && style <= STYLE_BYTES;
        readable_add_heading(&table->text, &printer->columns[i]);
        keep_text(printer, i);
    }
    for (size_t i = 0; table && printer->style.has_unit_row && i < count; i++) {
        readable_add_cell(&table->text, cell_text(printer->notations[i].unit), STYLE_PLAIN);
        keep_text(printer, i);
    }
}

static bool can_shrink(enum column_style style)
{
    return style == STYLE_NAME || style == STYLE_FUNCTION || style == STYLE_PATH ||
           style == STYLE_PROSE;
}

/*
 * The column with the highest score shrinks next. Function columns end up twice as wide as others.
 */
static size_t shrink_score(enum column_style style, size_t width)
{
    return !can_shrink(style) || width <= NARROWEST_NAME ? 0
           : style == STYLE_FUNCTION                     ? width
                                                         : 2 * width;
}

static void settle_widths(const struct printer *printer, struct aligned_table *table)
{
    size_t count = printer->column_count, total = margin_of(printer);
    size_t line = printer->screen_columns                            ? printer->screen_columns
                  : printer->columns[count - 1].style == STYLE_PROSE ? PROSE_LINE
                                                                     : SIZE_MAX;

    for (size_t i = 0; i < count; i++) {
        size_t widest = printer->style.widest_padding ? printer->style.widest_padding
                        : i + 1 < count               ? WIDEST_PADDING
                                                      : WIDEST_LAST_COLUMN;

        table->layout[i].width = MIN(table->layout[i].width, widest);
        if (printer->columns[i].style != STYLE_DEPTH)
            total += table->layout[i].width + (i > 0 ? COLUMN_GAP : 0);
    }
    for (; total > line; total--) {
        size_t best = 0, best_score = 0;

        for (size_t i = 0; i < count; i++) {
            size_t score = shrink_score(printer->columns[i].style, table->layout[i].width);

            if (score > best_score) {
                best = i;
                best_score = score;
            }
        }
        if (best_score == 0)
            return;
        table->layout[best].width--;
    }
}

/* Adds `text` with an ellipsis in place of what does not fit, and returns the width used. */
static size_t add_shortened(struct buffer *out, const char *text, size_t width,
                            enum column_style style)
{
    size_t full = readable_width(text), kept = width - strlen(ELLIPSIS), dropped = full - kept;

    /* Cut the start of a path or a C++ name, as its end says more. In a tree, keep the indent. */
    if (style == STYLE_PATH || (style == STYLE_FUNCTION && *text != ' ' && strstr(text, "::"))) {
        buffer_printf(out, ELLIPSIS "%s", text + readable_fit(text, &dropped));
        return strlen(ELLIPSIS) + full - dropped;
    }
    buffer_printf(out, "%.*s" ELLIPSIS, (int)readable_fit(text, &kept), text);
    return kept + strlen(ELLIPSIS);
}

static void add_line(struct printer *printer, const struct aligned_column *layout,
                     const char *const *texts)
{
    struct buffer *line = &printer->line;
    bool is_tabbed = printer->style.layout == LAYOUT_TABBED;
    size_t position = margin_of(printer);

    readable_add_repeated(line, ' ', position);
    for (size_t i = 0; i < printer->column_count; i++) {
        enum column_style style = printer->columns[i].style;
        size_t width = layout[i].width, used = readable_width(texts[i]);

        if (style == STYLE_DEPTH)
            continue;
        if (layout[i].is_numeric && !is_tabbed && used < width) {
            readable_add_repeated(line, ' ', width - used);
            used = width;
        }
        if (style == STYLE_PROSE)
            readable_add_wrapped(line, texts[i], width, position);
        else if (used > width && printer->screen_columns && can_shrink(style))
            used = add_shortened(line, texts[i], width, style);
        else
            buffer_add_text(line, texts[i]);
        if (is_tabbed || i + 1 < printer->column_count)
            readable_add_repeated(line, ' ',
                                  width - MIN(used, width) + (is_tabbed ? 0 : COLUMN_GAP));
        if (is_tabbed)
            buffer_add_text(line, "\t");
        position += width + COLUMN_GAP;
    }
    buffer_add_text(line, is_tabbed ? "\n\n" : "\n");
}

static void add_rule(struct printer *printer, const struct aligned_column *layout)
{
    for (size_t i = 0; i < printer->column_count; i++) {
        readable_add_repeated(&printer->line, ' ', i > 0 ? COLUMN_GAP : 0);
        readable_add_repeated(&printer->line, '-', layout[i].width);
    }
    buffer_add_text(&printer->line, "\n");
}

static void print_waiting(struct printer *printer, struct aligned_table *table)
{
    if (!table->widths_are_final)
        settle_widths(printer, table);
    for (size_t i = 0; !printer->failed && i < table->waiting.count; i += printer->column_count) {
        add_line(printer, table->layout, table->waiting.items + i);
        if (i == 0 && !table->widths_are_final && printer->style.layout == LAYOUT_RULED)
            add_rule(printer, table->layout);
        printer_flush(printer);
    }
    table->widths_are_final = true;
    table->waiting.count = 0;
    arena_free(&table->texts);
}

static void add_row(struct printer *printer, const struct cell *cells)
{
    struct aligned_table *table = printer->format_state;
    int64_t depth = 0;

    if (!table) {
        buffer_add_text(&printer->line, printer->row_count > 1 ? "\n" : "");
        page_add(printer, cells, margin_of(printer));
        return;
    }
    for (size_t i = 0; i < printer->column_count; i++) {
        enum column_style style = printer->columns[i].style;
        bool is_number = cells[i].type == CELL_INTEGER || cells[i].type == CELL_REAL;

        if (style == STYLE_DEPTH)
            depth = cells[i].integer;
        if (i + 1 == printer->column_count)
            readable_add_indent(&table->text, depth);
        if (!table->widths_are_final)
            table->layout[i].is_numeric |= is_number;
        if (is_number && printer->notations)
            printer_add_number(printer, &table->text, i, cells[i]);
        else
            readable_add_brief_cell(&table->text, cells[i], style,
                                    printer->screen_columns ? LONGEST_FULL_FUNCTION : SIZE_MAX);
        keep_text(printer, i);
    }
    if (printer->row_count % ROWS_FOR_WIDTHS == 0)
        print_waiting(printer, table);
}

static void close_table(struct printer *printer)
{
    struct aligned_table *table = printer->format_state;

    if (table) {
        print_waiting(printer, table);
        free(table->waiting.items);
        buffer_free(&table->text);
        free(table);
        printer->format_state = NULL;
    }
    if (printer->is_paged && printer->row_count == 0)
        buffer_printf(&printer->line, "%*sNone\n", (int)margin_of(printer), "");
    if (printer->row_count > printer->limit)
        buffer_printf(&printer->line, "  ... and %s more; -n 0 shows all\n",
                      text_count((int64_t)(printer->row_count - printer->limit)).text);
}

const struct table_format text_format = {.name = "table",
                                         .is_for_people = true,
                                         .open_table = open_table,
                                         .add_row = add_row,
                                         .close_table = close_table};
