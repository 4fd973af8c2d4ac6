#ifndef KYMOPROF_BASE_DEMANGLE_H
#define KYMOPROF_BASE_DEMANGLE_H

#include "base/buffer.h"

/*
 * Appends the demangled name of a C, C++ or Rust symbol. Leaves out symbol versions, and the
 * suffixes that compilers give to clones and parts of functions (.cold, .isra.0).
 */
void demangle_add(struct buffer *out, const char *symbol);

#endif
