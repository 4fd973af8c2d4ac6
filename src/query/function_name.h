#ifndef KYMOPROF_QUERY_FUNCTION_NAME_H
#define KYMOPROF_QUERY_FUNCTION_NAME_H

#include "base/buffer.h"
#include "report/read/reader.h"

/*
 * Adds a C++ name without its return type, template arguments and parameters. Adds any other name
 * unchanged.
 */
void function_name_add_plain(struct buffer *out, const char *name);

/* Returns the demangled name, or `name` if it is not mangled. The report caches the result. */
uint32_t function_name_demangled(struct report *report, uint32_t name);

/*
 * Turns "iteration 12" into "iteration N", and drops the serial numbers of PyTorch's operators.
 * Returns any other name unchanged.
 */
uint32_t range_name_folded(struct report *report, uint32_t name);
/* Whether a range of this name, folded or not, would be taken for an iteration. */
bool range_name_is_iteration(const char *text);

#endif
