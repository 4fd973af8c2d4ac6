/*
 * A sink that groups values and gives exact statistics of each group. Values are sorted through a
 * file, so memory grows only with the number of groups.
 *
 * An input row is an integer followed by the texts that name its group. An output row is
 * share_percent, total, count, mean, median, min, max and deviation, followed by those texts. The
 * deviation is the sample standard deviation, or 0 for one value. The largest total comes first.
 */
#ifndef KYMOPROF_ANALYSIS_COMMON_DISTRIBUTION_H
#define KYMOPROF_ANALYSIS_COMMON_DISTRIBUTION_H

#include "base/group_by.h"
#include "os/sorter.h"
#include "query/row_sink.h"

enum { MAX_DISTRIBUTION_TEXTS = 4 };

struct distribution {
    struct row_sink sink;
    int64_t unknown_count; /* NULL values, which are left out */

    struct sorter *sorter;
    struct buffer key;
    struct arena names;
    const char *text_names[MAX_DISTRIBUTION_TEXTS];
    size_t text_count;
    GROUPS(struct value_group) groups;
    bool failed;
};

void distribution_init(struct distribution *distribution);
/* Writes the groups to `out`, unless that is NULL, and frees the distribution. */
bool distribution_finish(struct distribution *distribution, struct row_sink *out,
                         struct error *err);

#endif
