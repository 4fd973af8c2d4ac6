#include "agent/thread_ring.h"

#include "agent/thread_key.h"

/* Marks a thread that could get no ring. */
#define RING_UNAVAILABLE ((void *)&agent)

struct ring_shortcut ring_shortcuts[1 << SHORTCUT_BITS];

static bool is_started;

struct ring_header *ring_find_or_create(void)
{
    struct ring_shortcut *shortcut = ring_shortcut();
    void *ring = thread_key_get(), *nobody = NULL;

    if (ring)
        return ring == RING_UNAVAILABLE ? NULL : ring;

    struct caller_state caller = agent_save_caller();

    /* Set the key first, so that a signal handler or a hook can't re-enter ring_create. */
    if (thread_key_set(RING_UNAVAILABLE) && !agent.area->stopped &&
        (ring = ring_create(SLOT_FIRST_BYTES, SLOT_BYTES)))
        thread_key_set(ring);
    agent_restore_caller(caller);
    if (ring && atomic_compare_exchange_strong(&shortcut->thread, &nobody, agent_thread_pointer()))
        shortcut->ring = ring;
    return ring;
}

static void close_ring(void *ring)
{
    struct ring_shortcut *shortcut = ring_shortcut();

    if (ring == RING_UNAVAILABLE)
        return;
    if (shortcut->thread == agent_thread_pointer()) {
        shortcut->ring = NULL;
        shortcut->thread = NULL;
    }
    ring_close(ring);
}

/* The child has the parent's ring mapped, and must not write to it. */
static void start_afresh_in_child(void)
{
    ring_forget_instance();
    memset(ring_shortcuts, 0, sizeof ring_shortcuts);
    thread_key_set(NULL);
}

static void start_once(void)
{
    is_started = thread_key_is_safe() && agent_connect() &&
                 thread_key_create(close_ring, start_afresh_in_child);
}

bool agent_start(void)
{
    struct caller_state caller = agent_save_caller();

    thread_key_once(start_once);
    agent_restore_caller(caller);
    return is_started;
}

uint64_t ring_new_id(void)
{
    struct ring_header *ring = ring_of_this_thread();

    return ring ? ++ring_writer(ring)->last_id : 1;
}

void ring_note_shortened_name(void)
{
    struct ring_header *ring = ring_of_this_thread();

    if (ring)
        atomic_fetch_add_explicit(&ring->shortened_names, 1, memory_order_relaxed);
}
