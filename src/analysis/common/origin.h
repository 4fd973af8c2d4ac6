/* A stack's origin is the frame that the program's author would look at first. */
#ifndef KYMOPROF_ANALYSIS_COMMON_ORIGIN_H
#define KYMOPROF_ANALYSIS_COMMON_ORIGIN_H

#include "report/read/stacks.h"

/*
 * Returns each stack's origin, as the id of the stack that ends in that frame. Prefers the
 * innermost Python frame outside the standard library, then the innermost frame outside the
 * language's runtime, then the stack itself. The caller frees the array. Returns NULL when memory
 * runs out.
 */
uint32_t *origins_find(struct report *report);

#endif
