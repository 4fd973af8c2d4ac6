#include "base/array.h"

#include <stdint.h>
#include <string.h>

#include "base/shortage.h"

bool array_grow(void *items_pointer, size_t *capacity, size_t needed, size_t item_size)
{
    size_t grown = MAX(needed, *capacity + *capacity / 2 + 8);
    void *items;

    if (grown > SIZE_MAX / item_size)
        return false;
    /* Copied rather than cast: the caller's pointer has a type of its own. */
    memcpy(&items, items_pointer, sizeof items);
    items = shortage_check(realloc(items, grown * item_size));
    if (!items)
        return false;
    memcpy(items_pointer, &items, sizeof items);
    *capacity = grown;
    return true;
}
