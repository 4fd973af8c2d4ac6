/*
 * Finds memory that grows with every iteration.
 *
 * The iterations after warm-up are cut into five parts, and the least memory held must rise from
 * each part to the next. A cache that fills up, or a peak within each iteration, fails that test
 * over a whole run, but could pass it over a short span. So growth is always judged over whole
 * series, and a selection only chooses among the results.
 */
#ifndef KYMOPROF_ANALYSIS_HEAP_GROWTH_H
#define KYMOPROF_ANALYSIS_HEAP_GROWTH_H

#include "analysis/common/iterations.h"
#include "analysis/common/summary.h"

struct growth {
    size_t source;
    uint32_t process;
    int64_t device;
    const char *counter, *words; /* `words` describes the counter to a reader */
    int gauge;                   /* an index into `gauges`; lower ones are more exact */
    int64_t first_bytes, last_bytes, iterations, per_iteration_bytes;
    int64_t start_ns, duration_ns;
    uint32_t origin; /* the function that probably allocates the memory; or 0 */
};

struct growths {
    ARRAY(struct growth) all; /* the most exact gauge first, then the largest growth */
};

/* Finds growths in the iterations from iterations_load_series. Free `all.items` afterwards. */
void growths_load(struct growths *growths, const struct summary_request *request,
                  const struct iterations *iterations);

#endif
