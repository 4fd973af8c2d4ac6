#include "export/timeline.h"

#include <inttypes.h>

#include "analysis/device/work.h"
#include "base/hash.h"

enum {
    /* Made-up pids and tids start above any number that Linux gives. */
    FIRST_MADE_UP = 1000000000,
    LINK_BITS_PER_ROW = 4096,
    MOST_LINK_BITS = 1 << 27,
};

#define RUN_MARK_CATEGORY "kymoprof.report"

enum link_end { LINK_CALL, LINK_WORK };

static int32_t unique_number(struct timeline *timeline, struct map *taken, int64_t real,
                             uint64_t owner)
{
    uint64_t holder = map_get(taken, (uint64_t)real, 0);

    if (real <= 0 || real >= FIRST_MADE_UP || (holder && holder != owner))
        return ++timeline->last_made_up;
    timeline->failed |= !map_put(taken, (uint64_t)real, 0, owner);
    return (int32_t)real;
}

/*
 * Chooses the exported pids and tids. Two processes of one source and rank keep an equal pid, since
 * they ran one after the other. A process that the filter excludes leaves its pid free for others.
 */
static void number_tasks(struct timeline *timeline, bool unique_tids)
{
    const struct report *report = timeline->report;
    struct map pids = {0}, tids = {0};

    for (uint32_t id = 0; id <= report_process_count(report); id++) {
        const struct report_process *process = report_process(report, id);

        timeline->pids[id] = unique_number(
            timeline, &pids,
            filter_has_process(timeline->filter, report, id) ? process->pid : VALUE_NULL,
            hash_pair(process->source, (uint64_t)process->rank) | 1);
    }
    for (uint32_t id = 0; id <= report_thread_count(report); id++) {
        const struct report_thread *thread = report_thread(report, id);

        timeline->tids[id] = unique_number(
            timeline, &tids,
            filter_has_thread(timeline->filter, report, id) ? thread->tid : VALUE_NULL,
            unique_tids ? (uint64_t)timeline->pids[thread->process] : 1);
    }
    map_free(&pids);
    map_free(&tids);
}

/* Tests or sets a link in the Bloom filter. An exact set would grow with the report. */
static bool probe_link(const struct timeline *timeline, uint32_t process, int64_t correlation,
                       enum link_end end, bool sets)
{
    uint64_t hash = hash_pair((uint64_t)process << 1 | end, (uint64_t)correlation);
    bool is_set = correlation != VALUE_NULL;

    for (int probe = 0; probe < 2 && is_set; probe++, hash >>= 32) {
        uint8_t *byte = &timeline->links[(hash & (timeline->link_bits - 1)) / 8],
                bit = (uint8_t)(1u << hash % 8);

        if (sets)
            *byte |= bit;
        is_set = *byte & bit;
    }
    return is_set;
}

static bool find_links(struct timeline *timeline, enum table table, int column, struct error *err)
{
    struct events rows =
        events_of(timeline->report, timeline->filter, table, COLUMN_BIT(0) | COLUMN_BIT(column));

    while (events_next(&rows)) {
        uint32_t owner = (uint32_t)events_value(&rows, 0);

        probe_link(timeline,
                   table == TABLE_CALLS ? report_thread(timeline->report, owner)->process : owner,
                   events_value(&rows, column), table == TABLE_CALLS ? LINK_CALL : LINK_WORK, true);
    }
    return events_end(&rows, err);
}

bool timeline_begin(struct timeline *timeline, const struct export_request *request,
                    bool unique_tids, struct error *err)
{
    struct report *report = request->report;
    uint64_t linked_rows = work_row_estimate(report) + report_row_estimate(report, TABLE_CALLS);
    size_t link_bits = LINK_BITS_PER_ROW;

    while (link_bits < MOST_LINK_BITS && link_bits / LINK_BITS_PER_ROW < linked_rows)
        link_bits *= 2;
    *timeline = (struct timeline){
        .report = report,
        .filter = &request->filter,
        .pids = calloc((size_t)report_process_count(report) + 1, sizeof *timeline->pids),
        .tids = calloc((size_t)report_thread_count(report) + 1, sizeof *timeline->tids),
        .links = calloc(link_bits / 8, 1),
        .link_bits = link_bits,
        .last_made_up = FIRST_MADE_UP,
        .start_style = report_name(report, "start"),
        .mark_style = report_name(report, "mark"),
    };
    if (!timeline->pids || !timeline->tids || !timeline->links)
        return error_no_memory(err);
    number_tasks(timeline, unique_tids);
    return find_links(timeline, TABLE_CALLS, CALL_CORRELATION, err) &&
           find_links(timeline, TABLE_KERNELS, KERNEL_CORRELATION, err) &&
           find_links(timeline, TABLE_TRANSFERS, TRANSFER_CORRELATION, err);
}

void timeline_free(struct timeline *timeline)
{
    free(timeline->pids);
    free(timeline->tids);
    free(timeline->links);
    map_free(&timeline->device_pids);
}

uint64_t timeline_flow(const struct timeline *timeline, const struct timeline_span *span)
{
    bool is_call = span->table == TABLE_CALLS;

    if (!is_call && !timeline_is_on_device(span))
        return 0;

    int64_t correlation = span->values[is_call                        ? CALL_CORRELATION
                                       : span->table == TABLE_KERNELS ? KERNEL_CORRELATION
                                                                      : TRANSFER_CORRELATION];

    if (!probe_link(timeline, span->process, correlation, is_call ? LINK_WORK : LINK_CALL, false))
        return 0;
    return (((uint64_t)span->process << 36) + (uint64_t)correlation) % (UINT64_C(1) << 53);
}

void timeline_read_span(struct timeline *timeline, const struct events *rows,
                        struct timeline_span *span)
{
    const struct table_schema *schema = schema_of(rows->scan.table);
    int64_t *values = span->values;

    for (int column = 0; column < schema->column_count; column++)
        values[column] = events_value(rows, column);

    int64_t duration_ns = schema->duration == NO_COLUMN ? 0 : values[schema->duration];

    span->start_ns = values[schema->start];
    span->duration_ns = duration_ns < 0 ? INT64_MAX : duration_ns;
    if (span->start_ns == VALUE_NULL) {
        span->start_ns = timeline->untimed_end_ns;
        timeline->untimed_end_ns = value_add(span->start_ns, MAX(duration_ns, 0));
    }
    span->source = (uint32_t)rows->scan.source;
    span->table = (uint8_t)rows->scan.table;
    span->thread = schema->columns[0].type == TYPE_THREAD ? (uint32_t)values[0] : 0;
    span->process =
        span->thread ? report_thread(timeline->report, span->thread)->process : (uint32_t)values[0];
    span->style = span->table != TABLE_RANGES                    ? RANGE_PUSHED
                  : values[RANGE_STYLE] == timeline->start_style ? RANGE_STARTED
                  : values[RANGE_STYLE] == timeline->mark_style  ? RANGE_MARK
                                                                 : RANGE_PUSHED;
}

int32_t timeline_device_pid(struct timeline *timeline, size_t source, int64_t device, bool *is_new)
{
    int32_t pid = (int32_t)map_get(&timeline->device_pids, source, (uint64_t)device);

    *is_new = pid == 0;
    if (*is_new) {
        pid = ++timeline->last_made_up;
        timeline->failed |=
            !map_put(&timeline->device_pids, source, (uint64_t)device, (uint64_t)pid);
    }
    return pid;
}

static void add_place(const struct report *report, size_t source, int64_t rank, struct buffer *out)
{
    if (rank != VALUE_NULL)
        buffer_printf(out, " (rank %" PRId64 ")", rank);
    else if (report_source_count(report) > 1)
        buffer_printf(out, " (source %zu)", source);
}

void timeline_describe_device(struct timeline *timeline, size_t source, int64_t device,
                              struct buffer *out, struct description *description)
{
    int64_t row[MAX_COLUMNS] = {0};
    struct scan scan;

    buffer_add_text(out, "Device");
    if (device != VALUE_NULL)
        buffer_printf(out, " %" PRId64, device);
    description_begin(description, NULL, NULL);
    scan_begin(&scan, timeline->report, TABLE_DEVICES, schema_column_bits(TABLE_DEVICES));
    scan_limit_to_source(&scan, source);
    while (scan_next(&scan)) {
        for (size_t i = 0; i < scan.batch.rows; i++) {
            if (scan.batch.values[DEVICE_NUMBER][i] != device)
                continue;
            for (int column = 0; column < schema_of(TABLE_DEVICES)->column_count; column++)
                row[column] = scan.batch.values[column][i];
            if (row[DEVICE_NAME])
                buffer_printf(out, ": %s",
                              report_text(timeline->report, (uint32_t)row[DEVICE_NAME]));
            description_begin(description, NULL, NULL);
            description_add_columns(description, timeline->report, TABLE_DEVICES, row,
                                    COLUMN_BITS(DEVICE_NUMBER, DEVICE_NAME));
        }
    }
    description_add_text(description, "device_name",
                         report_text(timeline->report, (uint32_t)row[DEVICE_NAME]));
    description_add_integer(description, "device", device);
    scan_end(&scan);
    add_place(timeline->report, source, report_source(timeline->report, source)->rank, out);
}

void timeline_describe_process(const struct timeline *timeline, uint32_t process,
                               struct buffer *out, struct description *description)
{
    const struct report_process *facts = report_process(timeline->report, process);

    buffer_add_text(out,
                    facts->command ? report_text(timeline->report, facts->command) : "Process");
    if (report_source_count(timeline->report) > 1)
        add_place(timeline->report, facts->source, facts->rank, out);
    description_begin(description, NULL, NULL);
    description_add_integer(description, "rank", facts->rank);
}

void timeline_mark_run(const struct timeline *timeline, run_mark_writer *write, void *context)
{
    const struct report *report = timeline->report;
    const struct report_gap *gap;
    struct description mark;
    int64_t end_ns = 0, exit_status = VALUE_NULL;

    for (size_t i = 0; (gap = report_gap(report, i)); i++) {
        description_begin(&mark, RUN_MARK_CATEGORY, "gap");
        description_add_integer(&mark, "duration_ns", value_subtract(gap->end_ns, gap->start_ns));
        description_add_integer(&mark, "lost_events", gap->lost_rows);
        description_add_text(&mark, "type", gap_cause_name(gap->cause));
        write(context, gap->start_ns, &mark);
    }
    for (size_t i = 0; i < report_source_count(report); i++) {
        const struct report_source *source = report_source(report, i);

        end_ns = MAX(end_ns, MIN(source->end_ns, timeline->filter->to_ns));
        if (source->exit_status != 0 && exit_status == VALUE_NULL)
            exit_status = source->exit_status;
    }
    if (exit_status != VALUE_NULL) {
        description_begin(&mark, RUN_MARK_CATEGORY, "failed");
        description_add_integer(&mark, "exit_status", exit_status);
        write(context, end_ns, &mark);
    }
    if (report_defect(report)) {
        description_begin(&mark, RUN_MARK_CATEGORY, "incomplete");
        write(context, end_ns, &mark);
    }
}
