/* CPU samples added up by stack. */
#ifndef KYMOPROF_ANALYSIS_PROFILE_H
#define KYMOPROF_ANALYSIS_PROFILE_H

#include "analysis/filter.h"
#include "report/stacks.h"

struct stack_weight {
    int64_t samples, time_ns;
    int64_t cut_ns; /* the part whose unwinding stopped short */
};

struct profile {
    struct stack_weight *by_stack; /* by id, from 0 to `stack_count` */
    uint32_t stack_count;
    struct stack_weight total;
};

bool profile_load(struct profile *profile, struct report *report, const struct filter *filter,
                  struct error *err);
void profile_free(struct profile *profile);

#endif
