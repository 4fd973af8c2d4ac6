#include "export/event_description.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/array.h"
#include "report/read/args.h"

#define CARRIED_PREFIX "args."

void description_begin(struct description *description, const char *category, const char *name)
{
    description->category = category;
    description->name = name ? name : "";
    description->argument_count = description->next_argument = 0;
    description->carried = slice_of(NULL);
}

static struct argument *add(struct description *description, const char *name, struct cell value)
{
    struct argument *argument = &description->arguments[description->argument_count++];

    argument->name = name;
    argument->is_carried = false;
    argument->value = value;
    argument->list_size = 0;
    return argument;
}

void description_add_integer(struct description *description, const char *name, int64_t value)
{
    add(description, name, cell_integer(value));
}

void description_add_text(struct description *description, const char *name, const char *text)
{
    add(description, name, cell_text(text));
}

void description_add_columns(struct description *description, struct report *report,
                             enum table table, const int64_t *row, uint32_t skipped)
{
    const struct column_schema *columns = schema_of(table)->columns;

    for (uint32_t left = schema_column_bits(table) & ~skipped; left; left &= left - 1) {
        const struct column_schema *column = &columns[__builtin_ctz(left)];
        int64_t value = row[__builtin_ctz(left)];

        if (column->type == TYPE_ARG_SET)
            description->carried = report_args(report, value);
        else if (column->type == TYPE_STRING)
            description_add_text(description, column->name, report_text(report, (uint32_t)value));
        else if (column->type == TYPE_REAL)
            add(description, column->name,
                cell_if(value != VALUE_NULL, cell_real(value_to_real(value))));
        else if (!column_type_is_id(column->type))
            description_add_integer(description, column->name, value);
    }
}

/* A row that is being described. Reading a column marks it as shown. */
struct span_row {
    struct description *description;
    struct report *report;
    const int64_t *values;
    uint32_t shown;
};

static int64_t take(struct span_row *row, int column)
{
    row->shown |= COLUMN_BIT(column);
    return row->values[column];
}

static const char *take_text(struct span_row *row, int column)
{
    return report_text(row->report, (uint32_t)take(row, column));
}

static int64_t take_size(struct span_row *row, int column)
{
    int64_t size = take(row, column);

    return size < 0 ? VALUE_NULL : size;
}

static void add_flag(struct span_row *row, const char *name, bool is_set)
{
    description_add_integer(row->description, name, is_set ? 1 : VALUE_NULL);
}

static void add_dimensions(struct span_row *row, const char *name, const int *columns)
{
    struct argument *argument = add(row->description, name, cell_text(NULL));

    for (int axis = 0; axis < AXIS_COUNT; axis++) {
        argument->list[axis] = take(row, columns[axis]);
        argument->list_size += argument->list_size == axis && argument->list[axis] >= 0;
    }
}

static void add_launch(struct span_row *row, int correlation, int duration)
{
    description_add_integer(row->description, "correlation", take(row, correlation));
    add_flag(row, "unfinished", take(row, duration) < 0);
}

_Static_assert(KERNEL_STREAM == (int)TRANSFER_STREAM, "both begin with the same columns");

static void add_stream(struct span_row *row, int32_t host_pid)
{
    description_add_integer(row->description, "host pid", host_pid);
    description_add_integer(row->description, "device", take(row, KERNEL_DEVICE));
    description_add_integer(row->description, "stream", take(row, KERNEL_STREAM));
}

static void describe_kernel(struct span_row *row, int32_t host_pid)
{
    struct description *description = row->description;
    int64_t shared = take_size(row, KERNEL_STATIC_SHARED),
            dynamic = take_size(row, KERNEL_DYNAMIC_SHARED);

    description_begin(description, "kernel", take_text(row, KERNEL_NAME));
    add_launch(row, KERNEL_CORRELATION, KERNEL_DURATION);
    add_stream(row, host_pid);
    add_dimensions(row, "grid", grid_columns);
    add_dimensions(row, "block", block_columns);
    description_add_integer(description, "registers per thread", take_size(row, KERNEL_REGISTERS));
    description_add_integer(description, "shared memory",
                            shared == VALUE_NULL ? VALUE_NULL : value_add(shared, MAX(dynamic, 0)));
    description_add_integer(description, "dynamic shared memory", dynamic);
    description_add_integer(description, "graph node id", take(row, KERNEL_GRAPH_NODE));
}

static void describe_transfer(struct span_row *row, int32_t host_pid)
{
    static const char *const names[][2] = {
        {"h2d", "Memcpy HtoD"}, {"d2h", "Memcpy DtoH"}, {"d2d", "Memcpy DtoD"},
        {"h2h", "Memcpy HtoH"}, {"p2p", "Memcpy PtoP"}, {"set", "Memset"},
    };
    const char *kind = take_text(row, TRANSFER_KIND), *name = "Memcpy";

    for (size_t i = 0; kind && i < COUNT_OF(names); i++)
        name = strcmp(kind, names[i][0]) == 0 ? names[i][1] : name;
    description_begin(row->description, strcmp(name, "Memset") == 0 ? "gpu_memset" : "gpu_memcpy",
                      name);
    add_launch(row, TRANSFER_CORRELATION, TRANSFER_DURATION);
    add_stream(row, host_pid);
    description_add_text(row->description, "host memory", take_text(row, TRANSFER_HOST_MEMORY));
}

static void describe_call(struct span_row *row)
{
    const char *api = take_text(row, CALL_API);
    bool is_cuda = api && (strcmp(api, "cuda_runtime") == 0 || strcmp(api, "cuda_driver") == 0);

    description_begin(row->description, is_cuda ? api : "api_call", take_text(row, CALL_NAME));
    add_launch(row, CALL_CORRELATION, CALL_DURATION);
    description_add_text(row->description, "api", is_cuda ? NULL : api);
}

static void describe_iteration(struct span_row *row)
{
    struct description *description = row->description;

    snprintf(description->name_text, sizeof description->name_text, "#%" PRId64,
             row->values[ITERATION_NUMBER]);
    description_begin(description, "kymoprof.iteration", description->name_text);
    description_add_integer(description, "duration_ns", take_size(row, ITERATION_DURATION));
}

/* Omits the depth, and the styles "push" and "mark": the exported event already implies them. */
static void describe_range(struct span_row *row)
{
    const char *style = take_text(row, RANGE_STYLE);
    bool is_named = style && (strcmp(style, "summary") == 0 || strcmp(style, "start") == 0);

    row->shown |= COLUMN_BIT(RANGE_DEPTH);
    description_begin(row->description, "range", take_text(row, RANGE_NAME));
    description_add_text(row->description, "style", is_named ? style : NULL);
}

void description_of_span(struct description *description, struct report *report, enum table table,
                         const int64_t *row, int32_t host_pid)
{
    const struct table_schema *schema = schema_of(table);
    struct span_row span = {description, report, row,
                            COLUMN_BIT(schema->start) | COLUMN_BIT(schema->duration)};

    if (table == TABLE_KERNELS)
        describe_kernel(&span, host_pid);
    else if (table == TABLE_TRANSFERS)
        describe_transfer(&span, host_pid);
    else if (table == TABLE_CALLS)
        describe_call(&span);
    else if (table == TABLE_ITERATIONS)
        describe_iteration(&span);
    else
        describe_range(&span);
    add_flag(&span, "untimed", row[schema->start] == VALUE_NULL);
    description_add_columns(description, report, table, row, span.shown);
}

static bool needs_prefix(const struct description *description, struct slice key)
{
    for (size_t i = 0; i < description->argument_count; i++) {
        const char *name = description->arguments[i].name;

        if (name[0] == key.bytes[0] && strcmp(name, key.bytes) == 0)
            return true;
    }
    return slice_starts_with(key, CARRIED_PREFIX);
}

bool description_next(struct description *description, struct argument *argument,
                      struct buffer *scratch)
{
    struct arg arg;

    while (description->next_argument < description->argument_count) {
        const struct argument *next = &description->arguments[description->next_argument++];

        if (next->value.type != CELL_NULL || next->list_size > 0) {
            *argument = *next;
            return true;
        }
    }
    if (!arg_next(&description->carried, &arg))
        return false;
    *argument = (struct argument){arg.key.bytes, true, cell_of_arg(&arg)};
    if (needs_prefix(description, arg.key)) {
        scratch->size = 0;
        buffer_add_text(scratch, CARRIED_PREFIX);
        buffer_add_text(scratch, arg.key.bytes);
        argument->name = buffer_text(scratch);
    }
    return true;
}
