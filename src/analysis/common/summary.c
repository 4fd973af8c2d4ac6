#include "analysis/common/summary.h"

#include <assert.h>

/* Sorting this many rows takes about a second. */
enum { MAX_BRIEF_ROWS = 5000000 };

/* The limit on a table's columns, including the added `process` and `rank`. */
enum { MAX_SUMMARY_COLUMNS = 64 };

/* The table that a summary is writing. */
struct summary_table {
    size_t count;
    uint64_t hidden;
    bool has_process, has_rank, are_owners_first;
    bool has_rows;
};

bool summary_write(const struct summary *summary, const struct summary_request *request,
                   struct error *err)
{
    struct summary_table table = {0};
    struct summary_request own = *request;
    struct error *why = request->why_empty;

    own.variant = summary->variant;
    own.table = &table;
    summary_explain(request, "");
    summary->write(&own);
    if (table.has_rows)
        summary_explain(request, "");
    else if (why && !why->message[0] && !report_has_failed(request->report))
        empty_reason_find(summary, request, why);
    return report_check(request->report, err);
}

static size_t add_owner_columns(const struct summary_table *table, struct column *kept,
                                size_t count)
{
    if (table->has_process)
        kept[count++] = (struct column){"process", STYLE_PLAIN};
    if (table->has_rank)
        kept[count++] = (struct column){"rank", STYLE_PLAIN};
    return count;
}

void summary_begin_without(const struct summary_request *request, const struct column *columns,
                           size_t count, uint32_t hidden)
{
    struct summary_table *table = request->table;
    struct column kept[MAX_SUMMARY_COLUMNS];
    size_t kept_count = table->are_owners_first ? add_owner_columns(table, kept, 0) : 0;

    assert(count + 2 <= MAX_SUMMARY_COLUMNS);
    table->count = count;
    table->hidden = hidden;
    for (size_t i = 0; i < count; i++) {
        if (!(table->hidden >> i & 1))
            kept[kept_count++] = columns[i];
    }
    if (!table->are_owners_first)
        kept_count = add_owner_columns(table, kept, kept_count);
    if (!report_has_failed(request->report))
        request->sink->begin(request->sink, kept, kept_count);
}

void summary_begin(const struct summary_request *request, const struct column *columns,
                   size_t count, uint32_t needless)
{
    if (strcmp(columns[0].name, "source") == 0 && report_source_count(request->report) == 1)
        needless |= COLUMN_BIT(0);
    summary_begin_without(request, columns, count, request->for_people ? needless : 0);
}

/* Whether the same pair of rank and pid occurs in several sources. */
static bool do_pids_repeat(struct report *report)
{
    bool repeat = false;
    struct map sources = {0};

    for (uint32_t id = 1; id <= report_process_count(report); id++) {
        const struct report_process *process = report_process(report, id);
        uint64_t pid = (uint64_t)process->pid, rank = (uint64_t)process->rank;
        uint64_t holder = map_get(&sources, pid, rank);

        repeat |= holder && holder != process->source + 1;
        report_allocated(report, holder || map_put(&sources, pid, rank, process->source + 1));
    }
    map_free(&sources);
    return repeat;
}

void summary_begin_owned(const struct summary_request *request, const struct column *columns,
                         size_t count, uint32_t needless)
{
    struct summary_table *table = request->table;
    bool for_people = request->for_people;

    table->has_process = !for_people || do_pids_repeat(request->report);
    table->has_rank = !for_people || report_count_ranks(request->report, &FILTER_ALL) > 1;
    table->are_owners_first = for_people && !request->is_interactive;
    for (size_t i = 0; i < count; i++) {
        if (!for_people || !(needless & COLUMN_BIT(i))) {
            table->has_process &= strcmp(columns[i].name, "process") != 0;
            table->has_rank &= strcmp(columns[i].name, "rank") != 0;
        }
    }
    summary_begin(request, columns, count, needless);
}

static size_t add_owner_cells(const struct summary_request *request, size_t source,
                              uint32_t process, struct cell *kept, size_t count)
{
    const struct report *report = request->report;

    if (request->table->has_process)
        kept[count++] = cell_if(process != 0, cell_integer(process));
    if (request->table->has_rank)
        kept[count++] = cell_integer(process ? report_process(report, process)->rank
                                     : source < report_source_count(report)
                                         ? report_source(report, source)->rank
                                         : VALUE_NULL);
    return count;
}

void summary_row_owned(const struct summary_request *request, const struct cell *cells,
                       size_t source, uint32_t process)
{
    struct summary_table *table = request->table;
    struct cell kept[MAX_SUMMARY_COLUMNS];
    size_t count = table->are_owners_first ? add_owner_cells(request, source, process, kept, 0) : 0;

    for (size_t i = 0; i < table->count; i++) {
        if (!(table->hidden >> i & 1))
            kept[count++] = cells[i];
    }
    if (!table->are_owners_first)
        add_owner_cells(request, source, process, kept, count);
    table->has_rows = true;
    if (!report_has_failed(request->report))
        request->sink->row(request->sink, kept);
}

void summary_row(const struct summary_request *request, const struct cell *cells)
{
    summary_row_owned(request, cells, 0, 0);
}

void summary_explain(const struct summary_request *request, const char *reason)
{
    if (request->why_empty)
        error_set(request->why_empty, "%s", reason);
}

bool summary_is_too_slow(const struct summary_request *request, const char *name, uint64_t rows)
{
    if (!request->brief || rows <= MAX_BRIEF_ROWS)
        return false;
    report_warn(request->report, "`%s` takes a while on a report this large; ask for it with -r",
                name);
    summary_explain(request, "it takes a while on a report this large, so it must be asked for");
    return true;
}
