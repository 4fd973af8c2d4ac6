/* Reads `nvprof --print-gpu-trace`. Its CSV has a row of units; its text has units in the cells. */
#include <math.h>

#include "base/decimal.h"
#include "import/core/sheet.h"
#include "import/core/transfer_kind.h"
#include "import/cupti/cupti.h"

enum {
    START,
    DURATION,
    NAME,
    GRID_X,
    GRID_Y,
    GRID_Z,
    BLOCK_X,
    BLOCK_Y,
    BLOCK_Z,
    GRID,
    BLOCK,
    REGISTERS,
    STATIC_SHARED,
    DYNAMIC_SHARED,
    SIZE,
    UNIFIED_SIZE,
    DEVICE,
    STREAM,
    CORRELATION,
    SYSTEM,
    FROM_MEMORY,
    TO_MEMORY,
    COLUMN_COUNT,
};

static const char *const names[COLUMN_COUNT] = {
    "Start",
    "Duration",
    "Name",
    "Grid X",
    "Grid Y",
    "Grid Z",
    "Block X",
    "Block Y",
    "Block Z",
    "Grid Size",
    "Block Size",
    "Registers Per Thread|Regs*",
    "Static SMem|SSMem*",
    "Dynamic SMem|DSMem*",
    "Size",
    "Unified Memory",
    "Device",
    "Stream",
    "Correlation_ID",
    "System",
    "SrcMemType",
    "DstMemType",
};

static const struct sheet_layout layout = {names, COLUMN_COUNT, NAME + 1};

struct unit {
    const char *name;
    int scale; /* the unit is 10^scale ns, or 2^scale bytes */
};

static const struct unit time_units[] = {{"ns", 0}, {"us", 3}, {"ms", 6}, {"s", 9}, {0}};
static const struct unit size_units[] = {{"B", 0},   {"KB", 10}, {"MB", 20},
                                         {"GB", 30}, {"TB", 40}, {0}};

struct gpu_trace {
    struct sheet sheet; /* must be first: read_remark casts it to this struct */
    uint32_t process;
    const struct unit *units[COLUMN_COUNT];
    struct map device_by_name;
};

static enum match match(struct slice head)
{
    struct sheet_layout wanted = layout;

    if (!slice_contains(head, "== Profiling result"))
        wanted.telling = "Grid X|Grid Size|System|Throughput";
    return sheet_match(head, &wanted);
}

/* "==12446== Profiling application: ./app" comes before each process's table. */
static void read_remark(struct sheet *sheet, struct slice line)
{
    struct gpu_trace *trace = (struct gpu_trace *)sheet;
    struct importer *importer = sheet->importer;
    struct slice command = slice_after(line, "Profiling application: ");
    int64_t pid;

    /* Trims the separators with which a spreadsheet pads the line when it saves the file. */
    while (command.size > 0 && strchr(",;\t\"", command.bytes[command.size - 1]))
        command.size--;
    if (slice_contains(line, "== Warning") || slice_contains(line, "== Error"))
        import_remark(importer, "nvprof said: %.*s", (int)MIN(line.size, 300), line.bytes);
    if (command.size == 0 || !decimal_integer(slice_leading_digits(slice_after(line, "==")), &pid))
        return;
    trace->process = import_process(importer, pid);
    importer->processes.items[trace->process].command = import_command_line(importer, command);
}

static const struct unit *find_unit(const struct unit *units, struct slice name)
{
    for (; units->name; units++) {
        if (slice_is(name, units->name))
            return units;
    }
    return NULL;
}

static bool take_units(struct gpu_trace *trace)
{
    if (!find_unit(time_units, sheet_cell(&trace->sheet, START)))
        return false;
    for (int column = 0; column < COLUMN_COUNT; column++)
        trace->units[column] = find_unit(column <= DURATION ? time_units : size_units,
                                         sheet_cell(&trace->sheet, column));
    trace->sheet.importer->record_count--;
    return true;
}

/* Splits a cell into its number and its unit. A number with no unit fails the input. */
static const struct unit *split_unit(struct gpu_trace *trace, int column, struct slice *number)
{
    struct slice cell = *number = sheet_cell(&trace->sheet, column);
    const struct unit *unit = trace->units[column];

    while (number->size > 0 && !is_digit(number->bytes[number->size - 1]))
        number->size--;
    if (number->size < cell.size)
        unit =
            find_unit(column <= DURATION ? time_units : size_units, slice_from(cell, number->size));
    if (cell.size > 0 && (!unit || number->size == 0))
        input_fail(
            trace->sheet.input, trace->sheet.line,
            "%s is \"%.*s\", which is no number with a unit, here or in the row after the header",
            names[column], SLICE_SHOWN(cell));
    return number->size > 0 ? unit : NULL;
}

static int64_t time_of(struct gpu_trace *trace, int column)
{
    struct slice number;
    const struct unit *unit = split_unit(trace, column, &number);

    return unit ? sheet_scaled(&trace->sheet, number, unit->scale) : VALUE_NULL;
}

static int64_t bytes_of(struct gpu_trace *trace, int column)
{
    struct slice number;
    const struct unit *unit = split_unit(trace, column, &number);
    int64_t millionths = unit ? sheet_scaled(&trace->sheet, number, 6) : VALUE_NULL;
    double bytes = unit ? ldexp((double)millionths / 1e6, unit->scale) : -1;

    return bytes >= 0 && bytes < 1e18 ? llround(bytes) : VALUE_NULL;
}

/* Parses "Tesla T4 (0)". nvprof's text output truncates a long name, and so loses the number. */
static int64_t device_of(struct gpu_trace *trace)
{
    struct importer *importer = trace->sheet.importer;
    struct slice name = sheet_cell(&trace->sheet, DEVICE);
    size_t start = slice_find_last(name, '(');
    int64_t device = VALUE_NULL;

    if (decimal_integer(slice_leading_digits(slice_from(slice_from(name, start), 1)), &device)) {
        name = slice_trim(slice_before(name, start));
    } else if (name.size > 0) {
        uint32_t id = import_name(importer, name);

        if (!map_get(&trace->device_by_name, id, 0)) {
            import_allocated(
                importer, map_put(&trace->device_by_name, id, 0, trace->device_by_name.count + 1));
            import_remark(
                importer,
                "The text cuts device numbers off, so devices are numbered by name; use --csv");
        }
        device = (int64_t)map_get(&trace->device_by_name, id, 0) - 1;
    }
    import_device(importer, device, import_name(importer, name), 0, NULL);
    return device;
}

/* Takes the " [id]" off a kernel's or a call's name. */
static int64_t take_correlation(struct gpu_trace *trace, struct slice *name)
{
    size_t start = slice_find_last(*name, '[');
    struct slice digits = slice_from(slice_before(*name, name->size - 1), start + 1);
    int64_t correlation = sheet_integer(&trace->sheet, CORRELATION);

    if (start != SLICE_NOT_FOUND && slice_ends_with(*name, "]") &&
        decimal_integer(digits, &correlation))
        *name = slice_trim(slice_before(*name, start));
    return correlation;
}

static int64_t *begin_device_row(struct gpu_trace *trace, enum table table)
{
    int64_t device = device_of(trace), *row = import_row(trace->sheet.importer, table);

    row[KERNEL_PROCESS] = trace->process;
    row[KERNEL_DEVICE] = device;
    row[KERNEL_STREAM] = sheet_integer(&trace->sheet, STREAM);
    row[KERNEL_START] = time_of(trace, START);
    row[KERNEL_DURATION] = time_of(trace, DURATION);
    return row;
}

/* Reads a grid or block size from three columns (CSV), or from one such as "(128 1 1)" (text). */
static void read_dimensions(struct sheet *sheet, int first, int whole, int64_t *row,
                            const int *columns)
{
    struct slice rest = slice_from(sheet_cell(sheet, whole), 1);

    for (int i = 0; i < AXIS_COUNT; i++) {
        row[columns[i]] = sheet_integer(sheet, first + i);
        decimal_integer(slice_leading_digits(slice_take_word(&rest)), &row[columns[i]]);
    }
}

static void add_kernel(struct gpu_trace *trace, struct slice name)
{
    int64_t *row = begin_device_row(trace, TABLE_KERNELS);

    row[KERNEL_CORRELATION] = take_correlation(trace, &name);
    row[KERNEL_NAME] = import_name(trace->sheet.importer, name);
    read_dimensions(&trace->sheet, GRID_X, GRID, row, grid_columns);
    read_dimensions(&trace->sheet, BLOCK_X, BLOCK, row, block_columns);
    row[KERNEL_REGISTERS] = sheet_integer(&trace->sheet, REGISTERS);
    row[KERNEL_STATIC_SHARED] = bytes_of(trace, STATIC_SHARED);
    row[KERNEL_DYNAMIC_SHARED] = bytes_of(trace, DYNAMIC_SHARED);
}

static void add_transfer(struct gpu_trace *trace, struct slice name)
{
    int64_t *row = begin_device_row(trace, TABLE_TRANSFERS);
    struct slice unified = sheet_cell(&trace->sheet, UNIFIED_SIZE);
    bool has_unit = trace->units[UNIFIED_SIZE] || slice_ends_with(unified, "B");

    row[TRANSFER_KIND] = import_word(trace->sheet.importer, transfer_kind_in(name));
    row[TRANSFER_BYTES] = bytes_of(trace, unified.size && has_unit ? UNIFIED_SIZE : SIZE);
    for (int column = FROM_MEMORY; column <= TO_MEMORY && !row[TRANSFER_HOST_MEMORY]; column++)
        row[TRANSFER_HOST_MEMORY] =
            import_word(trace->sheet.importer, host_memory_in(sheet_cell(&trace->sheet, column)));
    row[TRANSFER_CORRELATION] = take_correlation(trace, &name);
}

static void add_call(struct gpu_trace *trace, struct slice name)
{
    struct importer *importer = trace->sheet.importer;
    int64_t *row = import_row(importer, TABLE_CALLS);

    row[CALL_THREAD] = import_thread(importer, trace->process, VALUE_NULL);
    row[CALL_START] = time_of(trace, START);
    row[CALL_DURATION] = time_of(trace, DURATION);
    row[CALL_API] =
        import_word(importer, slice_starts_with(name, "cuda") ? "cuda_runtime" : "cuda_driver");
    /* A launch reads "cudaLaunchKernel (name(arguments) [id])". */
    if (slice_ends_with(name, "])"))
        name.size--;
    row[CALL_CORRELATION] = take_correlation(trace, &name);
    row[CALL_NAME] = import_name(importer, slice_take_word(&name));
}

static void add_reading(struct gpu_trace *trace, struct slice name)
{
    struct slice rest = sheet_cell(&trace->sheet, SYSTEM), first = slice_take_until(&rest, '/');
    int64_t values[] = {sheet_scaled(&trace->sheet, slice_trim(first), 0),
                        sheet_scaled(&trace->sheet, slice_trim(rest), 0)};
    int64_t kind = slice_contains(name, "Power")         ? ENVIRONMENT_POWER
                   : slice_contains(name, "(MHz)")       ? ENVIRONMENT_CLOCKS
                   : slice_contains(name, "Temperature") ? ENVIRONMENT_TEMPERATURE
                   : slice_contains(name, "Fan")         ? ENVIRONMENT_FAN
                                                         : 0;

    nvprof_add_reading(trace->sheet.importer, trace->process, device_of(trace),
                       time_of(trace, START), kind, values);
}

static void add_row(struct gpu_trace *trace)
{
    struct sheet *sheet = &trace->sheet;
    struct slice name = sheet_cell(sheet, NAME);
    bool is_bracketed = slice_starts_with(name, "[");

    if (sheet_cell(sheet, GRID_X).size || sheet_cell(sheet, GRID).size) {
        add_kernel(trace, name);
    } else if (is_bracketed && (slice_contains(name, "emcpy") || slice_contains(name, "emset"))) {
        add_transfer(trace, name);
    } else if (slice_starts_with(name, "cu")) {
        add_call(trace, name);
    } else {
        if (is_bracketed && sheet_cell(sheet, SYSTEM).size && !slice_contains(name, "Throttle"))
            add_reading(trace, name);
        else
            import_skip(sheet->importer, "rows of page faults, markers and other kinds", 1);
        return;
    }
    if (!sheet->input->failed)
        import_add_row(sheet->importer);
}

static void read(struct importer *importer, struct input *input)
{
    struct gpu_trace trace = {{importer, input, &layout, read_remark},
                              import_unknown_process(importer)};

    importer->keeps_origin = true;
    while (sheet_next(&trace.sheet)) {
        if (!trace.sheet.follows_header || !take_units(&trace))
            add_row(&trace);
    }
    sheet_close(&trace.sheet);
    map_free(&trace.device_by_name);
}

static bool is_metric_table(struct slice head)
{
    bool is_from_nvprof =
        slice_contains(head, "== NVPROF is") || slice_contains(head, "== Profiling result");

    return slice_contains(head, "== Metric result") || slice_contains(head, "== Event result") ||
           slice_contains(head, "Metric Description") ||
           (slice_contains(head, "Invocations") && slice_contains(head, "Event Name")) ||
           (is_from_nvprof && slice_contains(head, "Kernel") && slice_contains(head, "Context") &&
            !slice_contains(head, "Duration"));
}

static bool explain(const char *path, struct slice head, struct error *err)
{
    if (is_metric_table(head))
        return advise("is a table of metrics or events from nvprof, which kymoprof does not read; "
                      "for the times of kernels, record with: nvprof -o run.nvvp PROGRAM",
                      path, err);
    if (slice_contains(head, "Time(%)") && slice_contains(head, "Calls"))
        return advise("is a summary from nvprof, which has no single events; record with: "
                      "nvprof -o run.nvvp PROGRAM",
                      path, err);
    /* Nsight Compute's text output also has these words, but is recognised by "Section: ". */
    return (slice_contains(head, "Grid X") || slice_contains(head, "Grid Size  ")) &&
           !slice_contains(head, "Section: ") &&
           advise_columns("Start, Duration and Name", path, err);
}

const struct import_format nvprof_trace_format = {
    .name = "nvprof GPU trace",
    .record_noun = "row",
    .match = match,
    .read = read,
    .explain = explain,
};
