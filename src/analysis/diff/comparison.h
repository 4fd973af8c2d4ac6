/*
 * The quantities in which two sides are compared. A side is one or more runs.
 *
 * Each run is measured in turn, and adds a reading to each quantity that it has: a value and a
 * variance. comparison_settle then takes each side's means. The variances tell a real change from
 * the difference that two runs of the same program would show.
 */
#ifndef KYMOPROF_ANALYSIS_DIFF_COMPARISON_H
#define KYMOPROF_ANALYSIS_DIFF_COMPARISON_H

#include "analysis/common/iterations.h"
#include "analysis/cpu/profile.h"
#include "analysis/diff/diff.h"

/* A change is real if it exceeds this many standard deviations. */
#define NOISE_DEVIATIONS 3.0
/* The fraction by which we assume that runs vary, beyond the noise seen within one run. */
#define DRIFT 0.01
/* Replaces DRIFT for a value that a run measures only once, such as its duration. */
#define LONE_DRIFT 0.02

enum unit { UNIT_NS, UNIT_SIZE, UNIT_COUNT, UNIT_JOULES, UNIT_PERCENT };

/* A quantity's value in one run. After comparison_settle, the mean of a side's runs. */
struct reading {
    double value, variance;
    bool is_there;
    bool is_redundant; /* another row shows nearly the same amount */
    double squares;    /* the sum of the runs' squared distances from their mean */
    size_t run_count;
    /*
     * For spans only: their variance without the longest, and the longest's excess over the mean.
     */
    double spread, outlier;
};

struct quantity {
    enum topic topic;
    enum unit unit;
    const char *name;
    size_t scope_bytes; /* the size of the scope at the end of the name, if it has one */
    struct reading readings[SIDE_COUNT], current;
    double whole; /* the earlier run's total, if this quantity is a part of one; else 0 */
    bool is_sum;  /* a total: if a run lacks it, it is unknown rather than 0 */
    bool is_never_gated;
    bool is_neutral; /* more of it is neither better nor worse */
    /*
     * For a total, the topics that it sums. Selecting one of them also selects the total, because a
     * part that only the later run has can't fail a gate by itself.
     */
    unsigned summed_topics;
};

/* One report of one side. */
struct run {
    enum side side;
    struct report *report;
    struct filter filter;
    double scale; /* the factor for amounts that grow with the run's length */
    struct iterations iterations;
    const struct iteration *series; /* the longest series of iterations */
    size_t series_count;
    struct profile profile;
    double sample_scale; /* converts samples to `sample_unit`; 0 if they can't be compared */
    uint32_t *scopes;    /* by stack, from function_scopes_find */
    unsigned topics;     /* a bit for each topic that the run has data for */
};

struct comparison {
    const struct diff_request *request;
    struct report *report;  /* first[AFTER]'s report, which gets warnings and failures */
    ARRAY(struct run) runs; /* the earlier side's runs come first */
    const struct run *first[SIDE_COUNT];
    enum unit sample_unit;
    struct arena names;
    struct buffer key;           /* scratch space for keys into `all` */
    GROUPS(struct quantity) all; /* by topic and name */
    bool has_topic[SIDE_COUNT][TOPIC_COUNT];
    unsigned added_topics; /* the topics that the current run has added to */
    struct interner function_names;
    struct map ambiguous_names; /* ids in `function_names` that name several functions in a run */
    struct buffer defects;      /* a line for each reason not to judge the runs */
    /* Topics in which a defect makes the side's sums too small. */
    unsigned short_topics[SIDE_COUNT];
};

/* Call comparison_finish afterwards, also on failure. */
bool comparison_begin(struct comparison *comparison, const struct diff_request *request,
                      struct error *err);
bool comparison_load_profiles(struct comparison *comparison, struct error *err);
/*
 * Adds a reading to the current run's quantity of this topic and name. The other fields of
 * `quantity` are used only the first time that it is added.
 */
void comparison_add(struct comparison *comparison, enum side side, struct quantity quantity,
                    struct reading reading);
void comparison_end_run(struct comparison *comparison, struct run *run);
/* Averages each side's runs, then retries unpaired quantities by their names without C++ types. */
void comparison_settle(struct comparison *comparison);
/* Whether any report has failed. Nothing may then be written. */
bool comparison_has_failed(const struct comparison *comparison);
/* Frees the comparison. False if any report has failed. */
bool comparison_finish(struct comparison *comparison, struct error *err);

/* Finds reasons why the runs can't be compared. Call it last, as only reading reveals damage. */
void comparison_find_defects(struct comparison *comparison);
void comparison_warn_of_defects(struct comparison *comparison);
/* Records a defect of a run. `format` is printed after the run's title, as in "has no samples". */
void comparison_add_defect(struct comparison *comparison, const struct run *run,
                           unsigned short_topics, const char *format, ...) PRINTF_LIKE(4);
void comparison_check_endings(struct comparison *comparison);
void comparison_check_coverage(struct comparison *comparison, const struct run *run);
/* Returns a title such as "the later run (b.kymo)". */
struct error run_title(const struct comparison *comparison, const struct run *run);
/* Whether the run shows how its program ended. Imported files have no exit status. */
bool run_tells_its_end(const struct run *run);
/* Whether the run was recorded only in part, as with --delay or --duration. */
bool run_has_window(const struct run *run);

/* Notes the names that several functions of a run share. Call it for all runs before measuring. */
void comparison_find_ambiguous_names(struct comparison *comparison, struct run *run);
/* Appends the function's name, and its scope if ambiguous. Returns the scope's size in bytes. */
size_t comparison_name_function(struct comparison *comparison, const struct run *run,
                                uint32_t stack, struct buffer *out);

typedef void measurer(struct comparison *comparison, const struct run *run);

measurer measure_functions, measure_work, measure_ranges, measure_time, measure_memory,
    measure_energy;

/*
 * Visits each of a run's samples. `before` is the stack of the thread's previous sample, or 0. The
 * visitor should add `variance` to each function that is in `stack` but not in `before`.
 */
void samples_visit_steps(const struct run *run,
                         void (*visit)(void *context, uint32_t stack, uint32_t before,
                                       double variance),
                         void *context);

/* Returns a plural noun for the data that a topic needs, such as "samples"; NULL for the totals. */
const char *topic_contents(int topic);

static inline const char *side_word(enum side side)
{
    return side == BEFORE ? "earlier" : "later";
}

static inline double squared(double value)
{
    return value * value;
}

/* Makes a reading, scaled by run->scale. Use it for amounts that grow with the run's length. */
static inline struct reading run_reading(const struct run *run, double value, double variance,
                                         double drift)
{
    return (struct reading){value * run->scale,
                            (variance + squared(drift * value)) * squared(run->scale), true};
}

#endif
