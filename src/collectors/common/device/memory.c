/* Writes the counters `device_memory` and `pinned_memory`, from changes that arrive unordered. */
#include "collectors/common/device/process.h"

enum {
    MAX_WAITING_CHANGES = 1 << 16,
    DEVICE_SHIFT = 52,
};

static int compare_changes(const void *left, const void *right)
{
    const struct wire_memory *a = left, *b = right;

    return a->time_ns != b->time_ns ? COMPARE(a->time_ns, b->time_ns) : COMPARE(b->bytes, a->bytes);
}

static struct memory_level *level_of(struct device_process *process, int32_t device)
{
    return device == WIRE_UNKNOWN ? &process->pinned : &process->devices[device].memory;
}

static void write_row(struct device_process *process, int32_t device, int64_t time_ns)
{
    struct memory_level *level = level_of(process, device);

    level->written_ns = MAX(time_ns, value_add(level->written_ns, 1));
    level->written_bytes = level->bytes;
    write_counter(&process->reader->agent.rows[TABLE_COUNTERS], process->agent.key,
                  device_number_of(process, device), level->written_ns,
                  device == WIRE_UNKNOWN ? "pinned_memory" : "device_memory", "B",
                  (double)MAX(level->bytes, 0));
}

/* Writes a memory total if it changed. If the window is closed, the row waits until it opens. */
static void write_level(struct device_process *process, int32_t device, int64_t until_ns)
{
    const struct memory_level *level = level_of(process, device);

    if (level->bytes == level->written_bytes)
        return;

    int64_t time_ns =
        window_first_open_from(&process->reader->agent.recording->window, level->changed_ns);

    if (time_ns <= until_ns)
        write_row(process, device, time_ns);
}

static void change_level(struct device_process *process, int32_t device, int64_t bytes,
                         int64_t time_ns)
{
    struct memory_level *level = level_of(process, device);

    write_level(process, device, time_ns);
    level->bytes = value_add(level->bytes, bytes);
    level->changed_ns = time_ns;
    write_level(process, device, time_ns);
}

static void apply(struct device_process *process, const struct wire_memory *change)
{
    const uint64_t size_bits = (UINT64_C(1) << DEVICE_SHIFT) - 1;
    uint64_t earlier = change->address ? map_get(&process->allocations, change->address, 0) : 0;

    if (earlier) {
        map_remove(&process->allocations, change->address, 0);
        change_level(process, (int32_t)(earlier >> DEVICE_SHIFT), -(int64_t)(earlier & size_bits),
                     change->time_ns);
    }
    if (change->bytes == 0 || (change->device == WIRE_UNKNOWN && !change->is_pinned))
        return;
    if (change->address && change->device != WIRE_UNKNOWN && (uint64_t)change->bytes <= size_bits)
        map_put(&process->allocations, change->address, 0,
                (uint64_t)change->device << DEVICE_SHIFT | (uint64_t)change->bytes);
    change_level(process, change->device, change->bytes, change->time_ns);
}

void memory_apply(struct device_process *process, int64_t before_ns)
{
    size_t done = 0;

    ARRAY_SORT(&process->memory_changes, compare_changes);
    for (; done < process->memory_changes.count &&
           process->memory_changes.items[done].time_ns < before_ns;
         done++)
        apply(process, &process->memory_changes.items[done]);
    process->memory_changes.count -= done;
    if (done > 0)
        memmove(process->memory_changes.items, process->memory_changes.items + done,
                process->memory_changes.count * sizeof *process->memory_changes.items);
}

void memory_write(struct device_process *process, int64_t before_ns)
{
    memory_apply(process, before_ns);
    for (int32_t device = WIRE_UNKNOWN; device < MAX_PROCESS_DEVICES; device++) {
        const struct memory_level *level = level_of(process, device);

        write_level(process, device, before_ns);
        if (level->written_ns && is_in_window(process, before_ns) &&
            options_want_restating(process->reader->agent.recording->options,
                                   value_subtract(before_ns, level->written_ns)))
            write_row(process, device, before_ns);
    }
}

void memory_add(struct device_process *process, const struct device_event *event)
{
    struct wire_memory change = event->as.memory;

    if (!work_times_are_sound(process, change.time_ns, 0, event->time_ns))
        change.time_ns = event->time_ns;
    process->agent.counts[COUNT_DROPPED] += !ARRAY_PUSH(&process->memory_changes, change);
    if (process->memory_changes.count == MAX_WAITING_CHANGES)
        memory_apply(process, INT64_MAX);
}
