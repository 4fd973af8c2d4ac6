#include "collectors/cuda/inside/counters/meter.h"

#include <stdlib.h>

static bool is_refusal(CUpti_Profiler_Support_Level level)
{
    return level == CUPTI_PROFILER_CONFIGURATION_UNSUPPORTED ||
           level == CUPTI_PROFILER_CONFIGURATION_DISABLED;
}

/* Also returns true if the check itself fails, as later calls then give a clearer error. */
static bool is_supported(uint32_t device)
{
    PARAMETERS(Profiler_DeviceSupported, support, api, .cuDevice = (CUdevice)device,
               .api = CUPTI_PROFILER_RANGE_PROFILING);

    if (profiler.ProfilerDeviceSupported(&support) != CUPTI_SUCCESS ||
        !is_refusal(support.isSupported))
        return true;
    device_note(
        API_CUDA, NOTE_NO_COUNTERS, COUNTERS_ARE_MISSING ": %s.",
        is_refusal(support.architecture)
            ? "this CUPTI has none for this GPU; name the libcupti.so that suits it in KYMOPROF_CUPTI"
        : is_refusal(support.vGpu)
            ? "this virtual GPU withholds them; have the host enable profiling for it"
        : is_refusal(support.confidentialCompute)
            ? "confidential computing forbids them; have the GPU put in its devtools mode"
            : "CUPTI reads none under SLI or WSL, or on this kind of card; use another GPU");
    return false;
}

static bool make_plan(struct meter *meter, CUcontext context)
{
    PARAMETERS(Profiler_Initialize, start, pPriv, .pPriv = NULL);
    PARAMETERS(Device_GetChipName, chip, pChipName, .pChipName = NULL);
    PARAMETERS(Profiler_GetCounterAvailability, available, pCounterAvailabilityImage,
               .ctx = context);
    uint32_t device = 0;

    if (!profiler_check(profiler.ProfilerInitialize(&start)) ||
        !profiler_check(profiler.GetDeviceId(context, &device)) || !is_supported(device))
        return false;
    chip.deviceIndex = device;
    /* Ask for the availability image twice: first for its size, and then for its bytes. */
    return profiler_check(profiler.DeviceGetChipName(&chip)) &&
           profiler_check(profiler.ProfilerGetCounterAvailability(&available)) &&
           (available.pCounterAvailabilityImage = meter->availability =
                profiler_allocate(available.counterAvailabilityImageSize)) &&
           profiler_check(profiler.ProfilerGetCounterAvailability(&available)) &&
           (meter->plan =
                plan_create(agent.area->counters.metrics, chip.pChipName, meter->availability));
}

static bool open_session(struct meter *meter, CUcontext context)
{
    PARAMETERS(RangeProfiler_Enable, enable, pRangeProfilerObject, .ctx = context);

    if (!make_plan(meter, context) || !profiler_check(profiler.RangeProfilerEnable(&enable)))
        return false;
    meter->session = enable.pRangeProfilerObject;

    PARAMETERS(RangeProfiler_GetCounterDataSize, size, counterDataSize,
               .pRangeProfilerObject = meter->session, .pMetricNames = meter->plan->names,
               .numMetrics = meter->plan->count, .maxNumOfRanges = 1, .maxNumRangeTreeNodes = 1);

    return profiler_check(profiler.RangeProfilerGetCounterDataSize(&size)) &&
           (meter->image = profiler_allocate(meter->image_size = size.counterDataSize));
}

static bool start_range(struct meter *meter)
{
    PARAMETERS(RangeProfiler_CounterDataImage_Initialize, clear, pCounterData,
               .pRangeProfilerObject = meter->session, .counterDataSize = meter->image_size,
               .pCounterData = meter->image);
    PARAMETERS(RangeProfiler_SetConfig, set, targetNestingLevel,
               .pRangeProfilerObject = meter->session,
               .configSize = meter->plan->configuration_size, .pConfig = meter->plan->configuration,
               .counterDataImageSize = meter->image_size, .pCounterDataImage = meter->image,
               .range = CUPTI_AutoRange, .replayMode = CUPTI_KernelReplay, .maxRangesPerPass = 1,
               .numNestingLevels = 1, .minNestingLevel = 1, .targetNestingLevel = 1);
    PARAMETERS(RangeProfiler_Start, start, pRangeProfilerObject,
               .pRangeProfilerObject = meter->session);

    return profiler_check(profiler.RangeProfilerCounterDataImageInitialize(&clear)) &&
           profiler_check(profiler.RangeProfilerSetConfig(&set)) &&
           profiler_check(profiler.RangeProfilerStart(&start));
}

static bool give_up(struct meter *meter)
{
    meter_release(meter);
    meter->has_failed = true;
    return false;
}

bool meter_begin(struct meter *meter, CUcontext context)
{
    return !meter->has_failed &&
           (((meter->session || open_session(meter, context)) && start_range(meter)) ||
            give_up(meter));
}

bool meter_end(struct meter *meter, uint32_t correlation)
{
    PARAMETERS(RangeProfiler_Stop, stop, isAllPassSubmitted,
               .pRangeProfilerObject = meter->session);
    PARAMETERS(RangeProfiler_DecodeData, decode, numOfRangeDropped,
               .pRangeProfilerObject = meter->session);
    PARAMETERS(RangeProfiler_GetCounterDataInfo, data, numTotalRanges,
               .pCounterDataImage = meter->image, .counterDataImageSize = meter->image_size);

    if (!profiler_check(profiler.RangeProfilerStop(&stop)) ||
        !profiler_check(profiler.RangeProfilerDecodeData(&decode)) ||
        !profiler_check(profiler.RangeProfilerGetCounterDataInfo(&data)))
        return give_up(meter);
    /* If CUPTI dropped a range, the remaining range may belong to another kernel. */
    return data.numTotalRanges == 1 && decode.numOfRangeDropped == 0 &&
           (plan_emit(meter->plan, meter->image, meter->image_size, correlation) || give_up(meter));
}

void meter_release(struct meter *meter)
{
    PARAMETERS(RangeProfiler_Disable, disable, pRangeProfilerObject,
               .pRangeProfilerObject = meter->session);

    if (meter->session)
        profiler.RangeProfilerDisable(&disable);
    plan_free(meter->plan);
    free(meter->availability);
    free(meter->image);
    *meter = (struct meter){.has_failed = meter->has_failed};
}
