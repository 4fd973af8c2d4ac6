/* The timelines of Ascend's msprof and of torch_npu. */
#include "import/ascend/ascend.h"
#include "base/decimal.h"
#include "import/chrome/dialects.h"
#include "report/format/communication.h"

/* Since 2024, "pid" packs the real pid, the kind of row, and the device (or ALL_DEVICES). */
enum {
    PID_SHIFT = 10,
    DEVICE_MASK = 31,
    ALL_DEVICES = 31,
};

static void name_process(struct trace *trace, struct track *track, struct slice name)
{
    (void)trace;
    if (slice_is(name, "Ascend Hardware") || slice_is(name, "Task Scheduler"))
        track->role = ROLE_ASCEND_DEVICE;
    else if (slice_is(name, "CANN") || slice_is(name, "AscendCL"))
        track->role = ROLE_ASCEND_HOST;
    else if (slice_is(name, "HCCL") || slice_is(name, "Communication"))
        track->role = ROLE_ASCEND_HCCL;
}

static void name_thread(struct track *track, struct slice name)
{
    struct slice model = slice_leading_digits(slice_trim(slice_after(name, "Model ID:")));

    if (decimal_integer(model, &track->number))
        track->role = ROLE_MODEL;
    else if (slice_skip(&name, "Stream "))
        decimal_integer(name, &track->number);
    else if (slice_contains(name, "Communication")) /* "Plane" rows hold only sub-tasks */
        track->role = ROLE_COLLECTIVES;
}

static void note_span(struct trace *trace, struct span *span)
{
    struct event *event = &trace->event;

    if (event_has(event, ARG_TASK_TYPE)) {
        span->note = NOTE_TASK;
        span->detail = trace_name(trace, ARG_TASK_TYPE);
    } else if (event_has(event, ARG_ITERATION)) {
        span->note = slice_is(event_raw(event, FIELD_CATEGORY), "Iteration Time") ? NOTE_STEP
                                                                                  : NOTE_STEP_PART;
        span->id = event_integer(event, ARG_ITERATION);
    } else if (event_has(event, ARG_API) && !span->detail) {
        span->detail = trace_name(trace, ARG_API);
    }
}

static bool take_step(struct trace *trace, struct span *span, struct track process,
                      struct track thread)
{
    struct importer *importer = trace->importer;
    int64_t device = process.device == VALUE_NULL ? importer->device : process.device;
    uint64_t what = (uint64_t)device << 32 | span->name;

    if (map_get(&importer->seen_steps, (uint64_t)span->start_ns, what)) {
        import_omit(importer, "second listings of steps", 1);
        return true;
    }
    import_allocated(importer, map_put(&importer->seen_steps, (uint64_t)span->start_ns, what, 1));
    if (span->note == NOTE_STEP)
        import_iteration(importer, import_unknown_process(importer), device,
                         thread.role == ROLE_MODEL ? thread.number : VALUE_NULL, span->id,
                         span->start_ns, span->duration_ns);
    span->is_on_device = true;
    return false;
}

static bool take_span(struct trace *trace, struct span *span)
{
    struct importer *importer = trace->importer;
    struct imported_thread thread = importer->threads.items[span->thread];
    struct track process = track_of(&trace->processes, thread.process);
    int64_t pid = importer->processes.items[thread.process].pid;
    struct track row = track_of(&trace->threads, span->thread);

    if (span->form != SPAN_NESTED)
        return false;
    if (span->note == NOTE_STEP || (span->note == NOTE_STEP_PART && row.role == ROLE_MODEL))
        return take_step(trace, span, process, row);
    if (process.role == ROLE_ASCEND_HCCL && row.role == ROLE_COLLECTIVES)
        span->domain = import_word(importer, DOMAIN_HCCL);
    if (process.role == ROLE_ASCEND_HOST) {
        span->id = ascend_connection(span->id);
        if (pid >> PID_SHIFT > 0 && (pid & DEVICE_MASK) == ALL_DEVICES)
            span->thread =
                import_thread(importer, import_process(importer, pid >> PID_SHIFT), thread.tid);
        trace_add_call(trace, span, span->detail ? span->detail : import_word(importer, "cann"));
        return true;
    }
    if (span->note != NOTE_TASK ||
        (process.role != ROLE_ASCEND_DEVICE && process.role != ROLE_NONE))
        return false;
    span->id = ascend_connection(span->id);
    trace_kernel_row(trace, span, process.device,
                     row.number == VALUE_NULL ? thread.tid : row.number)[KERNEL_TYPE] =
        span->detail;
    import_add_row(importer);
    return true;
}

const struct dialect ascend_dialect = {
    .name_process = name_process,
    .name_thread = name_thread,
    .note_span = note_span,
    .take_span = take_span,
};
