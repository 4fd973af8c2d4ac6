/* longjmp and its kin, which handlers use to leave a call that timed out, or to recover from a
 * fault. */
#include <setjmp.h>

#include "agent/preload/signals.h"
#include "agent/preload/thread.h"

typedef void jump_function(struct __jmp_buf_tag *place, int value);

NEXT_SYMBOL(jump_function, siglongjmp, "siglongjmp");

static void jump_from_stack(void *top, struct __jmp_buf_tag *place, long value)
{
#ifdef __x86_64__
    __asm__ volatile("mov %0, %%rsp; call *%1" ::"r"(top), "r"(next_siglongjmp), "D"(place),
                     "S"(value)
                     : "memory");
#else
    __asm__ volatile("lea -8(%0), %%esp; push %3; push %2; call *%1" ::"r"(top),
                     "r"(next_siglongjmp), "r"(place), "r"(value)
                     : "memory");
#endif
}

static void prepare_jump(struct __jmp_buf_tag *place, int value)
{
    struct thread *thread = this_thread.thread;

    next_prepare();
    if (thread && thread->is_waiting && (thread = thread_enter(TASK_WAIT))) {
        thread_abandon_wait(thread);
        thread_leave();
    }
    /* The jump restores the mask before it leaves this stack, which would let our signal onto it.
     */
    if ((thread = this_thread.thread) && place->__mask_was_saved && signals_are_on_small_stack())
        jump_from_stack(thread->spare_stack + sizeof thread->spare_stack, place, value);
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
