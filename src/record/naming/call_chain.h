/*
 * Checks that a stack is plausible: each return address must follow a call that could reach the
 * frame that it called.
 */
#ifndef KYMOPROF_RECORD_NAMING_CALL_CHAIN_H
#define KYMOPROF_RECORD_NAMING_CALL_CHAIN_H

#include "record/naming/address_space.h"

/* Returns the start of the function that holds `address`, or `address` if none is known. */
uint64_t call_chain_function(const struct address_space *space, uint64_t address);
/*
 * Whether the frames from `first` on can be the callers of the frames before `first`. These callers
 * may be stale, as they were read after the sample. `addresses` is as from unwind_walk.
 */
bool call_chain_fits(const struct address_space *space, const uint64_t *addresses, size_t first,
                     size_t count);
/* Counts the frames up to the entry function of a Go stack. Returns 0 if there is none. */
size_t call_chain_go_depth(const struct address_space *space, const uint64_t *addresses,
                           size_t count);

#endif
