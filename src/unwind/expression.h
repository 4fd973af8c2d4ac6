/* DWARF expressions, as signal frames, PLT stubs and realigned stacks use them. */
#ifndef KYMOPROF_UNWIND_EXPRESSION_H
#define KYMOPROF_UNWIND_EXPRESSION_H

#include "unwind/machine.h"
#include "unwind/table.h"

/* Runs the length-prefixed expression at `position`, starting with `*initial` if that is given. */
bool unwind_evaluate(const struct unwind_table *table, uint64_t position,
                     const struct unwind_stack *stack, const struct unwind_registers *registers,
                     const uint64_t *initial, uint64_t *result);

#endif
