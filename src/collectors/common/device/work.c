/* Writes the tables `kernels`, `transfers` and `syncs`. */
#include "collectors/common/device/process.h"

/* How far a time may be out of range before we assume that it came from a different clock. */
#define TIME_SLACK_NS (600 * NS_PER_SECOND)

bool work_times_are_sound(const struct device_process *process, int64_t start_ns, int64_t end_ns,
                          int64_t now_ns)
{
    return start_ns > 0 && start_ns >= value_subtract(process->agent.created_ns, TIME_SLACK_NS) &&
           (end_ns == 0 || end_ns >= start_ns) &&
           MAX(start_ns, end_ns) <= value_add(now_ns, TIME_SLACK_NS);
}

static int64_t duration_of(const struct wire_work *work)
{
    return work->end_ns ? value_subtract(work->end_ns, work->start_ns) : VALUE_NULL;
}

static void write_transfer(struct device_process *process, const struct wire_work *work,
                           int64_t key)
{
    struct device_reader *reader = process->reader;
    int64_t row[] = {
        [TRANSFER_PROCESS] = process->agent.key,
        [TRANSFER_DEVICE] = device_number_of(process, work->device),
        [TRANSFER_STREAM] = value_of_wire(work->stream),
        [TRANSFER_START] = work->start_ns,
        [TRANSFER_DURATION] = duration_of(work),
        [TRANSFER_KIND] = reader->work_names[work->kind],
        [TRANSFER_BYTES] = value_of_wire(work->bytes),
        [TRANSFER_CORRELATION] = (int64_t)work->correlation,
        [TRANSFER_HOST_MEMORY] = reader->memory_names[work->host_memory],
    };

    EVENT_STREAM_ADD(&reader->agent.rows[TABLE_TRANSFERS], key, row);
}

void work_write(struct device_process *process, const struct wire_work *work, uint32_t name,
                int64_t key)
{
    if (work->kind != WORK_KERNEL) {
        write_transfer(process, work, key);
        return;
    }

    int64_t row[] = {
        [KERNEL_PROCESS] = process->agent.key,
        [KERNEL_DEVICE] = device_number_of(process, work->device),
        [KERNEL_STREAM] = value_of_wire(work->stream),
        [KERNEL_START] = work->start_ns,
        [KERNEL_DURATION] = duration_of(work),
        [KERNEL_NAME] = name,
        [KERNEL_CORRELATION] = (int64_t)work->correlation,
        [KERNEL_GRAPH_NODE] = value_of_wire(work->graph_node),
        [KERNEL_REGISTERS] = value_of_wire(work->registers),
        [KERNEL_STATIC_SHARED] = value_of_wire(work->static_shared_bytes),
        [KERNEL_DYNAMIC_SHARED] = value_of_wire(work->dynamic_shared_bytes),
    };

    for (int axis = 0; axis < AXIS_COUNT; axis++) {
        row[grid_columns[axis]] = value_of_wire(work->grid[axis]);
        row[block_columns[axis]] = value_of_wire(work->block[axis]);
    }
    EVENT_STREAM_ADD(&process->reader->agent.rows[TABLE_KERNELS], key, row);
}

void work_write_last(struct device_process *process, const struct wire_work *work, uint32_t name,
                     int64_t key)
{
    work_write(process, work, name, key);
    process->agent.counts[work->kind == WORK_KERNEL ? COUNT_KERNELS : COUNT_TRANSFERS]++;
    process->agent.counts[COUNT_UNFINISHED] += work->end_ns == 0;
}

void work_add_finished(struct device_process *process, const struct device_event *event)
{
    struct wire_work work = event->as.work;
    int64_t correlation = calls_widen_correlation(process, work.correlation);

    work.correlation = (uint64_t)correlation;
    /* CUPTI omits the times of work that a forced flush interrupts, or when memory is short. */
    if (work.start_ns == 0 && work.end_ns == 0)
        work.start_ns = event->time_ns;
    if (!work_times_are_sound(process, work.start_ns, work.end_ns, event->time_ns))
        process->agent.counts[COUNT_UNTIMED]++;
    else if (is_in_window(process, work.start_ns) || calls_window_kept(process, correlation))
        work_write_last(process, &work, event->name, 0);
    else
        process->agent.counts[COUNT_OUTSIDE]++;
}

void work_add_sync(struct device_process *process, const struct device_event *event)
{
    const struct wire_sync *sync = &event->as.sync;

    /* Count no loss here, as the API call that made this synchronisation is already counted. */
    if (!work_times_are_sound(process, sync->start_ns, sync->end_ns, event->time_ns) ||
        !is_in_window(process, sync->start_ns))
        return;

    int64_t row[] = {
        [SYNC_PROCESS] = process->agent.key,
        [SYNC_DEVICE] = device_number_of(process, sync->device),
        [SYNC_STREAM] = value_of_wire(sync->stream),
        [SYNC_START] = sync->start_ns,
        [SYNC_DURATION] = sync->end_ns ? sync->end_ns - sync->start_ns : VALUE_NULL,
        [SYNC_KIND] = process->reader->wait_names[sync->kind],
        [SYNC_CORRELATION] = calls_widen_correlation(process, sync->correlation),
    };

    EVENT_STREAM_ADD(&process->reader->agent.rows[TABLE_SYNCS], 0, row);
}
