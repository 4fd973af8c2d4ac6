#include "compat/vtune/summaries.h"

#include "analysis/cpu/profile.h"
#include "analysis/summaries.h"
#include "compat/common/vendor_table.h"
#include "query/sql/query.h"

enum { TOP_ROWS = 5, INDENT = 4 };

/* clang-format off */
#define FUNCTION {"Function", "function", FIELD_FUNCTION}
#define MODULE {"Module", "module"}
#define LINE {"Source File", "file"}, {"Source Line", "line"}
#define CPU_TIME {"CPU Time", "self_ns", FIELD_TIME}
#define HEAP_SIZES                                                                                 \
    {"Allocation/Deallocation Delta", "kept", FIELD_SIZE},                                         \
    {"Allocation Size", "allocated", FIELD_SIZE}, {"Deallocation Size", "freed", FIELD_SIZE},      \
    {"Allocations", "allocations"}
#define HEAP_BY(columns)                                                                           \
    "SELECT " columns ", sum(allocated_bytes) AS allocated, sum(leaked_bytes) AS kept,"            \
    " sum(allocated_bytes - leaked_bytes) AS freed, sum(allocations) AS allocations"               \
    " FROM (SELECT allocated_bytes, leaked_bytes, allocations, frames.* FROM heap_sites"           \
    " LEFT JOIN frames ON frames.stack_id = heap_sites.stack_id AND depth = 0)"                    \
    " GROUP BY " columns " ORDER BY allocated DESC"

/* One of VTune's tables. Its rows come from `summary`, for one kind of samples, or from `query`. */
struct view {
    const struct field *fields;
    const struct summary *summary;
    const char *kind, *query;
    const char *title;
};

static const struct view cpu_views[] = {
    [VTUNE_SUMMARY] = {FIELDS(FUNCTION, MODULE, CPU_TIME,
                              {"% of CPU Time(%)", "self_percent", FIELD_PERCENT}),
                       &hotspots_summary, .title = "\nTop Hotspots\n"},
    [VTUNE_FUNCTIONS] = {FIELDS(FUNCTION, CPU_TIME, MODULE, {"Function (Full)", "function"}),
                         &hotspots_summary},
    [VTUNE_MODULES] = {FIELDS(MODULE, CPU_TIME), &modules_summary},
    [VTUNE_LINES] = {FIELDS(LINE, CPU_TIME, FUNCTION), &lines_summary},
    [VTUNE_TOP_DOWN] = {FIELDS({"Function Stack", "function", FIELD_FUNCTION},
                               {"CPU Time:Total", "total_percent", FIELD_PERCENT},
                               {"CPU Time:Self", "self_ns", FIELD_TIME}, MODULE),
                        &top_down_summary},
};

static const struct view heap_views[] = {
    [VTUNE_SUMMARY] = {FIELDS(FUNCTION, {"Memory Consumption", "allocated", FIELD_SIZE},
                              {"Allocation/Deallocation Delta", "kept", FIELD_SIZE},
                              {"Allocations", "allocations"}, MODULE),
                       .query = HEAP_BY("function, module"),
                       .title = "\nTop Memory-Consuming Functions\n"},
    [VTUNE_FUNCTIONS] = {FIELDS(FUNCTION, HEAP_SIZES, MODULE), .query = HEAP_BY("function, module")},
    [VTUNE_MODULES] = {FIELDS(MODULE, HEAP_SIZES), .query = HEAP_BY("module")},
    [VTUNE_LINES] = {FIELDS(LINE, HEAP_SIZES, FUNCTION), .query = HEAP_BY("file, line, function")},
    [VTUNE_TOP_DOWN] = {FIELDS({"Function Stack", "function", FIELD_FUNCTION},
                               {"Allocation Size:Total", "total_weight", FIELD_SIZE},
                               {"Allocation Size:Self", "self_weight", FIELD_SIZE}, MODULE),
                        &top_down_summary, "alloc_space"},
};

static const struct view waits_view = {
    FIELDS(FUNCTION, {"Wait Time", "waited_ns", FIELD_TIME},
           {"% of Wait Time(%)", "share_percent", FIELD_PERCENT},
           {"Called From", "origin", FIELD_FUNCTION}),
    &waits_summary, .title = "\nTop Waits\n"};

/*
 * The totals of the summary. A query gives NULL for a total that was not measured, and its line is
 * left out. The other totals are printed indented under Elapsed Time.
 */
static const struct fact {
    const char *name;
    enum field_kind kind;
    const char *query;
} facts[] = {
    {"Elapsed Time", FIELD_TIME, "SELECT max(end_ns) - min(start_ns) FROM sources"},
    {"CPU Time", FIELD_TIME, "SELECT sum(weight_ns) FROM samples WHERE kind != '" KIND_WAIT "'"},
    {"Wait Time", FIELD_TIME, "SELECT sum(weight_ns) FROM samples WHERE kind = '" KIND_WAIT "'"},
    {"Allocation Size", FIELD_SIZE, "SELECT sum(allocated_bytes) FROM heap_sites"},
    {"Deallocation Size", FIELD_SIZE, "SELECT sum(allocated_bytes - leaked_bytes) FROM heap_sites"},
    {"Allocations", FIELD_PLAIN, "SELECT sum(allocations) FROM heap_sites"},
    {"Peak Heap Size", FIELD_SIZE, "SELECT sum(peak_bytes) FROM heap_sites"},
    {"Total Thread Count", FIELD_PLAIN,
     "SELECT nullif(count(*), 0) FROM (SELECT DISTINCT source, pid, tid FROM threads)"},
};
/* clang-format on */

static struct short_text seconds_text(double ns)
{
    struct short_text result;

    snprintf(result.text, sizeof result.text, "%.3fs", ns / 1e9);
    return result;
}

static struct short_text share_text(double percent)
{
    struct short_text result;

    snprintf(result.text, sizeof result.text, "%.1f%%", percent);
    return result;
}

static struct vendor_style style_for(const struct vtune_choice *choice)
{
    if (choice->separator)
        return (struct vendor_style){
            &csv_format,
            {.separator = choice->separator},
            .notations = {[FIELD_PERCENT] = {NULL, 1, 1}, [FIELD_TIME] = {NULL, 1e9, 6}}};
    return (struct vendor_style){&text_format,
                                 {LAYOUT_RULED},
                                 .notations = {[FIELD_PERCENT] = {.to_text = share_text},
                                               [FIELD_TIME] = {.to_text = seconds_text},
                                               [FIELD_SIZE] = {.to_text = text_bytes}}};
}

static bool print_view(struct report *report, const struct view *view,
                       const struct vtune_choice *choice, FILE *out, struct error *err)
{
    struct vendor_style style = style_for(choice);
    struct vendor_table table;
    struct profile profile = {0};
    struct summary_request request = {report, FILTER_ALL, &table.sink, &profile,
                                      .limit = choice->limit};
    bool has_cpu = collector_worked(report, "cpu");

    request.filter.kind = view->kind ? view->kind : has_cpu ? "cpu" : NULL;
    request.brief = true; /* leaves out the functions with no time of their own */
    vendor_table_begin(&table, out, &style, view->fields);
    table.title = view->title;
    table.limit = view->title ? MIN(choice->limit, TOP_ROWS) : choice->limit;

    bool ok = view->summary ? summary_write(view->summary, &request, err)
                            : vendor_table_add_query(&table, report, view->query, err);

    if (ok && table.row_count == 0 && !view->title)
        report_warn(report, "the result has no samples; `kymoprof stats -r coverage` tells why");
    profile_free(&profile);
    return vendor_table_end(&table, ok, err);
}

struct single_value {
    struct row_sink sink;
    int64_t value;
};

static void keep_value(struct row_sink *sink, const struct cell *cells)
{
    ((struct single_value *)sink)->value =
        cells[0].type == CELL_INTEGER ? cells[0].integer : VALUE_NULL;
}

static void print_fact(const struct fact *fact, int64_t value, struct printer *csv, FILE *out)
{
    int level = fact != facts;
    char seconds[64];

    snprintf(seconds, sizeof seconds, "%.6f", (double)value / 1e9);
    if (csv)
        csv->sink.row(&csv->sink, (struct cell[]){cell_integer(level), cell_text(fact->name),
                                                  fact->kind == FIELD_TIME ? cell_text(seconds)
                                                                           : cell_integer(value)});
    else
        fprintf(out, "%*s%s: %s\n", level * INDENT, "", fact->name,
                (fact->kind == FIELD_TIME   ? seconds_text((double)value)
                 : fact->kind == FIELD_SIZE ? text_bytes((double)value)
                                            : text_count(value))
                    .text);
}

static bool print_facts(struct report *report, char separator, FILE *out, struct error *err)
{
    static const struct column columns[] = {{"Hierarchy Level"}, {"Metric Name"}, {"Metric Value"}};
    struct printer csv;
    bool ok = true;

    printer_init(&csv, out, &csv_format);
    csv.style.separator = separator;
    if (separator)
        csv.sink.begin(&csv.sink, columns, COUNT_OF(columns));
    for (size_t i = 0; ok && i < COUNT_OF(facts); i++) {
        struct single_value found = {{sink_ignore_columns, keep_value}, VALUE_NULL};

        ok = sql_query(report, facts[i].query, &found.sink, NO_SQL_LIMITS, err);
        if (ok && found.value != VALUE_NULL)
            print_fact(&facts[i], found.value, separator ? &csv : NULL, out);
    }
    return printer_finish(&csv, ok, err);
}

bool vtune_summary_print(struct report *report, const struct vtune_choice *choice, FILE *out,
                         struct error *err)
{
    bool has_heap = collector_worked(report, "heap");
    const struct view *view = &(has_heap ? heap_views : cpu_views)[choice->table];

    if (choice->table != VTUNE_SUMMARY)
        return print_view(report, view, choice, out, err);
    /* CSV gets only the totals, as a CSV reader expects one table. */
    return print_facts(report, choice->separator, out, err) &&
           (choice->separator || (print_view(report, view, choice, out, err) &&
                                  print_view(report, &waits_view, choice, out, err)));
}
