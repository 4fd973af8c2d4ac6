/* Energy for the whole run, for each iteration, and by kernel. */
#include "analysis/common/iterations.h"
#include "analysis/device/metering.h"

/* The shortest span, in sensor periods, that is sure to contain two readings. */
enum { PERIODS_FOR_A_MEASUREMENT = 2 };

#define ENERGY_COLUMNS                                                                             \
    {"joules", STYLE_MEASURE}, {"mean_watts", STYLE_MEASURE},                                      \
    {                                                                                              \
        "basis", STYLE_PLAIN                                                                       \
    }

/* Whether the GPU has MIG instances, which may draw power for work that the report lacks. */
static bool is_partitioned(const struct metering *metering, size_t place)
{
    return metering->devices.all.items[place].next_covered != NO_PLACE;
}

static bool is_finer_than_sensor(const struct device_meter *meter, int64_t duration_ns)
{
    return duration_ns / PERIODS_FOR_A_MEASUREMENT < meter->period_ns;
}

/* Fills the three ENERGY_COLUMNS. Time outside the readings is assumed to have the mean power. */
static void describe(struct cell *cells, const struct energy *energy, int64_t duration_ns,
                     bool is_estimate)
{
    bool is_known = energy->metered_ns > 0;
    double watts = is_known ? MAX(energy->joules, 0) * 1e9 / (double)energy->metered_ns : 0;

    is_estimate |= energy->metered_ns < duration_ns || energy->shared_ns > 0;
    cells[0] = cell_if(is_known, cell_real(watts * (double)duration_ns / 1e9));
    cells[1] = cell_if(is_known, cell_real(watts));
    cells[2] = cell_if(is_known, cell_text(is_estimate ? "estimate" : "measured"));
}

/* Explains that no device has readings, so that an empty table is not read as zero energy. */
static void explain_empty(const struct summary_request *request, const struct metering *metering)
{
    for (size_t i = 0; i < metering->devices.all.count; i++) {
        if (metering->meters[i].period_ns > 0)
            return;
    }
    summary_explain(
        request, "no device has readings of power; `stats -r coverage` tells what was collected");
}

static void write_devices(const struct summary_request *request, const struct metering *metering)
{
    static const struct column columns[] = {
        {"source", STYLE_PLAIN},
        {"device", STYLE_PLAIN},
        ENERGY_COLUMNS,
        {"peak_watts", STYLE_MEASURE},
        {"metered_ns", STYLE_DURATION},
        {"period_ns", STYLE_DURATION},
        {"name", STYLE_NAME},
    };

    summary_begin(request, columns, COUNT_OF(columns), 0);
    for (size_t i = 0; i < metering->devices.all.count; i++) {
        const struct listed_device *device = &metering->devices.all.items[i];
        const struct device_meter *meter = &metering->meters[i];
        const struct energy *energy = &metering->accounts.items[i];
        struct cell cells[] = {
            cell_integer((int64_t)device->source),
            cell_integer(device->number),
            [5] = cell_if(meter->peak_watts >= 0, cell_real(meter->peak_watts)),
            cell_integer(energy->metered_ns),
            cell_positive(meter->period_ns),
            cell_text(device->name),
        };

        describe(cells + 2, energy, energy->metered_ns,
                 is_finer_than_sensor(meter, energy->metered_ns));
        if ((meter->has_reading || meter->energy_readings > 0) &&
            filter_has_source(&request->filter, request->report, device->source))
            summary_row(request, cells);
    }
    explain_empty(request, metering);
}

static void summarize_energy(const struct summary_request *request)
{
    struct metering metering = {0};

    if (report_row_estimate(request->report, TABLE_DEVICES) > 0 &&
        summary_is_too_slow(request, "energy",
                            report_row_estimate(request->report, TABLE_COUNTERS) / 2))
        return;
    if (metering_load_devices(&metering, request))
        write_devices(request, &metering);
    metering_free(&metering);
}

struct metered_iteration {
    const struct iteration *iteration;
    size_t place;
};

struct iteration_energies {
    struct metering metering;
    struct iterations iterations;
    /* The devices that each process used, by process and place. NO_PLACE stands for any device. */
    struct map used;
    ARRAY(struct metered_iteration) rows;
    uint64_t steps;
};

static void find_used_devices(struct iteration_energies *all, struct report *report)
{
    struct work work = work_of(report, &FILTER_ALL, 0);

    while (work_next(&work)) {
        size_t place = device_sensor_place(&all->metering.devices, work.source, work.device);

        if (place != NO_PLACE && all->metering.meters[place].period_ns > 0 &&
            !map_get(&all->used, work.process, place))
            report_allocated(report, map_put(&all->used, work.process, place, 1) &&
                                         map_put(&all->used, work.process, NO_PLACE, 1));
    }
}

/* Whether to list the device for this iteration. Readings also cover other ranks' GPUs. */
static bool concerns(const struct iteration_energies *all, const struct iteration *iteration,
                     size_t place)
{
    const struct listed_device *device = &all->metering.devices.all.items[place];

    if (all->metering.meters[place].period_ns == 0)
        return false;
    if (iteration->device != VALUE_NULL)
        return place ==
               device_sensor_place(&all->metering.devices, iteration->source, iteration->device);
    return device->number >= FIRST_HOST_DEVICE || map_get(&all->used, iteration->process, place) ||
           !map_get(&all->used, iteration->process, NO_PLACE);
}

static void add_iteration(struct iteration_energies *all, const struct iteration *iteration)
{
    const struct device_list *devices = &all->metering.devices;
    size_t end = ARRAY_COUNT_UP_TO(&devices->all, struct listed_device, source, iteration->source);
    size_t place = end;

    while (place > 0 && devices->all.items[place - 1].source == iteration->source)
        place--;
    all->steps += end - place;
    for (; place < end; place++) {
        if (!span_is_timed(iteration->start_ns, iteration->duration_ns) ||
            !concerns(all, iteration, place))
            continue;
        metering_add(&all->metering, place, iteration->start_ns,
                     iteration->start_ns + iteration->duration_ns, all->rows.count, false);
        report_allocated(all->metering.report,
                         ARRAY_PUSH(&all->rows, (struct metered_iteration){iteration, place}));
    }
}

static void write_iterations(const struct summary_request *request,
                             const struct iteration_energies *all)
{
    static const struct column columns[] = {
        {"source", STYLE_PLAIN}, {"iteration", STYLE_PLAIN},
        {"pid", STYLE_PLAIN},    {"duration_ns", STYLE_DURATION},
        ENERGY_COLUMNS,          {"device", STYLE_PLAIN},
        {"name", STYLE_NAME},
    };

    summary_begin_owned(request, columns, COUNT_OF(columns), 0);
    for (size_t i = 0; i < all->rows.count; i++) {
        const struct iteration *iteration = all->rows.items[i].iteration;
        size_t place = all->rows.items[i].place;
        struct cell cells[] = {
            cell_integer((int64_t)iteration->source),
            cell_integer(iteration->number),
            cell_integer(report_process(request->report, iteration->process)->pid),
            cell_integer(iteration->duration_ns),
            [7] = cell_integer(all->metering.devices.all.items[place].number),
            cell_text(all->metering.devices.all.items[place].name),
        };

        describe(cells + 4, &all->metering.accounts.items[i], iteration->duration_ns,
                 is_finer_than_sensor(&all->metering.meters[place], iteration->duration_ns) ||
                     is_partitioned(&all->metering, place));
        summary_row_owned(request, cells, iteration->source, iteration->process);
    }
}

static void summarize_iteration_energy(const struct summary_request *request)
{
    struct iteration_energies all = {0};

    metering_begin(&all.metering, request);
    iterations_load(&all.iterations, request->report, &request->filter);
    find_used_devices(&all, request->report);
    ARRAY_SORT(&all.iterations.all, iterations_compare_starts);
    for (size_t i = 0; i < all.iterations.all.count && !report_has_failed(request->report); i++) {
        add_iteration(&all, &all.iterations.all.items[i]);
        report_affords(request->report, all.rows.count + all.steps / STEPS_PER_ROW,
                       "many iterations on many devices");
    }
    if (metering_settle(&all.metering))
        write_iterations(request, &all);
    explain_empty(request, &all.metering);
    free(all.rows.items);
    free(all.iterations.all.items);
    map_free(&all.used);
    metering_free(&all.metering);
}

struct kernel_total {
    const char *name;
    int64_t count, total_ns;
    bool is_estimate;
    struct energy energy;
};

struct kernel_energies {
    struct metering metering;
    GROUPS(struct kernel_total) totals; /* totals[i] goes with metering.accounts[i] */
};

static void add_kernel(struct kernel_energies *all, struct report *report,
                       const struct work *kernel, size_t place, bool is_wanted)
{
    uint32_t name = function_name_demangled(report, kernel->name);
    size_t account = NO_ACCOUNT;

    if (is_wanted) {
        struct kernel_total *total =
            GROUP_OF(&all->totals, name, 0, (struct kernel_total){report_text(report, name)});

        if (!report_allocated(report, total))
            return;
        account = GROUP_NUMBER(&all->totals, total) - 1;
        total->count++;
        value_add_to(&total->total_ns, kernel->duration_ns);
        total->is_estimate |=
            is_finer_than_sensor(&all->metering.meters[place], kernel->duration_ns) ||
            is_partitioned(&all->metering, place);
    }
    metering_add(&all->metering, place, kernel->start_ns, kernel->start_ns + kernel->duration_ns,
                 account, true);
}

/* Kernels that the filter leaves out still take their share of the energy. */
static void add_kernels(struct kernel_energies *all, const struct summary_request *request)
{
    const struct filter *filter = &request->filter;
    uint32_t process = UINT32_MAX;
    bool is_of_process = false;
    struct work work = work_of(request->report, &FILTER_ALL, 0);

    work.wants_transfers = false;
    while (work_next(&work)) {
        size_t place = device_sensor_place(&all->metering.devices, work.source, work.device);

        if (work.process != process)
            is_of_process = filter_has_process(filter, request->report, process = work.process);
        if (place != NO_PLACE && all->metering.meters[place].period_ns > 0 &&
            span_is_timed(work.start_ns, work.duration_ns))
            add_kernel(all, request->report, &work, place,
                       filter_has_time(filter, work.start_ns) && is_of_process);
    }
}

static int compare_kernels(const void *left, const void *right)
{
    const struct kernel_total *a = left, *b = right;
    int order = COMPARE(b->energy.joules, a->energy.joules);

    return order ? order : summary_compare_text(a->name, b->name);
}

static void summarize_kernel_energy(const struct summary_request *request)
{
    static const struct column columns[] = {ENERGY_COLUMNS,
                                            {"total_ns", STYLE_DURATION},
                                            {"count", STYLE_COUNT},
                                            {"name", STYLE_FUNCTION}};
    struct kernel_energies all = {0};

    metering_begin(&all.metering, request);
    add_kernels(&all, request);
    if (!metering_settle(&all.metering))
        all.totals.count = 0;
    for (size_t i = 0; i < all.totals.count; i++)
        all.totals.items[i].energy = all.metering.accounts.items[i];
    ARRAY_SORT(&all.totals, compare_kernels);
    summary_begin(request, columns, COUNT_OF(columns), 0);
    for (size_t i = 0; i < all.totals.count; i++) {
        const struct kernel_total *total = &all.totals.items[i];
        struct cell cells[] = {[3] = cell_integer(total->total_ns),
                               cell_integer(total->count),
                               cell_text(total->name)};

        describe(cells, &total->energy, total->total_ns, total->is_estimate);
        summary_row(request, cells);
    }
    explain_empty(request, &all.metering);
    GROUPS_FREE(&all.totals);
    metering_free(&all.metering);
}

const struct summary energy_summary = {
    .name = "energy",
    .help = "energy and power of each device",
    .title = "Energy",
    .write = summarize_energy,
    .rows = "readings of power",
    .is_default = true,
};

const struct summary iteration_energy_summary = {
    .name = "iteration-energy",
    .help = "energy of each iteration",
    .title = "Energy by iteration",
    .write = summarize_iteration_energy,
    .needs = {&need_iterations},
    .rows = "iterations on a host with readings of power",
};

const struct summary kernel_energy_summary = {
    .name = "kernel-energy",
    .help = "energy by kernel",
    .title = "Energy by kernel",
    .write = summarize_kernel_energy,
    .needs = {&need_kernels},
    .rows = "kernels on a device with readings of power",
};
