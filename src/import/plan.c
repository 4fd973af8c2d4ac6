#include "import/plan.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"
#include "import/core/format.h"
#include "import/read/resources.h"
#include "report/format/format.h"

enum { MAX_TREE_DEPTH = 256 };

struct planner {
    struct plan *plan;
    const struct import_listener *listener;
    struct error *err;
};

void import_warn(const struct import_listener *listener, const char *format, ...)
{
    struct error warning;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(warning.message, sizeof warning.message, format, arguments);
    va_end(arguments);
    listener->warn(warning.message);
}

static void free_item(struct plan_item *item)
{
    free(item->path);
    path_list_free(&item->files);
}

static bool add_item(const struct planner *planner, const char *path, enum item_kind kind,
                     bool is_named)
{
    struct plan_item item = {.path = strdup(path), .kind = kind, .is_named = is_named};

    if (kind < ITEM_FOLDER)
        item.size_bytes = file_size_bytes(path);
    else if (!(item.format = format_of_folder(path, kind == ITEM_SECTION)))
        item.kind = ITEM_FILE; /* the folder changed since it matched; the import will fail */
    else if (item.format->list_folder)
        item.size_bytes = item.format->list_folder(path, &item.files);
    if (item.path && ARRAY_PUSH(&planner->plan->items, item))
        return true;
    free_item(&item);
    return error_no_memory(planner->err);
}

static bool has_report_name(const char *path)
{
    return text_ends_with(path, REPORT_SUFFIX) && !file_is_folder(path);
}

struct left_out {
    size_t count;
    const char *first;
};

static void leave_out(struct left_out *left_out, const char *path)
{
    if (left_out->count++ == 0)
        left_out->first = text_base_name(path);
}

static void warn_of_left_out(const struct planner *planner, const char *folder,
                             struct left_out left_out, const char *why)
{
    if (left_out.count == 1)
        import_warn(planner->listener, "skipped %s in %s: %s", left_out.first, folder, why);
    else if (left_out.count > 1)
        import_warn(planner->listener, "skipped %s and %zu more in %s: %s", left_out.first,
                    left_out.count - 1, folder, why);
}

/* Adds a folder's reports but not its other profiles, which may be exports of those reports. */
static bool add_reports(const struct planner *planner, const char *folder,
                        const struct path_list *entries)
{
    struct left_out foreign = {0};
    bool ok = true;

    for (size_t i = 0; ok && i < entries->paths.count; i++) {
        const char *path = entries->paths.items[i];

        if (has_report_name(path))
            ok = add_item(planner, path, ITEM_REPORT, false);
        else if (file_kind_of(path) >= FILE_EXPORT || format_of_folder(path, false))
            leave_out(&foreign, path);
    }
    warn_of_left_out(
        planner, folder, foreign,
        "a folder with reports opens as those alone; `kymoprof import` merges others in");
    return ok;
}

/* Whether a readable file with the same stem lies beside this one, as after a conversion. */
static bool is_converted(const struct path_list *entries, const char *path)
{
    const char *name = text_base_name(path);
    size_t dot = slice_find_last(slice_of(name), '.');
    struct slice stem = slice_before(
        slice_of(path), dot == SLICE_NOT_FOUND ? dot : (size_t)(name - path) + dot + 1);

    for (size_t i = 0; i < entries->paths.count; i++) {
        struct slice other = slice_of(entries->paths.items[i]);

        if (slice_equals(slice_before(other, stem.size), stem) &&
            file_kind_of(other.bytes) == FILE_FOREIGN)
            return true;
    }
    return false;
}

static bool is_duplicate(const struct path_list *entries, const char *path)
{
    for (const struct import_format *const *format = import_formats; *format; format++) {
        if ((*format)->is_duplicate && (*format)->is_duplicate(path, entries))
            return true;
    }
    return false;
}

static bool add_exports(const struct planner *planner, const struct path_list *entries)
{
    bool ok = true;

    for (size_t i = 0; ok && i < entries->paths.count; i++) {
        if (file_kind_of(entries->paths.items[i]) == FILE_EXPORT)
            ok = add_item(planner, entries->paths.items[i], ITEM_FILE, false);
    }
    return ok;
}

static bool add_foreign(const struct planner *planner, const char *folder,
                        const struct path_list *entries)
{
    size_t earlier_count = planner->plan->items.count;
    struct left_out unknown = {0}, folders = {0}, exports = {0}, copies = {0};
    bool ok = true;

    for (size_t i = 0; ok && i < entries->paths.count; i++) {
        const char *path = entries->paths.items[i];
        enum file_kind kind = file_kind_of(path);

        if (kind == FILE_REPORT)
            ok = add_item(planner, path, ITEM_REPORT, false);
        else if (is_duplicate(entries, path))
            leave_out(&copies, path);
        else if (kind == FILE_FOREIGN || (kind == FILE_UNCONVERTED && !is_converted(entries, path)))
            ok = add_item(planner, path, ITEM_FILE, false);
        else if (format_of_folder(path, false))
            ok = add_item(planner, path, ITEM_FOLDER, false);
        else if (kind == FILE_UNKNOWN)
            leave_out(file_is_folder(path) ? &folders : &unknown, path);
        else if (kind == FILE_EXPORT)
            leave_out(&exports, path);
    }
    if (planner->plan->items.count > earlier_count)
        warn_of_left_out(planner, folder, exports,
                         "our own exports would count the other files again");
    else
        ok = ok && add_exports(planner, entries);
    if (ok && planner->plan->items.count == earlier_count)
        return error_set(planner->err,
                         "%s holds no " REPORT_SUFFIX
                         " files, and nothing to import; name a file, or the "
                         "folder of one job%s",
                         folder, folders.count ? ", as `kymoprof query` lists them" : "");
    warn_of_left_out(planner, folder, copies, "it repeats the trace beside it");
    warn_of_left_out(planner, folder, unknown, "not recognised as a profile");
    warn_of_left_out(planner, folder, folders, "folders within a job's are not read");
    return ok;
}

static bool add_folder(const struct planner *planner, const char *folder)
{
    struct path_list entries = {0};
    bool ok = path_list_add_folder(&entries, folder, "", planner->err), has_reports = false;

    for (size_t i = 0; !has_reports && i < entries.paths.count; i++)
        has_reports = has_report_name(entries.paths.items[i]);
    if (ok && !has_reports && format_of_folder(folder, false))
        ok = add_item(planner, folder, ITEM_FOLDER, true);
    else if (ok)
        ok = (has_reports ? add_reports : add_foreign)(planner, folder, &entries);
    path_list_free(&entries);
    return ok;
}

/* Whether `query` lists the folder itself: it has no sections, or has data outside them. */
static bool needs_own_row(const struct import_format *format, const char *folder,
                          const struct plan *plan, size_t earlier_count)
{
    if (format->has_more_than_sections && format->has_more_than_sections(folder))
        return true;
    for (size_t i = earlier_count; i < plan->items.count; i++) {
        if (plan->items.items[i].kind == ITEM_SECTION)
            return false;
    }
    return true;
}

/* `is_owned` is true inside a folder that is imported whole, such as an msprof capture. */
static bool add_tree(const struct planner *planner, const char *folder, bool is_owned, int depth)
{
    struct path_list entries = {0};
    size_t earlier_count = planner->plan->items.count;
    const struct import_format *format = is_owned ? NULL : format_of_folder(folder, false);
    bool ok = true;

    if (depth == MAX_TREE_DEPTH) {
        import_warn(planner->listener,
                    "skipped a folder that is %d deep, which is the limit; name it: %s", depth,
                    folder);
        return true;
    }
    if (!path_list_add_folder(&entries, folder, "", planner->err)) {
        ok = depth > 0 && planner->err->kind != ERROR_NO_MEMORY;
        if (ok)
            import_warn(planner->listener, "skipped a folder: %s", planner->err->message);
    }
    if (ok && format_of_folder(folder, true))
        ok = add_item(planner, folder, ITEM_SECTION, false);
    for (size_t i = 0; ok && i < entries.paths.count; i++) {
        const char *path = entries.paths.items[i];
        enum file_kind kind;

        /* To avoid loops, a symlink is followed only to a folder that a format recognises. */
        if (file_is_folder(path))
            ok = (file_is_link(path) && (format || is_owned || !format_of_folder(path, false))) ||
                 add_tree(planner, path,
                          is_owned ||
                              (format && format->owns_subfolder && format->owns_subfolder(path)),
                          depth + 1);
        else if (has_report_name(path))
            ok = add_item(planner, path, ITEM_REPORT, false);
        else if (!format && !is_owned && (kind = file_kind_of(path)) != FILE_UNKNOWN &&
                 (kind != FILE_UNCONVERTED || !is_converted(&entries, path)))
            ok = add_item(planner, path, kind == FILE_REPORT ? ITEM_REPORT : ITEM_FILE, false);
    }
    if (ok && format && needs_own_row(format, folder, planner->plan, earlier_count))
        ok = add_item(planner, folder, ITEM_FOLDER, false);
    path_list_free(&entries);
    return ok;
}

/* Formats recognise a folder by its name, so "." and a closing slash are resolved first. */
static bool add_path(const struct planner *planner, const char *path, bool is_tree)
{
    struct buffer folder = {0};
    struct slice trimmed = slice_of(path);

    if (!file_is_folder(path))
        return add_item(planner, path, file_is_report(path) ? ITEM_REPORT : ITEM_FILE, true);
    while (trimmed.size > 1 && strchr(PATH_SEPARATORS, trimmed.bytes[trimmed.size - 1]))
        trimmed.size--;
    buffer_add(&folder, trimmed.bytes, trimmed.size);

    const char *name = text_base_name(buffer_text(&folder));
    char *real = strcmp(name, ".") == 0 || strcmp(name, "..") == 0 ? file_real_path(path) : NULL;
    const char *chosen = real && (format_of_folder(real, false) || format_of_folder(real, true))
                             ? real
                             : buffer_text(&folder);
    bool ok = is_tree ? add_tree(planner, chosen, false, 0) : add_folder(planner, chosen);

    free(real);
    buffer_free(&folder);
    return resources_check(planner->err) && ok;
}

bool plan_add(struct plan *plan, const char *path, const struct import_listener *listener,
              struct error *err)
{
    return add_path(&(struct planner){plan, listener, err}, path, false);
}

bool plan_add_tree(struct plan *plan, const char *path, const struct import_listener *listener,
                   struct error *err)
{
    return add_path(&(struct planner){plan, listener, err}, path, true);
}

bool plan_includes(const struct plan *plan, const char *path)
{
    for (size_t i = 0; i < plan->items.count; i++) {
        const struct plan_item *item = &plan->items.items[i];

        if (item->kind != ITEM_FOLDER && file_is_same(item->path, path))
            return true;
        for (size_t file = 0; file < item->files.paths.count; file++) {
            if (file_is_same(item->files.paths.items[file], path))
                return true;
        }
    }
    return false;
}

void plan_free(struct plan *plan)
{
    for (size_t i = 0; i < plan->items.count; i++)
        free_item(&plan->items.items[i]);
    free(plan->items.items);
}
