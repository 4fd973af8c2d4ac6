/* The databases that msprof and torch_npu export, and msprof's own step_trace.db. */
#include <math.h>

#include "base/decimal.h"
#include "base/text.h"
#include "import/ascend/ascend.h"
#include "import/core/args.h"
#include "import/core/format.h"
#include "import/core/spans.h"

enum mstx_type {
    MSTX_PUSH_POP = 1,
    MSTX_START_END = 2,
};

enum { USUAL_TIMER_MHZ = 100 };

static enum match match(struct database *database)
{
    return database_has(database, "STRING_IDS") ? MATCH_CERTAIN : MATCH_NONE;
}

static uint32_t thread_of(struct importer *importer, int64_t global_id)
{
    bool is_known = global_id != VALUE_NULL;
    uint32_t process = import_process(importer, is_known ? global_id >> 32 : VALUE_NULL);

    return import_thread(importer, process, is_known ? global_id & UINT32_MAX : VALUE_NULL);
}

static uint32_t process_of(struct importer *importer, int64_t pid)
{
    return import_process(importer, pid > 0 ? pid : VALUE_NULL);
}

static void read_run(struct database *database)
{
    struct importer *importer = database->importer;
    struct query rows;
    int devices = 0;

    for (rows = query_table(database, "NPU_INFO", "id name", ""); query_next(&rows);)
        import_device(importer, query_integer(&rows, 0), query_name(&rows, 1), 0, NULL);
    for (rows = query_table(database, "HOST_INFO", "hostName", ""); query_next(&rows);)
        importer->host = query_name(&rows, 0);
    for (rows = query_table(database, "RANK_DEVICE_MAP", "rankId deviceId", "");
         query_next(&rows);) {
        importer->rank = query_integer(&rows, 0) >= 0 ? query_integer(&rows, 0) : importer->rank;
        importer->device =
            devices++ == 0 && query_integer(&rows, 1) >= 0 ? query_integer(&rows, 1) : VALUE_NULL;
    }
}

/* A task that computes is a kernel; waits, copies and the steps of a collective are ranges. */
static void read_tasks(struct database *database)
{
    enum {
        ID,
        PID,
        DEVICE,
        STREAM,
        START,
        END,
        CONNECTION,
        TYPE,
        TASK_ID,
        MODEL,
        CONTEXT,
        COMPUTE_ID,
        NAME,
        CORE,
        BLOCKS,
        COUNT
    };
    struct importer *importer = database->importer;
    struct query rows = query_join(
        database, "TASK",
        "globalTaskId globalPid deviceId streamId startNs endNs connectionId taskType "
        "+taskId +modelId +contextId",
        "COMPUTE_TASK_INFO",
        "globalTaskId name taskType blockDim|blockNum|block_dim "
        "$opType $opState $hf32Eligible +mixBlockDim +mixBlockNum $attrInfo $inputShapes "
        "$inputDataTypes $inputFormats $outputShapes $outputDataTypes $outputFormats",
        "globalTaskId");
    int64_t values[COUNT];

    while (query_next(&rows)) {
        query_integers(&rows, 0, values, COUNT);

        int64_t duration_ns = duration_between(values[START], values[END]);

        query_add_args(&rows);
        if (values[COMPUTE_ID] == VALUE_NULL) {
            import_span(importer, (struct span){values[START], duration_ns,
                                                .thread = import_stream_thread(
                                                    importer, values[DEVICE], values[STREAM]),
                                                .name = query_name(&rows, TYPE),
                                                .domain = import_word(importer, "task"),
                                                .is_on_device = true});
            continue;
        }

        int64_t *row = import_row(importer, TABLE_KERNELS);

        row[KERNEL_PROCESS] = process_of(importer, values[PID]);
        row[KERNEL_DEVICE] = values[DEVICE];
        row[KERNEL_STREAM] = values[STREAM];
        row[KERNEL_START] = values[START];
        row[KERNEL_DURATION] = duration_ns;
        row[KERNEL_NAME] = query_name(&rows, NAME);
        row[KERNEL_CORRELATION] = ascend_connection(values[CONNECTION]);
        row[KERNEL_GRID_X] = values[BLOCKS];
        row[KERNEL_ARG_SET] = import_arg_set(importer);
        row[KERNEL_TYPE] = query_name(&rows, CORE);
        import_add_row(importer);
    }
}

static void read_metrics(struct database *database)
{
    struct importer *importer = database->importer;
    struct query rows = query_join(database, "TASK_PMU_INFO", "globalTaskId name value", "TASK",
                                   "globalTaskId globalPid connectionId", "globalTaskId");

    while (query_next(&rows)) {
        int64_t *row = import_row(importer, TABLE_KERNEL_METRICS);

        row[METRIC_PROCESS] = process_of(importer, query_integer(&rows, 4));
        row[METRIC_CORRELATION] = ascend_connection(query_integer(&rows, 5));
        row[METRIC_NAME] = query_name(&rows, 1);
        row[METRIC_VALUE] = query_real(&rows, 2);
        import_add_row(importer);
    }
}

static void read_collectives(struct database *database)
{
    struct importer *importer = database->importer;
    struct query rows =
        query_table(database, "COMMUNICATION_OP",
                    "startNs endNs opName groupName deviceId "
                    "+connectionId +opId $opType $algType +dataType +count +relay +retry",
                    "");

    while (query_next(&rows)) {
        int64_t start_ns = query_integer(&rows, 0), device = query_integer(&rows, 4);

        query_add_args(&rows);
        import_span(importer,
                    (struct span){
                        start_ns, duration_between(start_ns, query_integer(&rows, 1)),
                        .thread = import_stream_thread(
                            importer, device == VALUE_NULL ? importer->device : device, VALUE_NULL),
                        .name = query_name(&rows, 2),
                        .domain = import_word(importer, DOMAIN_COMMUNICATION),
                        .detail = query_name(&rows, 3), .form = SPAN_FREE, .is_on_device = true});
    }
}

static void read_host_events(struct database *database, const char *table, bool are_calls)
{
    enum {
        THREAD,
        START,
        END,
        CONNECTION,
        TYPE,
        NAME,
        SEQUENCE,
        FORWARD_THREAD,
        DTYPES,
        SHAPES,
        TYPE_ID,
        TYPE_NAME
    };
    struct importer *importer = database->importer;
    struct query rows = query_join(database, table,
                                   "globalTid startNs endNs connectionId type name "
                                   "+sequenceNumber +fwdThreadId $inputDtypes $inputShapes",
                                   "ENUM_API_TYPE", "type|id name", "type");
    int64_t values[TYPE];

    while (query_next(&rows)) {
        query_integers(&rows, 0, values, TYPE);

        struct span span = {values[START], duration_between(values[START], values[END]),
                            .thread = thread_of(importer, values[THREAD]),
                            .name = query_name(&rows, NAME),
                            .domain = query_name(&rows, TYPE_NAME)};

        import_identify_unknown_process(importer, importer->threads.items[span.thread].process);
        query_add_args(&rows);
        if (!are_calls) {
            import_span(importer, span);
            continue;
        }

        int64_t *row = import_row(importer, TABLE_CALLS);

        row[CALL_THREAD] = span.thread;
        row[CALL_START] = span.start_ns;
        row[CALL_DURATION] = span.duration_ns;
        row[CALL_API] = span.domain ? span.domain : import_word(importer, "cann");
        row[CALL_ARG_SET] = import_arg_set(importer);
        row[CALL_NAME] = span.name;
        row[CALL_CORRELATION] = ascend_connection(values[CONNECTION]);
        import_add_row(importer);
    }
}

static void read_annotations(struct database *database)
{
    struct importer *importer = database->importer;
    struct query rows =
        query_table(database, "MSTX_EVENTS",
                    "globalTid startNs endNs eventType message domainId +category", "");

    while (query_next(&rows)) {
        int64_t start_ns = query_integer(&rows, 1), type = query_integer(&rows, 3);
        enum span_form form = type == MSTX_PUSH_POP    ? SPAN_NESTED
                              : type == MSTX_START_END ? SPAN_FREE
                                                       : SPAN_MARK;

        query_add_args(&rows);
        import_span(importer,
                    (struct span){
                        start_ns,
                        form == SPAN_MARK ? 0 : duration_between(start_ns, query_integer(&rows, 2)),
                        .thread = thread_of(importer, query_integer(&rows, 0)),
                        .name = query_name(&rows, 4), .domain = query_name(&rows, 5),
                        .form = (uint8_t)form, .nests_by_domain = true});
    }
}

static void read_counters(struct database *database)
{
    struct importer *importer = database->importer;
    struct buffer name = {0};
    struct query rows;

    for (rows = query_table(database, "AICORE_FREQ", "deviceId timestampNs freq", "");
         query_next(&rows);)
        import_counter(importer, import_unknown_process(importer), query_integer(&rows, 0),
                       query_integer(&rows, 1), "ai_core_clock", "MHz", query_real(&rows, 2));
    for (rows = query_table(database, "NPU_MEM", "deviceId timestampNs hbm type", "");
         query_next(&rows);) {
        name.size = 0;
        buffer_printf(&name, "%.*s_hbm",
                      SLICE_SHOWN(database_string(database, query_integer(&rows, 3))));
        import_counter(importer, import_unknown_process(importer), query_integer(&rows, 0),
                       query_integer(&rows, 1), buffer_text(&name), "B", query_real(&rows, 2));
    }
    buffer_free(&name);
}

/* Tables of names and settings, and the tables that MindStudio Insight adds, hold no events. */
static const char *const minor_tables[] = {"_*", "[a-z]*", "META_DATA", "SESSION_TIME_INFO", NULL};

static void read(struct database *database)
{
    struct importer *importer = database->importer;

    database_load_strings(database, "STRING_IDS", "id value");
    read_run(database);
    read_tasks(database);
    read_metrics(database);
    read_collectives(database);
    read_host_events(database, "CANN_API", true);
    read_host_events(database, "PYTORCH_API", false);
    read_annotations(database);
    read_counters(database);
    for (struct query rows = query_table(database, "STEP_TIME", "id startNs endNs", "");
         query_next(&rows);)
        import_iteration(importer, import_unknown_process(importer), importer->device, VALUE_NULL,
                         query_integer(&rows, 0), query_integer(&rows, 1),
                         duration_between(query_integer(&rows, 1), query_integer(&rows, 2)));
    spans_flush(importer, NULL, NULL);
    database_count_unread(database, minor_tables);
}

const struct import_format ascend_database_format = {
    .name = "Ascend database",
    .match_database = match,
    .read_database = read,
};

static enum match match_steps(struct database *database)
{
    return database_has(database, "step_trace_data") || database_has(database, "StepTime")
               ? MATCH_CERTAIN
               : MATCH_NONE;
}

/* Reads the timer's frequency from device_N/info.json. The database is in device_N/sqlite. */
static double timer_mhz(struct importer *importer)
{
    struct buffer folder = {0};
    struct ascend_info info = {0};
    struct json_value device = {0};
    double mhz;

    buffer_printf(&folder, "%.*s..", (int)(text_base_name(importer->path) - importer->path),
                  importer->path);
    ascend_info_load(&info, buffer_text(&folder), "info.json");

    struct json walk = json_enter(json_get(info.root, "DeviceInfo"));

    if (!json_element(&walk, &device) ||
        !decimal_real(json_get(device, "hwts_frequency").text, &mhz) || mhz < 1) {
        mhz = USUAL_TIMER_MHZ;
        import_remark(
            importer,
            "No info.json gives the timer's rate, so steps are timed at the usual 100 MHz");
    }
    buffer_free(&info.text);
    buffer_free(&folder);
    return mhz;
}

static int64_t ticks_to_ns(int64_t ticks, double mhz)
{
    long double ns = (long double)ticks * 1000 / mhz;

    return ticks >= 0 && ns < MAX_IMPORTED_NS ? llroundl(ns) : VALUE_NULL;
}

bool ascend_read_step_tables(struct database *database, const struct map *computing_models)
{
    enum { BY_MODEL, BY_TIME };
    static const char *const tables[] = {"step_trace_data", "StepTime"};
    struct importer *importer = database->importer;
    double mhz = timer_mhz(importer);
    struct map table_by_model = {0};
    bool has_steps = false;
    /* Steps use another clock than events, so they get start times only if there are no events. */
    bool is_alone = importer->row_counts[TABLE_KERNELS] + importer->row_counts[TABLE_CALLS] +
                        importer->row_counts[TABLE_RANGES] ==
                    0;

    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        struct query rows =
            query_table(database, tables[i], "model_id index_id step_start step_end", "");

        while (query_next(&rows)) {
            int64_t start = query_integer(&rows, 2);
            uint64_t model = (uint64_t)query_integer(&rows, 0),
                     table = map_get(&table_by_model, model, 0);
            int64_t duration_ns =
                ticks_to_ns(duration_between(start, query_integer(&rows, 3)), mhz);

            has_steps = true;
            if (computing_models && i == BY_MODEL && !map_get(computing_models, model, 0))
                continue;
            /* Like `msprof --query`, ignores a StepTime duration if the step has a model. */
            if (computing_models && i == BY_TIME && model != ASCEND_NO_MODEL)
                duration_ns = VALUE_NULL;
            /* If both tables list a model's steps, only the first table's are kept. */
            if (table && table != i + 1) {
                import_omit(importer, "second listings of steps", 1);
                continue;
            }
            import_allocated(importer, map_put(&table_by_model, model, 0, i + 1));
            import_iteration(importer, import_unknown_process(importer), importer->device,
                             query_integer(&rows, 0), query_integer(&rows, 1),
                             is_alone ? ticks_to_ns(start, mhz) : VALUE_NULL, duration_ns);
        }
    }
    map_free(&table_by_model);
    return has_steps;
}

static void read_steps(struct database *database)
{
    ascend_read_step_tables(database, NULL);
    database_count_unread(database, minor_tables);
}

const struct import_format ascend_step_database_format = {
    .name = "Ascend step database",
    .match_database = match_steps,
    .read_database = read_steps,
};
