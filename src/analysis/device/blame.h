/*
 * Ties each idle gap of a device to the thread that launched the work which ended it.
 *
 * Until that launch returns, the gap is the thread's: a sweep through time follows its ranges,
 * calls, states and waits, and adds up exact times for each combination. A gap is often shorter
 * than the sampling period, so CPU samples are not stretched over time. Those that fall within gaps
 * share out the time of their combination.
 */
#ifndef KYMOPROF_ANALYSIS_DEVICE_BLAME_H
#define KYMOPROF_ANALYSIS_DEVICE_BLAME_H

#include "analysis/device/usage.h"
#include "analysis/tally.h"

/* A launch takes the host 5 microseconds, and up to a few hundred with a framework's own work. */
enum { TINY_WORK_NS = 50000, TINY_GAP_NS = 300000 };

/* What would remove the idle time. Each nanosecond has one cause, so savings don't overlap. */
enum cause {
    CAUSE_HOST,     /* the host was at other work */
    CAUSE_SYNC,     /* it had waited for the device, and could have been ahead */
    CAUSE_PAGEABLE, /* it was staging a copy */
    CAUSE_TINY,     /* the work took less time than a launch does */
    CAUSE_QUEUED,   /* none of those, and the launch had returned */
    CAUSE_COUNT,
};

enum doing {
    DOING_UNTOLD, /* the report has no states */
    DOING_RUNNING,
    DOING_READY,
    DOING_WAITING,
    DOING_LAUNCHED,
    DOING_UNKNOWN, /* the report lacks the launch */
};

/* All fields are of one size, as its bytes are a key. */
struct situation {
    uint32_t place, cause, thread, doing;
    uint32_t ranges;    /* a stack of frames that stand for them */
    uint32_t call, api; /* names */
    uint32_t stack;     /* sampled, up to that call */
};

struct blame {
    struct situation in;
    int64_t idle_ns;
};

struct cause_total {
    int64_t idle_ns, gap_count;
    int64_t longest_ns; /* in one gap, which the next two place */
    int64_t longest_start_ns, longest_gap_ns;
};

struct described_gap {
    int64_t start_ns, duration_ns, host_ns;
    uint32_t place, thread, next;
    uint32_t range, call, function; /* the names that had much of it, or 0 */
};

/* Zero it, and maybe set `most_gaps`. */
struct blames {
    struct usages usages;
    size_t most_gaps;
    ARRAY(struct blame) all;
    ARRAY(struct blame) syncs;        /* the time of CAUSE_SYNC again, by the call that waited */
    ARRAY(struct described_gap) gaps; /* the longest, longest first */
    struct cause_total (*causes)[CAUSE_COUNT]; /* for each device */
    uint32_t *origins;                         /* of the sampled stacks */
    struct sorter *gap_sorter;
};

/* Free them in any case. */
bool blames_load(struct blames *blames, struct report *report, const struct filter *filter,
                 struct error *err);
void blames_free(struct blames *blames);
/* About how many rows loading has to sort. */
uint64_t blames_row_estimate(const struct report *report);

/* Adds to each range of a situation, innermost first, but not to the iteration around them. */
void blames_tally_ranges(struct tally *tally, const struct report *report, uint32_t ranges,
                         int64_t amount_ns);

/* The frame of a situation's stack that its author would look at first. */
static inline const struct frame *blames_origin(const struct blames *blames,
                                                const struct report *report, uint32_t stack)
{
    return report_stack_frame(report, stack ? blames->origins[stack] : 0);
}

#endif
