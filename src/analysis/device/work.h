/*
 * What the summaries of devices share: a list of the devices, and one way to read kernels and
 * transfers.
 *
 * A device's number is unique only within its source. Throughout this folder a device is therefore
 * identified by its "place", which is its index in the device list.
 */
#ifndef KYMOPROF_ANALYSIS_DEVICE_WORK_H
#define KYMOPROF_ANALYSIS_DEVICE_WORK_H

#include "analysis/common/summary.h"
#include "analysis/device/occupancy.h"

struct listed_device {
    size_t source;
    int64_t number;
    const char *name;
    uint32_t name_id;
    struct gpu_limits limits;
    int64_t parent;
    size_t sensor_place; /* the device whose sensors cover this one: its parent, or else itself */
    size_t next_covered; /* the next MIG instance of the same GPU, or NO_PLACE */
};

/* The devices of all sources, indexed by place. Zero it first. */
struct device_list {
    ARRAY(struct listed_device) all;
    struct map places;
};

#define NO_PLACE SIZE_MAX

/* Lists the devices in the table `devices`, and any others that occur in `tables`, sorted. */
void device_list_load(struct device_list *list, struct report *report, const enum table *tables,
                      size_t table_count);
void device_list_free(struct device_list *list);

static inline size_t device_place(const struct device_list *list, size_t source, int64_t number)
{
    return map_get(&list->places, source, (uint64_t)number) - 1;
}

/* The place of the device whose sensors cover this one, or NO_PLACE. */
static inline size_t device_sensor_place(const struct device_list *list, size_t source,
                                         int64_t number)
{
    size_t place = device_place(list, source, number);

    return place == NO_PLACE ? NO_PLACE : list->all.items[place].sensor_place;
}

/*
 * Steps through the kernels, and then the transfers, as `struct events` does through one table.
 * `is_kernel` and the fields after it describe the current item.
 */
struct work {
    struct events rows;
    struct report *report;
    bool wants_transfers; /* clear it to stop after the kernels */

    bool is_kernel;
    size_t source;
    uint32_t process, name; /* a transfer's name is its kind */
    int64_t device, start_ns, duration_ns, correlation;
};

struct work work_of(struct report *report, const struct filter *filter,
                    uint32_t more_kernel_columns);
bool work_next(struct work *work);

/* What a kernel or transfer does. Where several overlap, the earliest in this list counts. */
enum activity {
    ACTIVITY_COMPUTE,
    ACTIVITY_COMMUNICATION,
    ACTIVITY_TRANSFER,
    ACTIVITY_NONE, /* a task that only synchronises other tasks */
};

/* Classifies a kernel. `known` is a cache, which the caller zeroes and frees. */
enum activity kernel_activity(const struct report *report, struct map *known, uint32_t name,
                              uint32_t type);

uint64_t work_row_estimate(const struct report *report);

#endif
