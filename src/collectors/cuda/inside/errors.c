/* Turns CUPTI's error codes into messages for the user. */
#include "collectors/cuda/inside/library.h"

static const char *cure_of(CUptiResult result)
{
    switch ((int)result) {
    case CUPTI_ERROR_MAX_LIMIT_REACHED: /* older releases return this for the error below */
    case CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED:
        return "CUPTI serves one subscriber, and another came first, such as torch.profiler, "
               "compute-sanitizer or a monitoring agent; turn that off, or start it after the first call of CUDA";
    case CUPTI_ERROR_NOT_INITIALIZED:
        return "the driver is missing or older than this CUPTI; update the driver, or name an older "
               "libcupti.so in KYMOPROF_CUPTI";
    case CUPTI_ERROR_INSUFFICIENT_PRIVILEGES:
        return "the driver gives no permission to profile (ERR_NVGPUCTRPERM); record as root, or load the module "
               "`nvidia` with NVreg_RestrictProfilingToAdminUsers=0";
    case CUPTI_ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES:
    case CUPTI_ERROR_VIRTUALIZED_DEVICE_NOT_SUPPORTED:
        return "this virtual GPU gives no permission to profile; have the host enable profiling "
               "for it";
    case CUPTI_ERROR_HARDWARE_BUSY:
        return "another client, such as DCGM or another rank, keeps the GPU's profiling hardware busy; end it, or run "
               "`dcgmi profile --pause`";
    case CUPTI_ERROR_OUT_OF_MEMORY:
        return "CUPTI ran out of memory; leave some free on the GPU and the host";
    case CUPTI_ERROR_CONFIDENTIAL_COMPUTING_NOT_SUPPORTED:
        return "confidential computing forbids tracing; have the GPU put in its devtools mode";
    case CUPTI_ERROR_CMP_DEVICE_NOT_SUPPORTED:
        return "mining cards can't be traced; use another GPU";
    case CUPTI_ERROR_MIG_DEVICE_NOT_SUPPORTED:
    case CUPTI_ERROR_SLI_DEVICE_NOT_SUPPORTED:
    case CUPTI_ERROR_WSL_DEVICE_NOT_SUPPORTED:
        return "this CUPTI can't trace under MIG, SLI or WSL; use a newer CUPTI and driver, or a "
               "whole GPU on Linux";
    case CUPTI_ERROR_INVALID_DEVICE:
    case CUPTI_ERROR_NOT_SUPPORTED:
    case CUPTI_ERROR_NOT_COMPATIBLE:
    case CUPTI_ERROR_API_NOT_IMPLEMENTED:
        return "it is unsupported by this CUPTI on this GPU; name the libcupti.so that suits the "
               "driver in KYMOPROF_CUPTI";
    default:
        return "check that `nvidia-smi` works, and that CUPTI is no newer than the CUDA version that "
               "it shows";
    }
}

bool cupti_check(CUptiResult result, enum note_severity severity, const char *loss)
{
    const char *name = NULL;

    if (result == CUPTI_SUCCESS)
        return true;
    cupti.GetResultString(result, &name);
    device_note(API_CUDA, severity, "%s (%.80s, %d): %s.", loss, name ? name : "CUPTI error",
                (int)result, cure_of(result));
    return false;
}
