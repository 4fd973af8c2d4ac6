#include "viewer/cells.h"

#include "analysis/function_name.h"
#include "base/text.h"
#include "report/stacks.h"
#include "viewer/table.h"

struct cells_writer {
    struct buffer *out;
    const struct lanes *lanes;
    bool wants_correlations, has_lanes, failed;
    /* Names and calls are numbered from 1, as they are met. */
    struct map name_numbers, call_of_stack, call_numbers;
    ARRAY(uint32_t) names, path;
    struct buffer calls;
};

static uint64_t number_name(struct cells_writer *writer, uint32_t name)
{
    uint64_t number = name ? map_get(&writer->name_numbers, name, 0) : 0;

    if (name && !number) {
        number = writer->names.count + 1;
        writer->failed |=
            !ARRAY_PUSH(&writer->names, name) || !map_put(&writer->name_numbers, name, 0, number);
    }
    return number;
}

/* Stacks that differ only in their lines are one call, so that the page can join them. */
static uint64_t number_call(struct cells_writer *writer, uint64_t caller, const struct frame *frame)
{
    uint64_t content = (uint64_t)frame->function << 32 | frame->module;
    uint64_t number = map_get(&writer->call_numbers, caller, content);

    if (!number) {
        uint64_t function = number_name(writer, frame->function);
        uint64_t module = number_name(writer, frame->module);

        number = writer->call_numbers.count + 1;
        writer->failed |= !map_put(&writer->call_numbers, caller, content, number);
        buffer_printf(&writer->calls, "%s%u,%u,%u", number > 1 ? "," : "", (unsigned)caller,
                      (unsigned)function, (unsigned)module);
    }
    return number;
}

static uint64_t number_stack(struct cells_writer *writer, uint32_t stack)
{
    const struct report *report = writer->lanes->report;
    uint64_t call = 0;

    for (; stack && !(call = map_get(&writer->call_of_stack, stack, 0));
         stack = report_stack_parent(report, stack))
        writer->failed |= !ARRAY_PUSH(&writer->path, stack);
    while (writer->path.count > 0) {
        stack = writer->path.items[--writer->path.count];
        call = number_call(writer, call, report_stack_frame(report, stack));
        writer->failed |= !map_put(&writer->call_of_stack, stack, 0, call);
    }
    return call;
}

static struct cell lead_of(struct cells_writer *writer, const struct lane *lane, int64_t stored)
{
    int64_t value = zoom_tree_translate(lane->tree, lane->kind->value, stored);

    switch (schema_of(lane->kind->table)->columns[lane->kind->value].type) {
    case TYPE_STRING:
        return cell_integer((int64_t)number_name(writer, (uint32_t)value));
    case TYPE_STACK:
        return cell_integer((int64_t)number_stack(writer, (uint32_t)value));
    case TYPE_REAL:
        return cell_if(value != VALUE_NULL, cell_real(value_to_real(value)));
    default:
        return cell_integer(value);
    }
}

static void add_number(struct buffer *out, int64_t value)
{
    text_add_integer(out, value);
    buffer_add(out, ",", 1);
}

/* Differences keep the text short: a lone event is its gap, its duration, and zeros. */
static void add_cell(struct buffer *out, const struct zoom_cell *cell, int64_t previous_start_ns,
                     bool is_reading)
{
    add_number(out, value_subtract(cell->start_ns, previous_start_ns));
    add_number(out, value_subtract(cell->end_ns, cell->start_ns));
    add_number(out, cell->count);
    if (is_reading) {
        json_add_cell(out, cell_real(cell->low), STYLE_MEASURE);
        buffer_add(out, ",", 1);
        json_add_cell(out, cell_real(cell->high), STYLE_MEASURE);
        buffer_add_text(out, ",0,");
        return;
    }
    add_number(out, value_subtract(cell->total_ns, cell->lead_duration_ns));
    add_number(out, value_subtract(cell->lead_start_ns, cell->start_ns));
    add_number(out, value_subtract(value_subtract(cell->end_ns, cell->lead_start_ns),
                                   cell->lead_duration_ns));
}

static void add_lane(void *context, size_t number, struct zoom_cells *cells, int shift)
{
    struct cells_writer *writer = context;
    const struct lane *lane = &writer->lanes->all.items[number];
    const struct zoom_cell *items = cells->all.items;
    int64_t origin_ns = value_subtract(0, zoom_tree_time_shift_ns(lane->tree));
    struct buffer *out = writer->out;

    buffer_printf(out, "%s{\"lane\":%zu,\"bucket_ns\":%llu,\"cells\":[", writer->has_lanes ? "," : "",
                  number, 1ull << shift);
    writer->has_lanes = true;
    for (size_t i = 0; i < cells->all.count; i++) {
        buffer_add_text(out, i > 0 ? "," : "");
        add_cell(out, &items[i], i > 0 ? items[i - 1].start_ns : origin_ns, cells->are_readings);
        json_add_cell(out, lead_of(writer, lane, items[i].lead_value), STYLE_MEASURE);
    }
    if (writer->wants_correlations && lane->kind->correlation != NO_COLUMN) {
        buffer_add_text(out, "],\"correlations\":[");
        for (size_t i = 0; i < cells->all.count; i++) {
            buffer_add_text(out, i > 0 ? "," : "");
            json_add_cell(out, cell_integer(items[i].lead_correlation), STYLE_PLAIN);
        }
    }
    buffer_add_text(out, "]}");
}

static void add_names(struct cells_writer *writer)
{
    struct report *report = writer->lanes->report;

    buffer_add_text(writer->out, "\"names\":[");
    for (size_t i = 0; i < writer->names.count; i++) {
        uint32_t name = function_name_demangled(report, writer->names.items[i]);

        buffer_add_text(writer->out, i > 0 ? "," : "");
        json_add_cell(writer->out, cell_text(report_text(report, name)), STYLE_PLAIN);
    }
    buffer_add_text(writer->out, "]");
}

bool json_add_cells(struct buffer *out, const struct lanes *lanes, struct lanes_view *view,
                    struct error *err)
{
    struct cells_writer writer = {out, lanes, view->wants_correlations};

    view->take = add_lane;
    view->context = &writer;
    buffer_add_text(out, "{\"lanes\":[");

    bool ok = lanes_view(lanes, view, err);

    view->context = NULL;
    buffer_printf(out, "],\"is_coarser\":%s,\"calls\":[%s],", view->is_coarser ? "true" : "false",
                  buffer_text(&writer.calls));
    add_names(&writer);
    buffer_add_text(out, ",");
    json_add_warnings(out, lanes->report, 0);
    buffer_add_text(out, "}");
    out->failed |= writer.failed || writer.calls.failed;
    map_free(&writer.name_numbers);
    map_free(&writer.call_of_stack);
    map_free(&writer.call_numbers);
    free(writer.names.items);
    free(writer.path.items);
    buffer_free(&writer.calls);
    return ok;
}
