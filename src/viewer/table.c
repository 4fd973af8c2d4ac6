#include "viewer/table.h"

#include <inttypes.h>

#include "analysis/common/row_identity.h"
#include "analysis/summaries.h"

static void add_if_known(struct buffer *out, const char *name, struct cell cell)
{
    if (cell.type != CELL_NULL)
        json_add(out, name, cell);
}

static void begin(struct row_sink *sink, const struct column *columns, size_t count)
{
    static const char *const style_names[] = {
        [STYLE_PLAIN] = "plain",       [STYLE_COUNT] = "count",     [STYLE_MEASURE] = "measure",
        [STYLE_DURATION] = "duration", [STYLE_INSTANT] = "instant", [STYLE_PERCENT] = "percent",
        [STYLE_BYTES] = "bytes",       [STYLE_NAME] = "name",       [STYLE_FUNCTION] = "function",
        [STYLE_PATH] = "path",         [STYLE_PROSE] = "prose",     [STYLE_DEPTH] = "depth",
        [STYLE_DRAWING] = "plain",
    };
    struct json_table *table = (struct json_table *)sink;

    table->has_begun = true;
    buffer_add_text(table->out, "{\"columns\":[");
    for (size_t i = 0; i < count; i++) {
        table->out->failed |= !ARRAY_PUSH(&table->styles, columns[i].style);
        json_begin(table->out, NULL, "{");
        json_add(table->out, "name", cell_text(columns[i].name));
        json_add(table->out, "style", cell_text(style_names[columns[i].style]));
        add_if_known(table->out, "section", cell_text(columns[i].section));
        buffer_add_text(table->out, "}");
    }
    buffer_add_text(table->out, "],\"rows\":[");
}

static bool is_full(const struct json_table *table)
{
    return table->has_more || table->row_count == table->limit ||
           table->out->size - table->start > MAX_TABLE_BYTES;
}

static void identify(struct row_sink *sink, const struct identity *identity)
{
    struct json_table *table = (struct json_table *)sink;
    struct buffer *out = &table->identities;

    if (is_full(table))
        return;
    while (table->identity_count++ < table->row_count)
        json_begin(out, NULL, "null");
    json_begin(out, NULL, "{");
    add_if_known(out, "table", cell_text(identity->table));
    add_if_known(out, "source", identity->source);
    add_if_known(out, "process", cell_if(identity->process != 0, cell_integer(identity->process)));
    add_if_known(out, "device", identity->device);
    add_if_known(out, "stream", identity->stream);
    add_if_known(out, "model", identity->model);
    add_if_known(out, "duration_ns", identity->duration_ns);
    add_if_known(out, "shape", identity->shape);
    buffer_add_text(out, "}");
}

static void add_row(struct row_sink *sink, const struct cell *cells)
{
    struct json_table *table = (struct json_table *)sink;

    table->has_more = is_full(table);
    if (table->has_more)
        return;
    table->row_count++;
    json_begin(table->out, NULL, "[");
    for (size_t i = 0; i < table->styles.count; i++)
        json_add_cell(table->out, NULL, cells[i], table->styles.items[i]);
    buffer_add_text(table->out, "]");
}

struct json_table json_table_begin(struct buffer *out, size_t limit)
{
    return (struct json_table){{begin, add_row, identify}, out, limit, out->size};
}

static void add_defects(struct buffer *out, struct buffer *lines)
{
    json_begin(out, "defects", "[");
    for (char *line = (char *)buffer_text(lines), *end; (end = strchr(line, '\n'));
         line = end + 1) {
        *end = '\0';
        json_add(out, NULL, cell_text(line));
    }
    buffer_add_text(out, "]");
}

void json_table_end(struct json_table *table, const struct report *report, size_t first_warning)
{
    if (!table->has_begun)
        begin(&table->sink, NULL, 0);
    buffer_printf(table->out, "],\"has_more\":%s,", table->has_more ? "true" : "false");
    if (table->identities.size > 0)
        buffer_printf(table->out, "\"identities\":[%s],", buffer_text(&table->identities));
    table->out->failed |= table->identities.failed;
    buffer_free(&table->identities);
    if (table->profile)
        buffer_printf(table->out, "\"total\":%" PRId64 ",", table->profile->total.amount);
    if (table->profile && table->profile->kind.name) {
        json_add(table->out, "kind", cell_text(report_text(report, table->profile->kind.name)));
        json_add(table->out, "unit", cell_text(sample_kind_unit(&table->profile->kind, report)));
    }
    if (table->why_empty && *table->why_empty)
        json_add(table->out, "why_empty", cell_text(table->why_empty));
    if (table->defects.size > 0)
        add_defects(table->out, &table->defects);
    table->out->failed |= table->defects.failed;
    buffer_free(&table->defects);
    json_add_warnings(table->out, report, first_warning);
    buffer_add_text(table->out, "}");
    free(table->styles.items);
}

bool json_add_summary(struct buffer *out, const struct summary *summary,
                      struct summary_request request, struct error *err)
{
    struct json_table table = json_table_begin(out, request.limit);
    size_t first_warning = report_warning_count(request.report);
    struct error why_empty = {""};
    struct summary shown = *summary;

    table.why_empty = why_empty.message;
    request.why_empty = &why_empty;
    table.profile = summary->grouping ? request.profile : NULL;
    request.sink = &table.sink;
    request.for_people = request.brief;
    request.is_interactive = true;
    if (request.brief && summary == &heat_map_summary)
        shown.write = write_heat_map_grid;
    request.limit++; /* an extra row shows whether a tree was cut short */

    bool ok =
        filter_check(&request.filter, request.report, err) && summary_write(&shown, &request, err);

    json_table_end(&table, request.report, first_warning);
    return ok;
}
