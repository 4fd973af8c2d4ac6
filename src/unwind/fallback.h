/* One step out of code that has no rules: generated code, Go, stubs and hand-written assembly. */
#ifndef KYMOPROF_UNWIND_FALLBACK_H
#define KYMOPROF_UNWIND_FALLBACK_H

#include "unwind/walk.h"

/* `interrupted` tells that the frame was stopped at any instruction rather than in a call. */
bool unwind_without_rule(const struct unwinder *unwinder, const struct unwind_place *place,
                         bool interrupted, const struct unwind_stack *stack,
                         struct unwind_registers *registers, bool *by_frame_pointer);

#endif
