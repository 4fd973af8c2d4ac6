/*
 * The cells of one table of one source, by lane. A lane is the events that share a row of the
 * timeline. Ids and times are untranslated. The writer fills a grid to make a zoom level, and the
 * reader fills one to answer a view.
 */
#ifndef KYMOPROF_REPORT_ZOOM_GRID_H
#define KYMOPROF_REPORT_ZOOM_GRID_H

#include "report/zoom/cell.h"
#include "report/zoom/kind.h"

struct zoom_lane {
    int64_t key[LANE_KEY_SIZE];
    struct zoom_cells cells;
    struct zoom_cell before; /* all readings before `from_ns`, merged; its count may be 0 */
};

struct zoom_grid {
    const struct zoom_kind *kind;
    int shift;
    /* Events that lie wholly outside [from_ns, to_ns] are skipped. */
    int64_t from_ns, to_ns;
    bool is_closed; /* if set, events whose lane does not exist yet are skipped */

    bool keeps_overlaps; /* passed on to the cells of each lane */
    /* An optional filter on events' values. It does not apply to rows from zoom levels. */
    bool (*passes)(void *context, int64_t stored_value);
    void *context;

    ARRAY(struct zoom_lane) lanes;
    size_t cell_count;
    bool failed; /* memory ran out */

    uint32_t *slots;
    size_t slot_count;
};

/* Returns an empty grid that accepts events of any time and any lane. */
struct zoom_grid zoom_grid_empty(const struct zoom_kind *kind, int shift);
/* Finds or adds a lane, which may move the others. Returns NULL if it cannot add the lane. */
struct zoom_lane *zoom_grid_lane(struct zoom_grid *grid, const int64_t *key);
/* `columns` are from the grid's table. The correlation and `arg_set` columns may be NULL. */
void zoom_grid_add_events(struct zoom_grid *grid, int64_t *const *columns, size_t rows,
                          bool only_finished);
/* `columns` are those of TABLE_ZOOM. The first function reads them, and the second fills them. */
void zoom_grid_add_level(struct zoom_grid *grid, int64_t *const *columns, size_t rows);
void zoom_grid_store(const struct zoom_grid *grid, int64_t *const *columns);
/* Sorts and merges the cells. Widens the buckets, if it can, until at most `cell_count` remain. */
void zoom_grid_coarsen(struct zoom_grid *grid, size_t cell_count);
void zoom_grid_free(struct zoom_grid *grid);

#endif
