/* Handles ranges nested in others of the same name, whose time a plain sum would count twice. */
#ifndef KYMOPROF_QUERY_NESTING_H
#define KYMOPROF_QUERY_NESTING_H

#include "query/filter.h"

/* Tracks whether a name occurs at several depths, and so may nest in itself. Zero it first. */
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
    /* Returns the range's group number, or 0 to skip it. Nesting is judged within each group. */
    uint32_t (*group_of)(void *context, const struct events *range);
    void (*take)(void *context, uint32_t group, int64_t duration_ns);
    void *context;
};

/* Visits each finished range that is not inside another of the same thread, domain and group. */
void ranges_visit_outermost(struct report *report, const struct filter *filter,
                            const struct outermost_visitor *visitor);

#endif
