/* Turns one sensor's readings into counters. Energy adds up only inside the capture window. */
#ifndef KYMOPROF_COLLECTORS_POWER_METER_H
#define KYMOPROF_COLLECTORS_POWER_METER_H

#include "record/window.h"
#include "report/write/writer.h"
#include "wire/sensor.h"

/* The output of all meters. Set the first three fields. A NULL `window` discards every reading. */
struct meter_log {
    struct event_stream rows;
    const struct window *window;
    const struct record_options *options;
    _Atomic int64_t power_readings;
};

/* Set `device`, and zero the rest. */
struct meter {
    int64_t device;
    struct reading written;
    /* The last reading whose energy changed. With no energy counter, the last one with a power. */
    struct reading anchor;
    int64_t restated_ns;
    double joules;
    bool is_counting; /* false once the window closes or the counter resets, until a write */
};

void meter_add(struct meter *meter, struct meter_log *log, struct reading reading);

static inline bool reading_has_power(const struct reading *reading)
{
    return reading_has(reading, QUANTITY_POWER) || reading_has(reading, QUANTITY_ENERGY);
}

#endif
