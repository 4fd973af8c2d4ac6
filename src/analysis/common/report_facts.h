/* Simple questions about a whole report, which many analyses ask. */
#ifndef KYMOPROF_ANALYSIS_COMMON_REPORT_FACTS_H
#define KYMOPROF_ANALYSIS_COMMON_REPORT_FACTS_H

#include "query/filter.h"

/* The number of sources that were imported from other tools' files. */
size_t report_count_imports(const struct report *report);
/* The number of different ranks among the processes that pass the filter. */
size_t report_count_ranks(struct report *report, const struct filter *filter);
/* The time from the report's start to the last selected source's end, cut to the filter's span. */
int64_t report_run_ns(const struct report *report, const struct filter *filter);
/* Whether the collector recorded anything in any source. */
bool collector_worked(struct report *report, const char *collector);

#endif
