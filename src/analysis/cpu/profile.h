/* Samples of one kind, added up by stack. */
#ifndef KYMOPROF_ANALYSIS_CPU_PROFILE_H
#define KYMOPROF_ANALYSIS_CPU_PROFILE_H

#include "analysis/common/summary.h"

/* What a kind's samples are weighed by: the first measure in this list that all its rows have. */
enum measure {
    MEASURE_TIME,
    MEASURE_WEIGHT,
    MEASURE_SAMPLES,
};

struct sample_kind {
    uint32_t name, unit;
    enum measure measure;
    int64_t rows, samples, time_ns, weight;
    /* False where rows are sums with no sample count, as in a heap profile. */
    bool counts_samples;
    bool lacks_time, lacks_weight;
};

static inline const char *sample_kind_unit(const struct sample_kind *kind,
                                           const struct report *report)
{
    return kind->measure == MEASURE_TIME      ? "ns"
           : kind->measure == MEASURE_SAMPLES ? UNIT_SAMPLES
                                              : report_text(report, kind->unit);
}

struct stack_weight {
    int64_t samples, amount;
    int64_t cut_amount; /* the part of `amount` from stacks whose unwinding stopped short */
};

struct profile {
    struct stack_weight *by_stack; /* by id, from 0 to `stack_count` */
    uint32_t stack_count;
    struct stack_weight total;
    /* Samples whose stack reached the root, and samples for which we know whether it did. */
    int64_t whole_samples, judged_samples;
    struct sample_kind kind;
    bool is_in_bytes;
    bool is_of_heap;                  /* the profile was made from heap sites */
    GROUPS(struct sample_kind) kinds; /* every kind with a sample that passes the filter */
};

/*
 * Adds up the samples of the filter's kind. The default is `cpu`, or else the most informative
 * kind. Call profile_free afterwards, also on failure.
 */
bool profile_load(struct profile *profile, struct report *report, const struct filter *filter,
                  struct error *err);
/* Warns that other kinds of samples were left out, unless the filter names a kind. */
void profile_warn_of_others(const struct profile *profile, struct report *report,
                            const struct filter *filter);
void profile_free(struct profile *profile);
/* Loads the request's profile, unless an earlier summary did. NULL on a failure. */
const struct profile *summary_profile(const struct summary_request *request);

/* Whether the profile's amounts are time on a CPU. */
bool profile_is_cpu_time(const struct profile *profile, const struct report *report);
/* Like summary_begin. If amounts are not time, renames self_ns and total_ns to end in _weight. */
void profile_begin_table(const struct summary_request *request, const struct column *columns,
                         size_t count);

/* Whether a function name, which may be NULL, stands for time in kymoprof's own code. */
static inline bool is_own_code(const char *function)
{
    return function && strcmp(function, OWN_CODE_NAME) == 0;
}

/* Checks both fields, as a wait that began before the span adds to `amount` but not `samples`. */
static inline bool stack_weight_is_empty(const struct stack_weight *weight)
{
    return weight->samples <= 0 && weight->amount <= 0;
}

/* How many samples a row stands for. `samples_unit` is the report's id for UNIT_SAMPLES. */
static inline int64_t samples_in_row(const struct events *row, int64_t samples_unit)
{
    if (row->is_carried_in)
        return 0;
    return events_value(row, SAMPLE_UNIT) == samples_unit ? MAX(events_value(row, SAMPLE_WEIGHT), 0)
                                                          : 1;
}

/*
 * Returns for each stack its own weight plus that of all its callees. A stack gets zero if one of
 * its callers is in the same group. The weights of a group's stacks therefore add up to the group's
 * total, even with recursion.
 *
 * Groups count from 0. The caller frees the array. NULL when memory runs out.
 */
struct stack_weight *inclusive_weights(const struct profile *profile, struct report *report,
                                       const uint32_t *group_of_stack, size_t group_count);

/*
 * Makes events_next clip each wait to the filter's span, and include waits that began before the
 * span. Call this before the first events_next. A wait is a sample of the kind `wait`: it starts at
 * its time and lasts for its weight. Other samples and tables are not affected.
 */
void waits_cut_to_span(struct events *events);

/* Presents devices' idle time as a kind of samples, so that every view of stacks can show it. */
#define KIND_DEVICE_IDLE "device-idle"

/* Loads KIND_DEVICE_IDLE. Each stack is the launching thread's ranges, frames, call and state. */
bool idle_profile_load(struct profile *profile, struct report *report, const struct filter *filter,
                       struct error *err);

#endif
