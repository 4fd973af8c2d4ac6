#include "collectors/cuda/inside/counters/profiler.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#define METRICS_LIBRARY "libnvperf_host.so"

struct profiler profiler;

/* Loads the metrics library from CUPTI's folder. CUPTI's own search could find another release. */
static bool load_metrics_library(void)
{
    char own[PATH_MAX], path[PATH_MAX + sizeof METRICS_LIBRARY];
    const char *slash = realpath(cupti.path, own) ? strrchr(own, '/') : NULL;

    snprintf(path, sizeof path, "%.*s" METRICS_LIBRARY, slash ? (int)(slash + 1 - own) : 0, own);
    return dlopen(METRICS_LIBRARY, RTLD_LAZY | RTLD_NOLOAD) || dlopen(path, RTLD_LAZY) ||
           dlopen(METRICS_LIBRARY, RTLD_LAZY);
}

bool profiler_load(void)
{
    bool has_all = true;

#define BIND(name) has_all &= cupti_bind("cupti" #name, &profiler.name);
    PROFILER_FUNCTIONS(BIND)

    bool has_metrics = has_all && load_metrics_library();

    dlerror(); /* so that the program's own dlerror does not show our failure */
    if (!has_all)
        device_note(API_CUDA, NOTE_NO_COUNTERS,
                    COUNTERS_ARE_MISSING
                    ": %.300s has no range profiler; use the CUPTI of CUDA 12.6 "
                    "Update 2 or later.",
                    cupti.path);
    else if (!has_metrics)
        device_note(API_CUDA, NOTE_NO_COUNTERS,
                    COUNTERS_ARE_MISSING ": " METRICS_LIBRARY
                                         " is not beside %.300s; install the CUDA "
                                         "toolkit or conda-forge's cuda-cupti-dev.",
                    cupti.path);
    return has_metrics;
}

bool profiler_check(CUptiResult result)
{
    return cupti_check(result, NOTE_NO_COUNTERS, COUNTERS_ARE_MISSING);
}

void *profiler_allocate(size_t size)
{
    void *bytes = calloc(1, size + 1);

    if (!bytes)
        profiler_check(CUPTI_ERROR_OUT_OF_MEMORY);
    return bytes;
}
