/*
 * libdw does not survive running out of memory. For some allocations it ends the process, for
 * others it asserts, and a few it uses unchecked. This turns all three into a failure of the call.
 */
#ifndef KYMOPROF_SYMBOLS_LIBDW_GUARD_H
#define KYMOPROF_SYMBOLS_LIBDW_GUARD_H

#include <stdbool.h>

/* Runs `work`. Returns false if memory ran out in libdw. Then don't use or free libdw's objects. */
bool libdw_guard_run(void (*work)(void *context), void *context);
/* Abandons the current `work`. Pass this to dwarf_new_oom_handler. */
__attribute__((noreturn)) void libdw_guard_give_up(void);

#endif
