/* The qsort of Windows is not stable. */

#include "base/array.h"

static void merge_sort(char *items, char *spare, size_t count, size_t size,
                       int (*compare)(const void *, const void *))
{
    if (count < 2)
        return;

    char *middle = items + count / 2 * size, *end = items + count * size;
    char *left = items, *right = middle, *out = spare;

    merge_sort(items, spare, count / 2, size, compare);
    merge_sort(middle, spare, count - count / 2, size, compare);
    for (; left < middle && right < end; out += size) {
        char **next = compare(left, right) <= 0 ? &left : &right;

        memcpy(out, *next, size);
        *next += size;
    }
    memmove(items + (out - spare), left, (size_t)(middle - left));
    memcpy(items, spare, (size_t)(out - spare));
}

void array_sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *))
{
    char *spare = malloc(count * size);

    if (spare)
        merge_sort(items, spare, count, size, compare);
    else
        qsort(items, count, size, compare);
    free(spare);
}
