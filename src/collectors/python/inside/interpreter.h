/* The interpreter in this process, and how to read its objects. All of it is signal-safe. */
#ifndef KYMOPROF_COLLECTORS_PYTHON_INSIDE_INTERPRETER_H
#define KYMOPROF_COLLECTORS_PYTHON_INSIDE_INTERPRETER_H

#include "agent/hooking/memory.h"
#include "agent/preload/python.h"
#include "collectors/python/inside/layout.h"

enum { CODE_BUCKET_COUNT = 4096 };

struct python_interpreter {
    const struct python_layout *layout; /* NULL unless the interpreter's frames can be read */
    uintptr_t code_type, none, loop;    /* `loop` is _PyEval_EvalFrameDefault */
    size_t prologue_bytes; /* the length of the loop's first part, which links its frames */
    bool has_tail_calls;   /* the loop calls a function for each opcode */
    /* How many code objects have been freed: in all, and by a hash of their address. */
    _Atomic uint32_t freed_code_total, freed_code[CODE_BUCKET_COUNT];
};

extern HIDDEN struct python_interpreter python_interpreter;

/* The calling thread's state; 0 if it has none, or once finalizing has begun. */
uintptr_t python_thread_state(void);

static ALWAYS_INLINE uintptr_t python_word(uintptr_t address)
{
    uintptr_t word;

    memcpy(&word, (const void *)address, sizeof word);
    return word;
}

static ALWAYS_INLINE int32_t python_int(uintptr_t address)
{
    int32_t number;

    memcpy(&number, (const void *)address, sizeof number);
    return number;
}

static ALWAYS_INLINE _Atomic uint32_t *python_code_bucket(uintptr_t code)
{
    return &python_interpreter.freed_code[mix(code, 0) % CODE_BUCKET_COUNT];
}

/* Returns an id that no earlier code object at this address had. `code` is not dereferenced. */
static ALWAYS_INLINE uint64_t python_code_identity(uintptr_t code)
{
    return mix(mix(code, 0), atomic_load_explicit(python_code_bucket(code), memory_order_relaxed));
}

static ALWAYS_INLINE uintptr_t python_frame_code(const struct python_layout *at, uintptr_t frame)
{
    /* From 3.14 the lowest bit tells whether the reference is counted. */
    return python_word(frame + at->frame_code) & ~(uintptr_t)1;
}

static ALWAYS_INLINE uint8_t python_frame_origin(const struct python_layout *at, uintptr_t frame)
{
    return *(const uint8_t *)(frame + at->frame_origin);
}

static ALWAYS_INLINE bool python_frame_is_shim(const struct python_layout *at, uintptr_t frame)
{
    return at->minor >= 12 && python_frame_origin(at, frame) >= SHIM_OWNER;
}

static ALWAYS_INLINE uintptr_t python_innermost_frame(const struct python_layout *at,
                                                      uintptr_t thread)
{
    return python_word(at->thread_frame
                           ? thread + at->thread_frame
                           : python_word(thread + at->thread_c_frame) + at->c_frame_frame);
}

/* Returns the lowest address in a range of the C stack that looks like a 3.13+ shim frame; or 0. */
uintptr_t python_search_shim(uintptr_t from, uintptr_t to);

/*
 * The first half of python_walk. Fills `anchors`, and `frames` except for their identities and
 * lines. `outcome` says whether the chain was whole. Returns false for a thread that runs no
 * Python.
 */
bool python_read_chain(struct python_stack *stack, struct native_stack *native, bool may_be_torn);
/* The second half of python_walk. Fills `merged`, and sets `outcome` for the merged stack. */
void python_merge(struct python_stack *stack, struct native_stack *native, bool is_python_thread);

enum { NO_NATIVE_FRAME = -1 };

/* The index of the native frame whose part of the stack holds `anchor`. */
int32_t python_holder_of(const struct native_stack *native, uintptr_t anchor);
/* Returns the first frame in greenlet's library, from `inner` to `outer`; or NO_NATIVE_FRAME. */
int32_t python_find_greenlet(struct native_stack *native, int32_t inner, int32_t outer);

#endif
