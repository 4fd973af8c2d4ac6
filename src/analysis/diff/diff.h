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
    /* If not NULL, defects go here, one per line, instead of being warnings. */
    struct buffer *defects;

    const struct diff_layout *layout; /* NULL for plain numbers */
    bool hides_unchanged;
    /* The iteration of each side that diff_iteration shows. VALUE_NULL picks a typical one. */
    int64_t iterations[SIDE_COUNT];
};

struct diff_outcome {
    unsigned compared, lost; /* sets of topics; `lost` ones have data only on the earlier side */
    size_t failed;
    struct buffer failures; /* a line for each of the first few failures */
    struct buffer defects;  /* a line for each reason why the gate can't judge the runs */
};

/* Returns a topic's name, or NULL for TOPIC_COUNT. */
const char *topic_name(int topic);

/* Writes a row for each quantity. Zero `outcome` first; only a gate fills its buffers. */
bool diff_quantities(const struct diff_request *request, struct diff_outcome *outcome,
                     struct error *err);
/* Writes both sides' call trees, merged into one. */
bool diff_tree(const struct diff_request *request, struct error *err);
/* Writes the events of one iteration of each side's first run, timed from the iteration's start. */
bool diff_iteration(const struct diff_request *request, struct error *err);

#endif
