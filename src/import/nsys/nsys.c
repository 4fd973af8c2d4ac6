/*
 * The SQLite export of Nsight Systems. It can hold the recorded process's whole environment and
 * output, which we must not copy. So from its metadata we select only specific entries, by name.
 */
#include "base/decimal.h"
#include "base/text.h"
#include "import/core/format.h"
#include "import/core/spans.h"
#include "import/cupti/cupti.h"

enum nvtx_type {
    NVTX_MARK = 34,
    NVTX_THREAD_NAME = 39,
    NVTX_PUSH_POP = 59,
    NVTX_START_END = 60,
    NVTX_TEXT_MARK = 65,
    NVTX_TEXT_PUSH_POP = 70,
    NVTX_TEXT_START_END = 71,
};

enum event_class {
    CLASS_CUDA_DRIVER = 1,
    /* Rows of these classes are not calls: they mark where a library's tracing began or ended. */
    CLASS_FIRST_NOTICE = 31,
    CLASS_LAST_NOTICE = 36,
    /* An extra row that encloses a call's own row, and carries the call's backtrace. */
    CLASS_CUDA_BACKTRACE = 67,
};

enum { MIN_VERSION_DIGITS = 4, MEMORY_KIND_PAGEABLE = 0 };

static enum match match(struct database *database)
{
    return database_has(database, "StringIds") || database_has(database, "EXPORT_META_DATA") ||
                   database_has(database, "META_DATA_EXPORT") ||
                   database_has(database, "NVTX_EVENTS")
               ? MATCH_CERTAIN
               : MATCH_NONE;
}

static void read_command(struct database *database)
{
    struct buffer command = {0};
    struct query words =
        query_table(database, "META_DATA_CAPTURE", "name value",
                    "WHERE name = 'PROCESS_0:COMMAND' OR name GLOB 'PROCESS_0:ARGUMENT_*' "
                    "ORDER BY name != 'PROCESS_0:COMMAND', length(name), name");

    while (query_next(&words))
        text_add_shell_word(&command, query_bytes(&words, 1).bytes);
    database->importer->command =
        import_command_line(database->importer, slice_of(buffer_text(&command)));
    buffer_free(&command);
}

static bool map_gpu(struct activities *activities, int64_t pid, int64_t number, int64_t gpu)
{
    return gpu >= 0 && number >= 0 &&
           import_allocated(
               activities->database->importer,
               map_put(&activities->gpus, (uint64_t)pid, (uint64_t)number, (uint64_t)gpu + 1));
}

/* Uses the host's GPU numbers if TARGET_INFO_CUDA_DEVICE gives them, and otherwise CUDA's. */
static void read_devices(struct activities *activities)
{
    enum { ID, CUDA_NUMBER, NAME, UUID, LIMITS };
    struct database *database = activities->database;
    struct query rows = query_table(database, "TARGET_INFO_CUDA_DEVICE", "pid cudaId gpuId", "");
    int64_t limits[DEVICE_LIMIT_COUNT];
    bool is_mapped = false;

    while (query_next(&rows))
        is_mapped |= map_gpu(activities, query_integer(&rows, 0), query_integer(&rows, 1),
                             query_integer(&rows, 2));
    for (rows = query_table(database, "TARGET_INFO_GPU",
                            "id cuDevice name uuid computeMajor computeMinor smCount "
                            "maxWarpsPerSm maxBlocksPerSm maxRegistersPerSm maxShmemPerSm",
                            "");
         query_next(&rows);) {
        int64_t id = query_integer(&rows, ID), number = query_integer(&rows, CUDA_NUMBER);

        if (is_mapped)
            map_gpu(activities, VALUE_NULL, number, id);
        else if (database_has_column(database, "TARGET_INFO_GPU", "cuDevice"))
            id = number;
        query_integers(&rows, LIMITS, limits, DEVICE_LIMIT_COUNT);
        import_device(database->importer, id, query_name(&rows, NAME), query_name(&rows, UUID),
                      limits);
    }
}

static void read_run(struct database *database)
{
    struct importer *importer = database->importer;
    struct query rows;

    importer->keeps_origin = true;
    read_command(database);
    for (rows = query_table(database, "TARGET_INFO_SYSTEM_ENV", "name value",
                            "WHERE name = 'Hostname'");
         query_next(&rows);)
        importer->host = import_name(importer, query_bytes(&rows, 1));
    for (rows = query_table(database, "TARGET_INFO_SESSION_START_TIME", "utcEpochNs", "");
         query_next(&rows);)
        importer->epoch_ns = query_integer(&rows, 0);
    for (rows = query_table(database, "PROCESSES", "globalPid name", ""); query_next(&rows);) {
        uint32_t process = nsys_process(importer, query_integer(&rows, 0));

        /* The table lists every process of the machine. Keep only the commands of recorded ones. */
        if (importer->processes.items[process].is_used)
            importer->processes.items[process].command = query_command_line(&rows, 1);
    }
    for (rows = query_table(database, "MPI_RANKS", "globalTid rank", ""); query_next(&rows);) {
        uint32_t process = nsys_process(importer, query_integer(&rows, 0));

        importer->processes.items[process].rank = query_integer(&rows, 1);
    }
}

static void name_threads(struct database *database)
{
    struct importer *importer = database->importer;

    for (struct query rows = query_table(database, "ThreadNames", "globalTid nameId", "");
         query_next(&rows);) {
        uint32_t id = nsys_thread(importer, query_integer(&rows, 0));
        struct imported_thread *thread = &importer->threads.items[id];

        if (thread->is_used && !thread->name)
            thread->name = query_command_line(&rows, 1);
    }
}

/* Turns cudaMalloc_v3020 into cudaMalloc, but keeps cuMemAlloc_v2, which is a real name. */
static struct slice without_version(struct slice name)
{
    size_t start = slice_find_last(name, '_');
    struct slice version = slice_from(name, start);

    return slice_skip(&version, "_v") && version.size >= MIN_VERSION_DIGITS &&
                   slice_is_digits(version)
               ? slice_before(name, start)
               : name;
}

static void read_calls(struct database *database, const char *table, const char *api)
{
    enum { THREAD, START, END, NAME, CORRELATION, CLASS, COUNT };
    struct importer *importer = database->importer;
    struct query rows = query_table(
        database, table, "globalTid start end nameId|textId correlationId eventClass", "");
    int64_t values[COUNT];

    while (query_next(&rows)) {
        query_integers(&rows, 0, values, COUNT);
        if (values[CLASS] >= CLASS_FIRST_NOTICE && values[CLASS] <= CLASS_LAST_NOTICE) {
            import_omit(importer, "notices of the profiler", 1);
            continue;
        }

        if (values[CLASS] == CLASS_CUDA_BACKTRACE) {
            import_omit(importer, "second listings of calls", 1);
            continue;
        }

        int64_t *row = import_row(importer, TABLE_CALLS);

        row[CALL_THREAD] = nsys_thread(importer, values[THREAD]);
        row[CALL_START] = values[START];
        row[CALL_DURATION] = duration_between(values[START], values[END]);
        row[CALL_API] =
            import_word(importer, values[CLASS] == CLASS_CUDA_DRIVER ? "cuda_driver" : api);
        row[CALL_NAME] =
            import_name(importer, without_version(database_string(database, values[NAME])));
        row[CALL_CORRELATION] = values[CORRELATION];
        import_add_row(importer);
    }
}

static void name_thread(struct importer *importer, uint32_t thread, struct slice name)
{
    importer->threads.items[thread].name = import_command_line(importer, name);
    if (slice_skip(&name, "MPI Rank "))
        decimal_integer(name,
                        &importer->processes.items[importer->threads.items[thread].process].rank);
}

#define NVTX_COLUMNS "globalTid start end eventType domainId textId text"
#define NVTX_ARG_COLUMNS                                                                            \
    " +category +color +uint64Value +int64Value +doubleValue +uint32Value +int32Value +floatValue " \
    "$jsonTextId +jsonText +binaryData"

enum { NVTX_THREAD, NVTX_START, NVTX_END, NVTX_TYPE, NVTX_DOMAIN_ID, NVTX_TEXT_ID, NVTX_TEXT };

static struct slice nvtx_text(const struct query *rows)
{
    struct slice text = query_bytes(rows, NVTX_TEXT);

    return text.size ? text : database_string(rows->database, query_integer(rows, NVTX_TEXT_ID));
}

/* Whether an NVTX event only names something, such as a category, thread, domain or stream. */
static bool only_names(int64_t type)
{
    return type == 33 || type == NVTX_THREAD_NAME || type == 64 || (type >= 72 && type <= 76) ||
           (type >= 97 && type <= 99);
}

static void add_nvtx_event(const struct query *rows, const struct map *domains)
{
    struct importer *importer = rows->database->importer;
    int64_t values[NVTX_TEXT_ID];

    query_integers(rows, 0, values, NVTX_TEXT_ID);

    int64_t type = values[NVTX_TYPE];
    struct span span = {
        .start_ns = values[NVTX_START],
        .duration_ns = duration_between(values[NVTX_START], values[NVTX_END]),
        .thread = nsys_thread(importer, values[NVTX_THREAD]),
        .domain = (uint32_t)map_get(domains, nsys_process(importer, values[NVTX_THREAD]),
                                    (uint64_t)values[NVTX_DOMAIN_ID]),
        .nests_by_domain = true,
    };

    if (type == NVTX_MARK || type == NVTX_TEXT_MARK) {
        span.form = SPAN_MARK;
        span.duration_ns = 0;
    } else if (type == NVTX_START_END || type == NVTX_TEXT_START_END) {
        span.form = SPAN_FREE;
    } else if (type != NVTX_PUSH_POP && type != NVTX_TEXT_PUSH_POP) {
        if (type == NVTX_THREAD_NAME)
            name_thread(importer, span.thread, nvtx_text(rows));
        if (only_names(type))
            import_omit(importer, "NVTX events that only name things", 1);
        else
            import_skip(importer, "NVTX events of other types", 1);
        return;
    }
    span.name = import_name(importer, nvtx_text(rows));
    query_add_args(rows);
    import_span(importer, span);
}

static void read_nvtx(struct database *database)
{
    struct importer *importer = database->importer;
    struct map domains = {0};
    /* An event of type 75 creates an NVTX domain. */
    struct query rows = query_table(database, "NVTX_EVENTS", NVTX_COLUMNS, "WHERE eventType = 75");

    while (query_next(&rows)) {
        uint32_t name = import_name(importer, nvtx_text(&rows));

        import_allocated(importer,
                         !name || map_put(&domains,
                                          nsys_process(importer, query_integer(&rows, NVTX_THREAD)),
                                          (uint64_t)query_integer(&rows, NVTX_DOMAIN_ID), name));
    }
    for (rows = query_table(database, "NVTX_EVENTS", NVTX_COLUMNS NVTX_ARG_COLUMNS, "");
         query_next(&rows);)
        add_nvtx_event(&rows, &domains);
    map_free(&domains);
    spans_flush(importer, NULL, NULL);
}

/* Tables of names, of settings and of the profiler's own activity. */
static const char *const minor_tables[] = {"TARGET_INFO_*",
                                           "META_DATA_*",
                                           "EXPORT_META_DATA*",
                                           "ANALYSIS_*",
                                           "ProcessStreams*",
                                           "UnwindMethodType*",
                                           "DIAGNOSTIC_EVENT*",
                                           "NVTX_PAYLOAD_*",
                                           "PROFILER_OVERHEAD*",
                                           "CUPTI_ACTIVITY_KIND_OVERHEAD*",
                                           NULL};

static void read(struct database *database)
{
    static const char *const call_tables[][2] = {
        {ACTIVITY "RUNTIME", "cuda_runtime"},
        {"OSRT_API", "os"},
        {"CUBLAS_EVENTS", "cublas"},
        {"CUDNN_EVENTS", "cudnn"},
        {"MPI_P2P_EVENTS", "mpi"},
        {"MPI_COLLECTIVES_EVENTS", "mpi"},
        {"MPI_START_WAIT_EVENTS", "mpi"},
        {"MPI_OTHER_EVENTS", "mpi"},
    };
    struct importer *importer = database->importer;
    struct activities activities = {database, import_unknown_process(importer),
                                    MEMORY_KIND_PAGEABLE};

    database_load_strings(database, "StringIds", "id value");
    read_devices(&activities);
    cupti_read_kernels(&activities, ACTIVITY "KERNEL");
    cupti_read_copies(&activities, ACTIVITY "MEMCPY");
    cupti_read_sets(&activities, ACTIVITY "MEMSET");
    map_free(&activities.gpus);
    for (size_t i = 0; i < COUNT_OF(call_tables); i++)
        read_calls(database, call_tables[i][0], call_tables[i][1]);
    read_nvtx(database);
    nsys_read_samples(database);
    nsys_read_switches(database);
    name_threads(database);
    read_run(database);
    if (database_has(database, ACTIVITY "GRAPH_TRACE"))
        import_remark(importer,
                      "Kernels inside CUDA graphs are seen only with nsys --cuda-graph-trace=node");
    database_count_unread(database, minor_tables);
}

static bool is_closed(struct slice head)
{
    return slice_starts_with(head, "NVIDIA Tegra Profiler Report");
}

const struct import_format nsys_format = {
    .name = "Nsight Systems export",
    .tool = "Nsight Systems",
    .help = "its SQLite export",
    .match_database = match,
    .read_database = read,
    .closed = &(const struct closed_format){is_closed, "an Nsight Systems report",
                                            "nsys export --type sqlite", "-o", ".sqlite"},
};
