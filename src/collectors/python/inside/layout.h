/* The byte offsets of the fields that a stack walk needs, in each 64-bit CPython with the GIL. */
#ifndef KYMOPROF_COLLECTORS_PYTHON_INSIDE_LAYOUT_H
#define KYMOPROF_COLLECTORS_PYTHON_INSIDE_LAYOUT_H

#include <stdint.h>

/* These offsets are the same in every version that has the field. */
enum {
    OBJECT_TYPE = 8,
    OBJECT_LENGTH = 16, /* of a string, of bytes, or of code from 3.11 */
    TYPE_BASIC_SIZE = 32,
    TYPE_DEALLOCATOR = 48,
    STRING_STATE = 32,
    STRING_WIDTH_SHIFT = 2, /* 3 bits of the state give the bytes per character */
    STRING_IS_COMPACT = 1 << 5,
    STRING_IS_ASCII = 1 << 6,
    BYTES_DATA = 32,
    THREAD_STATE_BYTES = 512, /* an upper bound, for the versions with C frames */
    SHIM_OWNER = 3,           /* a frame whose `owner` is at least this is a shim */
    /* From 3.11, frames lie side by side in the chunks of the thread's data stack. */
    CHUNK_PREVIOUS = 0,
    CHUNK_SIZE = 8,
    CHUNK_USED_WORDS = 16, /* valid once the chunk is no longer the last */
    CHUNK_DATA = 24,
    /* A generator holds its frame, and links its exception state to the thread's while it runs. */
    EXCEPTION_STATE_PREVIOUS = 8,
    EXCEPTION_STATE_TO_FRAME = 32,
    /* In 3.10, a frame is an object. */
    FRAME_OBJECT_STACK_DEPTH = 80, /* negative while the frame is executing */
    FRAME_OBJECT_GENERATOR = 88,
};

/*
 * Each call of the evaluation loop leaves a marker on the C stack, which tells us where its Python
 * frames belong among the native ones. The marker is a "C frame" up to 3.12, and a dummy Python
 * frame, the "shim", from 3.12.
 *
 * An offset of 0 means that the version lacks the field, or that the field is its struct's first.
 */
struct python_layout {
    uint8_t minor;
    uint8_t thread_frame, thread_c_frame, thread_exception_state;
    uint16_t thread_chunk; /* `datastack_chunk`; the next word is `datastack_top` */
    uint8_t c_frame_previous, c_frame_frame;
    uint8_t frame_previous, frame_code, frame_instruction;
    uint8_t frame_origin; /* `is_entry` in 3.11, and `owner` from 3.12 */
    uint8_t frame_size;   /* a frame's size without its locals and value stack */
    uint8_t code_size;    /* a code object's size; from 3.11, its bytecode starts there */
    uint8_t code_name, code_qualified_name, code_file, code_first_line, code_lines;
    uint8_t code_value_count, code_local_count;
    uint8_t ascii_size, compact_size; /* header sizes of an ASCII and of a non-ASCII string */
};

static const struct python_layout python_layouts[] = {
    {10, 24, 48, 0, 0, 8, 0, 24, 32, 96, 0, 0, 176, 112, 112, 104, 40, 120, 0, 0, 48, 72},
    {11, 0, 56, 120, 296, 16, 8, 48, 32, 56, 68, 72, 184, 120, 128, 112, 72, 136, 68, 76, 48, 72},
    {12, 0, 56, 104, 232, 8, 0, 8, 0, 56, 70, 72, 192, 120, 128, 112, 68, 136, 64, 72, 40, 56},
    {13, 72, 0, 120, 232, 0, 0, 8, 0, 56, 70, 72, 200, 120, 128, 112, 68, 136, 64, 72, 40, 56},
    {14, 72, 0, 120, 232, 0, 0, 8, 0, 56, 74, 80, 208, 120, 128, 112, 68, 136, 64, 72, 40, 56},
};

#endif
