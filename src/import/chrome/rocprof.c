/*
 * The results.json of AMD's rocprof, and the JSON of rocprofv2. Both make up a process for each
 * kind of event, and name it after that kind. rocprof gives the real pid and the times in
 * nanoseconds as arguments, except for rocTX's ranges. rocprofv2's only argument is the
 * correlation.
 */
#include "base/decimal.h"
#include "import/chrome/dialects.h"
#include "import/chrome/rocprof_launches.h"
#include "import/core/transfer_kind.h"

struct rocprof {
    struct launches *launches;
    struct map threads; /* the threads that made calls, by tid */
    int64_t origin_ns;
    struct drawn arrow_start; /* the latest arrow's start; its `row` is 0 unless it is at a call */
};

static void name_process(struct trace *trace, struct track *track, struct slice name)
{
    static const struct {
        const char *name;
        enum role role;
    } rows[] = {
        {"CPU HIP API", ROLE_ROCPROF_HIP},
        {"CPU HSA API", ROLE_ROCPROF_HSA},
        {"CPU KFD API", ROLE_ROCPROF_KFD},
        {"COPY", ROLE_ROCPROF_COPIES},
        {"Markers and Ranges", ROLE_ROCPROF_RANGES},
        {"CPU", ROLE_ROCPROF2_HOST},
        {"GPU", ROLE_ROCPROF2_KERNELS},
        {"HIPBLITKERNELS", ROLE_ROCPROF2_OTHER_WORK},
    };

    (void)trace;
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        if (slice_is(name, rows[i].name))
            track->role = rows[i].role;
    }
    if (slice_skip(&name, "GPU")) {
        bool has_barriers = slice_skip(&name, " Barriers");

        if (slice_is_digits(name) && decimal_integer(name, &track->number))
            track->role = has_barriers ? ROLE_ROCPROF_BARRIERS : ROLE_ROCPROF_KERNELS;
    }
}

/* Creates `trace->rocprof` once. origin_ns is the first BeginNs minus "ts", or 0 if under 1 us. */
static bool begin(struct trace *trace, int64_t begin_ns)
{
    int64_t offset_ns = value_subtract(begin_ns, trace->event.start_ns);

    if (!trace->rocprof && (trace->rocprof = calloc(1, sizeof *trace->rocprof))) {
        trace->rocprof->launches = launches_create();
        trace->rocprof->origin_ns = offset_ns >= 0 && offset_ns < 1000 ? 0 : offset_ns;
    }
    return import_allocated(trace->importer, trace->rocprof && trace->rocprof->launches);
}

static struct drawn drawn_of(struct trace *trace)
{
    int64_t start_ns = trace->event.start_ns;

    return (struct drawn){start_ns / 1000,
                          value_add(start_ns, MAX(trace->event.duration_ns, 0)) / 1000,
                          trace_thread(trace)};
}

static enum role role_of(struct trace *trace)
{
    return track_of(&trace->processes, trace_process(trace)).role;
}

static bool may_launch(struct slice name)
{
    static const char *const words[] = {"Launch",     "Memcpy",     "Memset",      "WaitValue",
                                        "WriteValue", "async_copy", "hsa_dispatch"};

    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (slice_contains(name, words[i]))
            return true;
    }
    return false;
}

static void add_call(struct trace *trace, const struct span *span, const char *api)
{
    uint32_t word = import_word(trace->importer, api);

    if (may_launch(event_raw(&trace->event, FIELD_NAME)))
        launches_add_call(trace->rocprof->launches, drawn_of(trace), span, word);
    else
        trace_add_call(trace, span, word);
}

/* The name of a barrier differs between versions of rocprof. */
static bool is_barrier(struct slice name)
{
    return slice_contains(name, "<barrier packet>") || slice_is(name, "Unknown command type") ||
           slice_is(name, "Marker") || slice_is(name, "InternalMarker");
}

static void add_device_work(struct trace *trace, struct span *span, struct rocprof_work work,
                            enum role role)
{
    struct slice name = event_raw(&trace->event, FIELD_NAME);

    if (role == ROLE_ROCPROF_BARRIERS || is_barrier(name)) {
        span->thread = import_stream_thread(trace->importer, work.device, work.stream);
        span->is_on_device = true;
        import_span(trace->importer, *span);
        return;
    }
    if (role == ROLE_ROCPROF_COPIES || slice_is(name, "FillBuffer"))
        work.transfer_kind = transfer_kind_in(name);
    launches_add_work(trace->rocprof->launches, drawn_of(trace), span, work);
}

static bool take_event_of_version_1(struct trace *trace)
{
    struct importer *importer = trace->importer;
    struct event *event = &trace->event;
    struct track track = track_of(&trace->processes, trace_process(trace));

    if (track.role < ROLE_ROCPROF_HIP || track.role > ROLE_ROCPROF_BARRIERS)
        return false;

    int64_t begin_ns = event_integer(event, ARG_BEGIN_NS), tid = event_integer(event, ARG_TID);

    if (begin_ns == VALUE_NULL || !begin(trace, begin_ns))
        return false;

    struct span span = trace_span(trace, SPAN_NESTED);
    uint32_t process = import_process(importer, event_integer(event, ARG_PID));

    span.start_ns = value_subtract(begin_ns, trace->rocprof->origin_ns);
    span.duration_ns = duration_between(begin_ns, event_integer(event, ARG_END_NS));
    span.arg_set = trace_arg_set(trace, 0, 0);
    if (track.role > ROLE_ROCPROF_KFD) {
        struct rocprof_work work = {
            event_has(event, ARG_DEVICE) ? event_integer(event, ARG_DEVICE) : track.number,
            event_integer(event, event_has(event, ARG_STREAM) ? ARG_STREAM : ARG_QUEUE), process};

        /* Older versions of rocprof copy the event's made-up pid into the argument "pid". */
        if (process == trace_process(trace))
            work.process = import_unknown_process(importer);
        add_device_work(trace, &span, work, track.role);
        return true;
    }
    span.thread = import_thread(importer, process, tid);
    import_allocated(
        importer, !span.thread || map_put(&trace->rocprof->threads, (uint64_t)tid, 0, span.thread));
    add_call(trace, &span,
             track.role == ROLE_ROCPROF_HIP   ? "hip"
             : track.role == ROLE_ROCPROF_HSA ? "hsa"
                                              : "kfd");
    return true;
}

static bool take_event_of_version_2(struct trace *trace)
{
    struct event *event = &trace->event;
    struct slice name = event_raw(event, FIELD_NAME);
    enum role role = role_of(trace);
    const char *api = slice_starts_with(name, "hsa_") ? "hsa" : NULL;

    /* The host's events include rocTX ranges, so only names like hipX or hsa_x count as calls. */
    slice_skip(&name, "__");
    if (slice_skip(&name, "hip") && name.size > 0 && name.bytes[0] >= 'A' && name.bytes[0] <= 'Z')
        api = "hip";
    if (!(role == ROLE_ROCPROF2_HOST
              ? api != NULL
              : role == ROLE_ROCPROF_COPIES || role == ROLE_ROCPROF2_KERNELS ||
                    role == ROLE_ROCPROF2_OTHER_WORK) ||
        !begin(trace, event->start_ns))
        return false;

    struct span span = trace_span(trace, SPAN_NESTED);
    struct rocprof_work work = {event_integer(event, FIELD_TID), VALUE_NULL,
                                import_unknown_process(trace->importer)};

    span.arg_set = trace_arg_set(trace, FIELD_BIT(ARG_CORRELATION), 0);
    if (role == ROLE_ROCPROF2_HOST) {
        span.thread = trace_thread(trace);
        trace_add_call(trace, &span, import_word(trace->importer, api));
        return true;
    }
    /* A kernel's tid is its device plus 1. A copy's tid does not give its device. */
    if (role == ROLE_ROCPROF_COPIES || work.device < 0)
        work.device = VALUE_NULL;
    else if (role == ROLE_ROCPROF2_KERNELS)
        work.device--;
    add_device_work(trace, &span, work, role);
    return true;
}

static bool take_event(struct trace *trace, enum span_form form)
{
    if (form != SPAN_NESTED)
        return false;
    return event_has(&trace->event, ARG_BEGIN_NS)
               ? take_event_of_version_1(trace)
               : event_has(&trace->event, ARG_CORRELATION) && take_event_of_version_2(trace);
}

/* An arrow's start and end are consecutive events. Only arrows from a call to work are kept. */
static void note_flow(struct trace *trace, char phase)
{
    struct rocprof *rocprof = trace->rocprof;

    if (!rocprof)
        return;

    struct drawn from = rocprof->arrow_start;
    enum role role = role_of(trace);
    int64_t time_us = event_integer(&trace->event, FIELD_TIME);

    rocprof->arrow_start.row = 0;
    if (time_us == VALUE_NULL || !rocprof->launches)
        return;
    if (phase == 's' && (role == ROLE_ROCPROF_HIP || role == ROLE_ROCPROF_HSA))
        rocprof->arrow_start = (struct drawn){time_us, time_us, trace_thread(trace)};
    else if (phase != 's' && from.row &&
             (role == ROLE_ROCPROF_COPIES || role == ROLE_ROCPROF_KERNELS))
        launches_add_arrow(rocprof->launches, from,
                           (struct drawn){time_us, time_us, trace_thread(trace)});
}

/* Moves a rocTX range from rocprof's made-up process to the real thread with the same tid. */
static bool place_span(struct trace *trace, struct span *span)
{
    const struct imported_thread *thread = &trace->importer->threads.items[span->thread];

    if (trace->rocprof &&
        track_of(&trace->processes, thread->process).role == ROLE_ROCPROF_RANGES) {
        uint32_t caller = (uint32_t)map_get(&trace->rocprof->threads, (uint64_t)thread->tid, 0);

        span->thread = caller ? caller : span->thread;
    }
    return false;
}

static void end(struct trace *trace)
{
    if (!trace->rocprof)
        return;
    launches_finish(trace->rocprof->launches, trace);
    map_free(&trace->rocprof->threads);
    free(trace->rocprof);
}

const struct dialect rocprof_dialect = {
    .name_process = name_process,
    .take_event = take_event,
    .note_flow = note_flow,
    .take_span = place_span,
    .end = end,
};
