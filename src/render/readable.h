/* Headings and cells as people read them. A width counts a terminal's columns, not bytes. */
#ifndef KYMOPROF_RENDER_READABLE_H
#define KYMOPROF_RENDER_READABLE_H

#include "query/row_sink.h"

enum { COLUMN_GAP = 2 };

/* Returns how many bytes of `text` fit in `*width`, and sets `*width` to the width they take. */
size_t readable_fit(const char *text, size_t *width);
size_t readable_width(const char *text);
void readable_add_heading(struct buffer *out, const struct column *column);
void readable_add_cell(struct buffer *out, struct cell cell, enum column_style style);
/* Like readable_add_cell, but drops C++ types from function names over `longest` bytes. */
void readable_add_brief_cell(struct buffer *out, struct cell cell, enum column_style style,
                             size_t longest);
void readable_add_repeated(struct buffer *out, char character, size_t count);
/* Adds the indentation of a row that lies `depth` levels deep in a tree. */
void readable_add_indent(struct buffer *out, int64_t depth);
/* Breaks lines at spaces, and indents every line but the first. Adds no final line break. */
void readable_add_wrapped(struct buffer *out, const char *text, size_t width, size_t indent);

#endif
