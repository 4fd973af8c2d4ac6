/*
 * A table's rows in memory, hashed on some of its columns.
 *
 * SQLite builds such indexes for ordinary tables but not for virtual ones, so without this every
 * join would take time in proportion to the product of its tables.
 */
#ifndef KYMOPROF_QUERY_SQL_JOIN_INDEX_H
#define KYMOPROF_QUERY_SQL_JOIN_INDEX_H

#include "query/rows.h"

struct join_index;

/* Both masks have a bit for each public column. Returns NULL if the index would be too large. */
struct join_index *join_index_build(struct report *report, const struct public_table *table,
                                    uint64_t key_columns, uint64_t used_columns,
                                    struct row_limits limits, size_t most_bytes);
void join_index_free(struct join_index *index);

/* Adds a cell to a key's hash. Start from 0, and add the key's cells in column order. */
uint64_t join_hash(uint64_t hash, struct cell cell);
/* Returns the first row that may have this key, or 0. */
size_t join_index_first(const struct join_index *index, uint64_t hash);
/* Makes `row` the current row of `rows`. Returns the next row with the same hash, or 0. */
size_t join_index_read(const struct join_index *index, size_t row, struct rows *rows);

#endif
