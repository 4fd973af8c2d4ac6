#include "record/naming/outer_history.h"

#include "base/array.h"
#include "base/shortage.h"
#include "os/clock.h"

/* A reading applies to a sample only if taken at most 50 ms after it or 1 s before it. */
#define LATEST_FIRST_READING_NS (50 * NS_PER_MS)
#define EARLIEST_LAST_READING_NS NS_PER_SECOND
/* Readings come about a millisecond apart, so they can miss callers that last only this long. */
#define SHORTEST_STEADY_NS (2 * NS_PER_MS)

enum {
    MAX_HISTORIES = 4096,
    MAX_ADDRESSES = 1 << 18,
    /* A short-lived chain of callers adds this much to `doubt`. Each reading subtracts 1. */
    DOUBT_STEP = 48,
    MAX_DOUBT = 8 * DOUBT_STEP,
};

struct outer_history *outer_history_of(struct outer_histories *histories, uint64_t stack_address,
                                       uint64_t function)
{
    if (histories->by_frame.count >= MAX_HISTORIES || histories->address_count >= MAX_ADDRESSES)
        outer_histories_free(histories);

    struct outer_history *history = map_get_pointer(&histories->by_frame, stack_address, function);

    if (history)
        return history;
    history = shortage_check(calloc(1, sizeof *history));
    if (history && map_put_pointer(&histories->by_frame, stack_address, function, history))
        return history;
    free(history);
    return NULL;
}

void outer_history_add(struct outer_histories *histories, struct outer_history *history,
                       const uint64_t *addresses, size_t count, size_t shared_count,
                       int64_t time_ns)
{
    struct outer_version *current = &history->current;

    history->doubt -= history->doubt > 0;
    history->gap_ns = time_ns - current->last_ns;
    if (shared_count == count && count == current->count) {
        memcpy(current->addresses, addresses, count * sizeof *addresses);
        current->last_ns = time_ns;
        return;
    }

    uint64_t *copy = shortage_check(malloc(count * sizeof *copy));

    if (!copy)
        return;
    history->steady_count =
        history->doubt ? MIN(history->steady_count, shared_count) : shared_count;
    if (current->count > 0 && current->last_ns - current->first_ns < SHORTEST_STEADY_NS)
        history->doubt = MIN(history->doubt + DOUBT_STEP, MAX_DOUBT);
    if (current->count > 0 &&
        (!history->briefest_ns || time_ns - current->first_ns < history->briefest_ns))
        history->briefest_ns = time_ns - current->first_ns;
    histories->address_count += count - history->previous.count;
    free(history->previous.addresses);
    history->previous = *current;
    history->shared_count = shared_count;
    *current = (struct outer_version){memcpy(copy, addresses, count * sizeof *copy), count, time_ns,
                                      time_ns};
}

bool outer_history_wants_reading(const struct outer_history *history, int64_t sample_ns,
                                 int64_t now_ns)
{
    return history->tried_ns < sample_ns &&
           (history->current.count > 0 || now_ns - sample_ns <= LATEST_FIRST_READING_NS);
}

struct known_callers outer_history_callers(const struct outer_history *history, int64_t sample_ns)
{
    const struct outer_version *current = &history->current, *previous = &history->previous;
    const struct outer_version *version =
        previous->count > 0 && sample_ns <= previous->last_ns ? previous : current;

    if (version->count == 0 || sample_ns - version->last_ns > EARLIEST_LAST_READING_NS)
        return (struct known_callers){0};
    if (history->doubt > DOUBT_STEP)
        return (struct known_callers){current->addresses, history->steady_count};
    /* If the gap in the readings is long enough to hide a change, trust only the shared callers. */
    if (history->briefest_ns && version == current &&
        (sample_ns > current->last_ns ? sample_ns - current->last_ns : history->gap_ns) >
            history->briefest_ns)
        return (struct known_callers){current->addresses, history->shared_count};
    if (sample_ns >= version->first_ns)
        return (struct known_callers){version->addresses, version->count, true};
    if (previous->count > 0 &&
        (version == previous || sample_ns - previous->last_ns <= EARLIEST_LAST_READING_NS))
        return (struct known_callers){version->addresses,
                                      version == current ? history->shared_count : 0};
    return version->first_ns - sample_ns <= LATEST_FIRST_READING_NS
               ? (struct known_callers){version->addresses, version->count, true}
               : (struct known_callers){0};
}

void outer_histories_free(struct outer_histories *histories)
{
    struct outer_history *history;

    for (size_t position = 0; (history = map_next_pointer(&histories->by_frame, &position));) {
        free(history->current.addresses);
        free(history->previous.addresses);
        free(history);
    }
    map_free(&histories->by_frame);
    *histories = (struct outer_histories){0};
}
