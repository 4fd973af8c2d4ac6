#include "report/zoom/cell.h"

#include "base/shortage.h"

bool zoom_cells_begin(struct zoom_cells *cells)
{
    cells->all.items = shortage_check(malloc(sizeof *cells->all.items));
    cells->all.capacity = cells->all.items ? 1 : 0;
    return cells->all.items != NULL;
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
