/* All sensors of this machine, read together. Not thread-safe. */
#ifndef KYMOPROF_COLLECTORS_POWER_SENSORS_H
#define KYMOPROF_COLLECTORS_POWER_SENSORS_H

#include "collectors/power/nvml.h"
#include "collectors/power/sysfs.h"

#ifdef _WIN32
#define HAS_SENSOR_FILES 0
#define NO_POWER_SENSOR "On Windows only NVIDIA GPUs give their power; install the driver of one."
#else
#define HAS_SENSOR_FILES 1
#define NO_POWER_SENSOR                                                                              \
    "There is no power sensor: no NVML, RAPL or hwmon, as is usual in a virtual machine; record on " \
    "bare hardware, or with a GPU and its driver."
#endif

/* A summary of the sensors so far. It has no pointers, so a copy can go to another thread. */
struct sensor_findings {
    int gpus, others; /* the numbers of devices that have reported their power */
    int still;        /* how many of `others` have an energy counter that never moved */
    struct device_identity first_still;
    bool has_clocks_or_temperatures;
    bool is_starting; /* NVML has yet to give its first readings */
    bool has_broken_off;
    struct coverage problems;
};

struct sensors {
    struct devices *devices; /* NULL if nothing is being recorded */
    struct meter_log log;
    struct sysfs_sensors files;
    struct nvml_helper nvml;
    struct meter gpu_meters[MAX_NVML_DEVICES];
    int nvml_rounds;
    int64_t nvml_due_ns;
    bool has_noted_stall;
    struct sensor_findings findings;
};

/* First set `devices` and `log`, and zero the rest. Both functions take a first reading. */
void sensors_open_nvml(struct sensors *sensors, int64_t patience_ns);
void sensors_open_files(struct sensors *sensors);
/* Reads sysfs and asks NVML. If NVML was slow, it is skipped for a while, unless `now` is set. */
void sensors_poll(struct sensors *sensors, bool now);
/* Handles as much of NVML's answer as arrives before the deadline. */
void sensors_listen(struct sensors *sensors, int64_t deadline_ns);
void sensors_close(struct sensors *sensors);

#endif
