/* Finds the nearest event of the timeline whose name contains a text, ignoring case. */
#ifndef KYMOPROF_ANALYSIS_TIMELINE_SEARCH_H
#define KYMOPROF_ANALYSIS_TIMELINE_SEARCH_H

#include "analysis/cpu/profile.h"
#include "report/zoom/grid.h"

struct search {
    const char *text;
    /* The search starts after this event. `after_place` is its hash, which orders equal starts. */
    int64_t after_ns, after_place;
    bool backwards;
    const char *ranks; /* as in `struct filter` */
};

struct match {
    const struct zoom_kind *kind; /* NULL if nothing matched */
    size_t source;
    int64_t key[LANE_KEY_SIZE]; /* with the report's ids */
    int64_t start_ns, duration_ns, place;
    const char *name; /* NULL for a sample, a state or an iteration */
};

bool search_next(struct report *report, struct search search, struct match *match,
                 struct error *err);

/* Sets `amount` to the total weight of the profile's stacks that match the text. */
bool search_weigh(struct report *report, const struct profile *profile, const char *text,
                  int64_t *amount, struct error *err);

#endif
