/* What the two timeline formats share: the events, their arguments, and whose rows they are on. */
#ifndef KYMOPROF_EXPORT_TIMELINE_H
#define KYMOPROF_EXPORT_TIMELINE_H

#include "base/map.h"
#include "export/export.h"

enum { MAX_ARGUMENTS = 16 };

#define SPAN_TABLES                                                                                \
    (TABLE_BIT(TABLE_RANGES) | TABLE_BIT(TABLE_CALLS) | TABLE_BIT(TABLE_KERNELS) |                 \
     TABLE_BIT(TABLE_TRANSFERS) | TABLE_BIT(TABLE_ITERATIONS))
#define LEFT_OUT_TABLES                                                                            \
    (TABLE_BIT(TABLE_THREAD_STATES) | TABLE_BIT(TABLE_KERNEL_METRICS) |                            \
     TABLE_BIT(TABLE_HEAP_SITES) | TABLE_BIT(TABLE_SYNCS) | TABLE_BIT(TABLE_MESSAGES))

/* A row of any table of spans, or a sample with its stack as `id` and its weight as `size`. */
struct timeline_span {
    int64_t start_ns;                 /* where it is unknown, spans are laid end to end from 0 */
    int64_t duration_ns;              /* INT64_MAX where it is unknown */
    int64_t id;                       /* a correlation, or an iteration's number */
    int64_t device, stream;           /* the second is an iteration's model */
    int64_t size;                     /* a transfer's bytes, or a kernel's graph node */
    int32_t geometry[GEOMETRY_COUNT]; /* -1 where unknown */
    uint32_t source, process, thread;
    uint32_t name, group, detail; /* the second is a domain, an API, a kind or a type */
    uint8_t table, style;
    bool is_untimed;
};

enum range_style {
    RANGE_PUSHED,
    RANGE_STARTED,
    RANGE_MARK,
    RANGE_SUMMARY,
};

struct argument {
    const char *name;
    enum { ARGUMENT_INTEGER, ARGUMENT_TEXT, ARGUMENT_TRIPLE } type;
    int64_t integer;
    const char *text;
    const int32_t *triple;
};

/* Categories and arguments are those of PyTorch's traces, where it has them. */
struct description {
    const char *category, *name;
    char name_text[48];
    struct argument arguments[MAX_ARGUMENTS];
    size_t argument_count;
};

/* These leave out VALUE_NULL and NULL. */
void description_add_integer(struct description *description, const char *name, int64_t value);
void description_add_text(struct description *description, const char *name, const char *text);

struct timeline {
    struct report *report;
    const struct filter *filter;
    /* Numbers that are unique, and the real ones where those are. */
    int32_t *pids, *tids;
    struct map device_pids;
    int32_t last_made_up;
    int64_t untimed_end_ns;
    /* Which correlations have a call, and which have work on a device. Rarely wrong. */
    uint8_t *links;
    size_t link_bits; /* a power of two */
    uint32_t styles[RANGE_SUMMARY + 1];
    bool failed;
};

/* With `unique_tids`, no two threads share one even in different processes. Free it in any case. */
bool timeline_begin(struct timeline *timeline, const struct export_request *request,
                    bool unique_tids, struct error *err);
void timeline_free(struct timeline *timeline);

/* `rows` must have every column. */
struct timeline_span timeline_span_of(struct timeline *timeline, const struct events *rows);
void timeline_describe(const struct timeline *timeline, const struct timeline_span *span,
                       struct description *description);
/* The id of the arrow from a launch to its work, or 0. It has at most 53 bits. */
uint64_t timeline_flow(const struct timeline *timeline, const struct timeline_span *span);

/* A device is shown as a process. `*is_new` tells if it has to be named. */
int32_t timeline_device_pid(struct timeline *timeline, size_t source, int64_t device, bool *is_new);
void timeline_name_device(struct timeline *timeline, size_t source, int64_t device,
                          struct buffer *out);
void timeline_name_process(const struct timeline *timeline, uint32_t process, struct buffer *out);

static inline bool timeline_is_on_device(const struct timeline_span *span)
{
    return span->table == TABLE_KERNELS || span->table == TABLE_TRANSFERS;
}

#endif
