/*
 * TensorFlow 1 has a process for each stream, and lists each kernel again under "stream:all" and
 * each copy under "memcpy". TensorFlow 2 and JAX have a process for each device, with a thread for
 * each stream and further threads that sum those up.
 */
#include "base/decimal.h"
#include "base/text.h"
#include "import/chrome/dialects.h"
#include "import/core/transfer_kind.h"

static int64_t number_after(struct slice text, const char *word)
{
    int64_t number = VALUE_NULL;

    decimal_integer(slice_leading_digits(slice_after(text, word)), &number);
    return number;
}

static void name_process(struct trace *trace, struct track *track, struct slice name)
{
    int64_t device = MAX(MAX(number_after(name, "gpu:"), number_after(name, "GPU:")),
                         number_after(name, "TPU:"));
    int64_t stream = MAX(number_after(name, "/stream:"), number_after(name, "/stream#"));

    if (slice_contains(name, "/host:")) {
        track->role = ROLE_TF_HOST;
        trace->has_tf_host = true;
    }
    if (device == VALUE_NULL || slice_ends_with(name, " Tensors"))
        return;
    if (slice_contains(name, "/stream:all"))
        track->role = ROLE_TF_ALL_STREAMS;
    else if (slice_contains(name, "/memcpy"))
        track->role = ROLE_TF_COPIES;
    else if (stream != VALUE_NULL)
        track->role = ROLE_TF_STREAM;
    else if (slice_contains(name, "/device:") && !slice_ends_with(name, " Compute"))
        track->role = slice_contains(name, "TPU:") ? ROLE_TF_TPU : ROLE_TF_DEVICE;
    else
        return;
    track->device = device;
    track->number = stream;
    trace->has_tf_streams |= track->role == ROLE_TF_STREAM;
}

static void name_thread(struct track *track, struct slice name)
{
    if (slice_starts_with(name, "Stream #")) {
        track->role = ROLE_STREAM;
        track->number = number_after(name, "#");
    } else if (slice_is(name, "XLA Ops")) {
        track->role = ROLE_OPERATIONS;
    } else if (slice_is(name, "Steps")) {
        track->role = ROLE_STEPS;
    }
}

/* Details read like "regs:32 static_shared:0 grid:8,1,1 block:128,1,1". */
static void read_dimensions(struct slice details, const char *word, int64_t *row,
                            const int *columns)
{
    struct slice rest = slice_after(details, word);

    for (int i = 0; i < AXIS_COUNT; i++)
        decimal_integer(slice_leading_digits(slice_take_until(&rest, ',')), &row[columns[i]]);
}

static bool may_be_step(struct trace *trace)
{
    return event_has(&trace->event, ARG_GROUP) ||
           track_of(&trace->threads, trace_thread(trace)).role == ROLE_STEPS;
}

/* Notes the transfer kind or step number in `name`, for later, when spans have only name ids. */
static void note_name(struct trace *trace, struct slice name)
{
    struct slice start = slice_before(name, strlen("memcpy"));
    bool ok = true;
    int64_t step;

    if (slice_is_any_case(start, slice_of("memcpy")) ||
        slice_is_any_case(start, slice_of("memset")))
        ok = map_put_pointer(&trace->copy_kinds, trace_name(trace, FIELD_NAME), 0,
                             (void *)transfer_kind_in(name));
    else if (decimal_integer(slice_from(name, slice_find_last(name, ' ') + 1), &step) &&
             step >= 0 && may_be_step(trace))
        ok = map_put(&trace->step_numbers, trace_name(trace, FIELD_NAME), 0, (uint64_t)step + 1);
    import_allocated(trace->importer, ok);
}

static bool take_event(struct trace *trace, enum span_form form)
{
    struct event *event = &trace->event;
    struct slice name = event_raw(event, FIELD_NAME);
    bool is_kernel = event_has(event, ARG_KERNEL_DETAILS);

    if (form != SPAN_NESTED)
        return false;
    if (event_integer(event, ARG_STEP) != VALUE_NULL)
        import_offer_iteration(trace->importer, trace_process(trace),
                               event_integer(event, ARG_STEP), event->start_ns, event->duration_ns);
    if (!is_kernel && !event_has(event, ARG_COPY_DETAILS)) {
        if (name.size > 0 && ((name.bytes[0] | 0x20) == 'm' || is_digit(name.bytes[name.size - 1])))
            note_name(trace, name);
        return false;
    }

    struct slice details = event_raw(event, is_kernel ? ARG_KERNEL_DETAILS : ARG_COPY_DETAILS);
    struct span span = trace_span(trace, SPAN_NESTED);
    struct track process = track_of(&trace->processes, trace_process(trace));
    struct track thread = track_of(&trace->threads, trace_thread(trace));
    int64_t *row;

    /* A launch on the host has the same arguments as its kernel or copy, but is neither. */
    if (process.role != ROLE_TF_DEVICE || thread.role != ROLE_STREAM) {
        note_name(trace, name);
        return false;
    }
    span.arg_set = trace_arg_set(trace, FIELD_BIT(ARG_CORRELATION), 0);
    if (is_kernel) {
        row = trace_kernel_row(trace, &span, process.device, thread.number);
        read_dimensions(details, "grid:", row, grid_columns);
        read_dimensions(details, "block:", row, block_columns);
        row[KERNEL_REGISTERS] = number_after(details, "regs:");
        row[KERNEL_STATIC_SHARED] = number_after(details, "static_shared:");
        row[KERNEL_DYNAMIC_SHARED] = number_after(details, "dynamic_shared:");
    } else {
        row =
            trace_transfer_row(trace, &span, process.device, thread.number, transfer_kind_in(name));
        row[TRANSFER_BYTES] =
            MAX(number_after(details, "size:"), number_after(details, "num_bytes:"));
        /* Only copies have "kind_src". A memset names its destination, which is not host memory. */
        if (slice_contains(details, "kind_src:"))
            row[TRANSFER_HOST_MEMORY] = import_word(trace->importer, host_memory_in(details));
    }
    import_add_row(trace->importer);
    return true;
}

/* Whether an XLA operation is a loop, branch or call, which only encloses other operations. */
static bool is_control_flow(struct event *event)
{
    struct slice name = event_raw(event, FIELD_NAME);
    struct slice opcode = event_has(event, ARG_CATEGORY) ? event_raw(event, ARG_CATEGORY)
                                                         : slice_take_until(&name, '.');

    return slice_is(opcode, "while") || slice_is(opcode, "conditional") || slice_is(opcode, "call");
}

static void note_span(struct trace *trace, struct span *span)
{
    struct event *event = &trace->event;

    if (span->note)
        return;
    if (event_has(event, ARG_ALLOCATION_DETAILS) || is_control_flow(event)) {
        span->note = NOTE_NO_WORK;
    } else if (event_has(event, ARG_CATEGORY)) {
        span->note = NOTE_OPERATION;
        span->detail = trace_name(trace, ARG_CATEGORY);
    } else if (span->id == VALUE_NULL && event_has(event, ARG_GROUP)) {
        span->note = NOTE_GROUPED;
        span->id = event_integer(event, ARG_GROUP);
    }
}

static void add_device_work(struct trace *trace, const struct span *span, struct track process,
                            int64_t stream)
{
    const char *kind = map_get_pointer(&trace->copy_kinds, span->name, 0);

    if (kind || process.role == ROLE_TF_COPIES)
        trace_transfer_row(trace, span, process.device, stream, kind ? kind : "other");
    else
        trace_kernel_row(trace, span, process.device, stream)[KERNEL_TYPE] =
            span->note == NOTE_OPERATION ? span->detail : 0;
    import_add_row(trace->importer);
}

static bool take_span(struct trace *trace, struct span *span)
{
    struct importer *importer = trace->importer;
    struct track process =
        track_of(&trace->processes, importer->threads.items[span->thread].process);
    struct track thread = track_of(&trace->threads, span->thread);
    /* If the pieces of a step have no group id, they are grouped by their name. */
    int64_t group = -1 - (int64_t)span->name;

    if (span->form != SPAN_NESTED)
        return false;
    if (span->note == NOTE_GROUPED) {
        group = span->id;
        span->id = VALUE_NULL;
    }
    switch (process.role) {
    case ROLE_TF_ALL_STREAMS:
    case ROLE_TF_COPIES:
        if (trace->has_tf_streams)
            import_omit(importer, "second listings of kernels and copies", 1);
        else
            add_device_work(trace, span, process, VALUE_NULL);
        return true;
    case ROLE_TF_STREAM:
        add_device_work(trace, span, process, process.number);
        return true;
    case ROLE_TF_DEVICE:
    case ROLE_TF_TPU:
        span->is_on_device = true;
        if (thread.role == ROLE_STEPS && map_get(&trace->step_numbers, span->name, 0)) {
            tensorflow_add_step_piece(trace, process.device, group,
                                      (int64_t)(map_get(&trace->step_numbers, span->name, 0) - 1),
                                      span);
            return false;
        }
        if (span->note == NOTE_NO_WORK ||
            thread.role != (process.role == ROLE_TF_TPU ? ROLE_OPERATIONS : ROLE_STREAM))
            return false;
        add_device_work(trace, span, process, thread.number);
        return true;
    case ROLE_TF_HOST:
        if (span->id != VALUE_NULL)
            trace_add_call(trace, span, import_word(importer, "cuda_driver"));
        return span->id != VALUE_NULL;
    default:
        return false;
    }
}

static void end(struct trace *trace)
{
    /* TensorFlow and JAX silently stop writing a JSON file at this many events. */
    enum { MOST_EVENTS = 1000000 };

    if (trace->has_tf_host && trace->span_count == MOST_EVENTS)
        import_defect(trace->importer,
                      "%s is incomplete: its writer dropped all events after the first %s; record "
                      "fewer steps",
                      text_base_name(trace->importer->path), text_count(MOST_EVENTS).text);
    tensorflow_end_steps(trace);
    map_free(&trace->copy_kinds);
    map_free(&trace->step_numbers);
}

const struct dialect tensorflow_dialect = {
    .name_process = name_process,
    .name_thread = name_thread,
    .take_event = take_event,
    .note_span = note_span,
    .take_span = take_span,
    .end = end,
};
