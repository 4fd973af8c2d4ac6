/* Growable arrays. A zeroed one is empty; free(array.items) releases it. */
#ifndef KYMOPROF_BASE_ARRAY_H
#define KYMOPROF_BASE_ARRAY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>

#define COUNT_OF(items) (sizeof(items) / sizeof *(items))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
/* -1, 0 or 1, for sorting. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#define ARRAY(type)                                                                                \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

/* These are false when memory runs out, and then leave the array as it was. */
#define ARRAY_RESERVE(array, needed)                                                               \
    (((array)->items && (needed) <= (array)->capacity) ||                                          \
     array_grow(&(array)->items, &(array)->capacity, (needed), sizeof *(array)->items))
#define ARRAY_PUSH(array, ...)                                                                     \
    (ARRAY_RESERVE(array, (array)->count + 1) &&                                                   \
     ((array)->items[(array)->count] = __VA_ARGS__, (array)->count++, true))

#define ARRAY_SORT(array, compare)                                                                 \
    ((array)->count > 1 ? qsort((array)->items, (array)->count, sizeof *(array)->items, compare)   \
                        : (void)0)

bool array_grow(void *items_pointer, size_t *capacity, size_t needed, size_t item_size);

#endif
