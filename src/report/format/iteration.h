/* Tells which of a process's ranges are its iterations. */
#ifndef KYMOPROF_REPORT_FORMAT_ITERATION_H
#define KYMOPROF_REPORT_FORMAT_ITERATION_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct iteration_mark {
    int64_t number; /* from the name, or -1 */
    /* 0 if not an iteration; higher is more certain. Only a process's strongest marks count. */
    int strength;
};

/* `chosen` is the name that the user gave, or NULL to recognise the usual ones. */
struct iteration_mark iteration_mark_of(const char *name, size_t size, const char *chosen);

/* Numbers the iterations of one process. Start from a zeroed struct. */
struct iteration_counter {
    int strength;
    int64_t unnumbered;
};

/* Call when an iteration starts. Returns the number in its name, or else 0, 1, 2 and so on. */
int64_t iteration_begin(struct iteration_counter *counter, struct iteration_mark mark);

static inline bool iteration_counts(const struct iteration_counter *counter, int strength)
{
    return strength > 0 && strength == counter->strength;
}

#endif
