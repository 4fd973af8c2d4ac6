/* Keeps the last row of each key, in the order in which the keys first appeared. */
#ifndef KYMOPROF_REPORT_FORMAT_KEYED_ROWS_H
#define KYMOPROF_REPORT_FORMAT_KEYED_ROWS_H

#include "base/array.h"
#include "base/map.h"
#include "report/format/codec.h"

/* To initialise, set `wanted` (it must include COLUMN_KEY) and zero the other fields. */
struct keyed_rows {
    uint32_t wanted;
    struct map row_by_key;
    ARRAY(int64_t) cells; /* row by row */
    size_t rows;
};

/* These functions return false when memory runs out. */
bool keyed_rows_add(struct keyed_rows *latest, const struct columns *chunk);
/*
 * Moves the open spans (those with no duration) from `chunk` to `latest`. An ended span stays in
 * `chunk`, and its key is removed from `latest`, whose order may change. Each span must end once.
 */
bool keyed_rows_take_open(struct keyed_rows *latest, struct columns *chunk, int duration);
/* Moves the rows to `out`, and frees everything else. */
bool keyed_rows_finish(struct keyed_rows *latest, struct columns *out);
void keyed_rows_free(struct keyed_rows *latest);

#endif
