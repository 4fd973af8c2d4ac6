/* The calling thread's ring, for the agent that vendors' libraries load. */
#ifndef KYMOPROF_AGENT_THREAD_RING_H
#define KYMOPROF_AGENT_THREAD_RING_H

#include <pthread.h>

#include "agent/ring.h"

/* Caches a thread's ring, to save a call of thread_key_get. Only the owning thread reads `ring`. */
struct ring_shortcut {
    _Atomic(void *) thread;
    struct ring_header *ring;
};

enum { SHORTCUT_BITS = 8 };

extern HIDDEN struct ring_shortcut ring_shortcuts[1 << SHORTCUT_BITS];

/* Connects to the recorder. Any thread may call it, any number of times. */
bool agent_start(void);
/* Returns a non-zero id that is unique across all threads and processes of the recording. */
uint64_t ring_new_id(void);
void ring_note_shortened_name(void);
/* The slow half of ring_of_this_thread. */
struct ring_header *ring_find_or_create(void);

static ALWAYS_INLINE void *agent_thread_pointer(void)
{
#ifdef _WIN32
    void *block;

    __asm__("movq %%gs:0x30, %0" : "=r"(block));
    return block;
#else
    return __builtin_thread_pointer();
#endif
}

/* Hashes the calling thread to an index of `bits` bits. Threads may collide. */
static inline uint32_t agent_thread_slot(unsigned bits)
{
    uint32_t page = (uint32_t)((uintptr_t)agent_thread_pointer() >> 12);

    return page * 0x9e3779b1u >> (32 - bits);
}

static inline struct ring_shortcut *ring_shortcut(void)
{
    return &ring_shortcuts[agent_thread_slot(SHORTCUT_BITS)];
}

static inline struct ring_header *ring_of_this_thread(void)
{
    struct ring_shortcut *shortcut = ring_shortcut();
    bool is_ours =
        atomic_load_explicit(&shortcut->thread, memory_order_relaxed) == agent_thread_pointer();

    if (__builtin_expect(is_ours && shortcut->ring, 1))
        return shortcut->ring;
    return ring_find_or_create();
}

#endif
