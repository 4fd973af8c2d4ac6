/* Decides which libraries one exec gets, and makes the environment that brings them in. */
#ifndef KYMOPROF_INJECT_INJECTION_H
#define KYMOPROF_INJECT_INJECTION_H

#include "inject/plan.h"

struct injection {
    struct load_plan plan;
    char *const *environment; /* the program's own; may be NULL */
    unsigned traits;          /* of the program */
    enum base_library base;
    uint32_t collectors; /* a PLAN_COLLECTOR bit for each collector to preload */
};

/* Chooses the libraries to preload. Returns false if there are none to add to the environment. */
bool injection_choose(struct injection *injection, const struct load_plan *plan, unsigned traits,
                      char *const *environment);
/* Whether the agent will probably sample the program, so that perf need not. */
bool injection_expects_samples(const struct load_plan *plan, unsigned traits);
/* Returns how many bytes injection_build needs. */
size_t injection_size(const struct injection *injection);
/* Builds the new environment in `memory`. The old entries are shared, and not copied. */
char **injection_build(const struct injection *injection, void *memory);

#endif
