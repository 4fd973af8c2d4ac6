/* Reads one table of one source through its zoom levels, no finer than a view needs. */
#ifndef KYMOPROF_REPORT_READ_ZOOM_TREE_H
#define KYMOPROF_REPORT_READ_ZOOM_TREE_H

#include "report/read/reader.h"
#include "report/zoom/grid.h"

struct zoom_tree;

/* Returns NULL if the source has no such events, and on a failure, which report_check describes. */
struct zoom_tree *zoom_tree_open(struct report *report, size_t source,
                                 const struct zoom_kind *kind);
void zoom_tree_close(struct zoom_tree *tree);

/* Returns how many rows zoom_tree_fill would read for this shift and these raw times. */
uint64_t zoom_tree_cost(struct zoom_tree *tree, int shift, int64_t from_ns, int64_t to_ns);

struct zoom_reading {
    size_t most_cells; /* the grid is coarsened to this many cells; 0 for no limit */
    bool wants_details;
};

/* Adds the events within the grid's times and lanes, and then sorts and merges the cells. */
void zoom_tree_fill(struct zoom_tree *tree, struct zoom_grid *grid, struct zoom_reading reading);

int64_t zoom_tree_raw_time(const struct zoom_tree *tree, int64_t time_ns);
/* Convert from the source to the report: a cell's times, and a stored id in `column`. */
struct zoom_cell zoom_tree_place(const struct zoom_tree *tree, struct zoom_cell cell);
int64_t zoom_tree_translate(const struct zoom_tree *tree, int column, int64_t stored);

#endif
