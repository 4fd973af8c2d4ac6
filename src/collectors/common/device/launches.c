/*
 * Pairs OpenCL's launches with their completions, which may be read first, and moves their times
 * from the device's clock to ours.
 *
 * OpenCL has no dependable way to read both clocks at once. But a command was queued during its
 * call, and had ended before its times were fetched, which bounds the offset between the clocks.
 * Each command moves the offset only as far as those bounds demand. So the offset's error is less
 * than the shortest call, the offset follows drift, and no work begins before its launch. Durations
 * stay the device's own.
 */
#include "collectors/common/device/process.h"

/* Limits our memory if a program keeps enqueuing commands that never complete. */
enum { MAX_LAUNCHES = 1 << 20 };

struct launch {
    struct wire_work work; /* holds the times of the enqueue call until `place` runs */
    struct wire_completion times;
    int64_t fetched_ns, key;
    uint32_t name;
    bool is_launched, is_complete, in_window;
};

static int64_t adjust_offset(struct process_device *device, const struct launch *launch)
{
    int64_t start_ns = (int64_t)launch->times.start_ns,
            queued_ns = (int64_t)launch->times.queued_ns;
    bool has_queued = queued_ns != 0 && queued_ns <= start_ns;
    int64_t lowest = value_subtract(launch->work.start_ns, has_queued ? queued_ns : start_ns);
    int64_t highest = value_subtract(launch->fetched_ns, (int64_t)launch->times.end_ns);

    if (has_queued)
        highest = MIN(highest, value_subtract(launch->work.end_ns, queued_ns));
    device->offset_ns = MAX(device->has_offset ? MIN(device->offset_ns, highest) : lowest, lowest);
    device->has_offset = true;
    return device->offset_ns;
}

static void place(struct device_process *process, struct launch *launch)
{
    struct wire_work *work = &launch->work;
    struct process_device unnumbered = {0};
    struct process_device *device =
        work->device == WIRE_UNKNOWN ? &unnumbered : &process->devices[work->device];
    struct stream_end *previous = &process->stream_ends[(uint32_t)work->stream % STREAM_SLOTS];
    int64_t start_ns = (int64_t)launch->times.start_ns, end_ns = (int64_t)launch->times.end_ns;

    work->start_ns = value_add(start_ns, adjust_offset(device, launch));
    /* A change of the offset must not make a command overlap the previous one in its stream. */
    if (previous->stream == work->stream && start_ns >= previous->device_ns)
        work->start_ns = MAX(work->start_ns, previous->host_ns);
    work->end_ns = value_add(work->start_ns, value_subtract(end_ns, start_ns));
    *previous = (struct stream_end){work->stream, end_ns, work->end_ns};
}

static void finish(struct device_process *process, struct launch *launch)
{
    if (launch->times.start_ns == 0 || launch->times.end_ns < launch->times.start_ns) {
        process->agent.counts[COUNT_UNTIMED] += launch->in_window;
        return;
    }
    place(process, launch);
    if (launch->in_window || is_in_window(process, launch->work.start_ns))
        work_write_last(process, &launch->work, launch->name, launch->key);
    else
        process->agent.counts[COUNT_OUTSIDE]++;
}

static struct launch *launch_of(struct device_process *process, uint64_t correlation,
                                int64_t time_ns)
{
    struct launch *launch = map_get_pointer(&process->launches, correlation, 0);

    if (launch)
        return launch;
    if (process->launches.count == 0)
        process->launches_since_ns = time_ns;
    launch = process->launches.count < MAX_LAUNCHES ? calloc(1, sizeof *launch) : NULL;
    if (launch && map_put_pointer(&process->launches, correlation, 0, launch))
        return launch;
    free(launch);
    process->agent.counts[COUNT_DROPPED]++;
    return NULL;
}

void launches_add(struct device_process *process, const struct device_event *event)
{
    bool is_launch = event->kind == RECORD_LAUNCH;
    uint64_t correlation =
        is_launch ? event->as.work.correlation : event->as.completion.correlation;
    struct launch *launch = launch_of(process, correlation, event->time_ns);

    if (!launch)
        return;
    if (is_launch) {
        launch->work = event->as.work;
        launch->name = event->name;
        launch->in_window = is_in_window(process, launch->work.start_ns);
        launch->is_launched = true;
    } else {
        launch->times = event->as.completion;
        launch->fetched_ns = event->time_ns;
        launch->is_complete = true;
    }
    if (launch->is_launched && launch->is_complete) {
        finish(process, launch);
        map_remove(&process->launches, correlation, 0);
        free(launch);
    }
}

/* Writes each stream's oldest launch as unfinished. Skips those behind it, which may be many. */
void launches_announce(struct device_process *process, int64_t before_ns)
{
    struct launch *oldest[STREAM_SLOTS] = {NULL}, *launch;

    for (size_t position = 0; (launch = map_next_pointer(&process->launches, &position));) {
        struct launch **slot = &oldest[(uint32_t)launch->work.stream % STREAM_SLOTS];

        if (launch->is_launched && (!*slot || launch->work.start_ns < (*slot)->work.start_ns))
            *slot = launch;
    }
    for (size_t i = 0; i < STREAM_SLOTS; i++) {
        launch = oldest[i];
        if (!launch || launch->key || !launch->in_window || launch->work.start_ns >= before_ns)
            continue;

        struct wire_work work = launch->work;

        /* The work's own times are not known yet, so it keeps the enqueue call's start time. */
        work.end_ns = 0;
        launch->key = writer_new_key(process->reader->agent.writer);
        work_write(process, &work, launch->name, launch->key);
    }
}

void launches_abandon(struct device_process *process)
{
    struct launch *launch;

    for (size_t position = 0; (launch = map_next_pointer(&process->launches, &position));
         free(launch)) {
        launch->work.end_ns = 0;
        if (launch->is_launched && launch->in_window)
            work_write_last(process, &launch->work, launch->name, launch->key);
    }
    map_free(&process->launches);
}
