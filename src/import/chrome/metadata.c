/* The events that name processes and threads. */
#include "base/decimal.h"
#include "import/chrome/dialects.h"

static const struct track unknown_track = {ROLE_NONE, VALUE_NULL, VALUE_NULL};

struct track track_of(const struct tracks *tracks, uint32_t id)
{
    return id < tracks->by_id.count ? tracks->by_id.items[id] : unknown_track;
}

static struct track *edit_track(struct trace *trace, struct tracks *tracks, uint32_t id)
{
    while (tracks->by_id.count <= id) {
        if (!import_allocated(trace->importer, ARRAY_PUSH(&tracks->by_id, unknown_track)))
            return NULL;
    }
    return &tracks->by_id.items[id];
}

static void describe_process(struct trace *trace)
{
    struct importer *importer = trace->importer;
    struct event *event = &trace->event;
    uint32_t process = trace_process(trace);
    struct track *track = edit_track(trace, &trace->processes, process);
    struct slice labels = event_raw(event, ARG_LABELS), name = event_raw(event, ARG_NAME);

    if (!track)
        return;
    if (slice_skip(&labels, "NPU "))
        decimal_integer(labels, &track->device);
    if (name.size == 0)
        return;
    importer->processes.items[process].command = trace_command_line(trace, ARG_NAME);
    importer->processes.items[process].rank = event_integer(event, ARG_RANK);
    track->role = ROLE_OTHER;
    for (size_t i = 0; i < COUNT_OF(dialects); i++) {
        if (dialects[i]->name_process)
            dialects[i]->name_process(trace, track, name);
    }
}

static void describe_thread(struct trace *trace)
{
    uint32_t thread = trace_thread(trace);
    struct track *track = edit_track(trace, &trace->threads, thread);
    struct slice name = event_raw(&trace->event, ARG_NAME);

    if (!track || name.size == 0)
        return;
    trace->importer->threads.items[thread].name = trace_command_line(trace, ARG_NAME);
    for (size_t i = 0; i < COUNT_OF(dialects); i++) {
        if (dialects[i]->name_thread)
            dialects[i]->name_thread(track, name);
    }
}

void trace_add_metadata(struct trace *trace)
{
    struct slice name = event_raw(&trace->event, FIELD_NAME);

    if (slice_is(name, "process_name") || slice_is(name, "process_labels"))
        describe_process(trace);
    else if (slice_is(name, "thread_name"))
        describe_thread(trace);
    import_omit(trace->importer, "metadata events, but for their names", 1);
}
