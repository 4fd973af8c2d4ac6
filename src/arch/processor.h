/*
 * The definitions that differ between processors. Each processor has a folder here, whose
 * processor.h defines the same names. Those headers need no library, so any layer may include this
 * one. The folders' other files implement headers of unwind and agent, and the build picks them.
 */
#ifndef KYMOPROF_ARCH_PROCESSOR_H
#define KYMOPROF_ARCH_PROCESSOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* On every processor, the unwinder keeps registers under x86-64's DWARF numbers. */
enum {
    UNWIND_FRAME_POINTER = 6,
    UNWIND_STACK_POINTER = 7,
    UNWIND_PROGRAM_COUNTER = 16,
    UNWIND_REGISTER_COUNT = 17,
};

#ifdef __aarch64__
#include "arch/aarch64/processor.h"
#else
#include "arch/x86/processor.h"
#endif

#endif
