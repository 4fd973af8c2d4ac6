/*
 * Finds what one side of a comparison spends more time on than the other: slow iterations against
 * usual ones, or one rank against another.
 *
 * Each event goes to the caller's `share`, which divides the event's time between the suspect side
 * and the usual side. Times are added up into parts, one for each kind and name. A function's part
 * includes its callees. After excess_settle, each kind has a main part, which explains the most
 * extra time.
 */
#ifndef KYMOPROF_ANALYSIS_CPU_EXCESS_TIME_H
#define KYMOPROF_ANALYSIS_CPU_EXCESS_TIME_H

#include "analysis/common/summary.h"

enum excess_side { SUSPECT, USUAL, EXCESS_SIDES };

enum part_kind {
    PART_RANGE,
    PART_FUNCTION, /* a function on the CPU */
    PART_BLOCKED,  /* a function that sleeps or does I/O */
    PART_PARKED,   /* a function that waits for another thread or process */
    PART_CALL,
    PART_KERNEL,
    PART_READY, /* a thread that has no free CPU; the only part without a name */
    PART_KIND_COUNT,
};

/* A range, sample, call or kernel. A CPU sample covers the period before it was taken. */
struct occurrence {
    enum part_kind kind;
    uint32_t process, thread, stack; /* `thread` and `stack` may be 0 */
    int64_t start_ns, duration_ns;

    /* Set by excess->share. A range is not split: it goes to the first side with an amount. */
    int64_t amounts_ns[EXCESS_SIDES];
    bool is_other_thread; /* not on the thread that runs the loop */
};

struct part {
    enum part_kind kind;
    bool is_other_thread;
    bool is_outer; /* a mere caller of the main part, so not worth naming */
    uint32_t name, module;
    int64_t sums_ns[EXCESS_SIDES];
    int64_t means_ns[EXCESS_SIDES], extra_ns; /* set by excess_settle */
    /* For functions only. `stack` is the call path with the most time on the suspect side. */
    uint32_t stack, depth, last_counted;
    int64_t stack_ns;
};

/* The caller sets the fields up to `stretch`, and zeroes the rest. */
struct excess_time {
    struct report *report;
    void (*share)(const struct excess_time *excess, struct occurrence *occurrence);
    const void *context;
    unsigned kinds;                /* a bit for each wanted part_kind; 0 for all */
    double divisors[EXCESS_SIDES]; /* a side's mean = its sum / divisor; 0 omits the side */
    /*
     * How many times longer the suspect side is than the usual side. A part on another thread is
     * reported only if it grew by more than this factor.
     */
    double stretch;

    GROUPS(struct part) parts;
    GROUPS(struct stack_sums) stacks;
    int64_t usual_ns[PART_KIND_COUNT][2]; /* sums of all stacks, by kind and `is_other_thread` */
    const struct part *main_parts[PART_KIND_COUNT][2];
};

/* Estimates the cost of excess_add for one source, as a row count for summary_is_too_slow. */
uint64_t excess_row_estimate(const struct report *report);
/* Adds the source's events that pass the filter, except communication between ranks. */
void excess_add(struct excess_time *excess, size_t source, const struct filter *filter);
/* Computes each part's means, and chooses the main part of each kind. */
void excess_settle(struct excess_time *excess);
/* Computes the means of a part that the caller has added up itself. */
void excess_find_means(const struct excess_time *excess, struct part *part);
/* Returns the main part of a kind if it has at least `least_ns` of extra time, or else NULL. */
const struct part *excess_main_part(const struct excess_time *excess, enum part_kind kind,
                                    bool is_other_thread, int64_t least_ns);
void excess_free(struct excess_time *excess);

#endif
