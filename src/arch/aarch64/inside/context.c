#include "agent/preload/context.h"

#include "agent/hooking/memory.h"

DEFINE_STACK_SWITCH(
    "stp x29, x30, [sp, -16]!; .cfi_def_cfa_offset 16; .cfi_offset 29, -16; .cfi_offset 30, -8\n"
    "mov x29, sp; .cfi_def_cfa_register 29\n"
    "mov sp, x2; blr x1\n"
    "mov sp, x29; ldp x29, x30, [sp], 16; .cfi_def_cfa 31, 0; ret\n");

struct unwind_registers context_registers(const ucontext_t *context)
{
    const mcontext_t *machine = &context->uc_mcontext;
    struct unwind_registers registers = {
        {[UNWIND_STACK_POINTER] = machine->sp, [UNWIND_PROGRAM_COUNTER] = machine->pc}};

    for (unsigned i = 19; i <= 30; i++)
        registers.values[unwind_register_number(i, false)] = machine->regs[i];
    return registers;
}

bool context_comes_from_kernel(const ucontext_t *context)
{
    const uint32_t supervisor_call = 0xd4000001;
    const uint32_t *before = (const uint32_t *)context->uc_mcontext.pc - 1;

    return memory_holds(before, sizeof *before) && *before == supervisor_call;
}
