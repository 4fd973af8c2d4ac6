/* DWARF expressions, as signal frames, PLT stubs and realigned stacks use them. */
#include "unwind/rule.h"

enum operation {
    OP_DEREF = 0x06,
    OP_CONST1U = 0x08, /* const1s, 2u, 2s, 4u, 4s and 8u have the next codes */
    OP_CONST8S = 0x0f,
    OP_CONSTU = 0x10,
    OP_CONSTS = 0x11,
    OP_DUP = 0x12,
    OP_DROP = 0x13,
    OP_AND = 0x1a,
    OP_MINUS = 0x1c,
    OP_MUL = 0x1e,
    OP_OR = 0x21,
    OP_PLUS = 0x22,
    OP_PLUS_UCONST = 0x23,
    OP_SHL = 0x24,
    OP_SHR = 0x25,
    OP_XOR = 0x27,
    OP_EQ = 0x29,
    OP_GE = 0x2a,
    OP_GT = 0x2b,
    OP_LE = 0x2c,
    OP_LT = 0x2d,
    OP_NE = 0x2e,
    OP_LIT0 = 0x30,
    OP_LIT31 = 0x4f,
    OP_BREG0 = 0x70,
};

enum { MAX_OPERANDS = 8 };

struct evaluator {
    struct dwarf_bytes in;
    uint64_t operands[MAX_OPERANDS];
    unsigned count;
};

static void push(struct evaluator *state, uint64_t value)
{
    state->in.failed |= state->count == MAX_OPERANDS;
    if (!state->in.failed)
        state->operands[state->count++] = value;
}

static uint64_t pop(struct evaluator *state)
{
    state->in.failed |= state->count == 0;
    return state->in.failed ? 0 : state->operands[--state->count];
}

static uint64_t combine(struct evaluator *state, unsigned operation)
{
    uint64_t right = pop(state), left = pop(state);

    switch (operation) {
    case OP_AND:
        return left & right;
    case OP_MINUS:
        return left - right;
    case OP_MUL:
        return left * right;
    case OP_OR:
        return left | right;
    case OP_PLUS:
        return left + right;
    case OP_SHL:
        return right < 64 ? left << right : 0;
    case OP_SHR:
        return right < 64 ? left >> right : 0;
    case OP_XOR:
        return left ^ right;
    case OP_EQ:
        return left == right;
    case OP_GE:
        return (int64_t)left >= (int64_t)right;
    case OP_GT:
        return (int64_t)left > (int64_t)right;
    case OP_LE:
        return (int64_t)left <= (int64_t)right;
    case OP_LT:
        return (int64_t)left < (int64_t)right;
    case OP_NE:
        return left != right;
    default:
        state->in.failed = true;
        return 0;
    }
}

static void run_operation(struct evaluator *state, const struct unwind_stack *stack,
                          const struct unwind_registers *registers)
{
    struct dwarf_bytes *in = &state->in;
    unsigned operation = (unsigned)dwarf_unsigned(in, 1);
    uint64_t value = 0, number = unwind_register_number(operation - OP_BREG0, stack->is_32_bit);

    if (number < UNWIND_REGISTER_COUNT) {
        value = registers->values[number] + dwarf_sleb(in);
    } else if (operation >= OP_LIT0 && operation <= OP_LIT31) {
        value = operation - OP_LIT0;
    } else if (operation >= OP_CONST1U && operation <= OP_CONST8S) {
        unsigned size = 1u << ((operation - OP_CONST1U) / 2);

        value = operation % 2 ? dwarf_signed(in, size) : dwarf_unsigned(in, size);
    } else if (operation == OP_CONSTU || operation == OP_CONSTS) {
        value = dwarf_leb(in, operation == OP_CONSTS);
    } else if (operation == OP_DEREF) {
        if (!unwind_stack_read(stack, pop(state), &value))
            in->failed = true;
    } else if (operation == OP_PLUS_UCONST) {
        value = pop(state);
        value += dwarf_uleb(in);
    } else if (operation == OP_DUP) {
        value = pop(state);
        push(state, value);
    } else if (operation == OP_DROP) {
        pop(state);
        return;
    } else {
        value = combine(state, operation);
    }
    push(state, value);
}

bool unwind_evaluate(const struct unwind_table *table, uint64_t position,
                     const struct unwind_stack *stack, const struct unwind_registers *registers,
                     const uint64_t *initial, uint64_t *result)
{
    struct evaluator state = {.in = {.start = table->frames, .end = table->frames_size}};

    dwarf_skip(&state.in, position);

    uint64_t size = dwarf_uleb(&state.in);

    if (state.in.failed || size > state.in.end - state.in.position)
        return false;
    state.in.end = state.in.position + (size_t)size;
    if (initial)
        push(&state, *initial);
    while (dwarf_has_more(&state.in))
        run_operation(&state, stack, registers);

    uint64_t value = pop(&state);

    if (!state.in.failed)
        *result = value;
    return !state.in.failed;
}
