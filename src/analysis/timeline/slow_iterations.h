/*
 * Finds iterations that take far longer than the rest of their series, and what fills the extra
 * time.
 *
 * When one rank is slow, so are all the ranks that wait for it. An iteration whose extra time is
 * mostly communication therefore counts as only waiting.
 */
#ifndef KYMOPROF_ANALYSIS_TIMELINE_SLOW_ITERATIONS_H
#define KYMOPROF_ANALYSIS_TIMELINE_SLOW_ITERATIONS_H

#include "analysis/common/iterations.h"
#include "analysis/cpu/excess_time.h"

/*
 * A series' selected slow iterations. With `only_waits`, just those whose extra time is mostly
 * communication; without it, just the others.
 */
struct slow_series {
    const struct iteration *items; /* the whole series */
    const struct iteration *slowest;
    size_t count, warm_up_count;
    int64_t limit_ns, usual_busy_ns;
    bool only_waits;
    int64_t selected_count, slow_count;
    /* The slow iterations' extra time, and the time of all selected iterations after warm-up. */
    int64_t excess_ns, total_ns;
};

struct slowness {
    const struct summary_request *request;
    struct slow_series series; /* the worst series; its `slowest` is NULL if none is slow */

    /* slowness_explain sets the fields below. These two compare slow with usual iterations. */
    struct part length, communication;
    struct excess_time excess;
    bool is_explained; /* false if `excess` was too costly to compute for a brief request */
    uint32_t thread;   /* the thread that runs the loop; 0 if unknown */
};

/*
 * Finds the worst series. `iterations` must come from iterations_load_series and outlive
 * `slowness`. This may set their `busy_ns`. Call excess_free on `excess` afterwards.
 */
void slowness_load(struct slowness *slowness, const struct summary_request *request,
                   struct iterations *iterations);
void slowness_explain(struct slowness *slowness);

#endif
