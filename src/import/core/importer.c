#include "import/core/importer.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/decimal.h"
#include "base/secrets/redaction.h"
#include "base/shortage.h"
#include "base/text.h"
#include "import/core/frames.h"
#include "import/core/spans.h"

/* A time in this range (2001 to 2099) is read as Unix time, as no uptime is that long. */
#define EARLIEST_DATE_NS (INT64_C(1000000000) * NS_PER_SECOND)
#define LATEST_DATE_NS (INT64_C(4100000000) * NS_PER_SECOND)

enum { WORK_PER_BYTE = 1000, FREE_WORK_BYTES = 256 << 20 };

static void fill_blank_rows(struct importer *importer)
{
    for (enum table table = TABLE_SOURCES; table < TABLE_COUNT; table++) {
        const struct table_schema *schema = schema_of(table);

        importer->streams[table] =
            (struct event_stream){.writer = importer->writer, .table = table};
        for (int column = 0; column < schema->column_count; column++)
            importer->blank_rows[table][column] =
                schema->columns[column].type >= TYPE_STRING ? 0 : VALUE_NULL;
    }
}

struct importer *importer_create(int fd, const char *name, const char *origin,
                                 struct progress *progress, struct error *err)
{
    struct importer *importer = calloc(1, sizeof *importer);

    if (!importer) {
        error_no_memory(err);
        return NULL;
    }
    importer->fd = fd;
    importer->origin = origin;
    importer->output_name = name;
    importer->progress = progress;
    importer->err = err;
    importer->rank = importer->epoch_ns = importer->device = importer->last_ns = VALUE_NULL;
    importer->exit_status = VALUE_NULL;
    importer->first_ns = INT64_MAX;
    importer->writer = writer_create(fd, name, err);
    importer->spans = spans_create();
    importer->stacks = frame_builder_create();
    if (!importer->writer ||
        !import_allocated(importer,
                          importer->spans && importer->stacks &&
                              ARRAY_PUSH(&importer->processes, (struct imported_process){0}) &&
                              ARRAY_PUSH(&importer->threads, (struct imported_thread){0}))) {
        importer_free(importer);
        return NULL;
    }
    writer_never_hurry(importer->writer);
    fill_blank_rows(importer);
    return importer;
}

void importer_free(struct importer *importer)
{
    if (!importer)
        return;
    for (int table = 0; table < TABLE_COUNT; table++)
        event_stream_flush(&importer->streams[table]);
    writer_free(importer->writer);
    spans_free(importer->spans);
    frame_builder_free(importer->stacks);
    import_coverage_free(&importer->coverage);
    free(importer->processes.items);
    free(importer->threads.items);
    map_free(&importer->process_by_pid);
    map_free(&importer->thread_by_tid);
    map_free(&importer->devices);
    map_free(&importer->seen_steps);
    name_cache_free(&importer->commands);
    arg_list_free(&importer->args);
    buffer_free(&importer->arg_key);
    buffer_free(&importer->arg_text);
    free(importer);
}

bool import_fail(struct importer *importer, const char *format, ...)
{
    struct error err = {.kind = ERROR_OTHER};
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(err.message, sizeof err.message, format, arguments);
    va_end(arguments);
    return import_fail_with(importer, &err);
}

bool import_fail_with(struct importer *importer, const struct error *err)
{
    if (!importer->failed)
        *importer->err = *err;
    importer->failed = true;
    return false;
}

void import_fail_no_memory(struct importer *importer)
{
    shortage_check(NULL);
    if (!importer->failed)
        error_no_memory(importer->err);
    importer->failed = true;
}

bool import_raise_work_limit(struct importer *importer)
{
    if (!importer->input)
        return true;
    if (importer->failed)
        return false;
    importer->work_limit_bytes =
        FREE_WORK_BYTES + WORK_PER_BYTE * input_known_bytes(importer->input);
    return importer->work_bytes <= importer->work_limit_bytes ||
           import_fail(importer,
                       "%s repeats names, frames or rows to more than %s times its size, which is "
                       "the limit; export it again, or record shorter names and stacks",
                       importer->path, text_count(WORK_PER_BYTE).text);
}

uint32_t import_name(struct importer *importer, struct slice text)
{
    if (text.size == 0 || !import_count_work(importer, text.size))
        return 0;

    uint32_t name = writer_bytes(importer->writer, text.bytes, text.size);

    if (name > importer->newest_name) {
        importer->newest_name = name;
        spans_note_name(importer, name, text);
        if (text.size > MAX_STRING_BYTES)
            import_omit(importer, "the ends of names longer than 1 MiB", 1);
    }
    return name;
}

uint32_t import_word(struct importer *importer, const char *text)
{
    return import_name(importer, slice_of(text));
}

uint32_t import_command_line(struct importer *importer, struct slice text)
{
    if (!redaction_may_change(text))
        return import_name(importer, text);
    if (!import_count_work(importer, text.size))
        return 0;

    /* Some formats repeat a command line in every event, so the result is cached. */
    uint32_t *name = name_cache_find(&importer->commands, text.bytes, text.size);
    struct buffer redacted = {0};

    if (name && !*name) {
        redaction_add_line(&redacted, text);
        *name = import_name(importer, (struct slice){redacted.bytes, redacted.size});
    }
    import_allocated(importer, name && !redacted.failed);
    buffer_free(&redacted);
    return name ? *name : 0;
}

static bool is_in_range(int64_t time_ns)
{
    return time_ns > -MAX_IMPORTED_NS && time_ns < MAX_IMPORTED_NS;
}

static void note_times(struct importer *importer, const struct table_schema *schema)
{
    int64_t none = VALUE_NULL, *start = &importer->row[schema->start];
    int64_t *duration = schema->duration == NO_COLUMN ? &none : &importer->row[schema->duration];

    if (*duration != VALUE_NULL && (*duration < 0 || !is_in_range(*duration))) {
        import_skip(importer, "durations that are negative or out of range", 1);
        *duration = VALUE_NULL;
    }
    if (*start != VALUE_NULL && !is_in_range(*start)) {
        import_skip(importer, "times that are out of range", 1);
        *start = VALUE_NULL;
    }
    if (*start != VALUE_NULL) {
        importer->first_ns = MIN(importer->first_ns, *start);
        importer->last_ns = MAX(importer->last_ns, *start + MAX(*duration, 0));
    }
}

bool import_set_column(struct importer *importer, int first, struct slice name, struct slice text)
{
    const struct table_schema *schema = schema_of(importer->row_table);
    int column = first;
    double real;

    while (column < schema->column_count && !slice_is(name, schema->columns[column].name))
        column++;
    if (column == schema->column_count || schema->columns[column].type > TYPE_STRING)
        return false;
    if (schema->columns[column].type == TYPE_STRING)
        importer->row[column] = import_name(importer, text);
    else if (schema->columns[column].type != TYPE_REAL)
        decimal_integer(text, &importer->row[column]);
    else if (decimal_real(text, &real))
        importer->row[column] = value_from_real(real);
    return true;
}

void import_add_row(struct importer *importer)
{
    enum table table = importer->row_table;
    const struct table_schema *schema = schema_of(table);
    int64_t *row = importer->row;

    if (importer->failed ||
        (importer->row_filter && !importer->row_filter(importer->row_filter_context, table, row)))
        return;
    if (schema->start != NO_COLUMN)
        note_times(importer, schema);
    if (schema->columns[0].type == TYPE_THREAD)
        importer->threads.items[row[0]].is_used = true;
    else
        importer->processes.items[row[0]].is_used = true;
    if ((table == TABLE_KERNELS || table == TABLE_TRANSFERS) && row[KERNEL_DEVICE] != VALUE_NULL &&
        !map_get(&importer->devices, (uint64_t)row[KERNEL_DEVICE], 0))
        import_device(importer, row[KERNEL_DEVICE], 0, 0, NULL);
    importer->row_counts[table]++;
    event_stream_add(&importer->streams[table], 0, row, schema->column_count);
}

void import_counter(struct importer *importer, uint32_t process, int64_t device, int64_t time_ns,
                    const char *name, const char *unit, int64_t value)
{
    if (value == VALUE_NULL)
        return;

    int64_t *row = import_row(importer, TABLE_COUNTERS);

    row[COUNTER_PROCESS] = process;
    row[COUNTER_DEVICE] = device;
    row[COUNTER_TIME] = time_ns;
    row[COUNTER_NAME] = import_word(importer, name);
    row[COUNTER_UNIT] = import_word(importer, unit);
    row[COUNTER_VALUE] = value;
    import_add_row(importer);
}

void import_iteration(struct importer *importer, uint32_t process, int64_t device, int64_t model,
                      int64_t number, int64_t start_ns, int64_t duration_ns)
{
    int64_t *row = import_row(importer, TABLE_ITERATIONS);

    row[ITERATION_PROCESS] = process;
    row[ITERATION_DEVICE] = device;
    row[ITERATION_MODEL] = model;
    row[ITERATION_NUMBER] = number;
    row[ITERATION_START] = start_ns;
    row[ITERATION_DURATION] = duration_ns;
    import_add_row(importer);
}

void import_gap(struct importer *importer, int64_t start_ns, int64_t duration_ns,
                struct slice cause, int64_t lost_events)
{
    int64_t row[] = {
        [GAP_START] = is_in_range(start_ns) ? start_ns : VALUE_NULL,
        [GAP_DURATION] = duration_ns >= 0 && is_in_range(duration_ns) ? duration_ns : VALUE_NULL,
        [GAP_CAUSE] =
            slice_is(cause, gap_cause_name(GAP_OVERWRITTEN)) ? GAP_OVERWRITTEN : GAP_NO_SPACE,
        [GAP_LOST_ROWS] = lost_events,
    };

    if (!importer->failed)
        EVENT_STREAM_ADD(&importer->streams[TABLE_GAPS], 0, row);
}

static int64_t collected_at(const struct importer *importer, int64_t start_ns)
{
    int64_t date_ns =
        value_add(start_ns, importer->epoch_ns == VALUE_NULL ? 0 : importer->epoch_ns);

    if (start_ns >= EARLIEST_DATE_NS)
        date_ns = start_ns;
    return date_ns >= EARLIEST_DATE_NS && date_ns < LATEST_DATE_NS ? date_ns : VALUE_NULL;
}

static void write_source(struct importer *importer)
{
    bool is_timed = importer->last_ns != VALUE_NULL;
    int64_t start_ns =
        importer->keeps_origin || !is_timed ? MIN(importer->first_ns, 0) : importer->first_ns;
    int64_t *row = import_row(importer, TABLE_SOURCES);

    row[SOURCE_JOB] = importer->job;
    row[SOURCE_HOST] = importer->host;
    row[SOURCE_RANK] = importer->rank;
    row[SOURCE_EXIT_STATUS] = importer->exit_status;
    row[SOURCE_COMMAND] = importer->command;
    row[SOURCE_SECRETS_KEPT] = redaction_is_off();
    row[SOURCE_COLLECTED_AT] = collected_at(importer, start_ns);
    row[SOURCE_STATED_TIME] = importer->stated_time;
    row[SOURCE_STATED_DEVICE] = importer->stated_device;
    row[SOURCE_START] = start_ns;
    row[SOURCE_END] = MAX(importer->last_ns, start_ns);
    row[SOURCE_ORIGIN] = writer_string(importer->writer, importer->origin);
    row[SOURCE_DEFECT] = writer_string(importer->writer, buffer_text(&importer->coverage.defect));
    writer_entity_row(importer->writer, TABLE_SOURCES, 1, row, MAX_COLUMNS);
}

bool importer_check_output(struct importer *importer)
{
    errno = writer_failure(importer->writer);
    return !errno || error_from_errno(importer->err, "cannot write %s", importer->output_name) ||
           resources_note(importer->err);
}

bool importer_finish(struct importer *importer)
{
    spans_finish(importer);
    for (int table = 0; table < TABLE_COUNT; table++)
        event_stream_flush(&importer->streams[table]);
    import_write_entities(importer);
    write_source(importer);
    import_coverage_write(importer);
    if (importer->failed || resources_ran_out())
        return false;
    writer_seal(importer->writer);
    return importer_check_output(importer);
}

void import_next_source(struct importer *importer)
{
    struct importer *next =
        importer_finish(importer)
            ? importer_create(importer->fd, importer->output_name, importer->origin,
                              importer->progress, importer->err)
            : NULL;

    if (!next) {
        if (!importer->failed && !resources_ran_out())
            resources_note(importer->err);
        importer->failed = true;
        return;
    }

    struct importer finished = *importer;

    *importer = *next;
    *next = finished;
    importer->path = finished.path;
    importer->input = finished.input;
    importer->work_bytes = finished.work_bytes;
    importer->coverage.format = finished.coverage.format;
    importer_free(next);
}
