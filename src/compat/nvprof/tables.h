/* The tables that `nvprof` prints, and the metrics in them. */
#ifndef KYMOPROF_COMPAT_NVPROF_TABLES_H
#define KYMOPROF_COMPAT_NVPROF_TABLES_H

#include <stdio.h>

#include "report/read/reader.h"

struct nvprof_choice {
    bool gpu_summary, api_summary, gpu_trace, api_trace;
    bool has_system;          /* also show power, clocks, temperature and fan */
    const char *metric_terms; /* as nvprof_metrics_translate gives them; or NULL */
    bool as_csv;
    const char *time_unit; /* ns, us, ms or s; NULL for automatic */
};

bool nvprof_tables_print(struct report *report, const struct nvprof_choice *choice, FILE *out,
                         struct error *err);

/*
 * Translates the metrics in `list`. Adds their CUPTI counters to `counters`, separated by commas.
 * Adds to `terms` an SQL row for each counter: (metric, description, counter, weight, the number of
 * counters in the metric).
 */
bool nvprof_metrics_translate(const char *list, struct buffer *counters, struct buffer *terms,
                              struct error *err);
void nvprof_metrics_add_help(struct buffer *out);

#endif
