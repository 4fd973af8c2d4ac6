/* An unwind rule says how to compute the caller's registers at one address. */
#ifndef KYMOPROF_UNWIND_RULE_H
#define KYMOPROF_UNWIND_RULE_H

#include "unwind/machine.h"
#include "unwind/table.h"

/* The frame address is DWARF's CFA: the stack pointer just before the call. */
enum recovery_kind {
    RECOVER_UNCHANGED,
    RECOVER_NOTHING,
    RECOVER_AT_OFFSET,     /* the value is stored at the frame address plus the operand */
    RECOVER_OFFSET,        /* the value is the frame address plus the operand */
    RECOVER_REGISTER,      /* the value is register `source` plus the operand */
    RECOVER_AT_EXPRESSION, /* the operand is the expression's offset in `table->frames` */
    RECOVER_EXPRESSION,
};

struct recovery {
    uint8_t kind;
    uint8_t target, source;
    int32_t operand;
};

struct unwind_rule {
    struct recovery frame_address;
    bool is_outermost, is_signal_frame;
    uint8_t count;
    struct recovery registers[UNWIND_REGISTER_COUNT];
};

bool unwind_rule_find(const struct unwind_table *table, uint64_t address, struct unwind_rule *rule);
/* Replaces `registers` with the caller's. Returns false if the stack's copy is too short. */
bool unwind_rule_apply(const struct unwind_rule *rule, const struct unwind_table *table,
                       const struct unwind_stack *stack, struct unwind_registers *registers);

/* Runs the length-prefixed expression at `position`. Pushes `*initial` first, unless it is NULL. */
bool unwind_evaluate(const struct unwind_table *table, uint64_t position,
                     const struct unwind_stack *stack, const struct unwind_registers *registers,
                     const uint64_t *initial, uint64_t *result);

#endif
