/* A Chrome trace's counter events, which have the phase C. */
#include "base/decimal.h"
#include "import/chrome/trace.h"

static void add_series(struct trace *trace)
{
    struct event *event = &trace->event;
    struct json_value args = event_value(event, FIELD_ARGS), value;
    uint32_t process = trace_process(trace);
    int64_t device = track_of(&trace->processes, process).device;
    struct slice series;
    double real;

    for (struct json walk = json_enter(args);
         import_count_work(trace->importer, event_raw(event, FIELD_NAME).size) &&
         json_member(&walk, &series, &value);) {
        struct slice name = json_text(event_value(event, FIELD_NAME), &trace->scratch);

        if (!decimal_real(value.text, &real)) {
            import_skip(trace->importer, "counter values that are not numbers", 1);
            continue;
        }
        trace->text.size = 0;
        buffer_add(&trace->text, name.bytes, name.size);
        if (event_has(event, FIELD_ID))
            buffer_printf(&trace->text, " %.*s", SLICE_SHOWN(event_raw(event, FIELD_ID)));
        if (!slice_is(series, "value") && !slice_equals(series, name)) {
            series = json_key_text(series, &trace->scratch);
            buffer_add_text(&trace->text, name.size ? " " : "");
            buffer_add(&trace->text, series.bytes, series.size);
        }
        import_counter(trace->importer, process, device, event->start_ns, buffer_text(&trace->text),
                       NULL, value_from_real(real));
    }
}

/* Our export keeps the unit and device out of "args", as viewers plot each argument as a series. */
void trace_add_counters(struct trace *trace)
{
    struct event *event = &trace->event;
    struct json_value about = event_value(event, FIELD_COUNTER);
    double real;

    if (about.type != JSON_OBJECT ||
        !decimal_real(json_get(event_value(event, FIELD_ARGS), "value").text, &real)) {
        add_series(trace);
        return;
    }

    int64_t pid = json_integer(json_get(about, "host pid"), event_integer(event, FIELD_PID));
    int64_t *row = import_row(trace->importer, TABLE_COUNTERS);

    row[COUNTER_PROCESS] = import_process(trace->importer, pid);
    row[COUNTER_DEVICE] = json_integer(json_get(about, "device"), VALUE_NULL);
    row[COUNTER_TIME] = event->start_ns;
    row[COUNTER_NAME] = trace_name(trace, FIELD_NAME);
    row[COUNTER_UNIT] = trace_name_of(trace, json_get(about, "unit"));
    row[COUNTER_VALUE] = value_from_real(real);
    import_add_row(trace->importer);
}
