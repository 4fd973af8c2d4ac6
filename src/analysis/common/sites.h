/* Adds up allocations or waits by site: the pair of a stack's innermost function and origin. */
#ifndef KYMOPROF_ANALYSIS_COMMON_SITES_H
#define KYMOPROF_ANALYSIS_COMMON_SITES_H

#include "analysis/common/summary.h"

enum { SITE_SUM_COUNT = 4 };

struct site {
    int64_t sums[SITE_SUM_COUNT];
    int64_t sorted_by;
    const char *function, *origin, *file, *module; /* `file` and `module` are the origin's */
    uint32_t line;
};

struct sites {
    struct report *report;
    uint32_t *scopes; /* from function_scopes_find, so that module names match `hotspots` */
    uint32_t *origins;
    GROUPS(struct site) all;
};

/* Call sites_free afterwards. */
bool sites_init(struct sites *sites, struct report *report);
/* Returns a stack's site, valid until the next call. NULL when memory runs out. */
struct site *sites_get(struct sites *sites, uint32_t stack);
/* Sorts by the given sum, largest first, and breaks ties by each sum in turn. */
void sites_sort(struct sites *sites, int sum);
void sites_free(struct sites *sites);

#define SITE_COLUMNS                                                                               \
    {"function", STYLE_FUNCTION}, {"origin", STYLE_FUNCTION}, {"file", STYLE_PATH},                \
        {"line", STYLE_PLAIN},                                                                     \
    {                                                                                              \
        "origin_module", STYLE_NAME                                                                \
    }
#define SITE_CELLS(site)                                                                           \
    cell_text((site)->function), cell_text((site)->origin), cell_text((site)->file),               \
        cell_positive((site)->line), cell_text((site)->module)

#endif
