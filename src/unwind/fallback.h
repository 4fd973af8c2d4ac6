/* Unwinds a frame that has no rules: generated code, Go, stubs and hand-written assembly. */
#ifndef KYMOPROF_UNWIND_FALLBACK_H
#define KYMOPROF_UNWIND_FALLBACK_H

#include "unwind/walk.h"

enum fallback_step {
    STEP_FAILED,
    STEP_BY_FRAME_POINTER,
    STEP_GUESSED, /* the return address is a guess, and saved registers are not restored */
};

static inline bool unwind_is_in_go(const struct unwind_place *place)
{
    return place->module && place->module->is_go;
}

/* Replaces `registers` with the caller's, if the frame pointer leads to code. */
bool unwind_by_frame_pointer(const struct unwinder *unwinder, const struct unwind_place *here,
                             const struct unwind_stack *stack, struct unwind_registers *registers);

/* The functions below are in each processor's fallback.c, in src/arch. */

/* `interrupted` is true if the frame may be at any instruction, and false if it is in a call. */
enum fallback_step unwind_without_rule(const struct unwinder *unwinder,
                                       const struct unwind_place *place, bool interrupted,
                                       const struct unwind_stack *stack,
                                       struct unwind_registers *registers);
/* Whether a new thread has just returned from `clone`. libc has no rule for that instruction. */
bool unwind_is_fresh_from_clone(const struct unwind_place *place,
                                const struct unwind_registers *registers);
/* Whether anything on the stack looks like a caller of this frame. */
bool unwind_may_have_caller(const struct unwinder *unwinder, const struct unwind_place *place,
                            const struct unwind_stack *stack, struct unwind_registers registers);

#endif
