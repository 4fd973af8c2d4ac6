/* The pages that `ncu` prints. */
#ifndef KYMOPROF_COMPAT_NCU_PAGES_H
#define KYMOPROF_COMPAT_NCU_PAGES_H

#include <stdio.h>

#include "base/slice.h"
#include "report/read/reader.h"

struct ncu_choice {
    enum ncu_page {
        NCU_SHAPES,      /* kymoprof's own page, grouped by kernel and launch shape */
        NCU_COLUMNS,     /* a line for each metric of each launch */
        NCU_DETAILS_CSV, /* the same lines as CSV */
        NCU_RAW_CSV,     /* a line for each launch */
    } page;
    const char *kernel;  /* text that the kernels' names must contain; or NULL */
    const char *metrics; /* names between commas; or NULL for all */
    /* The --metrics list, read only for launch__* names; or NULL. */
    const char *launch_metrics;
    bool needs_counters;               /* list only the launches that have counters */
    int64_t launch_skip, launch_count; /* a negative count means all */
};

/* Whether this metric comes from the table `kernels`, and so needs no hardware counter. */
bool ncu_is_launch_metric(struct slice name);
bool ncu_page_print(struct report *report, const struct ncu_choice *choice, FILE *out,
                    struct error *err);

#endif
