/*
 * A capture is the folder that msprof or torch_npu writes for one process. It holds the same tasks
 * several times: in a timeline, a database and summaries, and again for each export. Reading all
 * would count each task many times. So the files are listed and classified by name, and for each
 * device only the newest files of the most detailed kind are read.
 */
#include "base/decimal.h"
#include "base/text.h"
#include "import/ascend/ascend.h"
#include "import/core/format.h"
#include "import/core/spans.h"

/* Kinds of file. Those with tasks come first. Each group runs from most to least detailed. */
enum kind {
    TORCH_TIMELINE,
    TORCH_DATABASE,
    TIMELINE,
    DATABASE,
    TASK_TIMELINE,
    KERNEL_DETAILS,
    OP_SUMMARY,
    TASK_TIMES,
    /* These kinds of file have steps but no tasks. */
    STEP_TIMELINE,
    STEP_SUMMARY,
    STEP_DATABASE,
    KIND_COUNT,
};

static const struct {
    const char *prefix, *suffix;
} kinds[KIND_COUNT] = {
    [TORCH_TIMELINE] = {"trace_view", ".json"}, [TORCH_DATABASE] = {"ascend_", ".db"},
    [TIMELINE] = {"msprof", ".json"},           [DATABASE] = {"msprof", ".db"},
    [TASK_TIMELINE] = {"task_time", ".json"},   [KERNEL_DETAILS] = {"kernel_details", ".csv"},
    [OP_SUMMARY] = {"op_summary", ".csv"},      [TASK_TIMES] = {"task_time", ".csv"},
    [STEP_TIMELINE] = {"step_trace", ".json"},  [STEP_SUMMARY] = {"step_trace", ".csv"},
    [STEP_DATABASE] = {"step_trace", ".db"},
};

enum {
    MAX_DEPTH = 3,
    STAMP_DIGITS = 14,
    MAX_NAMED_FILES = 4,
};

/* Special values of `device`: WHOLE for a file of the whole capture, HOST for one in host/. */
#define WHOLE VALUE_NULL
#define HOST (-1)

struct capture_file {
    const char *path;
    enum kind kind;
    int64_t device;
    bool is_read;
};

struct capture {
    struct importer *importer;
    struct path_list entries, folders;
    ARRAY(struct capture_file) files;
    int64_t device_count, only_device, pid;
    struct error *err;
    bool failed;
};

static struct slice without_compression(struct slice name)
{
    bool is_compressed = slice_ends_with(name, ".gz") || slice_ends_with(name, ".zst");

    return slice_before(name, is_compressed ? slice_find_last(name, '.') : SLICE_NOT_FOUND);
}

static enum kind kind_of(const char *path)
{
    struct slice name = without_compression(slice_of(text_base_name(path)));
    enum kind kind = 0;
    /* Ignores empty files, and msprof_tx* and ascend_task*, which repeat parts of other files. */
    if (slice_starts_with(name, "msprof_tx") || slice_starts_with(name, "ascend_task") ||
        file_size_bytes(path) == 0)
        return KIND_COUNT;
    while (kind < KIND_COUNT && !(slice_starts_with(name, kinds[kind].prefix) &&
                                  slice_ends_with(name, kinds[kind].suffix)))
        kind++;
    /* Names can mislead: JSON summaries are named like timelines, and a database may be empty. */
    if ((kind == TASK_TIMELINE || kind == STEP_TIMELINE || kind == STEP_DATABASE) &&
        file_kind_of(path) == FILE_UNKNOWN)
        return KIND_COUNT;
    return kind;
}

static void list_files(struct capture *capture, const char *folder, int64_t device, int depth)
{
    size_t first = capture->entries.paths.count;

    if (ascend_device_of(folder) != VALUE_NULL)
        device = ascend_device_of(folder);
    else if (strcmp(text_base_name(folder), "host") == 0)
        device = HOST;
    capture->failed |= !path_list_add_folder(&capture->entries, folder, "", capture->err) ||
                       !path_list_add(&capture->folders, folder, capture->err);
    for (size_t i = first, end = capture->entries.paths.count; i < end && !capture->failed; i++) {
        struct capture_file file = {capture->entries.paths.items[i], .device = device};
        const char *name = text_base_name(file.path);

        if (!file_is_folder(file.path)) {
            file.kind = kind_of(file.path);
            /* Ignores msprof's working files in sqlite/, except the step database. */
            if (file.kind == STEP_DATABASE ||
                (file.kind != KIND_COUNT && strcmp(text_base_name(folder), "sqlite") != 0))
                capture->failed =
                    !ARRAY_PUSH(&capture->files, file) && !error_no_memory(capture->err);
        } else if (depth < MAX_DEPTH && ascend_is_part(file.path) && strcmp(name, "data") != 0) {
            list_files(capture, file.path, device, depth + 1);
        }
    }
}

static void free_capture(struct capture *capture)
{
    if (capture->failed)
        resources_note_if_memory(capture->err);
    path_list_free(&capture->entries);
    path_list_free(&capture->folders);
    free(capture->files.items);
}

/* A name is SERIES[_slice_N][_TIME].EXTENSION. An export that is not sliced is slice 0. */
struct export_name {
    struct slice series;
    int64_t slice, time;
};

static struct export_name parse_name(const char *path)
{
    struct slice whole = without_compression(slice_of(path));
    struct export_name name = {slice_before(whole, slice_find_last(whole, '.'))};
    size_t last = slice_find_last(name.series, '_');

    if (slice_from(name.series, last).size > STAMP_DIGITS &&
        decimal_integer(slice_from(name.series, last + 1), &name.time))
        name.series.size = last;
    last = slice_find_last(name.series, '_');
    if (slice_ends_with(slice_before(name.series, last), "_slice") &&
        decimal_integer(slice_from(name.series, last + 1), &name.slice))
        name.series.size = last - strlen("_slice");
    return name;
}

/* Whether the file is a duplicate, or a newer export has the same slice number or a slice 0. */
static bool is_superseded(const struct capture *capture, size_t index)
{
    const struct capture_file *files = capture->files.items;
    struct export_name own = parse_name(files[index].path);

    for (size_t i = 0; i < capture->files.count; i++) {
        struct export_name other = parse_name(files[i].path);
        bool is_copy = other.time == own.time && other.slice == own.slice && i < index;

        if (files[i].kind == files[index].kind && slice_equals(other.series, own.series) &&
            (is_copy || (other.time > own.time && (other.slice == own.slice || other.slice == 0))))
            return true;
    }
    return false;
}

static enum kind most_detailed_kind(const struct capture *capture, int64_t device, enum kind first,
                                    enum kind last)
{
    enum kind fullest = KIND_COUNT;

    for (size_t i = 0; i < capture->files.count; i++) {
        const struct capture_file *file = &capture->files.items[i];

        if (file->device == device && file->kind >= first && file->kind <= last)
            fullest = MIN(fullest, file->kind);
    }
    return fullest;
}

static void read_most_detailed(struct capture *capture, int64_t device, enum kind first,
                               enum kind last)
{
    enum kind kind = most_detailed_kind(capture, device, first, last);

    for (size_t i = 0; i < capture->files.count; i++) {
        struct capture_file *file = &capture->files.items[i];

        if (file->device == device && file->kind == kind && !file->is_read &&
            !is_superseded(capture, i)) {
            capture->importer->device = device >= 0 ? device : capture->only_device;
            file->is_read = true;
            import_file(capture->importer, file->path);
        }
    }
}

static void read_tasks(struct capture *capture, int64_t device)
{
    capture->importer->has_step_file = false;
    for (size_t i = 0; i < capture->files.count; i++) {
        const struct capture_file *file = &capture->files.items[i];

        capture->importer->has_step_file |=
            file->kind >= STEP_TIMELINE && (device == WHOLE || file->device == device);
    }
    read_most_detailed(capture, device, 0, TASK_TIMES);
}

/* STEP_TIMELINE is read even if `has_iterations`: other timelines may list just one iteration. */
static void read_steps(struct capture *capture, int64_t device, bool has_iterations)
{
    read_most_detailed(capture, device, STEP_TIMELINE,
                       has_iterations ? STEP_TIMELINE : STEP_DATABASE);
}

static bool is_first_of_device(const struct capture *capture, size_t index)
{
    const struct capture_file *files = capture->files.items;

    return files[index].device >= 0 &&
           (index == 0 || files[index - 1].device != files[index].device);
}

static void read_files(struct capture *capture)
{
    struct importer *importer = capture->importer;
    bool is_whole = most_detailed_kind(capture, WHOLE, 0, TASK_TIMES) != KIND_COUNT;

    read_tasks(capture, WHOLE);
    read_steps(capture, WHOLE, import_has_iterations(importer));

    bool has_iterations = import_has_iterations(importer);

    for (size_t i = 0; i < capture->files.count; i++) {
        int64_t device = capture->files.items[i].device,
                before = importer->row_counts[TABLE_ITERATIONS];

        if (is_first_of_device(capture, i) && !is_whole)
            read_tasks(capture, device);
        if (is_first_of_device(capture, i) && !has_iterations)
            read_steps(capture, device, importer->row_counts[TABLE_ITERATIONS] > before);
    }
    if (!importer->coverage.format)
        read_tasks(capture, HOST);
}

static void read_facts(struct capture *capture, const char *folder)
{
    struct importer *importer = capture->importer;
    struct ascend_info info = {0};
    struct buffer scratch = {0};
    int64_t device = ascend_device_of(folder);

    if (device != VALUE_NULL)
        capture->only_device = capture->device_count++ == 0 ? device : VALUE_NULL;
    if (ascend_info_load(&info, folder, "info.json")) {
        struct slice job = json_text(json_get(info.root, "jobInfo"), &scratch);
        int64_t rank = json_integer(json_get(info.root, "rank_id"), -1);
        int64_t pid = json_integer(json_get(info.root, "pid"), VALUE_NULL);

        importer->job = slice_is(job, "NA") ? 0 : import_name(importer, job);
        importer->host =
            import_name(importer, json_text(json_get(info.root, "hostname"), &scratch));
        importer->command =
            import_command_line(importer, json_text(json_get(info.root, "pid_name"), &scratch));
        importer->rank = rank >= 0 ? rank : importer->rank;
        capture->pid = pid > 0 ? pid : capture->pid;
    }
    buffer_free(&info.text);
    buffer_free(&scratch);
}

/* torch_npu names a file profiler_info_RANK.json. */
static void read_torch_rank(struct capture *capture)
{
    for (size_t i = 0; i < capture->entries.paths.count; i++) {
        struct slice name = slice_of(text_base_name(capture->entries.paths.items[i]));

        if (slice_skip(&name, "profiler_info_") && slice_ends_with(name, ".json"))
            decimal_integer(slice_leading_digits(name), &capture->importer->rank);
    }
}

/* A summary has hardware metrics only if the user asked msprof for them. */
static bool has_hardware_metrics(const struct capture_file *file)
{
    struct error ignored;
    struct input input;

    if (file->kind != KERNEL_DETAILS && file->kind != OP_SUMMARY)
        return false;

    bool found = input_open(&input, file->path, NULL, &ignored) &&
                 (slice_contains(input.rest, "_time(us)") || slice_contains(input.rest, "_ratio"));

    input_close(&input);
    return found;
}

/* Lists an unsupported file in the coverage, such as a table of memory or bandwidth. */
static void cover_other_file(struct importer *importer, const char *path)
{
    static const char *const settings[] = {"info.json", "sample.json", "profiler_info",
                                           "profiler_metadata", "incompatible_features"};
    static const char *const repeats[] = {"_statistic", "msprof_tx", "ascend_task", "step_trace"};
    struct slice name = slice_of(text_base_name(path)), plain = without_compression(name);
    struct slice folder = slice_between(path, name.bytes);
    bool is_repeat = false;

    if (!(slice_ends_with(plain, ".csv") || slice_ends_with(plain, ".json") ||
          slice_ends_with(plain, ".db")) ||
        slice_ends_with(slice_before(folder, folder.size - 1), "sqlite") ||
        file_size_bytes(path) == 0 || kind_of(path) != KIND_COUNT ||
        SLICE_STARTS_WITH_ANY(name, settings))
        return;
    for (size_t i = 0; i < COUNT_OF(repeats); i++)
        is_repeat |= slice_contains(name, repeats[i]);
    if (is_repeat)
        import_omit_named(importer, "files that sum up those read, or are parts of them", name);
    else
        import_skip_named(importer, "files of other kinds", name);
}

static void cover_files(struct capture *capture)
{
    struct importer *importer = capture->importer;
    struct buffer names = {0};
    int64_t read_count = 0;

    for (size_t i = 0; i < capture->files.count; i++) {
        const struct capture_file *file = &capture->files.items[i];

        if (file->is_read && ++read_count <= MAX_NAMED_FILES)
            buffer_printf(&names, "%s%s", names.size ? ", " : "", text_base_name(file->path));
        if (!file->is_read && importer->row_counts[TABLE_KERNEL_METRICS] == 0 &&
            has_hardware_metrics(file))
            import_skip_named(importer, "files of hardware metrics, which open by themselves",
                              slice_of(text_base_name(file->path)));
        else
            import_omit(importer, "files that repeat those read, which also open by themselves",
                        !file->is_read);
    }
    for (size_t i = 0; i < capture->entries.paths.count; i++)
        cover_other_file(importer, capture->entries.paths.items[i]);
    import_remark(importer, "Read %s%s", buffer_text(&names),
                  read_count > MAX_NAMED_FILES ? " and more" : "");
    importer->coverage.format = "Ascend capture";
    importer->coverage.record_noun = NULL;
    buffer_free(&names);
}

static bool has_tasks(const struct capture *capture)
{
    for (size_t i = 0; i < capture->files.count; i++) {
        if (capture->files.items[i].kind <= TASK_TIMES)
            return true;
    }
    return false;
}

static void advise_export(struct importer *importer, const char *folder)
{
    struct buffer word = {0};
    struct error advice;

    text_add_shell_word(&word, folder);
    error_set_kind(
        &advice, ERROR_NEEDS_EXPORT,
        "%s has its tasks only in msprof's own format; export them first: msprof --export=on --output=%s",
        folder, buffer_text(&word));
    if (importer->coverage.format)
        import_defect(importer, "%s", advice.message);
    else
        import_fail_with(importer, &advice);
    buffer_free(&word);
}

static void read_capture(struct importer *importer, const char *folder)
{
    struct capture capture = {importer, .err = importer->err, .only_device = VALUE_NULL};

    list_files(&capture, folder, WHOLE, 0);
    importer->failed |= capture.failed;
    for (size_t i = 0; i < capture.folders.paths.count; i++)
        read_facts(&capture, capture.folders.paths.items[i]);
    read_torch_rank(&capture);
    read_files(&capture);
    if (capture.pid)
        import_identify_unknown_process(importer, import_process(importer, capture.pid));
    importer->path = folder;
    if (!has_tasks(&capture))
        advise_export(importer, folder);
    if (importer->coverage.format)
        cover_files(&capture);
    free_capture(&capture);
}

/*
 * Reads steps from the first kind of file that has any. Summaries come first because they name
 * devices and models, and full timelines last because they are slow to read.
 */
static void read_any_steps(struct capture *capture, int64_t device)
{
    static const enum kind order[] = {STEP_SUMMARY, STEP_TIMELINE, DATABASE, TIMELINE};

    for (size_t i = 0; i < COUNT_OF(order) && capture->importer->row_counts[TABLE_ITERATIONS] == 0;
         i++)
        read_most_detailed(capture, device, order[i], order[i]);
}

void ascend_import_steps(struct importer *importer, const char *folder)
{
    struct capture capture = {importer, .err = importer->err, .only_device = VALUE_NULL};
    struct buffer parent = {0};
    int64_t device = ascend_device_of(folder);

    if (device == VALUE_NULL)
        return;
    buffer_printf(&parent, "%s/..", folder);
    list_files(&capture, folder, WHOLE, 0);
    read_any_steps(&capture, device);
    list_files(&capture, buffer_text(&parent), WHOLE, MAX_DEPTH - 1);
    read_any_steps(&capture, WHOLE);
    importer->failed |= capture.failed;
    buffer_free(&parent);
    free_capture(&capture);
}

static uint64_t list_capture(const char *folder, struct path_list *paths)
{
    struct error err; /* ignored: the import will report an unlistable folder itself */
    struct capture capture = {.err = &err};
    uint64_t size_bytes = 0;

    list_files(&capture, folder, WHOLE, 0);
    for (size_t i = 0; i < capture.files.count; i++) {
        const struct capture_file *file = &capture.files.items[i];

        capture.failed |= !path_list_add(paths, file->path, &err);
        if (file->kind == most_detailed_kind(&capture, file->device, 0, TASK_TIMES))
            size_bytes += file_size_bytes(file->path);
    }
    free_capture(&capture);
    return size_bytes;
}

/* torch_npu's own output has events of the host that msprof's folders lack. */
static bool has_torch_output(const char *folder)
{
    struct buffer path = {0};

    buffer_printf(&path, "%s/ASCEND_PROFILER_OUTPUT", folder);

    bool found = file_is_folder(buffer_text(&path));

    buffer_free(&path);
    return found;
}

const struct import_format ascend_capture_format = {
    .tool = "Ascend",
    .help = "PROF_* and *_ascend_pt folders; their JSON, CSV and databases",
    .match_folder = ascend_is_capture,
    .read_folder = read_capture,
    .list_folder = list_capture,
    .owns_subfolder = ascend_is_part,
    .has_more_than_sections = has_torch_output,
};
