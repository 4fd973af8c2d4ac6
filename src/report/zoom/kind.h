/* The tables that a timeline shows, and how their rows fall into lanes. */
#ifndef KYMOPROF_REPORT_ZOOM_KIND_H
#define KYMOPROF_REPORT_ZOOM_KIND_H

#include "report/format/schema.h"

enum {
    LANE_COLUMNS = 4,
    LANE_UNFINISHED = LANE_COLUMNS, /* the key's element that is 1 for events with no end */
    LANE_KEY_SIZE,
};

/* The columns from which a table's cells are computed. All except `value` may be NO_COLUMN. */
struct zoom_kind {
    enum table table;
    int lane[LANE_COLUMNS];
    int value, weight, correlation;
    /* Set if a span's row is never replaced once it has ended. Zoom levels can then include it. */
    bool ends_are_final;
};

enum {
    ZOOM_KIND_COUNT = 8,
    CHUNK_COST_ROWS = 64, /* reading any chunk costs as much as this many rows */
};

extern const struct zoom_kind zoom_kinds[ZOOM_KIND_COUNT];

/* NULL for a table that no timeline shows. */
const struct zoom_kind *zoom_kind_of(enum table table);
/* Returns the columns for zoom_grid_add_events. `wants_details` adds correlation and `arg_set`. */
uint32_t zoom_kind_columns(const struct zoom_kind *kind, bool wants_details);

static inline bool zoom_kind_has_readings(const struct zoom_kind *kind)
{
    return kind->table == TABLE_COUNTERS;
}

#endif
