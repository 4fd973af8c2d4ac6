#include "unwind/calls.h"

enum { INSTRUCTION_BYTES = 4, OPCODE_B = 0x05, OPCODE_BL = 0x25 };

static uint64_t branch_target(uint64_t address, uint32_t instruction)
{
    return address + (uint64_t)(int64_t)((int32_t)(instruction << 6) >> 4);
}

struct unwind_call unwind_call_before(const struct unwind_module *module, uint64_t return_address)
{
    uint64_t address = return_address - INSTRUCTION_BYTES;
    const uint8_t *code = unwind_code_at(module, address, INSTRUCTION_BYTES);
    uint32_t instruction = code ? (uint32_t)unwind_read_32(code) : 0;

    if (instruction >> 26 == OPCODE_BL)
        return (struct unwind_call){CALL_DIRECT, branch_target(address, instruction)};
    /* BLR, and its forms with pointer authentication. */
    return (struct unwind_call){(instruction & 0xfefff000) == 0xd63f0000 ? CALL_INDIRECT
                                                                         : CALL_NONE};
}

uint64_t unwind_next_jump(const struct unwind_module *module, uint64_t *address, uint64_t end)
{
    for (const uint8_t *code;
         *address < end && (code = unwind_code_at(module, *address, INSTRUCTION_BYTES));) {
        uint32_t instruction = (uint32_t)unwind_read_32(code);

        *address += INSTRUCTION_BYTES;
        if (instruction >> 26 == OPCODE_B)
            return branch_target(*address - INSTRUCTION_BYTES, instruction);
    }
    return 0;
}
