/* A sorter, as in os/sorter.h, whose failure becomes the failure of the report being read. */
#ifndef KYMOPROF_QUERY_REPORT_SORTER_H
#define KYMOPROF_QUERY_REPORT_SORTER_H

#include "os/sorter.h"
#include "report/read/reader.h"

/* Returns NULL when memory runs out. sorter_add and the two functions below accept NULL. */
static inline struct sorter *report_sorter_create(struct report *report, size_t record_bytes)
{
    struct sorter *sorter = sorter_create(record_bytes, SORTER_MEMORY_BYTES);

    report_allocated(report, sorter);
    return sorter;
}

/* Frees a sorter that may not have been read to its end. */
static inline void report_sorter_end(struct report *report, struct sorter **sorter)
{
    struct error err;

    if (!sorter_finish(*sorter, &err))
        report_fail(report, &err);
    *sorter = NULL;
}

/* Returns the next record. At the end, or after a failure, frees the sorter and returns NULL. */
static inline const void *report_sorter_next(struct report *report, struct sorter **sorter)
{
    const void *record = *sorter && !report_has_failed(report) ? sorter_next(*sorter) : NULL;

    if (!record)
        report_sorter_end(report, sorter);
    return record;
}

#endif
