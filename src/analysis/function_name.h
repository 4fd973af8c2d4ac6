#ifndef KYMOPROF_ANALYSIS_FUNCTION_NAME_H
#define KYMOPROF_ANALYSIS_FUNCTION_NAME_H

#include "base/buffer.h"

/* Adds a C++ name without return type, template arguments and parameters; others as they are. */
void function_name_add_plain(struct buffer *out, const char *name);

#endif
