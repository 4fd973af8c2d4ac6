#include "collectors/python/inside/lines.h"

/* An entry's first byte is a set top bit, 4 bits of form, and 3 bits of instruction count - 1. */
enum {
    ENTRY_START = 0x80,
    FORM_SAME_LINE = 10, /* the next two forms advance by one and by two lines */
    FORM_NO_COLUMNS = 13,
    FORM_LONG = 14,
    INSTRUCTION_BYTES = 2,
    NO_LINE = -128,
    /* Far more than the compiler writes for one block. */
    MOST_BYTES_OF_A_BLOCK = 16 * LINE_BLOCK_BYTES,
};

struct entry {
    uint32_t table_bytes, instruction_bytes, lines;
};

static struct entry read_pair(const uint8_t *bytes, size_t size)
{
    int step = size < 2 ? 0 : bytes[1] < 128 ? bytes[1] : bytes[1] - 256;

    return (struct entry){2, bytes[0], step == NO_LINE ? 0 : (uint32_t)step};
}

/* Decodes a varint: six bits a byte, lowest first, with the sign in the lowest bit. */
static uint32_t signed_varint(const uint8_t *bytes, size_t size)
{
    uint32_t value = 0;

    for (size_t i = 0; i < size && i < 5; i++) {
        value |= (uint32_t)(bytes[i] & 63) << (6 * i);
        if (!(bytes[i] & 64))
            break;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

/* Reads a line-table entry of 3.11 or later. In mid-entry, it just skips one byte. */
static struct entry read_location(const uint8_t *bytes, size_t size)
{
    unsigned form = bytes[0] >> 3 & 15;
    struct entry entry = {1};

    if (!(bytes[0] & ENTRY_START))
        return entry;
    if (form == FORM_NO_COLUMNS || form == FORM_LONG)
        entry.lines = signed_varint(bytes + 1, size - 1);
    else if (form > FORM_SAME_LINE && form < FORM_NO_COLUMNS)
        entry.lines = form - FORM_SAME_LINE;
    entry.instruction_bytes = ((bytes[0] & 7u) + 1) * INSTRUCTION_BYTES;
    return entry;
}

/* Moves to the entry for `instruction`, and gets its line delta. Fails if that is too far away. */
static bool seek(const struct line_table *table, struct line_cursor *cursor, int32_t instruction,
                 uint32_t *lines)
{
    size_t limit = (size_t)cursor->position + MOST_BYTES_OF_A_BLOCK;

    for (*lines = 0; cursor->position < table->size;) {
        const uint8_t *bytes = table->bytes + cursor->position;
        size_t size = table->size - cursor->position;
        struct entry entry = table->has_pairs ? read_pair(bytes, size) : read_location(bytes, size);

        if (cursor->position > limit)
            return false;
        if (instruction - cursor->instruction < (int32_t)entry.instruction_bytes) {
            *lines = entry.lines;
            break;
        }
        cursor->position += entry.table_bytes;
        cursor->instruction += (int32_t)entry.instruction_bytes;
        cursor->lines += entry.lines;
    }
    return true;
}

uint32_t line_table_find(const struct line_table *table, struct line_cursor cursor,
                         int32_t instruction)
{
    uint32_t lines = 0;

    if (cursor.instruction == LINE_UNKNOWN ||
        (instruction >= 0 && !seek(table, &cursor, instruction, &lines)))
        return 0;
    return table->first_line + cursor.lines + lines;
}

static size_t slot_of(uint64_t code, int32_t block)
{
    return (size_t)((code + (uint64_t)block) % LINE_INDEX_SIZE);
}

bool line_index_find(const struct line_index *index, uint64_t code, int32_t instruction,
                     struct line_cursor *cursor)
{
    int32_t block = instruction / LINE_BLOCK_BYTES;

    *cursor = (struct line_cursor){0};
    if (block == 0)
        return true;

    const struct line_mark *mark = &index->marks[slot_of(code, block)];

    *cursor = mark->cursor;
    return mark->code == code && mark->block == block;
}

/* Finds the last mark at or before `block`. Very long code may need a search of all slots. */
static struct line_mark nearest_mark(const struct line_index *index, uint64_t code, int32_t block,
                                     int64_t *budget)
{
    struct line_mark nearest = {code};

    for (int32_t back = 0; back < LINE_INDEX_SIZE && block - back > nearest.block; back++) {
        const struct line_mark *mark = &index->marks[slot_of(code, block - back)];

        if (mark->code == code && mark->block <= block && mark->block > nearest.block)
            nearest = *mark;
        --*budget;
    }
    return nearest;
}

struct line_cursor line_index_extend(struct line_index *index, uint64_t code, int32_t instruction,
                                     const struct line_table *table, int64_t *budget)
{
    const struct line_cursor nowhere = {.instruction = LINE_UNKNOWN};
    int32_t block = instruction / LINE_BLOCK_BYTES;
    uint32_t lines;

    if (*budget <= 0)
        return nowhere;

    struct line_mark mark = nearest_mark(index, code, block, budget);

    while (mark.block < block) {
        uint32_t start = mark.cursor.position;
        bool is_found =
            *budget > 0 && seek(table, &mark.cursor, ++mark.block * LINE_BLOCK_BYTES, &lines);

        *budget -= mark.cursor.position - start + 1;
        if (!is_found)
            return nowhere;
        index->marks[slot_of(code, mark.block)] = mark;
    }
    return mark.cursor;
}
