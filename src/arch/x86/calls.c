#include "unwind/calls.h"

enum {
    DIRECT_CALL = 0xe8,
    NEAR_JUMP = 0xe9,
    SHORT_JUMP = 0xeb,
    TWO_BYTE_OPCODE = 0x0f,
    NEAR_CONDITIONAL_JUMPS = 0x80,
    INDIRECT_GROUP = 0xff,
    CALL_RELATIVE_TO_HERE = 0x15,
    LONGEST_CALL_BYTES = 7,
    LONGEST_JUMP_BYTES = 6,
};

/* Returns the length of the indirect call at `code`, or 0. Three bytes must be readable. */
static size_t indirect_call_bytes(const uint8_t *code)
{
    unsigned mode = code[1] >> 6, operation = (code[1] >> 3) & 7, base = code[1] & 7;

    if (code[0] != INDIRECT_GROUP || operation != 2)
        return 0;
    if (mode == 3)
        return 2;

    bool indexed = base == 4;
    bool absolute = mode == 0 && (indexed ? code[2] & 7 : base) == 5;

    return 2u + indexed + (mode == 1 ? 1u : mode == 2 || absolute ? 4u : 0u);
}

struct unwind_call unwind_call_before(const struct unwind_module *module, uint64_t return_address)
{
    const uint8_t *code =
        unwind_code_at(module, return_address - LONGEST_CALL_BYTES, LONGEST_CALL_BYTES + 1);

    if (!code)
        return (struct unwind_call){CALL_NONE};

    const uint8_t *after = code + LONGEST_CALL_BYTES;
    uint64_t target = return_address + (uint64_t)(int64_t)unwind_read_32(after - 4);

    if (after[-5] == DIRECT_CALL && unwind_code_at(module, target, 1))
        return (struct unwind_call){CALL_DIRECT, target};
    if (!module->table.is_32_bit && after[-6] == INDIRECT_GROUP &&
        after[-5] == CALL_RELATIVE_TO_HERE)
        return (struct unwind_call){CALL_THROUGH_SLOT, target};
    for (size_t size = 2; size <= LONGEST_CALL_BYTES; size++) {
        if (indirect_call_bytes(after - size) == size)
            return (struct unwind_call){CALL_INDIRECT};
    }
    /* A direct call whose target is outside our code segment counts as having an unknown target. */
    return (struct unwind_call){after[-5] == DIRECT_CALL ? CALL_INDIRECT : CALL_NONE};
}

uint64_t unwind_next_jump(const struct unwind_module *module, uint64_t *address, uint64_t end)
{
    for (const uint8_t *code;
         *address < end && (code = unwind_code_at(module, *address, LONGEST_JUMP_BYTES));) {
        uint64_t start = (*address)++;

        if (code[0] == SHORT_JUMP)
            return start + 2 + (uint64_t)(int64_t)(int8_t)code[1];
        if (code[0] == NEAR_JUMP)
            return start + 5 + (uint64_t)(int64_t)unwind_read_32(code + 1);
        if (code[0] == TWO_BYTE_OPCODE && (code[1] & 0xf0) == NEAR_CONDITIONAL_JUMPS)
            return start + 6 + (uint64_t)(int64_t)unwind_read_32(code + 2);
    }
    return 0;
}
