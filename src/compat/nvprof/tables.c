#include "compat/nvprof/tables.h"

#include <inttypes.h>
#include <math.h>

#include "compat/common/gpu_queries.h"
#include "compat/common/vendor_table.h"

#define SHORT_OPERATION OPERATION("HtoD", "DtoH", "DtoD", "HtoH", "PtoP")
#define TEXT_OF(value) #value
#define NUMBER_TEXT(value) TEXT_OF(value)
#define IS_OF_GPU "device < " NUMBER_TEXT(FIRST_HOST_DEVICE) " AND value IS NOT NULL"

/* clang-format off */

/*
 * A row shows two counters, such as power and its limit. The second counter is stored only when it
 * changes. So the readings are split into `stretches` at those changes, and each reading is shown
 * with the second counter's value at the start of its stretch.
 */
#define READINGS                                                                                   \
    "WITH roles (counter, label, is_second, scale) AS (VALUES"                                     \
    " ('power', '[Power/Limit (mW)]', 0, 1000), ('power_limit', '[Power/Limit (mW)]', 1, 1000),"   \
    " ('sm_clock', '[SM/Memory Clock (MHz)]', 0, 1),"                                              \
    " ('memory_clock', '[SM/Memory Clock (MHz)]', 1, 1),"                                          \
    " ('temperature', '[Temperature (C)]', 0, 1), ('fan', '[Fan speed (%)]', 0, 1)),"              \
    " stretches AS (SELECT source, device, time_ns, label, is_second,"                             \
    " CAST(round(value * scale) AS INTEGER) AS amount, sum(is_second)"                             \
    " OVER (PARTITION BY source, device, label ORDER BY time_ns) AS stretch"                       \
    " FROM counters JOIN roles ON name = counter WHERE " IS_OF_GPU "),"                            \
    " readings AS (SELECT *, max(CASE WHEN is_second THEN amount END)"                             \
    " OVER (PARTITION BY source, device, label, stretch) AS second FROM stretches) "
#define READING_ROWS                                                                               \
    " UNION ALL SELECT source, device, time_ns, label, amount || coalesce('/' || second, ''),"     \
    " NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL"    \
    " FROM readings WHERE NOT is_second"
#define SHAPES                                                                                     \
    "'(' || grid_x || ' ' || grid_y || ' ' || grid_z || ')' AS grid,"                              \
    " '(' || block_x || ' ' || block_y || ' ' || block_z || ')' AS block, "

static const char trace_query[] = GPU_TRACE(SHAPES, GPU_WORK(SHORT_OPERATION));
static const char system_trace_query[] =
    READINGS GPU_TRACE(SHAPES, GPU_WORK(SHORT_OPERATION) READING_ROWS);

#define SPAN {"Start", "start_ns", FIELD_TIME}, {"Duration", "duration_ns", FIELD_TIME}
#define PLACE                                                                                      \
    {"Size", "bytes", FIELD_SIZE}, {"Throughput", "rate", FIELD_RATE}, {"SrcMemType", "read"},     \
    {"DstMemType", "written"}, {"Device", "device_label"}, {"Context"}, {"Stream", "stream"},      \
    {"System", "note"}, {"Name", "name", FIELD_FUNCTION}

static const struct field trace_text_fields[] = {
    SPAN, {"Grid Size", "grid"}, {"Block Size", "block"}, {"Regs*", "registers_per_thread"},
    {"SSMem*", "static_shared_bytes", FIELD_SIZE}, {"DSMem*", "dynamic_shared_bytes", FIELD_SIZE},
    PLACE, {0}};
static const struct field trace_csv_fields[] = {
    SPAN, {"Grid X", "grid_x"}, {"Grid Y", "grid_y"}, {"Grid Z", "grid_z"},
    {"Block X", "block_x"}, {"Block Y", "block_y"}, {"Block Z", "block_z"},
    {"Registers Per Thread", "registers_per_thread"},
    {"Static SMem", "static_shared_bytes", FIELD_SIZE},
    {"Dynamic SMem", "dynamic_shared_bytes", FIELD_SIZE},
    PLACE, {"Correlation_ID", "correlation"}, {0}};
static const struct field call_fields[] = {SPAN, {"Name", "name"}, {0}};
static const struct field summary_fields[] = {
    {"Type", "type", FIELD_SECTION}, {"Time(%)", "share_percent", FIELD_PERCENT},
    {"Time", "total", FIELD_TIME}, {"Calls", "count"}, {"Avg", "mean", FIELD_TIME},
    {"Min", "min", FIELD_TIME}, {"Max", "max", FIELD_TIME}, {"Name", "name", FIELD_FUNCTION}, {0}};
static const struct field system_fields[] = {
    {"Device", "device_label"}, {"Name", "label"}, {"Count", "count"}, {"Avg", "mean"},
    {"Min", "min"}, {"Max", "max"}, {0}};
static const struct field metric_fields[] = {
    {"Device", "device_label"}, {"Kernel", "kernel", FIELD_FUNCTION}, {"Invocations", "count"},
    {"Metric Name", "metric"}, {"Metric Description", "description"},
    {"Min", "min"}, {"Max", "max"}, {"Avg", "mean"}, {0}};

#define FIGURES                                                                                    \
    DEVICE_LABEL " AS device_label, count(*) AS count, round(avg(amount), 6) AS mean,"             \
    " round(min(amount), 6) AS min, round(max(amount), 6) AS max"

static const char system_query[] =
    "WITH roles (counter, label, scale) AS (VALUES ('sm_clock', 'SM Clock (MHz)', 1),"
    " ('memory_clock', 'Memory Clock (MHz)', 1), ('temperature', 'Temperature (C)', 1),"
    " ('power', 'Power (mW)', 1000), ('fan', 'Fan (%)', 1))"
    " SELECT label, " FIGURES " FROM (SELECT source, device, label, value * scale AS amount"
    " FROM counters JOIN roles ON name = counter WHERE " IS_OF_GPU ")"
    " LEFT JOIN devices USING (source, device) GROUP BY source, device, label";

/* A launch has no value for a metric unless it has all of the metric's counters. */
#define METRIC_QUERY                                                                               \
    "WITH terms (metric, description, counter, weight, parts) AS"                                  \
    " (SELECT DISTINCT * FROM (VALUES %s)), launches AS"                                           \
    " (SELECT process, correlation, metric, description, sum(value * weight) AS amount"            \
    " FROM kernel_metrics JOIN terms ON name = counter GROUP BY 1, 2, 3"                           \
    " HAVING count(value) = max(parts))"                                                           \
    " SELECT kernels.name AS kernel, metric, description, " FIGURES                                \
    " FROM kernels JOIN launches USING (process, correlation)"                                     \
    " LEFT JOIN devices USING (source, device) GROUP BY source, device, kernel, metric"
/* clang-format on */

/* Formats a value to five digits in the largest unit that fits, or as an integer in units[0]. */
static struct short_text scaled_text(double value, double step, const char *const units[4],
                                     const char *per)
{
    struct short_text result;
    size_t unit = 0;

    for (; unit < 3 && fabs(value) >= step; unit++)
        value /= step;

    int decimals = unit == 0 ? 0 : fabs(value) < 10 ? 4 : fabs(value) < 100 ? 3 : 2;

    snprintf(result.text, sizeof result.text, "%.*f%s%s", decimals, value, units[unit], per);
    return result;
}

static const char *const time_units[] = {"ns", "us", "ms", "s"};
static const char *const size_units[] = {"B", "KB", "MB", "GB"};

static struct short_text time_text(double ns)
{
    return scaled_text(ns, 1000, time_units, "");
}

static struct short_text size_text(double bytes)
{
    return scaled_text(bytes, 1024, size_units, "");
}

static struct short_text rate_text(double bytes)
{
    return scaled_text(bytes, 1024, size_units, "/s");
}

static struct short_text percent_text(double percent)
{
    struct short_text result;

    snprintf(result.text, sizeof result.text, "%.2f%%", percent);
    return result;
}

static struct vendor_style style_for(const struct nvprof_choice *choice)
{
    struct vendor_style style = {
        &text_format,
        .notations = {[FIELD_PERCENT] = {.to_text = percent_text},
                      [FIELD_TIME] = {.to_text = time_text},
                      [FIELD_SIZE] = {.to_text = size_text},
                      [FIELD_RATE] = {.to_text = rate_text}},
    };
    const char *unit = choice->time_unit ? choice->time_unit : choice->as_csv ? "us" : NULL;

    if (choice->as_csv)
        style = (struct vendor_style){
            &csv_format,
            {.quoting = QUOTE_TEXT},
            .notations = {[FIELD_PERCENT] = {"%", 1, 6},
                          [FIELD_SIZE] = {"KB", 1 << 10, 6},
                          [FIELD_RATE] = {"GB/s", 1 << 30, 6}},
        };
    for (int i = 0; unit && i < (int)COUNT_OF(time_units); i++) {
        if (strcmp(unit, time_units[i]) == 0)
            style.notations[FIELD_TIME] =
                (struct notation){time_units[i], pow(1000, i), MAX(3 * i, 6)};
    }
    style.punctuation.has_unit_row = unit;
    return style;
}

struct page {
    struct report *report;
    FILE *out;
    struct vendor_style style;
    char mark[32]; /* begins each line that is not part of a table */
    size_t row_count;
};

/* Prints three opening lines that start with "==", as scripts written for nvprof expect. */
static bool print_opening(struct page *page, struct error *err)
{
    const struct report_process *first =
        report_process(page->report, report_process_count(page->report) > 0);
    const char *command = report_text(page->report, report_source(page->report, 0)->command);
    struct buffer printable = {0};

    if (first->pid == VALUE_NULL)
        snprintf(page->mark, sizeof page->mark, "========");
    else
        snprintf(page->mark, sizeof page->mark, "==%" PRId64 "==", first->pid);
    text_add_printable(&printable, command ? command : "unknown");
    /* In CSV, a comma in this unquoted line would start a cell, which could run as a formula. */
    for (size_t i = 0; page->style.format == &csv_format && i < printable.size; i++)
        printable.bytes[i] = (char)(printable.bytes[i] == ',' ? ' ' : printable.bytes[i]);
    fprintf(page->out,
            "%s kymoprof is standing in for nvprof\n%s Profiling application: %s\n"
            "%s Profiling result:\n",
            page->mark, page->mark, buffer_text(&printable), page->mark);

    bool ok = !printable.failed || error_no_memory(err);

    buffer_free(&printable);
    return ok;
}

static bool print_table(struct page *page, const struct field *fields, const char *query,
                        struct error *err)
{
    struct vendor_table table;

    vendor_table_begin(&table, page->out, &page->style, fields);

    bool ok = vendor_table_add_query(&table, page->report, query, err);

    page->row_count += table.row_count;
    return vendor_table_end(&table, ok, err);
}

/* Prints a table whose rows name their own units, so it has no row of units. */
static bool print_result(struct page *page, const char *title, const struct field *fields,
                         const char *query, struct error *err)
{
    fprintf(page->out, "%s %s result:\n", page->mark, title);
    page->style.punctuation.has_unit_row = false;
    return print_table(page, fields, query, err);
}

static bool print_summary(struct page *page, const struct nvprof_choice *choice, struct error *err)
{
    struct vendor_table table;

    vendor_table_begin(&table, page->out, &page->style, summary_fields);

    bool ok =
        (!choice->gpu_summary ||
         vendor_table_add_distribution(
             &table, page->report, "the summary",
             "SELECT duration_ns, 'GPU activities' AS type, name FROM kernels UNION ALL"
             " SELECT duration_ns, 'GPU activities', " SHORT_OPERATION " FROM transfers",
             err)) &&
        (!choice->api_summary ||
         vendor_table_add_distribution(
             &table, page->report, "the summary",
             "SELECT duration_ns, 'API calls' AS type, name FROM calls WHERE " IS_CUDA_CALL, err));

    page->row_count += table.row_count;
    return vendor_table_end(&table, ok, err);
}

static bool print_gpu_trace(struct page *page, const struct nvprof_choice *choice,
                            struct error *err)
{
    struct field fields[COUNT_OF(trace_csv_fields)] = {0};
    size_t count = 0;

    for (const struct field *field = choice->as_csv ? trace_csv_fields : trace_text_fields;
         field->heading; field++) {
        if (choice->has_system || strcmp(field->heading, "System") != 0)
            fields[count++] = *field;
    }
    return print_table(page, fields, choice->has_system ? system_trace_query : trace_query, err);
}

static bool print_metrics(struct page *page, const char *terms, struct error *err)
{
    struct buffer query = {0};

    buffer_printf(&query, METRIC_QUERY, terms);

    bool ok = query.failed ? error_no_memory(err)
                           : print_result(page, "Metric", metric_fields, buffer_text(&query), err);

    buffer_free(&query);
    return ok;
}

bool nvprof_tables_print(struct report *report, const struct nvprof_choice *choice, FILE *out,
                         struct error *err)
{
    struct page page = {report, out, style_for(choice)};
    bool has_summary = choice->gpu_summary || choice->api_summary;
    bool ok = print_opening(&page, err);

    if (ok && has_summary)
        ok = print_summary(&page, choice, err);
    if (ok && choice->gpu_trace) {
        fputs(has_summary ? "\n" : "", out);
        ok = print_gpu_trace(&page, choice, err);
    }
    if (ok && choice->api_trace) {
        fputs(has_summary || choice->gpu_trace ? "\n" : "", out);
        ok = print_table(
            &page, call_fields,
            "SELECT start_ns, duration_ns, name FROM calls WHERE " IS_CUDA_CALL " ORDER BY 1", err);
    }
    ok = ok && (!choice->metric_terms || print_metrics(&page, choice->metric_terms, err));
    if (ok && page.row_count == 0)
        report_warn(report, choice->metric_terms ? "no kernel has those metrics"
                                                 : "no CUDA activity was recorded");
    return ok && (!choice->has_system || choice->gpu_trace ||
                  print_result(&page, "System profiling", system_fields, system_query, err));
}
