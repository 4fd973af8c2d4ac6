/* Joins rocprof's kernels and copies to the calls that launched them, and makes rows of both. */
#ifndef KYMOPROF_IMPORT_CHROME_ROCPROF_LAUNCHES_H
#define KYMOPROF_IMPORT_CHROME_ROCPROF_LAUNCHES_H

#include "import/chrome/trace.h"

/* The position of an event, or of one end of an arrow, on the file's timeline. */
struct drawn {
    int64_t start_us, end_us;
    uint32_t row; /* the timeline row: our thread id for the event's "pid" and "tid" */
};

struct rocprof_work {
    int64_t device, stream;
    uint32_t process;
    const char *transfer_kind; /* NULL for a kernel */
};

struct launches *launches_create(void);
/* Adds a call that may launch work. If `span->id` is set, it is kept as the correlation. */
void launches_add_call(struct launches *launches, struct drawn drawn, const struct span *span,
                       uint32_t api);
void launches_add_work(struct launches *launches, struct drawn drawn, const struct span *span,
                       struct rocprof_work work);
void launches_add_arrow(struct launches *launches, struct drawn from, struct drawn to);
/* Adds the rows, and frees `launches`, which may be NULL. */
void launches_finish(struct launches *launches, struct trace *trace);

#endif
