/*
 * Reads the registers of a thread that a signal has interrupted, and switches stacks. Each
 * processor has its own inside/context.c in src/arch.
 */
#ifndef KYMOPROF_AGENT_PRELOAD_CONTEXT_H
#define KYMOPROF_AGENT_PRELOAD_CONTEXT_H

#include <signal.h>

#include "agent/agent.h"
#include "unwind/machine.h"

struct unwind_registers context_registers(const ucontext_t *context);
/* Whether the thread was returning from a system call or, on x86, from a page fault. */
bool context_comes_from_kernel(const ucontext_t *context);
/* Runs a function on another stack, whose `top` is aligned to 16 bytes. */
HIDDEN void stack_switch_call(void *argument, void (*function)(void *argument), void *top);

#define DEFINE_STACK_SWITCH(instructions)                                                          \
    __asm__(                                                                                       \
        ".pushsection .text; .p2align 4; .globl stack_switch_call; .hidden stack_switch_call\n"    \
        ".type stack_switch_call, %function; stack_switch_call: .cfi_startproc\n" instructions     \
        ".cfi_endproc; .size stack_switch_call, . - stack_switch_call; .popsection")

#endif
