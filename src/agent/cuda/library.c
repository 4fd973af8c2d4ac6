#include "agent/cuda/library.h"

#include "agent/cuda/system.h"

enum { FIRST_VERSION_OF_12 = 18 };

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
    if (has_all && cupti.GetVersion(&cupti.version) == CUPTI_SUCCESS &&
        cupti.version >= FIRST_VERSION_OF_12)
        return true;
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
