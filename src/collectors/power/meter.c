#include "collectors/power/meter.h"

#include <math.h>

#include "base/text.h"
#include "record/rows.h"

/* Over a shorter time, an energy counter's steps are too coarse to give a power. */
#define SHORTEST_RATE_NS (10 * NS_PER_MS)

static const struct {
    const char *name, *unit;
} counters[QUANTITY_COUNT] = {
    [QUANTITY_POWER] = {"power", "W"},
    [QUANTITY_ENERGY] = {"energy", "J"},
    [QUANTITY_POWER_LIMIT] = {"power_limit", "W"},
    [QUANTITY_SM_CLOCK] = {"sm_clock", "MHz"},
    [QUANTITY_MEMORY_CLOCK] = {"memory_clock", "MHz"},
    [QUANTITY_TEMPERATURE] = {"temperature", "C"},
    [QUANTITY_THROTTLE_REASONS] = {"throttle_reasons", "bits"},
    [QUANTITY_UTILIZATION] = {"utilization", "%"},
    [QUANTITY_MEMORY_UTILIZATION] = {"memory_utilization", "%"},
    [QUANTITY_MEMORY_USED] = {"memory_used", "B"},
    [QUANTITY_FAN] = {"fan", "%"},
    [QUANTITY_CPU_CLOCK] = {"cpu_clock", "MHz"},
    [QUANTITY_CPU_CLOCK_MAX] = {"cpu_clock_max", "MHz"},
};

/* Derives power from energy, or the reverse. Omits the energy if its counter has not changed. */
static void reconcile(struct meter *meter, struct reading *reading)
{
    const struct reading *anchor = &meter->anchor;
    bool has_counter =
        reading_has(reading, QUANTITY_ENERGY) || reading_has(anchor, QUANTITY_ENERGY);
    enum quantity basis = has_counter ? QUANTITY_ENERGY : QUANTITY_POWER;
    int64_t span_ns = reading->time_ns - anchor->time_ns;
    double seconds = (double)span_ns / NS_PER_SECOND;
    double gained = has_counter ? reading->values[basis] - anchor->values[basis]
                                : (reading->values[basis] + anchor->values[basis]) / 2 * seconds;
    bool continues = reading_has(anchor, basis);

    if (!reading_has(reading, basis) || (has_counter && continues && gained == 0)) {
        reading->present &= ~(UINT64_C(1) << QUANTITY_ENERGY);
        return;
    }
    meter->anchor = *reading;
    /* A counter that falls was reset. */
    if (gained < 0)
        meter->is_counting = false;
    if (continues && gained >= 0) {
        meter->joules += meter->is_counting ? gained : 0;
        if (!reading_has(reading, QUANTITY_POWER) && span_ns >= SHORTEST_RATE_NS)
            reading_set(reading, QUANTITY_POWER, gained / seconds);
    }
    reading_set(reading, QUANTITY_ENERGY, meter->joules);
}

static void write_value(struct meter *meter, struct meter_log *log, enum quantity quantity,
                        int64_t time_ns, double value)
{
    const char *name = counters[quantity].name, *unit = counters[quantity].unit;

    /* If energy went uncounted for a while, write a NULL before the new value to mark the gap. */
    if (quantity == QUANTITY_ENERGY && !meter->is_counting &&
        reading_has(&meter->written, QUANTITY_ENERGY))
        write_counter(&log->rows, 0, meter->device, time_ns - 1, name, unit, NAN);
    meter->is_counting |= quantity == QUANTITY_ENERGY;
    write_counter(&log->rows, 0, meter->device, time_ns, name, unit, round(value * 1000) / 1000);
    reading_set(&meter->written, quantity, value);
}

void meter_add(struct meter *meter, struct meter_log *log, struct reading reading)
{
    bool is_kept = log->window && window_is_open(log->window, reading.time_ns);

    meter->is_counting &= is_kept;
    reconcile(meter, &reading);
    if (!is_kept)
        return;
    log->power_readings += reading_has_power(&reading);
    if (options_want_restating(log->options, reading.time_ns - meter->restated_ns)) {
        meter->restated_ns = reading.time_ns;
        meter->written.present &= UINT64_C(1) << QUANTITY_ENERGY;
    }
    /* Write power and energy every time, as they get averaged. Write the rest only on a change. */
    for (enum quantity quantity = 0; quantity < QUANTITY_COUNT; quantity++) {
        if (reading_has(&reading, quantity) &&
            (quantity <= QUANTITY_ENERGY || !reading_has(&meter->written, quantity) ||
             meter->written.values[quantity] != reading.values[quantity]))
            write_value(meter, log, quantity, reading.time_ns, reading.values[quantity]);
    }
}
