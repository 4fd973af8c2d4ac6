#include "collect/collector.h"

#include "collect/cpu/collector.h"
#include "collect/nvtx/collector.h"

static const struct {
    const char *name;
    const struct collector *collector;
} collectors[COLLECTOR_COUNT] = {
    [COLLECTOR_CPU] = {"cpu", &cpu_collector},
    [COLLECTOR_PYTHON] = {"python", NULL},
    [COLLECTOR_NVTX] = {"nvtx", &nvtx_collector},
    [COLLECTOR_CUDA] = {"cuda", NULL},
    [COLLECTOR_OPENCL] = {"opencl", NULL},
    [COLLECTOR_POWER] = {"power", NULL},
    [COLLECTOR_MPI] = {"mpi", NULL},
    [COLLECTOR_HEAP] = {"heap", NULL},
    [COLLECTOR_WAIT] = {"wait", NULL},
};

const char *collector_name(int id)
{
    return collectors[id].name;
}

const struct collector *collector_of(int id)
{
    return collectors[id].collector;
}
