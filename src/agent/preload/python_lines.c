#include "agent/preload/python_lines.h"

/* An entry's first byte has the top bit, four bits of form, and its instructions less one. */
enum {
    ENTRY_START = 0x80,
    FORM_SAME_LINE = 10, /* the next two go on by one and by two lines */
    FORM_NO_COLUMNS = 13,
    FORM_LONG = 14,
    INSTRUCTION_BYTES = 2,
    NO_LINE = -128,
};

uint32_t python_line_in_pairs(const uint8_t *table, size_t size, int32_t first_line,
                              intptr_t offset)
{
    uint32_t line = (uint32_t)first_line;

    for (size_t i = 0; i + 1 < size && offset >= 0; i += 2) {
        int step = table[i + 1] < 128 ? table[i + 1] : table[i + 1] - 256;

        line += step == NO_LINE ? 0 : (uint32_t)step;
        offset -= table[i];
    }
    return line;
}

/* Six bits a byte, lowest first, with the sign in the lowest bit of all. */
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

uint32_t python_line_in_locations(const uint8_t *table, size_t size, int32_t first_line,
                                  intptr_t offset)
{
    uint32_t line = (uint32_t)first_line;

    for (size_t i = 0; i < size && offset >= 0; i++) {
        unsigned form = table[i] >> 3 & 15;

        if (!(table[i] & ENTRY_START))
            continue;
        if (form == FORM_NO_COLUMNS || form == FORM_LONG)
            line += signed_varint(table + i + 1, size - i - 1);
        else if (form > FORM_SAME_LINE && form < FORM_NO_COLUMNS)
            line += form - FORM_SAME_LINE;
        offset -= ((table[i] & 7) + 1) * INSTRUCTION_BYTES;
    }
    return line;
}
