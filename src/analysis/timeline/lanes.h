/*
 * The lanes of a report's timeline, and their contents at a given resolution.
 *
 * A lane holds one kind of event for one thread, stream or counter. Time is divided into buckets of
 * 2^shift nanoseconds, and a bucket's events are merged into one cell. Cells are read from the
 * report's zoom trees. A view that would cost too much gets wider buckets, and never loses events.
 */
#ifndef KYMOPROF_ANALYSIS_TIMELINE_LANES_H
#define KYMOPROF_ANALYSIS_TIMELINE_LANES_H

#include "base/arena.h"
#include "query/filter.h"
#include "report/read/zoom_tree.h"

enum { MAX_LANES = 50000 };

/*
 * `key` and the cells hold ids and times as stored in the file. `tree` maps them to the report's.
 */
struct lane {
    struct zoom_tree *tree;
    const struct zoom_kind *kind;
    size_t source;
    int64_t key[LANE_KEY_SIZE];
    struct zoom_cell whole;
    const struct zoom_cell *unfinished; /* all cells, in a lane of unfinished events; else NULL */
    size_t unfinished_count, order;
    bool is_of_waits; /* a wait starts at its sample's time, whereas other samples end there */
};

/* Converts a cell to the report's times. A wait becomes a span, and any other sample an instant. */
struct zoom_cell lane_place(const struct lane *lane, struct zoom_cell cell);

struct lanes {
    struct report *report;
    struct filter filter; /* the filter that chose the lanes */
    struct arena arena;
    ARRAY(struct zoom_tree *) trees;
    ARRAY(struct lane) all; /* the lanes of one tree are adjacent */
};

/* Loads the lanes whose owners pass the filter. Call lanes_free afterwards, also on failure. */
bool lanes_load(struct lanes *lanes, struct report *report, const struct filter *filter,
                struct error *err);
void lanes_free(struct lanes *lanes);

struct lanes_view {
    int64_t from_ns, to_ns; /* both included */
    const bool *is_wanted;  /* by lane; NULL for all */
    int64_t bucket_ns;      /* the widest acceptable bucket */
    const char *text;       /* keep only the events that match this search text; or NULL */
    /* Buckets are widened to keep within these limits. 0 means no limit. */
    uint64_t most_rows_read;
    size_t most_cells;
    /* If set, lanes share `most_cells` by their event counts in the view, not in the whole run. */
    bool counts_first;
    bool wants_details;

    /* Receives each wanted lane's cells in time order, with the file's own ids and times. */
    void (*take)(void *context, size_t lane, const struct zoom_cells *cells, int shift);
    void *context;

    bool is_coarser; /* set if a limit made the buckets wider than `bucket_ns` */
};

bool lanes_view(const struct lanes *lanes, struct lanes_view *view, struct error *err);

#endif
