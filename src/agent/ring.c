#include "agent/ring.h"

#include "agent/slot.h"

enum {
    MAX_STALL_NS = 100000000,
    /* Pauses get longer each time, or many waiting threads would starve the recorder. */
    SHORTEST_PAUSE_NS = 50000,
    LONGEST_PAUSE_NS = 4000000,
    /* A ring grows if its writer goes round it in less than this time. */
    SHORTEST_LAP_NS = 200000000,
    /* A budget for all rings together, so that rings stay smaller when there are many threads. */
    ALL_RINGS_BYTES = 24 << 20,
    /* Kept free, so that a wrap record always fits and the head never reaches the tail. */
    RESERVED_BYTES = sizeof(struct record),
};

static _Atomic uint32_t instance;

void ring_doorbell(void)
{
    atomic_fetch_add(&agent.area->doorbell, 1);
    slot_wake_recorder();
}

static bool claim_slot(uint32_t *slot)
{
    struct area_header *area = agent.area;

    for (*slot = 0; *slot < area->slot_count && *slot < AREA_MAX_SLOTS; ++*slot) {
        uint32_t state = SLOT_FREE, used = area->slots_used;

        if (area->slot_states[*slot] != SLOT_FREE ||
            !atomic_compare_exchange_strong(&area->slot_states[*slot], &state, SLOT_CLAIMED))
            continue;
        while (used <= *slot && !atomic_compare_exchange_weak(&area->slots_used, &used, *slot + 1))
            continue;
        return true;
    }
    return false;
}

void ring_forget_instance(void)
{
    instance = 0;
}

static void activate(struct ring_header *ring, uint32_t slot, uint32_t first_bytes,
                     uint32_t mapped_bytes)
{
    memset(ring, 0, sizeof *ring);
    slot_name_thread(ring);
    if (!instance)
        atomic_compare_exchange_strong(&instance, &(uint32_t){0}, ++agent.area->last_instance);
    ring->instance = instance;
    ring->kind = agent.ring_kind;
    ring->created_at = agent_time();
    *ring_writer(ring) = (struct ring_writer){
        .capacity = first_bytes - (uint32_t)sizeof *ring,
        .mapped_bytes = mapped_bytes,
        .slot = slot,
        .last_id = (uint64_t)++agent.area->last_serial << 36,
        .lap_started_ns = agent_monotonic_ns(),
    };
    atomic_store_explicit(&agent.area->slot_states[slot], SLOT_ACTIVE, memory_order_release);
    ring_doorbell();
}

struct ring_header *ring_create(uint32_t first_bytes, uint32_t mapped_bytes)
{
    uint32_t slot;
    bool has_slot = claim_slot(&slot);
    struct ring_header *ring = has_slot ? slot_map(slot, first_bytes, mapped_bytes) : NULL;

    if (ring) {
        activate(ring, slot, first_bytes, mapped_bytes);
        return ring;
    }
    if (has_slot)
        agent.area->slot_states[slot] = SLOT_FREE;
    agent.area->threads_without_ring++;
    return NULL;
}

void ring_close(struct ring_header *ring)
{
    uint32_t slot = ring_writer(ring)->slot;

    slot_unmap(ring, ring_writer(ring)->mapped_bytes);
    atomic_store_explicit(&agent.area->slot_states[slot], SLOT_CLOSED, memory_order_release);
}

static bool take_grant(struct ring_header *ring)
{
    struct ring_writer *writer = ring_writer(ring);
    uint32_t granted_bytes = ring->granted_bytes;
    bool is_more =
        granted_bytes > writer->capacity + sizeof *ring && granted_bytes <= writer->mapped_bytes;

    writer->capacity = is_more ? granted_bytes - (uint32_t)sizeof *ring : writer->capacity;
    return is_more;
}

static bool grow(struct ring_header *ring)
{
    struct ring_writer *writer = ring_writer(ring);
    uint32_t slot_bytes = writer->capacity + (uint32_t)sizeof *ring;
    bool is_affordable = (uint64_t)slot_bytes * 2 * agent.area->slots_used <= ALL_RINGS_BYTES;

    if (slot_bytes >= writer->mapped_bytes || (!is_affordable && slot_bytes >= SLOT_FIRST_BYTES))
        return false;
    /*
     * Ask the recorder for the pages: a hook may be short of stack, and a descriptor of ours could
     * race with the program's.
     */
    if (agent.ring_kind == RING_PRELOADED) {
        uint32_t wanted_bytes = slot_bytes * (slot_bytes < SLOT_FIRST_BYTES ? 4 : 2);

        ring->wanted_bytes = wanted_bytes > ring->wanted_bytes ? wanted_bytes : ring->wanted_bytes;
        return false;
    }

    bool grown = slot_double(writer->slot, slot_bytes);

    writer->capacity += grown ? slot_bytes : 0;
    return grown;
}

static void add_empty_record(struct ring_header *ring, enum record_kind kind)
{
    struct ring_writer *writer = ring_writer(ring);
    struct record record = {.kind = (uint8_t)kind, .domain = writer->gap_owed};

    memcpy(ring_bytes(ring) + writer->cursor, &record, sizeof record);
    writer->cursor = kind == RECORD_WRAP ? 0 : writer->cursor + (uint32_t)sizeof record;
    atomic_store_explicit(&ring->head, writer->cursor, memory_order_release);
}

/* Makes room for `size` bytes, wrapping or growing the ring if needed, and sets `writer->limit`. */
static bool find_room(struct ring_header *ring, uint32_t tail, uint32_t size)
{
    struct ring_writer *writer = ring_writer(ring);

    if (tail <= writer->cursor && writer->cursor + size + RESERVED_BYTES > writer->capacity) {
        int64_t now_ns = agent_monotonic_ns();

        if (!take_grant(ring) &&
            (writer->stalled || now_ns - writer->lap_started_ns >= SHORTEST_LAP_NS ||
             !grow(ring))) {
            if (tail == 0)
                return false;
            add_empty_record(ring, RECORD_WRAP);
            writer->lap_started_ns = now_ns;
        }
    }

    uint32_t end = tail > writer->cursor && tail < writer->capacity ? tail : writer->capacity;
    /* Force the slow path every quarter of the ring, to wake the recorder well before it fills. */
    uint32_t next_visit = writer->cursor + size + writer->capacity / 4;

    if (writer->cursor + size + RESERVED_BYTES > end)
        return false;
    writer->limit = end - RESERVED_BYTES < next_visit ? end - RESERVED_BYTES : next_visit;
    return true;
}

static bool wait_for_room(struct ring_header *ring, uint32_t size)
{
    struct ring_writer *writer = ring_writer(ring);
    uint32_t progress = agent.area->progress;
    int64_t progress_ns = 0;
    long pause_ns = SHORTEST_PAUSE_NS;

    if (!writer->stalled)
        ring_doorbell();
    while (!find_room(ring, atomic_load_explicit(&ring->tail, memory_order_acquire), size)) {
        if (agent.area->stopped || agent.area->slot_states[writer->slot] == SLOT_CLOSED ||
            (writer->stalled && progress == writer->stalled_progress))
            return false;
        if (!progress_ns || progress != agent.area->progress) {
            progress = agent.area->progress;
            progress_ns = agent_monotonic_ns();
        }
        writer->stalled = agent_monotonic_ns() - progress_ns >= MAX_STALL_NS;
        writer->stalled_progress = progress;
        slot_pause(pause_ns);
        pause_ns += pause_ns < LONGEST_PAUSE_NS ? pause_ns / 2 : 0;
    }
    writer->stalled = false;
    return true;
}

bool ring_make_room(struct ring_header *ring, uint32_t size, unsigned source)
{
    struct ring_writer *writer = ring_writer(ring);

    writer->limit = 0;
    if (agent.area->stopped)
        return false;
    if (writer->never_waits)
        return find_room(ring, atomic_load_explicit(&ring->tail, memory_order_acquire), size);

    struct caller_state caller = agent_save_caller();
    bool has_room = wait_for_room(ring, size + (writer->gap_owed ? RESERVED_BYTES : 0));

    if (!has_room && !agent.area->stopped)
        atomic_fetch_add_explicit(&ring->dropped_records[source], 1, memory_order_relaxed);
    else if (has_room && writer->gap_owed)
        add_empty_record(ring, RECORD_GAP);
    writer->gap_owed = has_room ? 0 : (uint8_t)(writer->gap_owed | 1u << source);
    agent_restore_caller(caller);
    return has_room;
}
