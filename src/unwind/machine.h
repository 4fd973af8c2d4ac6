/* The state of a stopped thread: its registers, and part of its stack. */
#ifndef KYMOPROF_UNWIND_MACHINE_H
#define KYMOPROF_UNWIND_MACHINE_H

#include <string.h>

#include "arch/processor.h"

/* Whether a function begins with its return address in a register. */
#define UNWIND_HAS_LINK_REGISTER ((int)UNWIND_LINK_REGISTER != (int)UNWIND_PROGRAM_COUNTER)

struct unwind_registers {
    uint64_t values[UNWIND_REGISTER_COUNT];
};

struct unwind_stack {
    uint64_t address; /* of the first byte */
    const uint8_t *bytes;
    size_t size;
    bool is_32_bit;
    /* Reads a word that lies outside `bytes`. May be NULL. */
    bool (*read_beyond)(void *context, uint64_t address, uint64_t *value);
    void *context;
};

static inline unsigned unwind_word_bytes(const struct unwind_stack *stack)
{
    return stack->is_32_bit ? 4 : 8;
}

/* Reads a word of the stack. If it is out of reach, returns false and leaves `value` alone. */
static inline bool unwind_stack_read(const struct unwind_stack *stack, uint64_t address,
                                     uint64_t *value)
{
    uint64_t offset = address - stack->address;
    uint32_t narrow;

    if (offset >= stack->size || stack->size - offset < unwind_word_bytes(stack))
        return stack->read_beyond && stack->read_beyond(stack->context, address, value);
    if (stack->is_32_bit) {
        memcpy(&narrow, stack->bytes + offset, sizeof narrow);
        *value = narrow;
    } else {
        memcpy(value, stack->bytes + offset, sizeof *value);
    }
    return true;
}

#endif
