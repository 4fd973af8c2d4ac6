/* Converts rows of events or of a zoom level to a grid's cells, and cells back to rows. */
#include <math.h>

#include "report/zoom/grid.h"

enum { REMEMBERED_BITS = 7 };

static const int lane_key_columns[LANE_KEY_SIZE] = {ZOOM_OWNER, ZOOM_LANE_1, ZOOM_LANE_2,
                                                    ZOOM_LANE_3, ZOOM_UNFINISHED};

static inline void add_cell(struct zoom_grid *grid, struct zoom_lane *lane,
                            const struct zoom_cell *cell)
{
    size_t count = lane->cells.all.count;

    if (cell->end_ns >= grid->from_ns)
        grid->failed |= !zoom_cells_add(&lane->cells, cell, grid->shift);
    else if (lane->before.count)
        zoom_cell_merge(&lane->before, cell, true);
    else
        lane->before = *cell;
    grid->cell_count += lane->cells.all.count - count;
}

static inline bool is_wanted(const struct zoom_grid *grid, int64_t start_ns, int64_t end_ns,
                             bool are_readings)
{
    return start_ns != VALUE_NULL && start_ns <= grid->to_ns &&
           (end_ns >= grid->from_ns || are_readings);
}

/* Returns `otherwise` for NULL and for NaN, which a file may hold. */
static double real_or(int64_t value, double otherwise)
{
    return value == VALUE_NULL || isnan(value_to_real(value)) ? otherwise : value_to_real(value);
}

/* A column that is read with `[row & mask]`, so that an absent column needs no branch. */
struct masked {
    const int64_t *values;
    size_t mask;
};

static struct masked column_or(int64_t *const *columns, int column, const int64_t *otherwise)
{
    return column != NO_COLUMN && columns[column] ? (struct masked){columns[column], SIZE_MAX}
                                                  : (struct masked){otherwise, 0};
}

#define AT(column, row) (column).values[(row) & (column).mask]

/*
 * Finds the lanes of one chunk's rows. The writer does this for every event, so the finder looks
 * only at the columns that vary within the chunk, and remembers one row of each lane to compare
 * with.
 */
struct lane_finder {
    struct zoom_grid *grid;
    struct masked columns[LANE_COLUMNS];
    const int64_t *varying[LANE_COLUMNS];
    int varying_count;
    struct remembered {
        size_t row;
        size_t number; /* the lane's index + 1; 0 if unset; SIZE_MAX if the grid refused it */
    } known[1 << REMEMBERED_BITS];
};

static void finder_begin(struct lane_finder *finder, int64_t *const *columns, size_t rows)
{
    static const int64_t zero = 0;

    for (int i = 0; i < LANE_COLUMNS; i++) {
        struct masked column = column_or(columns, finder->grid->kind->lane[i], &zero);

        finder->columns[i] = column;
        if (column.mask && memcmp(column.values, column.values + 1, (rows - 1) * sizeof zero) != 0)
            finder->varying[finder->varying_count++] = column.values;
    }
}

static struct zoom_lane *look_up(const struct lane_finder *finder, size_t row, bool is_unfinished)
{
    int64_t key[LANE_KEY_SIZE] = {[LANE_UNFINISHED] = is_unfinished};

    for (int i = 0; i < LANE_COLUMNS; i++)
        key[i] = AT(finder->columns[i], row);
    return zoom_grid_lane(finder->grid, key);
}

static inline struct zoom_lane *finished_lane_of(struct lane_finder *finder, size_t row)
{
    uint64_t hash = 0;
    int64_t difference = 0;

    for (int i = 0; i < finder->varying_count; i++)
        hash = (hash + (uint64_t)finder->varying[i][row]) * 0x9e3779b97f4a7c15u;

    struct remembered *known = &finder->known[hash >> (64 - REMEMBERED_BITS)];

    for (int i = 0; i < finder->varying_count; i++)
        difference |= finder->varying[i][row] ^ finder->varying[i][known->row];
    if (difference || !known->number) {
        const struct zoom_lane *lane = look_up(finder, row, false);

        *known = (struct remembered){row, lane ? (size_t)(lane - finder->grid->lanes.items) + 1
                                               : SIZE_MAX};
    }
    return known->number == SIZE_MAX ? NULL : &finder->grid->lanes.items[known->number - 1];
}

/* The fast path of zoom_cells_add, for an event that joins the last cell but is not its lead. */
static inline bool count_in_last(struct zoom_cells *cells, int shift, int64_t start_ns,
                                 int64_t duration_ns, int64_t weight_ns)
{
    struct zoom_cell *last = cells->all.count ? &cells->all.items[cells->all.count - 1] : NULL;

    if (!last || cells->are_readings || (start_ns ^ last->start_ns) >> shift != 0 ||
        start_ns <= last->lead_start_ns || weight_ns > last->lead_duration_ns ||
        (cells->keeps_overlaps && weight_ns >> shift > 0))
        return false;
    last->count = value_add(last->count, 1);
    last->total_ns = value_add(last->total_ns, weight_ns);
    last->end_ns = MAX(last->end_ns, value_add(start_ns, duration_ns));
    return true;
}

/*
 * Like count_in_last for consecutive rows from `row` on, but keeps the sums in registers. The chunk
 * must have only one lane. Returns the first row that needs the slow path.
 */
static size_t count_run_in_last(struct zoom_cells *cells, int shift, const int64_t *starts,
                                const int64_t *durations, size_t row, size_t rows)
{
    struct zoom_cell *last = &cells->all.items[cells->all.count - 1];
    int64_t total_ns = last->total_ns, end_ns = last->end_ns;
    size_t first = row;

    for (; row < rows && (starts[row] ^ last->start_ns) >> shift == 0 &&
           starts[row] > last->lead_start_ns &&
           (uint64_t)durations[row] <= (uint64_t)last->lead_duration_ns;
         row++) {
        total_ns = value_add(total_ns, durations[row]);
        end_ns = MAX(end_ns, value_add(starts[row], durations[row]));
    }
    last->count = value_add(last->count, (int64_t)(row - first));
    last->total_ns = total_ns;
    last->end_ns = end_ns;
    return row;
}

void zoom_grid_add_events(struct zoom_grid *grid, int64_t *const *columns, size_t rows,
                          bool only_finished)
{
    static const int64_t zero = 0, null = VALUE_NULL;
    const struct zoom_kind *kind = grid->kind;
    const struct table_schema *schema = schema_of(kind->table);
    const int64_t *starts = columns[schema->start], *values = columns[kind->value];
    struct masked durations = column_or(columns, schema->duration, &zero);
    struct masked weights =
        kind->weight == NO_COLUMN ? durations : column_or(columns, kind->weight, &zero);
    struct masked correlations = column_or(columns, kind->correlation, &null);
    struct masked arg_sets = column_or(columns, schema_find_type(kind->table, TYPE_ARG_SET), &zero);
    struct lane_finder finder = {grid};
    bool are_readings = zoom_kind_has_readings(grid->kind);

    if (rows > 0)
        finder_begin(&finder, columns, rows);

    bool has_runs = finder.varying_count == 0 && durations.mask && kind->weight == NO_COLUMN &&
                    !grid->keeps_overlaps && !grid->passes && grid->from_ns == INT64_MIN &&
                    grid->to_ns == INT64_MAX;

    for (size_t row = 0; row < rows; row++) {
        int64_t start_ns = starts[row], duration_ns = MAX(AT(durations, row), 0);
        int64_t end_ns = value_add(start_ns, duration_ns), weight_ns = MAX(AT(weights, row), 0);
        bool is_unfinished = AT(durations, row) == VALUE_NULL;

        if (!is_wanted(grid, start_ns, end_ns, are_readings) || (is_unfinished && only_finished) ||
            (grid->passes && !grid->passes(grid->context, values[row])))
            continue;

        struct zoom_lane *lane =
            is_unfinished ? look_up(&finder, row, true) : finished_lane_of(&finder, row);

        if (!lane)
            continue;
        if (!is_unfinished &&
            count_in_last(&lane->cells, grid->shift, start_ns, duration_ns, weight_ns)) {
            if (has_runs)
                row = count_run_in_last(&lane->cells, grid->shift, starts, durations.values,
                                        row + 1, rows) -
                      1;
            continue;
        }

        struct zoom_cell cell = {start_ns,
                                 end_ns,
                                 1,
                                 weight_ns,
                                 start_ns,
                                 weight_ns,
                                 values[row],
                                 .lead_correlation = AT(correlations, row),
                                 .lead_arg_set = AT(arg_sets, row)};

        if (are_readings) {
            cell.low = real_or(values[row], INFINITY);
            cell.high = real_or(values[row], -INFINITY);
        }
        add_cell(grid, lane, &cell);
    }
}

void zoom_grid_add_level(struct zoom_grid *grid, int64_t *const *columns, size_t rows)
{
    bool are_readings = zoom_kind_has_readings(grid->kind);

    for (size_t row = 0; row < rows; row++) {
        int64_t start_ns = columns[ZOOM_START][row], key[LANE_KEY_SIZE];
        int64_t end_ns = value_add(start_ns, MAX(columns[ZOOM_SPAN][row], 0));

        for (int i = 0; i < LANE_KEY_SIZE; i++)
            key[i] = columns[lane_key_columns[i]][row];

        struct zoom_lane *lane =
            is_wanted(grid, start_ns, end_ns, are_readings) ? zoom_grid_lane(grid, key) : NULL;

        if (!lane)
            continue;

        struct zoom_cell cell = {
            .start_ns = start_ns,
            .end_ns = end_ns,
            .count = MAX(columns[ZOOM_COUNT][row], 1),
            .total_ns = columns[ZOOM_TOTAL][row],
            .lead_start_ns = value_add(start_ns, columns[ZOOM_LEAD_OFFSET][row]),
            .lead_duration_ns = columns[ZOOM_LEAD_DURATION][row],
            .lead_value = columns[are_readings ? ZOOM_LAST : ZOOM_LEAD_VALUE][row],
            .lead_correlation = VALUE_NULL,
        };

        if (are_readings) {
            cell.low = real_or(columns[ZOOM_LOW][row], INFINITY);
            cell.high = real_or(columns[ZOOM_HIGH][row], -INFINITY);
        }
        add_cell(grid, lane, &cell);
    }
}

static void store_cell(const struct zoom_lane *lane, const struct zoom_cell *cell,
                       int64_t *const *columns, size_t row)
{
    bool are_readings = lane->cells.are_readings;
    bool has_bounds = are_readings && cell->low <= cell->high;

    for (int i = 0; i < LANE_KEY_SIZE; i++)
        columns[lane_key_columns[i]][row] = lane->key[i];
    columns[ZOOM_START][row] = cell->start_ns;
    columns[ZOOM_SPAN][row] = value_subtract(cell->end_ns, cell->start_ns);
    columns[ZOOM_COUNT][row] = cell->count;
    columns[ZOOM_TOTAL][row] = cell->total_ns;
    columns[ZOOM_LEAD_OFFSET][row] = value_subtract(cell->lead_start_ns, cell->start_ns);
    columns[ZOOM_LEAD_DURATION][row] = cell->lead_duration_ns;
    columns[ZOOM_LEAD_VALUE][row] = are_readings ? VALUE_NULL : cell->lead_value;
    columns[ZOOM_LAST][row] = are_readings ? cell->lead_value : VALUE_NULL;
    columns[ZOOM_LOW][row] = has_bounds ? value_from_real(cell->low) : VALUE_NULL;
    columns[ZOOM_HIGH][row] = has_bounds ? value_from_real(cell->high) : VALUE_NULL;
}

void zoom_grid_store(const struct zoom_grid *grid, int64_t *const *columns)
{
    for (size_t i = 0, row = 0; i < grid->lanes.count; i++) {
        const struct zoom_lane *lane = &grid->lanes.items[i];

        for (size_t cell = 0; cell < lane->cells.all.count; cell++)
            store_cell(lane, &lane->cells.all.items[cell], columns, row++);
    }
}
