/*
 * Reads one `host` or `device_N` folder of a capture as a source, for `query`. The source is
 * described by info.json and start_info. As in `msprof --query`, the iterations are the steps in
 * sqlite/step_trace.db that belong to a computing model. If that file is missing or has no steps,
 * they come from msprof's exported files.
 */
#include "base/text.h"
#include "import/ascend/ascend.h"
#include "import/core/format.h"
#include "import/core/spans.h"

struct device_folder {
    struct importer *importer;
    const char *path;
    /*
     * The models that computed: those in the host's TaskInfo table or, without that table, those
     * with a run that used an AI core. `computing_runs` has the iter_id of each such run.
     */
    struct map computing_models, computing_runs;
    bool has_task_list, has_steps;
    struct map imported_steps; /* by model and number */
};

static void read_task_models(struct device_folder *folder, struct database *database)
{
    folder->has_task_list = database_has(database, "TaskInfo");
    for (struct query rows = query_table(database, "TaskInfo", "model_id", "GROUP BY 1");
         query_next(&rows);)
        import_allocated(folder->importer, map_put(&folder->computing_models,
                                                   (uint64_t)query_integer(&rows, 0), 0, 1));
}

static void read_core_runs(struct device_folder *folder, struct database *database)
{
    for (struct query rows =
             query_table(database, "HwtsIter", "iter_id ai_core_num", "WHERE ai_core_num > 0");
         query_next(&rows);)
        import_allocated(folder->importer,
                         map_put(&folder->computing_runs, (uint64_t)query_integer(&rows, 0), 0, 1));
}

static void read_steps(struct device_folder *folder, struct database *database)
{
    for (struct query rows = query_table(database, "step_trace_data", "model_id iter_id", "");
         query_next(&rows);) {
        if (map_get(&folder->computing_runs, (uint64_t)query_integer(&rows, 1), 0))
            import_allocated(folder->importer, map_put(&folder->computing_models,
                                                       (uint64_t)query_integer(&rows, 0), 0, 1));
    }
    folder->has_steps = ascend_read_step_tables(database, &folder->computing_models);
}

/* Turns a read failure into a warning, so that `query` still lists the folder. */
static void make_failure_a_warning(struct importer *importer)
{
    if (importer->failed && !resources_ran_out()) {
        error_prepend(importer->err, "iterations may be missing: ");
        import_keep_faulty(importer);
    }
}

/* Opens a database and calls `use`, unless the file is absent or empty. */
static void use_database(struct device_folder *folder, const char *relative_path,
                         void (*use)(struct device_folder *, struct database *))
{
    struct importer *importer = folder->importer;
    struct buffer path = {0};

    buffer_printf(&path, "%s/%s", folder->path, relative_path);
    if (!importer->failed && file_size_bytes(buffer_text(&path)) > 0) {
        struct input input;
        struct database database = {0};

        importer->path = path.bytes;
        importer->input = &input;
        importer->failed = !input_open(&input, path.bytes, NULL, importer->err);
        if (!importer->failed && database_open(&database, importer, &input))
            use(folder, &database);
        database_close(&database);
        input_close(&input);
        importer->path = folder->path;
        importer->input = NULL;
        make_failure_a_warning(importer);
    }
    buffer_free(&path);
}

/* Keeps only this device's iterations, once each. Exported files mix devices and repeat rows. */
static bool is_new_step_of_device(void *context, enum table table, int64_t *row)
{
    struct device_folder *folder = context;
    int64_t device = ascend_device_of(folder->path);
    uint64_t model = (uint64_t)row[ITERATION_MODEL], number = (uint64_t)row[ITERATION_NUMBER];

    if (table != TABLE_ITERATIONS || map_get(&folder->imported_steps, model, number) ||
        (row[ITERATION_DEVICE] != VALUE_NULL && row[ITERATION_DEVICE] != device))
        return false;
    row[ITERATION_DEVICE] = device;
    return import_allocated(folder->importer, map_put(&folder->imported_steps, model, number, 1));
}

static void read_exported_steps(struct device_folder *folder)
{
    struct importer *importer = folder->importer;

    importer->row_filter = is_new_step_of_device;
    importer->row_filter_context = folder;
    ascend_import_steps(importer, folder->path);
    make_failure_a_warning(importer);
    spans_finish(importer);
    importer->row_filter = NULL;
    importer->path = folder->path;
}

static void read_facts(struct importer *importer, const char *folder)
{
    struct ascend_info info = {0}, start = {0};
    struct buffer scratch = {0};

    ascend_info_load(&info, folder, "info.json");
    ascend_info_load(&start, folder, "start_info");
    if (info.root.type != JSON_OBJECT)
        import_defect(importer, "the info.json in %s is not readable JSON; copy it again", folder);
    importer->job = import_name(importer, json_text(json_get(info.root, "jobInfo"), &scratch));
    importer->rank = json_integer(json_get(info.root, "rank_id"), VALUE_NULL);
    importer->stated_time =
        import_name(importer, json_text(json_get(start.root, "collectionDateBegin"), &scratch));

    struct json_value devices = json_get(info.root, "devices");
    bool is_host = strcmp(text_base_name(folder), "host") == 0 ||
                   (devices.type == JSON_STRING && devices.text.size == 0);

    importer->stated_device =
        import_name(importer, is_host                         ? slice_of(STATED_HOST)
                              : slice_is_digits(devices.text) ? devices.text
                                                              : slice_of(STATED_UNKNOWN));
    buffer_free(&info.text);
    buffer_free(&start.text);
    buffer_free(&scratch);
}

static void read_folder(struct importer *importer, const char *path)
{
    struct device_folder folder = {.importer = importer, .path = path};

    importer->device = ascend_device_of(path);
    use_database(&folder, "../host/sqlite/ge_info.db", read_task_models);
    if (!folder.has_task_list)
        use_database(&folder, "sqlite/hwts-rec.db", read_core_runs);
    use_database(&folder, "sqlite/step_trace.db", read_steps);
    if (!folder.has_steps)
        read_exported_steps(&folder);
    read_facts(importer, path);
    map_free(&folder.computing_models);
    map_free(&folder.computing_runs);
    map_free(&folder.imported_steps);
}

const struct import_format ascend_device_folder_format = {
    .name = "Ascend device folder",
    .match_folder = ascend_is_device_folder,
    .read_folder = read_folder,
    .is_section = true,
};
