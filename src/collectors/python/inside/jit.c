/*
 * Unwinds out of the code of CPython's JIT, which on x86-64 has no unwind rules or frame pointers.
 *
 * The evaluation loop calls a stub at the start of a trace's pages. The stub saves the registers
 * and calls the trace, whose parts jump to each other. So the stack holds, going up: a small frame,
 * a return address into the stub, the saved registers, and a return address into the interpreter. A
 * candidate for that last address is accepted only if unwinding from it passes the loop's shim and
 * reaches more code.
 */
#include "collectors/python/inside/interpreter.h"

enum {
    WORD_BYTES = sizeof(uint64_t),
    MOST_TRACE_FRAME_BYTES = 512,
    MOST_STUB_FRAME_BYTES = 10 * WORD_BYTES,
    MOST_STUB_CODE_BYTES = 256,
    MOST_LOOP_FRAME_BYTES = 4096,
};

struct search {
    const struct unwinder *unwinder;
    const struct unwind_stack *stack;
    uint64_t from, shim;
};

/* Finds the code at an address. An address in the stack is rejected early, to save time. */
static bool locate(const struct search *search, uint64_t address, struct unwind_place *place)
{
    return address >= PAGE_BYTES && address - search->stack->address >= search->stack->size &&
           search->unwinder->locate(search->unwinder->context, address, place);
}

static bool returns_to_stub(const struct search *search, uint64_t address)
{
    struct unwind_place place;

    return address % PAGE_BYTES < MOST_STUB_CODE_BYTES && locate(search, address, &place) &&
           !place.module;
}

/*
 * Whether unwinding from `registers` ends just past the evaluation loop's shim, in known code. That
 * takes one step, or two with tail calls, where an opcode has a frame of its own.
 */
static bool leads_past_shim(const struct search *search, struct unwind_registers registers)
{
    uint64_t *stack_pointer = &registers.values[UNWIND_STACK_POINTER];
    struct unwind_place place;

    for (int left = python_interpreter.has_tail_calls ? 2 : 1; left > 0; left--) {
        const struct unwind_rule *rule =
            *stack_pointer <= search->shim &&
                    locate(search, registers.values[UNWIND_PROGRAM_COUNTER] - 1, &place)
                ? unwind_cached_rule(search->unwinder, &place)
                : NULL;

        if (!rule || !unwind_rule_apply(rule, &place.module->table, search->stack, &registers))
            return false;
    }
    return *stack_pointer - search->shim < MOST_LOOP_FRAME_BYTES &&
           locate(search, registers.values[UNWIND_PROGRAM_COUNTER] - 1, &place);
}

/*
 * Tries to unwind with `slot` as the place of the return address. The interpreter's frame pointer
 * is either still in its register, or saved somewhere below `slot`.
 */
static bool return_through(const struct search *search, uint64_t slot,
                           struct unwind_registers *registers)
{
    struct unwind_registers caller = *registers;
    uint64_t *frame_pointer = &caller.values[UNWIND_FRAME_POINTER];

    caller.values[UNWIND_STACK_POINTER] = slot + WORD_BYTES;
    if (!unwind_stack_read(search->stack, slot, &caller.values[UNWIND_PROGRAM_COUNTER]))
        return false;
    while (!leads_past_shim(search, caller)) {
        do {
            slot -= WORD_BYTES;
            if (slot < search->from || !unwind_stack_read(search->stack, slot, frame_pointer))
                return false;
        } while (*frame_pointer - search->from > MOST_TRACE_FRAME_BYTES + MOST_LOOP_FRAME_BYTES);
    }
    *registers = caller;
    return true;
}

bool python_leave_jit(const struct unwinder *unwinder, const struct unwind_stack *stack,
                      struct unwind_registers *registers)
{
    uint64_t from = registers->values[UNWIND_STACK_POINTER], word;
    uint64_t end = stack->address + stack->size, limit = from + MOST_LOOP_FRAME_BYTES;

    if (UNWIND_HAS_LINK_REGISTER || !python_interpreter.layout ||
        python_interpreter.layout->minor < 13 || from < stack->address)
        return false;

    struct search search = {
        unwinder, stack, from,
        python_search_shim((uintptr_t)from, (uintptr_t)(limit < end ? limit : end))};
    bool is_in_stub = registers->values[UNWIND_PROGRAM_COUNTER] % PAGE_BYTES < MOST_STUB_CODE_BYTES;
    uint64_t stub_frame_end = is_in_stub ? from + MOST_STUB_FRAME_BYTES : 0;

    for (uint64_t slot = from; slot < search.shim && slot - from < MOST_TRACE_FRAME_BYTES &&
                               unwind_stack_read(stack, slot, &word);
         slot += WORD_BYTES) {
        if (returns_to_stub(&search, word))
            stub_frame_end = slot + MOST_STUB_FRAME_BYTES;
        else if (slot <= stub_frame_end && return_through(&search, slot, registers))
            return true;
    }
    return false;
}
