#include "collect/collector.h"

#include "collect/cpu/collector.h"
#include "collect/device/collectors.h"
#include "collect/mpi/collector.h"
#include "collect/nvtx/collector.h"
#include "collect/power/collector.h"
#include "collect/preload/collectors.h"

static const struct {
    const char *name;
    const struct collector *collector;
} collectors[COLLECTOR_COUNT] = {
    [COLLECTOR_CPU] = {"cpu", &cpu_collector},
    [COLLECTOR_PYTHON] = {"python", &python_collector},
    [COLLECTOR_NVTX] = {"nvtx", &nvtx_collector},
    [COLLECTOR_CUDA] = {"cuda", &cuda_collector},
    [COLLECTOR_OPENCL] = {"opencl", &opencl_collector},
    [COLLECTOR_POWER] = {"power", &power_collector},
    [COLLECTOR_MPI] = {"mpi", &mpi_collector},
    [COLLECTOR_HEAP] = {"heap", &heap_collector},
    [COLLECTOR_WAIT] = {"wait", &wait_collector},
};

const char *collector_name(int id)
{
    return collectors[id].name;
}

const struct collector *collector_of(int id)
{
    return collectors[id].collector;
}
