/* What each collector got and missed. */
#include "analysis/summary.h"
#include "base/array.h"
#include "base/buffer.h"
#include "base/map.h"

struct coverage_row {
    size_t source, order;
    uint32_t process;
    const char *collector, *status, *detail;
};

struct coverage_rows {
    ARRAY(struct coverage_row) rows;
};

static bool load(struct coverage_rows *all, struct report *report, struct error *err)
{
    const struct filter everything = FILTER_ALL;
    struct events rows;
    bool ok = true;

    events_begin(&rows, report, &everything, TABLE_COVERAGE, ~COLUMN_BIT(COLUMN_KEY));
    while (ok && events_next(&rows)) {
        struct coverage_row row = {
            .source = rows.scan.source,
            .order = all->rows.count,
            .process = (uint32_t)events_value(&rows, COVERAGE_PROCESS),
            .collector = report_text(report, (uint32_t)events_value(&rows, COVERAGE_COLLECTOR)),
            .status = report_text(report, (uint32_t)events_value(&rows, COVERAGE_STATUS)),
            .detail = report_text(report, (uint32_t)events_value(&rows, COVERAGE_DETAIL)),
        };

        ok = ARRAY_PUSH(&all->rows, row);
    }
    return events_end(&rows, err) && (ok || error_no_memory(err));
}

static bool has_status(const struct coverage_row *row, const char *status)
{
    return summary_compare_text(row->status, status) == 0;
}

bool collector_worked(struct report *report, const char *collector)
{
    struct coverage_rows all = {0};
    struct error ignored; /* a failure stays with the report */
    bool worked = false;

    load(&all, report, &ignored);
    for (size_t i = 0; i < all.rows.count; i++)
        worked |= summary_compare_text(all.rows.items[i].collector, collector) == 0 &&
                  !has_status(&all.rows.items[i], "unavailable");
    free(all.rows.items);
    return worked;
}

/* Whole sources first, then the processes that lack something. */
static int compare_rows(const void *left, const void *right)
{
    const struct coverage_row *a = left, *b = right;
    int order = COMPARE(a->process != 0, b->process != 0);

    if (!order && a->process)
        order = COMPARE(has_status(a, "collected"), has_status(b, "collected"));
    order = order ? order : COMPARE(a->source, b->source);
    order = order ? order : COMPARE(has_status(a, "unavailable"), has_status(b, "unavailable"));
    return order ? order : COMPARE(a->order, b->order);
}

static bool is_alike(const struct coverage_row *a, const struct coverage_row *b)
{
    return a->source == b->source && a->process == b->process && a->status == b->status &&
           a->detail == b->detail;
}

/* Lists the collectors that say the same as row `first` of their source; empty if one came before.
 */
static void join_alike(const struct coverage_rows *all, size_t first, struct buffer *names)
{
    const struct coverage_row *rows = all->rows.items, *row = &rows[first];

    for (size_t i = first; i > 0 && rows[i - 1].source == row->source; i--) {
        if (is_alike(&rows[i - 1], row))
            return;
    }
    for (size_t i = first; i < all->rows.count && rows[i].source == row->source && !rows[i].process;
         i++) {
        if (is_alike(&rows[i], row) && rows[i].collector)
            buffer_printf(names, "%s%s", names->size ? "," : "", rows[i].collector);
    }
}

/* Of many sources, people are shown only what went wrong, and each thing once. */
static bool is_worth_telling(struct map *told, struct report *report,
                             const struct coverage_row *row, const char *collectors)
{
    uint64_t names = report_name(report, collectors), detail = (uintptr_t)row->detail;

    if (has_status(row, "collected"))
        return row->source == 0;
    if (map_get(told, names, detail))
        return false;
    map_put(told, names, detail, 1);
    return true;
}

bool summarize_coverage(const struct summary_request *request, struct error *err)
{
    static const struct column columns[] = {
        {"source", STYLE_PLAIN}, {"pid", STYLE_PLAIN},    {"collector", STYLE_PLAIN},
        {"status", STYLE_PLAIN}, {"detail", STYLE_PROSE},
    };
    /* In brief there are only rows about whole sources, and one source needs no number. */
    size_t skipped = request->brief && report_source_count(request->report) == 1 ? 2 : 0;
    struct coverage_rows all = {0};
    struct buffer names = {0};
    struct map told = {0};
    bool is_condensed = request->brief && !request->for_viewer;
    bool ok = load(&all, request->report, err);

    if (ok) {
        ARRAY_SORT(&all.rows, compare_rows);
        request->sink->begin(request->sink, columns + skipped, COUNT_OF(columns) - skipped);
    }
    for (size_t i = 0; ok && i < all.rows.count; i++) {
        const struct coverage_row *row = &all.rows.items[i];

        names.size = 0;
        if (request->brief && !row->process)
            join_alike(&all, i, &names);

        struct cell cells[] = {
            cell_integer((int64_t)row->source),
            cell_integer(report_process(request->report, row->process)->pid),
            cell_text(request->brief ? buffer_text(&names) : row->collector),
            cell_text(row->status),
            cell_text(row->detail),
        };

        if (request->brief
                ? names.size > 0 && (!is_condensed || is_worth_telling(&told, request->report, row,
                                                                       buffer_text(&names)))
                : !row->process ||
                      filter_has_process(&request->filter, request->report, row->process))
            request->sink->row(request->sink, cells + skipped);
    }
    buffer_free(&names);
    map_free(&told);
    free(all.rows.items);
    return ok;
}
