/*
 * Reads a table in batches of columns, with the report's ids and times.
 *
 * A batch is usually one chunk. Keyed rows are the exception, since only the last row of each key
 * counts. In a table with `ends_are_final`, ended spans are returned as they are read, and open
 * spans after the source's last chunk. In other tables, the last rows of all a source's keys form
 * one batch.
 */
#ifndef KYMOPROF_REPORT_READ_SCAN_H
#define KYMOPROF_REPORT_READ_SCAN_H

#include "report/format/keyed_rows.h"
#include "report/read/reader.h"

/* Callers read `source` and `batch`. scan_begin and scan_limit_* set up the fields above them. */
struct scan {
    struct report *report;
    enum table table;
    uint32_t wanted;
    size_t source_end;
    int64_t from_ns, to_ns;
    bool overlapping;
    bool as_stored; /* leaves ids and times as the file has them */

    size_t source;
    struct columns batch;

    size_t next_chunk;
    bool keyed_done;
    struct keyed_rows open; /* spans that a later chunk may still end */
};

/* `wanted` has a COLUMN_BIT for each column to read. */
void scan_begin(struct scan *scan, struct report *report, enum table table, uint32_t wanted);
void scan_limit_to_source(struct scan *scan, size_t source);
/*
 * Skips the chunks in which no row starts between `from_ns` and `to_ns`, both included. With
 * `overlapping`, skips only those in which no row reaches into that span. Callers must still test
 * each row.
 */
void scan_limit_to_times(struct scan *scan, int64_t from_ns, int64_t to_ns, bool overlapping);
/* Returns false at the end, and on a failure, which report_check then describes. */
bool scan_next(struct scan *scan);
/* Reads the last row of each key, untranslated, from the source's chunks from `offset` on. */
bool scan_keyed_from(struct scan *scan, uint64_t offset);
void scan_end(struct scan *scan);

#endif
