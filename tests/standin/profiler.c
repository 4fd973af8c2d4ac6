/*
 * The range profiler of the stand-in CUPTI. It aborts on a call that is out of order, or that would
 * harm a real program. STANDIN_CHIP names the chip. With STANDIN_REAL_CUPTI, that library knows the
 * metrics and schedules them; otherwise any name with a suffix will do, and only a throughput needs
 * a replay.
 *
 * Values are made up. A thread reads and writes four bytes; in `multiply_add` it reads nothing, and
 * does 64 multiply-adds. The peaks are 2 TB and 30 T multiply-adds in a second.
 */
#include <dlfcn.h>
#include <pthread.h>

#include "library.h"

#include <cupti_profiler_host.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>

enum { AVAILABILITY_BYTES = 40, IMAGE_MARK = 0x696d67 };

struct image {
    int mark, range_count;
    double threads, duration_ns;
    bool multiplies;
};

struct CUpti_RangeProfiler_Object {
    enum { DISABLED, ENABLED, CONFIGURED, STARTED, STOPPED } state;
    struct image *image, counted;
};

struct CUpti_Profiler_Host_Object {
    size_t passes;
};

static CUpti_RangeProfiler_Object sessions[2];
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Atomic bool is_initialized;

#define BEGIN()                                                                                    \
    ENTER();                                                                                       \
    FORBID(p->pPriv || p->structSize < 2 * sizeof(size_t) || p->structSize > sizeof *p)
#define BEGIN_HOST()                                                                               \
    BEGIN();                                                                                       \
    if (standin_real_cupti)                                                                        \
    return call_real(__func__, p)

static CUptiResult call_real(const char *name, void *parameters)
{
    CUptiResult (*function)(void *);

    *(void **)&function = dlsym(standin_real_cupti, name);
    FORBID(!function);
    return function(parameters);
}

void standin_run_kernel(CUcontext context, const newest_kernel *kernel, int64_t duration_ns)
{
    CUpti_RangeProfiler_Object *session = &sessions[STANDIN_DEVICE(context)];

    pthread_mutex_lock(&mutex);
    if (session->state == STARTED) {
        FORBID(strstr(kernel->name, "nccl")); /* it would wait forever for its peer */
        FORBID(standin_collective_ends_ns[STANDIN_DEVICE(context)] > standin_now_ns());
        session->counted =
            (struct image){IMAGE_MARK, session->counted.range_count + 1,
                           1.0 * kernel->gridX * kernel->gridY * kernel->gridZ * kernel->blockX *
                               kernel->blockY * kernel->blockZ,
                           (double)duration_ns, strstr(kernel->name, "multiply_add")};
    }
    pthread_mutex_unlock(&mutex);
}

bool standin_is_profiling(CUcontext context)
{
    return sessions[STANDIN_DEVICE(context)].state != DISABLED;
}

static void set_state(CUpti_RangeProfiler_Object *session, int state)
{
    pthread_mutex_lock(&mutex);
    session->state = (__typeof__(session->state))state;
    pthread_mutex_unlock(&mutex);
}

CUptiResult cuptiGetDeviceId(CUcontext context, uint32_t *device)
{
    *device = STANDIN_DEVICE(context);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerInitialize(CUpti_Profiler_Initialize_Params *p)
{
    BEGIN();
    is_initialized = true;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerDeviceSupported(CUpti_Profiler_DeviceSupported_Params *p)
{
    BEGIN();
    FORBID(!is_initialized);
    p->isSupported = p->vGpu = standin_enter("vgpu") ? CUPTI_PROFILER_CONFIGURATION_DISABLED
                                                     : CUPTI_PROFILER_CONFIGURATION_SUPPORTED;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiDeviceGetChipName(CUpti_Device_GetChipName_Params *p)
{
    BEGIN();
    FORBID(!is_initialized);
    p->pChipName = getenv("STANDIN_CHIP") ? getenv("STANDIN_CHIP") : "GH100";
    return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerGetCounterAvailability(CUpti_Profiler_GetCounterAvailability_Params *p)
{
    BEGIN();
    FORBID(!p->ctx);
    if (p->pCounterAvailabilityImage)
        memset(p->pCounterAvailabilityImage, 1, p->counterAvailabilityImageSize);
    p->counterAvailabilityImageSize = AVAILABILITY_BYTES;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostInitialize(CUpti_Profiler_Host_Initialize_Params *p)
{
    FORBID(!p->pCounterAvailabilityImage ||
           p->pCounterAvailabilityImage[AVAILABILITY_BYTES - 1] != 1);
    /* The real library accepts only an image from a real GPU. */
    p->pCounterAvailabilityImage = NULL;
    BEGIN_HOST();
    p->pHostObject = calloc(1, sizeof *p->pHostObject);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostDeinitialize(CUpti_Profiler_Host_Deinitialize_Params *p)
{
    BEGIN_HOST();
    free(p->pHostObject);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostGetMetricProperties(CUpti_Profiler_Host_GetMetricProperties_Params *p)
{
    BEGIN_HOST();
    p->pHwUnit = "standin";
    p->pDimUnit = "";
    return strstr(p->pMetricName, "unknown") ? CUPTI_ERROR_INVALID_METRIC_NAME : CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostConfigAddMetrics(CUpti_Profiler_Host_ConfigAddMetrics_Params *p)
{
    BEGIN_HOST();
    p->pHostObject->passes = 1;
    for (size_t i = 0; i < p->numMetrics; i++) {
        if (!strchr(p->ppMetricNames[i], '.'))
            return CUPTI_ERROR_INVALID_PARAMETER;
        p->pHostObject->passes += strstr(p->ppMetricNames[i], "throughput") != NULL;
    }
    return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostGetConfigImageSize(CUpti_Profiler_Host_GetConfigImageSize_Params *p)
{
    BEGIN_HOST();
    p->configImageSize = p->pHostObject->passes;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostGetConfigImage(CUpti_Profiler_Host_GetConfigImage_Params *p)
{
    BEGIN_HOST();
    memset(p->pConfigImage, 1, p->configImageSize);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostGetNumOfPasses(CUpti_Profiler_Host_GetNumOfPasses_Params *p)
{
    BEGIN_HOST();
    p->numOfPasses = p->configImageSize;
    return CUPTI_SUCCESS;
}

static double value_of(const char *name, const struct image *image)
{
    double read_bytes = image->multiplies ? 0 : 4 * image->threads;
    const struct {
        const char *part;
        double value;
    } values[] = {
        {"time_duration", image->duration_ns},
        {"dram__bytes.sum.peak", 2e12},
        {"read.sum", read_bytes},
        {"write.sum", 4 * image->threads},
        {"t_bytes", read_bytes + 4 * image->threads},
        {"peak_sustained_elapsed.per_second", 30e12},
        {"ffma", image->multiplies ? 64 * image->threads : 0},
        {"warps_active", 40},
        {"hit_rate", 25},
        {"cycles_elapsed", 1.5e9},
        {"inst_executed.sum", image->threads / 4},
        {"inst_executed.avg", 10},
        {"sm__throughput", 20},
        {"memory_throughput", 70},
    };

    for (size_t i = 0; i < sizeof values / sizeof *values; i++) {
        if (strstr(name, values[i].part))
            return values[i].value;
    }
    return 0;
}

CUptiResult cuptiProfilerHostEvaluateToGpuValues(CUpti_Profiler_Host_EvaluateToGpuValues_Params *p)
{
    const struct image *image = (const void *)p->pCounterDataImage;

    BEGIN();
    FORBID(!p->pHostObject || p->rangeIndex >= (size_t)image->range_count);
    for (size_t i = 0; i < p->numMetrics; i++)
        p->pMetricValues[i] = value_of(p->ppMetricNames[i], image);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerEnable(CUpti_RangeProfiler_Enable_Params *p)
{
    BEGIN();
    p->pRangeProfilerObject = &sessions[STANDIN_DEVICE(p->ctx)];
    FORBID(!is_initialized || p->pRangeProfilerObject->state != DISABLED);
    set_state(p->pRangeProfilerObject, ENABLED);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerDisable(CUpti_RangeProfiler_Disable_Params *p)
{
    BEGIN();
    FORBID(p->pRangeProfilerObject->state == DISABLED || standin_captures > 0);
    set_state(p->pRangeProfilerObject, DISABLED);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerGetCounterDataSize(CUpti_RangeProfiler_GetCounterDataSize_Params *p)
{
    BEGIN();
    FORBID(!p->numMetrics || !p->maxNumOfRanges || p->maxNumRangeTreeNodes < p->maxNumOfRanges);
    p->counterDataSize = sizeof(struct image);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerCounterDataImageInitialize(
    CUpti_RangeProfiler_CounterDataImage_Initialize_Params *p)
{
    BEGIN();
    FORBID(p->pRangeProfilerObject->state != ENABLED || p->counterDataSize != sizeof(struct image));
    *(struct image *)(void *)p->pCounterData = (struct image){IMAGE_MARK};
    return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerSetConfig(CUpti_RangeProfiler_SetConfig_Params *p)
{
    struct image *image = (void *)p->pCounterDataImage;

    BEGIN();
    FORBID(p->pRangeProfilerObject->state != ENABLED || !p->pConfig || !p->configSize);
    FORBID(image->mark != IMAGE_MARK || image->range_count != 0);
    FORBID(p->range != CUPTI_AutoRange || p->replayMode != CUPTI_KernelReplay || p->passIndex != 0);
    FORBID(p->numNestingLevels != 1 || p->minNestingLevel != 1 || p->targetNestingLevel != 1);
    p->pRangeProfilerObject->image = image;
    p->pRangeProfilerObject->counted = *image;
    set_state(p->pRangeProfilerObject, CONFIGURED);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerStart(CUpti_RangeProfiler_Start_Params *p)
{
    BEGIN();
    FORBID(p->pRangeProfilerObject->state != CONFIGURED || standin_captures > 0);
    set_state(p->pRangeProfilerObject, STARTED);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerStop(CUpti_RangeProfiler_Stop_Params *p)
{
    BEGIN();
    FORBID(p->pRangeProfilerObject->state != STARTED);
    set_state(p->pRangeProfilerObject, STOPPED);
    p->isAllPassSubmitted = true;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerDecodeData(CUpti_RangeProfiler_DecodeData_Params *p)
{
    CUpti_RangeProfiler_Object *session = p->pRangeProfilerObject;

    BEGIN();
    FORBID(session->state != STOPPED || standin_captures > 0);
    *session->image = session->counted;
    p->numOfRangeDropped =
        session->counted.range_count > 1 ? (size_t)session->counted.range_count - 1 : 0;
    session->image->range_count = session->counted.range_count > 0;
    set_state(session, ENABLED);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerGetCounterDataInfo(CUpti_RangeProfiler_GetCounterDataInfo_Params *p)
{
    BEGIN();
    p->numTotalRanges =
        (size_t)((const struct image *)(const void *)p->pCounterDataImage)->range_count;
    return CUPTI_SUCCESS;
}
