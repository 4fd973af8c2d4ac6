/* longjmp and its kin, with which handlers leave a call that timed out, or a fault. */
#include <setjmp.h>

#include "agent/preload/signals.h"
#include "agent/preload/thread.h"

typedef void jump_function(struct __jmp_buf_tag *place, int value);

NEXT_SYMBOL(jump_function, siglongjmp, "siglongjmp");

static void unblock_and_jump(struct __jmp_buf_tag *place, int value)
{
    if (!place->__mask_was_saved)
        signals_undo_widening();
    next_siglongjmp(place, value);
}

static void jump_from_stack(void *top, struct __jmp_buf_tag *place, long value)
{
#ifdef __x86_64__
    __asm__ volatile("mov %0, %%rsp; call *%1" ::"r"(top), "r"(unblock_and_jump), "D"(place),
                     "S"(value)
                     : "memory");
#elif defined __aarch64__
    __asm__ volatile("mov sp, %0; mov x0, %2; mov x1, %3; blr %1" ::"r"(top), "r"(unblock_and_jump),
                     "r"(place), "r"(value)
                     : "x0", "x1", "memory");
#else
    __asm__ volatile("lea -8(%0), %%esp; push %3; push %2; call *%1" ::"r"(top),
                     "r"(unblock_and_jump), "r"(place), "r"(value)
                     : "memory");
#endif
}

/* A handler that interrupted a hook may also jump within itself, to a place on its own frames. */
static bool leaves_hook(const struct thread *thread, const struct __jmp_buf_tag *place)
{
    return this_thread.is_inside && thread->calls.ring &&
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
    if (!thread->sampler.is_running || !signals_may_be_widened())
        return;
    /* Our signal is open again before the jump has left this stack. */
    if (signals_are_on_small_stack())
        jump_from_stack(thread->spare_stack + sizeof thread->spare_stack, place, value);
    else if (!place->__mask_was_saved)
        signals_undo_widening();
}

#define JUMP_HOOK(name)                                                                            \
    NEXT_SYMBOL(jump_function, own_##name, #name);                                                 \
    EXPORTED jump_function hook_##name __asm__(#name);                                             \
    void hook_##name(struct __jmp_buf_tag *place, int value)                                       \
    {                                                                                              \
        prepare_jump(place, value);                                                                \
        next_own_##name(place, value);                                                             \
    }

JUMP_HOOK(longjmp)
JUMP_HOOK(_longjmp)
JUMP_HOOK(siglongjmp)
JUMP_HOOK(__longjmp_chk)
