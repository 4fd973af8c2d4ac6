#include "collectors/cuda/inside/counters/fences.h"

#include <dlfcn.h>
#include <time.h>

#include "collectors/cuda/inside/counters/profiler.h"

enum { PATIENCE_NS = 250000000, PAUSE_NS = 50000 };

static __typeof__(cuEventCreate) *create_event;
static __typeof__(cuEventRecord) *record_event;
static __typeof__(cuEventQuery) *query_event;

bool fences_load(void)
{
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    bool has_all = driver && (*(void **)&create_event = dlsym(driver, "cuEventCreate")) &&
                   (*(void **)&record_event = dlsym(driver, "cuEventRecord")) &&
                   (*(void **)&query_event = dlsym(driver, "cuEventQuery"));

    dlerror(); /* so that the program's own dlerror does not show our failure */
    if (!has_all)
        device_note(API_CUDA, NOTE_NO_COUNTERS,
                    COUNTERS_ARE_MISSING ": libcuda.so.1 has no events; install the driver again.");
    return has_all;
}

/* A call whose name ends in _ptsz has the same parameters as the call without that suffix. */
static CUstream named_stream(CUpti_CallbackId id, const void *parameters)
{
    switch (id) {
    case CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch:
    case CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch_ptsz:
        return ((const cuGraphLaunch_params *)parameters)->hStream;
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx:
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx_ptsz:
        return ((const cuLaunchKernelEx_params *)parameters)->config->hStream;
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel:
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel_ptsz:
        return ((const cuLaunchCooperativeKernel_params *)parameters)->hStream;
    default:
        return ((const cuLaunchKernel_params *)parameters)->hStream;
    }
}

/* A CUDA error also counts as passed, as no work is then left to wait for. */
static bool has_passed(struct fence *fence)
{
    fence->is_pending = fence->is_pending && query_event(fence->event) == CUDA_ERROR_NOT_READY;
    return !fence->is_pending;
}

void fences_add(struct fences *fences, CUpti_CallbackId id, const CUpti_CallbackData *call)
{
    if (*(const CUresult *)call->functionReturnValue != CUDA_SUCCESS)
        return;

    CUstream stream = named_stream(id, call->functionParams);
    struct fence *fence = fences->all, *end = fence + MAX_FENCES;

    if (!stream && strstr(call->functionName, "_ptsz"))
        stream = CU_STREAM_PER_THREAD;
    while (fence < end &&
           (fence->stream != stream || fence->thread != __builtin_thread_pointer()) &&
           !has_passed(fence))
        fence++;
    if (fence < end &&
        (fence->event || create_event(&fence->event, CU_EVENT_DISABLE_TIMING) == CUDA_SUCCESS) &&
        record_event(fence->event, stream) == CUDA_SUCCESS)
        *fence = (struct fence){fence->event, stream, __builtin_thread_pointer(), true};
    else
        fences->is_blind = true;
}

bool fences_have_passed(struct fences *fences)
{
    int64_t until_ns = agent_monotonic_ns() + (fences->is_impatient ? 0 : PATIENCE_NS);

    for (size_t i = 0; !fences->is_blind && i < MAX_FENCES; i++) {
        while (!has_passed(&fences->all[i])) {
            if (agent_monotonic_ns() >= until_ns) {
                fences->is_impatient = true;
                return false;
            }
            nanosleep(&(struct timespec){.tv_nsec = PAUSE_NS}, NULL);
        }
    }
    fences->is_impatient = false;
    return !fences->is_blind;
}
