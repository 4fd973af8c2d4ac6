/* The sensors that the kernel shows as files: RAPL, hwmon and cpufreq. */
#ifndef KYMOPROF_COLLECTORS_POWER_SYSFS_H
#define KYMOPROF_COLLECTORS_POWER_SYSFS_H

#include "collectors/power/meter.h"
#include "os/file.h"
#include "record/coverage.h"
#include "record/devices.h"

struct sysfs_sensor {
    struct device_identity identity;
    /* Each quantity's file, or NULL. The quantity is the file's number times the scale. */
    char *paths[QUANTITY_COUNT];
    double scales[QUANTITY_COUNT];
    /* These describe the energy counter. `wraps_at` is 0 if the counter never wraps. */
    int64_t wraps_at, wrapped, last_count, last_count_ns;
    bool is_asleep;
    struct meter meter;
    int64_t last_power_ns; /* when it last gave its power or energy */
    bool has_moved, has_noted_gap;
};

struct sysfs_sensors {
    ARRAY(struct sysfs_sensor) all;
    struct path_list cpu_clocks;
    struct meter cpu_meter;
};

/* Finds the sensors, and notes in `problems` any that we have no permission to read. */
void sysfs_find(struct sysfs_sensors *sensors, struct coverage *problems);
struct reading sysfs_read(struct sysfs_sensor *sensor);
/* Reads the mean and the highest clock of the CPUs that we may use. */
struct reading sysfs_read_cpu_clocks(const struct sysfs_sensors *sensors);
void sysfs_free(struct sysfs_sensors *sensors);

#endif
