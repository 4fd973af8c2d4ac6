/* The writer's side of a ring. It takes no lock, and is safe in a signal handler. */
#ifndef KYMOPROF_AGENT_RING_H
#define KYMOPROF_AGENT_RING_H

#include "agent/agent.h"

/* The writer's private state. It lies in the ring's header, so a thread needs no other memory. */
struct ring_writer {
    uint32_t cursor;
    uint32_t limit; /* records that end by this offset need no check for room */
    uint32_t capacity, mapped_bytes;
    uint32_t slot;
    uint64_t last_id;
    int64_t lap_started_ns;
    uint32_t stalled_progress;
    bool never_waits;   /* no waits or system calls; the caller counts dropped records */
    bool stalled;       /* a wait timed out, and the recorder has not moved since */
    uint8_t gap_owed;   /* a bit for each source with drops that no RECORD_GAP has told yet */
    volatile bool busy; /* keeps a signal handler from writing in the middle of a record */
};
_Static_assert(sizeof(struct ring_writer) <= 64, "fits writer_private");

/*
 * Creates a ring that can grow from `first_bytes` to `mapped_bytes`, both powers of two. On a
 * failure, increments `threads_without_ring` and returns NULL.
 */
struct ring_header *ring_create(uint32_t first_bytes, uint32_t mapped_bytes);
void ring_close(struct ring_header *ring);
/* Call it in a forked child, so that the child's rings count as another process's. */
void ring_forget_instance(void);
/* Wakes the recorder to drain the rings. */
void ring_doorbell(void);
/* The slow half of ring_begin. */
bool ring_make_room(struct ring_header *ring, uint32_t size, unsigned source);

static inline struct ring_writer *ring_writer(struct ring_header *ring)
{
    return (struct ring_writer *)(void *)ring->writer_private;
}

/* Reserves room for a record, which ring_commit then publishes. NULL if the record is dropped. */
static inline struct record *ring_begin(struct ring_header *ring, uint32_t size, unsigned source)
{
    struct ring_writer *writer = ring_writer(ring);

    if (__builtin_expect(writer->busy, 0)) {
        atomic_fetch_add_explicit(&ring->dropped_records[source], 1, memory_order_relaxed);
        return NULL;
    }
    writer->busy = true;
    atomic_signal_fence(memory_order_seq_cst);
    if (__builtin_expect(writer->cursor + size > writer->limit, 0) &&
        !ring_make_room(ring, size, source)) {
        writer->busy = false;
        return NULL;
    }
    return (struct record *)(void *)(ring_bytes(ring) + writer->cursor);
}

static inline void ring_commit(struct ring_header *ring, const struct record *record, uint32_t size)
{
    struct ring_writer *writer = ring_writer(ring);

    writer->cursor = (uint32_t)((const uint8_t *)record - ring_bytes(ring)) + size;
    atomic_store_explicit(&ring->head, writer->cursor, memory_order_release);
    atomic_signal_fence(memory_order_seq_cst);
    writer->busy = false;
}

/* Copies a whole record into the ring. Returns the copy, or NULL if the record was dropped. */
static inline void *ring_write(struct ring_header *ring, const void *record, uint32_t size,
                               unsigned source)
{
    struct record *room = ring_begin(ring, size, source);

    if (room) {
        memcpy(room, record, size);
        ring_commit(ring, room, size);
    }
    return room;
}

#endif
