#include "report/zoom/builder.h"

#include <errno.h>

#include "base/map.h"
#include "base/text.h"
#include "report/format/format.h"
#include "report/zoom/grid.h"

enum {
    REDUCTION = 32,
    /* A zoom chunk may have this many cells for each lane, so that every lane keeps some detail. */
    CELLS_PER_LANE = 64,
    FEWEST_CELLS = 4096,
    MOST_LANES = BLOCK_ROWS * 3 / 4,
    MOST_QUIET_LANES = 1024,
    FEWEST_ROWS_AT_END = 4096,
};

#define QUIET_NS (30 * NS_PER_SECOND)

struct level {
    struct zoom_grid grid;
    size_t rows;
    int64_t covered_bytes; /* the total size of the event chunks that `grid` sums up */
};

struct pyramid {
    struct level levels[MAX_ZOOM_LEVEL]; /* the first is level 1 */
    /* The keyed rows that have not ended. No level counts them until they end. */
    struct block *open;
    struct map open_by_key;
    bool has_new_keys, has_too_many_keys;
};

struct zoom_builder {
    zoom_output *output;
    void *context;
    struct block *stored;
    struct pyramid pyramids[ZOOM_KIND_COUNT];
};

static bool allocated(bool ok)
{
    if (!ok)
        errno = ENOMEM;
    return ok;
}

static void list_columns(struct block *block, int64_t **columns)
{
    for (int column = 0; column < MAX_COLUMNS; column++)
        columns[column] = column < block->filled_columns ? block_column(block, column) : NULL;
}

static size_t cell_limit(const struct level *level)
{
    return MIN(MAX(level->grid.lanes.count * CELLS_PER_LANE, FEWEST_CELLS), BLOCK_ROWS);
}

static int64_t last_end_ns(const struct zoom_lane *lane)
{
    size_t count = lane->cells.all.count;

    return count ? lane->cells.all.items[count - 1].end_ns : INT64_MIN;
}

/* Whether many lanes had no event for QUIET_NS. Those are likely ended threads, wasting memory. */
static bool has_many_quiet_lanes(const struct zoom_grid *grid)
{
    int64_t newest_ns = INT64_MIN + QUIET_NS;
    size_t count = 0;

    if (grid->lanes.count <= MOST_QUIET_LANES)
        return false;
    for (size_t i = 0; i < grid->lanes.count; i++) {
        const struct zoom_lane *lane = &grid->lanes.items[i];

        /* Skip the lanes of unfinished events, as they have no end time. */
        if (!lane->cells.never_end)
            newest_ns = MAX(newest_ns, last_end_ns(lane));
    }
    for (size_t i = 0; i < grid->lanes.count; i++)
        count += last_end_ns(&grid->lanes.items[i]) < newest_ns - QUIET_NS;
    return count > MOST_QUIET_LANES;
}

static bool is_full(const struct level *level)
{
    return level->rows >= cell_limit(level) * REDUCTION || level->grid.lanes.count > MOST_LANES ||
           has_many_quiet_lanes(&level->grid);
}

static void count_chunk(struct level *level, size_t rows, int64_t covered_bytes)
{
    level->rows += MAX(rows, CHUNK_COST_ROWS);
    level->covered_bytes += covered_bytes;
    if (level->grid.cell_count > 2 * cell_limit(level))
        zoom_grid_coarsen(&level->grid, cell_limit(level));
}

/* Writes the open rows again, so that a reader can find them without reading earlier chunks. */
static bool restate_open_rows(struct zoom_builder *builder, struct pyramid *pyramid)
{
    bool is_needed = pyramid->has_new_keys;

    pyramid->has_new_keys = false;
    return !is_needed || builder->output(builder->context, pyramid->open, CHUNK_RESTATED);
}

static bool write_level(struct zoom_builder *builder, struct pyramid *pyramid, int index)
{
    struct level *level = &pyramid->levels[index];
    struct zoom_grid *grid = &level->grid;
    struct block *stored = builder->stored;
    int64_t *columns[MAX_COLUMNS];

    zoom_grid_coarsen(grid, MIN(level->rows / REDUCTION, BLOCK_ROWS));
    list_columns(stored, columns);
    /* If cells would number over 1/4 of the rows, store none. Readers then use the level below. */
    stored->rows = grid->cell_count <= MIN(level->rows / 4, BLOCK_ROWS) ? grid->cell_count : 0;
    if (stored->rows > 0)
        zoom_grid_store(grid, columns);
    for (size_t row = 0; row < stored->rows; row++) {
        columns[ZOOM_SHIFT][row] = grid->shift;
        columns[ZOOM_COVERED_BYTES][row] = level->covered_bytes;
    }
    if (index + 1 < MAX_ZOOM_LEVEL) {
        struct level *above = level + 1;

        above->grid.shift = MAX(above->grid.shift, grid->shift);
        zoom_grid_add_level(&above->grid, columns, stored->rows);
        count_chunk(above, stored->rows, stored->rows > 0 ? level->covered_bytes : 0);
    }

    bool ok = allocated(!grid->failed) && (index > 0 || restate_open_rows(builder, pyramid)) &&
              builder->output(builder->context, stored, zoom_flags(grid->kind->table, index + 1));

    zoom_grid_free(grid);
    level->rows = 0;
    level->covered_bytes = 0;
    return ok;
}

/* Writes the first `forced` levels, and any higher level that is full. */
static bool write_levels(struct zoom_builder *builder, struct pyramid *pyramid, int forced)
{
    bool ok = true;

    for (int i = 0; ok && i < MAX_ZOOM_LEVEL; i++) {
        if (i < forced ? pyramid->levels[i].rows > 0 : is_full(&pyramid->levels[i]))
            ok = write_level(builder, pyramid, i);
    }
    return ok;
}

static void copy_row(struct block *to, size_t to_row, struct block *from, size_t from_row)
{
    for (int column = 0; column < from->filled_columns; column++)
        block_column(to, column)[to_row] = block_column(from, column)[from_row];
    for (int column = from->filled_columns; column < from->column_count; column++)
        block_column(to, column)[to_row] = VALUE_NULL;
    block_column(to, to->column_count)[to_row] = block_column(from, from->column_count)[from_row];
}

static bool track_open_rows(struct pyramid *pyramid, struct block *block)
{
    const int64_t *keys = block_column(block, block->column_count);
    const int64_t *durations = block_column(block, schema_of(block->table)->duration);
    struct block *open = pyramid->open ? pyramid->open : block_create(block->table);
    struct map *by_key = &pyramid->open_by_key;
    bool ok = (pyramid->open = open) != NULL;

    for (size_t row = 0; ok && row < block->rows; row++) {
        size_t number = map_get(by_key, (uint64_t)keys[row], 0);

        open->keyed = true;
        if (durations[row] == VALUE_NULL) {
            if (!number && open->rows == BLOCK_ROWS)
                /* Happens only if a key ended twice, which the format forbids. */
                return allocated(false);
            number = number ? number : ++open->rows;
            copy_row(open, number - 1, block, row);
            ok = map_put(by_key, (uint64_t)keys[row], 0, number);
        } else if (number) {
            copy_row(open, number - 1, open, --open->rows);
            ok = map_put(by_key, (uint64_t)block_column(open, open->column_count)[number - 1], 0,
                         number);
            map_remove(by_key, (uint64_t)keys[row], 0);
        }
    }
    pyramid->has_new_keys = true;
    return allocated(ok);
}

static struct pyramid *pyramid_of(struct zoom_builder *builder, const struct block *block)
{
    const struct zoom_kind *kind = block->rows > 0 ? zoom_kind_of(block->table) : NULL;
    struct pyramid *pyramid = kind ? &builder->pyramids[kind - zoom_kinds] : NULL;

    return pyramid && block->keyed && (!kind->ends_are_final || pyramid->has_too_many_keys)
               ? NULL
               : pyramid;
}

static bool might_overflow(const struct pyramid *pyramid, struct block *block)
{
    const int64_t *keys = block_column(block, block->column_count);
    const int64_t *durations = block_column(block, schema_of(block->table)->duration);
    size_t count = pyramid->open_by_key.count;

    for (size_t row = 0; row < block->rows && count <= BLOCK_ROWS; row++) {
        if (durations[row] == VALUE_NULL)
            count++;
        else if (map_get(&pyramid->open_by_key, (uint64_t)keys[row], 0))
            count--;
    }
    return count > BLOCK_ROWS;
}

/* If the open rows might outgrow one chunk, later zoom levels omit this table's keyed rows. */
bool zoom_builder_prepare(struct zoom_builder *builder, struct block *block)
{
    struct pyramid *pyramid = block->keyed ? pyramid_of(builder, block) : NULL;

    if (!pyramid || !might_overflow(pyramid, block))
        return true;
    pyramid->has_too_many_keys = true;
    return write_levels(builder, pyramid, 1);
}

/* Guesses a level's final bucket size. Starting near that size saves most of the coarsening. */
static int guess_shift(struct block *block)
{
    const int64_t *starts = block_column(block, schema_of(block->table)->start);
    uint64_t spacing_ns =
        (uint64_t)MAX(value_subtract(starts[block->rows - 1], starts[block->rows / 2]), 0) /
        block->rows;

    return block->rows == BLOCK_ROWS ? 64 - __builtin_clzll(spacing_ns * REDUCTION / 2 | 1) : 0;
}

bool zoom_builder_add(struct zoom_builder *builder, struct block *block, uint32_t chunk_bytes)
{
    struct pyramid *pyramid = pyramid_of(builder, block);
    int64_t *columns[MAX_COLUMNS];

    if (!pyramid)
        return true;

    struct level *level = pyramid->levels;

    if (level->rows == 0)
        level->grid.shift = guess_shift(block);
    list_columns(block, columns);
    zoom_grid_add_events(&level->grid, columns, block->rows, block->keyed);
    count_chunk(level, block->rows, chunk_bytes);
    return (!block->keyed || track_open_rows(pyramid, block)) && write_levels(builder, pyramid, 0);
}

bool zoom_builder_finish(struct zoom_builder *builder)
{
    bool ok = true;

    for (struct pyramid *pyramid = builder->pyramids;
         ok && pyramid < builder->pyramids + ZOOM_KIND_COUNT; pyramid++) {
        for (int i = 0; ok && i < MAX_ZOOM_LEVEL; i++) {
            if (pyramid->levels[i].rows >= FEWEST_ROWS_AT_END)
                ok = write_level(builder, pyramid, i);
        }
    }
    return ok;
}

struct zoom_builder *zoom_builder_create(zoom_output *output, void *context)
{
    struct zoom_builder *builder = calloc(1, sizeof *builder);

    if (!builder || !(builder->stored = block_create(TABLE_ZOOM))) {
        free(builder);
        return NULL;
    }
    builder->output = output;
    builder->context = context;
    for (size_t kind = 0; kind < ZOOM_KIND_COUNT; kind++) {
        for (int i = 0; i < MAX_ZOOM_LEVEL; i++)
            builder->pyramids[kind].levels[i].grid = zoom_grid_empty(&zoom_kinds[kind], 0);
    }
    return builder;
}

void zoom_builder_free(struct zoom_builder *builder)
{
    for (size_t kind = 0; builder && kind < ZOOM_KIND_COUNT; kind++) {
        for (int i = 0; i < MAX_ZOOM_LEVEL; i++)
            zoom_grid_free(&builder->pyramids[kind].levels[i].grid);
        block_free(builder->pyramids[kind].open);
        map_free(&builder->pyramids[kind].open_by_key);
    }
    if (builder)
        block_free(builder->stored);
    free(builder);
}
