/*
 * Reads the calling thread's Python frames. It needs no GIL: a thread's own frames, and the code
 * that they hold, stand still while it is in a hook or a signal handler. After python_find, nothing
 * here makes a system call.
 *
 * A channel holds this state, and the build links the functions in from collectors/python/inside.
 */
#ifndef KYMOPROF_AGENT_PRELOAD_PYTHON_H
#define KYMOPROF_AGENT_PRELOAD_PYTHON_H

#include "agent/preload/native.h"

/* This bit is set in a Python frame's `identity`, and never in a native address. */
#define PYTHON_IDENTITY (UINT64_C(1) << 63)

/* Marks an entry of `merged` as an index into the Python frames, rather than the native ones. */
enum { MERGED_IS_PYTHON = 1 << 15 };

_Static_assert((int)MAX_FRAMES <= (int)MERGED_IS_PYTHON, "an index fits beside the flag");

enum { LINE_INDEX_SIZE = 2048 };

/* The start of an entry in a code object's line table. A zeroed cursor is at the first entry. */
struct line_cursor {
    uint32_t position;
    int32_t instruction; /* the entry's first instruction; LINE_UNKNOWN in an invalid cursor */
    uint32_t lines;      /* the sum of the earlier entries' line deltas */
};

struct line_index {
    struct line_mark {
        uint64_t code;
        int32_t block;
        struct line_cursor cursor;
    } marks[LINE_INDEX_SIZE];
};

struct python_frame {
    uint64_t identity; /* identifies the code object and the instruction */
    uintptr_t code;
    uintptr_t anchor;    /* an address in the native frame that runs this frame; or 0 */
    int32_t instruction; /* a byte offset; negative if the frame has not started */
    struct line_cursor lines;
};

/* A Python frame as the last python_hash saw it. */
struct python_link {
    uintptr_t frame, code, instruction;
    uint64_t hash; /* of this frame and all outer frames */
};

/* A Python frame whose code object has not been read yet. */
struct python_step {
    uintptr_t frame;
    uint32_t loop; /* its evaluation loop, counted from the innermost */
    bool is_in_chunk, is_first_in_chunk;
};

/* The state of a walk through Python's frames. Zero it to begin. Threads may use it in turn. */
struct python_stack {
    /* The results of python_walk. */
    uint32_t count, anchor_count, merged_count;
    enum unwind_outcome outcome;
    /* For python_hash. */
    uint32_t link_count, freed_code_total;

    struct line_index line_index;
    uint16_t merged[2 * MAX_FRAMES];        /* Python and native frames, outermost first */
    struct python_frame frames[MAX_FRAMES]; /* innermost first */
    uintptr_t anchors[MAX_FRAMES];          /* one per evaluation loop, innermost first */
    struct python_step steps[MAX_FRAMES];
    struct python_link links[MAX_FRAMES]; /* outermost first */
};

/* Looks for a Python interpreter in this process, and writes its version to `process`. */
void python_find(struct wire_process *process);
/* An unwinder's `leave_generated_code`, for the code of CPython's JIT. */
bool python_leave_jit(const struct unwinder *unwinder, const struct unwind_stack *stack,
                      struct unwind_registers *registers);

/* The functions below may be called only if the interpreter is readable. */
bool python_is_finalizing(void);
/*
 * Finds the Python frames, and merges them with those of `native`, which has just been walked.
 * `may_be_torn` is for a signal, which can come while the interpreter is changing its frames.
 */
void python_walk(struct python_stack *stack, struct native_stack *native, bool may_be_torn);
/*
 * Hashes the frames that python_walk would find. It is much cheaper, as it reads only the frames
 * that have changed since the last call. Never call it from a signal handler.
 */
uint64_t python_hash(struct python_stack *stack);
/*
 * Writes a frame's name and file into `text`, which has MAX_PRELOAD_TEXT_BYTES. Call it before the
 * thread returns to the interpreter, which could free the code object.
 */
struct python_source {
    uint32_t line, name_bytes, text_bytes;
} python_describe(const struct python_frame *frame, char *text);

#endif
