/*
 * Counts the sources and rows that a merge copies, for its closing message.
 *
 * Opening the merged report to count them would take several times as long as the merge. So the
 * merge opens it only to get the reader's warnings, and skips that if the inputs are all the ranks
 * of one launch, each complete.
 */
#ifndef KYMOPROF_REPORT_COPY_MERGE_COUNTS_H
#define KYMOPROF_REPORT_COPY_MERGE_COUNTS_H

#include "base/map.h"
#include "report/format/catalog.h"

/* Start from a zeroed struct. */
struct merge_counts {
    uint64_t rows[TABLE_COUNT];
    size_t source_count;
    bool is_unusual;

    int64_t run, task_count, earliest_ns, latest_ns;
    struct map tasks;
    struct codec *codec;
    struct columns source;
};

/* Counts the chunks of one undamaged file. */
void merge_counts_add_file(struct merge_counts *counts, struct chunk_file *file,
                           const struct chunk_place *places, size_t count);
bool merge_counts_is_one_whole_job(const struct merge_counts *counts);
void merge_counts_free(struct merge_counts *counts);

#endif
