/* A report's iterations. Those of one process, device and model form a series, in time order. */
#ifndef KYMOPROF_ANALYSIS_COMMON_ITERATIONS_H
#define KYMOPROF_ANALYSIS_COMMON_ITERATIONS_H

#include "query/filter.h"

struct iteration {
    size_t source;
    uint32_t process;
    int64_t device, model, number, start_ns, duration_ns;
    int64_t rank;     /* the rank of its process */
    int64_t usual_ns; /* the median of its series; set by iterations_load_whole */
    int64_t busy_ns;  /* time outside communication; set by iterations_measure_busy */
};

struct iterations {
    ARRAY(struct iteration) all; /* iterations_load leaves them unsorted */
    int64_t median_ns;           /* VALUE_NULL if none finished */
};

/* Loads the iterations that pass the filter. Free `all.items` afterwards. */
void iterations_load(struct iterations *iterations, struct report *report,
                     const struct filter *filter);
/*
 * Loads every iteration, unfinished ones included, sorted by series. Use these as the baseline for
 * judging an iteration, so that the verdict does not depend on the user's selection.
 */
void iterations_load_whole(struct iterations *iterations, struct report *report);
/* Like iterations_load_whole, without the iterations that lack a start or a duration. */
void iterations_load_series(struct iterations *iterations, struct report *report);
bool iteration_is_selected(const struct iteration *iteration, const struct report *report,
                           const struct filter *filter);
/* How many iterations of a series start at or before a time. */
size_t iterations_started_by(const struct iteration *series, size_t count, int64_t time_ns);
/* A comparator for ARRAY_SORT, which orders iterations by their start. */
int iterations_compare_starts(const void *left, const void *right);
/* Loads the selected iterations that have a start and a duration, sorted by series. */
void iterations_load_timed(struct iterations *iterations, struct report *report,
                           const struct filter *filter);
/* Returns the length of the series that begins at index `first`. `all` must be sorted by series. */
size_t iterations_in_series(const struct iterations *iterations, size_t first);

/*
 * Returns the median of an int64_t field, ignoring VALUE_NULL. Returns VALUE_NULL if no value is
 * known, and the lower of the two middle values for an even count.
 */
#define ITERATIONS_MEDIAN(report, items, count, field)                                             \
    iterations_median(report, items, count, offsetof(struct iteration, field))
int64_t iterations_median(struct report *report, const struct iteration *items, size_t count,
                          size_t field_offset);

/* The ratio of a normal distribution's standard deviation to its median absolute deviation. */
#define DEVIATIONS_PER_MEDIAN_DISTANCE 1.4826

/* The median of some durations, and a standard deviation that outliers don't affect. */
struct typical {
    int64_t median_ns;
    double spread_ns;
};

/* Returns the median and spread of the iterations' durations. `count` must be at least 1. */
struct typical iterations_typical(struct report *report, const struct iteration *items,
                                  size_t count);
/* The duration above which an iteration counts as slow. */
int64_t typical_limit_ns(struct typical typical);

#endif
