/* Writes JSON for the page. Each function puts a comma first, where one is needed. */
#ifndef KYMOPROF_VIEWER_JSON_H
#define KYMOPROF_VIEWER_JSON_H

#include "base/buffer.h"
#include "query/row_sink.h"
#include "report/read/reader.h"

/* Begins a member of an object, or an element of an array if `name` is NULL, and adds `text`. */
void json_begin(struct buffer *out, const char *name, const char *text);
/* Adds a member or element with its value. An integer that JavaScript would round is quoted. */
void json_add_cell(struct buffer *out, const char *name, struct cell cell, enum column_style style);
/* Adds the member "warnings", with the report's warnings from index `first` on. */
void json_add_warnings(struct buffer *out, const struct report *report, size_t first);

static inline void json_add(struct buffer *out, const char *name, struct cell cell)
{
    json_add_cell(out, name, cell, STYLE_PLAIN);
}

#endif
