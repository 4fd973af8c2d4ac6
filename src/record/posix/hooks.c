#include "record/hooks.h"

#include <stdlib.h>

#include "record/posix/preload_path.h"

bool hook_names_another_tool(const char *value)
{
    return value && *value && !plan_is_own_library(value, strlen(value));
}

static bool has_library(const char *name, struct error *err)
{
    struct buffer path = {0};
    bool ok = own_library_path(name, &path, err);

    buffer_free(&path);
    return ok;
}

static bool check(const struct collector_entry *entry, struct error *err)
{
    const struct tool_variable *variable = entry->variable;

    if (entry->missing_headers)
        return error_set(err, "kymoprof was built without %s, and build it again",
                         entry->missing_headers);
    if (variable && variable->sole_reader && hook_names_another_tool(getenv(variable->name)))
        return error_set(err, "%s already names another tool, and %s serves only one; unset it",
                         variable->name, variable->sole_reader);
    return has_library(entry->library, err) &&
           has_library(KYMOPROF_PROCESSOR "/" LOADER_FILE_NAME, err);
}

static bool find_folder(struct hooks *hooks, struct error *err)
{
    struct buffer folder = {0};
    bool ok =
        hooks->folder.size > 0 || (own_library_path(NULL, &folder, err) &&
                                   preload_path_add(&hooks->folder, buffer_text(&folder), err));

    buffer_free(&folder);
    return ok;
}

bool hooks_prepare(struct hooks *hooks, const struct collector_list *list, unsigned collectors)
{
    bool any = false;

    hooks->plan_flags = KYMOPROF_HAS_32_BIT ? PLAN_32_BIT : 0;
    for (int id = 0; id < list->count; id++) {
        const struct collector_entry *entry = &list->items[id]->entry;
        struct error err;

        hooks->rules[id] = entry->preload;
        if (!entry->library || !(collectors & COLLECTOR_BIT(id)))
            continue;
        if (!check(entry, &err) || !find_folder(hooks, &err)) {
            buffer_add_text(&hooks->obstacles[id], err.message);
            continue;
        }
        hooks->plan_flags |= PLAN_COLLECTOR(id);
        hooks->can_sample |= entry->has_sampler;
        any = true;
    }
    return any;
}
