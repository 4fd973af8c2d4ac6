/* A hash table from a pair of integers to a non-zero integer. A zeroed map is empty. */
#ifndef KYMOPROF_BASE_MAP_H
#define KYMOPROF_BASE_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct map_slot {
    uint64_t first, second;
    uint64_t value; /* zero in a free slot */
};

struct map {
    struct map_slot *slots;
    size_t count, capacity;
};

/* Returns 0 if the key is absent. */
uint64_t map_get(const struct map *map, uint64_t first, uint64_t second);
/* Adds or replaces an entry. Returns false when memory runs out. */
bool map_put(struct map *map, uint64_t first, uint64_t second, uint64_t value);
void map_remove(struct map *map, uint64_t first, uint64_t second);
/* Iterates from *position = 0, and returns 0 at the end. The map must not change meanwhile. */
uint64_t map_next(const struct map *map, size_t *position);
void map_free(struct map *map);

static inline void *map_get_pointer(const struct map *map, uint64_t first, uint64_t second)
{
    return (void *)(uintptr_t)map_get(map, first, second);
}

static inline bool map_put_pointer(struct map *map, uint64_t first, uint64_t second, void *value)
{
    return map_put(map, first, second, (uintptr_t)value);
}

static inline void *map_next_pointer(const struct map *map, size_t *position)
{
    return (void *)(uintptr_t)map_next(map, position);
}

#endif
