/*
 * Each rank's busy time in each iteration. A selection only chooses which iterations are shown.
 * Their times, and the median that they are compared with, come from the whole job.
 */
#ifndef KYMOPROF_ANALYSIS_RANKS_HEAT_MAP_H
#define KYMOPROF_ANALYSIS_RANKS_HEAT_MAP_H

#include "analysis/ranks/members.h"
#include "base/number_list.h"

/* One iteration of one rank. */
struct rank_step {
    uint32_t member; /* an index into `ranks` */
    int64_t number, start_ns, duration_ns, busy_ns;
};

struct heat_map {
    const struct summary_request *request;
    ARRAY(struct member) ranks;    /* the selected ranks */
    ARRAY(struct rank_step) steps; /* sorted by member, then by start */
    int64_t median_ns, lowest_number;
    uint64_t number_span;

    /* The grid. A cell spans several ranks and iterations, and holds its busiest step or NULL. */
    size_t rows, columns, members_per_row;
    uint64_t numbers_per_column;
    const struct rank_step **cells;
};

/* Call heat_map_free afterwards. */
void heat_map_load(struct heat_map *heat, const struct summary_request *request);
/* Reduces the iterations to a grid of at most this size. */
void heat_map_fill_grid(struct heat_map *heat, size_t most_rows, size_t most_columns);
/* Lists the ranks that a row of the grid covers. The caller frees the list's text. */
struct number_list heat_map_ranks_of_row(const struct heat_map *heat, size_t row);
void heat_map_free(struct heat_map *heat);

enum { HEAT_MAP_COLUMN_COUNT = 6 };

extern const struct column heat_map_columns[HEAT_MAP_COLUMN_COUNT];

/* Fills the first HEAT_MAP_COLUMN_COUNT cells, and writes all of `cells` to the request's sink. */
void heat_map_write_row(const struct heat_map *heat, const struct rank_step *step,
                        struct cell *cells);

#endif
