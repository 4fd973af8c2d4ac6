#include "import/core/sheet.h"

#include "base/text.h"

enum {
    /* As a separator, this stands for a run of two or more spaces. */
    ALIGNED = ' ',
    MAX_LINES_IN_ROW = 1000,
};

static const char separators[] = {',', ';', '\t', '|', ALIGNED};

void sheet_row_free(struct sheet_row *row)
{
    free(row->cells.items);
    buffer_free(&row->text);
}

/* Copies the text after an opening quote. Returns false if the closing quote is missing. */
static bool take_quoted(struct slice *rest, struct buffer *out)
{
    for (;; buffer_add(out, "\"", 1)) {
        size_t size = rest->size;
        struct slice piece = slice_take_until(rest, '"');

        buffer_add(out, piece.bytes, piece.size);
        if (piece.size == size)
            return false;
        if (!slice_skip(rest, "\""))
            return true;
    }
}

/*
 * Splits a line into cells, and returns false if a quote is left open. With ALIGNED, there are at
 * most `aligned_cells` cells, and the last one takes the rest of the line.
 */
static bool split(struct sheet_row *row, struct slice rest, char separator, size_t aligned_cells,
                  bool is_in_quote)
{
    const char mark[] = {separator, separator == ALIGNED ? ALIGNED : 0, 0};
    bool is_closed = true, has_more = true;

    row->cells.count = row->text.size = 0;
    /* With this much room the buffer never moves, so the cells can point into it. */
    if (!buffer_reserve(&row->text, rest.size + 1))
        return true;
    for (; has_more && row->cells.count <= SHEET_MAX_COLUMNS; is_in_quote = false) {
        size_t start = row->text.size;

        while (!is_in_quote && slice_skip(&rest, " "))
            continue;
        if (is_in_quote || (separator != ALIGNED && slice_skip(&rest, "\"")))
            is_closed = take_quoted(&rest, &row->text);

        bool is_last = separator == ALIGNED && row->cells.count + 1 == aligned_cells;
        size_t size = is_last ? SLICE_NOT_FOUND : slice_find(rest, mark);
        struct slice plain = slice_before(rest, size);

        buffer_add(&row->text, plain.bytes, plain.size);
        row->text.failed |= !ARRAY_PUSH(
            &row->cells,
            slice_trim((struct slice){row->text.bytes + start, row->text.size - start}));
        has_more = size != SLICE_NOT_FOUND && !row->text.failed;
        rest = slice_from(rest, plain.size + 1);
    }
    return is_closed;
}

static int find_column(const struct sheet_row *header, const char *names)
{
    for (struct slice rest = slice_of(names); rest.size > 0;) {
        struct slice name = slice_take_until(&rest, '|');

        for (size_t place = 0; place < header->cells.count; place++) {
            if (slice_is_any_case(header->cells.items[place], name))
                return (int)place;
        }
    }
    return NO_COLUMN;
}

static bool has_required(const struct sheet_row *row, const struct sheet_layout *layout)
{
    for (size_t i = 0; i < layout->required; i++) {
        if (find_column(row, layout->names[i]) == NO_COLUMN)
            return false;
    }
    return true;
}

/* Returns the separator that makes this line a header, or 0. */
static char try_header(struct sheet_row *row, struct slice line, const struct sheet_layout *layout)
{
    for (size_t i = 0; i < COUNT_OF(separators); i++) {
        if (line.size > 0 && memchr(line.bytes, separators[i], line.size) &&
            split(row, line, separators[i], 0, false) && has_required(row, layout))
            return separators[i];
    }
    return 0;
}

enum match sheet_match(struct slice head, const struct sheet_layout *layout)
{
    struct sheet_row row = {0};
    bool found = false;

    while (!found && head.size > 0)
        found = try_header(&row, slice_take_line(&head), layout) &&
                (!layout->telling || find_column(&row, layout->telling) != NO_COLUMN);
    sheet_row_free(&row);
    return found ? MATCH_CERTAIN : MATCH_NONE;
}

bool sheet_is_wanted(const struct sheet *sheet, size_t place)
{
    for (size_t i = 0; i < sheet->layout->count; i++) {
        if (sheet->places[i] == (int)place)
            return true;
    }
    return false;
}

static bool is_read(const struct sheet *sheet, size_t place)
{
    return sheet_is_wanted(sheet, place) ||
           (sheet->layout->is_metric && sheet->layout->is_metric(sheet->header.cells.items[place]));
}

/* Whether a tab follows the cell. Ascend adds one so that spreadsheets don't localise a number. */
static bool is_kept_as_text(const struct sheet_row *row, struct slice cell)
{
    const char *end = cell.bytes + cell.size;

    return end < row->text.bytes + row->text.size && *end == '\t';
}

/*
 * Sets `decimal_mark` from the rows in the input's window. It looks first at the columns that the
 * format reads, and if those show no mark, at the others. If the numbers disagree, the mark stays
 * unknown.
 */
static void learn_decimal_mark(struct sheet *sheet)
{
    enum { POINT = 1, COMMA = 2 };
    unsigned in_read_columns = 0, in_other_columns = 0;

    for (struct slice rest = sheet->input->rest; rest.size > 0;) {
        split(&sheet->row, slice_take_line(&rest), sheet->separator, 0, false);
        for (size_t place = 0; place < MIN(sheet->row.cells.count, sheet->header.cells.count);
             place++) {
            struct slice cell = sheet->row.cells.items[place];
            char mark = sheet_proven_mark(cell);

            /* Skips CC, the compute capability: it reads "8.0" in every locale. */
            if (mark && !slice_is(sheet->header.cells.items[place], "CC") &&
                !is_kept_as_text(&sheet->row, cell))
                *(is_read(sheet, place) ? &in_read_columns : &in_other_columns) |=
                    mark == ',' ? COMMA : POINT;
        }
    }

    unsigned marks = in_read_columns ? in_read_columns : in_other_columns;

    if (marks == COMMA)
        sheet->decimal_mark = ',';
    else if (marks == POINT || (!marks && sheet->separator == ',' && sheet->layout->groups_digits))
        sheet->decimal_mark = '.';
}

static void find_further_columns(struct sheet *sheet)
{
    sheet->further_places.count = 0;
    for (size_t place = 0; place < sheet->header.cells.count; place++) {
        struct slice name = sheet->header.cells.items[place];

        if (name.size == 0 || is_read(sheet, place))
            continue;
        if (sheet->layout->has_args)
            import_allocated(sheet->importer, ARRAY_PUSH(&sheet->further_places, (int)place));
        else if (!sheet->saw_any_header)
            import_omit_named(sheet->importer, "further columns", name);
    }
}

static bool take_header(struct sheet *sheet, struct slice line)
{
    char separator = try_header(&sheet->row, line, sheet->layout);
    struct sheet_row previous = sheet->header;

    if (!separator)
        return false;
    if (sheet->row.cells.count > SHEET_MAX_COLUMNS)
        input_fail(sheet->input, line.bytes,
                   "the header has more than %s columns, which is the limit",
                   text_count(SHEET_MAX_COLUMNS).text);
    sheet->header = sheet->row;
    sheet->row = previous;
    sheet->separator = separator;
    sheet->saw_header = true;
    for (size_t i = 0; i < sheet->layout->count; i++)
        sheet->places[i] = find_column(&sheet->header, sheet->layout->names[i]);
    find_further_columns(sheet);
    if (!sheet->saw_any_header)
        learn_decimal_mark(sheet);
    sheet->saw_any_header = true;
    return true;
}

/* A quoted cell may hold line breaks: takes further lines until it is closed. */
static bool close_quote(struct sheet *sheet, struct slice *line)
{
    struct input *input = sheet->input;
    bool is_closed = false;

    for (int lines = 1; !is_closed && lines < MAX_LINES_IN_ROW && !input->failed &&
                        (input->rest.size > 0 || !input->at_end);
         lines++)
        is_closed = split(&sheet->row, input_extend_line(input, line), sheet->separator, 0, true);
    return split(&sheet->row, *line, sheet->separator, sheet->header.cells.count, false);
}

static size_t count_filled(const struct sheet_row *row)
{
    size_t count = 0;

    for (size_t i = 0; i < row->cells.count; i++)
        count += row->cells.items[i].size > 0;
    return count;
}

/* Whether the line looks like a table row, rather than the profiled program's own output. */
static bool looks_like_row(const struct sheet *sheet, struct slice line)
{
    struct slice text = slice_trim(line);

    slice_skip(&text, "\"");
    return (sheet->row.cells.count > 2 && is_digit(text.bytes[0])) ||
           sheet->row.cells.count * 2 > sheet->header.cells.count;
}

static bool has_all_cells(const struct sheet *sheet, struct slice line)
{
    size_t needed = 0, count = sheet->row.cells.count, columns = sheet->header.cells.count;

    for (size_t place = columns; place < count; place++) {
        if (sheet->row.cells.items[place].size > 0)
            return false;
    }
    for (size_t i = 0; i < sheet->layout->count; i++)
        needed = MAX(needed, (size_t)(sheet->places[i] + 1));
    return count >= columns || (sheet->layout->has_short_rows && count >= needed &&
                                (sheet->input->line_is_ended || slice_ends_with(line, "\"") ||
                                 slice_ends_with(line, "\",")));
}

static bool take_row(struct sheet *sheet, struct slice line)
{
    struct input *input = sheet->input;
    bool is_closed = split(&sheet->row, line, sheet->separator, sheet->header.cells.count, false);

    if (has_required(&sheet->row, sheet->layout) && take_header(sheet, line))
        return false;
    if (!is_closed && (looks_like_row(sheet, line) || line.bytes[0] == '"'))
        is_closed = close_quote(sheet, &line);
    sheet->line = line.bytes;
    if (sheet->row.text.failed || (is_closed && count_filled(&sheet->row) == 0))
        return false;
    if (is_closed && has_all_cells(sheet, line) &&
        (input->line_is_ended || !input_was_cut(input))) {
        /* A row with one filled cell is stray text that a spreadsheet padded with separators. */
        import_omit(sheet->importer, "lines that are not rows", count_filled(&sheet->row) == 1);
        return count_filled(&sheet->row) > 1;
    }
    if (!input->line_is_ended && (!is_closed || is_digit(slice_trim(line).bytes[0]) ||
                                  looks_like_row(sheet, line) || line.bytes[0] == '"'))
        import_cut(sheet->importer);
    else if (!looks_like_row(sheet, line) && !take_header(sheet, line))
        (is_digit(line.bytes[0]) ? import_skip : import_omit)(sheet->importer,
                                                              "lines that are not rows", 1);
    else if (!is_closed)
        input_fail(input, line.bytes, "a quote is not closed within %s lines",
                   text_count(MAX_LINES_IN_ROW).text);
    else if (!sheet->saw_header || looks_like_row(sheet, line))
        input_fail(input, line.bytes, "the row has %zu cells, and the header %zu",
                   sheet->row.cells.count, sheet->header.cells.count);
    return false;
}

bool sheet_next(struct sheet *sheet)
{
    struct slice line;

    while (importer_ok(sheet->importer) && input_line(sheet->input, &line)) {
        if (slice_starts_with(line, "==") || slice_starts_with(line, "\"==")) {
            if (sheet->remark)
                sheet->remark(sheet, line);
        } else if (!sheet->separator) {
            take_header(sheet, line);
        } else if (take_row(sheet, line)) {
            sheet->follows_header = sheet->saw_header;
            sheet->saw_header = false;
            sheet->importer->record_count++;
            /* Counts toward the work limit, as a format may scan the header for every row. */
            return import_count_work(sheet->importer, sheet->header.text.size);
        }
        import_allocated(sheet->importer, !sheet->row.text.failed);
    }
    return false;
}

void sheet_close(struct sheet *sheet)
{
    free(sheet->further_places.items);
    sheet_row_free(&sheet->header);
    sheet_row_free(&sheet->row);
}

struct slice sheet_cell_at(const struct sheet *sheet, int place)
{
    struct slice cell = place >= 0 && (size_t)place < sheet->row.cells.count
                            ? sheet->row.cells.items[place]
                            : slice_of("");

    return slice_is_any_case(cell, slice_of("N/A")) || slice_is(cell, "-") ? slice_of("") : cell;
}
