#include "unwind/walk.h"

#include "unwind/calls.h"
#include "unwind/fallback.h"

enum {
    /* ld.so's entry code has no unwind rules, and is at most this long. */
    ENTRY_CODE_BYTES = 128,
    ENTRY_FRAME_BYTES = 128,
};

bool unwind_locate(const struct unwinder *unwinder, uint64_t address, struct unwind_place *place)
{
    return unwinder->locate(unwinder->context, address, place) ||
           (unwinder->discover && unwinder->discover(unwinder->context, address) &&
            unwinder->locate(unwinder->context, address, place));
}

bool unwind_by_frame_pointer(const struct unwinder *unwinder, const struct unwind_place *here,
                             const struct unwind_stack *stack, struct unwind_registers *registers)
{
    uint64_t frame = registers->values[UNWIND_FRAME_POINTER], saved_frame, return_address;
    uint64_t word_bytes = unwind_word_bytes(stack);
    struct unwind_place place;

    /* Go runs C code and parts of its runtime on another stack, which may lie anywhere. */
    if (frame == 0 || (frame < registers->values[UNWIND_STACK_POINTER] && !unwind_is_in_go(here)) ||
        (frame & (word_bytes - 1)) != 0 ||
        !unwind_stack_read(stack, frame + word_bytes, &return_address) ||
        !unwind_stack_read(stack, frame, &saved_frame) ||
        !unwind_locate(unwinder, unwind_plain_address(return_address) - 1, &place))
        return false;
    registers->values[UNWIND_FRAME_POINTER] = saved_frame;
    registers->values[UNWIND_STACK_POINTER] = frame + 2 * word_bytes;
    registers->values[UNWIND_PROGRAM_COUNTER] = unwind_plain_address(return_address);
    return true;
}

const struct unwind_rule *unwind_cached_rule(const struct unwinder *unwinder,
                                             const struct unwind_place *place)
{
    const struct unwind_module *module = place->module;

    if (!module)
        return NULL;

    uint64_t hash =
        (place->file_address + ((uint64_t)module->identity << 32)) * 0x9e3779b97f4a7c15u;
    struct unwind_cache_entry *entry = &unwinder->cache[(hash >> 40) & (unwinder->cache_size - 1)];

    if (entry->identity != module->identity || entry->file_address != place->file_address) {
        bool found = unwind_rule_find(&module->table, place->file_address, &entry->rule);

        entry->identity = found ? module->identity : 0;
        entry->file_address = place->file_address;
    }
    return entry->identity ? &entry->rule : NULL;
}

/*
 * A signal handler or a coroutine's first function returns to a trampoline's first instruction, so
 * the usual lookup at the return address minus 1 misses. Returns the trampoline's rule, or NULL.
 */
static const struct unwind_rule *trampoline_rule(const struct unwinder *unwinder,
                                                 struct unwind_place before)
{
    before.file_address++;

    const struct unwind_rule *rule = unwind_cached_rule(unwinder, &before);

    return rule && (rule->is_signal_frame ||
                    unwind_call_before(before.module, before.file_address).kind == CALL_NONE)
               ? rule
               : NULL;
}

/*
 * Whether a frame without rules is the outermost. A frame pointer of 0 is not proof enough, as code
 * may use that register for other values.
 */
static bool is_outermost(const struct unwinder *unwinder, const struct unwind_place *place,
                         bool by_frame_pointer, const struct unwind_stack *stack,
                         const struct unwind_registers *registers)
{
    const struct unwind_module *module = place->module;
    bool ends_chain = by_frame_pointer && registers->values[UNWIND_FRAME_POINTER] == 0;

    if (!module)
        return false;
    if (unwind_is_fresh_from_clone(place, registers))
        return true;
    /* Go begins each goroutine with a return address that follows no call. */
    if (ends_chain &&
        (module->is_go || unwind_call_before(module, place->file_address + 1).kind == CALL_NONE))
        return true;

    struct unwind_stack top = *stack;
    uint64_t used_bytes = registers->values[UNWIND_STACK_POINTER] - stack->address;

    /* Search only a short stretch for a caller, as code near the entry point has small frames. */
    if (!ends_chain && used_bytes + ENTRY_FRAME_BYTES < stack->size)
        top.size = (size_t)used_bytes + ENTRY_FRAME_BYTES;
    return (ends_chain || (module->entry_address && !module->is_go &&
                           place->file_address - module->entry_address < ENTRY_CODE_BYTES)) &&
           !unwind_may_have_caller(unwinder, place, &top, *registers);
}

static bool needs_only_stack_pointer(const struct unwind_rule *rule)
{
    return rule->frame_address.kind == RECOVER_REGISTER &&
           rule->frame_address.source == UNWIND_STACK_POINTER;
}

/*
 * On aarch64 the saved frame pointer may lie anywhere in its frame, so following a frame pointer
 * leaves the stack pointer unknown. The next rule says where that frame saved its frame pointer,
 * which gives the stack pointer back.
 */
static void find_stack_pointer(const struct unwind_rule *rule, struct unwind_registers *registers)
{
    for (unsigned i = 0; needs_only_stack_pointer(rule) && i < rule->count; i++) {
        const struct recovery *saved = &rule->registers[i];

        if (saved->target == UNWIND_FRAME_POINTER && saved->kind == RECOVER_AT_OFFSET)
            registers->values[UNWIND_STACK_POINTER] =
                registers->values[UNWIND_FRAME_POINTER] -
                (uint64_t)((int64_t)saved->operand + rule->frame_address.operand);
    }
}

enum unwind_outcome unwind_walk(const struct unwinder *unwinder, struct unwind_registers registers,
                                const struct unwind_stack *stack, uint64_t *addresses,
                                size_t *count)
{
    size_t capacity = *count;
    struct unwind_stack other_stack;
    bool interrupted = true, by_frame_pointer = false, has_guessed = false, is_doubtful = false;

    for (*count = 0; *count < capacity;) {
        uint64_t address = registers.values[UNWIND_PROGRAM_COUNTER] - !interrupted;
        uint64_t stack_pointer = registers.values[UNWIND_STACK_POINTER];
        struct unwind_place place;
        bool located = unwind_locate(unwinder, address, &place);

        if (unwinder->stack_pointers)
            unwinder->stack_pointers[*count] = stack_pointer;
        if (located || *count == 0)
            addresses[(*count)++] = address;
        if (!(located && place.module) && unwinder->leave_generated_code &&
            unwinder->leave_generated_code(unwinder, stack, &registers)) {
            interrupted = by_frame_pointer = false;
            continue;
        }
        if (!located)
            return UNWIND_NO_RULE;

        const struct unwind_rule *rule = unwind_cached_rule(unwinder, &place);
        enum unwind_outcome at_entry = is_doubtful ? UNWIND_NO_RULE : UNWIND_ROOTED;

        if (!rule && !interrupted && (rule = trampoline_rule(unwinder, place))) {
            addresses[*count - 1]++;
            if (!rule->is_signal_frame)
                return at_entry;
        }
        if (rule ? rule->is_outermost
                 : is_outermost(unwinder, &place, by_frame_pointer, stack, &registers))
            return at_entry;
        if (!rule) {
            enum fallback_step step =
                unwind_without_rule(unwinder, &place, interrupted, stack, &registers);

            if (step == STEP_FAILED)
                return UNWIND_NO_RULE;
            by_frame_pointer = step == STEP_BY_FRAME_POINTER;
            has_guessed |= step == STEP_GUESSED;
            /* A guessed return address is often stale, except in an interrupted frame. */
            is_doubtful |= step == STEP_GUESSED && !interrupted;
            interrupted = false;
            continue;
        }
        if (UNWIND_HAS_LINK_REGISTER && by_frame_pointer)
            find_stack_pointer(rule, &registers);
        /*
         * A failure means the stack's copy is too short, unless the rule needs registers that an
         * earlier guess did not restore.
         */
        if (!unwind_rule_apply(rule, &place.module->table, stack, &registers))
            return has_guessed && !needs_only_stack_pointer(rule) ? UNWIND_NO_RULE
                                                                  : UNWIND_TOO_DEEP;
        /* Only a signal frame may switch stacks. Any other step must go up, or we could loop. */
        if (!rule->is_signal_frame &&
            registers.values[UNWIND_STACK_POINTER] < stack_pointer + !interrupted)
            return UNWIND_NO_RULE;
        if (registers.values[UNWIND_PROGRAM_COUNTER] == 0)
            return has_guessed ? UNWIND_NO_RULE : UNWIND_ROOTED;
        interrupted = rule->is_signal_frame;
        by_frame_pointer = false;
        if (interrupted && unwinder->find_stack) {
            other_stack =
                unwinder->find_stack(unwinder->context, registers.values[UNWIND_STACK_POINTER]);
            stack = &other_stack;
        }
    }
    return UNWIND_TOO_DEEP;
}
