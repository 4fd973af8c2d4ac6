#include "report/zoom/grid.h"

#include "base/hash.h"

struct zoom_grid zoom_grid_empty(const struct zoom_kind *kind, int shift)
{
    return (struct zoom_grid){kind, shift, INT64_MIN, INT64_MAX};
}

/* Returns the slot that holds the key's lane, or the free slot where that lane belongs. */
static inline uint32_t *slot_of(const struct zoom_grid *grid, const int64_t *key)
{
    uint64_t hash = hash_pair((uint64_t)key[0] + (uint64_t)key[2] * 0x10001u + (uint64_t)key[4],
                              (uint64_t)key[1] + (uint64_t)key[3] * 0x100001u);

    for (;; hash++) {
        uint32_t *slot = &grid->slots[hash & (grid->slot_count - 1)];
        const int64_t *held = *slot ? grid->lanes.items[*slot - 1].key : key;

        if (((held[0] ^ key[0]) | (held[1] ^ key[1]) | (held[2] ^ key[2]) | (held[3] ^ key[3]) |
             (held[4] ^ key[4])) == 0)
            return slot;
    }
}

static bool make_room_for_lane(struct zoom_grid *grid)
{
    if (grid->lanes.count < grid->slot_count / 4)
        return true;

    size_t count = MAX(grid->slot_count * 2, 64);
    uint32_t *slots = calloc(count, sizeof *slots);

    if (!slots)
        return false;
    free(grid->slots);
    grid->slots = slots;
    grid->slot_count = count;
    for (size_t i = 0; i < grid->lanes.count; i++)
        *slot_of(grid, grid->lanes.items[i].key) = (uint32_t)i + 1;
    return true;
}

static struct zoom_lane *add_lane(struct zoom_grid *grid, const int64_t *key)
{
    struct zoom_lane lane = {
        .cells = {.are_readings = zoom_kind_has_readings(grid->kind),
                  .keeps_overlaps = grid->keeps_overlaps && !zoom_kind_has_readings(grid->kind),
                  .never_end = key[LANE_UNFINISHED]}};

    memcpy(lane.key, key, sizeof lane.key);
    if (!make_room_for_lane(grid) || !ARRAY_PUSH(&grid->lanes, lane)) {
        grid->failed = true;
        return NULL;
    }
    *slot_of(grid, key) = (uint32_t)grid->lanes.count;
    return &grid->lanes.items[grid->lanes.count - 1];
}

struct zoom_lane *zoom_grid_lane(struct zoom_grid *grid, const int64_t *key)
{
    uint32_t number = grid->slots ? *slot_of(grid, key) : 0;

    if (number)
        return &grid->lanes.items[number - 1];
    return grid->is_closed ? NULL : add_lane(grid, key);
}

static void settle_lanes(struct zoom_grid *grid)
{
    grid->cell_count = 0;
    for (size_t i = 0; i < grid->lanes.count; i++) {
        zoom_cells_settle(&grid->lanes.items[i].cells, grid->shift);
        grid->cell_count += grid->lanes.items[i].cells.all.count;
    }
}

/*
 * Returns the least shift that leaves at most `cell_count` cells, or else as few as possible.
 * Neighbouring cells merge once their starts are equal after the shift.
 */
static int shift_that_leaves(const struct zoom_grid *grid, size_t cell_count)
{
    size_t joining_at[COARSEST_SHIFT + 2] = {0}, left = grid->cell_count;
    int chosen = grid->shift;

    for (size_t i = 0; i < grid->lanes.count; i++) {
        const struct zoom_cells *cells = &grid->lanes.items[i].cells;

        for (size_t j = 1; j < cells->all.count; j++) {
            int64_t difference = cells->all.items[j].start_ns ^ cells->all.items[j - 1].start_ns;

            joining_at[MAX(64 - __builtin_clzll((uint64_t)difference | 1), grid->shift + 1)]++;
        }
    }
    for (int shift = grid->shift + 1; shift <= COARSEST_SHIFT && left > cell_count; shift++) {
        left -= joining_at[shift];
        chosen = joining_at[shift] ? shift : chosen;
    }
    return chosen;
}

void zoom_grid_coarsen(struct zoom_grid *grid, size_t cell_count)
{
    int shift;

    settle_lanes(grid);
    /* This loops more than once only with `keeps_overlaps`, which stops some cells from merging. */
    while (grid->cell_count > cell_count &&
           (shift = shift_that_leaves(grid, cell_count)) > grid->shift) {
        grid->shift = shift;
        settle_lanes(grid);
    }
}

void zoom_grid_free(struct zoom_grid *grid)
{
    for (size_t i = 0; i < grid->lanes.count; i++)
        free(grid->lanes.items[i].cells.all.items);
    free(grid->lanes.items);
    free(grid->slots);
    *grid = zoom_grid_empty(grid->kind, 0);
}
