/* Decides which libraries one exec gets, and makes the environment that brings them in. */
#ifndef KYMOPROF_INJECT_INJECTION_H
#define KYMOPROF_INJECT_INJECTION_H

#include "inject/plan.h"

struct injection {
    struct load_plan plan;
    char *const *environment; /* the program's own; may be NULL */
    unsigned traits;          /* of the program */
    enum base_library base;
    uint32_t collectors; /* PLAN_COLLECTOR of each collector that has a use for the program */
};

/* False where the program gets nothing, and so keeps its environment as it is. */
bool injection_choose(struct injection *injection, const struct load_plan *plan, unsigned traits,
                      char *const *environment);
/* Whether the agent will probably sample the program, so that perf need not. */
bool injection_expects_samples(const struct load_plan *plan, unsigned traits);
/* The bytes that injection_build needs. */
size_t injection_size(const struct injection *injection);
/* The new environment, which lies in `memory` and shares the entries of the old one. */
char **injection_build(const struct injection *injection, void *memory);

#endif
