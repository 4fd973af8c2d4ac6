#include "analysis/ranks/heat_map.h"
#include "viewer/table.h"

enum { GRID_ROWS = 32, GRID_COLUMNS = 150 };
enum { ROW = HEAT_MAP_COLUMN_COUNT, COLUMN, RANKS, ALL_COUNT };

static void write_grid_row(const struct heat_map *heat, size_t row)
{
    struct number_list ranks = heat_map_ranks_of_row(heat, row);
    struct cell cells[ALL_COUNT] = {
        [ROW] = cell_integer((int64_t)row), [RANKS] = cell_text(buffer_text(&ranks.text))};

    for (size_t column = 0; column < heat->columns; column++) {
        const struct rank_step *step = heat->cells[row * heat->columns + column];

        cells[COLUMN] = cell_integer((int64_t)column);
        if (step)
            heat_map_write_row(heat, step, cells);
    }
    report_free_text(heat->request->report, &ranks.text);
}

void write_heat_map_grid(const struct summary_request *request)
{
    struct column columns[ALL_COUNT] = {[ROW] = {"row", STYLE_PLAIN},
                                        [COLUMN] = {"column", STYLE_PLAIN},
                                        [RANKS] = {"ranks", STYLE_NAME}};
    struct heat_map heat;

    heat_map_load(&heat, request);
    heat_map_fill_grid(&heat, GRID_ROWS, GRID_COLUMNS);
    memcpy(columns, heat_map_columns, sizeof heat_map_columns);
    summary_begin(request, columns, ALL_COUNT, 0);
    for (size_t row = 0; row < heat.rows; row++)
        write_grid_row(&heat, row);
    heat_map_free(&heat);
}
