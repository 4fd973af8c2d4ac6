/* Identifies the event or device behind a row, so that the viewer can link the row to it. */
#ifndef KYMOPROF_ANALYSIS_COMMON_ROW_IDENTITY_H
#define KYMOPROF_ANALYSIS_COMMON_ROW_IDENTITY_H

#include "query/row_sink.h"

/* Leave a field zeroed if it does not apply to the row. */
struct identity {
    const char *table; /* set if the row is a single event */
    struct cell source, device, stream, model;
    uint32_t process;
    struct cell duration_ns; /* set if the row has no duration column */
    struct cell shape;       /* a kernel's shape_id */
};

static inline struct cell identity_source(size_t source)
{
    return cell_integer(source == SIZE_MAX ? VALUE_NULL : (int64_t)source);
}

/* Describes the row that is written next. */
static inline void sink_identify(struct row_sink *sink, struct identity identity)
{
    if (sink->identify)
        sink->identify(sink, &identity);
}

#endif
