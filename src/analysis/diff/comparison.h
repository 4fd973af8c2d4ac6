/*
 * The quantities that two runs are compared in. Each has a value and a variance for either run, so
 * that a change can be told from what two like runs would show.
 */
#ifndef KYMOPROF_ANALYSIS_DIFF_COMPARISON_H
#define KYMOPROF_ANALYSIS_DIFF_COMPARISON_H

#include "analysis/diff/diff.h"
#include "analysis/iterations.h"
#include "analysis/profile.h"
#include "base/interner.h"

/* A change counts from this many standard deviations on. */
#define NOISE_DEVIATIONS 3.0
/* What no repetition within one run reveals, as a part of the value. */
#define DRIFT 0.01
/* The same for something that was measured only once. */
#define LONE_DRIFT 0.02

enum unit { UNIT_NS, UNIT_SIZE, UNIT_COUNT, UNIT_JOULES, UNIT_PERCENT };

struct reading {
    double value, variance;
    bool is_there;
};

struct quantity {
    enum topic topic;
    enum unit unit;
    const char *name;
    struct reading readings[SIDE_COUNT];
    double whole; /* of the earlier run, of which it is a part; or 0 */
    bool is_sum;  /* it says nothing where one run lacks it; a part is then new, or gone */
    bool is_never_gated;
};

/* Both runs' samples, in one unit. */
struct paired_profiles {
    struct profile profiles[SIDE_COUNT];
    double scales[SIDE_COUNT]; /* 0 where they can't be compared */
    enum unit unit;
};

/* One of the two runs, as far as it is compared. */
struct run {
    enum side side;
    struct report *report;
    struct filter filter;
    double scale; /* of every amount that grows with the run */
    struct iterations iterations;
    const struct iteration *series; /* the longest */
    size_t series_count;
};

struct comparison {
    const struct diff_request *request;
    struct run runs[SIDE_COUNT];
    struct paired_profiles samples;
    struct interner keys;
    struct arena names;
    ARRAY(struct quantity) all;
    bool has_topic[SIDE_COUNT][TOPIC_COUNT];
    bool failed; /* for want of memory */
};

/* Free it in any case. */
bool comparison_begin(struct comparison *comparison, const struct diff_request *request,
                      struct error *err);
bool comparison_pair_profiles(struct comparison *comparison, struct error *err);
/* Adds to the quantity of this topic and name, which takes the rest of its fields from the earlier
 * run. */
void comparison_add(struct comparison *comparison, enum side side, struct quantity quantity,
                    struct reading reading);
/* Joins what only one run has with what only the other has, where their plain names are the same.
 */
void comparison_match_loosely(struct comparison *comparison);
void comparison_free(struct comparison *comparison);

typedef bool measurer(struct comparison *comparison, const struct run *run, struct error *err);

measurer measure_functions, measure_work, measure_ranges, measure_time, measure_memory,
    measure_energy;

static inline double squared(double value)
{
    return value * value;
}

/* Of an amount that grows with the run. */
static inline struct reading run_reading(const struct run *run, double value, double variance,
                                         double drift)
{
    return (struct reading){value * run->scale,
                            (variance + squared(drift * value)) * squared(run->scale), true};
}

#endif
