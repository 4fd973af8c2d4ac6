#include "import/cupti/cupti.h"

#include "import/core/transfer_kind.h"

#define COMMON_COLUMNS "globalPid deviceId streamId start end correlationId "

enum { PID, DEVICE, STREAM, START, END, CORRELATION, FIRST_OWN };

enum {
    ID_BITS = 24,
    ID_MASK = (1 << ID_BITS) - 1,
};

uint32_t nsys_process(struct importer *importer, int64_t global_id)
{
    return import_process(importer,
                          global_id == VALUE_NULL ? VALUE_NULL : global_id >> ID_BITS & ID_MASK);
}

uint32_t nsys_thread(struct importer *importer, int64_t global_id)
{
    return import_thread(importer, nsys_process(importer, global_id),
                         global_id == VALUE_NULL ? VALUE_NULL : global_id & ID_MASK);
}

/* Returns the host's number for a CUDA device: CUDA_VISIBLE_DEVICES renumbers them per process. */
static int64_t gpu_of(const struct activities *activities, uint32_t process, int64_t device)
{
    int64_t pid = activities->database->importer->processes.items[process].pid;
    uint64_t gpu = map_get(&activities->gpus, (uint64_t)pid, (uint64_t)device);

    gpu = gpu ? gpu : map_get(&activities->gpus, (uint64_t)VALUE_NULL, (uint64_t)device);
    return gpu ? (int64_t)(gpu - 1) : device;
}

static int64_t *begin_row(const struct activities *activities, const struct query *rows,
                          enum table table)
{
    struct importer *importer = rows->database->importer;
    int64_t values[FIRST_OWN], *row = import_row(importer, table);

    query_integers(rows, 0, values, FIRST_OWN);
    /* CUPTI sets both start and end to 0 for work that had not finished. */
    if (values[START] == 0 && values[END] == 0)
        values[START] = VALUE_NULL;
    row[KERNEL_PROCESS] =
        values[PID] == VALUE_NULL ? activities->process : nsys_process(importer, values[PID]);
    row[KERNEL_DEVICE] = gpu_of(activities, (uint32_t)row[KERNEL_PROCESS], values[DEVICE]);
    row[KERNEL_STREAM] = values[STREAM];
    row[KERNEL_START] = values[START];
    row[KERNEL_DURATION] = duration_between(values[START], values[END]);
    row[table == TABLE_KERNELS ? KERNEL_CORRELATION : TRANSFER_CORRELATION] = values[CORRELATION];
    return row;
}

void cupti_read_kernels(const struct activities *activities, const char *table)
{
    struct database *database = activities->database;
    struct query rows = query_table(
        database, table,
        COMMON_COLUMNS "demangledName|name|mangledName shortName graphNodeId gridX gridY "
                       "gridZ blockX blockY blockZ registersPerThread staticSharedMemory "
                       "dynamicSharedMemory",
        "");

    while (query_next(&rows)) {
        int64_t *row = begin_row(activities, &rows, TABLE_KERNELS);
        uint32_t name = query_name(&rows, FIRST_OWN);

        row[KERNEL_NAME] = name ? name : query_name(&rows, FIRST_OWN + 1);
        row[KERNEL_GRAPH_NODE] = query_integer(&rows, FIRST_OWN + 2);
        for (int i = 0; i < GEOMETRY_COUNT; i++)
            row[geometry_columns[i]] = query_integer(&rows, FIRST_OWN + 3 + i);
        if (row[KERNEL_GRAPH_NODE] == 0)
            row[KERNEL_GRAPH_NODE] = VALUE_NULL;
        import_add_row(database->importer);
    }
}

void cupti_read_copies(const struct activities *activities, const char *table)
{
    struct database *database = activities->database;
    enum { BYTES, KIND, FROM, TO, COUNT };
    struct query rows =
        query_table(database, table, COMMON_COLUMNS "bytes copyKind srcKind dstKind", "");
    int64_t values[COUNT], pageable = activities->pageable;

    while (query_next(&rows)) {
        int64_t *row = begin_row(activities, &rows, TABLE_TRANSFERS);

        query_integers(&rows, FIRST_OWN, values, COUNT);
        row[TRANSFER_BYTES] = values[BYTES];
        row[TRANSFER_KIND] = import_word(database->importer, transfer_kind_numbered(values[KIND]));
        if (values[FROM] == pageable || values[TO] == pageable)
            row[TRANSFER_HOST_MEMORY] = import_word(database->importer, MEMORY_PAGEABLE);
        else if (values[FROM] == pageable + 1 || values[TO] == pageable + 1)
            row[TRANSFER_HOST_MEMORY] = import_word(database->importer, MEMORY_PINNED);
        import_add_row(database->importer);
    }
}

void cupti_read_sets(const struct activities *activities, const char *table)
{
    struct database *database = activities->database;
    struct query rows = query_table(database, table, COMMON_COLUMNS "bytes", "");

    while (query_next(&rows)) {
        int64_t *row = begin_row(activities, &rows, TABLE_TRANSFERS);

        row[TRANSFER_BYTES] = query_integer(&rows, FIRST_OWN);
        row[TRANSFER_KIND] = import_word(database->importer, "set");
        import_add_row(database->importer);
    }
}

void nvprof_add_reading(struct importer *importer, uint32_t process, int64_t device,
                        int64_t time_ns, int64_t kind, const int64_t values[2])
{
    static const struct {
        const char *names[2], *unit;
        double divisor;
    } kinds[] = {
        [ENVIRONMENT_CLOCKS] = {{"sm_clock", "memory_clock"}, "MHz", 1},
        [ENVIRONMENT_TEMPERATURE] = {{"temperature"}, "C", 1},
        [ENVIRONMENT_POWER] = {{"power", "power_limit"}, "W", 1000},
        [ENVIRONMENT_FAN] = {{"fan"}, "%", 1},
    };

    if (kind < ENVIRONMENT_CLOCKS || kind > ENVIRONMENT_FAN || values[0] == VALUE_NULL) {
        import_skip(importer, "system readings of unknown kinds", 1);
        return;
    }
    for (int i = 0; i < 2 && kinds[kind].names[i] && values[i] != VALUE_NULL; i++)
        import_counter(importer, process, device, time_ns, kinds[kind].names[i], kinds[kind].unit,
                       value_from_real((double)values[i] / kinds[kind].divisor));
}
