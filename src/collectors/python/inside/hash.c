/* Hashes a thread's Python stack in a hook. There the chain is consistent, and needs no checks. */
#include "agent/hooking/next.h"
#include "collectors/python/inside/interpreter.h"

/* For a shim frame, keeps only its address, as its other fields may be uninitialised. */
static ALWAYS_INLINE struct python_link link_of(const struct python_layout *at, uintptr_t frame)
{
    if (python_frame_is_shim(at, frame))
        return (struct python_link){frame};
    return (struct python_link){
        .frame = frame,
        .code = python_frame_code(at, frame),
        .instruction = at->minor == 10 ? (uintptr_t)python_int(frame + at->frame_instruction)
                                       : python_word(frame + at->frame_instruction),
    };
}

/*
 * Checks the cached links from the innermost outwards, and returns 0 if none has changed. It stops
 * at the first change, as the frames beyond that may be dead.
 */
static ALWAYS_INLINE uint32_t first_changed_link(const struct python_layout *at,
                                                 const struct python_link *links, uint32_t count)
{
    for (; count > 0; count--) {
        const struct python_link *known = &links[count - 1];
        struct python_link live = link_of(at, known->frame);

        if ((live.code ^ known->code) | (live.instruction ^ known->instruction) |
            (python_word(known->frame + at->frame_previous) ^ (count > 1 ? known[-1].frame : 0)))
            break;
    }
    return count;
}

static ALWAYS_INLINE uint64_t hash_chain(struct python_stack *stack, const struct python_layout *at,
                                         uintptr_t thread)
{
    enum { SEARCHED_LINKS = 4 };
    struct python_link *links = stack->links;
    uint32_t known = stack->link_count, kept = 0, found = 0;

    for (uintptr_t frame = python_innermost_frame(at, thread); frame && found < MAX_FRAMES;
         frame = python_word(frame + at->frame_previous)) {
        uint32_t place = known;

        while (place > 0 && place + SEARCHED_LINKS > known && links[place - 1].frame != frame)
            place--;
        if (place > 0 && links[place - 1].frame == frame) {
            uint32_t changed = first_changed_link(at, links, place);

            if (!changed && place + found <= MAX_FRAMES) {
                kept = place;
                break;
            }
            known = changed ? changed - 1 : 0;
        }
        stack->anchors[found++] = frame;
    }

    uint64_t hash = kept ? links[kept - 1].hash : 0;

    stack->link_count = kept + found;
    for (struct python_link *link = &links[kept]; found > 0; link++) {
        *link = link_of(at, stack->anchors[--found]);
        /* In 3.11, also hash `is_entry`, which affects how Python and native frames interleave. */
        hash += at->minor == 11 ? python_frame_origin(at, link->frame) : 0;
        link->hash = hash =
            mix(hash, link->code ? python_code_identity(link->code) + link->instruction : 1);
    }
    return hash;
}

/* Compiled for each version, so that the offsets are constants. */
uint64_t python_hash(struct python_stack *stack)
{
#define FOR_VERSION(number)                                                                        \
    case number:                                                                                   \
        return hash_chain(stack, &python_layouts[(number)-10], thread);
    uintptr_t thread = python_thread_state();
    uint32_t freed =
        atomic_load_explicit(&python_interpreter.freed_code_total, memory_order_relaxed);

    /* Code was freed, so new code may now lie at the address that a remembered link holds. */
    if (UNLIKELY(freed != stack->freed_code_total)) {
        stack->freed_code_total = freed;
        stack->link_count = 0;
    }
    switch (thread ? python_interpreter.layout->minor : 0) {
        FOR_VERSION(10)
        FOR_VERSION(11)
        FOR_VERSION(12)
        FOR_VERSION(13)
        FOR_VERSION(14)
    default:
        return 0;
    }
}
