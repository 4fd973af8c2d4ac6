#include "viewer/json.h"

#include <inttypes.h>

#include "base/text.h"
#include "query/cell_text.h"

#define LARGEST_EXACT_DOUBLE (INT64_C(1) << 53)

void json_begin(struct buffer *out, const char *name, const char *text)
{
    if (out->size > 0 && !strchr("{[:,", out->bytes[out->size - 1]))
        buffer_add_text(out, ",");
    if (name) {
        text_add_json_string(out, name);
        buffer_add_text(out, ":");
    }
    buffer_add_text(out, text);
}

void json_add_cell(struct buffer *out, const char *name, struct cell cell, enum column_style style)
{
    json_begin(out, name, "");
    if (cell.type == CELL_INTEGER &&
        (cell.integer > LARGEST_EXACT_DOUBLE || cell.integer < -LARGEST_EXACT_DOUBLE))
        buffer_printf(out, "\"%" PRId64 "\"", cell.integer);
    else
        cell_add_json(out, cell, style);
}

void json_add_warnings(struct buffer *out, const struct report *report, size_t first)
{
    json_begin(out, "warnings", "[");
    for (size_t i = first; report_warning(report, i); i++)
        json_add(out, NULL, cell_text(report_warning(report, i)));
    buffer_add_text(out, "]");
}
