/*
 * Parses a sheet's numbers, which may have a decimal point or comma, and may group their digits.
 *
 * Most numbers show which mark is decimal, as 0,5 and 1,234.5 do. An ambiguous number such as 1,234
 * is read like the file's other numbers. If those are ambiguous too, it is read as 1.234, provided
 * that the tool never groups digits. Otherwise the import fails and names the number.
 */
#include "base/decimal.h"
#include "import/core/args.h"
#include "import/core/sheet.h"

enum { MAX_NUMBER_BYTES = 64 };

/* Returns a number's decimal mark, or 0 if it has no mark or is ambiguous, as 1,234 is. */
static char decimal_mark_of(struct slice text)
{
    size_t comma = slice_find_last(text, ',') + 1, point = slice_find_last(text, '.') + 1;
    size_t after = MAX(comma, point);

    if (!after)
        return 0;

    char last = text.bytes[after - 1];
    struct slice before = slice_before(text, after - 1);

    slice_skip(&before, "-");
    if (comma && point)
        return last;
    if (slice_find_last(before, last) != SLICE_NOT_FOUND)
        return last == ',' ? '.' : ',';
    if (text.size - after != 3 || before.size > 3 || before.size == 0 || before.bytes[0] == '0')
        return last;
    return 0;
}

/* Removes thousands separators, as in "1 234" or "1'234". `out` has MAX_NUMBER_BYTES. */
static struct slice without_group_spaces(struct slice text, char *out)
{
    /* The escapes are a no-break space, a narrow no-break space and a curly apostrophe. */
    static const char *const marks[] = {" ", "'", "\u00a0", "\u202f", "\u2019"};
    size_t size = 0;

    if (text.size >= MAX_NUMBER_BYTES)
        return text;
    while (text.size > 0) {
        for (size_t i = 0; i < COUNT_OF(marks) && size > 0 && !is_digit(text.bytes[0]); i++) {
            struct slice rest = text;

            if (is_digit(out[size - 1]) && slice_skip(&rest, marks[i]) &&
                slice_leading_digits(rest).size == 3)
                text = rest;
        }
        out[size++] = text.bytes[0];
        text = slice_from(text, 1);
    }
    return (struct slice){out, size};
}

char sheet_proven_mark(struct slice cell)
{
    char joined[MAX_NUMBER_BYTES];
    struct slice text = without_group_spaces(cell, joined);
    char mark = decimal_mark_of(text);
    struct slice fraction = text, whole = slice_take_until(&fraction, mark);
    bool is_number = mark && (fraction.size == 0 || slice_is_digits(fraction)) &&
                     slice_is_digits(slice_take_until(&whole, mark == ',' ? '.' : ','));

    while (is_number && whole.size > 0) {
        struct slice group = slice_take_until(&whole, mark == ',' ? '.' : ',');

        is_number = group.size == 3 && slice_is_digits(group);
    }
    return (char)(is_number ? mark : 0);
}

/* Rewrites a number with a decimal point and no grouping. Badly grouped digits give empty text. */
static struct slice normalize(struct sheet *sheet, struct slice cell, char *out)
{
    char joined[MAX_NUMBER_BYTES];
    struct slice text = without_group_spaces(cell, joined);
    size_t size = 0, last = MAX(slice_find_last(text, ',') + 1, slice_find_last(text, '.') + 1);
    char mark = decimal_mark_of(text);
    double unused;

    /* If spaces separate the thousands, a comma or a point can only be the decimal mark. */
    if (!mark && last && text.size < cell.size)
        mark = text.bytes[last - 1];
    if (!mark)
        mark = sheet->decimal_mark;
    if (!mark && last && !sheet->layout->groups_digits)
        mark = text.bytes[last - 1];
    for (size_t i = 0; i < text.size && text.size < MAX_NUMBER_BYTES; i++) {
        char c = text.bytes[i];

        if (c == mark)
            out[size++] = '.';
        else if (c != ',' && c != '.')
            out[size++] = c;
        else if (slice_leading_digits(slice_from(text, i + 1)).size != 3)
            return slice_of("");
    }
    if (!mark && last && decimal_real((struct slice){out, size}, &unused))
        input_fail(
            sheet->input, sheet->line,
            "%.*s may have a decimal mark or a thousands mark, and the file's other numbers do not show which",
            SLICE_SHOWN(text));
    return (struct slice){out, size};
}

/* A spreadsheet writes #### or #VALUE! in place of a number that it can't show. */
static bool is_meant_as_number(struct slice text)
{
    while (text.size > 1 && strchr("+-.,($'", text.bytes[0]))
        text = slice_from(text, 1);
    return is_digit(text.bytes[0]) || text.bytes[0] == '#';
}

int64_t sheet_metric(struct sheet *sheet, struct slice name, struct slice unit, struct slice text)
{
    bool is_percent = slice_ends_with(text, "%");
    struct slice number = slice_trim(slice_before(text, text.size - is_percent));
    char plain[MAX_NUMBER_BYTES];
    double value;

    if (slice_ends_with(number, "\u00a0"))
        number.size -= strlen("\u00a0");
    if (text.size == 0)
        return VALUE_NULL;
    if (decimal_real(normalize(sheet, number, plain), &value))
        return value_from_real(is_percent && !slice_is(unit, "%") ? value / 100 : value);
    if (is_meant_as_number(text))
        import_skip_named(sheet->importer, "metrics that can't be read as numbers", name);
    else
        import_omit_named(sheet->importer, "metrics that are text", name);
    return VALUE_NULL;
}

void sheet_add_args(struct sheet *sheet)
{
    for (size_t i = 0; i < sheet->further_places.count; i++) {
        int place = sheet->further_places.items[i];
        struct slice name = sheet->header.cells.items[place], cell = sheet_cell_at(sheet, place);
        char plain[MAX_NUMBER_BYTES];
        double real;

        /* Parses reals only under a header with a "(unit)". Elsewhere "8,128" may be a shape. */
        if (slice_ends_with(name, ")") && decimal_real(normalize(sheet, cell, plain), &real))
            arg_list_add_real(&sheet->importer->args, name, real);
        else if (slice_is_digits(slice_from(cell, slice_starts_with(cell, "-"))))
            import_number_arg(sheet->importer, name, cell);
        else if (cell.size > 0)
            arg_list_add_text(&sheet->importer->args, name, cell);
    }
}

int64_t sheet_scaled(struct sheet *sheet, struct slice text, int scale)
{
    char plain[MAX_NUMBER_BYTES];
    int64_t value = VALUE_NULL;

    if (text.size > 0 && !decimal_scaled(normalize(sheet, text, plain), scale, &value))
        input_fail(sheet->input, sheet->line, "\"%.*s\" is not a number, or is out of range",
                   SLICE_SHOWN(text));
    return value;
}
