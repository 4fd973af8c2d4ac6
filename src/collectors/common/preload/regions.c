#include "collectors/common/preload/regions.h"

#include <search.h>
#include <stdlib.h>

/* Overlapping ranges compare as equal. */
static int compare(const void *left, const void *right)
{
    const struct region *a = left, *b = right;

    return a->end <= b->start ? -1 : a->start >= b->end;
}

struct region *regions_first(const struct regions *regions, uint64_t start, uint64_t end)
{
    struct region sought = {start, end}, *first = NULL;
    struct region *const *node;

    while (sought.start < sought.end && (node = tfind(&sought, &regions->root, compare))) {
        first = *node;
        sought.end = first->start;
    }
    return first;
}

bool regions_add(struct regions *regions, struct region added)
{
    struct region *region = malloc(sizeof *region);

    if (!region)
        return false;
    *region = added;
    if (tsearch(region, &regions->root, compare))
        return true; // NOLINT(clang-analyzer-unix.Malloc): the tree has it
    free(region);
    return false;
}

bool regions_narrow(struct regions *regions, struct region *region, uint64_t start, uint64_t end)
{
    struct region whole = *region;

    if (whole.start < start) {
        region->start = start;
        if (!regions_add(regions, (struct region){whole.start, start, whole.site})) {
            region->start = whole.start;
            return false;
        }
    }
    if (whole.end > end) {
        region->end = end;
        if (!regions_add(regions, (struct region){end, whole.end, whole.site})) {
            region->end = whole.end;
            return false;
        }
    }
    return true;
}

void regions_remove(struct regions *regions, struct region *region)
{
    tdelete(region, &regions->root, compare);
    free(region);
}

void regions_free(struct regions *regions)
{
    tdestroy(regions->root, free);
    regions->root = NULL;
}
