#include "record/naming/module_cache.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include "base/hash.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/proc.h"

#define DELETED_SUFFIX " (deleted)"

enum {
    /*
     * Idle modules are kept, as a build runs the same programs again and again. They are not kept
     * for long, as a mapped file prevents unmounting its disk.
     */
    MAX_IDLE_SWEEPS = 20,
    MAX_IDLE_MODULES = 200,
    MAX_VDSO_BYTES = 32 << 10,
};

enum route {
    VIA_PROCESS_ROOT,
    VIA_PARENT_ROOT,
    VIA_OUR_ROOT,
    /* These two routes work even for a deleted file. VIA_MAPPING needs privilege. */
    VIA_MAPPING,
    VIA_EXECUTABLE,
    ROUTE_COUNT,
};

struct search {
    struct module_cache *cache;
    const struct mapped_file *file;
    struct buffer path; /* without DELETED_SUFFIX */
    struct build_id build_id;
    uint64_t keys[2];
    char root[32];
};

static struct module *add_module(struct search *search, struct image *image)
{
    struct module_cache *cache = search->cache;
    struct module *module =
        module_create(++cache->last_identity, buffer_text(&search->path), image, search->root);

    if (!module || !map_put_pointer(&cache->by_key, search->keys[0], search->keys[1], module)) {
        module_free(module);
        return NULL;
    }
    for (int id = 0; id < cache->collectors->count; id++) {
        const struct collector_entry *entry = &cache->collectors->items[id]->entry;

        module->serves_only_us |=
            entry->is_helper && entry->is_helper(text_base_name(module->path));
    }
    memcpy(module->keys, search->keys, sizeof module->keys);
    return module;
}

static struct module *cached(struct search *search, uint64_t version)
{
    search->keys[1] = version;
    return map_get_pointer(&search->cache->by_key, search->keys[0], version);
}

static int open_by_route(struct search *search, enum route route, uint64_t *size_bytes)
{
    const struct mapped_file *file = search->file;
    struct buffer path = {0};

    snprintf(search->root, sizeof search->root, "/proc/%d/root",
             route == VIA_PARENT_ROOT ? file->parent_pid : file->pid);
    if (route == VIA_OUR_ROOT)
        search->root[0] = '\0';
    if (route == VIA_MAPPING)
        buffer_printf(&path, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, file->pid, file->map->start,
                      file->map->start + file->map->size);
    else if (route == VIA_EXECUTABLE)
        buffer_printf(&path, "/proc/%d/exe", file->pid);
    else
        buffer_printf(&path, "%s%s", search->root, buffer_text(&search->path));

    int fd = file_open_regular(buffer_text(&path), size_bytes);

    buffer_free(&path);
    return fd;
}

/* Whether a file with no build id is the mapped one. False if in doubt, to avoid wrong names. */
static bool is_mapped_file(const struct search *search, enum route route, const struct stat *status)
{
    const struct mapped_file *file = search->file;
    int64_t now_ns = clock_realtime_ns();
    int64_t mapped_ns = now_ns - (clock_monotonic_ns() - file->mapped_ns);

    if (status->st_ino == file->map->inode)
        return timespec_to_ns(status->st_mtim) <= mapped_ns ||
               timespec_to_ns(status->st_mtim) > now_ns;
    /* On overlayfs, stat may give a different inode number for the very file that is mapped. */
    return route == VIA_PROCESS_ROOT && !text_ends_with(file->path, DELETED_SUFFIX) &&
           timespec_to_ns(status->st_ctim) <= mapped_ns;
}

static struct module *try_route(struct search *search, enum route route)
{
    struct module *module = NULL;
    struct image image = {0};
    struct stat status;
    uint64_t size_bytes;
    const char *id = search->build_id.text;
    int fd = open_by_route(search, route, &size_bytes);

    if (fd >= 0 && (*id || (fstat(fd, &status) == 0 && is_mapped_file(search, route, &status)))) {
        if (!*id)
            module = cached(search, hash_pair(status.st_ino ^ size_bytes << 32,
                                              (uint64_t)timespec_to_ns(status.st_mtim)));
        if (!module && image_open(&image, fd, size_bytes) &&
            (!*id || strcmp(id, image.build_id.text) == 0))
            module = add_module(search, &image);
        else
            image_close(&image);
    }
    file_close(fd);
    return module;
}

/* Reads our own vDSO, which is the same as that of every other 64-bit process. */
static struct module *find_vdso(struct search *search)
{
    const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);
    struct module *module = cached(search, 1);
    struct image image;

    if (module || !header)
        return module;
    if (image_open_copy(&image, header,
                        header->e_shoff + (size_t)header->e_shnum * header->e_shentsize))
        return add_module(search, &image);
    image_close(&image);
    return NULL;
}

/* A 32-bit process has a different vDSO, which must be read from its memory. */
static struct module *find_narrow_vdso(struct search *search)
{
    const struct mapped_file *file = search->file;
    struct module *module = cached(search, 2);
    uint8_t bytes[MAX_VDSO_BYTES];
    size_t size = (size_t)MIN(file->map->size, sizeof bytes);
    struct image image = {0};

    if (module)
        return module;
    if (proc_read_memory(file->pid, file->map->start, bytes, size) &&
        image_open_copy(&image, bytes, size) && image.header.e_machine == EM_386)
        return add_module(search, &image);
    image_close(&image);
    return NULL;
}

static struct module *find_file(struct search *search)
{
    const char *id = search->build_id.text;
    struct module *module = *id ? cached(search, hash_bytes(id, strlen(id))) : NULL;

    for (int route = 0; !module && route < ROUTE_COUNT; route++)
        module = try_route(search, (enum route)route);
    return module;
}

/* Runtimes keep generated code in these kinds of anonymous file. */
static bool may_be_generated(const char *path)
{
    return text_starts_with(path, "/memfd:") || text_starts_with(path, "/dev/zero") ||
           text_starts_with(path, "/anon_hugepage");
}

struct module *module_cache_get(struct module_cache *cache, enum module_user user,
                                const struct mapped_file *file)
{
    const struct code_map *map = file->map;
    bool is_vdso = strcmp(file->path, "[vdso]") == 0;
    size_t path_size = strlen(file->path);
    struct search search = {
        .cache = cache,
        .file = file,
        .build_id = build_id_from(map->build_id, MIN(map->build_id_bytes, sizeof map->build_id)),
    };
    struct module *module = NULL;

    if (!is_vdso && (file->path[0] != '/' || file->path[1] == '/'))
        return NULL;
    if (text_ends_with(file->path, DELETED_SUFFIX))
        path_size -= strlen(DELETED_SUFFIX);
    buffer_add(&search.path, file->path, path_size);
    search.keys[0] = hash_bytes(file->path, path_size);
    pthread_mutex_lock(&cache->mutex);
    if (!is_vdso)
        module = find_file(&search);
    else
        module = (map->start > UINT32_MAX ? find_vdso : find_narrow_vdso)(&search);
    if (!module && !may_be_generated(file->path) && !(module = cached(&search, 0)))
        module = add_module(&search, &(struct image){0});
    if (module)
        module->users |= 1u << user;
    pthread_mutex_unlock(&cache->mutex);
    buffer_free(&search.path);
    return module;
}

void module_cache_sweep(struct module_cache *cache, enum module_user user)
{
    ARRAY(struct module *) unused = {0};
    size_t idle_count = 0;
    struct module *module;

    pthread_mutex_lock(&cache->mutex);
    for (size_t position = 0; (module = map_next_pointer(&cache->by_key, &position));) {
        if (!(atomic_fetch_and(&module->marks, ~(1u << user)) & 1u << user))
            module->users &= ~(1u << user);
        module->idle_sweeps = module->users ? 0 : module->idle_sweeps + 1;
        if (!module->users && module->waiting_lookups == 0 &&
            (module->idle_sweeps > MAX_IDLE_SWEEPS || ++idle_count > MAX_IDLE_MODULES))
            (void)ARRAY_PUSH(&unused, module);
    }
    for (size_t i = 0; i < unused.count; i++) {
        map_remove(&cache->by_key, unused.items[i]->keys[0], unused.items[i]->keys[1]);
        module_free(unused.items[i]);
    }
    pthread_mutex_unlock(&cache->mutex);
    free(unused.items);
}

void module_cache_free(struct module_cache *cache)
{
    struct module *module;

    for (size_t position = 0; (module = map_next_pointer(&cache->by_key, &position));)
        module_free(module);
    map_free(&cache->by_key);
}
