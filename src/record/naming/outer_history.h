/*
 * Decides which callers a sample had, from readings of its thread's stack at other moments.
 *
 * A history belongs to one function at one stack address. A sample gets the callers that the
 * readings before and after the sample agree on. If callers change so fast that the readings could
 * miss a change, the sample gets only the callers that all recent readings share.
 */
#ifndef KYMOPROF_RECORD_NAMING_OUTER_HISTORY_H
#define KYMOPROF_RECORD_NAMING_OUTER_HISTORY_H

#include "base/map.h"

/* One chain of callers, from the innermost to the thread's entry, and when it was seen. */
struct outer_version {
    uint64_t *addresses;
    size_t count;
    int64_t first_ns, last_ns;
};

struct outer_history {
    struct outer_version current, previous;
    int64_t tried_ns;    /* the time of the last reading, even if it found no callers */
    int64_t gap_ns;      /* between the last two readings that found callers */
    int64_t briefest_ns; /* the shortest life of an `outer_version`; 0 until one has ended */
    size_t shared_count; /* how many callers `current` and `previous` share */
    /*
     * `doubt` is above 0 while the callers change fast. `steady_count` is the number of callers
     * that have stayed the same since `doubt` was last 0.
     */
    size_t steady_count, doubt;
};

/* A zeroed set is empty. */
struct outer_histories {
    struct map by_frame;
    size_t address_count;
};

/* Finds or adds a history, which is valid until the next call. NULL if out of memory. */
struct outer_history *outer_history_of(struct outer_histories *histories, uint64_t stack_address,
                                       uint64_t function);
/* Adds a reading, whose first `shared_count` functions match those of the previous reading. */
void outer_history_add(struct outer_histories *histories, struct outer_history *history,
                       const uint64_t *addresses, size_t count, size_t shared_count,
                       int64_t time_ns);
/* Whether a reading that is taken now could still show the sample's callers. */
bool outer_history_wants_reading(const struct outer_history *history, int64_t sample_ns,
                                 int64_t now_ns);

struct known_callers {
    const uint64_t *addresses;
    size_t count;
    bool are_all;
};

struct known_callers outer_history_callers(const struct outer_history *history, int64_t sample_ns);
void outer_histories_free(struct outer_histories *histories);

#endif
