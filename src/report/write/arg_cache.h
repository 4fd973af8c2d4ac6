/*
 * The ids of recently stored sets of arguments, by their two hashes. A zeroed cache is empty, and a
 * full cache is emptied.
 *
 * A trace often has a new set for every event, so most searches fail. A failed search reads only
 * `tags`, which fits in a core's cache, and appends to `entries`. With a `struct map` instead,
 * importing such a trace took 10% longer.
 */
#ifndef KYMOPROF_REPORT_WRITE_ARG_CACHE_H
#define KYMOPROF_REPORT_WRITE_ARG_CACHE_H

#include "base/hash.h"

enum { ARG_CACHE_SLOTS = 1 << 15, MAX_CACHED_ARG_SETS = ARG_CACHE_SLOTS / 2 };

struct arg_cache {
    size_t count;
    uint8_t tags[ARG_CACHE_SLOTS];    /* seven bits of each entry's hash; 0 for a free slot */
    uint16_t places[ARG_CACHE_SLOTS]; /* each slot's index into `entries` */
    struct cached_arg_set {
        uint64_t text_hash, number_hash;
        uint32_t id;
    } entries[MAX_CACHED_ARG_SETS];
};

static inline void arg_cache_clear(struct arg_cache *cache)
{
    if (cache->count > 0)
        memset(cache->tags, 0, sizeof cache->tags);
    cache->count = 0;
}

/* Returns a pointer to the set's id, which is 0 for a new set. */
static inline uint32_t *arg_cache_find(struct arg_cache *cache, uint64_t text_hash,
                                       uint64_t number_hash)
{
    uint64_t hash = hash_pair(text_hash, number_hash);
    uint8_t tag = (uint8_t)(hash >> 56 | 1);
    size_t slot = hash % ARG_CACHE_SLOTS;

    if (cache->count == MAX_CACHED_ARG_SETS)
        arg_cache_clear(cache);
    for (; cache->tags[slot]; slot = (slot + 1) % ARG_CACHE_SLOTS) {
        struct cached_arg_set *entry = &cache->entries[cache->places[slot]];

        if (cache->tags[slot] == tag && entry->text_hash == text_hash &&
            entry->number_hash == number_hash)
            return &entry->id;
    }
    cache->tags[slot] = tag;
    cache->places[slot] = (uint16_t)cache->count;
    cache->entries[cache->count] = (struct cached_arg_set){text_hash, number_hash};
    return &cache->entries[cache->count++].id;
}

#endif
