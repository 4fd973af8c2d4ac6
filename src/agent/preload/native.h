/*
 * Unwinds the calling thread's own stack.
 *
 * A hook may run millions of times a second, and a signal handler finds the caches cold. So both
 * first try a "quick walk", which has two short cuts. It caches simple rules by return address. It
 * also stops at a frame that the last stack had too, after checking that the saved addresses beyond
 * that frame are unchanged.
 */
#ifndef KYMOPROF_AGENT_PRELOAD_NATIVE_H
#define KYMOPROF_AGENT_PRELOAD_NATIVE_H

#include "agent/preload/code_map.h"

enum {
    /* A 32-bit program is short of address space. */
    MAX_FRAMES = sizeof(void *) == 8 ? 16384 : 2048,
    QUICK_RULE_BITS = 12,
    FULL_RULE_COUNT = 512,
    MAPPING_HINT_COUNT = 256,
};

/* A hook's caller. */
struct call_site {
    uintptr_t address; /* inside the call instruction */
    uintptr_t stack_pointer, frame_pointer;
};

/* Use this in the exported hook itself. It forces that function to keep a frame pointer. */
#define CALL_SITE()                                                                                \
    ((struct call_site){(uintptr_t)__builtin_return_address(0) - 1, CALLER_STACK_POINTER(),        \
                        *(const uintptr_t *)__builtin_frame_address(0)})

struct native_frame {
    struct call_site at;
    /* Only the quick walk uses the fields below. */
    uint64_t hash;            /* of this frame and all outer frames */
    uint32_t check_count;     /* how many stack_checks verify those frames */
    bool needs_frame_pointer; /* whether unwinding from here outwards uses `at.frame_pointer` */
};

/* A frame that the quick walk has found, before the frames further out are known. */
struct found_frame {
    struct call_site at;
    /* Where the caller's frame pointer is saved; 0 if this frame leaves the register unchanged. */
    uintptr_t saved_frame_pointer;
    bool is_found_by_frame_pointer;
};

/* A word on the stack that unwinding depended on. */
struct stack_check {
    const uintptr_t *place;
    uintptr_t value;
};

enum quick_kind {
    QUICK_NONE,
    QUICK_FROM_STACK_POINTER,
    QUICK_FROM_FRAME_POINTER,
    QUICK_OUTERMOST,
};

struct quick_rule {
    uintptr_t address;
    uint32_t frame_offset;
    /* How far below the caller's stack pointer its frame pointer is saved; 0 if it isn't saved. */
    uint16_t frame_pointer_depth;
    uint8_t kind;
};

struct mapping_hint {
    uint32_t slot;
    uint32_t checked_in_walk;
};

/* The known bounds of the stack that a thread started on. At first only the top is known. */
struct own_stack {
    uintptr_t top;
    uintptr_t readable_from;        /* known to be readable from here up to `top` */
    uintptr_t foreign_below;        /* lower addresses are on some other stack */
    uintptr_t tried_from, tried_to; /* a range that is readable, and may be part of the stack */
};

/* The unwinder's state and caches, for one thread at a time. Zero it to begin. */
struct native_stack {
    struct own_stack own;
    bool is_in_hurry;    /* true during a walk from the signal handler, to skip slow work */
    int64_t deadline_ns; /* of a walk in the signal handler */
    bool is_late;        /* the walk missed its deadline, so its frames are invalid */
    /* How many `frames` there are, and how many the next walk may reuse. */
    uint32_t count, reusable;
    uint32_t walk;
    uintptr_t readable_page; /* the last page that this walk read outside its stack */
    enum unwind_outcome outcome;
    /* The unwinder and the sampler run on this stack, as the program's may have no room. */
    _Alignas(16) char work_stack[32 << 10];
    struct mapping_hint hints[MAPPING_HINT_COUNT];
    struct quick_rule quick_rules[1 << QUICK_RULE_BITS];
    struct unwind_cache_entry full_rules[FULL_RULE_COUNT];
    struct native_frame frames[MAX_FRAMES]; /* outermost first */
    struct stack_check checks[2 * MAX_FRAMES];
    union {
        struct found_frame found[MAX_FRAMES]; /* innermost first */
        struct {
            uint64_t addresses[MAX_FRAMES], stack_pointers[MAX_FRAMES];
        };
    };
};

static ALWAYS_INLINE bool stack_checks_pass(const struct stack_check *checks, uint32_t count)
{
    uintptr_t differences = 0;

#pragma GCC unroll 4
    for (uint32_t i = 0; i < count; i++)
        differences |= *checks[i].place ^ checks[i].value;
    return !differences;
}

static inline void *native_work_stack_top(struct native_stack *stack)
{
    return stack->work_stack + sizeof stack->work_stack;
}

/* The cache entry for an address. The entry may currently hold another address's rule. */
static ALWAYS_INLINE struct quick_rule *native_quick_rule(struct native_stack *stack,
                                                          uintptr_t address)
{
    return &stack->quick_rules[(uint32_t)address * 0x9e3779b1u >> (32 - QUICK_RULE_BITS)];
}

/* Unwinds from a hook. Returns the stack's hash, or 0 if the quick walk failed. */
uint64_t native_walk_from_hook(struct native_stack *stack, const struct call_site *site);
void native_walk_from_signal(struct native_stack *stack, const struct unwind_registers *registers);
/* Returns the slot of the mapping that holds `address`, or NO_MAPPING. */
uint32_t native_mapping_of(struct native_stack *stack, uint64_t address);
/* Clears the caches. Call it after code was unloaded. */
void native_forget(struct native_stack *stack);

#endif
