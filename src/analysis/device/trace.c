/* Kernels, transfers and readings of power, in the order of their times. */
#include <inttypes.h>
#include <stdio.h>

#include "analysis/device/work.h"
#include "query/report_sorter.h"

enum trace_column {
    SOURCE,
    START,
    DURATION,
    DEVICE,
    STREAM,
    PID,
    CORRELATION,
    KIND,
    GRID,
    BLOCK,
    REGISTERS,
    SHARED,
    SIZE,
    RATE,
    POWER,
    SM_CLOCK,
    MEMORY_CLOCK,
    TEMPERATURE,
    NAME,
    TRACE_COLUMN_COUNT,
};

static const struct column columns[TRACE_COLUMN_COUNT] = {
    [SOURCE] = {"source", STYLE_PLAIN},
    [START] = {"start_ns", STYLE_INSTANT},
    [DURATION] = {"duration_ns", STYLE_DURATION},
    [DEVICE] = {"device", STYLE_PLAIN},
    [STREAM] = {"stream", STYLE_PLAIN},
    [PID] = {"pid", STYLE_PLAIN},
    [CORRELATION] = {"correlation", STYLE_PLAIN},
    [KIND] = {"kind", STYLE_PLAIN},
    [GRID] = {"grid", STYLE_PLAIN},
    [BLOCK] = {"block", STYLE_PLAIN},
    [REGISTERS] = {"registers", STYLE_COUNT},
    [SHARED] = {"shared_bytes", STYLE_BYTES},
    [SIZE] = {"size_bytes", STYLE_BYTES},
    [RATE] = {"per_second_bytes", STYLE_BYTES},
    [POWER] = {"watts", STYLE_MEASURE},
    [SM_CLOCK] = {"sm_mhz", STYLE_COUNT},
    [MEMORY_CLOCK] = {"memory_mhz", STYLE_COUNT},
    [TEMPERATURE] = {"celsius", STYLE_COUNT},
    [NAME] = {"name", STYLE_FUNCTION},
};

enum { READING_COUNT = TEMPERATURE - POWER + 1, TRIPLE_BYTES = 64 };

struct entry {
    int64_t start_ns;
    int64_t duration_ns; /* a reading puts its column here, so that POWER sorts last */
    enum { ENTRY_KERNEL, ENTRY_TRANSFER, ENTRY_READING } kind;
    uint32_t process, name;
    size_t place;
    int64_t stream, correlation;
    int64_t values[GEOMETRY_COUNT]; /* a kernel's geometry, a transfer's bytes, or a reading */
};

static const enum table tables[] = {[ENTRY_KERNEL] = TABLE_KERNELS,
                                    [ENTRY_TRANSFER] = TABLE_TRANSFERS,
                                    [ENTRY_READING] = TABLE_COUNTERS};

struct trace {
    const struct summary_request *request;
    struct device_list devices;
    struct sorter *sorter;
    struct cell (*readings)[READING_COUNT]; /* each device's latest readings */
    uint32_t filled;                        /* a COLUMN_BIT for each column that some row fills */
};

static void note_filled(struct trace *trace, enum trace_column column, int64_t value)
{
    trace->filled |= value == VALUE_NULL ? 0 : COLUMN_BIT(column);
}

static void add_work(struct trace *trace)
{
    int64_t first_process = VALUE_NULL;
    struct work work = work_of(trace->request->report, &trace->request->filter, GEOMETRY_BITS);

    while (work_next(&work)) {
        struct entry entry = {
            .start_ns = work.start_ns,
            .duration_ns = work.duration_ns,
            .kind = work.is_kernel ? ENTRY_KERNEL : ENTRY_TRANSFER,
            .process = work.process,
            .name = work.name,
            .place = device_place(&trace->devices, work.source, work.device),
            .stream = events_value(&work.rows, KERNEL_STREAM),
            .correlation = work.correlation,
        };

        for (int i = 0; i < (work.is_kernel ? GEOMETRY_COUNT : 1); i++)
            entry.values[i] =
                events_value(&work.rows, work.is_kernel ? geometry_columns[i] : TRANSFER_BYTES);
        first_process = first_process == VALUE_NULL ? work.process : first_process;
        trace->filled |= work.process != first_process ? COLUMN_BIT(PID) : 0;
        note_filled(trace, work.is_kernel ? GRID : SIZE, entry.values[0]);
        note_filled(trace, work.is_kernel ? BLOCK : RATE,
                    entry.values[work.is_kernel ? GEOMETRY_BLOCK : 0]);
        if (work.is_kernel) {
            note_filled(trace, REGISTERS, entry.values[GEOMETRY_REGISTERS]);
            note_filled(trace, SHARED, entry.values[GEOMETRY_STATIC_SHARED]);
        }
        if (entry.place != NO_PLACE)
            sorter_add(trace->sorter, &entry);
    }
}

/* Adds all readings up to the filter's end, whatever its process. Each holds until the next. */
static void add_readings(struct trace *trace)
{
    static const char *const texts[READING_COUNT] = {"power", "sm_clock", "memory_clock",
                                                     "temperature"};
    struct filter filter = filter_over(&FILTER_ALL, INT64_MIN, trace->request->filter.to_ns);
    uint32_t names[READING_COUNT];

    for (int i = 0; i < READING_COUNT; i++)
        names[i] = report_name(trace->request->report, texts[i]);

    struct events rows =
        events_of(trace->request->report, &filter, TABLE_COUNTERS, ~COLUMN_BIT(COLUMN_KEY));

    while (events_next(&rows)) {
        int which = 0;

        while (which < READING_COUNT && events_value(&rows, COUNTER_NAME) != names[which])
            which++;

        struct entry entry = {
            .start_ns = events_value(&rows, COUNTER_TIME),
            .duration_ns = POWER + which,
            .kind = ENTRY_READING,
            .place = which == READING_COUNT ? NO_PLACE
                                            : device_place(&trace->devices, rows.scan.source,
                                                           events_value(&rows, COUNTER_DEVICE)),
            .values = {events_value(&rows, COUNTER_VALUE)},
        };

        if (entry.place != NO_PLACE && entry.values[0] != VALUE_NULL) {
            trace->filled |= COLUMN_BIT(POWER + which);
            sorter_add(trace->sorter, &entry);
        }
    }
}

static struct cell cell_triple(const int64_t *values, char room[TRIPLE_BYTES])
{
    if (values[0] == VALUE_NULL)
        return cell_text(NULL);
    snprintf(room, TRIPLE_BYTES, "%" PRId64 "x%" PRId64 "x%" PRId64, values[0],
             values[1] == VALUE_NULL ? 1 : values[1], values[2] == VALUE_NULL ? 1 : values[2]);
    return cell_text(room);
}

static void describe_kernel(struct trace *trace, const struct entry *entry, struct cell *cells,
                            char rooms[2][TRIPLE_BYTES])
{
    int64_t fixed = entry->values[GEOMETRY_STATIC_SHARED];
    int64_t dynamic = entry->values[GEOMETRY_DYNAMIC_SHARED];

    cells[KIND] = cell_text("kernel");
    cells[GRID] = cell_triple(entry->values, rooms[0]);
    cells[BLOCK] = cell_triple(&entry->values[GEOMETRY_BLOCK], rooms[1]);
    cells[REGISTERS] = cell_integer(entry->values[GEOMETRY_REGISTERS]);
    cells[SHARED] = cell_integer(fixed == VALUE_NULL ? dynamic : value_add(fixed, MAX(dynamic, 0)));
    cells[NAME] =
        summary_name(trace->request, function_name_demangled(trace->request->report, entry->name));
}

static void write_entry(struct trace *trace, const struct entry *entry)
{
    const struct listed_device *device = &trace->devices.all.items[entry->place];
    struct cell *readings = trace->readings[entry->place];
    struct cell cells[TRACE_COLUMN_COUNT] = {
        [SOURCE] = cell_integer((int64_t)device->source),
        [START] = cell_integer(entry->start_ns),
        [DEVICE] = cell_integer(device->number),
    };
    char rooms[2][TRIPLE_BYTES];

    if (entry->kind == ENTRY_READING) {
        readings[entry->duration_ns - POWER] = cell_real(value_to_real(entry->values[0]));
        if (entry->duration_ns != POWER || entry->start_ns < trace->request->filter.from_ns)
            return;
        memcpy(cells + POWER, readings, sizeof trace->readings[0]);
        cells[KIND] = cell_text("power");
        cells[NAME] = cell_text(device->name);
    } else {
        cells[DURATION] = cell_integer(entry->duration_ns);
        cells[STREAM] = cell_integer(entry->stream);
        cells[PID] = cell_integer(report_process(trace->request->report, entry->process)->pid);
        cells[CORRELATION] = cell_integer(entry->correlation);
    }
    if (entry->kind == ENTRY_KERNEL) {
        describe_kernel(trace, entry, cells, rooms);
    } else if (entry->kind == ENTRY_TRANSFER) {
        cells[KIND] = summary_name(trace->request, entry->name);
        cells[SIZE] = cell_integer(entry->values[0]);
        cells[RATE] = cell_rate(entry->values[0], entry->duration_ns);
    }
    sink_identify(trace->request->sink,
                  (struct identity){.table = schema_of(tables[entry->kind])->name,
                                    .source = cells[SOURCE],
                                    .device = cells[DEVICE],
                                    .stream = cells[STREAM],
                                    .process = entry->process});
    summary_row_owned(trace->request, cells, device->source,
                      entry->kind == ENTRY_READING ? 0 : entry->process);
}

static void summarize_gpu_trace(const struct summary_request *request)
{
    struct trace trace = {
        .request = request,
        .sorter = report_sorter_create(request->report, sizeof(struct entry)),
        .filled = (COLUMN_BIT(PID) - 1) | COLUMN_BIT(KIND) | COLUMN_BIT(NAME),
    };

    device_list_load(&trace.devices, request->report, tables, COUNT_OF(tables));
    trace.readings = calloc(trace.devices.all.count + 1, sizeof *trace.readings);
    report_allocated(request->report, trace.readings);
    add_work(&trace);
    add_readings(&trace);
    summary_begin_owned(request, columns, TRACE_COLUMN_COUNT, ~trace.filled);
    for (const struct entry *entry; (entry = report_sorter_next(request->report, &trace.sorter));)
        write_entry(&trace, entry);
    free(trace.readings);
    device_list_free(&trace.devices);
}

const struct summary gpu_trace_summary = {
    .name = "gpu-trace",
    .help = "kernels, transfers and power in time order",
    .title = "GPU trace",
    .write = summarize_gpu_trace,
    .needs = {&need_work},
    .rows = "kernels, transfers or readings of power with their times",
};
