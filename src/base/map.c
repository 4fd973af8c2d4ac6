#include "base/map.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/shortage.h"

/* Returns the key's slot, or the free slot where the key belongs. */
static struct map_slot *find_slot(const struct map *map, uint64_t first, uint64_t second)
{
    size_t mask = map->capacity - 1;

    for (size_t i = hash_pair(first, second) & mask;; i = (i + 1) & mask) {
        struct map_slot *slot = &map->slots[i];

        if (!slot->value || (slot->first == first && slot->second == second))
            return slot;
    }
}

static bool grow(struct map *map)
{
    struct map grown = {.count = map->count, .capacity = map->capacity ? map->capacity * 2 : 16};

    grown.slots = shortage_check(calloc(grown.capacity, sizeof *grown.slots));
    if (!grown.slots)
        return false;
    for (size_t i = 0; i < map->capacity; i++) {
        if (map->slots[i].value)
            *find_slot(&grown, map->slots[i].first, map->slots[i].second) = map->slots[i];
    }
    free(map->slots);
    *map = grown;
    return true;
}

uint64_t map_get(const struct map *map, uint64_t first, uint64_t second)
{
    return map->count ? find_slot(map, first, second)->value : 0;
}

bool map_put(struct map *map, uint64_t first, uint64_t second, uint64_t value)
{
    if (map->count >= map->capacity / 4 * 3 && !grow(map))
        return false;

    struct map_slot *slot = find_slot(map, first, second);

    map->count += !slot->value;
    *slot = (struct map_slot){first, second, value};
    return true;
}

void map_remove(struct map *map, uint64_t first, uint64_t second)
{
    if (!map_get(map, first, second))
        return;

    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(find_slot(map, first, second) - map->slots);

    /* Later entries of the probe sequence fill the hole, so that lookups need no tombstones. */
    for (size_t i = (hole + 1) & mask; map->slots[i].value; i = (i + 1) & mask) {
        size_t home = hash_pair(map->slots[i].first, map->slots[i].second) & mask;

        if (((i - home) & mask) >= ((i - hole) & mask)) {
            map->slots[hole] = map->slots[i];
            hole = i;
        }
    }
    map->slots[hole].value = 0;
    map->count--;
}

uint64_t map_next(const struct map *map, size_t *position)
{
    while (*position < map->capacity) {
        uint64_t value = map->slots[(*position)++].value;

        if (value)
            return value;
    }
    return 0;
}

void map_free(struct map *map)
{
    free(map->slots);
    *map = (struct map){0};
}
