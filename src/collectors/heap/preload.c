#include "inject/plan.h"

const struct preload_rule heap_preload = {.base = BASE_TRACER};
