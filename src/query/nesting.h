/* Handles ranges nested in others of the same name, whose time a plain sum would count twice. */
#ifndef KYMOPROF_QUERY_NESTING_H
#define KYMOPROF_QUERY_NESTING_H

#include "query/filter.h"

/* Notes whether a name occurs at several depths, as only then can it nest. Zero it first. */
struct depths {
    int64_t first;
    bool has_first, are_several;
};

static inline void depths_add(struct depths *depths, int64_t depth)
{
    depths->are_several |= depths->has_first && depth != depths->first;
    depths->first = depths->has_first ? depths->first : depth;
    depths->has_first = true;
}

struct outermost_visitor {
    /* Returns the same number, from 1, for ranges that count as one name, and 0 to skip a range. */
    uint32_t (*group_of)(void *context, const struct events *range);
    void (*take)(void *context, uint32_t group, int64_t duration_ns);
    void *context;
};

/* Visits each finished range that no finished range of its thread, domain and group encloses. */
void ranges_visit_outermost(struct report *report, const struct filter *filter,
                            const struct outermost_visitor *visitor);

#endif
