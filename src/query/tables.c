/*
 * Most public tables are built from the stored table's schema. `leading_names` lists their first
 * columns, and all stored columns after the last listed one are appended. So a new stored column
 * needs no change here. "-name" counts as listed but is hidden, which also drops any unlisted
 * columns before it.
 *
 * The tables of stacks and of arguments differ from their stored form, so their columns are spelt
 * out.
 */
#include "query/tables.h"

#include <assert.h>
#include <pthread.h>

#include "base/array.h"
#include "base/text.h"
#include "report/read/args.h"
#include "report/read/stacks.h"

static const struct public_column frames[] = {
    {"source", AS_SOURCE, NO_COLUMN},   {"stack_id", AS_ID, FRAME_STACK},
    {"depth", AS_INTEGER, FRAME_DEPTH}, {"function", AS_NAME, FRAME_FUNCTION},
    {"module", AS_NAME, FRAME_MODULE},  {"file", AS_NAME, FRAME_FILE},
    {"line", AS_ID, FRAME_LINE},        {"inlined", AS_INTEGER, FRAME_INLINED},
};

static const struct public_column stacks[] = {
    {"stack_id", AS_ID, FRAME_STACK},       {"parent_id", AS_ID, FRAME_PARENT},
    {"function", AS_NAME, FRAME_FUNCTION},  {"module", AS_NAME, FRAME_MODULE},
    {"file", AS_NAME, FRAME_FILE},          {"line", AS_ID, FRAME_LINE},
    {"inlined", AS_INTEGER, FRAME_INLINED},
};

static const struct public_column args[] = {
    {"source", AS_SOURCE, NO_COLUMN},         {"arg_set", AS_ID, ARG_ROW_SET},
    {"key", AS_ARG_KEY, ARG_ROW_PLACE},       {"text", AS_ARG_TEXT, ARG_ROW_PLACE},
    {"number", AS_ARG_NUMBER, ARG_ROW_PLACE},
};

#define LISTED(list, table)                                                                        \
    .name = #list, .stored = (table), .columns = (list), .column_count = (int)COUNT_OF(list)
#define FROM_SCHEMA(table, names) .stored = (table), .leading_names = (names)

static struct public_table tables[] = {
    {FROM_SCHEMA(TABLE_SOURCES,
                 "source job host rank command collected_at exit_status complete clock_error_ns"
                 " start_ns end_ns origin clock_method -stated_device")},
    {FROM_SCHEMA(TABLE_PROCESSES, "source process pid parent rank command")},
    {FROM_SCHEMA(TABLE_DEVICES, "source")},
    {FROM_SCHEMA(TABLE_COVERAGE, "source pid collector status detail process -form")},
    {FROM_SCHEMA(TABLE_THREADS, "source pid tid name process -label")},
    {FROM_SCHEMA(TABLE_SAMPLES,
                 "source pid tid time_ns kind weight_ns weight unit function module stack stack_id"
                 " rooted process")},
    {LISTED(frames, TABLE_STACKS)},
    {FROM_SCHEMA(TABLE_MODULES, "source module")},
    {FROM_SCHEMA(TABLE_THREAD_STATES, "source pid tid start_ns duration_ns state cpu process")},
    {FROM_SCHEMA(TABLE_RANGES, "source pid tid start_ns duration_ns depth domain name process")},
    {FROM_SCHEMA(TABLE_CALLS, "source pid tid start_ns duration_ns api name correlation process")},
    {FROM_SCHEMA(TABLE_KERNELS,
                 "source pid device stream start_ns duration_ns name correlation graph_node grid_x"
                 " grid_y grid_z block_x block_y block_z registers_per_thread static_shared_bytes "
                 "dynamic_shared_bytes process")},
    {FROM_SCHEMA(TABLE_TRANSFERS,
                 "source pid device stream start_ns duration_ns kind bytes correlation process")},
    {FROM_SCHEMA(TABLE_SYNCS,
                 "source pid device stream start_ns duration_ns kind correlation process")},
    {FROM_SCHEMA(TABLE_KERNEL_METRICS, "source pid correlation section name unit value process")},
    {FROM_SCHEMA(TABLE_COUNTERS, "source pid device time_ns name unit value process")},
    {FROM_SCHEMA(TABLE_ITERATIONS, "source device model iteration start_ns duration_ns process")},
    {FROM_SCHEMA(TABLE_HEAP_SITES,
                 "source pid function stack stack_id allocations allocated_bytes peak_bytes "
                 "leaked_bytes process")},
    {FROM_SCHEMA(TABLE_MESSAGES,
                 "source pid tid time_ns direction peer tag communicator bytes process")},
    {LISTED(stacks, TABLE_STACKS), .is_tree = true},
    {FROM_SCHEMA(TABLE_GAPS, "source start_ns duration_ns cause lost_events")},
    {LISTED(args, TABLE_ARGS)},
    {FROM_SCHEMA(TABLE_LOSSES,
                 "source process collector cause count unit effect detail pid -place")},
    {0},
};

/* Columns that are not stored, but worked out from a stored column of some type. */
static const struct {
    const char *name;
    enum column_type from;
    enum derivation derivation;
} derived_columns[] = {
    {"pid", TYPE_THREAD, AS_THREAD_PID},         {"tid", TYPE_THREAD, AS_THREAD_TID},
    {"process", TYPE_THREAD, AS_THREAD_PROCESS}, {"pid", TYPE_PROCESS, AS_PROCESS_PID},
    {"function", TYPE_STACK, AS_STACK_FUNCTION}, {"module", TYPE_STACK, AS_STACK_MODULE},
    {"stack", TYPE_STACK, AS_STACK_TEXT},
};

/* Columns that are specific to one table, and are computed or shown in another form. */
static const struct {
    enum table table;
    struct public_column column;
} special_columns[] = {
    {TABLE_SOURCES, {"collected_at", AS_DATE, SOURCE_COLLECTED_AT}},
    {TABLE_SOURCES, {"complete", AS_INTEGER, SOURCE_COMPLETE}},
    {TABLE_SOURCES, {"clock_method", AS_NAME, SOURCE_CLOCK_METHOD}},
    {TABLE_PROCESSES, {"process", AS_ID, PROCESS_ID}},
    {TABLE_LOSSES, {"detail", AS_NAME, LOSS_WORDING}},
    {TABLE_GAPS, {"cause", AS_GAP_CAUSE, GAP_CAUSE}},
    {TABLE_GAPS, {"lost_events", AS_INTEGER, GAP_LOST_ROWS}},
};

static struct public_column stored_column(enum table table, int column)
{
    const struct column_schema *stored = &schema_of(table)->columns[column];
    enum derivation derivation = stored->type == TYPE_STRING       ? AS_NAME
                                 : stored->type == TYPE_REAL       ? AS_REAL
                                 : column_type_is_id(stored->type) ? AS_ID
                                                                   : AS_INTEGER;

    return (struct public_column){stored->name, derivation, column};
}

static struct public_column named_column(enum table table, struct slice name)
{
    for (size_t i = 0; i < COUNT_OF(special_columns); i++) {
        if (special_columns[i].table == table && slice_is(name, special_columns[i].column.name))
            return special_columns[i].column;
    }
    for (int column = 0; column < schema_of(table)->column_count; column++) {
        if (slice_is(name, schema_of(table)->columns[column].name))
            return stored_column(table, column);
    }
    for (size_t i = 0; i < COUNT_OF(derived_columns); i++) {
        int from = schema_find_type(table, derived_columns[i].from);

        if (from != NO_COLUMN && slice_is(name, derived_columns[i].name))
            return (struct public_column){derived_columns[i].name, derived_columns[i].derivation,
                                          from};
    }
    assert(slice_is(name, "source"));
    return (struct public_column){"source", AS_SOURCE, NO_COLUMN};
}

static void derive_columns(struct public_table *table, struct public_column *columns)
{
    const struct table_schema *schema = schema_of(table->stored);
    int count = 0, last_named = NO_COLUMN;

    for (struct slice names = slice_of(table->leading_names); names.size > 0;) {
        struct slice name = slice_take_word(&names);
        bool is_hidden = slice_skip(&name, "-");

        columns[count] = named_column(table->stored, name);
        last_named = MAX(last_named, columns[count].value);
        count += !is_hidden;
    }
    for (int column = last_named + 1; column < schema->column_count; column++)
        columns[count++] = stored_column(table->stored, column);
    table->name = schema->name;
    table->columns = columns;
    table->column_count = count;
}

static void derive_tables(void)
{
    static struct public_column columns[COUNT_OF(tables)][MAX_PUBLIC_COLUMNS];

    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        if (tables[i].leading_names)
            derive_columns(&tables[i], columns[i]);
    }
}

const struct public_table *public_tables(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, derive_tables);
    return tables;
}

uint32_t public_table_values(const struct public_table *table, uint64_t columns)
{
    uint32_t values = 0;

    for (int i = 0; i < table->column_count; i++) {
        if ((columns >> i & 1) && table->columns[i].value != NO_COLUMN)
            values |= COLUMN_BIT(table->columns[i].value);
    }
    return values;
}

const char *public_column_type(const struct public_column *column)
{
    enum derivation derivation = column->derivation;

    if (derivation == AS_NAME || derivation == AS_DATE || derivation == AS_GAP_CAUSE ||
        derivation >= AS_ARG_KEY)
        return "TEXT";
    return derivation == AS_ARG_NUMBER ? "NUMERIC" : derivation == AS_REAL ? "REAL" : "INTEGER";
}

static struct cell arg_cell(enum derivation derivation, struct report *report, size_t source,
                            int64_t place, struct buffer *scratch)
{
    int64_t arg_set = arg_set_id(source, (int64_t)((uint64_t)place >> ARG_SET_ID_BITS));
    struct slice rest = slice_from(report_args(report, arg_set), (uint32_t)place);
    struct arg arg;

    if (!arg_next(&rest, &arg) || (derivation == AS_ARG_TEXT && arg.type != ARG_TEXT))
        return cell_text(NULL);
    if (derivation == AS_ARG_NUMBER)
        return cell_if(arg.type != ARG_TEXT, cell_of_arg(&arg));
    buffer_add_text(scratch, derivation == AS_ARG_KEY ? arg.key.bytes : arg.text.bytes);
    return cell_text(buffer_text(scratch));
}

struct cell public_column_cell(const struct public_column *column, struct report *report,
                               size_t source, int64_t value, struct buffer *scratch)
{
    uint32_t id = (uint32_t)value;

    scratch->size = 0;
    switch (column->derivation) {
    case AS_SOURCE:
        return cell_integer((int64_t)source);
    case AS_INTEGER:
        return cell_integer(value);
    case AS_ID:
        return cell_if(value != 0, cell_integer(value));
    case AS_REAL:
        return cell_if(value != VALUE_NULL, cell_real(value_to_real(value)));
    case AS_NAME:
        return cell_text(report_text(report, id));
    case AS_DATE:
        buffer_add_text(scratch, text_utc(value).text);
        return cell_if(value != VALUE_NULL, cell_text(buffer_text(scratch)));
    case AS_GAP_CAUSE:
        return cell_text(gap_cause_name(value == GAP_OVERWRITTEN ? GAP_OVERWRITTEN : GAP_NO_SPACE));
    case AS_THREAD_PID:
        return cell_integer(report_process(report, report_thread(report, id)->process)->pid);
    case AS_THREAD_TID:
        return cell_integer(report_thread(report, id)->tid);
    case AS_THREAD_PROCESS:
        return cell_positive(report_thread(report, id)->process);
    case AS_PROCESS_PID:
        return cell_integer(report_process(report, id)->pid);
    case AS_ARG_NUMBER:
    case AS_ARG_KEY:
    case AS_ARG_TEXT:
        return arg_cell(column->derivation, report, source, value, scratch);
    case AS_STACK_FUNCTION:
        return cell_text(report_text(report, report_stack_frame(report, id)->function));
    case AS_STACK_MODULE:
        return cell_text(report_text(report, report_stack_frame(report, id)->module));
    default:
        report_stack_text(report, id, scratch);
        return cell_if(id != 0, cell_text(buffer_text(scratch)));
    }
}
