/*
 * The state of one Chrome trace's import. If a dialect can classify an event by its own fields, the
 * event becomes a row at once. Other events become spans, which are classified at the end:
 * TensorFlow and Ascend mark a kernel by its process's name, which may come last in the file.
 */
#ifndef KYMOPROF_IMPORT_CHROME_TRACE_H
#define KYMOPROF_IMPORT_CHROME_TRACE_H

#include "import/chrome/event.h"
#include "import/core/frames.h"
#include "import/core/spans.h"

enum role {
    ROLE_NONE,
    /* Roles of processes */
    ROLE_ASCEND_DEVICE,
    ROLE_ASCEND_HOST,
    ROLE_ASCEND_HCCL,
    ROLE_TF_ALL_STREAMS,
    ROLE_TF_STREAM,
    ROLE_TF_COPIES,
    ROLE_TF_DEVICE,
    ROLE_TF_TPU,
    ROLE_TF_HOST,
    ROLE_ROCPROF_HIP,
    ROLE_ROCPROF_HSA,
    ROLE_ROCPROF_KFD,
    ROLE_ROCPROF_COPIES,
    ROLE_ROCPROF_KERNELS,
    ROLE_ROCPROF_BARRIERS,
    ROLE_ROCPROF_RANGES,
    ROLE_ROCPROF2_HOST,
    ROLE_ROCPROF2_KERNELS,
    ROLE_ROCPROF2_OTHER_WORK,
    ROLE_OTHER,
    /* Roles of threads */
    ROLE_STREAM,
    ROLE_OPERATIONS,
    ROLE_STEPS,
    ROLE_MODEL,
    ROLE_COLLECTIVES,
};

/* What the metadata events say about a process or a thread. */
struct track {
    enum role role;
    int64_t device, number; /* `number` identifies a stream, a model or a rocprof GPU */
};

struct tracks {
    ARRAY(struct track) by_id;
};

enum span_note {
    NOTE_NONE,
    NOTE_TASK,      /* an Ascend task; span.detail is its type, and span.id its correlation */
    NOTE_STEP_PART, /* a part of the step whose number is span.id; files may repeat it */
    NOTE_STEP,
    NOTE_OPERATION, /* an XLA operation; span.detail is its category */
    NOTE_GROUPED,   /* span.id is TensorFlow's group id, not a correlation */
    NOTE_NO_WORK,   /* not a kernel, even if it is on a stream */
    NOTE_MEMORY,    /* span.id is the change in bytes, and span.detail is device + 1 */
    NOTE_OURS,      /* a range of our own export, which no dialect may turn into a kernel or call */
};

struct device_step {
    int64_t device, number, start_ns, end_ns, work_ns;
};

/* To initialise, set `importer` and zero the other fields. */
struct trace {
    struct importer *importer;
    struct event event;
    struct buffer scratch, text;
    struct tracks processes, threads;
    bool has_tf_streams, has_tf_host;
    GROUPS(struct device_step) steps;    /* by device and TensorFlow's group id */
    int64_t host_tensor_bytes;           /* the host's latest total of tensor bytes */
    struct map tensor_bytes;             /* running totals, by process and device */
    struct rocprof *rocprof;             /* NULL until the first rocprof event */
    struct map copy_kinds, step_numbers; /* TensorFlow's transfer kinds and steps, by name id */
    uint32_t given_thread;               /* if not 0, overrides the event's pid and tid */
    int first_named_column;              /* see trace_arg_set */
    struct call_tree *call_tree;         /* NULL until needed */

    /* Caches of the last event's values, as neighbouring events are mostly alike. */
    int64_t last_pid, last_tid;
    uint32_t last_thread, last_category;
    char last_category_text[64];
    size_t last_category_size;
    uint32_t last_caller;
    bool has_several_callers;

    int64_t flow_count, span_count;
    int64_t detailed_count; /* events with unused fields, not yet counted in the coverage */
    uint64_t listed_fields;
    bool has_listed_enough;
};

/* Imports `trace->event`. Returns NULL, or points at a bad value in the text and sets `problem`. */
const char *trace_add_event(struct trace *trace, const char **problem);
void trace_end(struct trace *trace);

void trace_add_metadata(struct trace *trace);
void trace_add_counters(struct trace *trace);

static inline uint32_t trace_name_of(struct trace *trace, struct json_value value)
{
    return import_name(trace->importer, json_text(value, &trace->scratch));
}

/* These read the current event. */
uint32_t trace_name(struct trace *trace, enum field field);
uint32_t trace_command_line(struct trace *trace, enum field field);
uint32_t trace_process(struct trace *trace);
uint32_t trace_thread(struct trace *trace);
struct span trace_span(struct trace *trace, enum span_form form);
/* Like trace_span, and also sets the thread, the domain and the detail. */
struct span trace_range(struct trace *trace, enum span_form form);
/* Adds the event's arguments to `importer->args`, except the fields in the mask `columns`. */
void trace_add_args(struct trace *trace, uint64_t columns);
/*
 * Like trace_add_args, but stores the set and returns its id. If `first_named_column` is not 0 and
 * the file is our own export, an argument named after a column sets that column of the open row
 * instead. Only columns from index `first_named_column` on are matched.
 */
uint32_t trace_arg_set(struct trace *trace, uint64_t columns, int first_named_column);
/* Returns the process that launched a kernel or copy: ARG_HOST_PID, or else the unknown process. */
uint32_t trace_launcher(struct trace *trace);

struct track track_of(const struct tracks *tracks, uint32_t id);
/* These three start a row from a span. The caller completes it and calls import_add_row. */
int64_t *trace_kernel_row(struct trace *trace, const struct span *span, int64_t device,
                          int64_t stream);
int64_t *trace_transfer_row(struct trace *trace, const struct span *span, int64_t device,
                            int64_t stream, const char *kind);
int64_t *trace_call_row(struct trace *trace, const struct span *span, uint32_t api);

static inline void trace_add_call(struct trace *trace, const struct span *span, uint32_t api)
{
    trace_call_row(trace, span, api);
    import_add_row(trace->importer);
}

/* Adds a piece of a step, as drawn on a device's Steps row. Add the pieces in order of time. */
void tensorflow_add_step_piece(struct trace *trace, int64_t device, int64_t group, int64_t number,
                               const struct span *piece);
void tensorflow_end_steps(struct trace *trace);

/* Adds a V8 profile or, if `is_new` is false, a further chunk of it. `data` contains `profile`. */
void samples_add_v8_profile(struct trace *trace, struct json_value data, struct json_value profile,
                            bool is_new);

#endif
