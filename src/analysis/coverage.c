/* The summary `coverage`: what each collector recorded and missed. */
#include "analysis/common/summary.h"
#include "base/hash.h"
#include "base/number_list.h"

struct coverage_row {
    size_t source, order;
    uint32_t process;
    const char *collector, *status, *detail;
};

struct coverage_rows {
    ARRAY(struct coverage_row) rows;
};

static void load(struct coverage_rows *all, struct report *report)
{
    struct events rows = events_of(report, &FILTER_ALL, TABLE_COVERAGE, ~COLUMN_BIT(COLUMN_KEY));

    while (events_next(&rows)) {
        struct coverage_row row = {
            .source = rows.scan.source,
            .order = all->rows.count,
            .process = events_id(&rows, COVERAGE_PROCESS),
            .collector = report_text(report, events_id(&rows, COVERAGE_COLLECTOR)),
            .status = report_text(report, events_id(&rows, COVERAGE_STATUS)),
            .detail = report_text(report, events_id(&rows, COVERAGE_DETAIL)),
        };

        report_allocated(report, ARRAY_PUSH(&all->rows, row));
    }
}

static bool has_status(const struct coverage_row *row, const char *status)
{
    return summary_compare_text(row->status, status) == 0;
}

/* Sorts the rows of sources before those of processes, and fully collected processes last. */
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

/*
 * Lists the collectors of this source whose status and detail equal those of row `first`. Adds
 * nothing if an earlier row already said the same.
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

/* Whether report_affords allows join_alike, whose cost is quadratic in a source's rows. */
static bool can_join_alike(const struct coverage_rows *all, struct report *report)
{
    uint64_t steps = 0;

    for (size_t i = 0, first = 0; i < all->rows.count && !all->rows.items[i].process; i++) {
        first = all->rows.items[i].source == all->rows.items[first].source ? first : i;
        steps += i - first;
    }
    return report_affords(report, steps / STEPS_PER_ROW, "many rows of coverage");
}

enum { SOURCE, PID, COLLECTOR, STATUS, DETAIL };

static const struct column columns[] = {
    {"source", STYLE_PLAIN}, {"pid", STYLE_PLAIN},    {"collector", STYLE_PLAIN},
    {"status", STYLE_PLAIN}, {"detail", STYLE_PROSE},
};

struct note {
    const struct coverage_row *row; /* from the first source that has this note */
    uint32_t collectors;
    struct number_list sources;
};

/* Hashes a row's status and detail. Skips digits, as ranks' rows mostly differ only in counts. */
static uint64_t hash_without_numbers(const struct coverage_row *row)
{
    uint64_t hash = (uintptr_t)row->status;

    for (const char *next = has_status(row, "collected") ? NULL : row->detail; next && *next;
         next++)
        hash = strchr("0123456789,.", *next) ? hash : hash_pair(hash, (uint8_t)*next);
    return hash;
}

static int compare_notes(const void *left, const void *right)
{
    const struct coverage_row *a = ((const struct note *)left)->row;
    const struct coverage_row *b = ((const struct note *)right)->row;
    int order = COMPARE(has_status(a, "collected"), has_status(b, "collected"));

    return order ? order : COMPARE(a, b);
}

/* Writes each distinct note once, with the sources that have it. Problems come first. */
static void write_notes(const struct summary_request *request, const struct coverage_rows *all)
{
    GROUPS(struct note) notes = {0};
    struct buffer names = {0};

    for (size_t i = 0; i < all->rows.count && !all->rows.items[i].process; i++) {
        names.size = 0;
        join_alike(all, i, &names);
        if (names.size == 0 ||
            !filter_has_source(&request->filter, request->report, all->rows.items[i].source))
            continue;

        const struct coverage_row *row = &all->rows.items[i];
        uint32_t collectors = report_name(request->report, buffer_text(&names));
        struct note *found =
            GROUP_OF(&notes, collectors, hash_without_numbers(row), (struct note){row, collectors});

        if (report_allocated(request->report, found))
            number_list_add(&found->sources, (int64_t)row->source);
    }
    ARRAY_SORT(&notes, compare_notes);
    summary_begin(
        request,
        (struct column[]){
            {"sources", STYLE_NAME}, columns[COLLECTOR], columns[STATUS], columns[DETAIL]},
        4, 0);
    for (size_t i = 0; i < notes.count; i++) {
        struct note *note = &notes.items[i];

        summary_row(request,
                    (struct cell[]){cell_text(number_list_finish(&note->sources)),
                                    summary_name(request, note->collectors),
                                    cell_text(note->row->status), cell_text(note->row->detail)});
        report_free_text(request->report, &note->sources.text);
    }
    GROUPS_FREE(&notes);
    report_free_text(request->report, &names);
}

/*
 * Whether a process's row only repeats why its collector is unavailable in the whole source. Call
 * this for the rows in sorted order, in which the rows about whole sources come first.
 */
static bool repeats_its_source(struct report *report, const struct coverage_row *row,
                               struct map *reasons)
{
    if (!has_status(row, "unavailable") || !row->detail)
        return false;
    if (row->process)
        return map_get(reasons, row->source, (uintptr_t)row->collector) == (uintptr_t)row->detail;
    report_allocated(
        report, map_put(reasons, row->source, (uintptr_t)row->collector, (uintptr_t)row->detail));
    return false;
}

static void write_rows(const struct summary_request *request, const struct coverage_rows *all)
{
    /* A brief table has no per-process rows. With only one source, it omits the source's number. */
    bool is_lone = request->brief && report_source_count(request->report) == 1;
    struct buffer names = {0};
    struct map reasons = {0};

    if (request->for_people)
        summary_begin_without(request, columns, COUNT_OF(columns),
                              is_lone ? COLUMN_BIT(SOURCE) | COLUMN_BIT(PID) : 0);
    else
        summary_begin_owned(request, columns, COUNT_OF(columns), 0);
    for (size_t i = 0; i < all->rows.count; i++) {
        const struct coverage_row *row = &all->rows.items[i];

        if (request->for_people && repeats_its_source(request->report, row, &reasons))
            continue;
        names.size = 0;
        if (request->brief && !row->process)
            join_alike(all, i, &names);

        struct cell cells[] = {
            cell_integer((int64_t)row->source),
            cell_integer(report_process(request->report, row->process)->pid),
            cell_text(request->brief ? buffer_text(&names) : row->collector),
            cell_text(row->status),
            cell_text(row->detail),
        };

        if ((!request->brief || names.size > 0) &&
            (row->process ? filter_has_process(&request->filter, request->report, row->process)
                          : filter_has_source(&request->filter, request->report, row->source)))
            summary_row_owned(request, cells, row->source, row->process);
    }
    map_free(&reasons);
    report_free_text(request->report, &names);
}

static void summarize_coverage(const struct summary_request *request)
{
    struct coverage_rows all = {0};

    load(&all, request->report);
    ARRAY_SORT(&all.rows, compare_rows);
    if (request->brief && !can_join_alike(&all, request->report))
        all.rows.count = 0;
    if (request->brief && !request->is_interactive && report_source_count(request->report) > 1)
        write_notes(request, &all);
    else
        write_rows(request, &all);
    free(all.rows.items);
}

const struct summary coverage_summary = {
    .name = "coverage",
    .help = "what each collector got and missed",
    .title = "Coverage",
    .write = summarize_coverage,
    .rows = "notes on what was collected",
    .is_default = true,
};
