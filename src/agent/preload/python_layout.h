/* Where each CPython keeps what a stack needs: byte offsets in its 64-bit build with the GIL. */
#ifndef KYMOPROF_AGENT_PRELOAD_PYTHON_LAYOUT_H
#define KYMOPROF_AGENT_PRELOAD_PYTHON_LAYOUT_H

#include <stdint.h>

/* The same in all of them. */
enum {
    OBJECT_TYPE = 8,
    OBJECT_LENGTH = 16, /* of a string, or of bytes */
    TYPE_BASIC_SIZE = 32,
    STRING_HASH = 24,
    STRING_STATE = 32,
    STRING_WIDTH_SHIFT = 2, /* three bits of the state are the bytes of a character */
    STRING_IS_COMPACT = 1 << 5,
    STRING_IS_ASCII = 1 << 6,
    BYTES_DATA = 32,
    THREAD_STATE_BYTES = 512, /* at most, where there are C frames */
    FIRST_SHIM_OWNER = 3,     /* frames with this owner or a later one stand for a call from C */
};

/*
 * Each call of the evaluation loop leaves something on the C stack, which places its Python frames
 * among the native ones: until 3.11 a "C frame", and since then a shim in the chain of frames.
 */
struct python_layout {
    uint8_t minor;
    uint8_t thread_frame, thread_c_frame; /* 0 where the thread's state has none */
    uint8_t c_frame_previous, c_frame_frame;
    uint8_t frame_previous, frame_code, frame_instruction;
    uint8_t frame_origin; /* `is_entry` in 3.11, and then `owner` */
    uint8_t code_size;    /* from 3.11, its instructions follow */
    uint8_t code_name, code_qualified_name, code_file, code_first_line, code_lines, code_version;
    uint8_t ascii_size, compact_size; /* of a string's header */
};

static const struct python_layout python_layouts[] = {
    {10, 24, 48, 8, 0, 24, 32, 96, 0, 176, 112, 112, 104, 40, 120, 0, 48, 72},
    {11, 0, 56, 16, 8, 48, 32, 56, 68, 184, 120, 128, 112, 72, 136, 0, 48, 72},
    {12, 0, 56, 8, 0, 8, 0, 56, 70, 192, 120, 128, 112, 68, 136, 92, 40, 56},
    {13, 72, 0, 0, 0, 8, 0, 56, 70, 200, 120, 128, 112, 68, 136, 92, 40, 56},
    {14, 72, 0, 0, 0, 8, 0, 56, 74, 208, 120, 128, 112, 68, 136, 92, 40, 56},
};

#endif
