/* The time that threads spend blocked on locks, or spinning on them. */
#ifndef KYMOPROF_ANALYSIS_CPU_LOCKS_H
#define KYMOPROF_ANALYSIS_CPU_LOCKS_H

#include "analysis/common/summary.h"

/* The fewest waits with which a thread counts as contending for a lock. */
enum { LEAST_LOCK_WAITS = 10 };

/* The waits of one function in one process. */
struct lock_place {
    uint32_t process;
    /* The function that waits (see origin.h), or for waits without a stack, the call's name. */
    uint32_t waiter;
    uint32_t holder; /* set by locks_guess_holder; 0 if nothing stands out */
    int64_t count, waited_ns, thread_count;
    int64_t gil_ns; /* the part spent on Python's global interpreter lock */
    int64_t longest_start_ns, longest_ns;
};

struct lock_waiter {
    int64_t count, lost_ns; /* `lost_ns` counts only time within the filter's span */
};

struct locks {
    const struct summary_request *request;
    struct report *report;
    GROUPS(struct lock_place) places; /* sorted by waiting time, longest first */
    struct lock_waiter *threads;

    uint8_t *traits; /* by stack */
    uint32_t *origins;
    uint32_t stack_count;
    struct map known_names, by_thread;
};

/* Call locks_free afterwards. */
bool locks_load(struct locks *locks, const struct summary_request *request);
/*
 * Guesses which function held the lock. A report does not identify locks, so this picks the
 * function that other threads are often in during these waits, and seldom otherwise.
 */
void locks_guess_holder(struct locks *locks, struct lock_place *place);
void locks_free(struct locks *locks);

#endif
