#include "collectors/cuda/inside/library.h"

#include "collectors/cuda/inside/system.h"

struct cupti cupti;

bool cupti_bind(const char *name, void *function_pointer)
{
    void *address = system_find_function(cupti.library, name);

    memcpy(function_pointer, &address, sizeof address);
    return address != NULL;
}

static bool bind_all(void)
{
    bool has_all = true;

#define BIND(name) has_all &= cupti_bind("cupti" #name, &cupti.name);
    CUPTI_FUNCTIONS(BIND)
    cupti_bind("cuptiActivityEnableRuntimeApi", &cupti.enable_call[API_CUDA_RUNTIME]);
    cupti_bind("cuptiActivityEnableDriverApi", &cupti.enable_call[API_CUDA_DRIVER]);
    cupti_bind("cuptiActivityEnableAllSyncRecords", &cupti.enable_all_syncs);
    cupti_bind("cuptiSubscribe_v2", &cupti.subscribe_v2);
    cupti_bind("cuptiActivityRegisterCallbacks_v2", &cupti.register_buffers_v2);
    cupti_bind("cuptiActivitySetAttribute_v2", &cupti.set_attribute_v2);
    if (has_all && cupti.GetVersion(&cupti.version) == CUPTI_SUCCESS &&
        cupti.version >= CUPTI_12_0) {
        /* All updates of 12.6 give the same version, but only Update 2 has the range profiler. */
        cupti.has_safe_thread_buffers =
            cupti.version > CUPTI_12_6 ||
            (cupti.version == CUPTI_12_6 &&
             system_find_function(cupti.library, "cuptiRangeProfilerEnable"));
        return true;
    }
    device_note(API_CUDA, NOTE_FAILED,
                "%.400s is older than CUPTI 12.0, or is not CUPTI; use a build of the program for "
                "CUDA 12 or 13.",
                cupti.path);
    return false;
}

bool cupti_load(void)
{
    return (cupti.library = system_load_cupti(&cupti.path)) && bind_all();
}
