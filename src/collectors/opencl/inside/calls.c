/* The calls that are timed, and otherwise passed on as they are. */
#include "collectors/opencl/inside/pending.h"
#include "collectors/opencl/inside/signature.h"

typedef void(CL_CALLBACK *context_callback)(const char *, const void *, size_t, void *);
typedef void(CL_CALLBACK *context_end_callback)(cl_context, void *);
typedef void(CL_CALLBACK *program_callback)(cl_program, void *);
typedef void(CL_CALLBACK *event_callback)(cl_event, cl_int, void *);
typedef void(CL_CALLBACK *memory_callback)(cl_mem, void *);

/* The last parameters of every query, and of every command. */
#define QUERY cl_uint, size_t, void *, size_t *
#define EVENTS cl_uint, const cl_event *, cl_event *

/* clang-format off */
#define PLAIN_CALLS(X) \
    X(cl_int, clGetPlatformIDs, cl_uint, cl_platform_id *, cl_uint *) \
    X(cl_int, clGetPlatformInfo, cl_platform_id, QUERY) \
    X(cl_int, clGetDeviceIDs, cl_platform_id, cl_device_type, cl_uint, cl_device_id *, cl_uint *) \
    X(cl_int, clGetDeviceInfo, cl_device_id, QUERY) \
    X(cl_int, clCreateSubDevices, cl_device_id, const cl_device_partition_property *, cl_uint, \
      cl_device_id *, cl_uint *) \
    X(cl_int, clRetainDevice, cl_device_id) \
    X(cl_int, clReleaseDevice, cl_device_id) \
    X(cl_int, clGetDeviceAndHostTimer, cl_device_id, cl_ulong *, cl_ulong *) \
    X(cl_int, clGetHostTimer, cl_device_id, cl_ulong *) \
    X(cl_context, clCreateContext, const cl_context_properties *, cl_uint, const cl_device_id *, \
      context_callback, void *, cl_int *) \
    X(cl_context, clCreateContextFromType, const cl_context_properties *, cl_device_type, \
      context_callback, void *, cl_int *) \
    X(cl_int, clRetainContext, cl_context) \
    X(cl_int, clSetContextDestructorCallback, cl_context, context_end_callback, void *) \
    X(cl_int, clSetDefaultDeviceCommandQueue, cl_context, cl_device_id, cl_command_queue) \
    X(cl_mem, clCreateSubBuffer, cl_mem, cl_mem_flags, cl_buffer_create_type, const void *, \
      cl_int *) \
    X(cl_int, clRetainMemObject, cl_mem) \
    X(cl_int, clSetMemObjectDestructorCallback, cl_mem, memory_callback, void *) \
    X(cl_int, clGetSupportedImageFormats, cl_context, cl_mem_flags, cl_mem_object_type, cl_uint, \
      cl_image_format *, cl_uint *) \
    X(cl_int, clGetImageInfo, cl_mem, QUERY) \
    X(cl_int, clGetPipeInfo, cl_mem, QUERY) \
    X(cl_sampler, clCreateSampler, cl_context, cl_bool, cl_addressing_mode, cl_filter_mode, \
      cl_int *) \
    X(cl_sampler, clCreateSamplerWithProperties, cl_context, const cl_sampler_properties *, \
      cl_int *) \
    X(cl_int, clRetainSampler, cl_sampler) \
    X(cl_int, clReleaseSampler, cl_sampler) \
    X(cl_int, clGetSamplerInfo, cl_sampler, QUERY) \
    X(cl_program, clCreateProgramWithSource, cl_context, cl_uint, const char **, const size_t *, \
      cl_int *) \
    X(cl_program, clCreateProgramWithBinary, cl_context, cl_uint, const cl_device_id *, \
      const size_t *, const unsigned char **, cl_int *, cl_int *) \
    X(cl_program, clCreateProgramWithBuiltInKernels, cl_context, cl_uint, const cl_device_id *, \
      const char *, cl_int *) \
    X(cl_program, clCreateProgramWithIL, cl_context, const void *, size_t, cl_int *) \
    X(cl_int, clRetainProgram, cl_program) \
    X(cl_int, clBuildProgram, cl_program, cl_uint, const cl_device_id *, const char *, \
      program_callback, void *) \
    X(cl_int, clCompileProgram, cl_program, cl_uint, const cl_device_id *, const char *, cl_uint, \
      const cl_program *, const char **, program_callback, void *) \
    X(cl_program, clLinkProgram, cl_context, cl_uint, const cl_device_id *, const char *, cl_uint, \
      const cl_program *, program_callback, void *, cl_int *) \
    X(cl_int, clUnloadPlatformCompiler, cl_platform_id) \
    X(cl_int, clSetProgramSpecializationConstant, cl_program, cl_uint, size_t, const void *) \
    X(cl_int, clSetProgramReleaseCallback, cl_program, program_callback, void *) \
    X(cl_int, clGetProgramBuildInfo, cl_program, cl_device_id, QUERY) \
    X(cl_kernel, clCreateKernel, cl_program, const char *, cl_int *) \
    X(cl_int, clCreateKernelsInProgram, cl_program, cl_uint, cl_kernel *, cl_uint *) \
    X(cl_kernel, clCloneKernel, cl_kernel, cl_int *) \
    X(cl_int, clRetainKernel, cl_kernel) \
    X(cl_int, clSetKernelArg, cl_kernel, cl_uint, size_t, const void *) \
    X(cl_int, clSetKernelArgSVMPointer, cl_kernel, cl_uint, const void *) \
    X(cl_int, clSetKernelExecInfo, cl_kernel, cl_kernel_exec_info, size_t, const void *) \
    X(cl_int, clGetKernelArgInfo, cl_kernel, cl_uint, QUERY) \
    X(cl_int, clGetKernelWorkGroupInfo, cl_kernel, cl_device_id, QUERY) \
    X(cl_int, clGetKernelSubGroupInfo, cl_kernel, cl_device_id, cl_uint, size_t, const void *, \
      size_t, void *, size_t *) \
    X(cl_event, clCreateUserEvent, cl_context, cl_int *) \
    X(cl_int, clSetUserEventStatus, cl_event, cl_int) \
    X(cl_int, clSetEventCallback, cl_event, cl_int, event_callback, void *) \
    X(cl_int, clRetainEvent, cl_event) \
    X(cl_int, clReleaseEvent, cl_event) \
    X(cl_int, clFlush, cl_command_queue) \
    X(cl_int, clEnqueueMarker, cl_command_queue, cl_event *) \
    X(cl_int, clEnqueueBarrier, cl_command_queue) \
    X(cl_int, clEnqueueWaitForEvents, cl_command_queue, cl_uint, const cl_event *) \
    X(cl_int, clEnqueueMarkerWithWaitList, cl_command_queue, EVENTS) \
    X(cl_int, clEnqueueBarrierWithWaitList, cl_command_queue, EVENTS) \
    X(cl_int, clEnqueueAcquireGLObjects, cl_command_queue, cl_uint, const cl_mem *, EVENTS) \
    X(cl_int, clEnqueueReleaseGLObjects, cl_command_queue, cl_uint, const cl_mem *, EVENTS)

/*
 * Before these calls we release our finished events. Those hold references to the program's
 * objects, which would keep the objects alive and raise their reference counts.
 */
#define RELEASES(X) \
    X(cl_int, clReleaseContext, cl_context) \
    X(cl_int, clReleaseMemObject, cl_mem) \
    X(cl_int, clReleaseKernel, cl_kernel) \
    X(cl_int, clReleaseProgram, cl_program)
#define QUERIES(X) \
    X(CL_CONTEXT_REFERENCE_COUNT, clGetContextInfo, cl_context, QUERY) \
    X(CL_MEM_REFERENCE_COUNT, clGetMemObjectInfo, cl_mem, QUERY) \
    X(CL_KERNEL_REFERENCE_COUNT, clGetKernelInfo, cl_kernel, QUERY) \
    X(CL_PROGRAM_REFERENCE_COUNT, clGetProgramInfo, cl_program, QUERY)
/* clang-format on */

#define DEFINE_CALL(lets_go, result_type, name, ...)                                               \
    static result_type CL_API_CALL traced_##name(PARAMETERS(__VA_ARGS__))                          \
    {                                                                                              \
        if (lets_go)                                                                               \
            pending_collect_all(COLLECT_NOW);                                                      \
        CALL_BEGIN(name);                                                                          \
        result_type result = driver.name(ARGUMENTS(__VA_ARGS__));                                  \
        call_end();                                                                                \
        return result;                                                                             \
    }
#define DEFINE_PLAIN(...) DEFINE_CALL(false, __VA_ARGS__)
#define DEFINE_RELEASE(...) DEFINE_CALL(true, __VA_ARGS__)
#define DEFINE_QUERY(count_property, ...) DEFINE_CALL(p2 == (count_property), cl_int, __VA_ARGS__)

PLAIN_CALLS(DEFINE_PLAIN)
RELEASES(DEFINE_RELEASE)
QUERIES(DEFINE_QUERY)

/* Warns once if the program looks up an enqueue extension, as such calls bypass our layer. */
static void *note_extension(const char *name, void *function)
{
    static atomic_bool is_noted;

    if (function && strncmp(name, "clEnqueue", strlen("clEnqueue")) == 0 &&
        !strstr(name, "Acquire") && !strstr(name, "Release") && !atomic_exchange(&is_noted, true))
        device_note(API_OPENCL, NOTE_PARTIAL,
                    "It looked up extension functions, such as %.80s. They bypass the loader, so "
                    "any work that they enqueue is missing.",
                    name);
    return function;
}

static void *CL_API_CALL traced_clGetExtensionFunctionAddress(const char *name)
{
    return note_extension(name, driver.clGetExtensionFunctionAddress(name));
}

static void *CL_API_CALL traced_clGetExtensionFunctionAddressForPlatform(cl_platform_id platform,
                                                                         const char *name)
{
    return note_extension(name, driver.clGetExtensionFunctionAddressForPlatform(platform, name));
}

void opencl_hook_plain_calls(cl_icd_dispatch *table)
{
#define HOOK_LISTED(first, name, ...) HOOK(table, name);
    PLAIN_CALLS(HOOK_LISTED)
    RELEASES(HOOK_LISTED)
    QUERIES(HOOK_LISTED)
    HOOK(table, clGetExtensionFunctionAddress);
    HOOK(table, clGetExtensionFunctionAddressForPlatform);
}
