#ifndef KYMOPROF_AGENT_LOADER_VARIABLES_H
#define KYMOPROF_AGENT_LOADER_VARIABLES_H

#include <limits.h>

#include "agent/agent.h"
#include "inject/plan.h"

/*
 * Each collector's rule and variable, or NULL, and room for our answer to the variable. The build
 * links these tables in from the list of collectors, which is in a higher layer.
 */
extern HIDDEN const struct preload_rule *const preload_rules[MAX_COLLECTORS];
extern HIDDEN const struct tool_variable *const tool_variables[MAX_COLLECTORS];
extern HIDDEN char tool_answers[MAX_COLLECTORS][2 * PATH_MAX];

/* Removes our variables from the environment. `initial` is the array that the kernel made. */
void variables_hide(char **initial);

#endif
