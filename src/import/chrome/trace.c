/* Handles each event by its phase, and offers it to the dialects before making it a range. */
#include <stdio.h>

#include "base/decimal.h"
#include "base/hash.h"
#include "import/chrome/dialects.h"

static uint32_t category_of(struct trace *trace)
{
    struct slice text = event_raw(&trace->event, FIELD_CATEGORY);

    if (text.size > sizeof trace->last_category_text)
        return trace_name(trace, FIELD_CATEGORY);
    if (!slice_equals(text, (struct slice){trace->last_category_text, trace->last_category_size})) {
        memcpy(trace->last_category_text, text.bytes, text.size);
        trace->last_category_size = text.size;
        trace->last_category = trace_name(trace, FIELD_CATEGORY);
    }
    return trace->last_category;
}

/* The key that pairs async events. An id is local to its process and category, unless global. */
static int64_t pairing_id(struct trace *trace)
{
    struct event *event = &trace->event;
    struct json_value scoped = event_value(event, FIELD_SCOPED_ID),
                      global = json_get(scoped, "global");
    struct slice id = global.type   ? global.text
                      : scoped.type ? json_get(scoped, "local").text
                                    : event_raw(event, FIELD_ID);
    struct slice phase = event_raw(event, FIELD_PHASE);
    uint64_t scope = (uint64_t)category_of(trace) << 32 | (global.type ? 0 : trace_process(trace));

    /* The older phases S and F also pair by name. */
    if (slice_is(phase, "S") || slice_is(phase, "F"))
        scope = hash_pair(scope, trace_name(trace, FIELD_NAME));
    return (int64_t)hash_pair(hash_bytes(id.bytes, id.size), scope);
}

static bool is_total_of_clang(struct event *event)
{
    return event->start_ns == 0 && json_get(event_value(event, FIELD_ARGS), "avg ms").type;
}

struct span trace_range(struct trace *trace, enum span_form form)
{
    struct event *event = &trace->event;
    struct span span = trace_span(trace, form);

    span.thread = trace_thread(trace);
    span.domain = category_of(trace);
    span.detail = trace_name(
        trace, event_has(event, ARG_DETAIL) || event->is_own_export ? ARG_DETAIL : ARG_NAME);
    if (form == SPAN_MARK)
        span.duration_ns = 0;
    if (form >= SPAN_FREE_BEGIN)
        span.id = pairing_id(trace);
    return span;
}

static void add_span(struct trace *trace, enum span_form form)
{
    trace->span_count += form == SPAN_NESTED;
    for (size_t i = 0; i < COUNT_OF(dialects); i++) {
        if (dialects[i]->take_event && dialects[i]->take_event(trace, form))
            return;
    }

    struct span span = trace_range(trace, form);

    for (size_t i = 0; form == SPAN_NESTED && i < COUNT_OF(dialects); i++) {
        if (dialects[i]->note_span)
            dialects[i]->note_span(trace, &span);
    }
    if (form == SPAN_NESTED && is_total_of_clang(&trace->event))
        span.form = SPAN_SUMMARY;
    /* "detail" stays an argument in an end event, or if note_span may have reused span.detail. */
    trace_add_args(
        trace, span.note || form == SPAN_END || form == SPAN_FREE_END ? 0 : FIELD_BIT(ARG_DETAIL));
    import_span(trace->importer, span);
}

static void skip_phase(struct trace *trace, char phase)
{
    char what[32];

    snprintf(what, sizeof what, "events of phase %c", phase > ' ' && phase < 0x7f ? phase : '?');
    import_skip(trace->importer,
                !phase                 ? "events with no phase"
                : strchr("NOD", phase) ? "object events"
                                       : what,
                1);
}

static void add_timed_event(struct trace *trace, char phase)
{
    static const char *const phases[SPAN_FORM_COUNT] = {
        [SPAN_NESTED] = "X", [SPAN_MARK] = "iInRTpP",  [SPAN_BEGIN] = "B",
        [SPAN_END] = "E",    [SPAN_FREE_BEGIN] = "bS", [SPAN_FREE_END] = "eF",
    };

    for (enum span_form form = 0; form < SPAN_FORM_COUNT; form++) {
        for (const char *letter = phases[form]; letter && *letter; letter++) {
            if (*letter == phase) {
                add_span(trace, form);
                return;
            }
        }
    }
    if (phase == 'C')
        trace_add_counters(trace);
    else
        skip_phase(trace, phase);
}

static bool read_time(struct event *event, enum field field, int64_t *time_ns)
{
    const struct json_value *value = &event->values[field];

    *time_ns = VALUE_NULL;
    return !event_has(event, field) || value->type == JSON_WORD || value->text.size == 0 ||
           decimal_scaled(value->text, MICROSECONDS, time_ns);
}

static const char further_fields[] = "further fields of events";

/* Lists an object's unread keys in the coverage. Returns false once there are enough examples. */
static bool name_untaken(struct trace *trace, struct json_value object, bool in_args)
{
    struct json_value value;
    struct slice key;

    for (struct json walk = json_enter(object); json_member(&walk, &key, &value);) {
        if (event_untaken(&trace->event) >> event_field_of(&trace->event, key, in_args) & 1 &&
            !import_name_example(trace->importer, further_fields, key))
            return false;
    }
    return true;
}

/* Counts events with unread keys. Naming the keys is slow, so it's done only if one may be new. */
static void count_further_fields(struct trace *trace)
{
    struct event *event = &trace->event;
    uint64_t untaken = event_untaken(event);

    trace->detailed_count += untaken != 0;
    if (!untaken || trace->has_listed_enough ||
        !(event->has_new_layout || untaken & ~trace->listed_fields))
        return;
    import_omit(trace->importer, further_fields, trace->detailed_count);
    trace->detailed_count = 0;
    trace->listed_fields |= untaken;
    trace->has_listed_enough =
        !name_untaken(trace, event_value(event, FIELD_ARGS), true) ||
        !name_untaken(trace, (struct json_value){slice_trim(event->text), JSON_OBJECT}, false);
    event->has_new_layout = false;
}

const char *trace_add_event(struct trace *trace, const char **problem)
{
    struct event *event = &trace->event;
    struct slice phase_text = event_raw(event, FIELD_PHASE);
    char phase = (char)(phase_text.size == 1 ? phase_text.bytes[0] : phase_text.size ? '?' : 0);

    /* TensorFlow and rocprof write an empty event, so that a comma can follow every real one. */
    if (!event->present)
        return NULL;
    trace->importer->record_count++;
    if (phase == 's' || phase == 't' || phase == 'f') {
        trace->flow_count++;
        for (size_t i = 0; i < COUNT_OF(dialects); i++) {
            if (dialects[i]->note_flow)
                dialects[i]->note_flow(trace, phase);
        }
        return NULL;
    }
    if (phase == 'M') {
        trace_add_metadata(trace);
        return NULL;
    }
    *problem = "expected a time in microseconds, within 290 years";
    if (!read_time(event, FIELD_TIME, &event->start_ns))
        return event->values[FIELD_TIME].text.bytes;
    if (!read_time(event, FIELD_DURATION, &event->duration_ns))
        return event->values[FIELD_DURATION].text.bytes;
    if (event->start_ns == VALUE_NULL) {
        import_skip(trace->importer, "events with no time", 1);
        return NULL;
    }
    if (event_has(event, ARG_UNTIMED))
        event->start_ns = VALUE_NULL;
    add_timed_event(trace, phase);
    if (phase != 'C')
        count_further_fields(trace);
    return NULL;
}

static bool take_span(void *trace, struct span *span)
{
    for (size_t i = 0; span->note != NOTE_OURS && i < COUNT_OF(dialects); i++) {
        if (dialects[i]->take_span && dialects[i]->take_span(trace, span))
            return true;
    }
    return false;
}

void trace_end(struct trace *trace)
{
    struct importer *importer = trace->importer;
    uint32_t unknown = import_unknown_process(importer);

    spans_flush(importer, take_span, trace);
    for (size_t i = 0; i < COUNT_OF(dialects); i++) {
        if (dialects[i]->end)
            dialects[i]->end(trace);
    }
    if (!trace->has_several_callers && trace->last_caller)
        import_identify_unknown_process(importer, trace->last_caller);
    else if (trace->has_several_callers && importer->processes.items[unknown].is_used)
        import_remark(
            importer,
            "Several processes make calls, so it is not known which launched each kernel");
    import_omit(importer, "flow arrows", trace->flow_count);
    import_omit(importer, further_fields, trace->detailed_count);
    map_free(&trace->tensor_bytes);
    buffer_free(&trace->scratch);
    buffer_free(&trace->text);
    free(trace->processes.by_id.items);
    free(trace->threads.by_id.items);
}
