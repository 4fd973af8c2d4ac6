#include "render/readable.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "base/utf8.h"
#include "os/terminal.h"
#include "query/function_name.h"

enum { DEEPEST_INDENT = 120 };

size_t readable_fit(const char *text, size_t *width)
{
    size_t size = 0, used = 0;

    while (text[size]) {
        uint32_t code_point;
        size_t step = MAX(utf8_decode(text + size, &code_point), 1);
        size_t character_width = terminal_character_width(code_point);

        if (used + character_width > *width)
            break;
        used += character_width;
        size += step;
    }
    *width = used;
    return size;
}

size_t readable_width(const char *text)
{
    size_t width = SIZE_MAX / 2;

    readable_fit(text, &width);
    return width;
}

void readable_add_heading(struct buffer *out, const struct column *column)
{
    bool has_unit = column->style >= STYLE_DURATION && column->style <= STYLE_BYTES;
    const char *end = has_unit ? strrchr(column->name, '_') : NULL;
    size_t start = out->size;

    text_add_printable(out, column->name);
    if (end && !out->failed)
        out->size = start + (size_t)(end - column->name);
    for (size_t i = start; column->style != STYLE_PLAIN && i < out->size; i++)
        out->bytes[i] = (char)(out->bytes[i] == '_' ? ' ' : out->bytes[i]);
}

static void add_measure(struct buffer *out, double value)
{
    if (fabs(value) >= 99.95 && fabs(value) < 1e18)
        buffer_add_text(out, text_count(llround(value)).text);
    else
        buffer_printf(out, "%#.3g", value);
}

void readable_add_cell(struct buffer *out, struct cell cell, enum column_style style)
{
    if (cell.type == CELL_REAL && style == STYLE_COUNT && fabs(cell.real) < 1e18 &&
        cell.real == floor(cell.real))
        cell = cell_integer((int64_t)cell.real);
    if (cell.type == CELL_NULL)
        buffer_add_text(out, "-");
    else if (cell.type == CELL_TEXT)
        text_add_printable(out, cell.text);
    else if (cell.type == CELL_REAL && style == STYLE_PERCENT)
        buffer_printf(out, "%.1f%%", cell.real);
    else if (cell.type == CELL_REAL && style == STYLE_MEASURE)
        add_measure(out, cell.real);
    else if (cell.type == CELL_REAL)
        text_add_real(out, cell.real);
    else if (style == STYLE_COUNT)
        buffer_add_text(out, text_count(cell.integer).text);
    else if (style == STYLE_DURATION)
        buffer_add_text(out, text_duration(cell.integer).text);
    else if (style == STYLE_INSTANT)
        buffer_printf(out, "%.6f s", (double)cell.integer / 1e9);
    else if (style == STYLE_BYTES)
        buffer_add_text(out, text_bytes((double)cell.integer).text);
    else
        buffer_printf(out, "%" PRId64, cell.integer);
}

void readable_add_brief_cell(struct buffer *out, struct cell cell, enum column_style style,
                             size_t longest)
{
    struct buffer plain = {0};

    if (style == STYLE_FUNCTION && cell.type == CELL_TEXT && strlen(cell.text) > longest) {
        function_name_add_plain(&plain, cell.text);
        cell.text = buffer_text(&plain);
    }
    readable_add_cell(out, cell, style);
    out->failed |= plain.failed;
    buffer_free(&plain);
}

void readable_add_repeated(struct buffer *out, char character, size_t count)
{
    char *room = count > 0 ? buffer_reserve(out, count) : NULL;

    if (room) {
        memset(room, character, count);
        out->size += count;
    }
}

void readable_add_indent(struct buffer *out, int64_t depth)
{
    readable_add_repeated(out, ' ', (size_t)MIN(MAX(depth, 0), DEEPEST_INDENT));
}

void readable_add_wrapped(struct buffer *out, const char *text, size_t width, size_t indent)
{
    for (;;) {
        size_t used = width, size = readable_fit(text, &used);
        const char *space = text[size] ? memrchr(text, ' ', size + 1) : NULL;

        size = space ? (size_t)(space - text) : MAX(size, strcspn(text, " "));
        buffer_add(out, text, size);
        text += size + (text[size] == ' ');
        if (!*text)
            return;
        buffer_printf(out, "\n%*s", (int)indent, "");
    }
}
