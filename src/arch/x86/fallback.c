#include "unwind/fallback.h"

#include "unwind/calls.h"

enum { MAX_SEARCHED_WORDS = 128, RESULT_REGISTER = 0, SYSTEM_CALL_BYTES = 2 };

bool unwind_is_fresh_from_clone(const struct unwind_place *place,
                                const struct unwind_registers *registers)
{
    /* syscall; test %rax, %rax; jl */
    static const uint8_t clone[] = {0x0f, 0x05, 0x48, 0x85, 0xc0, 0x7c};
    const uint8_t *code =
        unwind_code_at(place->module, place->file_address - SYSTEM_CALL_BYTES, sizeof clone);

    return registers->values[RESULT_REGISTER] == 0 && code &&
           memcmp(code, clone, sizeof clone) == 0;
}

enum evidence {
    NOT_A_RETURN_ADDRESS,
    FOLLOWS_A_CALL,
    FOLLOWS_A_CALL_TO_HERE,
};

static enum evidence weigh(const struct unwinder *unwinder, const struct unwind_place *here,
                           uint64_t candidate)
{
    struct unwind_place place;

    if (!unwinder->locate(unwinder->context, candidate, &place) || !place.module)
        return NOT_A_RETURN_ADDRESS;

    struct unwind_call call = unwind_call_before(place.module, place.file_address);
    struct unwind_function before;

    /* A call from another module goes through a PLT, so we can't tell if it leads here. */
    if (call.kind != CALL_DIRECT || place.module != here->module)
        return call.kind == CALL_NONE ? NOT_A_RETURN_ADDRESS : FOLLOWS_A_CALL;
    unwind_table_find(&here->module->table, here->file_address, &before);
    return call.target >= before.start && call.target <= here->file_address ? FOLLOWS_A_CALL_TO_HERE
                                                                            : FOLLOWS_A_CALL;
}

static struct unwind_stack only_the_bytes(const struct unwind_stack *stack)
{
    return (struct unwind_stack){stack->address, stack->bytes, stack->size, stack->is_32_bit};
}

/* Unwinds to the likeliest return address among the top `words` of the stack. */
static bool search_stack(const struct unwinder *unwinder, const struct unwind_place *here,
                         size_t words, const struct unwind_stack *stack,
                         struct unwind_registers *registers)
{
    uint64_t slot = registers->values[UNWIND_STACK_POINTER], candidate;
    enum evidence best = NOT_A_RETURN_ADDRESS;

    for (; here->module && words > 0 && best != FOLLOWS_A_CALL_TO_HERE &&
           unwind_stack_read(stack, slot, &candidate);
         words--) {
        enum evidence evidence = weigh(unwinder, here, candidate);

        slot += unwind_word_bytes(stack);
        if (evidence > best) {
            best = evidence;
            registers->values[UNWIND_PROGRAM_COUNTER] = candidate;
            registers->values[UNWIND_STACK_POINTER] = slot;
        }
    }
    return best != NOT_A_RETURN_ADDRESS;
}

/*
 * Tries four ways, the most reliable first: a return address on top of the stack, a frame pointer,
 * a search of the stack, and a frame pointer that leads outside the copied stack.
 */
enum fallback_step unwind_without_rule(const struct unwinder *unwinder,
                                       const struct unwind_place *place, bool interrupted,
                                       const struct unwind_stack *stack,
                                       struct unwind_registers *registers)
{
    struct unwind_stack bytes = only_the_bytes(stack);

    if (interrupted && search_stack(unwinder, place, 1, &bytes, registers))
        return STEP_GUESSED;
    if (unwind_by_frame_pointer(unwinder, place, &bytes, registers))
        return STEP_BY_FRAME_POINTER;
    /* In 64-bit Go a search finds stale addresses. 32-bit Go needs it, having no frame pointers. */
    if ((!unwind_is_in_go(place) || stack->is_32_bit) &&
        search_stack(unwinder, place, MAX_SEARCHED_WORDS, &bytes, registers))
        return STEP_GUESSED;
    return stack->read_beyond && unwind_by_frame_pointer(unwinder, place, stack, registers)
               ? STEP_BY_FRAME_POINTER
               : STEP_FAILED;
}

bool unwind_may_have_caller(const struct unwinder *unwinder, const struct unwind_place *place,
                            const struct unwind_stack *stack, struct unwind_registers registers)
{
    struct unwind_stack bytes = only_the_bytes(stack);

    return search_stack(unwinder, place, MAX_SEARCHED_WORDS, &bytes, &registers);
}
