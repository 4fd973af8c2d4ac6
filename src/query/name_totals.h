/* Adds up amounts by name, to find the name that stands out. A zeroed struct is empty. */
#ifndef KYMOPROF_QUERY_NAME_TOTALS_H
#define KYMOPROF_QUERY_NAME_TOTALS_H

#include "base/group_by.h"

struct name_total {
    uint32_t key;
    int64_t amount;
};

struct name_totals {
    GROUPS(struct name_total) all; /* in order of first appearance */
    bool failed;                   /* memory ran out */
};

/* Adds `amount` to the key's total. Does nothing for key 0. */
void name_totals_add(struct name_totals *totals, uint32_t key, int64_t amount);
/* Returns the largest total, or one with key 0 if none is positive. */
struct name_total name_totals_largest(const struct name_totals *totals);
/*
 * Picks the innermost of nested names: the smallest total that is at least three quarters of the
 * largest. The first of equal totals wins.
 */
struct name_total name_totals_innermost(const struct name_totals *totals);
/* Frees the totals and leaves them empty. Returns false if memory had run out. */
bool name_totals_finish(struct name_totals *totals);

#endif
