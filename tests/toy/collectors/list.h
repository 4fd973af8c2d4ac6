/* The product's list, and a line for each toy. */
#include "../../../src/collectors/list.h"
COLLECTOR(toy, ON_REQUEST, ON_LINUX)
COLLECTOR(seeds, ON_REQUEST, ON_LINUX)
