#include "unwind/fallback.h"

static bool follow_frame_pointer(const struct unwinder *unwinder, const struct unwind_stack *stack,
                                 struct unwind_registers *registers)
{
    uint64_t frame = registers->values[UNWIND_FRAME_POINTER], saved_frame, return_address;
    uint64_t word_bytes = unwind_word_bytes(stack);
    struct unwind_place place;

    if (frame < registers->values[UNWIND_STACK_POINTER] || (frame & (word_bytes - 1)) != 0 ||
        !unwind_stack_read(stack, frame, &saved_frame) ||
        !unwind_stack_read(stack, frame + word_bytes, &return_address) ||
        !unwinder->locate(unwinder->context, unwind_plain_address(return_address), &place))
        return false;
    registers->values[UNWIND_FRAME_POINTER] = saved_frame;
    registers->values[UNWIND_STACK_POINTER] = frame + 2 * word_bytes;
    registers->values[UNWIND_PROGRAM_COUNTER] = unwind_plain_address(return_address);
    return true;
}

#ifdef __aarch64__
enum { INSTRUCTION_BYTES = 4, LONGEST_STUB_BYTES = 20 };

/* A stub of the PLT ends in `br x17`. */
static bool is_in_stub(const struct unwind_place *place)
{
    static const uint8_t jump[INSTRUCTION_BYTES] = {0x20, 0x02, 0x1f, 0xd6};
    uint64_t start = place->file_address - place->module->code_address;

    for (uint64_t offset = start;
         offset - start < LONGEST_STUB_BYTES && offset < place->module->code_size &&
         place->module->code_size - offset >= sizeof jump;
         offset += sizeof jump) {
        if (memcmp(place->module->code + offset, jump, sizeof jump) == 0)
            return true;
    }
    return false;
}

/* Elsewhere the link register may be stale, but frame pointers are the rule. */
bool unwind_without_rule(const struct unwinder *unwinder, const struct unwind_place *place,
                         bool interrupted, const struct unwind_stack *stack,
                         struct unwind_registers *registers, bool *by_frame_pointer)
{
    *by_frame_pointer = !(interrupted && place->module && is_in_stub(place));
    if (*by_frame_pointer)
        return follow_frame_pointer(unwinder, stack, registers);
    registers->values[UNWIND_PROGRAM_COUNTER] = registers->values[UNWIND_LINK_REGISTER];
    return true;
}
#else
enum {
    MAX_SEARCHED_WORDS = 128,
    DIRECT_CALL = 0xe8,
    DIRECT_CALL_BYTES = 5,
    INDIRECT_GROUP = 0xff,
    LONGEST_CALL_BYTES = 7,
};

enum evidence {
    NOT_A_RETURN_ADDRESS,
    FOLLOWS_A_CALL,
    FOLLOWS_A_CALL_TO_HERE,
};

/* The length of the indirect call that starts at `code`, or 0. Three bytes are readable. */
static size_t indirect_call_bytes(const uint8_t *code)
{
    unsigned mode = code[1] >> 6, operation = (code[1] >> 3) & 7, base = code[1] & 7;

    if (code[0] != INDIRECT_GROUP || operation != 2)
        return 0;
    if (mode == 3)
        return 2;

    bool indexed = base == 4;
    bool absolute = mode == 0 && (indexed ? code[2] & 7 : base) == 5;

    return 2u + indexed + (mode == 1 ? 1u : mode == 2 || absolute ? 4u : 0u);
}

static enum evidence weigh(const struct unwinder *unwinder, const struct unwind_place *here,
                           uint64_t candidate)
{
    struct unwind_place place;

    if (!unwinder->locate(unwinder->context, candidate, &place) || !place.module)
        return NOT_A_RETURN_ADDRESS;

    uint64_t offset = place.file_address - place.module->code_address;

    if (offset < LONGEST_CALL_BYTES || offset >= place.module->code_size)
        return NOT_A_RETURN_ADDRESS;

    const uint8_t *after = place.module->code + offset;

    if (after[-DIRECT_CALL_BYTES] == DIRECT_CALL) {
        struct unwind_function before;
        int32_t distance;

        memcpy(&distance, after - sizeof distance, sizeof distance);

        uint64_t callee = place.file_address + (uint64_t)(int64_t)distance;

        if (place.module != here->module)
            return FOLLOWS_A_CALL; /* through the PLT */
        unwind_table_find(&here->module->table, here->file_address, &before);
        return callee >= before.start && callee <= here->file_address ? FOLLOWS_A_CALL_TO_HERE
                                                                      : FOLLOWS_A_CALL;
    }
    for (size_t size = 2; size <= LONGEST_CALL_BYTES; size++) {
        if (indirect_call_bytes(after - size) == size)
            return FOLLOWS_A_CALL;
    }
    return NOT_A_RETURN_ADDRESS;
}

/* Returns through the best-supported return address among the top `words` of the stack. */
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

/* From the most certain to the least: a function with no frame, a frame pointer, a search. */
bool unwind_without_rule(const struct unwinder *unwinder, const struct unwind_place *place,
                         bool interrupted, const struct unwind_stack *stack,
                         struct unwind_registers *registers, bool *by_frame_pointer)
{
    *by_frame_pointer = false;
    if (interrupted && search_stack(unwinder, place, 1, stack, registers))
        return true;
    *by_frame_pointer = follow_frame_pointer(unwinder, stack, registers);
    return *by_frame_pointer || search_stack(unwinder, place, MAX_SEARCHED_WORDS, stack, registers);
}
#endif
