/*
 * The one group-by: an array of totals, with an index from each key to its total.
 *
 *     GROUPS(struct kernel_total) totals = {0};
 *
 *     struct kernel_total *total = GROUP_OF(&totals, name, 0, (struct kernel_total){name});
 *     if (!total)
 *         return error_no_memory(err);
 *     total->count++;
 *     ...
 *     ARRAY_SORT(&totals, compare_totals);
 *     ...
 *     GROUPS_FREE(&totals);
 *
 * GROUPS is also an ARRAY, whose items are in the order in which their keys first came. Sorting is
 * stable, so ties keep that order. Look up no key after sorting, as the index is then out of date.
 *
 * A key is either a pair of integers, which is fastest, or a run of bytes; one GROUPS uses one
 * kind. The caller does the adding up. A group-by that took sums and minimums as callbacks or
 * descriptions would cost an indirect call for each of 100 million rows.
 */
#ifndef KYMOPROF_BASE_GROUP_BY_H
#define KYMOPROF_BASE_GROUP_BY_H

#include "base/array.h"
#include "base/interner.h"
#include "base/map.h"

/* Groups are numbered from 1, and group N is `items[N - 1]`. */
struct group_index {
    struct map by_pair;
    struct interner by_bytes;
    /* The last key and its group (0 if none), cached as neighbouring rows often share a key. */
    uint64_t first, second;
    size_t number;
};

/* A zeroed GROUPS is empty. */
#define GROUPS(type)                                                                               \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
        struct group_index index;                                                                  \
    }

/*
 * Returns the group of a key, or NULL when memory runs out. The last argument initialises a new
 * group, and is evaluated only for a new key. The pointer is valid until a group is added.
 */
#define GROUP_OF(groups, first, second, ...)                                                       \
    ((group_index_find(&(groups)->index, first, second) && (groups)->items)                        \
         ? &(groups)->items[(groups)->index.number - 1]                                            \
     : ARRAY_RESERVE(groups, (groups)->count + 1) &&                                               \
             group_index_add(&(groups)->index, (groups)->count + 1)                                \
         ? GROUP_APPEND(groups, __VA_ARGS__)                                                       \
         : NULL)

/* Like GROUP_OF, for a key of bytes, which is copied. A struct key must have no padding. */
#define GROUP_OF_BYTES(groups, bytes, size, ...)                                                   \
    (!ARRAY_RESERVE(groups, (groups)->count + 1) ||                                                \
             !((groups)->index.number = interner_add(&(groups)->index.by_bytes, bytes, size))      \
         ? NULL                                                                                    \
     : (groups)->index.number <= (groups)->count ? &(groups)->items[(groups)->index.number - 1]    \
                                                 : GROUP_APPEND(groups, __VA_ARGS__))

/* Returns the group whose key is (first, second), or NULL if there is none. */
#define GROUP_FIND(groups, first, second)                                                          \
    group_at((groups)->items, sizeof *(groups)->items,                                             \
             map_get(&(groups)->index.by_pair, first, second))

#define GROUP_NUMBER(groups, group) ((size_t)((group) - (groups)->items) + 1)

/* Maps another key to an existing group. Returns false when memory runs out. */
#define GROUP_ALIAS(groups, first, second, group)                                                  \
    map_put(&(groups)->index.by_pair, first, second, GROUP_NUMBER(groups, group))

/* Frees the groups, and leaves them empty and ready for reuse. */
#define GROUPS_FREE(groups)                                                                        \
    (free((groups)->items), group_index_free(&(groups)->index),                                    \
     (void)memset(groups, 0, sizeof *(groups)))

/* Frees the index alone, for groups that are kept long after the last look-up. */
static inline void group_index_free(struct group_index *index)
{
    map_free(&index->by_pair);
    interner_free(&index->by_bytes);
    index->number = 0;
}

/* Returns a copy of the last key given to GROUP_OF_BYTES, valid until the index is freed. */
static inline const char *group_index_latest_bytes(const struct group_index *index)
{
    return interner_get(&index->by_bytes, (uint32_t)index->number)->bytes;
}

/* The rest of this file is only for the macros above. */

#define GROUP_APPEND(groups, ...)                                                                  \
    ((groups)->items[(groups)->count] = __VA_ARGS__, &(groups)->items[(groups)->count++])

static inline bool group_index_find(struct group_index *index, uint64_t first, uint64_t second)
{
    if (index->first != first || index->second != second || !index->number) {
        index->first = first;
        index->second = second;
        index->number = map_get(&index->by_pair, first, second);
    }
    return index->number != 0;
}

static inline bool group_index_add(struct group_index *index, size_t number)
{
    index->number = map_put(&index->by_pair, index->first, index->second, number) ? number : 0;
    return index->number != 0;
}

static inline void *group_at(void *items, size_t item_size, size_t number)
{
    return number && items ? (char *)items + (number - 1) * item_size : NULL;
}

#endif
