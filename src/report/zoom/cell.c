#include "report/zoom/cell.h"

#include "base/shortage.h"

bool zoom_cells_grow(struct zoom_cells *cells)
{
    size_t capacity = cells->all.capacity + cells->all.capacity / 2 + 1;
    struct zoom_cell *items = shortage_check(realloc(cells->all.items, capacity * sizeof *items));

    if (!items)
        return false;
    cells->all.items = items;
    cells->all.capacity = capacity;
    return true;
}

static int compare_starts(const void *left, const void *right)
{
    const struct zoom_cell *a = left, *b = right;

    return COMPARE(a->start_ns, b->start_ns);
}

static bool are_in_order(const struct zoom_cells *cells)
{
    for (size_t i = 1; i < cells->all.count; i++) {
        if (cells->all.items[i].start_ns < cells->all.items[i - 1].start_ns)
            return false;
    }
    return true;
}

void zoom_cells_settle(struct zoom_cells *cells, int shift)
{
    struct zoom_cell *items = cells->all.items;
    size_t kept = 0;

    if (!are_in_order(cells))
        ARRAY_SORT(&cells->all, compare_starts);
    for (size_t i = 0; i < cells->all.count; i++) {
        if (zoom_cells_absorb(cells, kept, &items[i], shift))
            zoom_cell_merge(&items[kept - 1], &items[i], cells->are_readings);
        else
            items[kept++] = items[i];
    }
    cells->all.count = kept;
}
