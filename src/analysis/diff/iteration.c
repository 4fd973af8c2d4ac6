/* One iteration of each run, event by event. */
#include <inttypes.h>

#include "analysis/diff/comparison.h"

struct piece {
    enum table table;
    int64_t lane, stream, depth; /* `lane` is a thread or a device */
    int64_t start_ns, duration_ns;
    uint32_t name;
};

struct pieces {
    ARRAY(struct piece) all;
    size_t limit;
    bool is_cut;
};

static const struct iteration *choose(const struct run *run, int64_t number, struct error *err)
{
    struct typical typical = number == VALUE_NULL && run->series_count > 0
                                 ? iterations_typical(run->report, run->series, run->series_count)
                                 : (struct typical){0};

    for (size_t i = 0; i < run->series_count; i++) {
        if (number == VALUE_NULL ? run->series[i].duration_ns == typical.median_ns
                                 : run->series[i].number == number)
            return &run->series[i];
    }
    error_set(err, "the %s run has no ", side_word(run->side));
    if (run->series_count > 0)
        error_append(err, "such iteration; it has %" PRId64 " to %" PRId64, run->series->number,
                     run->series[run->series_count - 1].number);
    else
        error_append(err, "iterations; mark them with a range named `iteration`");
    return NULL;
}

static int compare_lengths(const void *left, const void *right)
{
    const struct piece *a = left, *b = right;

    return a->duration_ns != b->duration_ns ? COMPARE(b->duration_ns, a->duration_ns)
                                            : COMPARE(a->start_ns, b->start_ns);
}

static void keep_longest(struct pieces *pieces)
{
    ARRAY_SORT(&pieces->all, compare_lengths);
    pieces->is_cut |= pieces->all.count > pieces->limit;
    pieces->all.count = MIN(pieces->all.count, pieces->limit);
}

/* Converts a row to a piece. Returns false if the row is not part of the iteration. */
static bool read_piece(const struct events *row, const struct iteration *iteration,
                       struct piece *piece)
{
    struct report *report = row->scan.report;
    enum table table = row->scan.table;
    bool is_on_device = table == TABLE_KERNELS || table == TABLE_TRANSFERS;
    uint32_t owner = events_id(row, 0),
             process = is_on_device ? owner : report_thread(report, owner)->process;

    *piece = (struct piece){table, is_on_device ? events_value(row, KERNEL_DEVICE) : owner,
                            is_on_device ? events_value(row, KERNEL_STREAM) : 0,
                            table == TABLE_RANGES ? MAX(events_value(row, RANGE_DEPTH), 0) : 0,
                            events_value(row, schema_of(table)->start)};
    if (table == TABLE_SAMPLES) {
        piece->duration_ns = events_value(row, SAMPLE_WEIGHT_NS);
        piece->name = report_stack_frame(report, events_id(row, SAMPLE_STACK))->function;
        if (events_value(row, SAMPLE_KIND) != report_name(report, "cpu"))
            return false;
        piece->start_ns = value_subtract(piece->start_ns, piece->duration_ns);
    } else {
        piece->duration_ns = events_value(row, schema_of(table)->duration);
        piece->name = events_id(row, table == TABLE_CALLS ? CALL_NAME
                                     : is_on_device       ? KERNEL_NAME
                                                          : RANGE_NAME);
    }
    return span_is_timed(piece->start_ns, piece->duration_ns) && piece->duration_ns > 0 &&
           (process == iteration->process ||
            (table == TABLE_RANGES &&
             events_value(row, RANGE_DOMAIN) == report_name(report, DOMAIN_COMMUNICATION)) ||
            (is_on_device && (iteration->device != VALUE_NULL ||
                              report_process(report, process)->pid == VALUE_NULL)));
}

static void add_table(struct pieces *pieces, struct report *report,
                      const struct iteration *iteration, enum table table)
{
    const struct filter filter = {iteration->start_ns, iteration->start_ns + iteration->duration_ns,
                                  VALUE_NULL, VALUE_NULL};
    struct piece piece;
    struct events rows = events_of(report, &filter, table, ~COLUMN_BIT(COLUMN_KEY));

    scan_limit_to_source(&rows.scan, iteration->source);
    while (events_next(&rows)) {
        report_allocated(report,
                         !read_piece(&rows, iteration, &piece) || ARRAY_PUSH(&pieces->all, piece));
        if (pieces->all.count / 2 > pieces->limit)
            keep_longest(pieces);
    }
}

/* Sorts by thread, then by table and start. Devices come after all threads. */
static int compare_places(const void *left, const void *right)
{
    const struct piece *a = left, *b = right;
    int order = COMPARE(a->table >= TABLE_KERNELS, b->table >= TABLE_KERNELS);

    order = order ? order : COMPARE(a->lane, b->lane);
    order = order ? order : COMPARE(a->stream, b->stream);
    order = order ? order : COMPARE(a->table == TABLE_SAMPLES, b->table == TABLE_SAMPLES);
    order = order ? order : COMPARE(a->table, b->table);
    order = order ? order : COMPARE(a->start_ns, b->start_ns);
    /* Break the remaining ties, as the sort is not stable when it runs short of memory. */
    order = order ? order : COMPARE(b->duration_ns, a->duration_ns);
    return order ? order : COMPARE(a->depth, b->depth);
}

static void name_lane(struct buffer *out, const struct report *report, const struct piece *piece)
{
    out->size = 0;
    if (piece->table < TABLE_KERNELS) {
        buffer_add_text(out, piece->table == TABLE_RANGES  ? "Ranges"
                             : piece->table == TABLE_CALLS ? "Calls"
                                                           : "Samples");
        if (report_thread(report, (uint32_t)piece->lane)->tid != VALUE_NULL)
            buffer_printf(out, " of thread %" PRId64,
                          report_thread(report, (uint32_t)piece->lane)->tid);
        return;
    }
    buffer_add_text(out, "Device");
    if (piece->lane != VALUE_NULL)
        buffer_printf(out, " %" PRId64, piece->lane);
    if (piece->stream != VALUE_NULL)
        buffer_printf(out, ", stream %" PRId64, piece->stream);
}

/* Fills in the thread's name and whether it is the main thread, as tids differ across runs. */
static void describe_thread(struct cell cells[2], const struct report *report,
                            const struct piece *piece)
{
    cells[0] = cells[1] = cell_text(NULL);
    if (piece->table >= TABLE_KERNELS)
        return;

    const struct report_thread *thread = report_thread(report, (uint32_t)piece->lane);

    cells[0] = cell_text(report_text(report, thread->name));
    cells[1] = cell_integer(thread->tid != VALUE_NULL &&
                            thread->tid == report_process(report, thread->process)->pid);
}

static void write_pieces(const struct run *run, const struct iteration *iteration,
                         const struct pieces *pieces, struct row_sink *sink)
{
    struct buffer lane = {0};

    if (iteration->rank != VALUE_NULL)
        buffer_printf(&lane, "rank %" PRId64, iteration->rank);

    struct cell cells[] = {
        cell_text(run->side == BEFORE ? "before" : "after"),
        cell_integer(iteration->number),
        cell_text(NULL),
        cell_integer(0),
        cell_integer(0),
        cell_integer(iteration->duration_ns),
        cell_if(lane.size > 0, cell_text(buffer_text(&lane))),
        cell_text(NULL),
        cell_text(NULL),
    };

    sink->row(sink, cells);
    for (size_t i = 0; i < pieces->all.count; i++) {
        const struct piece *piece = &pieces->all.items[i];

        name_lane(&lane, run->report, piece);
        cells[2] = cell_text(buffer_text(&lane));
        cells[3] = cell_integer(piece->depth);
        cells[4] = cell_integer(piece->start_ns - iteration->start_ns);
        cells[5] = cell_integer(piece->duration_ns);
        cells[6] = cell_text(
            report_text(run->report, piece->table == TABLE_RANGES
                                         ? range_name_folded(run->report, piece->name)
                                         : function_name_demangled(run->report, piece->name)));
        describe_thread(&cells[7], run->report, piece);
        sink->row(sink, cells);
    }
    report_free_text(run->report, &lane);
}

static void write_run(const struct diff_request *request, const struct run *run,
                      const struct iteration *iteration)
{
    static const enum table tables[] = {TABLE_RANGES, TABLE_CALLS, TABLE_SAMPLES, TABLE_KERNELS,
                                        TABLE_TRANSFERS};
    struct pieces pieces = {.limit = MAX(request->limit / SIDE_COUNT, 2) - 1};

    for (size_t i = 0; i < COUNT_OF(tables); i++)
        add_table(&pieces, run->report, iteration, tables[i]);
    keep_longest(&pieces);
    ARRAY_SORT(&pieces.all, compare_places);
    if (pieces.is_cut)
        report_warn(request->reports[AFTER].items[0],
                    "only the %zu longest events of an iteration are shown", pieces.limit);
    if (!report_has_failed(run->report))
        write_pieces(run, iteration, &pieces, request->sink);
    free(pieces.all.items);
}

bool diff_iteration(const struct diff_request *request, struct error *err)
{
    static const struct column columns[] = {
        {"run", STYLE_PLAIN},     {"iteration", STYLE_PLAIN},    {"lane", STYLE_NAME},
        {"depth", STYLE_PLAIN},   {"offset_ns", STYLE_DURATION}, {"duration_ns", STYLE_DURATION},
        {"name", STYLE_FUNCTION}, {"thread", STYLE_NAME},        {"is_main", STYLE_PLAIN},
    };
    const struct iteration *before = NULL, *after = NULL;
    struct comparison comparison;
    bool ok = comparison_begin(&comparison, request, err) &&
              (before = choose(comparison.first[BEFORE], request->iterations[BEFORE], err)) &&
              (after = choose(comparison.first[AFTER], request->iterations[AFTER], err));

    if (ok)
        comparison_find_defects(&comparison);
    if (ok && !comparison_has_failed(&comparison)) {
        comparison_warn_of_defects(&comparison);
        request->sink->begin(request->sink, columns, COUNT_OF(columns));
        write_run(request, comparison.first[BEFORE], before);
        write_run(request, comparison.first[AFTER], after);
    }
    return comparison_finish(&comparison, err) && ok;
}
