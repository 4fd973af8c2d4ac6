#include "collectors/power/sysfs.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#include "base/shortage.h"
#include "base/slice.h"
#include "os/clock.h"

#define POWERCAP "/sys/class/powercap"
#define HWMON "/sys/class/hwmon"
/* ACPI uses 0xffffffff milliwatts for "unknown", and older kernels pass that on as a reading. */
#define UNKNOWN_MICROWATTS (INT64_C(0xffffffff) * 1000)

enum { MAX_CHANNELS = 512, MOST_WATTS = 20000 };

struct search {
    struct sysfs_sensors *sensors;
    bool is_rapl_closed, is_hwmon_closed;
    int cpu_chips;
    struct buffer text;
};

/* Returns the file's first line, or "" on a failure. The text is valid until the next call. */
static const char *read_text(struct search *search, const char *folder, const char *name)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/%s", folder, name);
    if (!file_read_whole(path, &search->text))
        search->text.size = 0;
    search->text.size = strcspn(buffer_text(&search->text), "\n");
    return buffer_text(&search->text);
}

/* Makes a file the source of a quantity. Returns false, with errno, if we may not read it. */
static bool add_file(struct sysfs_sensor *sensor, enum quantity quantity, double scale,
                     const char *folder, const char *name)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/%s", folder, name);
    if (sensor->paths[quantity] || access(path, R_OK) != 0)
        return false;
    sensor->paths[quantity] = shortage_check(strdup(path));
    sensor->scales[quantity] = scale;
    return true;
}

static void free_paths(struct sysfs_sensor *sensor)
{
    for (int quantity = 0; quantity < QUANTITY_COUNT; quantity++)
        free(sensor->paths[quantity]);
}

static void keep(struct search *search, struct sysfs_sensor *sensor)
{
    bool has_any = false;

    for (int quantity = 0; quantity < QUANTITY_COUNT; quantity++)
        has_any |= sensor->paths[quantity] != NULL;
    if (has_any && !ARRAY_PUSH(&search->sensors->all, *sensor))
        free_paths(sensor);
}

#define SET_NAME(sensor, ...)                                                                      \
    snprintf((sensor).identity.name, sizeof(sensor).identity.name, __VA_ARGS__)

/* Skips `core` and `uncore`, which are part of a package, and intel-rapl-mmio, a duplicate. */
static void add_rapl_zone(struct search *search, const char *folder)
{
    struct sysfs_sensor sensor = {.identity.is_host_part = true};
    const char *zone = text_base_name(folder), *name = read_text(search, folder, "name");

    if (!text_starts_with(zone, "intel-rapl:"))
        return;
    if (text_starts_with(name, "package-"))
        SET_NAME(sensor, "CPU package %s", name + strlen("package-"));
    else if (strcmp(name, "dram") == 0)
        SET_NAME(sensor, "DRAM %ld", strtol(zone + strlen("intel-rapl:"), NULL, 10));
    else if (strcmp(name, "psys") == 0)
        SET_NAME(sensor, "Whole platform");
    else
        return;
    sensor.wraps_at = strtoll(read_text(search, folder, "max_energy_range_uj"), NULL, 10);
    if (!add_file(&sensor, QUANTITY_ENERGY, 1e-6, folder, "energy_uj"))
        search->is_rapl_closed |= errno == EACCES;
    keep(search, &sensor);
}

/* Where two files give one quantity, the file listed first is preferred. */
static void add_power_files(struct search *search, struct sysfs_sensor *sensor, const char *folder,
                            int channel)
{
    static const struct {
        enum quantity quantity;
        const char *stem, *suffix;
    } files[] = {
        {QUANTITY_POWER, "power", "input"},
        {QUANTITY_POWER, "power", "average"},
        {QUANTITY_ENERGY, "energy", "input"},
        /* On Intel's GPUs `max` is the sustained limit. On other chips it only sets an alarm. */
        {QUANTITY_POWER_LIMIT, "power", "max"},
        {QUANTITY_POWER_LIMIT, "power", "cap"},
    };

    for (size_t i = 0; i < COUNT_OF(files); i++) {
        char name[32];

        if (sensor->identity.is_host_part && strcmp(files[i].suffix, "max") == 0)
            continue;
        snprintf(name, sizeof name, "%s%d_%s", files[i].stem, channel, files[i].suffix);
        errno = 0;
        if (!add_file(sensor, files[i].quantity, 1e-6, folder, name))
            search->is_hwmon_closed |= errno == EACCES && files[i].quantity != QUANTITY_POWER_LIMIT;
    }
}

static bool has_file(const char *folder, const char *name)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/%s", folder, name);
    return file_exists(path);
}

static void add_gpu(struct search *search, const char *folder, const char *chip)
{
    struct sysfs_sensor sensor = {0};
    struct buffer link = {0};
    const char *product = read_text(search, folder, "device/product_name");
    /* On xe, channel 1 is the card and 2 is its package. Some cards meter only the package. */
    int channel = !has_file(folder, "energy1_input") && has_file(folder, "energy2_input") ? 2 : 1;

    sensor.identity.has_vague_name = !*product;
    SET_NAME(sensor, "%s", *product ? product : chip);
    buffer_printf(&link, "%s/device", folder);

    char *device = file_real_path(buffer_text(&link));

    snprintf(sensor.identity.pci_address, sizeof sensor.identity.pci_address, "%s",
             text_base_name(device ? device : folder));
    add_power_files(search, &sensor, folder, channel);
    add_file(&sensor, QUANTITY_TEMPERATURE, 1e-3, folder, "temp1_input");
    add_file(&sensor, QUANTITY_TEMPERATURE, 1e-3, folder, "temp2_input");
    add_file(&sensor, QUANTITY_SM_CLOCK, 1e-6, folder, "freq1_input");
    add_file(&sensor, QUANTITY_MEMORY_CLOCK, 1e-6, folder, "freq2_input");
    add_file(&sensor, QUANTITY_UTILIZATION, 1, folder, "device/gpu_busy_percent");
    add_file(&sensor, QUANTITY_MEMORY_UTILIZATION, 1, folder, "device/mem_busy_percent");
    add_file(&sensor, QUANTITY_MEMORY_USED, 1, folder, "device/mem_info_vram_used");
    keep(search, &sensor);
    buffer_free(&link);
    free(device);
}

/* The sensor gets the name that RAPL gives the package, so that both count as one device. */
static void add_cpu_temperature(struct search *search, const char *folder)
{
    struct sysfs_sensor sensor = {.identity.is_host_part = true};
    const char *label = read_text(search, folder, "temp1_label");

    if (text_starts_with(label, "Package id "))
        SET_NAME(sensor, "CPU package %s", label + strlen("Package id "));
    else
        SET_NAME(sensor, "CPU package %d", search->cpu_chips);
    search->cpu_chips++;
    add_file(&sensor, QUANTITY_TEMPERATURE, 1e-3, folder, "temp1_input");
    keep(search, &sensor);
}

static struct slice label_of(struct search *search, const char *folder, int channel)
{
    static const char *const patterns[][2] = {
        {"power", "label"}, {"energy", "label"}, {"power", "oem_info"}};
    struct slice label = {0};

    for (size_t i = 0; label.size == 0 && i < COUNT_OF(patterns); i++) {
        char name[32];

        snprintf(name, sizeof name, "%s%d_%s", patterns[i][0], channel, patterns[i][1]);
        label = slice_trim(slice_of(read_text(search, folder, name)));
    }
    return label;
}

/* A driver hides the channels that a model lacks, so their numbers may have gaps. */
static int last_power_channel(const char *folder)
{
    struct path_list files = {0};
    struct error ignored;
    long last = 0;

    path_list_add_folder(&files, folder, "", &ignored);
    for (size_t i = 0; i < files.paths.count; i++) {
        struct slice name = slice_of(text_base_name(files.paths.items[i]));

        if (slice_skip(&name, "power") || slice_skip(&name, "energy")) {
            long channel = strtol(name.bytes, NULL, 10);

            last = MAX(last, channel);
        }
    }
    path_list_free(&files);
    return (int)MIN(last, MAX_CHANNELS);
}

/* Reads only power from an unknown chip, as reading a disk's temperature would wake the disk. */
static void add_power_channels(struct search *search, const char *folder, const char *chip)
{
    for (int channel = 1, last = last_power_channel(folder); channel <= last; channel++) {
        struct sysfs_sensor sensor = {.identity.is_host_part = true};
        struct slice label = label_of(search, folder, channel);

        /* AMD's driver has a channel for every core, but the socket's channel includes them. */
        if (slice_starts_with(label, "Ecore"))
            continue;
        sensor.identity.ordinal = (uint32_t)search->sensors->all.count;
        SET_NAME(sensor, "%s%s%.*s", chip, label.size ? " " : "", (int)label.size, label.bytes);
        add_power_files(search, &sensor, folder, channel);
        if (sensor.paths[QUANTITY_POWER] || sensor.paths[QUANTITY_ENERGY])
            keep(search, &sensor);
        else
            free_paths(&sensor);
    }
}

static bool is_among(const char *word, const char *const *words)
{
    while (*words && strcmp(word, *words) != 0)
        words++;
    return *words;
}

/* Batteries are skipped, as their power is a rate of charge or discharge, not the machine's use. */
static bool is_battery(struct search *search, const char *folder)
{
    return strcmp(read_text(search, folder, "device/type"), "Battery") == 0 ||
           strcmp(read_text(search, folder, "power1_is_battery"), "1") == 0;
}

static void add_chip(struct search *search, const char *entry)
{
    struct buffer path = {0};
    char chip[64];

    /* Drivers with the old hwmon interface, such as ACPI's meter, keep their files in `device`. */
    buffer_printf(&path, "%s%s", entry, has_file(entry, "name") ? "" : "/device");

    const char *folder = buffer_text(&path);

    snprintf(chip, sizeof chip, "%s", read_text(search, folder, "name"));
    if (is_among(chip, (const char *[]){"amdgpu", "radeon", "i915", "xe", "nouveau", NULL}))
        add_gpu(search, folder, chip);
    else if (is_among(chip,
                      (const char *[]){"coretemp", "k10temp", "zenpower", "cpu_thermal", NULL}))
        add_cpu_temperature(search, folder);
    /* Skip the tiles of an Intel GPU (i915_gt*), as the chip "i915" includes them. */
    else if (!text_starts_with(chip, "i915_gt") && !is_battery(search, folder))
        add_power_channels(search, folder, chip);
    buffer_free(&path);
}

static void visit_each(struct search *search, const char *parent,
                       void (*visit)(struct search *search, const char *folder))
{
    struct path_list folders = {0};
    struct error ignored;

    path_list_add_folder(&folders, parent, "", &ignored);
    for (size_t i = 0; i < folders.paths.count; i++)
        visit(search, folders.paths.items[i]);
    path_list_free(&folders);
}

#ifdef __linux__
static void find_cpu_clocks(struct sysfs_sensors *sensors)
{
    struct error ignored;
    cpu_set_t allowed;

    sensors->cpu_meter.device = VALUE_NULL;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return;
    for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        char path[80];

        if (!CPU_ISSET(cpu, &allowed))
            continue;
        snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%zu/cpufreq/scaling_cur_freq", cpu);
        if (access(path, R_OK) == 0)
            path_list_add(&sensors->cpu_clocks, path, &ignored);
    }
}
#endif

void sysfs_find(struct sysfs_sensors *sensors, struct coverage *problems)
{
    struct search search = {sensors};

    visit_each(&search, POWERCAP, add_rapl_zone);
    visit_each(&search, HWMON, add_chip);
#ifdef __linux__
    find_cpu_clocks(sensors);
#endif
    if (search.is_rapl_closed)
        coverage_note(
            problems, COVERAGE_PARTIAL,
            "There is no permission to read the CPU's energy from RAPL; record as root, or "
            "have root run `chmod a+r " POWERCAP "/intel-rapl:*/energy_uj`.");
    if (search.is_hwmon_closed)
        coverage_note(problems, COVERAGE_PARTIAL,
                      "There is no permission to read a power sensor in " HWMON
                      "; record as root.");
    buffer_free(&search.text);
}

/*
 * Corrects a RAPL counter for wrapping. Even under load a wrap takes minutes, so we never miss one.
 * A drop that no wrap can explain is a reset, as after a suspend, and meter.c handles it.
 */
static int64_t unwrap(struct sysfs_sensor *sensor, int64_t count, int64_t time_ns)
{
    double microjoules = (double)sensor->wraps_at + (double)count - (double)sensor->last_count;
    double microseconds = (double)(time_ns - sensor->last_count_ns) / 1000;

    if (count < sensor->last_count && microjoules <= MOST_WATTS * microseconds)
        sensor->wrapped = value_add(sensor->wrapped, sensor->wraps_at);
    sensor->last_count = count;
    sensor->last_count_ns = time_ns;
    return value_add(count, sensor->wrapped);
}

/* Whether a value is not a real reading. A power limit of 0 means that there is no limit. */
static bool is_placeholder(enum quantity quantity, int64_t count)
{
    if (quantity != QUANTITY_POWER && quantity != QUANTITY_POWER_LIMIT)
        return false;
    return count >= UNKNOWN_MICROWATTS || (quantity == QUANTITY_POWER_LIMIT && count == 0);
}

struct reading sysfs_read(struct sysfs_sensor *sensor)
{
    struct reading reading = {.time_ns = clock_monotonic_ns()};

    sensor->is_asleep = false;
    for (enum quantity quantity = 0; quantity < QUANTITY_COUNT; quantity++) {
        int64_t count;

        if (!sensor->paths[quantity])
            continue;
        errno = 0;
        if (!file_read_integer(sensor->paths[quantity], &count)) {
            sensor->is_asleep |= errno == EPERM; /* amdgpu's answer while it is suspended */
            continue;
        }
        if (is_placeholder(quantity, count))
            continue;
        if (quantity == QUANTITY_ENERGY)
            count = unwrap(sensor, count, reading.time_ns);
        reading_set(&reading, quantity, (double)count * sensor->scales[quantity]);
    }
    return reading;
}

struct reading sysfs_read_cpu_clocks(const struct sysfs_sensors *sensors)
{
    struct reading reading = {.time_ns = clock_monotonic_ns()};
    double sum = 0, highest = 0, count = 0;

    for (size_t i = 0; i < sensors->cpu_clocks.paths.count; i++) {
        int64_t kilohertz;

        if (file_read_integer(sensors->cpu_clocks.paths.items[i], &kilohertz)) {
            sum += (double)kilohertz;
            highest = MAX(highest, (double)kilohertz);
            count++;
        }
    }
    if (count > 0) {
        reading_set(&reading, QUANTITY_CPU_CLOCK, round(sum / count / 1000));
        reading_set(&reading, QUANTITY_CPU_CLOCK_MAX, round(highest / 1000));
    }
    return reading;
}

void sysfs_free(struct sysfs_sensors *sensors)
{
    for (size_t i = 0; i < sensors->all.count; i++)
        free_paths(&sensors->all.items[i]);
    free(sensors->all.items);
    path_list_free(&sensors->cpu_clocks);
}
