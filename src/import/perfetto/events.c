/*
 * Rewrites Perfetto's track events as Chrome JSON, so that the code for each tool's conventions
 * (chrome/dialects.h) serves both formats.
 */
#include <inttypes.h>

#include "base/decimal.h"
#include "base/text.h"
#include "import/perfetto/perfetto.h"

enum { MAX_ANNOTATION_DEPTH = 64 };

static const char typed_arguments[] = "flows, extra counters and typed arguments of events";

static struct perfetto_track *track_with(struct reader *reader, uint64_t uuid)
{
    struct perfetto_track *track = GROUP_OF(
        &reader->tracks, uuid, 0, (struct perfetto_track){VALUE_NULL, VALUE_NULL, VALUE_NULL});

    import_allocated(reader->importer, track);
    return track;
}

static uint32_t thread_of(struct importer *importer, const struct perfetto_track *track)
{
    uint32_t process = import_process(importer, track->pid);

    return track->tid == VALUE_NULL ? import_named_thread(importer, process, track->name)
                                    : import_thread(importer, process, track->tid);
}

/* Reads our own export's labels: a process's rank, or a device's columns such as "parent 0". */
static void read_labels(struct reader *reader, struct slice process, struct perfetto_track *track,
                        int64_t *rank)
{
    int64_t *device = import_row(reader->importer, TABLE_DEVICES);
    struct protobuf_field label;

    for (struct cursor fields = protobuf_over(process); protobuf_next(&fields, &label);) {
        struct slice key = slice_take_until(&label.bytes, ' ');

        if (label.number != TASK_PROCESS_LABEL)
            continue;
        if (slice_is(key, "rank"))
            decimal_integer(label.bytes, rank);
        slice_skip(&key, "device_");
        import_set_column(reader->importer, 0, key, label.bytes);
    }
    if (device[DEVICE_NUMBER] != VALUE_NULL)
        track->device = device[DEVICE_NUMBER];
    if (reader->trace.event.is_own_export)
        import_device_row(reader->importer, device);
}

void perfetto_describe_track(struct reader *reader, struct slice descriptor)
{
    struct importer *importer = reader->importer;
    struct protobuf_field process = protobuf_find(descriptor, TRACK_PROCESS),
                          thread = protobuf_find(descriptor, TRACK_THREAD);
    const struct perfetto_track *found = track_with(reader, number_in(descriptor, TRACK_PARENT));
    struct perfetto_track parent = found ? *found : (struct perfetto_track){0};
    struct perfetto_track *track = track_with(reader, number_in(descriptor, TRACK_UUID));
    struct slice name = part_of(descriptor, TRACK_NAME),
                 counter = part_of(descriptor, TRACK_COUNTER);

    if (!track)
        return;
    track->name =
        import_command_line(importer, name.size ? name : part_of(descriptor, TRACK_STATIC_NAME));
    track->unit = import_name(importer, part_of(counter, COUNTER_UNIT_NAME));
    track->multiplier = (int64_t)number_in(counter, COUNTER_MULTIPLIER);
    track->is_incremental = number_in(counter, COUNTER_IS_INCREMENTAL);
    /* A repeated track descriptor means that an incremental counter starts again from 0. */
    track->sum = 0;
    track->pid = process.number || thread.number
                     ? (int64_t)number_in(thread.number ? thread.bytes : process.bytes, TASK_PID)
                     : parent.pid;
    track->tid = thread.number ? (int64_t)number_in(thread.bytes, TASK_TID) : parent.tid;
    track->device = parent.device;
    if (thread.number) {
        uint32_t id = thread_of(importer, track);

        importer->threads.items[id].name =
            import_command_line(importer, part_of(thread.bytes, TASK_THREAD_NAME));
    } else if (process.number) {
        uint32_t id = import_process(importer, track->pid);

        read_labels(reader, process.bytes, track, &importer->processes.items[id].rank);
        importer->processes.items[id].command =
            import_command_line(importer, part_of(process.bytes, TASK_PROCESS_NAME));
    }
}

/* Returns the text in `field`, or else the interned text whose id is in `id_field`. */
static struct slice text_of(const struct reader *reader, struct slice message, uint32_t field,
                            uint32_t id_field, uint32_t table)
{
    struct protobuf_field own = protobuf_find(message, field);

    return own.number
               ? own.bytes
               : part_of(perfetto_entry(reader, table, number_in(message, id_field)), ENTRY_TEXT);
}

static void add_text(struct reader *reader, struct buffer *out, const char *prefix,
                     struct slice text)
{
    reader->word.size = 0;
    buffer_add(&reader->word, text.bytes, text.size);
    buffer_add_text(out, prefix);
    text_add_json_string(out, buffer_text(&reader->word));
}

static void add_annotations(struct reader *reader, struct buffer *out, struct slice message,
                            uint32_t number, int depth);

/* Returns false if the field is not one of the types of value that we read. */
static bool add_scalar(struct reader *reader, struct buffer *out, struct protobuf_field field)
{
    if (field.number == ANNOTATION_TEXT || field.number == ANNOTATION_JSON)
        add_text(reader, out, "", field.bytes);
    else if (field.number == ANNOTATION_TEXT_ID)
        add_text(
            reader, out, "",
            part_of(perfetto_entry(reader, INTERNED_ANNOTATION_TEXT, field.value), ENTRY_TEXT));
    else if (field.number == ANNOTATION_INTEGER)
        decimal_add(out, (int64_t)field.value, 0);
    else if (field.number == ANNOTATION_UNSIGNED)
        buffer_printf(out, "%" PRIu64, field.value);
    else if (field.number == ANNOTATION_POINTER)
        buffer_printf(out, "\"0x%" PRIx64 "\"", field.value);
    else if (field.number == ANNOTATION_REAL)
        text_add_real(out, value_to_real((int64_t)field.value));
    else if (field.number == ANNOTATION_BOOLEAN)
        buffer_add_text(out, field.value ? "true" : "false");
    else
        return false;
    return true;
}

static void add_value(struct reader *reader, struct buffer *out, struct slice annotation, int depth)
{
    struct protobuf_field field;
    bool is_unread = false;

    for (struct cursor fields = protobuf_over(annotation); protobuf_next(&fields, &field);) {
        bool is_object = field.number == ANNOTATION_MEMBER;

        if ((is_object || field.number == ANNOTATION_ELEMENT) && depth < MAX_ANNOTATION_DEPTH) {
            buffer_add_text(out, is_object ? "{" : "[");
            add_annotations(reader, out, annotation, field.number, depth + 1);
            buffer_add_text(out, is_object ? "}" : "]");
            return;
        }
        if (add_scalar(reader, out, field))
            return;
        is_unread |= field.number != ANNOTATION_NAME && field.number != ANNOTATION_NAME_ID;
    }
    import_omit(reader->importer, typed_arguments, is_unread);
    buffer_add_text(out, "null");
}

/* Appends each field of `message` with tag `number` to the open JSON object or array in `out`. */
static void add_annotations(struct reader *reader, struct buffer *out, struct slice message,
                            uint32_t number, int depth)
{
    struct protobuf_field field;

    for (struct cursor fields = protobuf_over(message); protobuf_next(&fields, &field);) {
        if (field.number != number || out->failed)
            continue;
        if (!strchr("{[", out->bytes[out->size - 1]))
            buffer_add_text(out, ",");
        if (number != ANNOTATION_ELEMENT) {
            add_text(reader, out, "",
                     text_of(reader, field.bytes, ANNOTATION_NAME, ANNOTATION_NAME_ID,
                             INTERNED_ANNOTATION_NAME));
            buffer_add_text(out, ":");
        }
        add_value(reader, out, field.bytes, depth);
    }
}

/* Begins an event's JSON. "args" stays open, as the event that ends the slice may add to it. */
static void write_event_json(struct reader *reader, struct buffer *out, struct slice event,
                             int64_t time_ns)
{
    add_text(reader, out,
             "{\"name\":", text_of(reader, event, EVENT_NAME, EVENT_NAME_ID, INTERNED_EVENT_NAME));
    add_text(reader, out, ",\"cat\":",
             text_of(reader, event, EVENT_CATEGORY, EVENT_CATEGORY_ID, INTERNED_CATEGORY));
    buffer_add_text(out, ",\"ts\":");
    decimal_add(out, time_ns, MICROSECONDS);
    buffer_add_text(out, ",\"args\":{");
    add_annotations(reader, out, event, EVENT_ANNOTATION, 0);
}

/* Closes the JSON in `reader->event`, and imports it as a Chrome event. */
static void import_event_json(struct reader *reader, const struct perfetto_track *track, char phase,
                              int64_t duration_ns)
{
    static const char ending[INPUT_PADDING_BYTES] = "}";
    struct buffer *out = &reader->event;
    const char *problem;

    buffer_printf(out, "},\"ph\":\"%c\"", phase);
    if (duration_ns != VALUE_NULL) {
        buffer_add_text(out, ",\"dur\":");
        decimal_add(out, duration_ns, MICROSECONDS);
    }
    buffer_add(out, ending, sizeof ending);
    reader->trace.given_thread = thread_of(reader->importer, track);
    if (import_allocated(reader->importer, !out->failed && !track->text.failed) &&
        event_parse(&reader->trace.event, &(struct json){out->bytes}) &&
        trace_add_event(&reader->trace, &problem))
        import_skip(reader->importer, "events whose time is out of range", 1);
    out->size = 0;
}

static void end_slice(struct reader *reader, struct perfetto_track *track, struct slice event,
                      int64_t end_ns)
{
    struct open_slice open = track->open.items[--track->open.count];

    buffer_add(&reader->event, buffer_text(&track->text) + open.text_offset,
               track->text.size - open.text_offset);
    track->text.size = open.text_offset;
    if (!track->text.failed)
        add_annotations(reader, &reader->event, event, EVENT_ANNOTATION, 0);
    import_event_json(reader, track, 'X', duration_between(open.start_ns, end_ns));
    /* Frees an idle track's memory, as some writers make a track for every slice. */
    if (track->open.count == 0) {
        buffer_free(&track->text);
        free(track->open.items);
        memset(&track->open, 0, sizeof track->open);
    }
}

static void add_count(struct reader *reader, struct perfetto_track *track, struct slice event,
                      int64_t time_ns)
{
    struct protobuf_field real = protobuf_find(event, EVENT_REAL_VALUE);
    double value = real.number ? value_to_real((int64_t)real.value)
                               : (double)(int64_t)number_in(event, EVENT_INTEGER_VALUE);
    int64_t *row = import_row(reader->importer, TABLE_COUNTERS);

    value *= track->multiplier ? (double)track->multiplier : 1;
    track->sum = track->is_incremental ? track->sum + value : value;
    row[COUNTER_PROCESS] = import_process(reader->importer, track->pid);
    row[COUNTER_DEVICE] = track->device;
    row[COUNTER_TIME] = time_ns;
    row[COUNTER_NAME] = track->name;
    row[COUNTER_UNIT] = track->unit;
    row[COUNTER_VALUE] = value_from_real(track->sum);
    import_add_row(reader->importer);
    reader->importer->record_count++;
}

static bool has_further_fields(struct slice event)
{
    const uint64_t read = UINT64_C(1) << EVENT_CATEGORY_ID | UINT64_C(1) << EVENT_ANNOTATION |
                          UINT64_C(1) << EVENT_TYPE | UINT64_C(1) << EVENT_NAME_ID |
                          UINT64_C(1) << EVENT_TRACK | UINT64_C(1) << EVENT_CATEGORY |
                          UINT64_C(1) << EVENT_NAME | UINT64_C(1) << EVENT_INTEGER_VALUE |
                          UINT64_C(1) << EVENT_REAL_VALUE;
    struct protobuf_field field;

    for (struct cursor fields = protobuf_over(event); protobuf_next(&fields, &field);) {
        if (field.number >= 64 || !(read >> field.number & 1))
            return true;
    }
    return false;
}

void perfetto_add_event(struct reader *reader, struct slice event, int64_t time_ns)
{
    struct protobuf_field uuid = protobuf_find(event, EVENT_TRACK);
    struct perfetto_track *track =
        track_with(reader, uuid.number ? uuid.value : reader->sequence->track);
    uint64_t type = number_in(event, EVENT_TYPE);

    if (!track)
        return;
    import_omit(reader->importer, typed_arguments, has_further_fields(event));
    if (type == EVENT_BEGINS) {
        import_allocated(reader->importer,
                         ARRAY_PUSH(&track->open, (struct open_slice){track->text.size, time_ns}));
        write_event_json(reader, &track->text, event, time_ns);
    } else if (type == EVENT_ENDS && track->open.count > 0) {
        end_slice(reader, track, event, time_ns);
    } else if (type == EVENT_IS_INSTANT) {
        write_event_json(reader, &reader->event, event, time_ns);
        import_event_json(reader, track, 'i', VALUE_NULL);
    } else if (type == EVENT_COUNTS) {
        add_count(reader, track, event, time_ns);
    } else {
        import_skip(reader->importer,
                    type == EVENT_ENDS ? "ends with no beginning" : "events of no known type", 1);
    }
}

void perfetto_close_tracks(struct reader *reader)
{
    for (size_t i = 0; i < reader->tracks.count; i++) {
        struct perfetto_track *track = &reader->tracks.items[i];

        while (track->open.count > 0)
            end_slice(reader, track, slice_of(""), VALUE_NULL);
        free(track->open.items);
        buffer_free(&track->text);
    }
}
