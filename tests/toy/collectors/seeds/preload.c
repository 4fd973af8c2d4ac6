#include "inject/plan.h"

const struct preload_rule seeds_preload = {
    .library = "libdice.", .symbol = "srand", .file_name = OWN_FILE_NAME(seeds)};
