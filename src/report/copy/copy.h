/* Appends one report to another, chunk for chunk. */
#ifndef KYMOPROF_REPORT_COPY_COPY_H
#define KYMOPROF_REPORT_COPY_COPY_H

#include "base/progress.h"
#include "report/copy/merge_counts.h"

struct report_copy {
    int from, to;
    const char *path, *name; /* the names of the input and of the output, for messages */
    struct progress *progress;
    struct merge_counts *counts;

    /* The input was damaged, so only intact chunks were copied, and its sources are incomplete. */
    bool is_damaged;
    bool cannot_write;
};

bool report_copy(struct report_copy *copy, struct error *err);

#endif
