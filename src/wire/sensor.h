/*
 * The NVML helper's messages to the recorder, one to a packet on the helper's standard input. The
 * helper first sends a round of SENSOR_DEVICE, and then a round of readings for each byte it gets.
 */
#ifndef KYMOPROF_WIRE_SENSOR_H
#define KYMOPROF_WIRE_SENSOR_H

#include <stdint.h>

#ifdef _WIN32
#define NVML_LIBRARY "nvml.dll"
#else
#define NVML_LIBRARY "libnvidia-ml.so.1"
#endif

enum { MAX_NVML_DEVICES = 64 };

enum quantity {
    QUANTITY_POWER,  /* W */
    QUANTITY_ENERGY, /* J, a running total with an arbitrary start */
    QUANTITY_POWER_LIMIT,
    QUANTITY_SM_CLOCK, /* MHz */
    QUANTITY_MEMORY_CLOCK,
    QUANTITY_TEMPERATURE, /* degrees Celsius */
    QUANTITY_THROTTLE_REASONS,
    QUANTITY_UTILIZATION, /* percent */
    QUANTITY_MEMORY_UTILIZATION,
    QUANTITY_MEMORY_USED, /* bytes */
    QUANTITY_FAN,
    QUANTITY_CPU_CLOCK,
    QUANTITY_CPU_CLOCK_MAX,
    QUANTITY_COUNT,
};

/* A zeroed reading has no values. */
struct reading {
    int64_t time_ns;  /* on the monotonic clock */
    uint64_t present; /* a bit for each quantity that has a value */
    double values[QUANTITY_COUNT];
};

enum sensor_message_kind {
    SENSOR_DEVICE, /* `text` is the device's name */
    SENSOR_READING,
    SENSOR_PROBLEM, /* `text` is a sentence to show in the report's coverage */
    SENSOR_END_OF_ROUND,
    SENSOR_INSTANCE, /* `uuid` is a MIG instance of `device`, which was listed earlier */
};

struct sensor_message {
    uint32_t kind, device;
    struct reading reading;
    char uuid[96], pci_address[16], text[320];
};

static inline void reading_set(struct reading *reading, enum quantity quantity, double value)
{
    reading->present |= UINT64_C(1) << quantity;
    reading->values[quantity] = value;
}

static inline int reading_has(const struct reading *reading, enum quantity quantity)
{
    return (int)(reading->present >> quantity & 1);
}

#endif
