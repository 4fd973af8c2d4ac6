/*
 * Writes Perfetto's protocol buffer. Perfetto sorts slices' beginnings and ends by time, and pairs
 * them like a stack. Ties keep the file's order, so we sort spans and write the outermost first.
 */
#include "export/perfetto.h"

#include "analysis/cpu/profile.h"
#include "export/counter_readings.h"
#include "os/sorter.h"

enum {
    SEQUENCE = 1,
    PROGRESS_ROWS = 16384,
};

size_t perfetto_open_packet(struct perfetto *perfetto)
{
    size_t packet = protobuf_open(&perfetto->out, PERFETTO_PACKET);

    protobuf_add_integer(&perfetto->out, PACKET_SEQUENCE, SEQUENCE);
    return packet;
}

void perfetto_close_packet(struct perfetto *perfetto, size_t packet)
{
    if (perfetto->interned.size > 0) {
        size_t interned = protobuf_open(&perfetto->out, PACKET_INTERNED);

        buffer_add(&perfetto->out, perfetto->interned.bytes, perfetto->interned.size);
        protobuf_close(&perfetto->out, interned);
        perfetto->interned.size = 0;
    }
    protobuf_close(&perfetto->out, packet);
}

static size_t open_timed_packet(struct perfetto *perfetto, int64_t time_ns)
{
    size_t packet = perfetto_open_packet(perfetto);

    protobuf_add_integer(&perfetto->out, PACKET_TIME, MAX(time_ns, 0));
    protobuf_add_integer(&perfetto->out, PACKET_FLAGS, SEQUENCE_NEEDS_STATE);
    return packet;
}

static bool is_new(struct perfetto *perfetto, uint32_t table, uint64_t id)
{
    if (map_get(&perfetto->is_interned, table, id))
        return false;
    perfetto->timeline.failed |= !map_put(&perfetto->is_interned, table, id, 1);
    return true;
}

static size_t open_entry(struct perfetto *perfetto, uint32_t table, int64_t id)
{
    size_t entry = protobuf_open(&perfetto->interned, table);

    protobuf_add_integer(&perfetto->interned, ENTRY_ID, id);
    return entry;
}

static int64_t intern(struct perfetto *perfetto, uint32_t table, int64_t id, const char *text)
{
    if (is_new(perfetto, table, (uint64_t)id)) {
        size_t entry = open_entry(perfetto, table, id);

        protobuf_add_text(&perfetto->interned, ENTRY_TEXT, text);
        protobuf_close(&perfetto->interned, entry);
    }
    return id;
}

static int64_t intern_word(struct perfetto *perfetto, uint32_t table, const char *word)
{
    uint32_t id = interner_add(&perfetto->words, word, strlen(word));

    perfetto->timeline.failed |= !id;
    return intern(perfetto, table, id, word);
}

/* Perfetto's ids count from 1, so they are the report's name ids plus one. */
static int64_t intern_name(struct perfetto *perfetto, uint32_t table, uint32_t name)
{
    return intern(perfetto, table, (int64_t)name + 1,
                  name ? report_text(perfetto->timeline.report, name) : "[unknown]");
}

static void add_annotation(struct perfetto *perfetto, const struct argument *argument)
{
    struct buffer *out = &perfetto->out;
    size_t annotation = protobuf_open(out, EVENT_ANNOTATION);

    protobuf_add_integer(out, ANNOTATION_NAME_ID,
                         intern_word(perfetto, INTERNED_ANNOTATION_NAME, argument->name));
    if (argument->value.type == CELL_TEXT)
        protobuf_add_text(out, ANNOTATION_TEXT, argument->value.text);
    if (argument->value.type == CELL_INTEGER)
        protobuf_add_integer(out, ANNOTATION_INTEGER, argument->value.integer);
    if (argument->value.type == CELL_REAL)
        protobuf_add_fixed64(out, ANNOTATION_REAL, (uint64_t)value_from_real(argument->value.real));
    for (int i = 0; i < argument->list_size; i++) {
        size_t element = protobuf_open(out, ANNOTATION_ELEMENT);

        protobuf_add_integer(out, ANNOTATION_INTEGER, argument->list[i]);
        protobuf_close(out, element);
    }
    protobuf_close(out, annotation);
}

static void add_description(struct perfetto *perfetto, struct description *description)
{
    struct argument argument;

    protobuf_add_integer(&perfetto->out, EVENT_CATEGORY_ID,
                         intern_word(perfetto, INTERNED_CATEGORY, description->category));
    while (description_next(description, &argument, &perfetto->text))
        add_annotation(perfetto, &argument);
    perfetto->text.size = 0;
}

/* Returns the name id of a range, call or kernel. Other spans have no name column, and give 0. */
static uint32_t stored_name(const struct timeline_span *span)
{
    return (uint32_t)(span->table == TABLE_RANGES    ? span->values[RANGE_NAME]
                      : span->table == TABLE_CALLS   ? span->values[CALL_NAME]
                      : span->table == TABLE_KERNELS ? span->values[KERNEL_NAME]
                                                     : 0);
}

static size_t open_event(struct perfetto *perfetto, int type, uint64_t track)
{
    size_t event = protobuf_open(&perfetto->out, PACKET_EVENT);

    protobuf_add_integer(&perfetto->out, EVENT_TYPE, type);
    protobuf_add_integer(&perfetto->out, EVENT_TRACK, (int64_t)track);
    return event;
}

static void add_span(struct perfetto *perfetto, const struct timeline_span *span)
{
    struct buffer *out = &perfetto->out;
    uint64_t track = perfetto_span_track(perfetto, span),
             flow = timeline_flow(&perfetto->timeline, span);
    size_t packet = open_timed_packet(perfetto, span->start_ns);
    size_t event =
        open_event(perfetto, span->style == RANGE_MARK ? EVENT_IS_INSTANT : EVENT_BEGINS, track);
    struct description description;

    description_of_span(&description, perfetto->timeline.report, span->table, span->values,
                        perfetto->timeline.pids[span->process]);
    if (stored_name(span))
        protobuf_add_integer(out, EVENT_NAME_ID,
                             intern_name(perfetto, INTERNED_EVENT_NAME, stored_name(span)));
    else
        protobuf_add_text(out, EVENT_NAME, description.name);
    add_description(perfetto, &description);
    /* The flow is left open, so that it continues through all the kernels of a CUDA graph. */
    if (flow)
        protobuf_add_fixed64(out, EVENT_FLOW, flow);
    protobuf_close(out, event);
    perfetto_close_packet(perfetto, packet);
    if (span->style != RANGE_MARK && span->duration_ns != INT64_MAX) {
        packet = open_timed_packet(perfetto, value_add(span->start_ns, span->duration_ns));
        protobuf_close(out, open_event(perfetto, EVENT_ENDS, track));
        perfetto_close_packet(perfetto, packet);
    }
}

/* Writes a mark about the whole run. It goes on track 0, which belongs to no process. */
static void add_run_mark(void *context, int64_t time_ns, struct description *description)
{
    struct perfetto *perfetto = context;
    struct buffer *out = &perfetto->out;
    size_t packet = open_timed_packet(perfetto, time_ns);
    size_t event = open_event(perfetto, EVENT_IS_INSTANT, 0);

    protobuf_add_text(out, EVENT_NAME, description->name);
    add_description(perfetto, description);
    protobuf_close(out, event);
    perfetto_close_packet(perfetto, packet);
}

static int64_t intern_mapping(struct perfetto *perfetto, uint32_t module)
{
    int64_t id = (int64_t)module + 1;

    if (is_new(perfetto, INTERNED_MAPPING, (uint64_t)id)) {
        intern_name(perfetto, INTERNED_PATH, module);
        intern(perfetto, INTERNED_BUILD_ID, 1, "");

        size_t entry = open_entry(perfetto, INTERNED_MAPPING, id);

        protobuf_add_integer(&perfetto->interned, MAPPING_BUILD_ID, 1);
        protobuf_add_integer(&perfetto->interned, MAPPING_PATH, id);
        protobuf_close(&perfetto->interned, entry);
    }
    return id;
}

static int64_t intern_frame(struct perfetto *perfetto, const struct frame *frame)
{
    int64_t id = (int64_t)map_get(&perfetto->frame_ids, frame->function, frame->module);

    if (id)
        return id;
    id = (int64_t)perfetto->frame_ids.count + 1;
    perfetto->timeline.failed |=
        !map_put(&perfetto->frame_ids, frame->function, frame->module, (uint64_t)id);

    int64_t function = intern_name(perfetto, INTERNED_FUNCTION, frame->function);
    int64_t mapping = intern_mapping(perfetto, frame->module);
    size_t entry = open_entry(perfetto, INTERNED_FRAME, id);

    protobuf_add_integer(&perfetto->interned, FRAME_FUNCTION_ID, function);
    protobuf_add_integer(&perfetto->interned, FRAME_MAPPING_ID, mapping);
    /* Perfetto requires an address, and tells frames apart by it. */
    protobuf_add_integer(&perfetto->interned, FRAME_ADDRESS, id);
    protobuf_close(&perfetto->interned, entry);
    return id;
}

static int64_t intern_stack(struct perfetto *perfetto, uint32_t stack)
{
    const struct report *report = perfetto->timeline.report;
    ARRAY(int64_t) frames = {0};

    if (!is_new(perfetto, INTERNED_STACK, stack))
        return (int64_t)stack + 1;
    for (uint32_t node = stack; node || frames.count == 0;
         node = report_stack_parent(report, node)) {
        int64_t frame = intern_frame(perfetto, report_stack_frame(report, node));

        perfetto->timeline.failed |= !ARRAY_PUSH(&frames, frame);
        if (perfetto->timeline.failed)
            break;
    }

    size_t entry = open_entry(perfetto, INTERNED_STACK, (int64_t)stack + 1);

    while (frames.count > 0)
        protobuf_add_integer(&perfetto->interned, STACK_FRAME_ID, frames.items[--frames.count]);
    protobuf_close(&perfetto->interned, entry);
    free(frames.items);
    return (int64_t)stack + 1;
}

/* Perfetto's samples have no weight, only a running total of what they count. */
static void add_sample(struct perfetto *perfetto, const struct timeline_span *sample)
{
    struct buffer *out = &perfetto->out;

    perfetto_thread_track(perfetto, sample->thread);
    perfetto->sampled_amount = value_add(perfetto->sampled_amount, sample->values[SAMPLE_WEIGHT]);

    size_t packet = open_timed_packet(perfetto, sample->start_ns),
           fields = protobuf_open(out, PACKET_SAMPLE);

    protobuf_add_integer(out, PERF_PID, perfetto->timeline.pids[sample->process]);
    protobuf_add_integer(out, PERF_TID, perfetto->timeline.tids[sample->thread]);
    protobuf_add_integer(out, PERF_STACK,
                         intern_stack(perfetto, (uint32_t)sample->values[SAMPLE_STACK]));
    protobuf_add_integer(out, PERF_COUNT, perfetto->sampled_amount);
    protobuf_close(out, fields);
    perfetto_close_packet(perfetto, packet);
}

static void begin_sequence(struct perfetto *perfetto, const struct sample_kind *kind)
{
    struct buffer *out = &perfetto->out;
    size_t packet = perfetto_open_packet(perfetto);

    protobuf_add_integer(out, PACKET_FLAGS, SEQUENCE_CLEARED);
    intern_word(perfetto, INTERNED_CATEGORY, OWN_EXPORT_CATEGORY);
    if (kind->rows > 0 && kind->name) {
        size_t defaults = protobuf_open(out, PACKET_DEFAULTS),
               samples = protobuf_open(out, DEFAULTS_SAMPLE);
        size_t timebase = protobuf_open(out, PERF_DEFAULTS_TIMEBASE);

        if (kind->measure == MEASURE_TIME)
            protobuf_add_integer(out, TIMEBASE_COUNTER, TIMEBASE_CPU_CLOCK);
        protobuf_add_text(out, TIMEBASE_NAME, report_text(perfetto->timeline.report, kind->name));
        protobuf_close(out, timebase);
        protobuf_close(out, samples);
        protobuf_close(out, defaults);
    }
    perfetto_close_packet(perfetto, packet);
}

/* Gives a sample of `kind` to the sorter, with its weight set to what Perfetto should count. */
static void sort_sample(const struct perfetto *perfetto, struct sorter *sorter,
                        const struct events *row, struct timeline_span *sample,
                        const struct sample_kind *kind)
{
    struct report *report = row->scan.report;

    if (kind->measure == MEASURE_SAMPLES)
        sample->values[SAMPLE_WEIGHT] = samples_in_row(row, perfetto->samples_unit);
    else if (kind->measure == MEASURE_TIME)
        sample->values[SAMPLE_WEIGHT] = sample->values[SAMPLE_WEIGHT_NS];
    if (sample->values[SAMPLE_TIME] == VALUE_NULL)
        report_warn(report,
                    "a Perfetto trace has no place for samples without times; use --type pprof, "
                    "which Perfetto also opens");
    else if (events_value(row, SAMPLE_KIND) == kind->name)
        sorter_add(sorter, sample);
}

static bool sort_table(struct perfetto *perfetto, struct sorter *sorter, enum table table,
                       const struct sample_kind *kind, struct error *err)
{
    struct timeline_span span = {0};
    struct events rows = events_of(perfetto->timeline.report, &perfetto->request->filter, table,
                                   ~COLUMN_BIT(COLUMN_KEY));

    waits_cut_to_span(&rows);
    while (events_next(&rows)) {
        timeline_read_span(&perfetto->timeline, &rows, &span);
        if (table == TABLE_SAMPLES)
            sort_sample(perfetto, sorter, &rows, &span, kind);
        else
            sorter_add(sorter, &span);
    }
    return events_end(&rows, err);
}

/* The size of a span in the sorter, with only as many `values` as the widest table in use needs. */
static size_t sorted_span_bytes(const struct report *report, uint32_t tables)
{
    int width = 0;

    for (enum table table = 0; table < TABLE_COUNT; table++) {
        if ((tables & TABLE_BIT(table)) && report_row_estimate(report, table) > 0)
            width = MAX(width, schema_of(table)->column_count);
    }
    return offsetof(struct timeline_span, values) + (size_t)width * sizeof(int64_t);
}

static bool add_in_order(struct perfetto *perfetto, const struct sample_kind *kind,
                         struct error *err)
{
    const uint32_t tables = SPAN_TABLES | TABLE_BIT(TABLE_SAMPLES);
    size_t span_bytes = sorted_span_bytes(perfetto->timeline.report, tables);
    struct sorter *sorter = sorter_create(span_bytes, SORTER_MEMORY_BYTES);
    struct timeline_span span = {0};
    const void *sorted;
    bool ok = sorter || error_no_memory(err);
    uint64_t count = 0;

    /* The progress display counts each row twice: when it is sorted, and when it is written. */
    export_expect(perfetto->request, tables);
    export_expect(perfetto->request, tables | TABLE_BIT(TABLE_COUNTERS));
    for (enum table table = TABLE_SAMPLES; ok && table < TABLE_COUNT; table++)
        ok = !(tables & TABLE_BIT(table)) || sort_table(perfetto, sorter, table, kind, err);
    while (ok && export_drain(perfetto->request, &perfetto->out, false) &&
           (sorted = sorter_next(sorter))) {
        memcpy(&span, sorted, span_bytes);
        (span.table == TABLE_SAMPLES ? add_sample : add_span)(perfetto, &span);
        if (++count % PROGRESS_ROWS == 0)
            progress_advance(perfetto->request->progress, PROGRESS_ROWS);
    }

    struct error later;

    return sorter_finish(sorter, ok ? err : &later) && ok;
}

static bool add_counters(struct perfetto *perfetto, struct error *err)
{
    struct readings readings;

    readings_begin(&readings, perfetto->request);
    while (export_drain(perfetto->request, &perfetto->out, false) && readings_next(&readings)) {
        uint64_t track = perfetto_counter_track(perfetto, &readings.rows);
        size_t packet = open_timed_packet(perfetto, readings.start_ns);
        size_t event = open_event(perfetto, EVENT_COUNTS, track);

        protobuf_add_fixed64(&perfetto->out, EVENT_REAL_VALUE,
                             (uint64_t)events_value(&readings.rows, COUNTER_VALUE));
        protobuf_close(&perfetto->out, event);
        perfetto_close_packet(perfetto, packet);
    }
    return readings_end(&readings, err);
}

bool export_perfetto(const struct export_request *request, struct error *err)
{
    struct perfetto perfetto = {request,
                                .samples_unit = report_name(request->report, UNIT_SAMPLES)};
    struct profile profile;
    bool ok = profile_load(&profile, request->report, &request->filter, err) &&
              timeline_begin(&perfetto.timeline, request, true, err);

    if (ok) {
        profile_warn_of_others(&profile, request->report, &request->filter);
        export_warn_of_left_out(request, "a Perfetto trace", LEFT_OUT_TABLES);
        begin_sequence(&perfetto, &profile.kind);
        ok = add_in_order(&perfetto, &profile.kind, err) && add_counters(&perfetto, err);
    }
    if (ok) {
        timeline_mark_run(&perfetto.timeline, add_run_mark, &perfetto);
        export_drain(request, &perfetto.out, true);
    }
    if (ok && (perfetto.out.failed || perfetto.interned.failed || perfetto.text.failed ||
               perfetto.timeline.failed))
        ok = error_no_memory(err);
    profile_free(&profile);
    timeline_free(&perfetto.timeline);
    perfetto_free_tracks(&perfetto);
    interner_free(&perfetto.words);
    map_free(&perfetto.is_interned);
    map_free(&perfetto.frame_ids);
    buffer_free(&perfetto.out);
    buffer_free(&perfetto.interned);
    buffer_free(&perfetto.text);
    return ok;
}
