/* Compares runs from before and after a change. Warnings go to the later side's first report. */
#ifndef KYMOPROF_ANALYSIS_DIFF_DIFF_H
#define KYMOPROF_ANALYSIS_DIFF_DIFF_H

#include "query/filter.h"
#include "query/row_sink.h"

enum side { BEFORE, AFTER, SIDE_COUNT };

enum topic {
    TOPIC_TOTALS,
    TOPIC_FUNCTIONS,
    TOPIC_INCLUSIVE, /* functions with their callees */
    TOPIC_KERNELS,
    TOPIC_RANGES,
    TOPIC_ITERATIONS,
    TOPIC_MEMORY,
    TOPIC_ENERGY,
    TOPIC_COUNT,
};

#define ALL_TOPICS ((1u << TOPIC_COUNT) - 1)

struct diff_request {
    ARRAY(struct report *) reports[SIDE_COUNT]; /* repeated runs; at least one each */
    struct filter filter;                       /* applies to both sides */
    struct row_sink *sink;
    size_t limit;
    unsigned topics;
    double fail_percent; /* negative for no gate */
    bool is_per_iteration;
    /* Unless NULL, this gets a line for each reason why the comparison may mislead, in place of a
     * warning. */
    struct buffer *defects;

    const struct diff_layout *layout; /* NULL for plain numbers */
    bool hides_unchanged;
    int64_t iterations[SIDE_COUNT]; /* the numbers to align; VALUE_NULL for a typical one */
};

struct diff_outcome {
    unsigned compared, lost; /* topics that were compared, and the earlier side's that were not */
    size_t failed;
    struct buffer failures; /* a line for each of the first few */
    struct buffer defects;  /* a line for each reason why the gate can't judge the runs */
};

/* NULL past the last topic. */
const char *topic_name(int topic);

/* Writes a row for each quantity. Zero `outcome` first. Its buffers are filled only with a gate. */
bool diff_quantities(const struct diff_request *request, struct diff_outcome *outcome,
                     struct error *err);
/* Both sides' call trees as one. */
bool diff_tree(const struct diff_request *request, struct error *err);
/* The events of one iteration of each side's first run, timed from its start. */
bool diff_iteration(const struct diff_request *request, struct error *err);

#endif
