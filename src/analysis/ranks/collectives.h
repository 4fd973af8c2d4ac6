/*
 * Matches the ranks' parts of each collective, and finds which rank came last.
 *
 * MPI's calls are matched by communicator and number, and NCCL's kernels by name and order. If the
 * clocks agree within a known bound, the last rank is the one that started last. Otherwise it is
 * the one that took the least time, as all ranks leave at about the same moment.
 *
 * Matching ignores the selection, as the last rank may be one that is not selected. A time span
 * then selects the collectives whose parts all start within it.
 */
#ifndef KYMOPROF_ANALYSIS_RANKS_COLLECTIVES_H
#define KYMOPROF_ANALYSIS_RANKS_COLLECTIVES_H

#include "analysis/ranks/members.h"

struct collective {
    int64_t communicator, number; /* `communicator` is negative for NCCL */
    int64_t start_ns;             /* when the first rank arrived */
    int64_t last_start_ns;
    /*
     * When the last rank arrived, as a number that is higher for later: its start if the clocks
     * agree, or else its negated duration. INT64_MAX if that rank never came.
     */
    int64_t last_mark_ns;
    int64_t waited_ns; /* the sum of all other ranks' waits */
    uint32_t name;
    uint32_t last_member; /* NO_MEMBER if a missing rank may have been last */
    uint32_t member_count, unfinished_count, rank_count; /* `rank_count` is 0 if unknown */
    bool is_in_span;
    bool has_chosen; /* a selected rank takes part, or failed to arrive */
};

/* How long the other ranks waited for one rank, and how long it waited for them. */
struct lateness {
    int64_t collective_count, times_last;
    int64_t others_waited_ns, each_waited_ns; /* in total, and on average per waiting rank */
    int64_t itself_waited_ns;
    /* Both are the collective that this rank delayed most, or NULL; `worst` prefers unfinished. */
    const struct collective *worst, *longest;
    uint32_t stuck_in; /* the name of the rank's unfinished exchange; set only in `in_run` */
    /* These exclude MPI_Init and MPI_Finalize. `unmatched_ns` is the part outside collectives. */
    int64_t exchange_count, communication_ns, unmatched_ns;
};

struct collectives {
    struct members members;
    GROUPS(struct collective) all; /* unfinished ones first, then by the longest wait */
    /* By member: its lateness within the filter's span, and over the whole run. */
    struct lateness *in_span, *in_run;
    bool has_one_clock;
    struct map reached; /* by communicator and member: 1 + the last collective's number */
};

/*
 * Returns request->collectives, filling it on first use. If that pointer is NULL, fills `own`
 * instead, which the caller zeroes and frees. Returns NULL once the report has failed.
 */
const struct collectives *collectives_of(const struct summary_request *request,
                                         struct collectives *own);
/* The first member >= `from` that never reached this unfinished collective, or NO_MEMBER. */
uint32_t collectives_next_absent(const struct collectives *collectives,
                                 const struct collective *collective, uint32_t from);
/* Returns the member that spent the least time in communication, ignoring `member`. */
uint32_t least_communicating_other(const struct lateness *all, size_t count, uint32_t member);
/* How long each of the other ranks waited, on average. */
static inline int64_t collective_delay_ns(const struct collective *collective)
{
    /* Leave out the last rank, unless it never came and so isn't in `member_count`. */
    return collective->waited_ns /
           MAX((int64_t)collective->member_count - (collective->last_mark_ns != INT64_MAX), 1);
}
void collectives_free(struct collectives *collectives);

#endif
