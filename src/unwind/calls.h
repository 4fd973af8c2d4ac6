/*
 * Reads call and jump instructions, to tell whether a word on a stack is a return address. Each
 * processor has its own calls.c in src/arch.
 */
#ifndef KYMOPROF_UNWIND_CALLS_H
#define KYMOPROF_UNWIND_CALLS_H

#include "unwind/walk.h"

enum call_kind {
    CALL_NONE,
    CALL_DIRECT,       /* to `target` */
    CALL_THROUGH_SLOT, /* to the address that is stored at `target`; on x86-64 only */
    CALL_INDIRECT,
};

struct unwind_call {
    enum call_kind kind;
    uint64_t target;
};

/* Decodes the call that ends at `return_address`. Addresses are the file's, without the bias. */
struct unwind_call unwind_call_before(const struct unwind_module *module, uint64_t return_address);
/*
 * Returns the target of the next direct jump between `*address` and `end`, or 0, and advances
 * `*address`. On x86 it tries every byte, so it also finds false jumps inside other instructions.
 */
uint64_t unwind_next_jump(const struct unwind_module *module, uint64_t *address, uint64_t end);

/* Returns the code at `address`, or NULL unless all `size` bytes are code. */
static inline const uint8_t *unwind_code_at(const struct unwind_module *module, uint64_t address,
                                            size_t size)
{
    uint64_t offset = address - module->code_address;

    return offset < module->code_size && module->code_size - offset >= size ? module->code + offset
                                                                            : NULL;
}

static inline int32_t unwind_read_32(const uint8_t *code)
{
    int32_t value;

    memcpy(&value, code, sizeof value);
    return value;
}

#endif
