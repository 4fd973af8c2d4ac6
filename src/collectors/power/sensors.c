#include "collectors/power/sensors.h"

#include "os/clock.h"

#define STALL_NS (3 * NS_PER_SECOND)
#define GAP_NS (500 * NS_PER_MS)
/* An energy counter counts as stuck after this time. The slowest ones change once a second. */
#define STILL_NS (1500 * NS_PER_MS)

/* NVML takes locks that kernel launches also need, so we keep it busy at most 1/5 of the time. */
enum { NVML_COST_DIVISOR = 5 };

static int64_t number_of(struct sensors *sensors, const struct device_identity *identity)
{
    return sensors->devices ? devices_number(sensors->devices, identity) : VALUE_NULL;
}

static void add_reading(struct sensors *sensors, struct meter *meter, struct reading reading,
                        int *with_power)
{
    *with_power += reading_has_power(&reading) && !reading_has_power(&meter->anchor);
    sensors->findings.has_clocks_or_temperatures |= reading.present >> QUANTITY_POWER_LIMIT != 0;
    meter_add(meter, &sensors->log, reading);
}

static void end_round(struct sensors *sensors)
{
    int64_t asked_ns = sensors->nvml.asked_ns;

    sensors->nvml.asked_ns = 0;
    sensors->findings.is_starting = ++sensors->nvml_rounds == 1;
    if (sensors->findings.is_starting)
        nvml_helper_ask(&sensors->nvml);
    else
        sensors->nvml_due_ns =
            asked_ns + MIN(NVML_COST_DIVISOR * (clock_monotonic_ns() - asked_ns), NS_PER_SECOND);
}

static void handle(struct sensors *sensors, const struct sensor_message *message)
{
    struct device_identity identity = {.ordinal = message->device};
    struct meter *meter = &sensors->gpu_meters[message->device];

    memcpy(identity.uuid, message->uuid, sizeof identity.uuid - 1);
    memcpy(identity.name, message->text, sizeof identity.name - 1);
    memcpy(identity.pci_address, message->pci_address, sizeof identity.pci_address);
    if (message->kind == SENSOR_DEVICE) {
        meter->device = number_of(sensors, &identity);
    } else if (message->kind == SENSOR_INSTANCE) {
        if (sensors->devices)
            devices_note_instance(sensors->devices, identity.uuid, meter->device);
    } else if (message->kind == SENSOR_READING) {
        add_reading(sensors, meter, message->reading, &sensors->findings.gpus);
    } else if (message->kind == SENSOR_PROBLEM) {
        coverage_note(&sensors->findings.problems, COVERAGE_PARTIAL, "%s", message->text);
        sensors->findings.has_broken_off |=
            reading_has_power(&meter->anchor) && sensors->nvml_rounds > 1;
    } else {
        end_round(sensors);
    }
}

void sensors_listen(struct sensors *sensors, int64_t deadline_ns)
{
    struct sensor_findings *findings = &sensors->findings;
    struct sensor_message message;
    enum nvml_news news = NVML_SILENT;

    while (sensors->nvml.asked_ns &&
           (news = nvml_helper_next(&sensors->nvml, deadline_ns, &message)) == NVML_SPOKE)
        handle(sensors, &message);

    bool stalls = sensors->nvml.asked_ns && !sensors->has_noted_stall && !findings->is_starting &&
                  clock_monotonic_ns() - sensors->nvml.asked_ns > STALL_NS;

    if (news != NVML_DIED && !stalls)
        return;
    coverage_note(
        &findings->problems, COVERAGE_PARTIAL,
        "%s, so the GPUs' readings have a gap or end early; check `nvidia-smi` and `dmesg`.",
        stalls ? "NVML stopped answering" : "The process that reads NVML died");
    sensors->has_noted_stall |= stalls;
    findings->has_broken_off = true;
    findings->is_starting = false;
}

static void watch_for_gap(struct sensor_findings *findings, struct sysfs_sensor *sensor,
                          const struct reading *reading)
{
    if (reading_has_power(reading))
        sensor->last_power_ns = reading->time_ns;
    if (!sensor->last_power_ns || reading->time_ns - sensor->last_power_ns < GAP_NS)
        return;
    if (!sensor->has_noted_gap)
        coverage_note(&findings->problems, COVERAGE_PARTIAL, "%s %s", sensor->identity.name,
                      sensor->is_asleep ? "gave no power while it was asleep."
                                        : "stopped giving its power, so its readings have a gap or "
                                          "end early; check `dmesg`.");
    sensor->has_noted_gap = true;
    findings->has_broken_off |= !sensor->is_asleep;
}

static void watch_for_stillness(struct sensor_findings *findings, struct sysfs_sensor *sensor,
                                const struct reading *reading)
{
    const struct reading *anchor = &sensor->meter.anchor;

    if (!reading_has(anchor, QUANTITY_ENERGY) || !reading_has(reading, QUANTITY_ENERGY) ||
        reading_has(reading, QUANTITY_POWER))
        return;
    sensor->has_moved |= reading->values[QUANTITY_ENERGY] != anchor->values[QUANTITY_ENERGY];
    if (!sensor->has_moved && reading->time_ns - anchor->time_ns > STILL_NS &&
        findings->still++ == 0)
        findings->first_still = sensor->identity;
}

static void read_files(struct sensors *sensors)
{
    sensors->findings.still = 0;
    for (size_t i = 0; i < sensors->files.all.count; i++) {
        struct sysfs_sensor *sensor = &sensors->files.all.items[i];
        struct reading reading = sysfs_read(sensor);

        watch_for_gap(&sensors->findings, sensor, &reading);
        watch_for_stillness(&sensors->findings, sensor, &reading);
        add_reading(sensors, &sensor->meter, reading, &sensors->findings.others);
    }
    add_reading(sensors, &sensors->files.cpu_meter, sysfs_read_cpu_clocks(&sensors->files),
                &sensors->findings.others);
}

void sensors_open_nvml(struct sensors *sensors, int64_t patience_ns)
{
    sensors->findings.is_starting = nvml_helper_start(&sensors->nvml, &sensors->findings.problems);
    sensors_listen(sensors, clock_monotonic_ns() + patience_ns);
}

void sensors_open_files(struct sensors *sensors)
{
    if (HAS_SENSOR_FILES)
        sysfs_find(&sensors->files, &sensors->findings.problems);
    for (size_t i = 0; i < sensors->files.all.count; i++)
        sensors->files.all.items[i].meter.device =
            number_of(sensors, &sensors->files.all.items[i].identity);
    read_files(sensors);
}

void sensors_poll(struct sensors *sensors, bool now)
{
    if (now || clock_monotonic_ns() >= sensors->nvml_due_ns)
        nvml_helper_ask(&sensors->nvml);
    read_files(sensors);
}

void sensors_close(struct sensors *sensors)
{
    nvml_helper_end(&sensors->nvml);
    sysfs_free(&sensors->files);
}
