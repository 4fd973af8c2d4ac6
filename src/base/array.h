/* Growable arrays. A zeroed array is empty, and free(array.items) releases an array. */
#ifndef KYMOPROF_BASE_ARRAY_H
#define KYMOPROF_BASE_ARRAY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define ALWAYS_INLINE inline __attribute__((always_inline))
#define COUNT_OF(items) (sizeof(items) / sizeof *(items))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
/* Gives -1 if a < b, 0 if they are equal, and 1 if a > b. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#define ARRAY(type)                                                                                \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

/* These two return false when memory runs out, and then leave the array as it was. */
#define ARRAY_RESERVE(array, needed)                                                               \
    (((array)->items && (needed) <= (array)->capacity) ||                                          \
     array_grow(&(array)->items, &(array)->capacity, (needed), sizeof *(array)->items))
#define ARRAY_PUSH(array, ...)                                                                     \
    (ARRAY_RESERVE(array, (array)->count + 1) &&                                                   \
     ((array)->items[(array)->count] = __VA_ARGS__, (array)->count++, true))

/* Sorts stably, so that output is the same on every system. Unstable only if memory runs out. */
void array_sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *));

#define ARRAY_SORT(array, compare)                                                                 \
    array_sort((array)->items, (array)->count, sizeof *(array)->items, compare)

/* In an array sorted by the uint64_t `field`, counts the items whose field is at most `value`. */
#define ARRAY_COUNT_UP_TO(array, type, field, value)                                               \
    array_count_up_to((array)->items, (array)->count, sizeof(type), offsetof(type, field), value)

static inline size_t array_count_up_to(const void *items, size_t count, size_t item_size,
                                       size_t field_offset, uint64_t value)
{
    size_t low = 0, high = count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;
        uint64_t field;

        memcpy(&field, (const char *)items + middle * item_size + field_offset, sizeof field);
        if (field <= value)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Returns the index of the first item not less than `key`, in an array sorted by `compare`. */
size_t array_lower_bound(const void *items, size_t count, size_t size, const void *key,
                         int (*compare)(const void *, const void *));

bool array_grow(void *items_pointer, size_t *capacity, size_t needed, size_t item_size);

#endif
