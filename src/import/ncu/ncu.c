/*
 * The CSV of Nsight Compute. Its details page has a row for each metric of a launch; its raw page
 * has a row for each launch and a column for each metric, with units in the row after the header. A
 * launch becomes a kernel with no start time, and the ID column becomes its correlation. A summary
 * page holds averages over launches, and has an Invocations column in place of ID.
 */
#include <math.h>

#include "base/decimal.h"
#include "base/hash.h"
#include "import/core/sheet.h"

enum {
    ID,
    KERNEL,
    METRIC,
    VALUE,
    UNIT,
    SECTION,
    PID,
    PROCESS,
    HOST,
    STREAM,
    DEVICE,
    GRID,
    BLOCK,
    COLUMN_COUNT,
};

static const char *const names[COLUMN_COUNT] = {
    "ID|Invocations", "Kernel Name",  "Metric Name", "Metric Value|Average",
    "Metric Unit",    "Section Name", "Process ID",  "Process Name",
    "Host Name",      "Stream",       "Device",      "Grid Size",
    "Block Size",
};

/* On the raw page, the columns that are not metrics begin with a capital. */
static bool is_metric(struct slice name)
{
    return name.size > 0 && (name.bytes[0] >= 'a' || slice_contains(name, "__"));
}

static const struct sheet_layout layout = {names,
                                           COLUMN_COUNT,
                                           KERNEL + 1,
                                           "Metric Name|Process ID",
                                           .groups_digits = true,
                                           .has_short_rows = true,
                                           .is_metric = is_metric};

struct launches {
    struct sheet sheet;
    struct sheet_row units; /* the raw page's row of units */
    /* The next fields describe the launch that is being read. */
    bool is_open;
    int64_t id, kernel[MAX_COLUMNS];
    uint64_t identity;
    /* If a file joins several outputs, each output's IDs count from 0 and need an offset. */
    int64_t id_offset, highest_correlation;
};

static enum match match(struct slice head)
{
    return sheet_match(head, &layout);
}

static void end_launch(struct launches *launches)
{
    struct importer *importer = launches->sheet.importer;

    if (launches->is_open) {
        memcpy(import_row(importer, TABLE_KERNELS), launches->kernel, sizeof launches->kernel);
        import_add_row(importer);
    }
    launches->is_open = false;
}

/* Parses text such as "(128, 1, 1)". */
static void read_dimensions(struct slice text, int64_t *row, const int *columns)
{
    slice_skip(&text, "(");
    for (int i = 0; i < AXIS_COUNT; i++)
        decimal_integer(slice_leading_digits(slice_trim(slice_take_until(&text, ','))),
                        &row[columns[i]]);
}

static int64_t plain_integer(struct sheet *sheet, int column)
{
    return slice_is_digits(sheet_cell(sheet, column)) ? sheet_integer(sheet, column) : VALUE_NULL;
}

static void begin_launch(struct launches *launches, int64_t id)
{
    struct sheet *sheet = &launches->sheet;
    struct importer *importer = sheet->importer;
    uint32_t process = import_process(importer, sheet_integer(sheet, PID));
    int64_t *row = import_row(importer, TABLE_KERNELS);

    importer->processes.items[process].command =
        import_command_line(importer, sheet_cell(sheet, PROCESS));
    importer->host = import_name(importer, sheet_cell(sheet, HOST));
    row[KERNEL_PROCESS] = process;
    row[KERNEL_DEVICE] = plain_integer(sheet, DEVICE);
    row[KERNEL_STREAM] = plain_integer(sheet, STREAM);
    row[KERNEL_NAME] = import_name(importer, sheet_cell(sheet, KERNEL));
    row[KERNEL_CORRELATION] = value_add(id, launches->id_offset);
    read_dimensions(sheet_cell(sheet, GRID), row, grid_columns);
    read_dimensions(sheet_cell(sheet, BLOCK), row, block_columns);
    memcpy(launches->kernel, row, sizeof launches->kernel);
    launches->highest_correlation = MAX(launches->highest_correlation, row[KERNEL_CORRELATION]);
    launches->id = id;
    launches->is_open = true;
}

static int64_t scaled_to_base(struct slice unit, double value)
{
    static const struct {
        const char *prefix;
        double factor;
    } units[] = {{"ns", 1},   {"us", 1e3},    {"ms", 1e6},    {"s", 1e9},
                 {"byte", 1}, {"Kbyte", 1e3}, {"register", 1}};

    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (slice_starts_with(unit, units[i].prefix) && value >= 0 &&
            value * units[i].factor < 1e18)
            return llround(value * units[i].factor);
    }
    return VALUE_NULL;
}

/* Copies a metric into the kernel's row, if the table of kernels has a column for it. */
static void describe_kernel(int64_t *kernel, struct slice name, struct slice unit, double value)
{
    static const struct {
        const char *label, *metric;
        int column;
    } facts[] = {
        {"Duration", "gpu__time_duration.sum", KERNEL_DURATION},
        {"Duration", "gpu__time_duration.avg", KERNEL_DURATION},
        {"Registers Per Thread", "launch__registers_per_thread", KERNEL_REGISTERS},
        {"Static Shared Memory Per Block", "launch__shared_mem_per_block_static",
         KERNEL_STATIC_SHARED},
        {"Dynamic Shared Memory Per Block", "launch__shared_mem_per_block_dynamic",
         KERNEL_DYNAMIC_SHARED},
    };

    for (size_t i = 0; i < COUNT_OF(facts); i++) {
        if (slice_is(name, facts[i].label) || slice_is(name, facts[i].metric))
            kernel[facts[i].column] = scaled_to_base(unit, value);
    }
}

static void add_metric(struct launches *launches, struct slice name, struct slice unit,
                       struct slice text)
{
    struct sheet *sheet = &launches->sheet;
    struct importer *importer = sheet->importer;
    int64_t *row = import_row(importer, TABLE_KERNEL_METRICS);

    /* Cuts off the per-instance values that may follow in brackets. */
    text = slice_before(text, MIN(slice_find(text, " ("), slice_find(text, " {")));
    row[METRIC_VALUE] = sheet_metric(sheet, name, unit, text);
    if (row[METRIC_VALUE] != VALUE_NULL)
        describe_kernel(launches->kernel, name, unit, value_to_real(row[METRIC_VALUE]));
    row[METRIC_PROCESS] = launches->kernel[KERNEL_PROCESS];
    row[METRIC_CORRELATION] = launches->kernel[KERNEL_CORRELATION];
    row[METRIC_SECTION] = import_name(importer, sheet_cell(sheet, SECTION));
    row[METRIC_NAME] = import_name(importer, name);
    row[METRIC_UNIT] = import_name(importer, unit);
    import_add_row(importer);
}

/* Makes up an ID for a summary's row. The ID goes up by 1 whenever one of `columns` changes. */
static int64_t number_summary(struct launches *launches)
{
    static const int columns[] = {ID, KERNEL, PID, DEVICE, GRID, BLOCK};
    uint64_t identity = 0;

    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        struct slice cell = sheet_cell(&launches->sheet, columns[i]);

        identity = hash_pair(identity, hash_bytes(cell.bytes, cell.size));
    }

    bool is_same = identity == launches->identity;

    launches->identity = identity;
    return launches->is_open ? launches->id + !is_same : 0;
}

static void add_launch_row(struct launches *launches)
{
    struct sheet *sheet = &launches->sheet;
    bool is_summary =
        !slice_is_any_case(sheet->header.cells.items[sheet->places[ID]], slice_of("ID"));
    int64_t id = is_summary ? number_summary(launches) : sheet_integer(sheet, ID);

    if (!launches->is_open || id != launches->id) {
        end_launch(launches);
        begin_launch(launches, id);
        if (is_summary) {
            add_metric(launches, slice_of("Invocations"), slice_of(""), sheet_cell(sheet, ID));
            import_remark(
                sheet->importer,
                "It is a summary: one row of kernels stands for all invocations, with their averages");
        }
    }
    if (sheet_cell(sheet, METRIC).size > 0) {
        add_metric(launches, sheet_cell(sheet, METRIC), sheet_cell(sheet, UNIT),
                   sheet_cell(sheet, VALUE));
    } else if (sheet->places[METRIC] != NO_COLUMN) {
        import_omit(sheet->importer, "rows of advice", 1);
    } else {
        for (size_t place = 0; place < MIN(sheet->header.cells.count, sheet->row.cells.count);
             place++) {
            struct slice name = sheet->header.cells.items[place];

            if (is_metric(name))
                add_metric(launches, name,
                           place < launches->units.cells.count ? launches->units.cells.items[place]
                                                               : slice_of(""),
                           sheet_cell_at(sheet, (int)place));
        }
    }
}

static void read(struct importer *importer, struct input *input)
{
    struct launches launches = {{importer, input, &layout}, .highest_correlation = -1};
    struct sheet *sheet = &launches.sheet;

    while (sheet_next(sheet)) {
        if (sheet->follows_header) {
            end_launch(&launches);
            launches.id_offset = value_add(launches.highest_correlation, 1);
        }
        if (sheet_cell(sheet, ID).size > 0) {
            add_launch_row(&launches);
        } else if (sheet->follows_header) {
            struct sheet_row earlier = launches.units;

            launches.units = sheet->row;
            sheet->row = earlier;
        } else {
            import_skip(importer, "rows with no ID", 1);
        }
    }
    end_launch(&launches);
    sheet_close(sheet);
    sheet_row_free(&launches.units);
}

static bool is_closed(struct slice head)
{
    return slice_starts_with(head, "NVR") && head.size > 3 && head.bytes[3] == 0;
}

static bool explain(const char *path, struct slice head, struct error *err)
{
    /* Only Nsight Compute's text output has "Section: " lines. */
    bool is_text = slice_contains(head, "Section: "),
         has_metrics = slice_contains(head, "Metric Name");

    if (has_metrics && !is_text)
        return advise_columns("ID and Kernel Name", path, err);
    return (slice_contains(head, "==PROF==") || has_metrics ||
            (is_text && slice_contains(head, "Grid Size  "))) &&
           advise("is output of Nsight Compute with no CSV table in its first MiB; run ncu with "
                  "--csv --log-file FILE",
                  path, err);
}

const struct import_format ncu_format = {
    .name = "Nsight Compute CSV",
    .record_noun = "row",
    .tool = "Nsight Compute",
    .help = "its CSV",
    .match = match,
    .read = read,
    .closed = &(const struct closed_format){is_closed, "an Nsight Compute report",
                                            "ncu --csv --page details --import", NULL, ".csv"},
    .explain = explain,
};
