/* The part of CUPTI that reads counters. It came with CUDA 12.6 Update 2. */
#ifndef KYMOPROF_COLLECTORS_CUDA_INSIDE_COUNTERS_PROFILER_H
#define KYMOPROF_COLLECTORS_CUDA_INSIDE_COUNTERS_PROFILER_H

#include "collectors/cuda/inside/library.h"

/* These come after our own headers, as CUPTI 13.2's headers don't include <stdbool.h>. */
#include <cupti_profiler_host.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>

#define COUNTERS_ARE_MISSING "Kernel counters are missing"

/* clang-format off */
#define PROFILER_FUNCTIONS(X) \
    X(GetDeviceId) X(DeviceGetChipName) X(ProfilerInitialize) X(ProfilerDeviceSupported) \
    X(ProfilerGetCounterAvailability) X(ProfilerHostInitialize) X(ProfilerHostDeinitialize) \
    X(ProfilerHostGetMetricProperties) X(ProfilerHostConfigAddMetrics) \
    X(ProfilerHostGetConfigImageSize) X(ProfilerHostGetConfigImage) X(ProfilerHostGetNumOfPasses) \
    X(ProfilerHostEvaluateToGpuValues) X(RangeProfilerEnable) X(RangeProfilerDisable) \
    X(RangeProfilerGetCounterDataSize) X(RangeProfilerCounterDataImageInitialize) \
    X(RangeProfilerSetConfig) X(RangeProfilerStart) X(RangeProfilerStop) \
    X(RangeProfilerDecodeData) X(RangeProfilerGetCounterDataInfo)
/* clang-format on */

struct profiler {
    PROFILER_FUNCTIONS(CUPTI_POINTER)
};

extern HIDDEN struct profiler profiler;

/*
 * Declares a CUPTI parameter struct, with the size that it had in 12.6. Newer headers give a larger
 * size, which would announce fields that an older library does not know.
 */
#define PARAMETERS(type, name, last_field, ...)                                                    \
    CUpti_##type##_Params name = {                                                                 \
        .structSize = CUPTI_PROFILER_STRUCT_SIZE(CUpti_##type##_Params, last_field), __VA_ARGS__}

/* On a failure, these return false and record the reason in coverage. */
bool profiler_load(void);
bool profiler_check(CUptiResult result);
/* On a failure, returns NULL and records the reason in coverage. */
void *profiler_allocate(size_t size);

#endif
