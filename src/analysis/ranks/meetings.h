/*
 * Matches the ranks' parts of each collective, and finds who came last.
 *
 * MPI's are matched by communicator and number; NCCL's kernels by name and order. Where the clocks
 * agree within a known bound, the last is the one that started last. Elsewhere it is the one that
 * took the least time, as all leave at about the same moment.
 */
#ifndef KYMOPROF_ANALYSIS_RANKS_MEETINGS_H
#define KYMOPROF_ANALYSIS_RANKS_MEETINGS_H

#include "analysis/ranks/members.h"
#include "base/map.h"

struct meeting {
    int64_t communicator, number; /* the first is negative for NCCL */
    int64_t start_ns;             /* of the first to come */
    int64_t last_mark_ns;         /* the last one's start, or its duration negated */
    int64_t waited_ns;            /* by all the others together */
    uint32_t name;
    uint32_t last_member; /* NO_MEMBER where parts are lacking, and it can't be told */
    uint32_t member_count, unfinished_count, rank_count; /* the last is 0 where it is unknown */
};

struct meetings {
    struct members members;
    ARRAY(struct meeting) all; /* longest wait first, after any that never ended */
    int64_t *waited_ns;        /* by each member */
    struct map reached;        /* by communicator and member: 1 more than the highest number */
};

/* The request's, which are matched once; or else in `own`. Zero that first, and free it. */
const struct meetings *meetings_of(const struct summary_request *request, struct meetings *own,
                                   struct error *err);
/* The next member from `from` on that belongs at an unfinished meeting and never came; or
 * NO_MEMBER. */
uint32_t meetings_next_absent(const struct meetings *meetings, const struct meeting *meeting,
                              uint32_t from);
void meetings_free(struct meetings *meetings);

#endif
