/* PyTorch's traces, on CUDA, ROCm and others. Our own export follows their conventions. */
#include "base/decimal.h"
#include "import/chrome/dialects.h"
#include "import/core/transfer_kind.h"

/* Masks of the arguments that become columns. DEVICE_COLUMNS applies to kernels and transfers. */
#define DEVICE_COLUMNS                                                                             \
    (FIELD_BIT(ARG_CORRELATION) | FIELD_BIT(ARG_DEVICE) | FIELD_BIT(ARG_STREAM) |                  \
     FIELD_BIT(ARG_HOST_PID))
#define KERNEL_COLUMNS                                                                             \
    (FIELD_BIT(ARG_GRID) | FIELD_BIT(ARG_BLOCK) | FIELD_BIT(ARG_REGISTERS) |                       \
     FIELD_BIT(ARG_SHARED) | FIELD_BIT(ARG_DYNAMIC_SHARED) | FIELD_BIT(ARG_GRAPH_NODE) |           \
     FIELD_BIT(ARG_TYPE))
#define TRANSFER_COLUMNS (FIELD_BIT(ARG_BYTES) | FIELD_BIT(ARG_HOST_MEMORY))

enum category {
    CATEGORY_OTHER,
    CATEGORY_KERNEL,
    CATEGORY_COPY,
    CATEGORY_SET,
    CATEGORY_RUNTIME,
    CATEGORY_DRIVER,
    CATEGORY_CALL,
    CATEGORY_ON_STREAM,
    CATEGORY_METRICS,
};

/* All work of an MTIA device has the same category, so the event's name has to tell its kind. */
static enum category category_on_mtia(struct slice name)
{
    return slice_is(name, "dma_request")       ? CATEGORY_COPY
           : slice_starts_with(name, "event_") ? CATEGORY_ON_STREAM
                                               : CATEGORY_KERNEL;
}

/* Until 2021, categories were single capitalised words. */
static enum category category_of(struct event *event)
{
    struct slice text = event_raw(event, FIELD_CATEGORY);

    if (slice_is(text, "cpu_op"))
        return CATEGORY_OTHER;
    if (slice_is(text, "cuda_runtime") || slice_is(text, "Runtime"))
        return CATEGORY_RUNTIME;
    if (slice_is_any_case(text, slice_of("kernel")))
        return CATEGORY_KERNEL;
    if (slice_is(text, "mtia_ccp_events"))
        return category_on_mtia(event_raw(event, FIELD_NAME));
    if (slice_is(text, "gpu_memcpy") || slice_is(text, "Memcpy"))
        return CATEGORY_COPY;
    if (slice_is(text, "gpu_memset") || slice_is(text, "Memset"))
        return CATEGORY_SET;
    if (slice_is(text, "cuda_driver"))
        return CATEGORY_DRIVER;
    if (slice_is(text, "cuda_sync") || slice_is(text, "cuda_event") || slice_is(text, "xpu_sync") ||
        slice_is(text, "gpu_user_annotation"))
        return CATEGORY_ON_STREAM;
    if (slice_is(text, "cuda_profiler_range"))
        return CATEGORY_METRICS;
    if (slice_is(text, "api_call") || slice_ends_with(text, "pu_runtime") ||
        slice_is(text, "xpu_driver") || slice_is(text, "privateuse1_driver") ||
        slice_is(text, "mtia_runtime") || slice_is(text, "privateuse1_runtime"))
        return CATEGORY_CALL;
    return CATEGORY_OTHER;
}

/* Reads a device or stream from `argument`, else from `fallback`. Our exports use no fallback. */
static int64_t place_of(struct event *event, enum field argument, enum field fallback)
{
    struct slice text = event_raw(event, event_has(event, argument) ? argument : fallback);
    int64_t number = VALUE_NULL;

    if (event_has(event, ARG_HOST_PID) && !event_has(event, argument))
        return VALUE_NULL;
    slice_skip(&text, "stream ");
    decimal_integer(text, &number);
    return number;
}

static void read_dimensions(struct json_value list, int64_t *row, const int *columns)
{
    struct json walk = json_enter(list);
    struct json_value size;

    for (int i = 0; i < AXIS_COUNT && json_element(&walk, &size); i++) {
        if (!json_short_integer(size, &row[columns[i]]))
            row[columns[i]] = json_integer(size, VALUE_NULL);
    }
}

static void add_kernel(struct trace *trace, const struct span *span, int64_t device, int64_t stream)
{
    struct event *event = &trace->event;
    int64_t *row = trace_kernel_row(trace, span, device, stream);
    int64_t shared = event_integer(event, ARG_SHARED),
            dynamic = event_integer(event, ARG_DYNAMIC_SHARED);
    int64_t node = event_integer(event, ARG_GRAPH_NODE);

    row[KERNEL_PROCESS] = trace_launcher(trace);
    read_dimensions(event_value(event, ARG_GRID), row, grid_columns);
    read_dimensions(event_value(event, ARG_BLOCK), row, block_columns);
    row[KERNEL_GRAPH_NODE] = node == 0 ? VALUE_NULL : node;
    row[KERNEL_REGISTERS] = event_integer(event, ARG_REGISTERS);
    row[KERNEL_STATIC_SHARED] = dynamic == VALUE_NULL ? shared : duration_between(dynamic, shared);
    row[KERNEL_DYNAMIC_SHARED] = dynamic;
    row[KERNEL_TYPE] = trace_name(trace, ARG_TYPE);
    row[KERNEL_ARG_SET] = trace_arg_set(trace, DEVICE_COLUMNS | KERNEL_COLUMNS, KERNEL_ARG_SET);
    import_add_row(trace->importer);
}

static void add_metrics(struct trace *trace, const struct span *span)
{
    uint32_t process = trace_launcher(trace);
    struct json_value value;
    struct slice name;
    double real;

    trace->event.taken = UINT64_MAX;
    for (struct json walk = json_enter(event_value(&trace->event, FIELD_ARGS));
         json_member(&walk, &name, &value);) {
        if (value.type == JSON_NUMBER && decimal_real(value.text, &real)) {
            int64_t *row = import_row(trace->importer, TABLE_KERNEL_METRICS);

            row[METRIC_PROCESS] = process;
            row[METRIC_SECTION] = span->name;
            row[METRIC_NAME] = import_name(trace->importer, name);
            row[METRIC_VALUE] = value_from_real(real);
            import_add_row(trace->importer);
        } else {
            import_omit_named(trace->importer, "metrics that are text", name);
        }
    }
}

static void add_call(struct trace *trace, struct span *span, enum category category)
{
    bool is_hip = slice_starts_with(event_raw(&trace->event, FIELD_NAME), "hip");
    uint32_t api = trace_name(trace, ARG_API);

    if (!api && category == CATEGORY_CALL)
        api = trace_name(trace, FIELD_CATEGORY);
    if (!api)
        api = import_word(trace->importer, is_hip                         ? "hip"
                                           : category == CATEGORY_RUNTIME ? "cuda_runtime"
                                                                          : "cuda_driver");
    span->thread = trace_thread(trace);

    int64_t *row = trace_call_row(trace, span, api);

    row[CALL_ARG_SET] =
        trace_arg_set(trace, FIELD_BIT(ARG_CORRELATION) | FIELD_BIT(ARG_API), CALL_BYTES);
    import_add_row(trace->importer);
}

static bool take_work(struct trace *trace)
{
    struct event *event = &trace->event;
    enum category category = category_of(event);

    if (category == CATEGORY_OTHER)
        return false;

    struct span span = trace_span(trace, SPAN_NESTED);

    if (category >= CATEGORY_RUNTIME && category <= CATEGORY_CALL) {
        add_call(trace, &span, category);
        return true;
    }

    int64_t device = place_of(event, ARG_DEVICE, FIELD_PID),
            stream = place_of(event, ARG_STREAM, FIELD_TID);

    if (category == CATEGORY_KERNEL) {
        add_kernel(trace, &span, device, stream);
    } else if (category <= CATEGORY_SET) {
        enum field way =
            slice_is(event_raw(event, FIELD_NAME), "dma_request") ? ARG_DIRECTION : FIELD_NAME;
        int64_t *row = trace_transfer_row(
            trace, &span, device, stream,
            category == CATEGORY_SET ? "set" : transfer_kind_in(event_raw(event, way)));

        row[TRANSFER_PROCESS] = trace_launcher(trace);
        row[TRANSFER_ARG_SET] =
            trace_arg_set(trace, DEVICE_COLUMNS | TRANSFER_COLUMNS, TRANSFER_ARG_SET);
        row[TRANSFER_BYTES] = event_integer(event, ARG_BYTES);
        row[TRANSFER_HOST_MEMORY] = import_word(
            trace->importer,
            host_memory_in(event_raw(event, event_has(event, ARG_HOST_MEMORY) ? ARG_HOST_MEMORY
                                                                              : FIELD_NAME)));
        import_add_row(trace->importer);
    } else {
        span.thread =
            import_stream_thread(trace->importer, device, stream < 0 ? VALUE_NULL : stream);
        span.domain = trace_name(trace, FIELD_CATEGORY);
        span.is_on_device = true;
        trace_add_args(trace, 0);
        import_span(trace->importer, span);
        if (category == CATEGORY_METRICS)
            add_metrics(trace, &span);
    }
    return true;
}

static const char allocated_counter[] = "tensors_allocated";

static void add_memory_counter(struct trace *trace, enum field field, const char *name)
{
    struct event *event = &trace->event;
    int64_t bytes = event_integer(event, field), device = event_integer(event, ARG_DEVICE);

    if (bytes != VALUE_NULL)
        import_counter(trace->importer, trace_process(trace), device < 0 ? VALUE_NULL : device,
                       event->start_ns, name, "B", value_from_real((double)bytes));
}

/* Traces before 2021 give only the change in bytes. The changes are summed later, in time order. */
static void note_memory_change(struct trace *trace)
{
    struct span span = trace_span(trace, SPAN_MARK);
    int64_t device = event_integer(&trace->event, ARG_DEVICE);

    span.duration_ns = 0;
    span.thread = trace_thread(trace);
    span.note = NOTE_MEMORY;
    span.id = event_integer(&trace->event, ARG_CHANGE);
    span.detail = device >= 0 && device < INT32_MAX ? (uint32_t)device + 1 : 0;
    import_span(trace->importer, span);
}

static bool take_memory_change(struct trace *trace, struct span *span)
{
    if (span->note != NOTE_MEMORY)
        return false;

    struct importer *importer = trace->importer;
    uint32_t process = importer->threads.items[span->thread].process;
    int64_t bytes =
        value_add((int64_t)map_get(&trace->tensor_bytes, process, span->detail), span->id);

    if (trace->tensor_bytes.count == 0)
        import_remark(importer,
                      "The file has only changes of memory, so `%s` leaves out what was allocated "
                      "before the trace began",
                      allocated_counter);
    if (bytes == 0)
        map_remove(&trace->tensor_bytes, process, span->detail);
    else
        import_allocated(importer,
                         map_put(&trace->tensor_bytes, process, span->detail, (uint64_t)bytes));
    import_counter(importer, process, span->detail ? (int64_t)span->detail - 1 : VALUE_NULL,
                   span->start_ns, allocated_counter, "B", value_from_real((double)bytes));
    return true;
}

/* Detects a data loader's shared memory, whose allocator always reports the host's total as 0. */
static bool is_of_shared_memory(struct trace *trace)
{
    int64_t total = event_integer(&trace->event, ARG_ALLOCATED);
    int64_t change = event_integer(&trace->event, ARG_CHANGE);

    if (event_integer(&trace->event, ARG_DEVICE) >= 0 || change == VALUE_NULL)
        return false;
    if (total == 0 && value_add(trace->host_tensor_bytes, change) > 0)
        return true;
    trace->host_tensor_bytes = total;
    return false;
}

static bool take_instant(struct trace *trace)
{
    struct event *event = &trace->event;

    if (!slice_is(event_raw(event, FIELD_NAME), "[memory]"))
        return false;
    if (event_integer(event, ARG_ALLOCATED) != VALUE_NULL) {
        if (is_of_shared_memory(trace))
            return true;
        add_memory_counter(trace, ARG_ALLOCATED, allocated_counter);
        add_memory_counter(trace, ARG_RESERVED, "tensors_reserved");
    } else if (event_integer(event, ARG_CHANGE) != VALUE_NULL) {
        note_memory_change(trace);
    } else {
        return false;
    }
    return true;
}

static bool take_event(struct trace *trace, enum span_form form)
{
    if (form == SPAN_NESTED || (form == SPAN_BEGIN && event_has(&trace->event, ARG_UNFINISHED)))
        return take_work(trace);
    return form == SPAN_MARK && take_instant(trace);
}

static int64_t property_of(struct json_value device, const char *name)
{
    return json_integer(json_get(device, name), VALUE_NULL);
}

static void add_device(struct trace *trace, struct json_value device)
{
    enum { WARP_THREADS = 32 };
    struct slice name = json_get(device, "name").text;
    int64_t threads = property_of(device, "maxThreadsPerMultiprocessor");
    int64_t limits[DEVICE_LIMIT_COUNT] = {
        property_of(device, "computeMajor"),
        property_of(device, "computeMinor"),
        property_of(device, "numSms"),
        threads > 0 ? threads / WARP_THREADS : VALUE_NULL,
        VALUE_NULL,
        property_of(device, "regsPerMultiprocessor"),
        property_of(device, "sharedMemPerMultiprocessor"),
    };
    /* AMD's GPUs have the same properties, but NVIDIA's rules for occupancy don't apply to them. */
    bool is_nvidia = property_of(device, "warpSize") == WARP_THREADS &&
                     !slice_contains(name, "AMD") && !slice_contains(name, "Radeon");

    import_device(trace->importer, property_of(device, "id"),
                  trace_name_of(trace, json_get(device, "name")),
                  trace_name_of(trace, json_get(device, "uuid")), is_nvidia ? limits : NULL);
}

static bool take_member(struct trace *trace, struct slice key, struct json_value value)
{
    enum { QUOTED_BYTES = 300 };
    struct importer *importer = trace->importer;
    struct json_value element;

    if (slice_is(key, "distributedInfo")) {
        importer->rank = json_integer(json_get(value, "rank"), importer->rank);
    } else if (slice_is(key, "baseTimeNanoseconds")) {
        importer->epoch_ns = json_integer(value, VALUE_NULL);
    } else if (slice_is(key, "host_name")) {
        importer->host = trace_name_of(trace, value);
    } else if (slice_is(key, "deviceProperties")) {
        for (struct json walk = json_enter(value); json_element(&walk, &element);)
            add_device(trace, element);
    } else if (slice_is(key, "WARNING") || slice_is(key, "ERROR")) {
        /* For example, PyTorch warns here that it ran out of buffers and stopped tracing. */
        for (struct json walk = json_enter(value); json_element(&walk, &element);) {
            struct slice said = slice_before(json_text(element, &trace->scratch), QUOTED_BYTES);

            import_remark(importer, "PyTorch said: %.*s", (int)said.size, said.bytes);
        }
    } else {
        return false;
    }
    return true;
}

const struct dialect kineto_dialect = {
    .take_member = take_member,
    .take_event = take_event,
    .take_span = take_memory_change,
};
