#include "analysis/device/metering.h"

#include <math.h>

#include "base/text.h"
#include "query/report_sorter.h"

/* A longer interval is a gap in the readings, and does not count towards the sensor's period. */
#define LONGEST_PERIOD_NS (2 * NS_PER_SECOND)

struct reading {
    int64_t time_ns, is_energy;
    size_t place;
    double value; /* NAN marks a break: no energy is computed across it */
};

/* At equal times, later kinds in this list run first, so back-to-back kernels don't overlap. */
enum step_kind {
    STEP_POWER,
    STEP_SPAN_BEGINS,
    STEP_KERNEL_BEGINS,
    STEP_SPAN_ENDS,
    STEP_KERNEL_ENDS
};

struct step {
    int64_t time_ns, kind;
    size_t place;
    int64_t value; /* the account; for STEP_POWER, the time until which the power holds */
    double watts;
};

static void sort_readings(struct metering *metering, const struct summary_request *request,
                          struct sorter *sorter)
{
    struct report *report = request->report;
    const uint32_t names[] = {report_name(report, "power"), report_name(report, "energy")};
    const uint32_t units[] = {report_name(report, "W"), report_name(report, "J")};
    struct events rows = events_of(report, &FILTER_ALL, TABLE_COUNTERS, ~COLUMN_BIT(COLUMN_KEY));

    while (events_next(&rows)) {
        bool is_break = events_value(&rows, COUNTER_VALUE) == VALUE_NULL;
        struct reading reading = {
            .time_ns = events_value(&rows, COUNTER_TIME),
            .is_energy = events_value(&rows, COUNTER_NAME) == names[1],
            .value = is_break ? NAN : value_to_real(events_value(&rows, COUNTER_VALUE)),
        };

        if (events_value(&rows, COUNTER_NAME) != names[reading.is_energy] ||
            events_value(&rows, COUNTER_UNIT) != units[reading.is_energy] ||
            (is_break ? !reading.is_energy : !isfinite(reading.value)) ||
            !span_is_timed(reading.time_ns, 0) ||
            (reading.place = device_place(&metering->devices, rows.scan.source,
                                          events_value(&rows, COUNTER_DEVICE))) == NO_PLACE)
            continue;

        struct device_meter *meter = &metering->meters[reading.place];

        meter->energy_readings += reading.is_energy;
        if (!reading.is_energy && filter_has_time(&request->filter, reading.time_ns))
            meter->peak_watts = MAX(meter->peak_watts, reading.value);
        if (reading.is_energy || meter->energy_readings < 2)
            sorter_add(sorter, &reading);
    }
}

static void add_reading(struct metering *metering, const struct reading *reading)
{
    struct device_meter *meter = &metering->meters[reading->place];
    int64_t span_ns = reading->time_ns - meter->last_ns;

    if (reading->is_energy != (meter->energy_readings >= 2) || (meter->has_reading && span_ns == 0))
        return;

    double watts = reading->is_energy ? (reading->value - meter->last_value) * 1e9 / (double)span_ns
                                      : (reading->value + meter->last_value) / 2;

    if (meter->has_reading && watts >= 0) {
        sorter_add(metering->steps, &(struct step){meter->last_ns, STEP_POWER, reading->place,
                                                   reading->time_ns, watts});
        meter->intervals += span_ns <= LONGEST_PERIOD_NS;
        meter->interval_ns += span_ns <= LONGEST_PERIOD_NS ? span_ns : 0;
        meter->period_ns = meter->intervals ? meter->interval_ns / meter->intervals : span_ns;
    }
    meter->has_reading = true;
    meter->last_ns = reading->time_ns;
    meter->last_value = reading->value;
}

void metering_begin(struct metering *metering, const struct summary_request *request)
{
    struct report *report = metering->report = request->report;
    struct sorter *readings = report_sorter_create(report, sizeof(struct reading));

    device_list_load(&metering->devices, report, (const enum table[]){TABLE_COUNTERS}, 1);
    metering->steps = report_sorter_create(report, sizeof(struct step));
    metering->meters = calloc(metering->devices.all.count + 1, sizeof *metering->meters);
    if (!report_allocated(report, metering->meters))
        metering->devices.all.count = 0;
    for (size_t i = 0; i < metering->devices.all.count; i++)
        metering->meters[i].peak_watts = -1;
    sort_readings(metering, request, readings);
    for (const struct reading *reading; (reading = report_sorter_next(report, &readings));)
        add_reading(metering, reading);
}

void metering_add(struct metering *metering, size_t place, int64_t start_ns, int64_t end_ns,
                  size_t account, bool is_kernel)
{
    struct step step = {start_ns, is_kernel ? STEP_KERNEL_BEGINS : STEP_SPAN_BEGINS, place,
                        (int64_t)account};

    while (account != NO_ACCOUNT && account >= metering->accounts.count) {
        if (!report_allocated(metering->report,
                              ARRAY_PUSH(&metering->accounts, (struct energy){0})))
            return;
    }
    if (end_ns <= start_ns)
        return;
    sorter_add(metering->steps, &step);
    step.kind += STEP_SPAN_ENDS - STEP_SPAN_BEGINS;
    step.time_ns = end_ns;
    sorter_add(metering->steps, &step);
}

static void advance(struct device_meter *meter, int64_t time_ns)
{
    int64_t end_ns = MIN(time_ns, meter->until_ns);

    if (end_ns <= meter->last_ns)
        return;

    int64_t span_ns = end_ns - meter->last_ns;
    double joules = meter->watts * (double)span_ns / 1e9;

    meter->last_ns = end_ns;
    meter->whole.joules += joules;
    meter->whole.metered_ns += span_ns;
    meter->per_kernel.joules += meter->running > 0 ? joules / (double)meter->running : 0;
    meter->per_kernel.metered_ns += span_ns;
    meter->per_kernel.shared_ns += meter->running > 1 ? span_ns : 0;
}

static void take_step(struct metering *metering, const struct step *step)
{
    struct device_meter *meter = &metering->meters[step->place];
    bool is_kernel = step->kind == STEP_KERNEL_BEGINS || step->kind == STEP_KERNEL_ENDS;
    int sign = step->kind >= STEP_SPAN_ENDS ? 1 : -1;

    advance(meter, step->time_ns);
    if (step->kind == STEP_POWER) {
        meter->last_ns = step->time_ns;
        meter->until_ns = step->value;
        meter->watts = step->watts;
        return;
    }
    meter->running -= is_kernel ? sign : 0;
    if ((size_t)step->value == NO_ACCOUNT)
        return;

    const struct energy *total = is_kernel ? &meter->per_kernel : &meter->whole;
    struct energy *account = &metering->accounts.items[step->value];

    account->joules += sign * total->joules;
    value_add_to(&account->metered_ns, sign * total->metered_ns);
    value_add_to(&account->shared_ns, sign * total->shared_ns);
}

bool metering_settle(struct metering *metering)
{
    for (size_t i = 0; i < metering->devices.all.count; i++)
        metering->meters[i].until_ns = INT64_MIN;
    for (const struct step *step; (step = report_sorter_next(metering->report, &metering->steps));)
        take_step(metering, step);
    return !report_has_failed(metering->report);
}

bool metering_load_devices(struct metering *metering, const struct summary_request *request)
{
    metering_begin(metering, request);
    for (size_t i = 0; i < metering->devices.all.count; i++)
        metering_add(metering, i, request->filter.from_ns, request->filter.to_ns, i, false);
    return metering_settle(metering);
}

void metering_free(struct metering *metering)
{
    free(metering->accounts.items);
    free(metering->meters);
    device_list_free(&metering->devices);
}
