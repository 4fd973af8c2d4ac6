#include "analysis/common/sites.h"

#include "analysis/common/function_scopes.h"
#include "analysis/common/origin.h"

bool sites_init(struct sites *sites, struct report *report)
{
    *sites = (struct sites){report, .origins = origins_find(report)};
    sites->scopes = function_scopes_find(report, report_stack_count(report));
    return report_allocated(report, sites->origins && sites->scopes);
}

struct site *sites_get(struct sites *sites, uint32_t stack)
{
    const struct report *report = sites->report;
    const struct frame *origin = report_stack_frame(report, sites->origins[stack]);
    uint32_t function = report_stack_frame(report, stack)->function;
    uint32_t scope = sites->scopes[sites->origins[stack]];
    uint32_t key[] = {function, origin->function, scope, origin->file, origin->line};
    struct site *site = GROUP_OF_BYTES(&sites->all, key, sizeof key,
                                       (struct site){
                                           .function = report_text(report, function),
                                           .origin = report_text(report, origin->function),
                                           .file = report_text(report, origin->file),
                                           .module = report_text(report, scope),
                                           .line = origin->line,
                                       });

    return report_allocated(sites->report, site) ? site : NULL;
}

static int compare_sites(const void *left, const void *right)
{
    const struct site *a = left, *b = right;
    int order = COMPARE(b->sorted_by, a->sorted_by);

    for (int sum = 0; !order && sum < SITE_SUM_COUNT; sum++)
        order = COMPARE(b->sums[sum], a->sums[sum]);
    order = order ? order : summary_compare_text(a->origin, b->origin);
    order = order ? order : summary_compare_text(a->function, b->function);
    order = order ? order : summary_compare_text(a->file, b->file);
    order = order ? order : summary_compare_text(a->module, b->module);
    return order ? order : COMPARE(a->line, b->line);
}

void sites_sort(struct sites *sites, int sum)
{
    for (size_t i = 0; i < sites->all.count; i++)
        sites->all.items[i].sorted_by = sites->all.items[i].sums[sum];
    ARRAY_SORT(&sites->all, compare_sites);
}

void sites_free(struct sites *sites)
{
    free(sites->origins);
    free(sites->scopes);
    GROUPS_FREE(&sites->all);
}
