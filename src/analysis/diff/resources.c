/* Measures a run's memory and energy for a comparison. */
#include "analysis/common/function_scopes.h"
#include "analysis/common/origin.h"
#include "analysis/device/metering.h"
#include "analysis/diff/comparison.h"
#include "base/text.h"

/* Run-to-run noise: libc's and loaders' buffers on the heap, and the larger noise of RSS. */
#define HEAP_SLACK_BYTES 20e3
#define RESIDENT_SLACK_BYTES 1e6
enum { ALLOCATION_SLACK = 30 };
/* In a shorter run, polling may miss most of the memory, as the run can end between two polls. */
#define SHORTEST_POLLED_NS (500 * NS_PER_MS)

static void add_bytes(struct comparison *comparison, const struct run *run, const char *name,
                      double bytes, double slack)
{
    comparison_add(comparison, run->side,
                   (struct quantity){TOPIC_MEMORY, UNIT_SIZE, name, .is_sum = true},
                   (struct reading){bytes, squared(slack) + squared(DRIFT * bytes), true});
}

/* Sums the peaks of all ranks and devices, so that the largest peak doesn't hide the others. */
static void measure_gauges(struct comparison *comparison, const struct run *run)
{
    static const char *const gauges[][2] = {
        {"peak_rss", "peak resident memory"},
        {"device_memory", "peak device memory"},
        {"pinned_memory", "peak pinned memory"},
        {"tensors_allocated", "peak of tensors"},
    };
    bool is_brief = report_source(run->report, 0)->end_ns < SHORTEST_POLLED_NS;
    double peaks[COUNT_OF(gauges)] = {0};
    uint32_t names[COUNT_OF(gauges)];
    struct map own_peaks = {0};

    for (size_t i = 0; i < COUNT_OF(gauges); i++)
        names[i] = report_name(run->report, gauges[i][0]);

    struct events rows = events_of(run->report, &comparison->request->filter, TABLE_COUNTERS,
                                   COLUMN_BITS(COUNTER_DEVICE, COUNTER_NAME, COUNTER_VALUE));

    while (events_next(&rows)) {
        double bytes = value_to_real(events_value(&rows, COUNTER_VALUE));
        uint64_t device = (uint64_t)events_value(&rows, COUNTER_DEVICE);

        for (size_t i = 0; bytes > 0 && bytes < 1e18 && i < COUNT_OF(gauges); i++) {
            uint64_t owner = rows.scan.source * COUNT_OF(gauges) + i;
            double own = events_value(&rows, COUNTER_NAME) == names[i]
                             ? (double)map_get(&own_peaks, owner, device)
                             : bytes;

            if (bytes >= own + 1) {
                peaks[i] += bytes - own;
                report_allocated(run->report, map_put(&own_peaks, owner, device, (uint64_t)bytes));
            }
        }
    }
    map_free(&own_peaks);
    for (size_t i = 0; i < COUNT_OF(gauges); i++) {
        if (peaks[i] > 0)
            add_bytes(comparison, run, gauges[i][1], peaks[i],
                      i > 0      ? 0
                      : is_brief ? peaks[i]
                                 : RESIDENT_SLACK_BYTES);
    }
}

/* What one function held at the heap's peak. */
struct holder {
    uint32_t stack; /* any stack that ends in the function */
    int64_t bytes;
};

static void add_holders(struct comparison *comparison, const struct run *run,
                        const struct holder *holders, size_t count, double whole)
{
    struct buffer name = {0};

    for (size_t i = 0; i < count; i++) {
        double bytes = (double)holders[i].bytes;

        name.size = 0;
        buffer_add_text(&name, "held at the peak by ");
        comparison_name_function(comparison, run, holders[i].stack, &name);
        /* Which function holds memory at the peak depends on timing, so this fails no gate. */
        if (bytes > 0)
            comparison_add(
                comparison, run->side,
                (struct quantity){TOPIC_MEMORY, UNIT_SIZE, buffer_text(&name), .whole = whole,
                                  .is_never_gated = true},
                (struct reading){bytes, squared(HEAP_SLACK_BYTES) + squared(DRIFT * bytes), true});
    }
    report_free_text(run->report, &name);
}

static void measure_heap(struct comparison *comparison, const struct run *run)
{
    uint32_t count = report_stack_count(run->report), *origins = origins_find(run->report);
    double peak = 0, leaked = 0, allocations = 0;
    GROUPS(struct holder) holders = {0};
    struct events rows = events_of(run->report, &run->filter, TABLE_HEAP_SITES, ALL_COLUMNS);

    while (report_allocated(run->report, origins) && events_next(&rows)) {
        int64_t bytes = MAX(events_value(&rows, HEAP_PEAK_BYTES), 0),
                stack = events_value(&rows, HEAP_STACK);

        peak += (double)bytes;
        leaked += (double)MAX(events_value(&rows, HEAP_LEAKED_BYTES), 0);
        allocations += (double)MAX(events_value(&rows, HEAP_ALLOCATIONS), 0);
        if (stack <= count && origins[stack]) {
            struct frame origin = function_of_stack(run->report, run->scopes, origins[stack]);
            struct holder *holder =
                GROUP_OF(&holders, origin.function, origin.module, (struct holder){origins[stack]});

            if (report_allocated(run->report, holder))
                value_add_to(&holder->bytes, bytes);
        }
    }
    add_bytes(comparison, run, "peak heap", peak, HEAP_SLACK_BYTES);
    add_bytes(comparison, run, "heap held at the end", leaked, HEAP_SLACK_BYTES);
    comparison_add(comparison, run->side,
                   (struct quantity){TOPIC_MEMORY, UNIT_COUNT, "allocations", .is_sum = true},
                   run_reading(run, allocations, squared(ALLOCATION_SLACK), DRIFT));
    if (report_row_estimate(comparison->first[!run->side]->report, TABLE_HEAP_SITES) > 0)
        add_holders(comparison, run, holders.items, holders.count, peak);
    GROUPS_FREE(&holders);
    free(origins);
}

void measure_memory(struct comparison *comparison, const struct run *run)
{
    measure_gauges(comparison, run);
    if (report_row_estimate(run->report, TABLE_HEAP_SITES) > 0)
        measure_heap(comparison, run);
}

static void mark_used(const struct run *run, const struct device_list *devices, bool *is_used)
{
    struct work work = work_of(run->report, &run->filter, 0);

    while (work_next(&work)) {
        size_t place = device_sensor_place(devices, work.source, work.device);

        if (place != NO_PLACE)
            is_used[place] = true;
    }
}

/* A sensor also counts other jobs, so only a device that ran the program's work can fail a gate. */
static void add_energy(struct comparison *comparison, const struct run *run,
                       const struct metering *metering, size_t place, bool is_used)
{
    const struct listed_device *device = &metering->devices.all.items[place];
    const struct energy *energy = &metering->accounts.items[place];
    double of_one_period =
        energy->joules * (double)metering->meters[place].period_ns / (double)energy->metered_ns;
    const char *name = is_used                              ? "devices that ran work"
                       : device->number < FIRST_HOST_DEVICE ? "other devices"
                                                            : device->name;

    comparison_add(comparison, run->side,
                   (struct quantity){TOPIC_ENERGY, UNIT_JOULES, name, .is_sum = true,
                                     .is_never_gated = !is_used},
                   run_reading(run, energy->joules, squared(of_one_period), LONE_DRIFT));
}

void measure_energy(struct comparison *comparison, const struct run *run)
{
    struct metering metering = {0};
    bool is_metered =
        metering_load_devices(&metering, &(struct summary_request){run->report, run->filter});
    bool *is_used = calloc(metering.devices.all.count + 1, sizeof *is_used);

    if (is_metered && report_allocated(run->report, is_used)) {
        mark_used(run, &metering.devices, is_used);
        for (size_t i = 0; i < metering.devices.all.count; i++) {
            if (metering.accounts.items[i].metered_ns > 0)
                add_energy(comparison, run, &metering, i, is_used[i]);
        }
    }
    free(is_used);
    metering_free(&metering);
}
