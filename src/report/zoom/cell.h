/*
 * A cell: what a timeline needs to know of the events that start in one bucket of time.
 *
 * A bucket is the set of raw times that are equal once shifted right by `shift` bits. Merging cells
 * is exact and does not depend on their order. So a zoom level made from a finer level equals one
 * made from the events.
 */
#ifndef KYMOPROF_REPORT_ZOOM_CELL_H
#define KYMOPROF_REPORT_ZOOM_CELL_H

#include "base/array.h"
#include "report/format/schema.h"

enum {
    COARSEST_SHIFT = 63,
    MOST_CELLS_IN_A_BUCKET = 64,
};

struct zoom_cell {
    int64_t start_ns, end_ns; /* the first start and the last end */
    int64_t count, total_ns;
    /*
     * The lead is the event that stands for the whole cell: the longest, and the earliest among
     * equals. For a counter it is the last reading. A sample's weight counts as its duration here,
     * but not towards `end_ns`.
     */
    int64_t lead_start_ns, lead_duration_ns, lead_value;
    union {
        struct {
            double low, high; /* the readings' range; +inf and -inf if all are NULL */
        };
        struct {
            int64_t lead_correlation, lead_arg_set; /* unused for counters; not in the file */
        };
    };
};

struct zoom_cells {
    ARRAY(struct zoom_cell) all;
    bool are_readings;
    /*
     * Set for a view. Events that are longer than a bucket then don't merge with each other, unless
     * their bucket already has MOST_CELLS_IN_A_BUCKET cells.
     */
    bool keeps_overlaps;
    bool never_end;
};

static inline void zoom_cell_merge(struct zoom_cell *cell, const struct zoom_cell *other,
                                   bool are_readings)
{
    int order = are_readings ? COMPARE(other->lead_start_ns, cell->lead_start_ns)
                             : COMPARE(other->lead_duration_ns, cell->lead_duration_ns);

    cell->start_ns = MIN(cell->start_ns, other->start_ns);
    cell->end_ns = MAX(cell->end_ns, other->end_ns);
    cell->count = value_add(cell->count, other->count);
    cell->total_ns = value_add(cell->total_ns, other->total_ns);
    if (are_readings) {
        cell->low = MIN(cell->low, other->low);
        cell->high = MAX(cell->high, other->high);
    }
    if (order < 0)
        return;
    order = order ? order : COMPARE(cell->lead_start_ns, other->lead_start_ns);
    if (order > 0 || (order == 0 && other->lead_value < cell->lead_value)) {
        cell->lead_start_ns = other->lead_start_ns;
        cell->lead_duration_ns = other->lead_duration_ns;
        cell->lead_value = other->lead_value;
        if (!are_readings) {
            cell->lead_correlation = other->lead_correlation;
            cell->lead_arg_set = other->lead_arg_set;
        }
    }
}

static inline bool zoom_cell_outlasts(const struct zoom_cells *cells, const struct zoom_cell *cell,
                                      int shift)
{
    return cells->never_end || shift == 0 || cell->lead_duration_ns >> shift > 0;
}

/* Whether `cell` should be merged into the last of the first `count` cells. */
static inline bool zoom_cells_absorb(const struct zoom_cells *cells, size_t count,
                                     const struct zoom_cell *cell, int shift)
{
    const struct zoom_cell *items = cells->all.items;
    int64_t bucket = cell->start_ns >> shift;

    if (count == 0 || items[count - 1].start_ns >> shift != bucket)
        return false;
    return !cells->keeps_overlaps || !zoom_cell_outlasts(cells, cell, shift) ||
           !zoom_cell_outlasts(cells, &items[count - 1], shift) ||
           (count >= MOST_CELLS_IN_A_BUCKET &&
            items[count - MOST_CELLS_IN_A_BUCKET].start_ns >> shift == bucket);
}

/* Grows in small steps at first, as a job can have thousands of threads with a few cells each. */
bool zoom_cells_grow(struct zoom_cells *cells);

/* Merges `cell` into the last cell, or appends it. Unsorted input then needs zoom_cells_settle. */
static inline bool zoom_cells_add(struct zoom_cells *cells, const struct zoom_cell *cell, int shift)
{
    if (!zoom_cells_absorb(cells, cells->all.count, cell, shift))
        return (cells->all.count < cells->all.capacity || zoom_cells_grow(cells)) &&
               ARRAY_PUSH(&cells->all, *cell);
    zoom_cell_merge(&cells->all.items[cells->all.count - 1], cell, cells->are_readings);
    return true;
}

/* Sorts the cells by time, and merges the cells of each bucket. */
void zoom_cells_settle(struct zoom_cells *cells, int shift);

#endif
