/* Recognises the folders of msprof and torch_npu, and loads their info.json and start_info. */
#include "base/decimal.h"
#include "base/text.h"
#include "import/ascend/ascend.h"
#include "import/read/input.h"

enum { MAX_INFO_BYTES = 16 << 20 };

int64_t ascend_device_of(const char *folder)
{
    struct slice name = slice_of(text_base_name(folder));
    int64_t device = VALUE_NULL;

    if (slice_skip(&name, "device_") && slice_is_digits(name))
        decimal_integer(name, &device);
    return device;
}

/* Returns an empty list if the folder can't be listed. */
static struct path_list entries_of(const char *folder)
{
    struct path_list entries = {0};
    struct error err;

    if (!path_list_add_folder(&entries, folder, "", &err))
        resources_note_if_memory(&err);
    return entries;
}

static void parse_info(struct ascend_info *info, const char *path)
{
    static const char padding[INPUT_PADDING_BYTES];
    uint64_t size_bytes = file_size_bytes(path);

    if (size_bytes == 0 || size_bytes > MAX_INFO_BYTES || !file_read_whole(path, &info->text))
        return;
    buffer_add(&info->text, padding, sizeof padding);

    struct json json = {buffer_text(&info->text)};

    json.next += text_starts_with(json.next, "\xef\xbb\xbf") ? 3 : 0;
    if (info->text.failed || !json_value(&json, &info->root))
        info->root = (struct json_value){0};
}

bool ascend_info_load(struct ascend_info *info, const char *folder, const char *name)
{
    struct path_list entries = entries_of(folder);
    bool found = false;

    for (size_t i = 0; i < entries.paths.count && !found; i++) {
        struct slice rest = slice_of(text_base_name(entries.paths.items[i]));

        found = slice_skip(&rest, name) &&
                (rest.size == 0 || (slice_skip(&rest, ".") && slice_is_digits(rest)));
        if (found)
            parse_info(info, entries.paths.items[i]);
    }
    path_list_free(&entries);
    return found;
}

static bool has_device_folder_name(const char *path)
{
    return ascend_device_of(path) != VALUE_NULL || strcmp(text_base_name(path), "host") == 0;
}

/* Many programs write an info.json, so the folder's name or the file's keys must match msprof's. */
bool ascend_is_device_folder(const char *folder)
{
    struct ascend_info info = {0};
    bool is_device_folder =
        ascend_info_load(&info, folder, "info.json") &&
        (has_device_folder_name(folder) || json_get(info.root, "jobInfo").type ||
         json_get(info.root, "DeviceInfo").type);

    buffer_free(&info.text);
    return is_device_folder;
}

static bool has_export_name(const char *path)
{
    return strcmp(text_base_name(path), "mindstudio_profiler_output") == 0 ||
           strcmp(text_base_name(path), "ASCEND_PROFILER_OUTPUT") == 0;
}

bool ascend_is_capture(const char *folder)
{
    struct path_list entries = entries_of(folder);
    bool is_capture = has_export_name(folder) ||
                      (has_device_folder_name(folder) && ascend_is_device_folder(folder));
    bool has_timeline = false, has_kernels = false;

    for (size_t i = 0; i < entries.paths.count && !is_capture; i++) {
        const char *path = entries.paths.items[i], *name = text_base_name(path);

        has_timeline |= strcmp(name, "trace_view.json") == 0;
        has_kernels |= strcmp(name, "kernel_details.csv") == 0;
        is_capture = (has_timeline && has_kernels) || has_export_name(path) ||
                     (has_device_folder_name(path) && ascend_is_device_folder(path)) ||
                     (ascend_device_of(path) != VALUE_NULL &&
                      text_starts_with(text_base_name(folder), "PROF_"));
    }
    path_list_free(&entries);
    return is_capture;
}

bool ascend_is_part(const char *path)
{
    static const char *const names[] = {
        "timeline", "summary", "sqlite", "data", "FRAMEWORK", "logs", "mindstudio_profiler_log",
        "analyze"};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcmp(text_base_name(path), names[i]) == 0)
            return true;
    }
    return has_device_folder_name(path) || has_export_name(path) ||
           text_starts_with(text_base_name(path), "PROF_");
}
