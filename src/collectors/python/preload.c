#include "inject/plan.h"

const struct preload_rule python_preload = {
    .library = "libpython", .symbol = "Py_GetVersion", .base = BASE_SAMPLER};
