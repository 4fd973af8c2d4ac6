#include "unwind/rule.h"

enum instruction {
    CFA_NOP = 0x00,
    CFA_SET_LOC = 0x01,
    CFA_ADVANCE_LOC1 = 0x02,
    CFA_ADVANCE_LOC2 = 0x03,
    CFA_ADVANCE_LOC4 = 0x04,
    CFA_OFFSET_EXTENDED = 0x05,
    CFA_RESTORE_EXTENDED = 0x06,
    CFA_UNDEFINED = 0x07,
    CFA_SAME_VALUE = 0x08,
    CFA_REGISTER = 0x09,
    CFA_REMEMBER_STATE = 0x0a,
    CFA_RESTORE_STATE = 0x0b,
    CFA_DEF_CFA = 0x0c,
    CFA_DEF_CFA_REGISTER = 0x0d,
    CFA_DEF_CFA_OFFSET = 0x0e,
    CFA_DEF_CFA_EXPRESSION = 0x0f,
    CFA_EXPRESSION = 0x10,
    CFA_OFFSET_EXTENDED_SF = 0x11,
    CFA_DEF_CFA_SF = 0x12,
    CFA_DEF_CFA_OFFSET_SF = 0x13,
    CFA_VAL_OFFSET = 0x14,
    CFA_VAL_OFFSET_SF = 0x15,
    CFA_VAL_EXPRESSION = 0x16,
    CFA_AARCH64_NEGATE_RA_STATE = 0x2d,
    CFA_GNU_ARGS_SIZE = 0x2e,
    /* These three carry an operand in their low bits. */
    CFA_ADVANCE_LOC = 0x40,
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0,
    CFA_LOW_BITS = 0x3f,
};

enum { MAX_REMEMBERED_ROWS = 4 };

struct row {
    struct recovery frame_address;
    struct recovery registers[UNWIND_REGISTER_COUNT];
};

struct interpreter {
    const struct unwind_table *table;
    const struct unwind_function *function;
    struct dwarf_bytes in;
    uint64_t address;
    struct row row, initial, remembered[MAX_REMEMBERED_ROWS];
    unsigned remembered_count;
};

static uint64_t register_number(const struct interpreter *state, uint64_t number)
{
    return unwind_register_number(number, state->table->is_32_bit);
}

static void set_register(struct interpreter *state, uint64_t number, enum recovery_kind kind,
                         uint64_t operand)
{
    if (number < UNWIND_REGISTER_COUNT)
        state->row.registers[number] =
            (struct recovery){.kind = (uint8_t)kind, .operand = (int32_t)operand};
}

static void restore_register(struct interpreter *state, uint64_t number)
{
    if (number < UNWIND_REGISTER_COUNT)
        state->row.registers[number] = state->initial.registers[number];
}

static void set_source(struct recovery *recovery, uint64_t number)
{
    recovery->kind = number < UNWIND_REGISTER_COUNT ? RECOVER_REGISTER : RECOVER_NOTHING;
    recovery->source = (uint8_t)number;
}

static uint64_t skip_expression(struct dwarf_bytes *in)
{
    uint64_t position = in->position;

    dwarf_skip(in, dwarf_uleb(in));
    return position;
}

/* Runs an instruction whose first operand is a register's number. */
static bool run_for_register(struct interpreter *state, unsigned instruction)
{
    struct dwarf_bytes *in = &state->in;
    uint64_t number = register_number(state, dwarf_uleb(in));
    uint64_t scale = state->function->data_alignment, source;

    switch (instruction) {
    case CFA_OFFSET_EXTENDED:
    case CFA_OFFSET_EXTENDED_SF:
        set_register(state, number, RECOVER_AT_OFFSET,
                     dwarf_leb(in, instruction == CFA_OFFSET_EXTENDED_SF) * scale);
        return true;
    case CFA_VAL_OFFSET:
    case CFA_VAL_OFFSET_SF:
        set_register(state, number, RECOVER_OFFSET,
                     dwarf_leb(in, instruction == CFA_VAL_OFFSET_SF) * scale);
        return true;
    case CFA_RESTORE_EXTENDED:
        restore_register(state, number);
        return true;
    case CFA_UNDEFINED:
        set_register(state, number, RECOVER_NOTHING, 0);
        return true;
    case CFA_SAME_VALUE:
        set_register(state, number, RECOVER_UNCHANGED, 0);
        return true;
    case CFA_REGISTER:
        source = register_number(state, dwarf_uleb(in));
        set_register(state, number, RECOVER_REGISTER, 0);
        if (number < UNWIND_REGISTER_COUNT)
            set_source(&state->row.registers[number], source);
        return true;
    case CFA_EXPRESSION:
        set_register(state, number, RECOVER_AT_EXPRESSION, skip_expression(in));
        return true;
    case CFA_VAL_EXPRESSION:
        set_register(state, number, RECOVER_EXPRESSION, skip_expression(in));
        return true;
    case CFA_DEF_CFA:
        set_source(&state->row.frame_address, number);
        state->row.frame_address.operand = (int32_t)dwarf_uleb(in);
        return true;
    case CFA_DEF_CFA_SF:
        set_source(&state->row.frame_address, number);
        state->row.frame_address.operand = (int32_t)(dwarf_sleb(in) * scale);
        return true;
    case CFA_DEF_CFA_REGISTER:
        set_source(&state->row.frame_address, number);
        return true;
    default:
        return false;
    }
}

static bool run_instruction(struct interpreter *state)
{
    const struct unwind_function *function = state->function;
    struct dwarf_bytes *in = &state->in;
    unsigned byte = (unsigned)dwarf_unsigned(in, 1), low_bits = byte & CFA_LOW_BITS;
    unsigned instruction = byte > CFA_LOW_BITS ? byte - low_bits : byte;

    switch (instruction) {
    case CFA_NOP:
    case CFA_AARCH64_NEGATE_RA_STATE:
        return true;
    case CFA_ADVANCE_LOC:
        state->address += low_bits * function->code_alignment;
        return true;
    case CFA_ADVANCE_LOC1:
    case CFA_ADVANCE_LOC2:
    case CFA_ADVANCE_LOC4:
        state->address +=
            dwarf_unsigned(in, 1u << (instruction - CFA_ADVANCE_LOC1)) * function->code_alignment;
        return true;
    case CFA_SET_LOC:
        state->address = unwind_read_pointer(state->table, in, function->address_encoding);
        return true;
    case CFA_OFFSET:
        set_register(state, register_number(state, low_bits), RECOVER_AT_OFFSET,
                     dwarf_uleb(in) * function->data_alignment);
        return true;
    case CFA_RESTORE:
        restore_register(state, register_number(state, low_bits));
        return true;
    case CFA_REMEMBER_STATE:
        if (state->remembered_count == MAX_REMEMBERED_ROWS)
            return false;
        state->remembered[state->remembered_count++] = state->row;
        return true;
    case CFA_RESTORE_STATE:
        if (state->remembered_count == 0)
            return false;
        state->row = state->remembered[--state->remembered_count];
        return true;
    case CFA_DEF_CFA_OFFSET:
        state->row.frame_address.operand = (int32_t)dwarf_uleb(in);
        return true;
    case CFA_DEF_CFA_OFFSET_SF:
        state->row.frame_address.operand = (int32_t)(dwarf_sleb(in) * function->data_alignment);
        return true;
    case CFA_DEF_CFA_EXPRESSION:
        state->row.frame_address =
            (struct recovery){.kind = RECOVER_EXPRESSION, .operand = (int32_t)skip_expression(in)};
        return true;
    case CFA_GNU_ARGS_SIZE:
        dwarf_uleb(in);
        return true;
    default:
        return run_for_register(state, instruction);
    }
}

static bool run_until(struct interpreter *state, struct dwarf_bytes instructions, uint64_t address)
{
    state->in = instructions;
    while (dwarf_has_more(&state->in) && state->address <= address) {
        if (!run_instruction(state))
            return false;
    }
    return !state->in.failed;
}

bool unwind_rule_find(const struct unwind_table *table, uint64_t address, struct unwind_rule *rule)
{
    struct unwind_function function;

    if (!unwind_table_find(table, address, &function) ||
        function.return_register != UNWIND_LINK_REGISTER)
        return false;

    struct interpreter state = {.table = table, .function = &function, .address = function.start};

    if (!run_until(&state, function.initial_instructions, address))
        return false;
    state.initial = state.row;
    if (!run_until(&state, function.instructions, address))
        return false;

    uint8_t return_kind = state.row.registers[UNWIND_LINK_REGISTER].kind;

    rule->frame_address = state.row.frame_address;
    rule->is_outermost = return_kind == RECOVER_NOTHING;
    rule->is_signal_frame = function.is_signal_frame;
    rule->count = 0;
    for (unsigned number = 0; number < UNWIND_REGISTER_COUNT; number++) {
        if (state.row.registers[number].kind > RECOVER_NOTHING) {
            rule->registers[rule->count] = state.row.registers[number];
            rule->registers[rule->count++].target = (uint8_t)number;
        }
    }
    return rule->is_outermost || (rule->frame_address.kind > RECOVER_NOTHING &&
                                  (return_kind != RECOVER_UNCHANGED || UNWIND_HAS_LINK_REGISTER));
}

/* `frame_address` is NULL while the frame address itself is being recovered. */
static bool recover(const struct recovery *recovery, const struct unwind_table *table,
                    const struct unwind_stack *stack, const struct unwind_registers *registers,
                    const uint64_t *frame_address, uint64_t *value)
{
    uint64_t operand = (uint64_t)(int64_t)recovery->operand, address;

    switch (recovery->kind) {
    case RECOVER_AT_OFFSET:
        return frame_address && unwind_stack_read(stack, *frame_address + operand, value);
    case RECOVER_OFFSET:
        *value = frame_address ? *frame_address + operand : 0;
        return frame_address;
    case RECOVER_REGISTER:
        *value = registers->values[recovery->source] + operand;
        return true;
    case RECOVER_AT_EXPRESSION:
        return unwind_evaluate(table, operand, stack, registers, frame_address, &address) &&
               unwind_stack_read(stack, address, value);
    default:
        return unwind_evaluate(table, operand, stack, registers, frame_address, value);
    }
}

bool unwind_rule_apply(const struct unwind_rule *rule, const struct unwind_table *table,
                       const struct unwind_stack *stack, struct unwind_registers *registers)
{
    struct unwind_registers caller = *registers;
    uint64_t frame_address;

    if (!recover(&rule->frame_address, table, stack, registers, NULL, &frame_address))
        return false;
    caller.values[UNWIND_STACK_POINTER] = frame_address;
    for (unsigned i = 0; i < rule->count; i++) {
        const struct recovery *recovery = &rule->registers[i];

        /*
         * In an epilogue, rules still point at popped slots, which the copy of the stack lacks.
         * Those registers already hold the caller's values, so only the return address must be
         * readable.
         */
        if (!recover(recovery, table, stack, registers, &frame_address,
                     &caller.values[recovery->target]) &&
            recovery->target == UNWIND_LINK_REGISTER)
            return false;
    }
    caller.values[UNWIND_PROGRAM_COUNTER] =
        unwind_plain_address(caller.values[UNWIND_LINK_REGISTER]);
    *registers = caller;
    return true;
}
