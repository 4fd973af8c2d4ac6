/* A code object's table from instructions to lines. The table may be malformed. */
#ifndef KYMOPROF_AGENT_PRELOAD_PYTHON_LINES_H
#define KYMOPROF_AGENT_PRELOAD_PYTHON_LINES_H

#include <stddef.h>
#include <stdint.h>

/*
 * `offset` is the instruction's, in bytes, and negative before the first. One that belongs to no
 * line gets that of the instruction before it. The first is for 3.10, the second for later
 * versions.
 */
uint32_t python_line_in_pairs(const uint8_t *table, size_t size, int32_t first_line,
                              intptr_t offset);
uint32_t python_line_in_locations(const uint8_t *table, size_t size, int32_t first_line,
                                  intptr_t offset);

#endif
