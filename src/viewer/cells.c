#include <math.h>

#include "base/group_by.h"
#include "base/text.h"
#include "query/function_name.h"
#include "report/read/args.h"
#include "report/read/stacks.h"
#include "viewer/description.h"
#include "viewer/json.h"

/* Caps the JSON of arguments, so that an exported page stays small enough to mail. */
enum { MOST_ARG_BYTES = 16 << 20, LEFT_OUT_SET = -1 };

struct cells_writer {
    struct buffer *out;
    const struct lanes *lanes;
    bool wants_details, failed;
    /* Names, calls and sets of arguments are numbered from 1, as they are met. */
    GROUPS(uint32_t) names;
    struct map call_numbers, set_numbers;
    uint32_t *call_of_stack;
    ARRAY(uint32_t) path;
    struct buffer calls, sets;
    bool leaves_out_sets;
};

/* Each number is followed by a comma. end_list removes the last comma. */
static void add_numbers(struct buffer *out, const int64_t *numbers, size_t count)
{
    char *start = buffer_reserve(out, count * (MAX_INTEGER_BYTES + 1)), *end = start;

    for (size_t i = 0; start && i < count; i++) {
        end = text_put_integer(end, numbers[i]);
        *end++ = ',';
    }
    out->size += (size_t)(end - start);
}

static void end_list(struct buffer *out)
{
    out->size -= out->size > 0 && out->bytes[out->size - 1] == ',';
    buffer_add_text(out, "]");
}

static uint32_t number_name(struct cells_writer *writer, uint32_t name)
{
    const uint32_t *entry = name ? GROUP_OF(&writer->names, name, 0, name) : NULL;

    writer->failed |= name && !entry;
    return entry ? (uint32_t)GROUP_NUMBER(&writer->names, entry) : 0;
}

/* Numbers each distinct (caller, function, module). Frames that differ only in line share one. */
static uint32_t number_call(struct cells_writer *writer, uint32_t caller, const struct frame *frame)
{
    uint64_t content = (uint64_t)frame->function << 32 | frame->module;
    uint32_t number = (uint32_t)map_get(&writer->call_numbers, caller, content);

    if (!number) {
        int64_t function = number_name(writer, frame->function);
        int64_t call[] = {caller, function, number_name(writer, frame->module)};

        number = (uint32_t)writer->call_numbers.count + 1;
        writer->failed |= !map_put(&writer->call_numbers, caller, content, number);
        add_numbers(&writer->calls, call, COUNT_OF(call));
    }
    return number;
}

static uint32_t number_stack(struct cells_writer *writer, uint32_t stack)
{
    struct report *report = writer->lanes->report;
    uint32_t call = 0;

    if (!writer->call_of_stack)
        writer->call_of_stack = calloc((size_t)report_stack_count(report) + 1, sizeof call);
    writer->failed |= !writer->call_of_stack;
    if (!writer->call_of_stack)
        return 0;
    for (; stack && !(call = writer->call_of_stack[stack]);
         stack = report_stack_parent(report, stack))
        writer->failed |= !ARRAY_PUSH(&writer->path, stack);
    while (writer->path.count > 0) {
        stack = writer->path.items[--writer->path.count];
        call = number_call(writer, call, report_stack_frame(report, stack));
        writer->call_of_stack[stack] = call;
    }
    return call;
}

static int64_t number_set(struct cells_writer *writer, int64_t arg_set)
{
    int64_t number = arg_set ? (int64_t)map_get(&writer->set_numbers, (uint64_t)arg_set, 0) : 0;
    struct buffer *out = &writer->sets;
    struct arg arg;

    if (!arg_set || number)
        return number;
    writer->leaves_out_sets |= out->size > MOST_ARG_BYTES;
    if (writer->leaves_out_sets)
        return LEFT_OUT_SET;
    number = (int64_t)writer->set_numbers.count + 1;
    writer->failed |= !map_put(&writer->set_numbers, (uint64_t)arg_set, 0, (uint64_t)number);
    buffer_add_text(out, "[");
    for (struct slice rest = report_args(writer->lanes->report, arg_set); arg_next(&rest, &arg);) {
        buffer_add_text(out, "[");
        json_add(out, NULL, cell_text(arg.key.bytes));
        json_add(out, NULL, cell_of_arg(&arg));
        buffer_add_text(out, "],");
    }
    end_list(out);
    buffer_add_text(out, ",");
    return number;
}

/* Adds "arg_sets", with each cell's number from number_set, unless no cell has arguments. */
static void add_set_numbers(struct cells_writer *writer, const struct lane *lane,
                            const struct zoom_cells *cells)
{
    size_t count = cells->are_readings ? 0 : cells->all.count;

    while (count > 0 && cells->all.items[count - 1].lead_arg_set <= 0)
        count--;
    if (count == 0)
        return;
    buffer_add_text(writer->out, ",\"arg_sets\":[");
    for (size_t i = 0; i < count; i++) {
        int64_t number =
            number_set(writer, arg_set_id(lane->source, cells->all.items[i].lead_arg_set));

        add_numbers(writer->out, &number, 1);
    }
    end_list(writer->out);
}

static void add_sets(struct cells_writer *writer)
{
    if (writer->leaves_out_sets)
        report_warn(writer->lanes->report,
                    "the page holds at most %s of arguments, so some events lack theirs; "
                    "`kymoprof view` or an export with --from and --to shows each",
                    text_bytes(MOST_ARG_BYTES).text);
    buffer_add_text(writer->out, ",\"args\":[");
    buffer_add(writer->out, buffer_text(&writer->sets), writer->sets.size);
    end_list(writer->out);
}

static int64_t lead_of(struct cells_writer *writer, const struct lane *lane, int64_t stored)
{
    int64_t value = zoom_tree_translate(lane->tree, lane->kind->value, stored);
    enum column_type type = schema_of(lane->kind->table)->columns[lane->kind->value].type;

    if (type == TYPE_STRING)
        return number_name(writer, (uint32_t)value);
    return type == TYPE_STACK ? number_stack(writer, (uint32_t)value) : value;
}

static void add_reading(struct buffer *out, double value)
{
    bool is_whole = fabs(value) < 1e15 && value == floor(value);

    json_add_cell(out, NULL, is_whole ? cell_integer((int64_t)value) : cell_real(value),
                  STYLE_MEASURE);
    buffer_add(out, ",", 1);
}

/* Delta-encodes a cell. For a cell with a single event, most numbers are then 0. */
static void add_cell(struct cells_writer *writer, const struct lane *lane,
                     const struct zoom_cell *cell, int64_t previous_start_ns)
{
    bool is_reading = zoom_kind_has_readings(lane->kind);
    int64_t numbers[] = {
        value_subtract(cell->start_ns, previous_start_ns),
        value_subtract(cell->end_ns, cell->start_ns),
        cell->count,
        value_subtract(cell->total_ns, cell->lead_duration_ns),
        value_subtract(cell->lead_start_ns, cell->start_ns),
        value_subtract(value_subtract(cell->end_ns, cell->lead_start_ns), cell->lead_duration_ns),
        lead_of(writer, lane, cell->lead_value),
    };
    size_t count = is_reading ? 3 : COUNT_OF(numbers) - (numbers[6] == VALUE_NULL);

    add_numbers(writer->out, numbers, count);
    if (is_reading) {
        add_reading(writer->out, cell->low);
        add_reading(writer->out, cell->high);
        add_reading(writer->out, 0);
        add_reading(writer->out,
                    cell->lead_value == VALUE_NULL ? NAN : value_to_real(cell->lead_value));
    } else if (count < COUNT_OF(numbers)) {
        buffer_add_text(writer->out, "null,");
    }
}

static void add_lane(void *context, size_t number, const struct zoom_cells *cells, int shift)
{
    struct cells_writer *writer = context;
    const struct lane *lane = &writer->lanes->all.items[number];
    const struct zoom_cell *items = cells->all.items;
    int64_t previous_start_ns = 0;
    struct buffer *out = writer->out;

    buffer_printf(out, "{\"lane\":%zu,\"bucket_ns\":%llu,\"cells\":[", number, 1ull << shift);
    for (size_t i = 0; i < cells->all.count; i++) {
        struct zoom_cell cell = lane_place(lane, items[i]);

        add_cell(writer, lane, &cell, previous_start_ns);
        previous_start_ns = cell.start_ns;
    }
    end_list(out);
    if (writer->wants_details && lane->kind->correlation != NO_COLUMN) {
        buffer_add_text(out, ",\"correlations\":[");
        for (size_t i = 0; i < cells->all.count; i++)
            json_add(out, NULL, cell_integer(items[i].lead_correlation));
        end_list(out);
    }
    if (writer->wants_details)
        add_set_numbers(writer, lane, cells);
    buffer_add_text(out, "},");
}

static void add_names(struct cells_writer *writer)
{
    struct report *report = writer->lanes->report;

    buffer_add_text(writer->out, ",\"names\":[");
    for (size_t i = 0; i < writer->names.count; i++) {
        uint32_t name = function_name_demangled(report, writer->names.items[i]);

        json_add(writer->out, NULL, cell_text(report_text(report, name)));
    }
    end_list(writer->out);
}

bool json_add_cells(struct buffer *out, const struct lanes *lanes, struct lanes_view *view,
                    struct error *err)
{
    struct cells_writer writer = {out, lanes, view->wants_details};

    view->take = add_lane;
    view->context = &writer;
    buffer_add_text(out, "{\"lanes\":[");

    bool ok = lanes_view(lanes, view, err);

    view->context = NULL;
    end_list(out);
    buffer_printf(out, ",\"is_coarser\":%s,\"calls\":[", view->is_coarser ? "true" : "false");
    buffer_add(out, buffer_text(&writer.calls), writer.calls.size);
    end_list(out);
    add_names(&writer);
    if (view->wants_details)
        add_sets(&writer);
    json_add_warnings(out, lanes->report, 0);
    buffer_add_text(out, "}");
    out->failed |= writer.failed || writer.calls.failed || writer.sets.failed;
    map_free(&writer.set_numbers);
    buffer_free(&writer.sets);
    free(writer.call_of_stack);
    map_free(&writer.call_numbers);
    GROUPS_FREE(&writer.names);
    free(writer.path.items);
    buffer_free(&writer.calls);
    return ok;
}
