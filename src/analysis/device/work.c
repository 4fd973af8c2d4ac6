#include "analysis/device/work.h"

#include "base/text.h"
#include "report/format/communication.h"

/* For report_affords, which counts in rows: a device takes as much memory as this many rows. */
enum { ROWS_PER_DEVICE = 64 };

static void describe(struct listed_device *device, const struct scan *scan, size_t row)
{
    int32_t limits[DEVICE_LIMIT_COUNT];

    for (int i = 0; i < DEVICE_LIMIT_COUNT; i++) {
        int64_t value = scan->batch.values[device_limit_columns[i]][row];

        limits[i] = value > 0 && value <= INT32_MAX ? (int32_t)value : 0;
    }
    _Static_assert(sizeof limits == sizeof device->limits, "in the same order");
    memcpy(&device->limits, limits, sizeof limits);
    device->parent = scan->batch.values[DEVICE_PARENT][row];
    device->name_id = (uint32_t)scan->batch.values[DEVICE_NAME][row];
    device->name = report_text(scan->report, device->name_id);
}

static void add_devices_of(struct device_list *list, struct report *report, enum table table)
{
    _Static_assert((int)KERNEL_DEVICE == TRANSFER_DEVICE && (int)KERNEL_DEVICE == COUNTER_DEVICE,
                   "alike");
    int column = table == TABLE_DEVICES ? DEVICE_NUMBER : KERNEL_DEVICE;
    struct scan scan;
    bool ok = true;

    scan_begin(&scan, report, table,
               table == TABLE_DEVICES ? schema_column_bits(table) : COLUMN_BIT(column));
    while (ok && scan_next(&scan)) {
        const int64_t *numbers = scan.batch.values[column];

        for (size_t row = 0; ok && row < scan.batch.rows; row++) {
            struct listed_device device = {scan.source, numbers[row], .parent = VALUE_NULL};

            if ((row > 0 && numbers[row] == numbers[row - 1]) ||
                device_place(list, scan.source, numbers[row]) != NO_PLACE)
                continue;
            if (table == TABLE_DEVICES)
                describe(&device, &scan, row);
            ok = report_affords(report, list->all.count * ROWS_PER_DEVICE, "many devices") &&
                 ARRAY_PUSH(&list->all, device) &&
                 map_put(&list->places, scan.source, (uint64_t)device.number, list->all.count);
        }
    }
    scan_end(&scan);
    report_allocated(report, ok);
}

static int compare_devices(const void *left, const void *right)
{
    const struct listed_device *a = left, *b = right;

    return a->source != b->source ? COMPARE(a->source, b->source) : COMPARE(a->number, b->number);
}

static void link_instances(struct device_list *list)
{
    struct listed_device *all = list->all.items;

    for (size_t i = 0; i < list->all.count; i++) {
        all[i].sensor_place = i;
        all[i].next_covered = NO_PLACE;
    }
    for (size_t i = 0; i < list->all.count; i++) {
        size_t parent = all[i].parent == VALUE_NULL
                            ? NO_PLACE
                            : device_place(list, all[i].source, all[i].parent);

        /* Nest only one level, as a damaged report could make a cycle of parents. */
        if (parent == NO_PLACE || all[parent].parent != VALUE_NULL)
            continue;
        all[i].sensor_place = parent;
        all[i].next_covered = all[parent].next_covered;
        all[parent].next_covered = i;
    }
}

void device_list_load(struct device_list *list, struct report *report, const enum table *tables,
                      size_t table_count)
{
    add_devices_of(list, report, TABLE_DEVICES);
    for (size_t i = 0; i < table_count; i++)
        add_devices_of(list, report, tables[i]);
    ARRAY_SORT(&list->all, compare_devices);
    for (size_t i = 0; i < list->all.count; i++)
        report_allocated(report, map_put(&list->places, list->all.items[i].source,
                                         (uint64_t)list->all.items[i].number, i + 1));
    link_instances(list);
}

void device_list_free(struct device_list *list)
{
    free(list->all.items);
    map_free(&list->places);
}

/* The kernels' and transfers' tables have the same columns, up to and including the name. */
#define SHARED_COLUMNS                                                                             \
    COLUMN_BITS(KERNEL_PROCESS, KERNEL_DEVICE, KERNEL_STREAM, KERNEL_START, KERNEL_DURATION,       \
                KERNEL_NAME)

struct work work_of(struct report *report, const struct filter *filter,
                    uint32_t more_kernel_columns)
{
    _Static_assert((int)KERNEL_NAME == TRANSFER_KIND, "alike");
    return (struct work){
        events_of(report, filter, TABLE_KERNELS,
                  SHARED_COLUMNS | COLUMN_BIT(KERNEL_CORRELATION) | more_kernel_columns),
        report, .wants_transfers = true, .is_kernel = true};
}

bool work_next(struct work *work)
{
    const struct events *rows = &work->rows;

    while (!events_next(&work->rows)) {
        if (!work->is_kernel || !work->wants_transfers)
            return false;
        work->is_kernel = false;
        work->rows =
            events_of(work->report, rows->filter, TABLE_TRANSFERS, ~COLUMN_BIT(COLUMN_KEY));
    }
    work->source = rows->scan.source;
    work->process = events_id(rows, KERNEL_PROCESS);
    work->name = events_id(rows, KERNEL_NAME);
    work->device = events_value(rows, KERNEL_DEVICE);
    work->start_ns = events_value(rows, KERNEL_START);
    work->duration_ns = events_value(rows, KERNEL_DURATION);
    work->correlation =
        events_value(rows, work->is_kernel ? KERNEL_CORRELATION : TRANSFER_CORRELATION);
    return true;
}

static enum activity activity_of(const char *name, const char *type)
{
    /* Prefixes of the task types that Ascend devices report. */
    static const struct {
        const char *prefix;
        enum activity activity;
    } types[] = {
        {"MEMCPY", ACTIVITY_TRANSFER},
        {"EVENT_", ACTIVITY_NONE},
        {"PROFILING_", ACTIVITY_NONE},
        {"PLACE_HOLDER", ACTIVITY_NONE},
    };

    for (size_t i = 0; type && i < COUNT_OF(types); i++) {
        if (text_starts_with(type, types[i].prefix))
            return types[i].activity;
    }
    return communication_of_kernel(name, type).form ? ACTIVITY_COMMUNICATION : ACTIVITY_COMPUTE;
}

enum activity kernel_activity(const struct report *report, struct map *known, uint32_t name,
                              uint32_t type)
{
    uint64_t found = map_get(known, name, type);

    if (!found)
        map_put(known, name, type,
                found = activity_of(report_text(report, name), report_text(report, type)) + 1);
    return (enum activity)(found - 1);
}

uint64_t work_row_estimate(const struct report *report)
{
    return report_row_estimate(report, TABLE_KERNELS) +
           report_row_estimate(report, TABLE_TRANSFERS);
}
