/* The calls that allocate and free a device's memory. */
#include "collectors/opencl/inside/layer.h"
#include "collectors/opencl/inside/signature.h"

typedef void(CL_CALLBACK *free_callback)(cl_command_queue, cl_uint, void **, void *);

/* Records an allocation, or a free if `bytes` is 0. The recorder looks up the freed size. */
static void note_change(const void *address, size_t bytes, int32_t device)
{
    struct wire_memory change = {0, (uintptr_t)address, (int64_t)bytes, device};

    devices_announce(device);
    device_emit(RECORD_MEMORY, API_OPENCL, &change, NO_NAME);
}

static void CL_CALLBACK note_destruction(cl_mem memory, void *unused)
{
    (void)unused;
    note_change(memory, 0, WIRE_UNKNOWN);
}

static void note_creation(cl_context context, cl_mem memory)
{
    cl_mem owner = NULL;
    size_t bytes = 0;

    /* Skip an object that is only a view of another's memory, such as an image of a buffer. */
    (void)ASK(clGetMemObjectInfo, memory, CL_MEM_ASSOCIATED_MEMOBJECT, &owner);
    (void)ASK(clGetMemObjectInfo, memory, CL_MEM_SIZE, &bytes);
    if (!owner && bytes > 0 &&
        driver.clSetMemObjectDestructorCallback(memory, note_destruction, NULL) == CL_SUCCESS)
        note_change(memory, bytes, devices_first_of(context));
}

/* Each row has a function's name, and its parameter types between the context and the error. */
#define IMAGE cl_mem_flags, const cl_image_format *
/* clang-format off */
#define CREATIONS(X) \
    X(clCreateBuffer, cl_mem_flags, size_t, void *) \
    X(clCreateBufferWithProperties, const cl_mem_properties *, cl_mem_flags, size_t, void *) \
    X(clCreateImage, IMAGE, const cl_image_desc *, void *) \
    X(clCreateImageWithProperties, const cl_mem_properties *, IMAGE, const cl_image_desc *, void *) \
    X(clCreateImage2D, IMAGE, size_t, size_t, size_t, void *) \
    X(clCreateImage3D, IMAGE, size_t, size_t, size_t, size_t, size_t, void *) \
    X(clCreatePipe, cl_mem_flags, cl_uint, cl_uint, const cl_pipe_properties *)
/* clang-format on */

#define DEFINE_CREATION(name, ...)                                                                 \
    static cl_mem CL_API_CALL traced_##name(cl_context context, PARAMETERS(__VA_ARGS__),           \
                                            cl_int *error)                                         \
    {                                                                                              \
        CALL_BEGIN(name);                                                                          \
        cl_mem memory = driver.name(context, ARGUMENTS(__VA_ARGS__), error);                       \
        call_end();                                                                                \
        if (memory)                                                                                \
            note_creation(context, memory);                                                        \
        return memory;                                                                             \
    }

CREATIONS(DEFINE_CREATION)

static void *CL_API_CALL traced_clSVMAlloc(cl_context context, cl_svm_mem_flags flags, size_t bytes,
                                           cl_uint alignment)
{
    CALL_BEGIN(clSVMAlloc);

    void *address = driver.clSVMAlloc(context, flags, bytes, alignment);

    call_end();
    if (address)
        note_change(address, bytes, devices_first_of(context));
    return address;
}

static void CL_API_CALL traced_clSVMFree(cl_context context, void *address)
{
    /* The release is recorded first, as another thread may get the address at once. */
    if (address)
        note_change(address, 0, WIRE_UNKNOWN);
    CALL_BEGIN(clSVMFree);
    driver.clSVMFree(context, address);
    call_end();
}

static cl_int CL_API_CALL traced_clEnqueueSVMFree(cl_command_queue queue, cl_uint address_count,
                                                  void **addresses, free_callback free_them,
                                                  void *context, cl_uint count,
                                                  const cl_event *after, cl_event *event)
{
    cl_int result = TIMED(clEnqueueSVMFree, queue, address_count, addresses, free_them, context,
                          count, after, event);

    /* With a callback, the program calls clSVMFree itself, and that hook records the release. */
    for (cl_uint i = 0; result == CL_SUCCESS && !free_them && i < address_count; i++)
        note_change(addresses[i], 0, WIRE_UNKNOWN);
    return result;
}

void opencl_hook_memory(cl_icd_dispatch *table)
{
#define HOOK_LISTED(name, ...) HOOK(table, name);
    CREATIONS(HOOK_LISTED)
    HOOK(table, clSVMAlloc);
    HOOK(table, clSVMFree);
    HOOK(table, clEnqueueSVMFree);
}
