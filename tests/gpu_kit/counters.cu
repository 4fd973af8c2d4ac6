/*
 * counters METRIC...: reads hardware counters around single launches, from CUPTI's callbacks and
 * with its tracing on, as an injected tool must. Each kernel's bytes and operations are known by
 * arithmetic. It prints what it finds as JSON. No clock is touched.
 */
#include <cstdio>
#include <cstdlib>
#include <cupti.h>
#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>
#include <vector>

static const size_t CELLS = 1 << 27; /* ten times a large L2 cache */
static const int THREADS = 256, STEPS = 64;

static void check(int result, const char *call)
{
    if (result == 0)
        return;
    fprintf(stderr, "counters: %s gave error %d\n", call, result);
    exit(result);
}

#define CHECK(call) check(call, #call)
#define PARAMETERS(type, name) CUpti_##type##_Params name = {CUpti_##type##_Params_STRUCT_SIZE}

extern "C" __global__ void increment(int *cells)
{
    cells[(size_t)blockIdx.x * THREADS + threadIdx.x]++;
}

extern "C" __global__ void multiply_add(float *cells, float factor)
{
    float value = factor * (float)threadIdx.x;

    for (int i = 0; i < STEPS; i++)
        value = fmaf(value, factor, factor);
    cells[(size_t)blockIdx.x * THREADS + threadIdx.x] = value;
}

static std::vector<const char *> metrics;
static std::vector<uint8_t> configuration, image;
static CUpti_Profiler_Host_Object *host;
static CUpti_RangeProfiler_Object *profiler;
static size_t traced_kernels;

static void configure(CUcontext context)
{
    PARAMETERS(Profiler_Initialize, initialize);
    PARAMETERS(Device_GetChipName, chip);
    PARAMETERS(Profiler_GetCounterAvailability, available);
    PARAMETERS(Profiler_Host_Initialize, start);
    PARAMETERS(Profiler_Host_ConfigAddMetrics, add);
    PARAMETERS(Profiler_Host_GetConfigImageSize, size);
    PARAMETERS(Profiler_Host_GetConfigImage, get);
    PARAMETERS(Profiler_Host_GetNumOfPasses, passes);

    CHECK(cuptiProfilerInitialize(&initialize));
    CHECK(cuptiDeviceGetChipName(&chip));
    available.ctx = context;
    CHECK(cuptiProfilerGetCounterAvailability(&available));

    std::vector<uint8_t> availability(available.counterAvailabilityImageSize);

    start.pCounterAvailabilityImage = available.pCounterAvailabilityImage = availability.data();
    CHECK(cuptiProfilerGetCounterAvailability(&available));
    start.pChipName = chip.pChipName;
    CHECK(cuptiProfilerHostInitialize(&start));
    host = add.pHostObject = size.pHostObject = get.pHostObject = start.pHostObject;
    add.ppMetricNames = metrics.data();
    add.numMetrics = metrics.size();
    CHECK(cuptiProfilerHostConfigAddMetrics(&add));
    CHECK(cuptiProfilerHostGetConfigImageSize(&size));
    configuration.resize(passes.configImageSize = get.configImageSize = size.configImageSize);
    passes.pConfigImage = get.pConfigImage = configuration.data();
    CHECK(cuptiProfilerHostGetConfigImage(&get));
    CHECK(cuptiProfilerHostGetNumOfPasses(&passes));
    printf("{\"chip\": \"%s\", \"passes\": %zu, \"cells\": %zu, \"steps\": %d", chip.pChipName,
           passes.numOfPasses, CELLS, STEPS);
}

static void enable(CUcontext context)
{
    PARAMETERS(RangeProfiler_Enable, enabling);
    PARAMETERS(RangeProfiler_GetCounterDataSize, size);

    enabling.ctx = context;
    CHECK(cuptiRangeProfilerEnable(&enabling));
    profiler = size.pRangeProfilerObject = enabling.pRangeProfilerObject;
    size.pMetricNames = metrics.data();
    size.numMetrics = metrics.size();
    size.maxNumOfRanges = size.maxNumRangeTreeNodes = 1;
    CHECK(cuptiRangeProfilerGetCounterDataSize(&size));
    image.resize(size.counterDataSize);
}

static void before_launch(CUcontext context)
{
    PARAMETERS(RangeProfiler_CounterDataImage_Initialize, clear);
    PARAMETERS(RangeProfiler_SetConfig, set);
    PARAMETERS(RangeProfiler_Start, start);

    if (!profiler) {
        configure(context);
        enable(context);
    }
    clear.pRangeProfilerObject = set.pRangeProfilerObject = start.pRangeProfilerObject = profiler;
    clear.counterDataSize = set.counterDataImageSize = image.size();
    clear.pCounterData = set.pCounterDataImage = image.data();
    set.configSize = configuration.size();
    set.pConfig = configuration.data();
    set.range = CUPTI_AutoRange;
    set.replayMode = CUPTI_KernelReplay;
    set.maxRangesPerPass = set.numNestingLevels = set.minNestingLevel = set.targetNestingLevel = 1;
    CHECK(cuptiRangeProfilerCounterDataImageInitialize(&clear));
    CHECK(cuptiRangeProfilerSetConfig(&set));
    CHECK(cuptiRangeProfilerStart(&start));
}

static void after_launch(const char *kernel)
{
    PARAMETERS(RangeProfiler_Stop, stop);
    PARAMETERS(RangeProfiler_DecodeData, decode);
    PARAMETERS(Profiler_Host_EvaluateToGpuValues, evaluate);
    std::vector<double> values(metrics.size());

    stop.pRangeProfilerObject = decode.pRangeProfilerObject = profiler;
    CHECK(cuptiRangeProfilerStop(&stop));
    CHECK(cuptiRangeProfilerDecodeData(&decode));
    evaluate.pHostObject = host;
    evaluate.pCounterDataImage = image.data();
    evaluate.counterDataImageSize = image.size();
    evaluate.ppMetricNames = metrics.data();
    evaluate.numMetrics = metrics.size();
    evaluate.pMetricValues = values.data();
    CHECK(cuptiProfilerHostEvaluateToGpuValues(&evaluate));
    printf(", \"%s\": {\"dropped\": %zu", kernel, decode.numOfRangeDropped);
    for (size_t i = 0; i < metrics.size(); i++)
        printf(", \"%s\": \"%.17g\"", metrics[i], values[i]);
    printf("}");
}

static void CUPTIAPI on_launch(void *, CUpti_CallbackDomain, CUpti_CallbackId, const void *details)
{
    const CUpti_CallbackData *call = (const CUpti_CallbackData *)details;

    if (call->callbackSite == CUPTI_API_ENTER)
        before_launch(call->context);
    else
        after_launch(call->symbolName);
}

static void CUPTIAPI lend(uint8_t **bytes, size_t *size, size_t *max_records)
{
    *bytes = (uint8_t *)calloc(1, *size = 1 << 20);
    *max_records = 0;
}

static void CUPTIAPI take_back(CUcontext, uint32_t, uint8_t *bytes, size_t, size_t filled)
{
    for (CUpti_Activity *record = nullptr; !cuptiActivityGetNextRecord(bytes, filled, &record);)
        traced_kernels++;
    free(bytes);
}

int main(int argc, char **argv)
{
    CUpti_SubscriberHandle subscriber;
    int *cells, first;

    metrics.assign(argv + 1, argv + argc);
    CHECK(cuptiSubscribe(&subscriber, on_launch, nullptr));
    CHECK(cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API,
                              CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel));
    CHECK(cuptiActivityRegisterCallbacks(lend, take_back));
    CHECK(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
    CHECK(cudaMalloc(&cells, CELLS * sizeof *cells));
    CHECK(cudaMemset(cells, 0, CELLS * sizeof *cells));
    CHECK(cudaDeviceSynchronize());
    increment<<<CELLS / THREADS, THREADS>>>(cells);
    CHECK(cudaMemcpy(&first, cells, sizeof first, cudaMemcpyDeviceToHost));
    multiply_add<<<CELLS / THREADS, THREADS>>>((float *)cells, 0.5f);
    CHECK(cudaDeviceSynchronize());
    CHECK(cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
    printf(", \"incremented_to\": %d, \"traced_kernels\": %zu}\n", first, traced_kernels);
    return 0;
}
