#include "record/hooks.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "os/file.h"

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

/* ld.so splits LD_PRELOAD at spaces and colons, and expands `$`. */
static bool is_plain(const char *path)
{
    return path && path[0] == '/' && !strpbrk(path, " :$");
}

/* Fails if others can write to the folder, as its contents decide what code our targets load. */
static bool make_own_folder(const char *path)
{
    struct stat status;

    mkdir(path, 0755);
    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
           !(status.st_mode & (S_IWGRP | S_IWOTH));
}

/* Creates a link to `folder` inside the folder `path`, and appends the link's name to `path`. */
static bool link_in(struct buffer *path, const char *folder)
{
    if (!is_plain(buffer_text(path)) || !make_own_folder(buffer_text(path)))
        return false;
    buffer_printf(path, "/lib-%016" PRIx64, hash_bytes(folder, strlen(folder)));
    return symlink(folder, buffer_text(path)) == 0 || file_is_same(buffer_text(path), folder);
}

/*
 * Appends to `out` a path that leads to `folder` and is valid in LD_PRELOAD, creating a link if
 * necessary. We never remove the link, because a daemon that outlives the recording would then
 * print an error at every exec. We prefer a link in the home folder, which a cluster's other nodes
 * see too.
 */
static bool preload_path_add(struct buffer *out, const char *folder, struct error *err)
{
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    struct buffer in_cache = {0}, in_temporary = {0};

    if (is_plain(folder)) {
        buffer_add_text(out, folder);
        return true;
    }
    if (cache && *cache)
        buffer_add_text(&in_cache, cache);
    else if (home && *home)
        buffer_printf(&in_cache, "%s/.cache", home);
    if (is_plain(buffer_text(&in_cache))) {
        mkdir(buffer_text(&in_cache), 0700);
        buffer_add_text(&in_cache, "/kymoprof");
    }
    buffer_printf(&in_temporary, "/tmp/kymoprof-%u", (unsigned)geteuid());

    struct buffer *link = link_in(&in_cache, folder)       ? &in_cache
                          : link_in(&in_temporary, folder) ? &in_temporary
                                                           : NULL;

    if (link)
        buffer_add_text(out, buffer_text(link));
    buffer_free(&in_cache);
    buffer_free(&in_temporary);
    return link ||
           error_set(err,
                     "LD_PRELOAD can't hold the path %s, and no link to it could be made in "
                     "~/.cache or /tmp; move kymoprof to a path without spaces or colons",
                     folder);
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
