/* Lists the profiles in a file or a folder tree. */

#include "analysis/contents.h"
#include "base/text.h"
#include "command/progress_bar.h"
#include "command/reading.h"
#include "import/job.h"

struct answer {
    struct row_sink *sink;
    bool has_begun;
};

/* Returns the item's path relative to `root`, or its base name if the item is the root. */
static const char *place_of(const struct plan_item *item, const char *root)
{
    const char *place = text_starts_with(item->path, root) ? item->path + strlen(root) : "";

    place += strspn(place, PATH_SEPARATORS);
    return *place ? place : text_base_name(item->path);
}

static bool add_items(struct answer *answer, const struct plan_item *items, size_t count,
                      const char *root, struct error *err)
{
    struct import_listener listener = listen_to_import();
    struct report *report = job_open(items, count, items->path, &listener, err);

    progress_bar_hide();
    if (!report)
        return false;
    if (!answer->has_begun)
        contents_begin(answer->sink);
    answer->has_begun = true;

    bool ok = contents_add(answer->sink, report, place_of(items, root), err);

    close_report(report);
    return ok;
}

static int compare_sections_first(const void *left, const void *right)
{
    const struct plan_item *a = left, *b = right;

    return (b->kind == ITEM_SECTION) - (a->kind == ITEM_SECTION);
}

/* An unreadable file in a tree is skipped with a warning, so that the others are still listed. */
bool query_tree(struct row_sink *sink, const char *path, const char *skipped_prefix,
                struct error *err)
{
    struct answer answer = {sink};
    struct import_listener listener = listen_to_import();
    struct plan plan = {0};
    bool ok = plan_add_tree(&plan, path, &listener, err);
    size_t section_count = 0;

    /* Open all parts of a vendor's folder as one report, so that their rows are sorted together. */
    ARRAY_SORT(&plan.items, compare_sections_first);
    while (section_count < plan.items.count && plan.items.items[section_count].kind == ITEM_SECTION)
        section_count++;
    ok = ok &&
         (section_count == 0 || add_items(&answer, plan.items.items, section_count, path, err));
    for (size_t i = section_count; ok && i < plan.items.count; i++) {
        const struct plan_item *item = &plan.items.items[i];

        if (skipped_prefix && item->kind == ITEM_FILE && !item->is_named &&
            text_starts_with(text_base_name(item->path), skipped_prefix))
            continue;
        if (add_items(&answer, item, 1, path, err))
            continue;
        ok = !item->is_named && err->kind != ERROR_NO_MEMORY;
        if (ok)
            say("warning: skipped a file: %s", err->message);
    }
    plan_free(&plan);
    return ok &&
           (answer.has_begun ||
            error_set(err, "there is no readable .kymo file or other profile under %s", path));
}
