#include "analysis/ranks/members.h"

static int compare_members(const void *left, const void *right)
{
    const struct member *a = left, *b = right;

    return a->rank != b->rank ? COMPARE(a->rank, b->rank) : COMPARE(a->process, b->process);
}

bool members_load(struct members *members, struct report *report, const struct filter *filter)
{
    uint32_t process_count = report_process_count(report);
    size_t kept = 0;

    *members =
        (struct members){.of_process = malloc(((size_t)process_count + 1) * sizeof(uint32_t))};
    if (!report_allocated(report, members->of_process &&
                                      ARRAY_RESERVE(&members->all, (size_t)process_count + 1)))
        return false;

    struct member *all = members->all.items;

    for (uint32_t id = 0; id <= process_count; id++) {
        const struct report_process *process = report_process(report, id);

        members->of_process[id] = NO_MEMBER;
        if (id > 0 && process->rank != VALUE_NULL)
            all[members->all.count++] = (struct member){process->rank, id, process->source};
    }
    ARRAY_SORT(&members->all, compare_members);
    for (size_t i = 0; i < members->all.count; i++) {
        if (kept == 0 || all[kept - 1].rank != all[i].rank)
            all[kept++] = all[i];
        all[kept - 1].is_chosen |= filter_has_process(filter, report, all[i].process);
        members->spans_sources |= all[kept - 1].source != all[i].source;
        members->of_process[all[i].process] = (uint32_t)kept - 1;
    }
    members->all.count = kept;
    return true;
}

bool members_add_unranked(struct members *members, struct report *report)
{
    size_t ranked = members->all.count;

    for (uint32_t id = 1; id <= report_process_count(report); id++) {
        size_t source = report_process(report, id)->source, count = members->all.count;

        if (members->of_process[id] != NO_MEMBER)
            continue;
        if ((count == ranked || members->all.items[count - 1].source != source) &&
            !report_allocated(report,
                              ARRAY_PUSH(&members->all, (struct member){VALUE_NULL, id, source})))
            return false;
        members->of_process[id] = (uint32_t)members->all.count - 1;
    }
    return true;
}

void members_free(struct members *members)
{
    free(members->all.items);
    free(members->of_process);
}
