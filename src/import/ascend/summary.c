/* Ascend's CSV files: those that list tasks, and those that list steps. */
#include "import/core/args.h"
#include "import/core/sheet.h"

enum task_column {
    NAME,
    DURATION,
    TYPE,
    START,
    START_NS,
    DEVICE,
    STREAM,
    STEP,
    BLOCKS,
    STOP,
    TASK_COLUMN_COUNT,
};

/* Each column's names in the files op_summary, kernel_details and task_time. */
static const char *const task_names[TASK_COLUMN_COUNT] = {
    "Op Name|Name|kernel_name",
    "Task Duration(us)|Duration(us)|task_time(us)",
    "Task Type|Accelerator Core|kernel_type",
    "Task Start Time(us)|Start Time(us)|task_start(us)",
    "Task Start Time|Task Start Time(ns)|task_start(ns)",
    "Device_id",
    "Stream ID|stream_id",
    "Step Id",
    "Block Dim|Block Num",
    "task_stop(us)|task_stop(ns)",
};

/* The columns of hardware counters are named like aic_mac_time(us). */
static bool is_metric(struct slice column)
{
    struct slice name = slice_take_until(&column, '(');
    bool is_of_core = slice_is_any_case(slice_before(name, 2), slice_of("ai"));

    return (is_of_core || slice_contains(name, "_")) && !slice_ends_with(name, "_id");
}

static const struct sheet_layout task_layout = {task_names,       TASK_COLUMN_COUNT,
                                                TYPE + 1,         .has_short_rows = true,
                                                .has_args = true, .is_metric = is_metric};

struct step {
    int64_t device, number, start_ns, end_ns;
};

struct steps {
    GROUPS(struct step) all; /* by device and number */
};

static enum match match_tasks(struct slice head)
{
    return sheet_match(head, &task_layout);
}

static int64_t device_in(struct sheet *sheet, int column)
{
    int64_t device = sheet_integer(sheet, column);

    return device == VALUE_NULL ? sheet->importer->device : device;
}

static void widen_step(struct importer *importer, struct steps *steps, int64_t number,
                       const int64_t *kernel)
{
    struct step added = {kernel[KERNEL_DEVICE], number, kernel[KERNEL_START],
                         value_add(kernel[KERNEL_START], MAX(kernel[KERNEL_DURATION], 0))};

    if (number == VALUE_NULL || added.start_ns == VALUE_NULL)
        return;

    struct step *step = GROUP_OF(&steps->all, (uint64_t)added.device, (uint64_t)number, added);

    if (import_allocated(importer, step)) {
        step->start_ns = MIN(step->start_ns, added.start_ns);
        step->end_ns = MAX(step->end_ns, added.end_ns);
    }
}

static void add_metrics(struct sheet *sheet, uint32_t process, int64_t correlation)
{
    for (size_t place = 0; place < sheet->header.cells.count; place++) {
        struct slice unit = sheet->header.cells.items[place], name = slice_take_until(&unit, '(');

        if (!is_metric(name) || sheet_is_wanted(sheet, place))
            continue;
        unit = slice_take_until(&unit, ')');

        int64_t value = sheet_metric(sheet, name, unit, sheet_cell_at(sheet, (int)place));

        if (value == VALUE_NULL)
            continue;

        int64_t *row = import_row(sheet->importer, TABLE_KERNEL_METRICS);

        row[METRIC_PROCESS] = process;
        row[METRIC_CORRELATION] = correlation;
        row[METRIC_NAME] = import_name(sheet->importer, name);
        row[METRIC_UNIT] = import_name(sheet->importer, unit);
        row[METRIC_VALUE] = value;
        import_add_row(sheet->importer);
    }
}

static void add_task(struct sheet *sheet, struct steps *steps)
{
    struct importer *importer = sheet->importer;
    uint32_t process = import_unknown_process(importer),
             name = import_name(importer, sheet_cell(sheet, NAME));
    int64_t *row = import_row(importer, TABLE_KERNELS),
            correlation = importer->row_counts[TABLE_KERNELS] + 1,
            step = sheet_integer(sheet, STEP);
    /* A short row could lack any cell, so its arguments and metrics are not read. */
    bool is_short = sheet->row.cells.count < sheet->header.cells.count;

    row[KERNEL_PROCESS] = process;
    row[KERNEL_DEVICE] = device_in(sheet, DEVICE);
    row[KERNEL_STREAM] = sheet_integer(sheet, STREAM);
    row[KERNEL_START] = sheet->places[START] == NO_COLUMN
                            ? sheet_integer(sheet, START_NS)
                            : sheet_scaled(sheet, sheet_cell(sheet, START), MICROSECONDS);
    row[KERNEL_DURATION] = sheet_scaled(sheet, sheet_cell(sheet, DURATION), MICROSECONDS);
    row[KERNEL_TYPE] = import_name(importer, sheet_cell(sheet, TYPE));
    row[KERNEL_NAME] = name ? name : row[KERNEL_TYPE];
    row[KERNEL_CORRELATION] = correlation;
    row[KERNEL_GRID_X] = sheet_integer(sheet, BLOCKS);
    widen_step(importer, steps, step, row);
    if (step != VALUE_NULL)
        arg_list_add_integer(&importer->args, sheet->header.cells.items[sheet->places[STEP]], step);
    if (!is_short)
        sheet_add_args(sheet);
    row[KERNEL_ARG_SET] = import_arg_set(importer);
    if (!sheet->input->failed)
        import_add_row(importer);
    if (is_short)
        import_skip(importer, "metrics of rows that lack a cell", 1);
    else if (!sheet->input->failed)
        add_metrics(sheet, process, correlation);
}

static void read_tasks(struct importer *importer, struct input *input)
{
    struct sheet sheet = {importer, input, &task_layout};
    struct steps steps = {0};

    while (sheet_next(&sheet)) {
        if (sheet_cell(&sheet, NAME).size + sheet_cell(&sheet, TYPE).size +
                sheet_cell(&sheet, START).size >
            0)
            add_task(&sheet, &steps);
        else
            import_skip(importer, "rows with no name, type or time", 1);
    }
    sheet_close(&sheet);
    if (steps.all.count > 0 && !importer->has_step_file) {
        import_remark(importer, "An iteration spans the tasks that have its Step Id");
        for (size_t i = 0; i < steps.all.count; i++) {
            const struct step *step = &steps.all.items[i];

            import_iteration(importer, import_unknown_process(importer), step->device, VALUE_NULL,
                             step->number, step->start_ns,
                             duration_between(step->start_ns, step->end_ns));
        }
    }
    GROUPS_FREE(&steps.all);
}

static bool explain(const char *path, struct slice head, struct error *err)
{
    if (slice_contains(head, "Op Name") || slice_contains(head, "Task Type"))
        return advise_columns("Op Name, Task Type and Task Duration(us)", path, err);
    return slice_contains(head, "Accelerator Core") &&
           advise_columns("Name, Accelerator Core and Duration(us)", path, err);
}

const struct import_format ascend_tasks_format = {
    .name = "Ascend task list",
    .record_noun = "row",
    .match = match_tasks,
    .read = read_tasks,
    .explain = explain,
};

enum step_column {
    STEP_NUMBER,
    STEP_DURATION,
    STEP_BUBBLE,
    STEP_END,
    STEP_MODEL,
    STEP_DEVICE,
    STEP_COLUMN_COUNT,
};

/* Columns of msprof's step_trace and torch_npu's step_trace_time. A step lasts Stage + Bubble. */
static const char *const step_names[STEP_COLUMN_COUNT] = {
    "Iteration ID|Step", "Iteration Time(us)|Stage", "Bubble", "Iteration End(us)", "Model ID",
    "Device_id",
};

static const struct sheet_layout step_layout = {step_names, STEP_COLUMN_COUNT, STEP_DURATION + 1,
                                                "Iteration ID|Computing"};

static enum match match_steps(struct slice head)
{
    return sheet_match(head, &step_layout);
}

static void read_steps(struct importer *importer, struct input *input)
{
    struct sheet sheet = {importer, input, &step_layout};

    while (sheet_next(&sheet)) {
        int64_t number = sheet_integer(&sheet, STEP_NUMBER),
                model = sheet_integer(&sheet, STEP_MODEL);
        int64_t duration_ns = sheet_scaled(&sheet, sheet_cell(&sheet, STEP_DURATION), MICROSECONDS);
        int64_t bubble_ns = sheet_scaled(&sheet, sheet_cell(&sheet, STEP_BUBBLE), MICROSECONDS);
        int64_t end_ns = sheet_scaled(&sheet, sheet_cell(&sheet, STEP_END), MICROSECONDS);
        int64_t device = device_in(&sheet, STEP_DEVICE);

        if (duration_ns != VALUE_NULL)
            duration_ns = value_add(duration_ns, MAX(bubble_ns, 0));
        if (number == VALUE_NULL && duration_ns == VALUE_NULL)
            import_skip(importer, "rows with no step or time", 1);
        else if (!input->failed)
            import_iteration(importer, import_unknown_process(importer), device, model,
                             number == VALUE_NULL ? importer->row_counts[TABLE_ITERATIONS] : number,
                             duration_between(duration_ns, end_ns), duration_ns);
    }
    sheet_close(&sheet);
}

const struct import_format ascend_steps_format = {
    .name = "Ascend step trace",
    .record_noun = "row",
    .match = match_steps,
    .read = read_steps,
};
