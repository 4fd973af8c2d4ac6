/*
 * Loads sources, processes and threads, which all other rows refer to.
 *
 * Collectors discover a process independently, so a source may hold one process under several keys.
 * The column `same_as` joins those keys. Threads of one process that have the same tid are one
 * thread.
 */
#include "report/read/reader_internal.h"
#include "report/read/scan.h"

static const struct report_process unknown_process = {
    .pid = VALUE_NULL,
    .rank = VALUE_NULL,
    .start_ns = VALUE_NULL,
    .end_ns = VALUE_NULL,
    .exit_status = VALUE_NULL,
};

static bool read_stored(struct scan *scan, struct report *report, size_t source, enum table table)
{
    scan_begin(scan, report, table, ALL_COLUMNS);
    scan_limit_to_source(scan, source);
    scan->as_stored = true;
    return scan_next(scan);
}

/* Saves a row for report_entity_row, with NULL for absent columns. Fails if memory runs out. */
static const int64_t *keep_row(struct report *report, enum table table, size_t source,
                               int64_t *const *values, size_t row)
{
    int count = schema_of(table)->column_count;
    bool ok = ARRAY_PUSH(&report->entity_rows[table], (int64_t)source);

    for (int column = 0; ok && column < count; column++)
        ok = ARRAY_PUSH(&report->entity_rows[table],
                        values[column] ? values[column][row] : VALUE_NULL);
    return ok ? report->entity_rows[table].items + report->entity_rows[table].count - count : NULL;
}

void report_entity_row(struct report *report, enum table table, size_t id, int64_t *row)
{
    const struct table_schema *schema = schema_of(table);
    size_t place = table == TABLE_SOURCES ? id : id - 1;
    const int64_t *kept =
        report->entity_rows[table].items + place * (size_t)(schema->column_count + 1);
    size_t source = (size_t)*kept++;

    for (int column = 0; column < schema->column_count; column++) {
        enum column_type type = schema->columns[column].type;

        row[column] = column_type_is_id(type) ? report_resolve(report, source, type, kept[column])
                      : type == TYPE_TIME
                          ? time_map_apply(&report->sources.items[source].times, kept[column])
                          : kept[column];
    }
}

/* If a source never wrote its start or end, takes them from the bounds of its chunks. */
static void widen_to_events(struct source_state *state)
{
    struct report_source *facts = &state->facts;
    int64_t lowest = INT64_MAX, highest = facts->start_ns;

    for (int table = TABLE_CLOCKS; table < TABLE_COUNT; table++) {
        const struct chunk_list *chunks = &state->chunks[table];
        const struct table_schema *schema = schema_of((enum table)table);
        bool is_timed = schema->start != NO_COLUMN && schema->role != ROLE_DEFINITION;

        for (size_t i = 0; is_timed && i < chunks->places.count; i++) {
            lowest = MIN(lowest, chunks->places.items[i].lowest);
            highest = MAX(highest, chunks->places.items[i].highest);
        }
    }
    if (facts->start_ns == VALUE_NULL)
        facts->start_ns = lowest == INT64_MAX || lowest == VALUE_NULL ? 0 : lowest;
    if (facts->end_ns == VALUE_NULL)
        facts->end_ns = MAX(highest, facts->start_ns);
}

/* The source's times stay raw until report_align_sources. */
static void load_source(struct report *report, size_t source)
{
    struct report_source *facts = &report->sources.items[source].facts;
    int64_t *const none[MAX_COLUMNS] = {0};
    struct scan scan;
    bool found = read_stored(&scan, report, source, TABLE_SOURCES);
    const int64_t *row =
        keep_row(report, TABLE_SOURCES, source, found ? scan.batch.values : none, 0);

    scan_end(&scan);
    if (!report_allocated(report, row != NULL))
        return;
    report->sources.items[source].may_hold_secrets = row[SOURCE_SECRETS_KEPT] == VALUE_NULL;
    facts->job = report_resolve_name(report, source, row[SOURCE_JOB]);
    facts->host = report_resolve_name(report, source, row[SOURCE_HOST]);
    facts->command = report_resolve_command(report, source, row[SOURCE_COMMAND]);
    facts->origin = report_resolve_name(report, source, row[SOURCE_ORIGIN]);
    facts->stated_time = report_resolve_name(report, source, row[SOURCE_STATED_TIME]);
    facts->stated_device = report_resolve_name(report, source, row[SOURCE_STATED_DEVICE]);
    facts->rank = row[SOURCE_RANK];
    facts->collected_at_ns = row[SOURCE_COLLECTED_AT];
    facts->exit_status = row[SOURCE_EXIT_STATUS];
    facts->task = row[SOURCE_TASK];
    facts->task_count = row[SOURCE_TASK_COUNT];
    facts->host_tasks = row[SOURCE_HOST_TASKS];
    facts->chosen_tasks = report_resolve_name(report, source, row[SOURCE_CHOSEN_TASKS]);
    facts->run = row[SOURCE_RUN];
    facts->is_gathered = row[SOURCE_IS_GATHERED] > 0;
    facts->start_ns = row[SOURCE_START];
    facts->end_ns = row[SOURCE_END];
    widen_to_events(&report->sources.items[source]);

    uint32_t defect = report_resolve_name(report, source, row[SOURCE_DEFECT]);

    if (defect) {
        facts->complete = false;
        report_warn_of_defect(report, "%s", report_text(report, defect));
    }
}

static bool add_process(struct report *report, size_t source, int64_t *const *values, size_t row)
{
    struct source_state *state = &report->sources.items[source];
    struct report_process process = {
        .source = source,
        .command = report_resolve_command(report, source, values[PROCESS_COMMAND][row]),
        .pid = values[PROCESS_PID][row],
        .rank =
            values[PROCESS_RANK][row] == VALUE_NULL ? state->facts.rank : values[PROCESS_RANK][row],
        .start_ns = time_map_apply(&state->times, values[PROCESS_START][row]),
        .end_ns = time_map_apply(&state->times, values[PROCESS_END][row]),
        .exit_status = values[PROCESS_EXIT_STATUS][row],
    };

    return ARRAY_PUSH(&report->processes, process) &&
           keep_row(report, TABLE_PROCESSES, source, values, row) &&
           map_put(&state->processes, (uint64_t)values[COLUMN_KEY][row], 0,
                   report->processes.count - 1);
}

static bool load_processes(struct report *report, size_t source, const struct columns *rows)
{
    struct map *by_key = &report->sources.items[source].processes;
    int64_t *const *values = rows->values;
    bool ok = true;

    for (size_t i = 0; ok && i < rows->rows; i++) {
        if (values[PROCESS_SAME_AS][i] <= 0)
            ok = add_process(report, source, values, i);
    }
    for (size_t i = 0; ok && i < rows->rows; i++) {
        uint64_t key = (uint64_t)values[COLUMN_KEY][i];
        uint64_t same = map_get(by_key, (uint64_t)values[PROCESS_SAME_AS][i], 0);

        if (values[PROCESS_SAME_AS][i] > 0)
            ok = same ? map_put(by_key, key, 0, same) : add_process(report, source, values, i);
        else
            report->processes.items[map_get(by_key, key, 0)].parent =
                (uint32_t)map_get(by_key, (uint64_t)values[PROCESS_PARENT][i], 0);
    }
    return ok;
}

static bool load_threads(struct report *report, size_t source, const struct columns *rows)
{
    struct source_state *state = &report->sources.items[source];
    int64_t *const *values = rows->values;
    struct map by_tid = {0};
    bool ok = true;

    for (size_t i = 0; ok && i < rows->rows; i++) {
        struct report_thread thread = {
            .source = source,
            .process = (uint32_t)map_get(&state->processes, (uint64_t)values[THREAD_PROCESS][i], 0),
            .tid = values[THREAD_TID][i],
        };
        size_t id = map_get(&by_tid, thread.process, (uint64_t)thread.tid);

        if (!id) {
            id = report->threads.count;
            ok = ARRAY_PUSH(&report->threads, thread) &&
                 keep_row(report, TABLE_THREADS, source, values, i) &&
                 map_put(&by_tid, thread.process, (uint64_t)thread.tid, id) &&
                 map_put(&report->known_tids, thread.process, (uint64_t)thread.tid, 1);
        }
        ok = ok && map_put(&state->threads, (uint64_t)values[COLUMN_KEY][i], 0, id);
    }
    /* A label from the program overrides the name from the system. */
    for (int pass = 0; ok && pass < 2; pass++) {
        int column = pass == 0 ? THREAD_NAME : THREAD_LABEL;

        for (size_t i = 0; i < rows->rows; i++) {
            size_t id = map_get(&state->threads, (uint64_t)values[COLUMN_KEY][i], 0);

            if (values[column][i] > 0)
                report->threads.items[id].name =
                    report_resolve_command(report, source, values[column][i]);
        }
    }
    map_free(&by_tid);
    return ok;
}

void report_load_entities(struct report *report)
{
    bool ok = ARRAY_PUSH(&report->processes, unknown_process) &&
              ARRAY_PUSH(&report->threads, (struct report_thread){.tid = VALUE_NULL});

    for (size_t source = 0; source < report->sources.count; source++)
        load_source(report, source);
    report_align_sources(report);
    for (size_t source = 0; ok && source < report->sources.count; source++) {
        struct scan scan;

        ok = !read_stored(&scan, report, source, TABLE_PROCESSES) ||
             load_processes(report, source, &scan.batch);
        scan_end(&scan);
        if (ok) {
            ok = !read_stored(&scan, report, source, TABLE_THREADS) ||
                 load_threads(report, source, &scan.batch);
            scan_end(&scan);
        }
    }
    report_allocated(report, ok);
}

uint32_t report_process_count(const struct report *report)
{
    return (uint32_t)report->processes.count - 1;
}

const struct report_process *report_process(const struct report *report, uint32_t process)
{
    return &report->processes.items[process];
}

uint32_t report_thread_count(const struct report *report)
{
    return (uint32_t)report->threads.count - 1;
}

const struct report_thread *report_thread(const struct report *report, uint32_t thread)
{
    return &report->threads.items[thread];
}

bool report_process_has_tid(const struct report *report, uint32_t process, int64_t tid)
{
    return map_get(&report->known_tids, process, (uint64_t)tid) != 0;
}
