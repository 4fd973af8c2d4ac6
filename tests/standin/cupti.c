/*
 * libcupti.so. STANDIN_VERSION chooses the release that it plays, with the faults that NVIDIA's
 * notes give for that. It aborts where the real one could crash or hang, or forbids a call.
 *
 * - Before 12.5, cuptiFinalize crashes.
 * - Before 12.6 Update 2, a flush crashes with a buffer for each thread, and turning a domain of
 *   callbacks off disables the activity kinds.
 * - Before 12.8, instantiating a graph with a conditional node crashes.
 * - In 12.8, SYNCHRONIZATION also times each event on the device.
 * - Before 12.9, a refused buffer crashes.
 * - From 12.6 Update 2 to 13.0, some kernels have no times once a client has given its clock.
 * - In 13.0.0, disabling kernels hangs, a flush crashes, and waits for a device have no record.
 * - Up to 13.1.0, graphs keep the correlation of an earlier launch after the first session.
 * - From 13.2, correlations count afresh when the subscriber leaves.
 * - In all, a graph's launch faults in a limited buffer, or as it fills a small one.
 *
 * Built with STANDIN_12, it lacks the functions that came after 12.1, and as version 24 plays 12.6
 * before Update 2. With STANDIN_REAL_CUPTI, that library walks the buffers and names the calls, and
 * records have the sizes that it expects.
 */
#include <dlfcn.h>

#include "library.h"

int standin_subscriber;
void *standin_real_cupti;
uint32_t standin_version = HAS_RANGE_PROFILER ? 130001 : 18;

static __typeof__(cuptiGetCallbackName) *real_name;

/* Loads the real libnvperf_host first, or CUPTI would find our empty library of that name. */
static void *load_real(const char *path)
{
    char metrics[4096];

    snprintf(metrics, sizeof metrics, "%.*s/libnvperf_host.so", (int)(strrchr(path, '/') - path),
             path);
    dlopen(metrics, RTLD_LAZY);
    dlerror();
    return dlopen(path, RTLD_LAZY | RTLD_DEEPBIND);
}

__attribute__((constructor)) static void load(void)
{
    const char *path = getenv("STANDIN_REAL_CUPTI"), *chosen = getenv("STANDIN_VERSION");
    void *real = standin_real_cupti = path ? load_real(path) : NULL;

    FORBID(path && !real);
    *(void **)&real_name = real ? dlsym(real, "cuptiGetCallbackName") : NULL;
    standin_version = chosen ? (uint32_t)strtoul(chosen, NULL, 10) : standin_version;
    standin_has_thread_buffers = standin_version >= 130000;
}

static void enter(struct traced_call *call, int is_nested)
{
    static _Atomic bool has_condition;
    bool is_runtime = call->domain == CUPTI_CB_DOMAIN_RUNTIME_API;

    standin_call_back(call, CUPTI_API_ENTER);
    has_condition |= is_runtime && call->id == STANDIN_CONDITION_CALL;
    FORBID(has_condition && standin_version < 26 && is_runtime &&
           call->id == CUPTI_RUNTIME_TRACE_CBID_cudaGraphInstantiate_v12000 &&
           standin_kinds[CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL]);
    if (!is_nested)
        standin_record_call(call);
}

static void leave(struct traced_call *call)
{
    if (call->record)
        standin_finish(call->record);
    standin_call_back(call, CUPTI_API_EXIT);
}

static void destroy_context(CUcontext context)
{
    standin_notify(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING,
                   &(CUpti_ResourceData){context});
    FORBID(standin_is_profiling && standin_is_profiling(context));
}

void standin_attach(void)
{
    static const struct tracer tracer = {standin_add, enter, leave, standin_run_kernel,
                                         destroy_context};

    standin_subscriber = getpid();
    standin_tracer = &tracer;
}

CUptiResult cuptiFinalize(void)
{
    ENTER();
    FORBID(standin_version < 23);
    standin_forget_subscriber();
    standin_reset_activity();
    standin_forget_buffer_callbacks();
    standin_forget_clients_clock();
    standin_restart_correlations();
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetVersion(uint32_t *version)
{
    *version = standin_version;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **text)
{
    *text = result ? "CUPTI_ERROR_OF_THE_STANDIN" : "CUPTI_SUCCESS";
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char **name)
{
#define R(name) [CUPTI_RUNTIME_TRACE_CBID_##name] = #name
#define D(name) [CUPTI_DRIVER_TRACE_CBID_##name] = #name
    /* clang-format off */
    static const char *const runtime[MAX_CALLS] = {
        R(cudaLaunchKernel_v7000), R(cudaGetDeviceCount_v3020), R(cudaGetDevice_v3020),
        R(cudaSetDevice_v3020), R(cudaMalloc_v3020), R(cudaHostAlloc_v3020), R(cudaFree_v3020),
        R(cudaMemcpyAsync_v3020), R(cudaMemcpyPeerAsync_v4000), R(cudaMemsetAsync_v3020),
        R(cudaStreamCreate_v3020), R(cudaStreamSynchronize_v3020), R(cudaDeviceSynchronize_v3020),
        R(cudaEventCreate_v3020), R(cudaEventRecord_v3020), R(cudaEventSynchronize_v3020),
        R(cudaEventElapsedTime_v3020), R(cudaStreamWaitEvent_v3020), R(cudaGetLastError_v3020),
        R(cudaStreamBeginCapture_v10000), R(cudaStreamEndCapture_v10000),
        R(cudaGraphInstantiate_v12000), R(cudaGraphLaunch_v10000), R(cudaProfilerStart_v4000),
        R(cudaProfilerStop_v4000), R(cudaDeviceReset_v3020), R(cudaEventQuery_v3020),
        R(cudaMallocManaged_v6000), R(cudaGraphCreate_v10000),
        [STANDIN_CONDITION_CALL] = "cudaGraphConditionalHandleCreate_v12030"};
    static const char *const driver[MAX_CALLS] = {
        D(cuLaunchKernel), D(cuCtxSynchronize), D(cuProfilerStart), D(cuProfilerStop),
        D(cuMemAlloc_v2), D(cuStreamBeginCapture_v2), D(cuStreamEndCapture), D(cuGraphLaunch),
        D(cuGraphInstantiateWithFlags)};
    /* clang-format on */

    if (real_name)
        return real_name(domain, id, name);
    *name = id >= MAX_CALLS                        ? NULL
            : domain == CUPTI_CB_DOMAIN_DRIVER_API ? driver[id]
                                                   : runtime[id];
    return *name ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}
