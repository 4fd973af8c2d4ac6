/*
 * Finds the file behind a mapping, and shares it among all processes and both samplers.
 *
 * Each user of the cache is one thread. Before each sweep, a user marks the modules that it still
 * needs, and the sweep releases the others. A reference count was rejected, as every fork would
 * have to raise it for every mapping.
 */
#ifndef KYMOPROF_RECORD_NAMING_MODULE_CACHE_H
#define KYMOPROF_RECORD_NAMING_MODULE_CACHE_H

#include "base/map.h"
#include "record/collector.h"
#include "record/naming/module.h"
#include "record/perf/records.h"

enum module_user { USER_PERF_SAMPLES, USER_AGENT_STACKS };

struct module_cache {
    const struct collector_list *collectors;
    pthread_mutex_t mutex;
    struct map by_key;
    uint32_t last_identity;
};

struct mapped_file {
    const struct code_map *map;
    const char *path;
    int pid;
    int parent_pid; /* if the process has ended, its parent's root folder is tried */
    int64_t mapped_ns;
};

/* Finds or loads the mapping's module. Returns NULL for memory that holds generated code. */
struct module *module_cache_get(struct module_cache *cache, enum module_user user,
                                const struct mapped_file *file);
/* Frees the modules that have long been unused. Call it at each flush, after module_mark. */
void module_cache_sweep(struct module_cache *cache, enum module_user user);
void module_cache_free(struct module_cache *cache);

/* `module` may be NULL. */
static inline void module_mark(struct module *module, enum module_user user)
{
    if (module)
        module->marks |= 1u << user;
}

#endif
