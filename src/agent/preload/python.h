/*
 * Reads the calling thread's Python frames. It needs no GIL: a thread's own frames, and the code
 * that they hold, stand still while it is in a hook or a signal handler.
 */
#ifndef KYMOPROF_AGENT_PRELOAD_PYTHON_H
#define KYMOPROF_AGENT_PRELOAD_PYTHON_H

#include "agent/preload/native.h"

enum { READABLE_PAGE_COUNT = 16, SEEN_FRAME_COUNT = 256 };

/* Set in the identity of a Python frame, and in no address. */
#define PYTHON_IDENTITY (UINT64_C(1) << 63)

struct python_frame {
    uint64_t identity; /* of its code and instruction */
    uintptr_t code, instruction;
    uintptr_t anchor; /* an address in the native frame that runs it */
};

/* A frame of the chain, as it was at the last python_hash. */
struct python_link {
    uintptr_t frame, code, stamp, instruction;
    uint64_t hash; /* of the chain up to here */
};

/* What a checked walk found in a frame. */
struct seen_frame {
    uintptr_t frame, code, instruction;
    uint64_t identity, walk;
};

struct python_stack {
    uint32_t link_count;
    uint32_t count;
    bool is_cut;
    uint64_t walk;
    uintptr_t c_stack_from, c_stack_top;
    uintptr_t readable_pages[READABLE_PAGE_COUNT];
    struct seen_frame seen[SEEN_FRAME_COUNT];
    struct python_frame frames[MAX_FRAMES]; /* innermost first */
    uintptr_t anchors[MAX_FRAMES];
    struct python_link links[MAX_FRAMES]; /* outermost first */
};

/* Looks for an interpreter in the process, and says what it found. */
void python_find(struct wire_process *process);
/* The rest is only for one that is readable. */
bool python_is_finalizing(void);
/*
 * With `may_be_torn` it checks every read, as a
 * signal can come while the interpreter is changing its chain of frames. The part of the thread's
 * stack that is given needs no check; `from` may be 0 for none.
 */
void python_walk(struct python_stack *stack, bool may_be_torn, uintptr_t from, uintptr_t top);
/*
 * A hash of what python_walk would find, for much less: only frames that have changed since the
 * last call are looked into. Not for a signal handler.
 */
uint64_t python_hash(struct python_stack *stack);
/* Writes a frame's name and file into `text`, which has MAX_PRELOAD_TEXT_BYTES. */
struct python_source {
    uint32_t line, name_bytes, text_bytes;
} python_describe(struct python_stack *stack, const struct python_frame *frame, char *text);

#endif
