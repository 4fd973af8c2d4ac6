/* Checks a chain of return addresses against the code that they lead to. */
#ifndef KYMOPROF_RECORD_NAMING_CALL_CHAIN_H
#define KYMOPROF_RECORD_NAMING_CALL_CHAIN_H

#include "record/naming/address_space.h"

/* Returns the start of the function that holds `address`; or `address`, if that is unknown. */
uint64_t call_chain_function(const struct address_space *space, uint64_t address);
/*
 * Returns whether addresses[first] and up can be the callers of the frames below `first`. They were
 * read from memory after the sample, so may be stale. The format is that of unwind_walk.
 */
bool call_chain_fits(const struct address_space *space, const uint64_t *addresses, size_t first,
                     size_t count);
/* Counts the frames up to the entry function of a Go stack. Returns 0 if there is none. */
size_t call_chain_go_depth(const struct address_space *space, const uint64_t *addresses,
                           size_t count);

#endif
