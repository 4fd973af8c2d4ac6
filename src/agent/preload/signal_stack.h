/*
 * Our signal arrives on an alternate stack, as the current stack may be a coroutine's with no room
 * to spare. A thread uses our alternate stack until the program installs its own, and sigaltstack
 * never shows ours to the program.
 *
 * The program's alternate stack may have room for only one signal, so our signal is blocked while a
 * handler runs there.
 */
#ifndef KYMOPROF_AGENT_PRELOAD_SIGNAL_STACK_H
#define KYMOPROF_AGENT_PRELOAD_SIGNAL_STACK_H

#include <signal.h>
#include <stdbool.h>

/* The size of our signal stack. SA_ONSTACK handlers use it too, unless the program has its own. */
enum { SIGNAL_STACK_BYTES = 64 << 10 };

struct signal_stack {
    char *own;
    bool is_in_use; /* whether this thread has called signal_stack_install */
    stack_t of_program;
};

/* Gives the calling thread our signal stack, unless the program has set a usable one. */
bool signal_stack_install(struct signal_stack *stack);
/* Whether `address` is on the program's own signal stack, and that stack can't hold two signals. */
bool signal_stack_is_cramped(const struct signal_stack *stack, const void *address);
/* Whether we added our signal to any sa_mask. If so, a longjmp from a handler must unblock it. */
bool signal_stack_has_widened_masks(void);
/* Replaces a sigaltstack system call that the program makes without libc's wrapper. */
int signal_stack_change_past_libc(const stack_t *stack, stack_t *before);

#endif
