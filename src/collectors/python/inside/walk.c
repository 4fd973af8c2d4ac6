#include "base/utf8.h"
#include "collectors/python/inside/interpreter.h"
#include "collectors/python/inside/lines.h"

enum {
    MAX_NAME_TEXT_BYTES = 1024,
    /* Reading this many bytes of line tables takes about 0.1 ms. */
    MOST_BYTES_READ_IN_A_SIGNAL = 64 << 10,
};

static struct line_table line_table_of(uintptr_t code)
{
    const struct python_layout *at = python_interpreter.layout;
    uintptr_t bytes = python_word(code + at->code_lines);
    size_t size = python_word(bytes + OBJECT_LENGTH);

    return (struct line_table){
        .bytes = (const uint8_t *)(bytes + BYTES_DATA),
        .size = size < INT32_MAX ? size : INT32_MAX,
        .has_pairs = at->minor == 10,
        .first_line = (uint32_t)python_int(code + at->code_first_line),
    };
}

/* Sets `frame->identity`. If the budget runs out, uses a placeholder, so a later walk retries. */
static void identify(struct python_stack *stack, struct python_frame *frame, int64_t *budget)
{
    uint64_t code = python_code_identity(frame->code);

    if (!line_index_find(&stack->line_index, code, frame->instruction, &frame->lines)) {
        struct line_table table = line_table_of(frame->code);

        frame->lines =
            line_index_extend(&stack->line_index, code, frame->instruction, &table, budget);
    }
    frame->identity =
        mix(code,
            frame->lines.instruction == LINE_UNKNOWN ? UINT64_MAX : (uint32_t)frame->instruction) |
        PYTHON_IDENTITY;
}

void python_walk(struct python_stack *stack, struct native_stack *native, bool may_be_torn)
{
    /* Only a signal handler has a budget. A hook's result is cached, so it must be complete. */
    int64_t budget = may_be_torn ? MOST_BYTES_READ_IN_A_SIGNAL : INT64_MAX;
    bool is_python_thread = python_read_chain(stack, native, may_be_torn);

    for (uint32_t i = 0; i < stack->count; i++)
        identify(stack, &stack->frames[i], &budget);
    python_merge(stack, native, is_python_thread);
}

static uint32_t copy_string(uintptr_t string, char *text, uint32_t limit)
{
    const struct python_layout *at = python_interpreter.layout;
    uint32_t state = (uint32_t)python_int(string + STRING_STATE), used = 0;
    size_t width = state >> STRING_WIDTH_SHIFT & 7, length = python_word(string + OBJECT_LENGTH);
    uintptr_t data = string + (state & STRING_IS_ASCII ? at->ascii_size : at->compact_size);

    if (!(state & STRING_IS_COMPACT) || width > 4)
        return 0;
    for (size_t i = 0; i < length && used + MAX_UTF8_BYTES <= limit; i++) {
        uint32_t character = width == 1 ? *(const uint8_t *)(data + i) : 0;

        if (width > 1)
            memcpy(&character, (const void *)(data + i * width), width);
        used += utf8_encode(character, text + used);
    }
    return used;
}

struct python_source python_describe(const struct python_frame *frame, char *text)
{
    const struct python_layout *at = python_interpreter.layout;
    struct line_table table = line_table_of(frame->code);
    uint32_t name_bytes =
        copy_string(python_word(frame->code + at->code_qualified_name), text, MAX_NAME_TEXT_BYTES);

    return (struct python_source){
        .line = line_table_find(&table, frame->lines, frame->instruction),
        .name_bytes = name_bytes,
        .text_bytes =
            name_bytes + copy_string(python_word(frame->code + at->code_file), text + name_bytes,
                                     MAX_PRELOAD_TEXT_BYTES - name_bytes),
    };
}
