/* Presents heap sites as kinds of samples, named as in pprof, so that any stack view shows them. */
#ifndef KYMOPROF_ANALYSIS_HEAP_SAMPLE_KINDS_H
#define KYMOPROF_ANALYSIS_HEAP_SAMPLE_KINDS_H

#include "query/filter.h"

#define UNIT_BYTES "bytes"
#define HEAP_PEAK_KIND "peak_space"

enum { HEAP_KIND_COUNT = 4 };

static const struct heap_kind {
    const char *name, *unit;
    int column;
} heap_kinds[HEAP_KIND_COUNT] = {
    {HEAP_PEAK_KIND, UNIT_BYTES, HEAP_PEAK_BYTES},
    {"inuse_space", UNIT_BYTES, HEAP_LEAKED_BYTES},
    {"alloc_space", UNIT_BYTES, HEAP_ALLOCATED_BYTES},
    {"alloc_objects", "count", HEAP_ALLOCATIONS},
};

static inline void heap_warn_of_filter(struct report *report, const struct filter *filter)
{
    if (filter_has_span(filter) || filter->tid != VALUE_NULL)
        report_warn(report,
                    "the heap's figures are those of whole processes, for the whole run; to "
                    "narrow them, record with --delay and --duration");
}

#endif
