/*
 * A code object's table from instructions to lines. It can only be read from its start, it may be
 * malformed, and in generated code it may have megabytes. So an index remembers a cursor for each
 * block of instructions, and no call reads more of a table than it is allowed to.
 */
#ifndef KYMOPROF_COLLECTORS_PYTHON_INSIDE_LINES_H
#define KYMOPROF_COLLECTORS_PYTHON_INSIDE_LINES_H

#include "agent/preload/python.h"

enum { LINE_BLOCK_BYTES = 512, LINE_UNKNOWN = -1 };

struct line_table {
    const uint8_t *bytes;
    size_t size;
    bool has_pairs; /* the table has Python 3.10's format of byte pairs */
    uint32_t first_line;
};

/* Gets the cached cursor for the block of `instruction`, if any. `code` is the code's identity. */
bool line_index_find(const struct line_index *index, uint64_t code, int32_t instruction,
                     struct line_cursor *cursor);
/*
 * Reads the table up to the block of `instruction`, and subtracts the bytes read from `budget`. If
 * the budget runs out, returns an invalid cursor, and the next call continues from there.
 */
struct line_cursor line_index_extend(struct line_index *index, uint64_t code, int32_t instruction,
                                     const struct line_table *table, int64_t *budget);
/*
 * Returns the line of an instruction in the cursor's block, or 0. An instruction without a line
 * gets the previous instruction's line.
 */
uint32_t line_table_find(const struct line_table *table, struct line_cursor cursor,
                         int32_t instruction);

#endif
