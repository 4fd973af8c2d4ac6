/* Disjoint address ranges. A new range replaces what it overlaps. A zeroed set is empty. */
#ifndef KYMOPROF_BASE_INTERVALS_H
#define KYMOPROF_BASE_INTERVALS_H

#include <stdint.h>

#include "base/array.h"

struct interval {
    uint64_t start, end;
    /* For the caller's use. When a range is split, every piece keeps both values. */
    void *owner;
    uint64_t value;
};

struct intervals {
    ARRAY(struct interval) sorted;
};

/* These two return false when memory runs out. */
bool intervals_put(struct intervals *intervals, struct interval added);
bool intervals_copy(struct intervals *to, const struct intervals *from);
struct interval *intervals_find(const struct intervals *intervals, uint64_t address);
void intervals_free(struct intervals *intervals);

#endif
