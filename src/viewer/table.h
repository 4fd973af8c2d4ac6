/* Writes tables for the viewer as {"columns": [...], "rows": [[...]], "has_more": false}. */
#ifndef KYMOPROF_VIEWER_TABLE_H
#define KYMOPROF_VIEWER_TABLE_H

#include "analysis/common/summary.h"
#include "analysis/cpu/profile.h"
#include "viewer/json.h"

/* Once a table's text is this long, further rows are left out. */
enum { MAX_TABLE_BYTES = 64 << 20 };

struct json_table {
    struct row_sink sink;
    struct buffer *out;
    size_t limit, start, row_count;
    ARRAY(enum column_style) styles;
    struct buffer identities; /* JSON: for each row, what it links to in the viewer */
    size_t identity_count;
    struct buffer defects; /* a line for each reason why a comparison may mislead */
    bool has_begun, has_more;
    const char *why_empty; /* why the table has no rows; otherwise NULL or "" */
    /* The profile that the rows come from. Its "total" may exceed the sum of the rows. */
    const struct profile *profile;
};

struct json_table json_table_begin(struct buffer *out, size_t limit);
/* Ends the table, adding the report's warnings from index `first_warning` on. */
void json_table_end(struct json_table *table, const struct report *report, size_t first_warning);

/* Writes a row for each cell of the heat map's grid, with the cell's position and its ranks. */
summary_function write_heat_map_grid;

/* Writes a summary as a table of at most `request.limit` rows. */
bool json_add_summary(struct buffer *out, const struct summary *summary,
                      struct summary_request request, struct error *err);

#endif
