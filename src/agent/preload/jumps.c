/* Hooks for longjmp and its kin, with which signal handlers escape from a timeout or a fault. */
#include <setjmp.h>

#include "agent/preload/context.h"
#include "agent/preload/signals.h"
#include "agent/preload/thread.h"

typedef void jump_function(struct __jmp_buf_tag *place, int value);

NEXT_SYMBOL(jump_function, plain_jump, "siglongjmp");

struct jump {
    struct __jmp_buf_tag *place;
    int value;
};

static void unblock(const struct __jmp_buf_tag *place)
{
    if (!place->__mask_was_saved)
        signals_change_mask(SIG_UNBLOCK, SIGNAL_BIT(SAMPLING_SIGNAL));
}

static void unblock_and_jump(void *state)
{
    /* Copy the state, as a signal may overwrite the stack that we have just left. */
    volatile struct jump jump = *(struct jump *)state;

    unblock(jump.place);
    next_plain_jump(jump.place, jump.value);
}

/*
 * Whether the longjmp abandons a running hook. It doesn't if the jump stays within a signal handler
 * that interrupted the hook.
 */
static bool leaves_hook(const struct thread *thread, const struct __jmp_buf_tag *place)
{
    return this_thread.is_inside && thread->calls &&
           !((uintptr_t)place > (uintptr_t)__builtin_frame_address(0) &&
             (uintptr_t)place < thread->hook_frame);
}

static void prepare_jump(struct __jmp_buf_tag *place, int value)
{
    struct thread *thread = this_thread.thread;

    next_prepare();
    if (!thread || !process_is_current())
        return;
    if (leaves_hook(thread, place))
        thread_abandon_hook(thread);
    if (thread->is_waiting && thread_enter(TASK_WAIT)) {
        thread_abandon_wait(thread);
        thread_leave();
    }

    const struct signal_stack *stack = &thread->signal_stack;

    if (!signal_stack_has_widened_masks() || signal_stack_is_cramped(stack, place))
        return;
    /* Switch to our own stack first: once unblocked, our signal could overflow this small one. */
    if (signal_stack_is_cramped(stack, __builtin_frame_address(0)))
        stack_switch_call(&(struct jump){place, value}, unblock_and_jump,
                          stack->own + SIGNAL_STACK_BYTES);
    unblock(place);
}

#define JUMP_HOOK(name)                                                                            \
    HOOK_WITH_TYPE(jump_function, name);                                                           \
    void hook_##name(struct __jmp_buf_tag *place, int value)                                       \
    {                                                                                              \
        prepare_jump(place, value);                                                                \
        next_##name(place, value);                                                                 \
    }

JUMP_HOOK(longjmp)
JUMP_HOOK(_longjmp)
JUMP_HOOK(siglongjmp)
JUMP_HOOK(__longjmp_chk)
