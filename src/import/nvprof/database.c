/* The SQLite file of `nvprof -o` and the Visual Profiler. Each file covers one process. */
#include <inttypes.h>
#include <stdio.h>

#include "base/cursor.h"
#include "base/text.h"
#include "import/core/args.h"
#include "import/core/format.h"
#include "import/core/spans.h"
#include "import/cupti/cupti.h"

enum marker_flag {
    MARKER_START = 2,
    MARKER_END = 4,
};

/* A flag of the table MARKER_DATA. */
enum { MARKER_HAS_COLOR = 2 };

enum { OBJECT_PROCESS = 1, OBJECT_THREAD = 2 };

enum { UUID_BYTES = 16, MEMORY_KIND_PAGEABLE = 1 };

static enum match match(struct database *database)
{
    return database_has(database, "StringTable") ? MATCH_CERTAIN : MATCH_NONE;
}

static int64_t take_word(struct cursor *words)
{
    int64_t word = (int64_t)cursor_unsigned(words, sizeof(uint32_t));

    return words->failed ? VALUE_NULL : word;
}

static struct cursor words_of(const struct query *rows, int column)
{
    struct slice blob = query_bytes(rows, column);

    return cursor_over(blob.bytes, blob.size);
}

/* Returns the thread of an object id, which is a blob that begins with a pid and a tid. */
static uint32_t thread_of(const struct query *rows, int column)
{
    struct importer *importer = rows->database->importer;
    struct cursor words = words_of(rows, column);
    uint32_t process = import_process(importer, take_word(&words));

    import_identify_unknown_process(importer, process);
    return import_thread(importer, process, take_word(&words));
}

/* String 0 holds "-- null --", and means no name. */
static uint32_t name_of(const struct query *rows, int column)
{
    return query_integer(rows, column) == 0 ? 0 : query_name(rows, column);
}

static void read_calls(struct database *database, const char *table, bool is_driver)
{
    enum { PID, TID, START, END, NUMBER, CORRELATION, COUNT };
    struct importer *importer = database->importer;
    struct query rows =
        query_table(database, table, "processId threadId start end cbid correlationId", "");
    struct buffer text = {0};
    struct map names = {0};
    int64_t values[COUNT];

    while (query_next(&rows)) {
        query_integers(&rows, 0, values, COUNT);

        uint32_t process = import_process(importer, values[PID]);
        uint32_t name = (uint32_t)map_get(&names, (uint64_t)values[NUMBER], 0);
        int64_t *row = import_row(importer, TABLE_CALLS);

        if (!name) {
            text.size = 0;
            nvprof_add_call_name(&text, is_driver, values[NUMBER]);
            name = import_word(importer, buffer_text(&text));
            import_allocated(importer, !name || map_put(&names, (uint64_t)values[NUMBER], 0, name));
            import_identify_unknown_process(importer, process);
        }
        /* Tids are signed in this table but unsigned in markers. The cast makes them match. */
        row[CALL_THREAD] =
            import_thread(importer, process,
                          values[TID] == VALUE_NULL ? VALUE_NULL : (int64_t)(uint32_t)values[TID]);
        row[CALL_START] = values[START] ? values[START] : VALUE_NULL;
        row[CALL_DURATION] = duration_between(row[CALL_START], values[END]);
        row[CALL_API] = import_word(importer, is_driver ? "cuda_driver" : "cuda_runtime");
        row[CALL_NAME] = name;
        row[CALL_CORRELATION] = values[CORRELATION];
        import_add_row(importer);
    }
    map_free(&names);
    buffer_free(&text);
}

static void add_payload(struct importer *importer, int64_t kind, struct cursor bytes)
{
    /* CUPTI's kinds of payload. All other kinds are unsigned integers. */
    enum { KIND_DOUBLE = 0, KIND_PERCENT = 2, KIND_INT64 = 4 };
    struct slice key = slice_of("payload");
    uint64_t bits = cursor_unsigned(&bytes, sizeof bits);
    char digits[MAX_INTEGER_BYTES + 1];

    snprintf(digits, sizeof digits, "%" PRIu64, bits);
    if (bytes.failed)
        return;
    if (kind == KIND_DOUBLE || kind == KIND_PERCENT)
        arg_list_add_real(&importer->args, key, value_to_real((int64_t)bits));
    else if (kind == KIND_INT64)
        arg_list_add_integer(&importer->args, key, (int64_t)bits);
    else
        import_number_arg(importer, key, slice_of(digits));
}

/* Returns the arguments of marker `id`, advancing `rows` (MARKER_DATA, in id order) to it. */
static uint32_t take_marker_args(struct query *rows, int64_t id)
{
    enum { ID, FLAGS, PAYLOAD_KIND, PAYLOAD, COLOR, CATEGORY };
    struct importer *importer = rows->database->importer;

    while (rows->statement && query_integer(rows, ID) < id)
        query_next(rows);
    if (!rows->statement || query_integer(rows, ID) != id)
        return 0;
    query_add_arg(rows, CATEGORY, slice_of("category"));
    if (query_integer(rows, FLAGS) & MARKER_HAS_COLOR)
        query_add_arg(rows, COLOR, slice_of("color"));
    add_payload(importer, query_integer(rows, PAYLOAD_KIND), words_of(rows, PAYLOAD));
    return import_arg_set(importer);
}

/* Reads the NVTX markers in order of id, so that each start is directly followed by its end. */
static void read_markers(struct database *database)
{
    enum { ID, FLAGS, TIME, OBJECT, NAME, DOMAIN };
    struct importer *importer = database->importer;
    struct query rows = query_table(database, ACTIVITY "MARKER",
                                    "id flags timestamp objectId name domain", "ORDER BY 1, 3, 2");
    struct query data = query_table(database, ACTIVITY "MARKER_DATA",
                                    "id flags payloadKind payload color category", "ORDER BY 1");
    struct span open = {0};

    query_next(&data);
    while (query_next(&rows)) {
        int64_t id = query_integer(&rows, ID), flags = query_integer(&rows, FLAGS);
        struct span span = {
            query_integer(&rows, TIME), VALUE_NULL,           id,
            thread_of(&rows, OBJECT),   name_of(&rows, NAME), name_of(&rows, DOMAIN),
            .nests_by_domain = true};

        if (flags & MARKER_START || !(flags & MARKER_END))
            span.arg_set = take_marker_args(&data, id);
        if (flags & MARKER_START) {
            if (open.thread)
                import_span(importer, open);
            open = span;
        } else if (!(flags & MARKER_END)) {
            span.form = SPAN_MARK;
            span.duration_ns = 0;
            import_span(importer, span);
        } else if (open.thread && open.id == id) {
            open.duration_ns = duration_between(open.start_ns, span.start_ns);
            open.form = open.thread == span.thread ? SPAN_NESTED : SPAN_FREE;
            import_span(importer, open);
            open.thread = 0;
        } else {
            import_skip(importer, "ends with no beginning", 1);
        }
    }
    if (open.thread)
        import_span(importer, open);
    query_end(&data);
}

static void read_names(struct database *database)
{
    struct importer *importer = database->importer;
    struct query rows = query_table(database, ACTIVITY "NAME", "objectKind objectId name", "");

    while (query_next(&rows)) {
        if (query_integer(&rows, 0) != OBJECT_PROCESS && query_integer(&rows, 0) != OBJECT_THREAD) {
            import_omit(importer, "names of devices, contexts and streams", 1);
            continue;
        }

        uint32_t id = thread_of(&rows, 1);
        struct imported_thread *thread = &importer->threads.items[id];
        uint32_t name = query_integer(&rows, 2) == 0 ? 0 : query_command_line(&rows, 2);

        if (query_integer(&rows, 0) == OBJECT_THREAD)
            thread->name = name;
        else
            importer->command = importer->processes.items[thread->process].command = name;
    }
}

static void read_devices(struct database *database)
{
    struct query rows = query_table(
        database, ACTIVITY "DEVICE",
        "id name uuid computeCapabilityMajor computeCapabilityMinor numMultiprocessors "
        "maxWarpsPerMultiprocessor maxBlocksPerMultiprocessor maxRegistersPerMultiprocessor "
        "maxSharedMemoryPerMultiprocessor",
        "");
    int64_t limits[DEVICE_LIMIT_COUNT];
    struct buffer uuid = {0};

    while (query_next(&rows)) {
        struct slice bytes = query_bytes(&rows, 2);

        uuid.size = 0;
        for (size_t i = 0; bytes.size == UUID_BYTES && i < UUID_BYTES; i++)
            buffer_printf(&uuid, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "",
                          (uint8_t)bytes.bytes[i]);
        query_integers(&rows, 3, limits, DEVICE_LIMIT_COUNT);
        import_device(database->importer, query_integer(&rows, 0), name_of(&rows, 1),
                      import_word(database->importer, buffer_text(&uuid)), limits);
    }
    buffer_free(&uuid);
}

static void read_environment(struct database *database)
{
    struct query rows = query_table(database, ACTIVITY "ENVIRONMENT",
                                    "deviceId timestamp environmentKind data", "");

    while (query_next(&rows)) {
        struct cursor words = words_of(&rows, 3);
        int64_t first = take_word(&words), values[] = {first, take_word(&words)};

        nvprof_add_reading(database->importer, import_unknown_process(database->importer),
                           query_integer(&rows, 0), query_integer(&rows, 1),
                           query_integer(&rows, 2), values);
    }
}

/* Tables of settings and of the profiler's own activity. */
static const char *const minor_tables[] = {"*Version",           "*_CONTEXT", "*_STREAM",
                                           "*_DEVICE_ATTRIBUTE", "*_PCIE",    "*_NVLINK",
                                           "*_OVERHEAD",         NULL};

static void read(struct database *database)
{
    const struct activities activities = {database, import_unknown_process(database->importer),
                                          MEMORY_KIND_PAGEABLE};

    database_load_strings(database, "StringTable", "_id_ value");
    read_names(database);
    read_devices(database);
    read_calls(database, ACTIVITY "RUNTIME", false);
    read_calls(database, ACTIVITY "DRIVER", true);
    cupti_read_kernels(&activities, ACTIVITY "CONCURRENT_KERNEL");
    cupti_read_kernels(&activities, ACTIVITY "KERNEL");
    cupti_read_copies(&activities, ACTIVITY "MEMCPY");
    cupti_read_copies(&activities, ACTIVITY "MEMCPY2");
    cupti_read_sets(&activities, ACTIVITY "MEMSET");
    read_markers(database);
    read_environment(database);
    for (struct query rows = query_table(database, "Version", "version", ""); query_next(&rows);)
        import_remark(database->importer, "Its schema has version %.*s",
                      SLICE_SHOWN(query_bytes(&rows, 0)));
    database_count_unread(database, minor_tables);
}

static bool is_xml_session(struct slice head)
{
    return slice_starts_with(head, "<?xml") && slice_contains(slice_before(head, 200), "<session");
}

static bool explain(const char *path, struct slice head, struct error *err)
{
    return is_xml_session(head) &&
           advise("is a Visual Profiler session in XML, not nvprof's SQLite file; record with: "
                  "nvprof -o run.nvvp PROGRAM",
                  path, err);
}

const struct import_format nvprof_format = {
    .name = "nvprof database",
    .tool = "nvprof",
    .help = "its SQLite file; its GPU trace as CSV or text",
    .match_database = match,
    .read_database = read,
    .closed = &(const struct closed_format){is_xml_session},
    .explain = explain,
};
