/*
 * Sorts more records than fit in memory, through a temporary file. A record begins with two
 * int64_t, a start and a duration. The order is by start, then longest first, then as added. That
 * puts every span before the spans that it encloses.
 */
#ifndef KYMOPROF_OS_SORTER_H
#define KYMOPROF_OS_SORTER_H

#include <stddef.h>

#include "base/error.h"

#define SORTER_MEMORY_BYTES ((size_t)48 << 20)

struct sorter;

/* `record_bytes` is a multiple of 8. NULL if memory ran out. */
struct sorter *sorter_create(size_t record_bytes, size_t memory_bytes);
void sorter_add(struct sorter *sorter, const void *record);
/* Returns the next record, valid until the next call; or NULL. Add nothing after the first call. */
const void *sorter_next(struct sorter *sorter);
/* Frees the sorter, which may be NULL. Returns false and sets `err` if any record was lost. */
bool sorter_finish(struct sorter *sorter, struct error *err);

#endif
