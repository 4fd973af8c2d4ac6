#include "unwind/fallback.h"

#include "unwind/calls.h"

enum { INSTRUCTION_BYTES = 4, LONGEST_STUB_BYTES = 20 };

/* A stub of the PLT ends in `br x17`. */
static bool is_in_stub(const struct unwind_place *place)
{
    static const uint8_t jump[INSTRUCTION_BYTES] = {0x20, 0x02, 0x1f, 0xd6};

    for (uint64_t offset = 0; offset < LONGEST_STUB_BYTES; offset += sizeof jump) {
        const uint8_t *code =
            unwind_code_at(place->module, place->file_address + offset, sizeof jump);

        if (!code || memcmp(code, jump, sizeof jump) == 0)
            return code != NULL;
    }
    return false;
}

/* Trusts the link register only in a PLT stub. Other code usually keeps frame pointers. */
enum fallback_step unwind_without_rule(const struct unwinder *unwinder,
                                       const struct unwind_place *place, bool interrupted,
                                       const struct unwind_stack *stack,
                                       struct unwind_registers *registers)
{
    if (!(interrupted && place->module && is_in_stub(place)))
        return unwind_by_frame_pointer(unwinder, place, stack, registers) ? STEP_BY_FRAME_POINTER
                                                                          : STEP_FAILED;
    registers->values[UNWIND_PROGRAM_COUNTER] = registers->values[UNWIND_LINK_REGISTER];
    return STEP_GUESSED;
}

bool unwind_may_have_caller(const struct unwinder *unwinder, const struct unwind_place *place,
                            const struct unwind_stack *stack, struct unwind_registers registers)
{
    return unwind_by_frame_pointer(unwinder, place, stack, &registers);
}

/* Always false: only x0 tells the new thread from its creator, and samples don't include x0. */
bool unwind_is_fresh_from_clone(const struct unwind_place *place,
                                const struct unwind_registers *registers)
{
    (void)place, (void)registers;
    return false;
}
