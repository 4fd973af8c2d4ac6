#include "report/read/reader_internal.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"
#include "report/read/launch_tasks.h"

/* Damage leaves gaps between ids, but a larger gap than this is taken to be a corrupt id. */
#define MAX_ID_GAP (INT64_C(1) << 24)
/* The `names` table allows for this many dropped string ids. Higher ids go in `far_names`. */
#define MAX_STRING_GAP (INT64_C(1) << 16)

/* The smallest read. A rank with few events writes tiny chunks, so one read fetches many. */
#define LEAST_READ_BYTES (UINT32_C(8) << 10)

static uint32_t add_warning(struct report *report, const char *format, va_list arguments)
{
    struct error warning;

    vsnprintf(warning.message, sizeof warning.message, format, arguments);

    uint32_t id = interner_add(&report->warnings, warning.message, strlen(warning.message));

    report_allocated(report, id);
    return id;
}

void report_warn(struct report *report, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    add_warning(report, format, arguments);
    va_end(arguments);
}

void report_warn_of_defect(struct report *report, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);

    uint32_t id = add_warning(report, format, arguments);

    va_end(arguments);
    report->defect = report->defect ? report->defect : id;
}

const char *report_defect(const struct report *report)
{
    return report->defect ? interner_get(&report->warnings, report->defect)->bytes : NULL;
}

const char *report_path(const struct report *report)
{
    return report->path;
}

void report_fail(struct report *report, const struct error *failure)
{
    if (!report->failed)
        report->failure = *failure;
    report->failed = true;
}

void report_fail_for_memory(struct report *report)
{
    if (!report->failed)
        report->failed = !error_no_memory(&report->failure);
}

struct map *report_demangled_names(struct report *report)
{
    return &report->demangled_names;
}

bool report_has_failed(const struct report *report)
{
    return report->failed;
}

void report_free_text(struct report *report, struct buffer *text)
{
    report_allocated(report, !text->failed);
    buffer_free(text);
}

static void close_file(struct report *report)
{
    if (report->file.fd != report->last_fd)
        file_close(report->file.fd);
}

/* Opens file `index` and closes the previous one, as a job's files could exceed the fd limit. */
static bool select_file(struct report *report, size_t index, struct error *err)
{
    const char *path = report->files.paths.items[index];

    if (report->file.fd >= 0 && report->open_file == index)
        return true;
    close_file(report);
    report->open_file = index;
    report->file.window.size = 0;
    report->file.failure = 0;
    if (report->last_fd >= 0 && index + 1 == report->files.paths.count) {
        report->file.fd = report->last_fd;
        report->file.size_bytes = file_size_of(report->last_fd);
    } else {
        report->file.fd = file_open_regular(path, &report->file.size_bytes);
    }
    if (report->file.fd >= 0)
        return true;
    if (errno == ESPIPE)
        return error_set(err, "%s is a pipe or a device; save the report to a file first", path);
    return error_from_errno(err, "cannot open %s", path);
}

bool report_read_chunk(struct report *report, size_t source, const struct chunk_place *place,
                       uint32_t wanted, struct columns *out)
{
    struct source_state *state = &report->sources.items[source];
    struct chunk_header header;

    report->failed = report->failed || !select_file(report, state->file, &report->failure);
    if (report->failed)
        return false;

    const uint8_t *payload = chunk_file_read(&report->file, place->offset,
                                             MAX(place->size_bytes, LEAST_READ_BYTES), &header);
    enum decode_result result = DECODE_MALFORMED;

    if (!table_precedes_events(place->table))
        progress_advance(report->progress, place->rows);
    if (payload && header.table == place->table && header.rows == place->rows)
        result =
            codec_decode(report->codec, payload, header.payload_bytes, header.rows, wanted, out);
    if (report->file.failure) {
        errno = report->file.failure;
        report->failed = !error_from_errno(&report->failure, "cannot read %s", state->facts.path);
    } else if (result == DECODE_MALFORMED) {
        state->facts.complete = false;
        report_warn_of_defect(report, "%s is damaged: some rows of %s were skipped",
                              state->facts.path, schema_of(place->table)->name);
    }
    report->decoded_text_bytes += result == DECODE_OK ? out->text.size : 0;
    return report_allocated(report, result != DECODE_NO_MEMORY) && result == DECODE_OK &&
           report_is_within(report, report->decoded_text_bytes, report->allowance.text_bytes,
                            "much text");
}

bool report_size_id_table(struct report *report, size_t source, enum table table,
                          struct id_table *ids)
{
    const struct chunk_list *chunks = &report->sources.items[source].chunks[table];
    int64_t highest = 0, rows = 0;

    for (size_t i = 0; i < chunks->places.count; i++) {
        highest = MAX(highest, chunks->places.items[i].highest);
        rows += chunks->places.items[i].rows;
    }

    int64_t gap = MIN((int64_t)(report->allowance.rows / report->sources.count),
                      table == TABLE_STRINGS ? MAX_STRING_GAP : MAX_ID_GAP);
    size_t size = (size_t)MIN(highest, rows + gap) + 1;

    ids->ids = calloc(size, sizeof *ids->ids);
    ids->size = ids->ids ? size : 0;
    return report_allocated(report, ids->ids != NULL);
}

static bool add_chunk(void *context, uint64_t source, const struct chunk_place *place)
{
    struct report *report = context;
    struct source_state *state =
        GROUP_OF(&report->sources, source, 0,
                 (struct source_state){.file = report->open_file,
                                       .facts.path = report->files.paths.items[report->open_file]});

    if (!state)
        return false;

    bool begins_again =
        place->table == TABLE_SCHEMA && state->chunks[TABLE_SCHEMA].places.count > 0;

    if (begins_again || state->file != report->open_file) {
        state->repeated = true;
        report_warn(report, "%s repeats a recording that was already read; it is counted once",
                    report->files.paths.items[report->open_file]);
    }
    if (state->repeated)
        return true;
    state->facts.complete = place->flags & CHUNK_FINAL;
    return place->table >= TABLE_COUNT || ARRAY_PUSH(&state->chunks[place->table].places, *place);
}

static void warn_of_losses(struct report *report, const struct catalog *catalog,
                           size_t first_source)
{
    const char *path = report->files.paths.items[report->open_file];
    bool unfinished = catalog->ends_inside_chunk;

    for (size_t i = first_source; i < report->sources.count; i++) {
        struct source_state *state = &report->sources.items[i];

        unfinished |= !state->facts.complete;
        state->facts.complete &= catalog->damaged_bytes == 0 && !catalog->ends_inside_chunk;
    }
    if (catalog->damaged_bytes > 0)
        report_warn_of_defect(report,
                              "%s is damaged and so incomplete: skipped %s, starting at offset %s; "
                              "the rest is shown",
                              path,
                              text_quantity((int64_t)catalog->damaged_bytes, "byte", "bytes").text,
                              text_count((int64_t)catalog->first_damage_offset).text);
    else if (unfinished)
        report_warn_of_defect(
            report,
            "%s is incomplete: the recording was killed, ran out of disk or is "
            "still running, or the file was cut short; all that it holds is shown",
            path);
}

static bool add_file(struct report *report, size_t index, uint64_t *checked_bytes,
                     struct error *err)
{
    const char *path = report->files.paths.items[index];
    struct catalog catalog = {.add = add_chunk, .context = report};
    size_t first_source = report->sources.count;

    if (!select_file(report, index, err))
        return false;
    report->size_bytes += report->file.size_bytes;
    if (report->file.fd != report->last_fd)
        report->opened_bytes += report->file.size_bytes;
    catalog.use_index = report->file.size_bytes > *checked_bytes;
    if (!catalog.use_index)
        *checked_bytes -= report->file.size_bytes;
    if (!catalog_build(&catalog, &report->file, report->codec, path, err))
        return false;
    for (size_t source = first_source; source < report->sources.count; source++)
        report->sources.items[source].facts.has_every_poll = catalog.version.minor > 4;
    warn_of_losses(report, &catalog, first_source);
    return true;
}

/* Adds each of `report->files`. An unreadable file is skipped with a warning. */
static bool add_files(struct report *report, const char *path, uint64_t checked_bytes,
                      struct error *err)
{
    error_set(err, "%s holds no report", path);
    for (size_t i = 0; i < report->files.paths.count; i++) {
        if (add_file(report, i, &checked_bytes, err))
            continue;
        if (err->kind == ERROR_NO_MEMORY)
            return false;
        report_warn_of_defect(report, "skipped a file: %s", err->message);
    }
    return report->sources.count > 0;
}

static void warn_of_unknown_columns(struct report *report, size_t source)
{
    const struct source_state *state = &report->sources.items[source];
    const struct chunk_list *chunks = &state->chunks[TABLE_SCHEMA];
    uint32_t wanted = COLUMN_BITS(SCHEMA_TABLE, SCHEMA_COLUMN, SCHEMA_NAME);
    struct columns schema = {0};
    struct buffer unknown = {0};

    if (chunks->places.count > 0 &&
        report_read_chunk(report, source, chunks->places.items, wanted, &schema)) {
        size_t offset = 0;

        for (size_t i = 0; i < schema.rows; i++) {
            uint64_t table = (uint64_t)schema.values[SCHEMA_TABLE][i];
            uint64_t size = MIN((uint64_t)schema.values[SCHEMA_NAME][i], schema.text.size - offset);

            if (table >= TABLE_COUNT ||
                schema.values[SCHEMA_COLUMN][i] >= schema_of((enum table)table)->column_count)
                buffer_printf(&unknown, "%s%.*s", unknown.size ? ", " : "", (int)size,
                              buffer_text(&schema.text) + offset);
            offset += size;
        }
    }
    if (unknown.size > 0)
        report_warn(report,
                    "%s comes from a newer kymoprof; skipped what this one doesn't know: %s",
                    state->facts.path, buffer_text(&unknown));
    report_free_text(report, &unknown);
    columns_free(&schema);
}

struct report *report_open(const char *path, struct path_list *files, int fd,
                           uint64_t checked_bytes, struct error *err)
{
    struct report *report = calloc(1, sizeof *report);

    if (!report || (fd >= 0 && !path_list_add(files, path, err))) {
        error_no_memory(err);
        path_list_free(files);
        file_close(fd);
        free(report);
        return NULL;
    }
    report->files = *files;
    *files = (struct path_list){0};
    report->last_fd = fd;
    report->file.fd = -1;
    report->codec = codec_create();
    report->path = strdup(path);

    bool ok = report->codec && report->path ? add_files(report, path, checked_bytes, err)
                                            : error_no_memory(err);

    if (ok) {
        report_apply_limits(report);
        for (size_t source = 0; source < report->sources.count; source++)
            warn_of_unknown_columns(report, source);
        report_load_entities(report);
        report_load_gaps(report);
        launch_tasks_warn(report, path);
    }
    if (!ok || !report_check(report, err)) {
        report_close(report);
        return NULL;
    }
    return report;
}

void report_close(struct report *report)
{
    if (!report)
        return;
    for (size_t i = 0; i < report->sources.count; i++) {
        struct source_state *state = &report->sources.items[i];

        for (int table = 0; table < TABLE_COUNT; table++)
            free(state->chunks[table].places.items);
        free(state->names.ids);
        free(state->stacks.ids);
        free(state->times.points.items);
        map_free(&state->far_names);
        map_free(&state->processes);
        map_free(&state->threads);
    }
    GROUPS_FREE(&report->sources);
    for (size_t table = 0; table < COUNT_OF(report->entity_rows); table++)
        free(report->entity_rows[table].items);
    free(report->processes.items);
    free(report->threads.items);
    free(report->gaps.items);
    free(report->losses.items);
    map_free(&report->first_losses);
    map_free(&report->known_tids);
    map_free(&report->redacted_names);
    map_free(&report->demangled_names);
    interner_free(&report->names);
    interner_free(&report->warnings);
    columns_free(&report->string_columns);
    arg_cache_free(report->args);
    stack_tree_free(report->stack_tree);
    codec_free(report->codec);
    close_file(report);
    file_close(report->last_fd);
    buffer_free(&report->file.window);
    path_list_free(&report->files);
    free(report->path);
    free(report);
}

size_t report_source_count(const struct report *report)
{
    return report->sources.count;
}

const struct report_source *report_source(const struct report *report, size_t source)
{
    return &report->sources.items[source].facts;
}

uint64_t report_row_estimate(const struct report *report, enum table table)
{
    uint64_t rows = 0;

    for (size_t source = 0; source < report->sources.count; source++) {
        const struct chunk_list *chunks = &report->sources.items[source].chunks[table];

        for (size_t i = 0; i < chunks->places.count; i++)
            rows += chunks->places.items[i].rows;
    }
    return rows;
}

void report_watch(struct report *report, struct progress *progress)
{
    report->progress = progress;
}

void report_cancel(struct report *report)
{
    report->failed = report->failed || !error_set(&report->failure, "it was cancelled");
}

bool report_goes_on(struct report *report)
{
    progress_advance(report->progress, 0);
    return !report->failed;
}

uint64_t report_size_as_opened(const struct report *report)
{
    return report->opened_bytes;
}

size_t report_warning_count(const struct report *report)
{
    return report->warnings.entries.count;
}

const char *report_warning(const struct report *report, size_t index)
{
    return index < report->warnings.entries.count ? report->warnings.entries.items[index].bytes
                                                  : NULL;
}

bool report_check(const struct report *report, struct error *err)
{
    if (report->failed)
        *err = report->failure;
    return !report->failed;
}
