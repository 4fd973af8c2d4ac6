/* Turns the fields of the current event into names, threads, arguments and rows. */
#include "import/chrome/trace.h"
#include "import/core/args.h"

uint32_t trace_name(struct trace *trace, enum field field)
{
    struct json_value value = event_value(&trace->event, field);

    if (value.type == JSON_STRING && !value.has_escapes)
        return import_name(trace->importer, value.text);
    return value.type ? trace_name_of(trace, value) : 0;
}

uint32_t trace_command_line(struct trace *trace, enum field field)
{
    if (!event_has(&trace->event, field))
        return 0;
    return import_command_line(trace->importer,
                               json_text(event_value(&trace->event, field), &trace->scratch));
}

uint32_t trace_process(struct trace *trace)
{
    int64_t pid = event_integer(&trace->event, FIELD_PID);

    if (trace->given_thread)
        return trace->importer->threads.items[trace->given_thread].process;
    return pid != VALUE_NULL
               ? import_process(trace->importer, pid)
               : import_named_process(trace->importer, trace_command_line(trace, FIELD_PID));
}

uint32_t trace_thread(struct trace *trace)
{
    int64_t pid = event_integer(&trace->event, FIELD_PID),
            tid = event_integer(&trace->event, FIELD_TID);

    if (trace->given_thread)
        return trace->given_thread;
    if (tid == VALUE_NULL)
        return import_named_thread(trace->importer, trace_process(trace),
                                   trace_command_line(trace, FIELD_TID));
    if (pid != trace->last_pid || tid != trace->last_tid || pid == VALUE_NULL ||
        !trace->last_thread) {
        trace->last_pid = pid;
        trace->last_tid = tid;
        trace->last_thread = import_thread(trace->importer, trace_process(trace), tid);
    }
    return trace->last_thread;
}

uint32_t trace_launcher(struct trace *trace)
{
    return import_process(trace->importer, event_integer(&trace->event, ARG_HOST_PID));
}

struct span trace_span(struct trace *trace, enum span_form form)
{
    return (struct span){
        .start_ns = trace->event.start_ns,
        .duration_ns = trace->event.duration_ns,
        .id = event_integer(&trace->event, ARG_CORRELATION),
        .name = trace_name(trace, FIELD_NAME),
        .form = (uint8_t)form,
    };
}

/* Whether the argument was stored in its column, which requires a value of the column's type. */
static bool is_in_column(const struct event *event, const struct event_arg *arg)
{
    const uint64_t of_text = FIELD_BIT(ARG_API) | FIELD_BIT(ARG_DETAIL) | FIELD_BIT(ARG_DOMAIN) |
                             FIELD_BIT(ARG_HOST_MEMORY) | FIELD_BIT(ARG_STYLE) |
                             FIELD_BIT(ARG_TYPE);
    const uint64_t of_arrays = FIELD_BIT(ARG_GRID) | FIELD_BIT(ARG_BLOCK),
                   bit = FIELD_BIT(arg->field);

    /* If several keys map to the same field, only the last one's value was stored. */
    return arg->value.text.bytes == event->values[arg->field].text.bytes &&
           arg->value.type == (of_text & bit     ? JSON_STRING
                               : of_arrays & bit ? JSON_ARRAY
                                                 : JSON_NUMBER);
}

static ALWAYS_INLINE void add_arg(struct trace *trace, const struct event_arg *arg,
                                  uint64_t columns)
{
    int64_t integer;

    if (columns & FIELD_BIT(arg->field) && is_in_column(&trace->event, arg))
        return;
    /* Most arguments need no conversion. */
    if (arg->key_hash && !trace->event.is_own_export) {
        struct arg_list *list = &trace->importer->args;
        struct json_value value = arg->value;

        if (json_short_integer(value, &integer)) {
            arg_list_add_hashed(list, (struct arg){arg->key, ARG_INTEGER, .integer = integer},
                                arg->key_hash);
            return;
        }
        if (value.type == JSON_STRING
                ? !value.has_escapes
                : value.type == JSON_ARRAY && slice_line_size(value.text) == value.text.size) {
            arg_list_add_hashed(list, (struct arg){arg->key, ARG_TEXT, value.text}, arg->key_hash);
            return;
        }
    }

    struct slice key = arg->key_hash ? arg->key : json_key_text(arg->key, &trace->scratch);

    /* In our export, a key without the prefix "args." may name a column of the open row. */
    if (trace->event.is_own_export && !slice_skip(&key, "args.") && trace->first_named_column &&
        import_set_column(trace->importer, trace->first_named_column, key,
                          json_text(arg->value, &trace->text)))
        return;
    import_json_arg(trace->importer, key, arg->value);
}

void trace_add_args(struct trace *trace, uint64_t columns)
{
    struct event *event = &trace->event;
    struct json_value args = event_value(event, FIELD_ARGS);
    struct event_arg arg = {0};

    columns |= FIELD_BIT(ARG_UNFINISHED) | FIELD_BIT(ARG_UNTIMED);
    event->taken |= ALL_ARG_FIELDS;
    if (args.type != JSON_OBJECT) {
        if (args.type > JSON_WORD)
            import_json_arg(trace->importer, slice_of("args"), args);
    } else if (event->arg_count <= MAX_LISTED_ARGS) {
        for (size_t i = 0; i < event->arg_count; i++)
            add_arg(trace, &event->args[i], columns);
    } else {
        for (struct json walk = json_enter(args); json_member(&walk, &arg.key, &arg.value);) {
            arg.field = (uint8_t)event_field_of(event, arg.key, true);
            add_arg(trace, &arg, columns);
        }
    }
}

uint32_t trace_arg_set(struct trace *trace, uint64_t columns, int first_named_column)
{
    trace->first_named_column = first_named_column;
    trace_add_args(trace, columns);
    trace->first_named_column = 0;
    return import_arg_set(trace->importer);
}

_Static_assert(KERNEL_DURATION == (int)TRANSFER_DURATION, "both begin with the same columns");

static int64_t *device_row(struct trace *trace, enum table table, const struct span *span,
                           int64_t device, int64_t stream)
{
    int64_t *row = import_row(trace->importer, table);

    row[KERNEL_PROCESS] = import_unknown_process(trace->importer);
    row[KERNEL_DEVICE] = device == VALUE_NULL ? trace->importer->device : device;
    row[KERNEL_STREAM] = stream;
    row[KERNEL_START] = span->start_ns;
    row[KERNEL_DURATION] = span->duration_ns;
    return row;
}

int64_t *trace_kernel_row(struct trace *trace, const struct span *span, int64_t device,
                          int64_t stream)
{
    int64_t *row = device_row(trace, TABLE_KERNELS, span, device, stream);

    row[KERNEL_NAME] = span->name;
    row[KERNEL_CORRELATION] = span->id;
    row[KERNEL_ARG_SET] = span->arg_set;
    return row;
}

int64_t *trace_transfer_row(struct trace *trace, const struct span *span, int64_t device,
                            int64_t stream, const char *kind)
{
    int64_t *row = device_row(trace, TABLE_TRANSFERS, span, device, stream);

    row[TRANSFER_KIND] = import_word(trace->importer, kind);
    row[TRANSFER_CORRELATION] = span->id;
    row[TRANSFER_ARG_SET] = span->arg_set;
    return row;
}

int64_t *trace_call_row(struct trace *trace, const struct span *span, uint32_t api)
{
    struct importer *importer = trace->importer;
    uint32_t caller = importer->threads.items[span->thread].process;
    int64_t *row = import_row(importer, TABLE_CALLS);

    if (caller != trace->last_caller) {
        trace->has_several_callers = trace->last_caller != 0;
        trace->last_caller = caller;
    }
    row[CALL_THREAD] = span->thread;
    row[CALL_START] = span->start_ns;
    row[CALL_DURATION] = span->duration_ns;
    row[CALL_API] = api;
    row[CALL_NAME] = span->name;
    row[CALL_CORRELATION] = span->id;
    row[CALL_ARG_SET] = span->arg_set;
    return row;
}
