/* Helpers for the heap's hooks. A hook only reports its call; the recorder keeps the totals. */
#ifndef KYMOPROF_COLLECTORS_HEAP_INSIDE_HEAP_H
#define KYMOPROF_COLLECTORS_HEAP_INSIDE_HEAP_H

#include "agent/preload/thread.h"

/* Whether the address is in an allocator library such as jemalloc. Always false for libc's. */
bool heap_is_allocator_code(uintptr_t address);

/* Reads the time after all earlier loads, so a free is never timed before the block's malloc. */
static ALWAYS_INLINE uint64_t heap_time(void)
{
    if (process.has_threads)
        processor_await_loads();
    return agent_time();
}

static ALWAYS_INLINE void heap_note_gain(struct thread *thread, enum preload_kind kind,
                                         const struct call_site *site, const void *address,
                                         size_t size)
{
    struct captured_stack stack = channel_capture_call(thread->calls, site, FROM_HEAP);

    if (stack.node)
        channel_send_event(thread->calls, FROM_HEAP, kind, stack, heap_time(), (uintptr_t)address,
                           size);
}

static ALWAYS_INLINE void heap_note_loss(struct thread *thread, enum preload_kind kind,
                                         const void *address, size_t size)
{
    channel_send_event(thread->calls, FROM_HEAP, kind, NO_STACK, heap_time(), (uintptr_t)address,
                       size);
}

/* Begins a hook. Returns NULL if the hook should only pass the call on. */
static ALWAYS_INLINE struct thread *heap_enter(void)
{
    next_prepare();
    return thread_enter(TASK_HEAP);
}

/* Ends a hook that allocates. `thread` is what heap_enter returned. */
static ALWAYS_INLINE void *heap_leave_with(struct thread *thread, struct call_site site,
                                           void *block, size_t size)
{
    if (thread && block)
        heap_note_gain(thread, PRELOAD_ALLOCATE, &site, block, size);
    if (thread)
        thread_leave();
    return block;
}

#endif
