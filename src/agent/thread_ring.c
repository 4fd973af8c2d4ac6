#include "agent/thread_ring.h"

#include <link.h>
#include <sys/auxv.h>

/* glibc has it from 2.16. */
#pragma weak getauxval

/* Marks a thread that could get no ring. */
#define RING_UNAVAILABLE ((void *)&agent)

struct ring_shortcut ring_shortcuts[1 << SHORTCUT_BITS];

/* Not TLS: static TLS is the target's to use, and dynamic TLS allocates. */
static pthread_key_t ring_key;
static bool is_started;

static struct ring_header *ring_of_new_thread(void)
{
    struct caller_state caller = agent_save_caller();
    struct ring_header *ring = NULL;

    /* Set first, in case a signal handler or a wrapped system call records too. */
    if (pthread_setspecific(ring_key, RING_UNAVAILABLE) == 0 && !agent.area->stopped) {
        ring = ring_create(SLOT_BYTES);
        if (ring)
            pthread_setspecific(ring_key, ring);
    }
    agent_restore_caller(caller);
    return ring;
}

struct ring_header *ring_find_or_create(void)
{
    struct ring_shortcut *shortcut = ring_shortcut();
    void *ring = pthread_getspecific(ring_key), *nobody = NULL;

    if (ring)
        return ring == RING_UNAVAILABLE ? NULL : ring;
    ring = ring_of_new_thread();
    if (ring &&
        atomic_compare_exchange_strong(&shortcut->thread, &nobody, __builtin_thread_pointer()))
        shortcut->ring = ring;
    return ring;
}

static void close_ring(void *ring)
{
    struct ring_shortcut *shortcut = ring_shortcut();

    if (ring == RING_UNAVAILABLE)
        return;
    if (shortcut->thread == __builtin_thread_pointer()) {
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
    pthread_setspecific(ring_key, NULL);
}

/* There we would run on a second libc, whose thread keys collide with the program's. */
static bool is_static_program(void)
{
    const ElfW(Phdr) *segments = getauxval ? (const void *)getauxval(AT_PHDR) : NULL;

    for (size_t i = 0; segments && i < getauxval(AT_PHNUM); i++) {
        if (segments[i].p_type == PT_INTERP)
            return false;
    }
    return segments != NULL;
}

static void start_once(void)
{
    is_started = !is_static_program() && agent_connect() &&
                 pthread_key_create(&ring_key, close_ring) == 0 &&
                 pthread_atfork(NULL, NULL, start_afresh_in_child) == 0;
}

bool agent_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct caller_state caller = agent_save_caller();

    pthread_once(&once, start_once);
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
