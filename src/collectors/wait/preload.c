#include "inject/plan.h"

const struct preload_rule wait_preload = {.base = BASE_WAITS};
