/* What Chrome's and Perfetto's formats share: spans, the pids and tids that they get, and flows. */
#ifndef KYMOPROF_EXPORT_TIMELINE_H
#define KYMOPROF_EXPORT_TIMELINE_H

#include "base/map.h"
#include "export/event_description.h"
#include "export/export.h"

#define SPAN_TABLES                                                                                \
    (TABLE_BIT(TABLE_RANGES) | TABLE_BIT(TABLE_CALLS) | TABLE_BIT(TABLE_KERNELS) |                 \
     TABLE_BIT(TABLE_TRANSFERS) | TABLE_BIT(TABLE_ITERATIONS))
#define LEFT_OUT_TABLES                                                                            \
    (TABLE_BIT(TABLE_THREAD_STATES) | TABLE_BIT(TABLE_KERNEL_METRICS) |                            \
     TABLE_BIT(TABLE_HEAP_SITES) | TABLE_BIT(TABLE_SYNCS) | TABLE_BIT(TABLE_MESSAGES))

/* A row of one of SPAN_TABLES, or a sample. The first two fields are the key for sorting. */
struct timeline_span {
    int64_t start_ns;    /* made up for untimed spans, which are laid end to end from 0 */
    int64_t duration_ns; /* INT64_MAX where it is unknown */
    uint32_t source, process, thread;
    uint8_t table, style;
    int64_t values[MAX_COLUMNS];
};

enum range_style {
    RANGE_PUSHED,
    RANGE_STARTED,
    RANGE_MARK,
};

struct timeline {
    struct report *report;
    const struct filter *filter;
    /* The exported pids and tids, by id: the real number if it is unique, else a made-up one. */
    int32_t *pids, *tids;
    struct map device_pids;
    int32_t last_made_up;
    int64_t untimed_end_ns;
    /* A Bloom filter of the correlation ids seen in calls and, separately, in device work. */
    uint8_t *links;
    size_t link_bits;                 /* a power of two */
    uint32_t start_style, mark_style; /* the ids of the names "start" and "mark" */
    bool failed;
};

/* With `unique_tids`, processes never share a tid. Call timeline_free even after a failure. */
bool timeline_begin(struct timeline *timeline, const struct export_request *request,
                    bool unique_tids, struct error *err);
void timeline_free(struct timeline *timeline);

/* Fills `span` from the current row. `rows` must have been opened with all columns. */
void timeline_read_span(struct timeline *timeline, const struct events *rows,
                        struct timeline_span *span);
/* Returns the id (at most 53 bits) of the flow arrow from a launch to its work, or 0 for none. */
uint64_t timeline_flow(const struct timeline *timeline, const struct timeline_span *span);

/* A device is shown as a process. `*is_new` tells whether the caller must still name it. */
int32_t timeline_device_pid(struct timeline *timeline, size_t source, int64_t device, bool *is_new);
/* Adds the device's title to `out`, and its columns to `description`. */
void timeline_describe_device(struct timeline *timeline, size_t source, int64_t device,
                              struct buffer *out, struct description *description);
/* Adds the process's title to `out`, and its rank to `description`. */
void timeline_describe_process(const struct timeline *timeline, uint32_t process,
                               struct buffer *out, struct description *description);

typedef void run_mark_writer(void *context, int64_t time_ns, struct description *description);

/* Writes marks for gaps, a failed exit and an incomplete report. Call it after reading events. */
void timeline_mark_run(const struct timeline *timeline, run_mark_writer *write, void *context);

/* Kernels and transfers begin with the same columns, such as KERNEL_DEVICE and KERNEL_STREAM. */
static inline bool timeline_is_on_device(const struct timeline_span *span)
{
    return span->table == TABLE_KERNELS || span->table == TABLE_TRANSFERS;
}

#endif
