/* What our own export adds to PyTorch's conventions. */
#include "import/chrome/dialects.h"

static void note_incomplete(struct importer *importer)
{
    import_defect(importer, "%s was exported from an incomplete report", importer->path);
}

static bool take_member(struct trace *trace, struct slice key, struct json_value value)
{
    if (!slice_is(key, "otherData") || !json_get(value, "kymoprof").type)
        return false;
    trace->importer->keeps_origin = trace->event.is_own_export = true;
    if (json_get(value, "incomplete").type)
        note_incomplete(trace->importer);
    return true;
}

/* Our export shows a device as a process, whose "args" hold the device's columns. */
static void read_device(struct trace *trace, struct track *track, struct slice title)
{
    const int64_t *row = import_row(trace->importer, TABLE_DEVICES);
    struct json_value value;
    struct slice key;

    (void)track, (void)title;
    for (struct json walk = json_enter(event_value(&trace->event, FIELD_ARGS));
         trace->event.is_own_export && json_member(&walk, &key, &value);) {
        if (slice_skip(&key, "device_") || !slice_is(key, "name"))
            import_set_column(trace->importer, 0, key, json_text(value, &trace->scratch));
    }
    import_device_row(trace->importer, row);
}

static void add_range(struct trace *trace, enum span_form form)
{
    struct span span = trace_range(trace, form);
    struct slice style = event_raw(&trace->event, ARG_STYLE);

    span.domain = trace_name(trace, ARG_DOMAIN);
    span.note = NOTE_OURS;
    if (form == SPAN_NESTED && slice_is(style, "start"))
        span.form = SPAN_FREE;
    if (form == SPAN_NESTED && slice_is(style, "summary"))
        span.form = SPAN_SUMMARY;
    trace_add_args(trace, FIELD_BIT(ARG_DOMAIN) | FIELD_BIT(ARG_DETAIL) | FIELD_BIT(ARG_STYLE));
    import_span(trace->importer, span);
}

static void read_run_mark(struct importer *importer, struct event *event)
{
    if (event_has(event, ARG_LOST_EVENTS))
        import_gap(importer, event->start_ns, event_integer(event, ARG_DURATION_NS),
                   event_raw(event, ARG_TYPE), event_integer(event, ARG_LOST_EVENTS));
    else if (event_has(event, ARG_EXIT_STATUS))
        importer->exit_status = event_integer(event, ARG_EXIT_STATUS);
    else
        note_incomplete(importer);
}

static bool take_event(struct trace *trace, enum span_form form)
{
    struct importer *importer = trace->importer;
    struct event *event = &trace->event;
    struct slice category = event_raw(event, FIELD_CATEGORY);

    if (slice_is(category, "range"))
        add_range(trace, form);
    else if (slice_is(category, "kymoprof.report") && form == SPAN_MARK)
        read_run_mark(importer, event);
    else if (!slice_is(category, "kymoprof.iteration"))
        return false;
    else if (form == SPAN_FREE_END)
        import_omit(importer, "ends of iterations", 1);
    else
        import_iteration(importer, trace_process(trace), event_integer(event, ARG_DEVICE),
                         event_integer(event, ARG_MODEL), event_integer(event, ARG_OWN_ITERATION),
                         event->start_ns, event_integer(event, ARG_DURATION_NS));
    return true;
}

const struct dialect kymoprof_dialect = {
    .take_member = take_member,
    .name_process = read_device,
    .take_event = take_event,
};
