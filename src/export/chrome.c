/* Chrome's trace event JSON. Its readers take events in any order, so rows stream straight out. */
#include <math.h>

#include "analysis/cpu/profile.h"
#include "base/decimal.h"
#include "base/text.h"
#include "export/counter_readings.h"
#include "export/timeline.h"
#include "query/cell_text.h"
#include "report/read/stacks.h"

enum { MICROSECONDS = 3 };

struct chrome {
    const struct export_request *request;
    struct timeline timeline;
    struct buffer out, text, key;
    struct map named_streams;
    const char *separator;
    int64_t last_id;
};

/* `prefix` is the JSON before the value. */
static void add_integer(struct chrome *chrome, const char *prefix, int64_t value)
{
    if (value != VALUE_NULL) {
        buffer_add_text(&chrome->out, prefix);
        decimal_add(&chrome->out, value, 0);
    }
}

static void add_time(struct chrome *chrome, const char *prefix, int64_t time_ns)
{
    buffer_add_text(&chrome->out, prefix);
    decimal_add(&chrome->out, time_ns, MICROSECONDS);
}

static void add_text(struct chrome *chrome, const char *prefix, const char *text)
{
    if (text) {
        buffer_add_text(&chrome->out, prefix);
        text_add_json_string(&chrome->out, text);
    }
}

static void add_name(struct chrome *chrome, const char *prefix, int64_t name)
{
    add_text(chrome, prefix, report_text(chrome->request->report, (uint32_t)name));
}

static void begin_event(struct chrome *chrome, const char *phase, const char *name, int64_t pid,
                        int64_t tid)
{
    buffer_add_text(&chrome->out, chrome->separator);
    chrome->separator = ",\n";
    add_text(chrome, "{\"ph\":", phase);
    add_text(chrome, ",\"name\":", name ? name : "");
    add_integer(chrome, ",\"pid\":", pid);
    add_integer(chrome, ",\"tid\":", tid);
}

static void add_value(struct chrome *chrome, const struct argument *argument)
{
    struct cell value = argument->value;

    if (argument->list_size > 0) {
        for (int i = 0; i < argument->list_size; i++)
            add_integer(chrome, i > 0 ? "," : "[", argument->list[i]);
        buffer_add_text(&chrome->out, "]");
        return;
    }
    /* JSON has no infinite numbers. */
    if (value.type == CELL_REAL && isinf(value.real))
        value = cell_text(value.real > 0 ? "Infinity" : "-Infinity");
    cell_add_json(&chrome->out, value, STYLE_PLAIN);
}

/* Adds the event's arguments, and closes its JSON object. */
static void add_arguments(struct chrome *chrome, struct description *description)
{
    struct argument argument;

    buffer_add_text(&chrome->out, ",\"args\":{");
    for (size_t i = 0; description_next(description, &argument, &chrome->key); i++) {
        if (argument.is_carried) {
            add_text(chrome, i > 0 ? "," : "", argument.name);
            buffer_add_text(&chrome->out, ":");
        } else {
            buffer_add_text(&chrome->out, i > 0 ? ",\"" : "\"");
            buffer_add_text(&chrome->out, argument.name);
            buffer_add_text(&chrome->out, "\":");
        }
        add_value(chrome, &argument);
    }
    buffer_add_text(&chrome->out, "}}");
}

/* Names a process or a thread with `chrome->text`, which it clears. */
static void add_label(struct chrome *chrome, const char *what, int64_t pid, int64_t tid,
                      struct description *description)
{
    begin_event(chrome, "M", what, pid, tid);
    add_integer(chrome, ",\"ts\":", 0);
    description_add_text(description, "name", buffer_text(&chrome->text));
    add_arguments(chrome, description);
    chrome->text.size = 0;
}

static void name_tasks(struct chrome *chrome)
{
    const struct report *report = chrome->request->report;
    const struct timeline *timeline = &chrome->timeline;

    for (uint32_t id = 1; id <= report_process_count(report); id++) {
        struct description description;

        timeline_describe_process(timeline, id, &chrome->text, &description);
        add_label(chrome, "process_name", timeline->pids[id], 0, &description);
        export_drain(chrome->request, &chrome->out, false);
    }
    for (uint32_t id = 1; id <= report_thread_count(report); id++) {
        const struct report_thread *thread = report_thread(report, id);

        if (thread->name) {
            buffer_add_text(&chrome->text, report_text(report, thread->name));
            add_label(chrome, "thread_name", timeline->pids[thread->process], timeline->tids[id],
                      &(struct description){0});
        }
        export_drain(chrome->request, &chrome->out, false);
    }
}

static int32_t device_pid(struct chrome *chrome, size_t source, int64_t device)
{
    bool is_new;
    int32_t pid = timeline_device_pid(&chrome->timeline, source, device, &is_new);

    if (is_new) {
        struct description description;

        timeline_describe_device(&chrome->timeline, source, device, &chrome->text, &description);
        add_label(chrome, "process_name", pid, 0, &description);
    }
    return pid;
}

static int64_t stream_tid(struct chrome *chrome, int32_t pid, int64_t stream)
{
    int64_t tid = MAX(stream, 0);

    if (stream != VALUE_NULL && !map_get(&chrome->named_streams, (uint64_t)pid, (uint64_t)tid)) {
        chrome->timeline.failed |=
            !map_put(&chrome->named_streams, (uint64_t)pid, (uint64_t)tid, 1);
        buffer_add_text(&chrome->text, "stream ");
        decimal_add(&chrome->text, stream, 0);
        add_label(chrome, "thread_name", pid, tid, &(struct description){0});
    }
    return tid;
}

static void add_span(struct chrome *chrome, const struct timeline_span *span)
{
    const struct timeline *timeline = &chrome->timeline;
    bool is_on_device = timeline_is_on_device(span), is_finished = span->duration_ns != INT64_MAX;
    bool is_async = span->table == TABLE_ITERATIONS || span->style == RANGE_STARTED;
    int32_t pid = is_on_device ? device_pid(chrome, span->source, span->values[KERNEL_DEVICE])
                               : timeline->pids[span->process];
    int64_t tid = is_on_device   ? stream_tid(chrome, pid, span->values[KERNEL_STREAM])
                  : span->thread ? timeline->tids[span->thread]
                                 : 0;
    const char *phase = is_async ? "b" : span->style == RANGE_MARK ? "i" : is_finished ? "X" : "B";
    uint64_t flow = timeline_flow(timeline, span);
    struct description description;

    description_of_span(&description, timeline->report, span->table, span->values,
                        timeline->pids[span->process]);
    begin_event(chrome, phase, description.name, pid, tid);
    add_text(chrome, ",\"cat\":", description.category);
    add_time(chrome, ",\"ts\":", span->start_ns);
    if (phase[0] == 'X')
        add_time(chrome, ",\"dur\":", span->duration_ns);
    if (phase[0] == 'i')
        add_text(chrome, ",\"s\":", "t");
    add_integer(chrome, ",\"id\":", is_async ? ++chrome->last_id : VALUE_NULL);
    add_arguments(chrome, &description);
    if (is_async && is_finished) {
        begin_event(chrome, "e", description.name, pid, tid);
        add_text(chrome, ",\"cat\":", description.category);
        add_time(chrome, ",\"ts\":", value_add(span->start_ns, span->duration_ns));
        add_integer(chrome, ",\"id\":", chrome->last_id);
        buffer_add_text(&chrome->out, "}");
    }
    if (flow) {
        begin_event(chrome, is_on_device ? "f" : "s", "launch", pid, tid);
        add_time(chrome, ",\"cat\":\"ac2g\",\"ts\":", span->start_ns);
        add_integer(chrome, ",\"id\":", (int64_t)flow);
        buffer_add_text(&chrome->out, is_on_device ? ",\"bp\":\"e\"}" : "}");
    }
}

static void add_counter(struct chrome *chrome, const struct events *row, int64_t start_ns)
{
    int64_t value = events_value(row, COUNTER_VALUE), device = events_value(row, COUNTER_DEVICE);
    int32_t host_pid = chrome->timeline.pids[events_value(row, COUNTER_PROCESS)];

    if (!isfinite(value_to_real(value)))
        return;
    begin_event(chrome, "C",
                report_text(row->scan.report, (uint32_t)events_value(row, COUNTER_NAME)),
                device == VALUE_NULL ? host_pid : device_pid(chrome, row->scan.source, device), 0);
    add_time(chrome, ",\"ts\":", MAX(start_ns, 0));
    add_integer(chrome, ",\"counter\":{\"host pid\":", host_pid);
    add_integer(chrome, ",\"device\":", device);
    add_name(chrome, ",\"unit\":", events_value(row, COUNTER_UNIT));
    buffer_add_text(&chrome->out, "},\"args\":{\"value\":");
    text_add_real(&chrome->out, value_to_real(value));
    buffer_add_text(&chrome->out, "}}");
}

static bool add_counters(struct chrome *chrome, struct error *err)
{
    struct readings readings;

    readings_begin(&readings, chrome->request);
    while (export_drain(chrome->request, &chrome->out, false) && readings_next(&readings))
        add_counter(chrome, &readings.rows, readings.start_ns);
    return readings_end(&readings, err);
}

static void add_sample(struct chrome *chrome, const struct timeline_span *sample)
{
    struct report *report = chrome->request->report;
    const char *kind = report_text(report, (uint32_t)sample->values[SAMPLE_KIND]);
    const char *wanted = chrome->request->filter.kind;
    int64_t time_ns = sample->values[SAMPLE_TIME], stack = sample->values[SAMPLE_STACK];
    struct description description;

    if (wanted && (!kind || strcmp(kind, wanted) != 0))
        return;
    begin_event(chrome, "P", kind, chrome->timeline.pids[sample->process],
                chrome->timeline.tids[sample->thread]);
    add_time(chrome, ",\"cat\":\"sample\",\"ts\":", time_ns == VALUE_NULL ? 0 : time_ns);
    add_integer(chrome, ",\"sf\":", stack ? stack : VALUE_NULL);
    description_begin(&description, NULL, NULL);
    description_add_columns(&description, report, TABLE_SAMPLES, sample->values,
                            COLUMN_BITS(SAMPLE_TIME, SAMPLE_KIND));
    description_add_integer(&description, "untimed", time_ns == VALUE_NULL ? 1 : VALUE_NULL);
    add_arguments(chrome, &description);
}

static bool add_table(struct chrome *chrome, enum table table, struct error *err)
{
    struct events rows = events_of(chrome->request->report, &chrome->request->filter, table,
                                   ~COLUMN_BIT(COLUMN_KEY));

    waits_cut_to_span(&rows);
    while (export_drain(chrome->request, &chrome->out, false) && events_next(&rows)) {
        struct timeline_span span;

        timeline_read_span(&chrome->timeline, &rows, &span);
        (table == TABLE_SAMPLES ? add_sample : add_span)(chrome, &span);
    }
    return events_end(&rows, err);
}

/* Frames come before the events, so that a streaming reader can resolve each sample at once. */
static void add_frames(struct chrome *chrome)
{
    struct report *report = chrome->request->report;

    buffer_add_text(&chrome->out, ",\n\"stackFrames\":{");
    for (uint32_t stack = 1, count = report_stack_count(report); stack <= count; stack++) {
        const struct frame *frame = report_stack_frame(report, stack);

        add_integer(chrome, stack > 1 ? ",\n\"" : "\n\"", stack);
        add_text(chrome, "\":{\"name\":",
                 frame->function ? report_text(report, frame->function) : "[unknown]");
        add_name(chrome, ",\"category\":", frame->module);
        add_name(chrome, ",\"file\":", frame->file);
        add_integer(chrome, ",\"line\":", frame->line ? (int64_t)frame->line : VALUE_NULL);
        add_integer(chrome, ",\"inlined\":", frame->inlined ? 1 : VALUE_NULL);
        if (report_stack_parent(report, stack)) {
            add_integer(chrome, ",\"parent\":\"", report_stack_parent(report, stack));
            buffer_add_text(&chrome->out, "\"");
        }
        buffer_add_text(&chrome->out, "}");
        export_drain(chrome->request, &chrome->out, false);
    }
    buffer_add_text(&chrome->out, "}");
}

static void add_run_mark(void *context, int64_t time_ns, struct description *description)
{
    struct chrome *chrome = context;

    begin_event(chrome, "i", description->name, 0, 0);
    add_text(chrome, ",\"s\":\"g\",\"cat\":", description->category);
    add_time(chrome, ",\"ts\":", time_ns);
    add_arguments(chrome, description);
}

static void add_header(struct chrome *chrome)
{
    const struct report *report = chrome->request->report;
    const struct report_source *first = report_source(report, 0);
    bool is_complete = true;

    buffer_add_text(&chrome->out,
                    "{\"displayTimeUnit\":\"ns\",\"otherData\":{\"kymoprof\":\"" KYMOPROF_VERSION
                    "\"");
    for (size_t source = 0; source < report_source_count(report); source++)
        is_complete &= report_source(report, source)->complete;
    buffer_add_text(&chrome->out, is_complete ? "}" : ",\"incomplete\":true}");
    if (first->collected_at_ns != VALUE_NULL)
        add_integer(chrome, ",\"baseTimeNanoseconds\":",
                    value_subtract(first->collected_at_ns, first->start_ns));
    if (report_source_count(report) == 1)
        add_name(chrome, ",\"host_name\":", first->host);
    if (report_source_count(report) == 1 && first->rank != VALUE_NULL) {
        add_integer(chrome, ",\"distributedInfo\":{\"rank\":", first->rank);
        buffer_add_text(&chrome->out, "}");
    }
}

bool export_chrome(const struct export_request *request, struct error *err)
{
    const uint32_t tables = SPAN_TABLES | TABLE_BIT(TABLE_COUNTERS) | TABLE_BIT(TABLE_SAMPLES);
    struct chrome chrome = {request, .separator = "\n"};
    bool ok = timeline_begin(&chrome.timeline, request, false, err);

    if (ok) {
        export_expect(request, tables);
        export_warn_of_left_out(request, "a Chrome trace", LEFT_OUT_TABLES);
        add_header(&chrome);
        add_frames(&chrome);
        buffer_add_text(&chrome.out, ",\n\"traceEvents\":[");
        name_tasks(&chrome);
    }
    for (enum table table = TABLE_SAMPLES; ok && table < TABLE_COUNT; table++)
        ok =
            !(tables & TABLE_BIT(table)) ||
            (table == TABLE_COUNTERS ? add_counters(&chrome, err) : add_table(&chrome, table, err));
    if (ok) {
        timeline_mark_run(&chrome.timeline, add_run_mark, &chrome);
        buffer_add_text(&chrome.out, "\n]}\n");
        export_drain(request, &chrome.out, true);
    }
    ok = ok && ((!chrome.out.failed && !chrome.text.failed && !chrome.key.failed &&
                 !chrome.timeline.failed) ||
                error_no_memory(err));
    timeline_free(&chrome.timeline);
    map_free(&chrome.named_streams);
    buffer_free(&chrome.out);
    buffer_free(&chrome.text);
    buffer_free(&chrome.key);
    return ok;
}
