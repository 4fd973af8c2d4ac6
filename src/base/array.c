#include "base/array.h"

#include "base/shortage.h"

bool array_grow(void *items_pointer, size_t *capacity, size_t needed, size_t item_size)
{
    size_t grown = MAX(needed, *capacity + *capacity / 2 + 8);
    void *items;

    if (grown > SIZE_MAX / item_size)
        return false;
    /* The pointer is copied with memcpy, as casting it to void ** would break aliasing rules. */
    memcpy(&items, items_pointer, sizeof items);
    items = shortage_check(realloc(items, grown * item_size));
    if (!items)
        return false;
    memcpy(items_pointer, &items, sizeof items);
    *capacity = grown;
    return true;
}

size_t array_lower_bound(const void *items, size_t count, size_t size, const void *key,
                         int (*compare)(const void *, const void *))
{
    size_t low = 0;

    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;

        if (compare((const char *)items + middle * size, key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
