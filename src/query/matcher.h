/* Tells which events have a name that contains a text, ignoring case. */
#ifndef KYMOPROF_QUERY_MATCHER_H
#define KYMOPROF_QUERY_MATCHER_H

#include "base/array.h"
#include "base/buffer.h"
#include "report/read/reader.h"
#include "report/zoom/kind.h"

struct matcher {
    struct report *report;
    const char *text;        /* in lower case */
    ARRAY(uint8_t) of_names; /* a cached verdict for each name */
    bool *of_stacks;
    struct buffer folded_text, folded_name, shortened;
    bool failed; /* memory ran out */
};

struct matcher matcher_begin(struct report *report, const char *text);
/* The column that names the events of a kind, or NO_COLUMN. */
int matcher_column(const struct zoom_kind *kind);
/* Whether any event of the kind could match, so that its table is worth reading. */
bool matcher_wants(const struct matcher *matcher, const struct zoom_kind *kind);
/* `value` is the event's entry in the column matcher_column, translated to the report's ids. */
bool matcher_has_event(struct matcher *matcher, const struct zoom_kind *kind, int64_t value);
/* A stack matches if any of its functions does. */
bool matcher_has_stack(struct matcher *matcher, uint32_t stack);
/* Frees the matcher. Returns false if memory ran out. */
bool matcher_end(struct matcher *matcher, struct error *err);

#endif
