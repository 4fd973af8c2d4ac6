#include "base/decimal.h"
#include "base/text.h"
#include "export/perfetto.h"
#include "query/cell_text.h"

/* To bound its cost, find_lane tries the first 32 lanes, and then only 32 more in rotation. */
enum { LANES_ALWAYS_PROBED = 32 };

enum owner {
    OWNER_PROCESS,
    OWNER_THREAD,
    OWNER_STARTED_RANGES,
    OWNER_ITERATIONS,
    OWNER_STREAM,
    OWNER_COUNTER,
    OWNER_BITS = 3,
};

struct track {
    uint64_t parent;
    const char *name, *unit;
    int32_t pid, tid; /* set for the track of a process or a thread */
    bool is_counter;
    struct description *details; /* each becomes a label, such as "parent 0"; or NULL */
};

static void add_detail_labels(struct buffer *out, struct description *details)
{
    struct argument detail;

    while (description_next(details, &detail, NULL)) {
        size_t label = protobuf_open(out, TASK_PROCESS_LABEL);

        buffer_printf(out, "%s ", detail.name);
        if (detail.value.type == CELL_TEXT)
            text_add_valid(out, detail.value.text);
        else
            cell_add_number(out, detail.value, STYLE_PLAIN);
        protobuf_close(out, label);
    }
}

static uint64_t describe(struct perfetto *perfetto, struct track track)
{
    struct buffer *out = &perfetto->out;
    size_t packet = perfetto_open_packet(perfetto), descriptor = protobuf_open(out, PACKET_TRACK);

    protobuf_add_integer(out, TRACK_UUID, (int64_t)++perfetto->last_uuid);
    if (track.parent)
        protobuf_add_integer(out, TRACK_PARENT, (int64_t)track.parent);
    if (track.pid) {
        size_t task = protobuf_open(out, track.tid ? TRACK_THREAD : TRACK_PROCESS);

        protobuf_add_integer(out, TASK_PID, track.pid);
        if (track.tid)
            protobuf_add_integer(out, TASK_TID, track.tid);
        if (track.name)
            protobuf_add_text(out, track.tid ? TASK_THREAD_NAME : TASK_PROCESS_NAME, track.name);
        if (track.details)
            add_detail_labels(out, track.details);
        protobuf_close(out, task);
    } else {
        protobuf_add_text(out, TRACK_NAME, track.name ? track.name : "");
    }
    if (track.is_counter) {
        size_t counter = protobuf_open(out, TRACK_COUNTER);

        if (track.unit)
            protobuf_add_text(out, COUNTER_UNIT_NAME, track.unit);
        protobuf_close(out, counter);
    }
    protobuf_close(out, descriptor);
    perfetto_close_packet(perfetto, packet);
    perfetto->text.size = 0;
    return perfetto->last_uuid;
}

static uint64_t known(const struct perfetto *perfetto, enum owner owner, uint64_t first,
                      uint64_t second)
{
    return map_get(&perfetto->uuids, first << OWNER_BITS | owner, second);
}

static uint64_t remember(struct perfetto *perfetto, enum owner owner, uint64_t first,
                         uint64_t second, uint64_t uuid)
{
    perfetto->timeline.failed |=
        !map_put(&perfetto->uuids, first << OWNER_BITS | owner, second, uuid);
    return uuid;
}

/* Writes a process's or device's track. `details` become labels like "rank 3", for reimporting. */
static uint64_t named_process_track(struct perfetto *perfetto, int32_t pid,
                                    struct description *details)
{
    struct track track = {.name = buffer_text(&perfetto->text), .pid = pid, .details = details};

    return remember(perfetto, OWNER_PROCESS, (uint64_t)pid, 0, describe(perfetto, track));
}

static uint64_t process_track(struct perfetto *perfetto, uint32_t process)
{
    int32_t pid = perfetto->timeline.pids[process];
    uint64_t uuid = known(perfetto, OWNER_PROCESS, (uint64_t)pid, 0);
    struct description details;

    if (uuid)
        return uuid;
    timeline_describe_process(&perfetto->timeline, process, &perfetto->text, &details);
    return named_process_track(perfetto, pid, &details);
}

static uint64_t device_track(struct perfetto *perfetto, size_t source, int64_t device)
{
    struct description details;
    bool is_new;
    int32_t pid = timeline_device_pid(&perfetto->timeline, source, device, &is_new);

    if (!is_new)
        return known(perfetto, OWNER_PROCESS, (uint64_t)pid, 0);
    timeline_describe_device(&perfetto->timeline, source, device, &perfetto->text, &details);
    return named_process_track(perfetto, pid, &details);
}

uint64_t perfetto_thread_track(struct perfetto *perfetto, uint32_t thread)
{
    const struct timeline *timeline = &perfetto->timeline;
    const struct report_thread *facts = report_thread(timeline->report, thread);
    int32_t tid = timeline->tids[thread];
    uint64_t uuid = known(perfetto, OWNER_THREAD, (uint64_t)tid, 0);

    if (uuid)
        return uuid;

    struct track track = {process_track(perfetto, facts->process),
                          report_text(timeline->report, facts->name),
                          .pid = timeline->pids[facts->process], .tid = tid};

    return remember(perfetto, OWNER_THREAD, (uint64_t)tid, 0, describe(perfetto, track));
}

uint64_t perfetto_counter_track(struct perfetto *perfetto, const struct events *row)
{
    int64_t device = events_value(row, COUNTER_DEVICE);
    uint32_t name = (uint32_t)events_value(row, COUNTER_NAME);
    uint64_t parent = device == VALUE_NULL
                          ? process_track(perfetto, (uint32_t)events_value(row, COUNTER_PROCESS))
                          : device_track(perfetto, row->scan.source, device);
    uint64_t uuid = known(perfetto, OWNER_COUNTER, parent, name);
    struct track track = {parent, report_text(row->scan.report, name),
                          report_text(row->scan.report, (uint32_t)events_value(row, COUNTER_UNIT)),
                          .is_counter = true};

    return uuid ? uuid : remember(perfetto, OWNER_COUNTER, parent, name, describe(perfetto, track));
}

/* Whether a span can go in a lane. Host spans may nest there, but work on a device never does. */
static bool fits(struct lane *lane, const struct timeline_span *span, int64_t end_ns)
{
    while (lane->ends.count > 0 && lane->ends.items[lane->ends.count - 1] <= span->start_ns)
        lane->ends.count--;
    return lane->ends.count == 0 ||
           (lane->ends.items[lane->ends.count - 1] >= end_ns && !timeline_is_on_device(span));
}

static struct lane *find_lane(struct track_lanes *lanes, const struct timeline_span *span,
                              int64_t end_ns)
{
    size_t count = lanes->all.count;

    for (size_t i = 0; i < MIN(count, LANES_ALWAYS_PROBED); i++) {
        if (fits(&lanes->all.items[i], span, end_ns))
            return &lanes->all.items[i];
    }
    for (int i = 0; count > LANES_ALWAYS_PROBED && i < LANES_ALWAYS_PROBED; i++) {
        struct lane *lane = &lanes->all.items[lanes->next_probed++ % count];

        if (fits(lane, span, end_ns))
            return lane;
    }
    return NULL;
}

static uint64_t describe_lane(struct perfetto *perfetto, enum owner owner, uint64_t parent,
                              const struct timeline_span *span, bool is_first)
{
    if (owner == OWNER_THREAD && is_first)
        return parent;
    buffer_add_text(&perfetto->text, owner == OWNER_STREAM       ? "stream"
                                     : owner == OWNER_ITERATIONS ? "iterations"
                                     : owner == OWNER_THREAD     ? "overlapping"
                                                                 : "started ranges");
    if (owner == OWNER_STREAM && span->values[KERNEL_STREAM] != VALUE_NULL) {
        buffer_add_text(&perfetto->text, " ");
        decimal_add(&perfetto->text, span->values[KERNEL_STREAM], 0);
    }
    return describe(perfetto, (struct track){parent, buffer_text(&perfetto->text)});
}

uint64_t perfetto_span_track(struct perfetto *perfetto, const struct timeline_span *span)
{
    enum owner owner = timeline_is_on_device(span)       ? OWNER_STREAM
                       : span->table == TABLE_ITERATIONS ? OWNER_ITERATIONS
                       : span->style == RANGE_STARTED    ? OWNER_STARTED_RANGES
                                                         : OWNER_THREAD;
    uint64_t parent = owner == OWNER_STREAM
                          ? device_track(perfetto, span->source, span->values[KERNEL_DEVICE])
                      : owner == OWNER_ITERATIONS ? process_track(perfetto, span->process)
                                                  : perfetto_thread_track(perfetto, span->thread);
    uint64_t first = parent << OWNER_BITS | owner,
             second = owner == OWNER_STREAM ? (uint64_t)span->values[KERNEL_STREAM] : 0;
    int64_t end_ns =
        span->duration_ns == INT64_MAX ? INT64_MAX : value_add(span->start_ns, span->duration_ns);
    struct track_lanes *lanes = GROUP_OF(&perfetto->lanes, first, second, (struct track_lanes){0});

    perfetto->timeline.failed |= !lanes;
    if (!lanes || perfetto->timeline.failed)
        return parent;

    struct lane *lane = find_lane(lanes, span, end_ns);

    if (!lane) {
        struct lane added = {describe_lane(perfetto, owner, parent, span, lanes->all.count == 0)};

        lane = ARRAY_PUSH(&lanes->all, added) ? &lanes->all.items[lanes->all.count - 1] : NULL;
    }
    perfetto->timeline.failed = !lane || !ARRAY_PUSH(&lane->ends, end_ns);
    return lane ? lane->uuid : parent;
}

void perfetto_free_tracks(struct perfetto *perfetto)
{
    for (size_t i = 0; i < perfetto->lanes.count; i++) {
        struct track_lanes *lanes = &perfetto->lanes.items[i];

        for (size_t k = 0; k < lanes->all.count; k++)
            free(lanes->all.items[k].ends.items);
        free(lanes->all.items);
    }
    GROUPS_FREE(&perfetto->lanes);
    map_free(&perfetto->uuids);
}
