#include "query/rows.h"

#include "base/array.h"
#include "report/read/args.h"
#include "report/read/stacks.h"

static bool is_timed(const struct rows *rows)
{
    return rows->limits.from_ns != INT64_MIN || rows->limits.to_ns != INT64_MAX;
}

void rows_begin(struct rows *rows, struct report *report, const struct public_table *table,
                uint64_t columns, struct row_limits limits)
{
    uint32_t wanted = public_table_values(table, columns);

    *rows = (struct rows){.table = table, .limits = limits};
    if (is_timed(rows))
        wanted |= COLUMN_BIT(schema_of(table->stored)->start);
    scan_begin(&rows->scan, report, table->stored, wanted);
    scan_limit_to_times(&rows->scan, limits.from_ns, limits.to_ns, false);
}

/* A rowid has the row's place in its low 44 bits, and the source's number above them. */
static int64_t row_id(size_t source, uint64_t place)
{
    return (int64_t)((uint64_t)source << 44 ^ place);
}

static bool next_stored(struct rows *rows)
{
    const struct columns *batch = &rows->scan.batch;
    int start = schema_of(rows->table->stored)->start;
    size_t row;

    do {
        if (rows->position >= batch->rows) {
            rows->position = 0;
            if (!scan_next(&rows->scan))
                return false;
        }
        row = rows->position++;
    } while (is_timed(rows) && (batch->values[start][row] < rows->limits.from_ns ||
                                batch->values[start][row] > rows->limits.to_ns));
    for (uint32_t left = rows->scan.wanted; left; left &= left - 1)
        rows->values[__builtin_ctz(left)] = batch->values[__builtin_ctz(left)][row];
    rows->source = rows->scan.source;
    rows->id = row_id(rows->source, batch->values[COLUMN_KEY]
                                        ? (uint64_t)batch->values[COLUMN_KEY][row] << 1 | 1
                                        : (rows->scan.next_chunk << 16 | row) << 1);
    return true;
}

/* This function and the next two load a stored row, then overwrite the derived columns. */
static bool next_source(struct rows *rows, struct report *report)
{
    if (rows->position == report_source_count(report))
        return false;
    rows->source = rows->position++;

    const struct report_source *source = report_source(report, rows->source);

    report_entity_row(report, TABLE_SOURCES, rows->source, rows->values);
    rows->values[SOURCE_COMMAND] = source->command;
    rows->values[SOURCE_START] = source->start_ns;
    rows->values[SOURCE_END] = source->end_ns;
    rows->values[SOURCE_CLOCK_ERROR] = source->clock_error_ns;
    rows->values[SOURCE_COMPLETE] = source->complete;
    rows->values[SOURCE_CLOCK_METHOD] = source->clock_method;
    return true;
}

static bool next_process(struct rows *rows, struct report *report)
{
    if (rows->position == report_process_count(report))
        return false;

    const struct report_process *process = report_process(report, (uint32_t)++rows->position);

    rows->source = process->source;
    report_entity_row(report, TABLE_PROCESSES, rows->position, rows->values);
    rows->values[PROCESS_ID] = (int64_t)rows->position;
    rows->values[PROCESS_PARENT] = process->parent;
    rows->values[PROCESS_RANK] = process->rank;
    rows->values[PROCESS_COMMAND] = process->command;
    return true;
}

static bool next_thread(struct rows *rows, struct report *report)
{
    if (rows->position == report_thread_count(report))
        return false;

    const struct report_thread *thread = report_thread(report, (uint32_t)++rows->position);

    rows->source = thread->source;
    report_entity_row(report, TABLE_THREADS, rows->position, rows->values);
    rows->values[THREAD_NAME] = thread->name;
    return true;
}

static bool next_loss(struct rows *rows, struct report *report)
{
    const struct report_loss *loss = report_loss(report, rows->position++);

    if (!loss)
        return false;

    int64_t values[] = {
        [LOSS_PROCESS] = loss->process,
        [LOSS_COLLECTOR] = loss->collector,
        [LOSS_CAUSE] = loss->cause,
        [LOSS_COUNT] = loss->count,
        [LOSS_UNIT] = loss->unit,
        [LOSS_EFFECT] = report_name(report, loss_effect_name(loss->effect)),
        [LOSS_WORDING] = loss->detail,
    };

    rows->source = loss->source;
    memcpy(rows->values, values, sizeof values);
    return true;
}

static int compare_stacks(const void *wanted, const void *listed)
{
    return COMPARE(*(const int64_t *)wanted, *(const uint32_t *)listed);
}

static uint32_t next_stack(struct rows *rows, struct report *report)
{
    for (; rows->source < report_source_count(report); rows->source++, rows->position = 0) {
        size_t count;
        const uint32_t *stacks = report_source_stacks(report, rows->source, &count);

        if (count > 0 && rows->limits.id != VALUE_NULL) {
            stacks = bsearch(&rows->limits.id, stacks, count, sizeof *stacks, compare_stacks);
            count = stacks != NULL;
        }
        if (rows->position < count)
            return stacks[rows->position++];
    }
    return 0;
}

static void read_frame(int64_t *values, const struct frame *frame)
{
    values[FRAME_FUNCTION] = frame->function;
    values[FRAME_MODULE] = frame->module;
    values[FRAME_FILE] = frame->file;
    values[FRAME_LINE] = frame->line;
    values[FRAME_INLINED] = frame->inlined;
}

static bool next_node(struct rows *rows, struct report *report)
{
    int64_t id = (int64_t)rows->node + 1, last = report_stack_count(report);

    if (rows->limits.id != VALUE_NULL) {
        id = MAX(id, rows->limits.id);
        last = MIN(last, rows->limits.id);
    }
    while (id <= last && !report_stack_is_reached(report, (uint32_t)id))
        id++;
    if (id > last)
        return false;
    rows->node = (uint32_t)id;
    rows->id = rows->values[FRAME_STACK] = id;
    rows->values[FRAME_PARENT] = report_stack_parent(report, rows->node);
    read_frame(rows->values, report_stack_frame(report, rows->node));
    return true;
}

static bool next_frame(struct rows *rows, struct report *report)
{
    int64_t *values = rows->values;

    values[FRAME_DEPTH]++;
    if (!rows->node) {
        values[FRAME_STACK] = rows->node = next_stack(rows, report);
        values[FRAME_DEPTH] = 0;
    }
    if (!rows->node)
        return false;
    read_frame(values, report_stack_frame(report, rows->node));
    rows->id = row_id(rows->source, (uint64_t)(values[FRAME_STACK] << 16 | values[FRAME_DEPTH]));
    rows->node = report_stack_parent(report, rows->node);
    return true;
}

static int64_t next_arg_set(const struct rows *rows, struct report *report)
{
    int64_t current = rows->values[ARG_ROW_SET], wanted = rows->limits.id;

    if (wanted == VALUE_NULL)
        return report_find_arg_set(report, current + 1);
    return !current && report_find_arg_set(report, wanted) == wanted ? wanted : 0;
}

static bool next_arg(struct rows *rows, struct report *report)
{
    int64_t *arg_set = &rows->values[ARG_ROW_SET];

    do {
        struct slice set = report_args(report, *arg_set), rest = slice_from(set, rows->arg_offset);
        struct arg arg;

        if (arg_next(&rest, &arg)) {
            rows->source = (size_t)arg_set_source(*arg_set);
            rows->values[ARG_ROW_PLACE] =
                (int64_t)((uint64_t)*arg_set << ARG_SET_ID_BITS | rows->arg_offset);
            rows->id = (int64_t)((uint64_t)*arg_set * MAX_ARG_SET_BYTES + rows->arg_offset);
            rows->arg_offset = set.size - rest.size;
            return true;
        }
        rows->arg_offset = 0;
    } while ((*arg_set = next_arg_set(rows, report)));
    return false;
}

bool rows_next(struct rows *rows)
{
    struct report *report = rows->scan.report;

    rows->id = (int64_t)rows->position;
    switch (rows->table->stored) {
    case TABLE_SOURCES:
        return next_source(rows, report);
    case TABLE_PROCESSES:
        return next_process(rows, report);
    case TABLE_THREADS:
        return next_thread(rows, report);
    case TABLE_LOSSES:
        return next_loss(rows, report);
    case TABLE_STACKS:
        return (rows->table->is_tree ? next_node : next_frame)(rows, report);
    case TABLE_ARGS:
        return next_arg(rows, report);
    default:
        return next_stored(rows);
    }
}

void rows_end(struct rows *rows)
{
    scan_end(&rows->scan);
}
