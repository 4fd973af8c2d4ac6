#include "base/name_cache.h"

uint32_t *name_cache_find(struct name_cache *cache, const char *bytes, size_t size)
{
    if (interner_memory_bytes(&cache->names) >
        (cache->max_bytes ? cache->max_bytes : NAME_CACHE_BYTES))
        name_cache_free(cache);
    if (!ARRAY_RESERVE(&cache->numbers, cache->numbers.count + 1))
        return NULL;

    uint32_t entry = interner_add(&cache->names, bytes, size);

    if (entry > cache->numbers.count)
        cache->numbers.items[cache->numbers.count++] = 0;
    return entry ? &cache->numbers.items[entry - 1] : NULL;
}

void name_cache_free(struct name_cache *cache)
{
    interner_free(&cache->names);
    free(cache->numbers.items);
    *cache = (struct name_cache){.max_bytes = cache->max_bytes};
}
