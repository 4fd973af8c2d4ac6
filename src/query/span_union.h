/* The union of time spans, kept separately for each key. A zeroed struct is empty. */
#ifndef KYMOPROF_QUERY_SPAN_UNION_H
#define KYMOPROF_QUERY_SPAN_UNION_H

#include "base/array.h"

struct span_union {
    ARRAY(struct covered_span) spans;
};

/* Ignores a span without times. Returns false when memory runs out. */
bool span_union_add(struct span_union *all, uint32_t key, int64_t start_ns, int64_t duration_ns);
/* Call this once, after the last span is added. */
void span_union_settle(struct span_union *all);
/* Returns how much of the time from `from_ns` to `to_ns` the key's spans cover. */
int64_t span_union_overlap(const struct span_union *all, uint32_t key, int64_t from_ns,
                           int64_t to_ns);
void span_union_free(struct span_union *all);

#endif
