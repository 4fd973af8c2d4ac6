/* The loader's tables. A collector is in them if its folder has a preload.c or a variable.c. */
#include "agent/loader/loader.h"

#define COLLECTOR(name, when, where)                                                               \
    extern HIDDEN const struct preload_rule name##_preload __attribute__((weak));                  \
    extern HIDDEN const struct tool_variable name##_variable __attribute__((weak));
#include "collectors/list.h"
#undef COLLECTOR

const struct preload_rule *const preload_rules[MAX_COLLECTORS] = {
#define COLLECTOR(name, when, where) &name##_preload,
#include "collectors/list.h"
#undef COLLECTOR
};

const struct tool_variable *const tool_variables[MAX_COLLECTORS] = {
#define COLLECTOR(name, when, where) &name##_variable,
#include "collectors/list.h"
#undef COLLECTOR
};

char tool_answers[MAX_COLLECTORS][2 * PATH_MAX];
