/* The recorder's place in a ring. */
#ifndef KYMOPROF_RECORD_RINGS_CURSOR_H
#define KYMOPROF_RECORD_RINGS_CURSOR_H

#include <stdbool.h>

#include "base/array.h"
#include "record/rings/clock.h"
#include "wire/area.h"

/* We publish the tail after this many bytes, so that a writer waiting for space can go on. */
enum { READ_STEP_BYTES = 64 << 10 };

struct ring_cursor {
    struct ring_header *header;
    uint32_t head, tail;
    uint64_t dropped_seen[RECORD_SOURCE_COUNT];
};

/* Loads the writer's head. If the head is invalid, returns false and leaves nothing to read. */
static inline bool cursor_load_head(struct ring_cursor *cursor)
{
    uint32_t head = atomic_load_explicit(&cursor->header->head, memory_order_acquire);
    bool is_sound = head <= RING_MAX_BYTES && head % 8 == 0;

    cursor->head = is_sound ? head : cursor->tail;
    return is_sound;
}

static inline void cursor_set_tail(struct ring_cursor *cursor, uint32_t tail)
{
    cursor->tail = tail;
    atomic_store_explicit(&cursor->header->tail, tail, memory_order_release);
}

/* Copies the next record's header, following a wrap. Returns false if there is no record. */
static inline bool cursor_peek(struct ring_cursor *cursor, struct record *record)
{
    while (cursor->tail != cursor->head) {
        bool fits = cursor->tail <= RING_MAX_BYTES - sizeof *record;

        if (fits)
            memcpy(record, ring_bytes(cursor->header) + cursor->tail, sizeof *record);
        if (fits && (record->kind != RECORD_WRAP || cursor->tail < cursor->head))
            return true;
        cursor_set_tail(cursor, 0);
    }
    return false;
}

/* Empties the ring if its next record is dated far in the future, and so would block the rest. */
static inline bool cursor_skip_future(struct ring_cursor *cursor, const struct agent_clock *clock)
{
    enum { LEEWAY_TICKS = 1 << 29 };
    struct record next;

    if (!cursor_peek(cursor, &next) || next.time <= agent_clock_now(clock) + LEEWAY_TICKS)
        return false;
    cursor_set_tail(cursor, cursor->head);
    return true;
}

/* The bytes from the tail to the head, or to the end of the ring. */
static inline uint32_t cursor_run_bytes(const struct ring_cursor *cursor)
{
    return (cursor->head > cursor->tail ? cursor->head : RING_MAX_BYTES) - cursor->tail;
}

/* How much one of the writer's counts has risen since the last call. */
static inline int64_t take_increase(uint64_t value, uint64_t *seen)
{
    uint64_t increase = value > *seen ? value - *seen : 0;

    *seen = value;
    return (int64_t)MIN(increase, UINT32_MAX);
}

static inline int64_t cursor_take_dropped(struct ring_cursor *cursor, unsigned source)
{
    return take_increase(cursor->header->dropped_records[source], &cursor->dropped_seen[source]);
}

#endif
