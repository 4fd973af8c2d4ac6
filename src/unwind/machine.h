/* The state of a stopped x86-64 thread: its registers, by DWARF number, and part of its stack. */
#ifndef KYMOPROF_UNWIND_MACHINE_H
#define KYMOPROF_UNWIND_MACHINE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum {
    UNWIND_FRAME_POINTER = 6,
    UNWIND_STACK_POINTER = 7,
    UNWIND_PROGRAM_COUNTER = 16,
    UNWIND_REGISTER_COUNT = 17,
    UNWIND_WORD_BYTES = 8,
};

struct unwind_registers {
    uint64_t values[UNWIND_REGISTER_COUNT];
};

struct unwind_stack {
    uint64_t address; /* of the first byte */
    const uint8_t *bytes;
    size_t size;
};

/* Leaves `value` alone where the word is not in the copy. */
static inline bool unwind_stack_read(const struct unwind_stack *stack, uint64_t address,
                                     uint64_t *value)
{
    uint64_t offset = address - stack->address;

    if (offset >= stack->size || stack->size - offset < sizeof *value)
        return false;
    memcpy(value, stack->bytes + offset, sizeof *value);
    return true;
}

#endif
