/* The ranks that a report has. A "member" is a rank's index among them, so there are no gaps. */
#ifndef KYMOPROF_ANALYSIS_RANKS_MEMBERS_H
#define KYMOPROF_ANALYSIS_RANKS_MEMBERS_H

#include "analysis/common/summary.h"

#define NO_MEMBER UINT32_MAX

struct member {
    int64_t rank;
    uint32_t process; /* the rank's first process */
    size_t source;
    bool is_chosen; /* one of the rank's processes passes the filter */
};

struct members {
    ARRAY(struct member) all; /* sorted by rank */
    uint32_t *of_process;
    bool spans_sources; /* some rank has processes in several sources */
};

/* Call members_free afterwards. */
bool members_load(struct members *members, struct report *report, const struct filter *filter);
/* For each source, adds a member that holds the processes without a rank. */
bool members_add_unranked(struct members *members, struct report *report);
void members_free(struct members *members);

/* The member of the current event, or NO_MEMBER. The first column is its thread or process. */
static inline uint32_t member_of_event(const struct members *members, const struct events *events)
{
    uint32_t owner = events_id(events, 0);
    bool is_thread = schema_of(events->scan.table)->columns[0].type == TYPE_THREAD;

    return members
        ->of_process[is_thread ? report_thread(events->scan.report, owner)->process : owner];
}

#endif
