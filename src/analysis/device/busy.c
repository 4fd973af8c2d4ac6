/* How long each device was busy between its first work and its last, and with what kind of work. */
#include "analysis/device/usage.h"
#include "base/text.h"

static void add_memory(const struct summary_request *request, const struct device_list *devices,
                       int64_t *peaks)
{
    /* PyTorch's traces have no `device_memory`, only the two counters of tensors. */
    const int64_t names[] = {report_name(request->report, "device_memory"),
                             report_name(request->report, "tensors_reserved"),
                             report_name(request->report, "tensors_allocated")};
    struct events rows = events_of(request->report, &request->filter, TABLE_COUNTERS,
                                   COLUMN_BITS(COUNTER_DEVICE, COUNTER_NAME, COUNTER_VALUE));

    while (events_next(&rows)) {
        double bytes = value_to_real(events_value(&rows, COUNTER_VALUE));
        int64_t name = events_value(&rows, COUNTER_NAME);
        size_t place =
            name == names[0] || name == names[1] || name == names[2]
                ? device_place(devices, rows.scan.source, events_value(&rows, COUNTER_DEVICE))
                : NO_PLACE;

        if (place != NO_PLACE && bytes > 0 && bytes < 1e18)
            peaks[place] = MAX(peaks[place], (int64_t)bytes);
    }
}

/* Warns if any kernels or transfers are unfinished, and returns their number. */
static int64_t warn_of_unfinished(struct report *report, const struct usages *usages,
                                  const char *table)
{
    int64_t unfinished = 0;

    for (size_t i = 0; i < usages->devices.all.count; i++)
        unfinished += usages->all[i].unfinished;
    if (unfinished > 0)
        report_warn(report, "`%s` leaves out the time of %s", table,
                    text_quantity(unfinished, "unfinished kernel or transfer",
                                  "unfinished kernels and transfers")
                        .text);
    return unfinished;
}

static void write_rows(const struct summary_request *request, const struct usages *usages,
                       const int64_t *peaks)
{
    enum { UNFINISHED = 8 };
    static const struct column columns[] = {
        {"source", STYLE_PLAIN},
        {"device", STYLE_PLAIN},
        {"busy_percent", STYLE_PERCENT},
        {"busy_ns", STYLE_DURATION},
        {"idle_ns", STYLE_DURATION},
        {"longest_idle_ns", STYLE_DURATION},
        {"kernels", STYLE_COUNT},
        {"transfers", STYLE_COUNT},
        [UNFINISHED] = {"unfinished", STYLE_COUNT},
        {"peak_memory_bytes", STYLE_BYTES},
        {"name", STYLE_NAME},
    };
    const struct device_list *devices = &usages->devices;
    int64_t unfinished = warn_of_unfinished(request->report, usages, "devices");

    summary_begin(request, columns, COUNT_OF(columns), unfinished ? 0 : COLUMN_BIT(UNFINISHED));
    for (size_t i = 0; i < devices->all.count; i++) {
        const struct usage *usage = &usages->all[i];
        struct cell cells[] = {
            cell_integer((int64_t)devices->all.items[i].source),
            cell_integer(devices->all.items[i].number),
            cell_if(usage_is_shown(usage), cell_percent(usage->busy_ns, usage_span_ns(usage))),
            cell_if(usage_is_shown(usage), cell_integer(usage->busy_ns)),
            cell_if(usage_is_shown(usage), cell_integer(usage->idle_ns)),
            cell_if(usage_is_shown(usage), cell_integer(usage->longest_idle_ns)),
            cell_integer(usage->kernels),
            cell_integer(usage->transfers),
            cell_integer(usage->unfinished),
            cell_positive(peaks[i]),
            cell_text(devices->all.items[i].name),
        };

        if (usage->kernels + usage->transfers > 0 || usage_is_shown(usage) || peaks[i] > 0)
            summary_row(request, cells);
    }
}

static void summarize_devices(const struct summary_request *request)
{
    struct usages usages = {0};

    if (summary_is_too_slow(request, "devices", work_row_estimate(request->report)))
        return;
    usages_load(&usages, request->report, &request->filter);

    int64_t *peaks = calloc(usages.devices.all.count + 1, sizeof *peaks);

    if (report_allocated(request->report, peaks)) {
        if (usages.devices.all.count > 0)
            add_memory(request, &usages.devices, peaks);
        write_rows(request, &usages, peaks);
    }
    free(peaks);
    usages_free(&usages);
}

static void write_split(const struct summary_request *request, const struct usage *usage,
                        int64_t run_ns)
{
    const struct listed_device *device = usage->device;
    int64_t span_ns = usage_span_ns(usage), compute_ns = usage_cause_ns(usage, CAUSE_COMPUTE);
    int64_t communication_ns = usage_cause_ns(usage, CAUSE_COMMUNICATION);
    int64_t transfer_ns = usage->busy_ns - compute_ns - communication_ns;
    struct cell cells[] = {
        cell_integer((int64_t)device->source),
        cell_integer(device->number),
        cell_percent(compute_ns, span_ns),
        cell_percent(communication_ns, span_ns),
        cell_percent(transfer_ns, span_ns),
        cell_percent(usage->idle_ns, span_ns),
        cell_integer(compute_ns),
        cell_integer(communication_ns),
        cell_integer(transfer_ns),
        cell_integer(usage->idle_ns),
        cell_integer(span_ns),
        cell_percent(span_ns, MAX(run_ns, span_ns)),
        cell_integer(usage->first_ns),
        cell_text(device->name),
    };

    sink_identify(request->sink, (struct identity){.source = identity_source(device->source),
                                                   .device = cell_integer(device->number),
                                                   .duration_ns = cell_integer(span_ns)});
    summary_row(request, cells);
}

static void summarize_device_time(const struct summary_request *request)
{
    enum { FIRST_TIME = 6, SPAN = 10, START = 12 };
    static const struct column columns[] = {
        {"source", STYLE_PLAIN},
        {"device", STYLE_PLAIN},
        {"compute_percent", STYLE_PERCENT},
        {"communication_percent", STYLE_PERCENT},
        {"transfer_percent", STYLE_PERCENT},
        {"idle_percent", STYLE_PERCENT},
        [FIRST_TIME] = {"compute_ns", STYLE_DURATION},
        {"communication_ns", STYLE_DURATION},
        {"transfer_ns", STYLE_DURATION},
        {"idle_ns", STYLE_DURATION},
        [SPAN] = {"span_ns", STYLE_DURATION},
        {"of_run_percent", STYLE_PERCENT},
        [START] = {"start_ns", STYLE_INSTANT},
        {"name", STYLE_NAME},
    };
    int64_t run_ns = report_run_ns(request->report, &request->filter);
    struct usages usages = {0};

    if (summary_is_too_slow(request, "device-time", work_row_estimate(request->report)))
        return;
    usages_load(&usages, request->report, &request->filter);
    summary_begin(request, columns, COUNT_OF(columns),
                  COLUMN_BIT(START) | (COLUMN_BIT(SPAN) - COLUMN_BIT(FIRST_TIME)));
    warn_of_unfinished(request->report, &usages, "device-time");
    for (size_t i = 0; i < usages.devices.all.count; i++) {
        if (usage_is_shown(&usages.all[i]))
            write_split(request, &usages.all[i], run_ns);
    }
    usages_free(&usages);
}

const struct summary devices_summary = {
    .name = "devices",
    .help = "how long each device was busy and idle",
    .title = "Devices",
    .write = summarize_devices,
    .needs = {&need_work},
    .is_default = true,
};

const struct summary device_time_summary = {
    .name = "device-time",
    .help = "compute, exposed communication, transfers and idle",
    .title = "Device time",
    .write = summarize_device_time,
    .needs = {&need_work},
    .rows = "finished kernels or transfers with their times",
    .is_default = true,
};
