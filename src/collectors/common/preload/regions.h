/* A process's anonymous mappings: disjoint ranges in a tree, as there may be millions. */
#ifndef KYMOPROF_COLLECTORS_COMMON_PRELOAD_REGIONS_H
#define KYMOPROF_COLLECTORS_COMMON_PRELOAD_REGIONS_H

#include <stdbool.h>
#include <stdint.h>

struct region {
    uint64_t start, end;
    uint32_t site; /* 0 if the memory is only reserved */
};

/* A zeroed set is empty. */
struct regions {
    void *root;
};

/* Returns the lowest region that overlaps the range, or NULL. */
struct region *regions_first(const struct regions *regions, uint64_t start, uint64_t end);
/* `added` must overlap no region. This and regions_narrow return false if memory runs out. */
bool regions_add(struct regions *regions, struct region added);
/* Narrows `region` to the range. The parts that are cut off become regions of their own. */
bool regions_narrow(struct regions *regions, struct region *region, uint64_t start, uint64_t end);
void regions_remove(struct regions *regions, struct region *region);
void regions_free(struct regions *regions);

#endif
