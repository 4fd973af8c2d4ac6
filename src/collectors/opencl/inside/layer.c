/* The entry points through which the OpenCL loader adds us to its layers. */
#include "collectors/opencl/inside/layer.h"

#include <dlfcn.h>

#include "collectors/opencl/inside/pending.h"

/* As in CL/cl_layer.h, which older headers lack. */
enum {
    LAYER_INFO_VERSION = 0x4240,
    LAYER_VERSION = 100,
    ENTRY_COUNT = sizeof(cl_icd_dispatch) / sizeof(void *),
};

AGENT_EXPORT cl_int CL_API_CALL clGetLayerInfo(cl_uint property, size_t size, void *value,
                                               size_t *needed);
AGENT_EXPORT cl_int CL_API_CALL clInitLayer(cl_uint entry_count, const cl_icd_dispatch *next,
                                            cl_uint *own_count, const cl_icd_dispatch **own);

cl_icd_dispatch driver;
static cl_icd_dispatch layer;

cl_int clGetLayerInfo(cl_uint property, size_t size, void *value, size_t *needed)
{
    if (property != LAYER_INFO_VERSION || (value && size < sizeof(cl_uint)))
        return CL_INVALID_VALUE;
    if (value)
        *(cl_uint *)value = LAYER_VERSION;
    if (needed)
        *needed = sizeof(cl_uint);
    return CL_SUCCESS;
}

/* Keeps OpenCL's loader mapped even if the program closes it, as our thread still calls it. */
static void keep_loaded(const cl_icd_dispatch *next)
{
    Dl_info library;
    void *function;

    memcpy(&function, &next->clGetEventProfilingInfo, sizeof function);
    if (dladdr(function, &library) &&
        !dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE))
        dlerror();
}

static void start_afresh_in_child(void)
{
    pending_forget_all();
    devices_announce_again();
}

static bool install(cl_uint entry_count, const cl_icd_dispatch *next)
{
    static atomic_bool is_installed;

    if (atomic_exchange(&is_installed, true)) {
        device_note(API_OPENCL, NOTE_PARTIAL,
                    "It has two OpenCL loaders, and only the first is recorded; have all its "
                    "libraries use one libOpenCL.so.");
        return false;
    }
    memcpy(&driver, next, entry_count * sizeof(void *));
    layer = driver;
    opencl_hook_plain_calls(&layer);
    opencl_hook_queues(&layer);
    opencl_hook_commands(&layer);
    opencl_hook_memory(&layer);
    keep_loaded(next);
    pthread_atfork(NULL, NULL, start_afresh_in_child);
    device_note(API_OPENCL, NOTE_WORKS, "%s", "");
    return true;
}

cl_int clInitLayer(cl_uint entry_count, const cl_icd_dispatch *next, cl_uint *own_count,
                   const cl_icd_dispatch **own)
{
    struct caller_state caller = agent_save_caller();

    entry_count = entry_count < ENTRY_COUNT ? entry_count : ENTRY_COUNT;

    bool installed = next && own_count && own && agent_start() && install(entry_count, next);

    agent_restore_caller(caller);
    if (!installed)
        return CL_INVALID_VALUE;
    *own_count = entry_count;
    *own = &layer;
    return CL_SUCCESS;
}
