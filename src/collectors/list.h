/*
 * Every collector, one to a line, in the order that users see. The build reads this file too, and
 * compiles the folder of each name. It has no include guard, as its users define COLLECTOR.
 * collectors/all.h explains the roles in the second column.
 */
COLLECTOR(cpu, BY_DEFAULT | TAKES_SAMPLES | TAKES_STACKS, ON_LINUX)
COLLECTOR(python, BY_DEFAULT | ADDS_FRAMES, ON_LINUX)
COLLECTOR(nvtx, BY_DEFAULT | TRACES_RANGES, EVERYWHERE)
COLLECTOR(cuda, BY_DEFAULT | TRACES_KERNELS | PROFILES_KERNELS, EVERYWHERE)
COLLECTOR(opencl, BY_DEFAULT | TRACES_KERNELS, ON_LINUX)
COLLECTOR(power, BY_DEFAULT, EVERYWHERE)
COLLECTOR(mpi, BY_DEFAULT, ON_LINUX)
COLLECTOR(heap, ON_REQUEST | TRACES_ALLOCATIONS | TAKES_STACKS, ON_LINUX)
COLLECTOR(wait, ON_REQUEST | TAKES_STACKS, ON_LINUX)
