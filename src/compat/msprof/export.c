#include "compat/msprof/export.h"

#include <inttypes.h>

#include "analysis/common/iterations.h"
#include "command/exporting.h"
#include "compat/common/files.h"
#include "compat/common/vendor_table.h"
#include "import/ascend/ascend.h"
#include "report/format/format.h"

/* Tasks of these types are not operators: they synchronise other tasks, or move data. */
#define IS_OPERATOR                                                                                \
    "NOT EXISTS (SELECT 1 FROM (VALUES ('EVENT_'), ('NOTIFY_'), ('PROFILING_'), ('PLACE_HOLDER')," \
    " ('MEMCPY'), ('REDUCE_ASYNC'), ('RDMA')) WHERE instr(type, column1) = 1)"

/* clang-format off */
static const struct summary_file {
    const char *kind, *condition;
    const struct field *fields;
} summary_files[] = {
    {"op_summary", IS_OPERATOR,
     (const struct field[]){{"Device_id", "device"}, {"Stream ID", "stream"}, {"Op Name", "name"},
                            {"Task Type", "type"}, {"Task Start Time(us)", "start_ns", FIELD_TIME},
                            {"Task Duration(us)", "duration_ns", FIELD_TIME},
                            {"Block Dim", "grid_x"}, {0}}},
    {"task_time", "1",
     (const struct field[]){{"Device_id", "device"}, {"kernel_name", "name"},
                            {"kernel_type", "type"}, {"stream_id", "stream"}, {"task_id"},
                            {"task_time(us)", "duration_ns", FIELD_TIME},
                            {"task_start(us)", "start_ns", FIELD_TIME},
                            {"task_stop(us)", "end_ns", FIELD_TIME}, {0}}},
};
/* clang-format on */

struct export_state {
    const char *path;
    const struct msprof_choice *choice;
    struct report *report;
    int64_t from_ns, to_ns;  /* the chosen iteration's span over all devices */
    struct buffer condition; /* SQL that selects the tasks that start in that iteration */
    int number;              /* in file names, from 1, so that exports don't overwrite */
    struct buffer name;
};

static bool is_chosen(const struct iteration *iteration, const struct msprof_choice *choice)
{
    return iteration->number == choice->iteration && iteration->start_ns != VALUE_NULL &&
           (iteration->model == VALUE_NULL ? ASCEND_NO_MODEL : iteration->model) == choice->model;
}

/* Sets from_ns, to_ns and `condition`. If the iteration is not found, `condition` stays empty. */
static bool find_iteration(struct export_state *export, struct error *err)
{
    struct iterations iterations = {0};

    iterations_load(&iterations, export->report, &FILTER_ALL);
    export->from_ns = INT64_MAX;
    for (size_t i = 0; i < iterations.all.count; i++) {
        const struct iteration *found = &iterations.all.items[i];
        int64_t end_ns = found->duration_ns == VALUE_NULL
                             ? report_source(export->report, found->source)->end_ns
                             : value_add(found->start_ns, found->duration_ns);

        if (!is_chosen(found, export->choice))
            continue;
        export->from_ns = MIN(export->from_ns, MAX(found->start_ns, 0));
        export->to_ns = MAX(export->to_ns, end_ns);
        buffer_printf(&export->condition,
                      "%s source = %zu AND start_ns >= %" PRId64 " AND start_ns < %" PRId64,
                      export->condition.size ? " OR" : "", found->source, found->start_ns, end_ns);
        if (found->device != VALUE_NULL)
            buffer_printf(&export->condition, " AND device = %" PRId64, found->device);
    }
    free(iterations.all.items);
    return report_check(export->report, err);
}

/* Names an output file: inside a capture's folder, or beside an input file. */
static const char *name_file(struct export_state *export, const char *kind, const char *extension)
{
    struct buffer *name = &export->name;
    struct slice stem = name_stem(export->path);
    size_t folder_size = (size_t)(text_base_name(export->path) - export->path);

    name->size = 0;
    if (file_is_folder(export->path))
        buffer_printf(name, "%.*s/" MSPROF_EXPORT_PREFIX,
                      (int)(strlen(export->path) - text_ends_with(export->path, "/")),
                      export->path);
    else
        buffer_printf(name, "%.*s" MSPROF_EXPORT_PREFIX "%.*s_", (int)folder_size, export->path,
                      (int)(stem.size - folder_size), stem.bytes + folder_size);
    buffer_add_text(name, kind);
    if (export->choice->model != VALUE_NULL)
        buffer_printf(name, "_%" PRId64 "_%" PRId64, export->choice->model,
                      export->choice->iteration);
    if (export->number > 1)
        buffer_printf(name, ".%d", export->number);
    buffer_printf(name, ".%s", extension);
    return buffer_text(name);
}

static const char *name_main_file(struct export_state *export)
{
    return name_file(export, "msprof", export->choice->as_database ? "db" : "json");
}

static const char *name_summary(struct export_state *export, const struct summary_file *file)
{
    return name_file(export, file->kind, export->choice->has_json_summaries ? "json" : "csv");
}

static bool is_number_taken(struct export_state *export)
{
    bool is_taken = name_exists(name_main_file(export));

    for (size_t i = 0; !export->choice->as_database && i < COUNT_OF(summary_files); i++)
        is_taken |= name_exists(name_summary(export, &summary_files[i]));
    return is_taken;
}

static bool write_main_file(struct export_state *export, struct error *err)
{
    struct export_job job = {exporter_find(export->choice->as_database ? "sqlite" : "chrome", err),
                             export->path, name_main_file(export), false, FILTER_ALL};

    if (export->choice->model != VALUE_NULL) {
        job.filter.from_ns = export->from_ns;
        job.filter.to_ns = MAX(export->to_ns, export->from_ns + 1);
    }
    if (!export_job_run(&job, err)) {
        say("%s", err->message);
        return error_set(err, "%s was not exported", export->path);
    }
    say("wrote %s", job.output);
    return true;
}

static bool write_summary(struct export_state *export, const struct summary_file *file,
                          struct error *err)
{
    struct vendor_style style = {export->choice->has_json_summaries ? &json_format : &csv_format,
                                 .notations[FIELD_TIME] = {"us", 1e3, 3}};
    const char *name = name_summary(export, file);
    struct buffer query = {0};
    struct output_stream out;
    struct vendor_table table;
    bool ok = vendor_open_output(&out, name, NULL, (struct overwrite_flag){0}, NULL, err);

    buffer_printf(&query,
                  "SELECT device, stream, name, type, start_ns, duration_ns, grid_x,"
                  " start_ns + duration_ns AS end_ns FROM kernels WHERE (%s) AND %s"
                  " ORDER BY start_ns",
                  export->condition.size ? buffer_text(&export->condition) : "1", file->condition);
    ok = ok && ((!query.failed && !export->condition.failed) || error_no_memory(err));
    if (ok) {
        vendor_table_begin(&table, out.stream, &style, file->fields);
        ok = vendor_table_add_query(&table, export->report, buffer_text(&query), err);
        if (ok && table.row_count == 0)
            say("warning: %s has no rows, as no such task was recorded", name);
        ok = vendor_table_end(&table, ok, err);
    }
    if ((ok = output_stream_close(&out, ok, err)))
        say("wrote %s", name);
    buffer_free(&query);
    return ok;
}

/* Exports one input and adds 1 to `*count`, unless the input lacks the chosen iteration. */
static bool export_one(const char *path, const struct msprof_choice *choice, size_t *count,
                       struct error *err)
{
    struct export_state export = {path, choice, vendor_open_report(path, NULL, err), .number = 1};
    bool ok = export.report && (choice->model == VALUE_NULL || find_iteration(&export, err));

    if (ok && (choice->model == VALUE_NULL || export.condition.size > 0)) {
        ++*count;
        /* Picks an unused number for the file names, as msprof never overwrites a file. */
        while (is_number_taken(&export))
            export.number++;
        ok = write_main_file(&export, err);
        for (size_t i = 0; ok && !choice->as_database && i < COUNT_OF(summary_files); i++)
            ok = write_summary(&export, &summary_files[i], err);
    }
    report_close(export.report);
    buffer_free(&export.condition);
    buffer_free(&export.name);
    return ok;
}

bool msprof_export(const char *path, const struct msprof_choice *choice, struct error *err)
{
    struct path_list entries = {0};
    size_t tried_count = 0, count = 0;
    bool ok = !file_is_folder(path) || ascend_is_capture(path) ||
              path_list_add_folder(&entries, path, "", err);

    for (size_t i = 0; ok && i < entries.paths.count; i++) {
        const char *entry = entries.paths.items[i];

        if (text_ends_with(entry, REPORT_SUFFIX) ||
            (file_is_folder(entry) && ascend_is_capture(entry))) {
            tried_count++;
            ok = export_one(entry, choice, &count, err);
        }
    }
    path_list_free(&entries);
    ok = ok && (tried_count > 0 || export_one(path, choice, &count, err));
    return ok && (count > 0 || error_set(err,
                                         "%s has no iteration %" PRId64 " of model %" PRId64
                                         "; --query=on lists the models, and %" PRId64
                                         " stands for iterations that have none",
                                         path, choice->iteration, choice->model, ASCEND_NO_MODEL));
}
