/* glibc's qsort is a merge sort, and so is stable. */

#include "base/array.h"

void array_sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *))
{
    if (count > 1)
        qsort(items, count, size, compare);
}
