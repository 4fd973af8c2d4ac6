/* The calls that put work on a device, and those that wait for it. */
#include "collectors/opencl/inside/queues.h"
#include "collectors/opencl/inside/signature.h"

typedef void(CL_CALLBACK *native_function)(void *);
typedef const size_t *extent;

static _Atomic uint64_t last_correlation;

struct command {
    uint64_t correlation;
    cl_event *event; /* for the driver to fill: the program's, or `own_event` */
    cl_event own_event;
};

static void command_begin(struct command *command, struct device_name name, cl_event *event)
{
    command->correlation = ++last_correlation;
    command->event = event || agent.area->stopped ? event : &command->own_event;
    call_begin(name, command->correlation);
}

/* Ends the call. If there is work to record, takes a reference to its event and returns true. */
static bool command_end(const struct command *command, bool is_enqueued)
{
    call_end();
    if (is_enqueued && command->event == &command->own_event)
        return true;
    return is_enqueued && !agent.area->stopped &&
           driver.clRetainEvent(*command->event) == CL_SUCCESS;
}

static void command_launch(const struct command *command, cl_command_queue handle,
                           struct wire_work work, struct device_name name, bool has_waited)
{
    struct queue *queue = queues_in_use(handle);

    if (!queue) {
        driver.clReleaseEvent(*command->event);
        return;
    }
    work.correlation = command->correlation;
    work.device = queue->device;
    work.stream = queue->stream;
    devices_announce(work.device);
    device_emit(RECORD_LAUNCH, API_OPENCL, &work, name);
    pending_add(&queue->pending, *command->event, command->correlation);
    if (has_waited)
        pending_collect(&queue->pending, COLLECT_NOW);
}

/* Computes a kernel's grid and block. Without a work-group size, the grid counts work items. */
static struct wire_work geometry(cl_uint dimensions, extent items, extent group)
{
    struct wire_work work = device_blank_work(WORK_KERNEL);

    for (cl_uint i = 0; items && i < 3; i++) {
        size_t all = i < dimensions ? items[i] : 1, each = group && i < dimensions ? group[i] : 1;

        work.grid[i] = (int64_t)(each ? (all + each - 1) / each : all);
        work.block[i] = group ? (int64_t)each : WIRE_UNKNOWN;
    }
    return work;
}

static void launch_kernel(const struct command *command, cl_command_queue queue, cl_kernel kernel,
                          struct wire_work work)
{
    char short_name[256] = "", *long_name = NULL;
    PROTECT_ERRNO;
    size_t size;

    if (driver.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, sizeof short_name, short_name,
                               NULL) != CL_SUCCESS &&
        driver.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, 0, NULL, &size) == CL_SUCCESS &&
        (long_name = calloc(1, size + 1)))
        driver.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, size, long_name, NULL);
    command_launch(command, queue, work, device_name_of(long_name ? long_name : short_name), false);
    free(long_name);
}

static void launch_transfer(const struct command *command, cl_command_queue queue,
                            enum work_kind kind, int64_t bytes, cl_bool has_waited)
{
    struct wire_work work = device_blank_work(kind);

    work.bytes = bytes;
    command_launch(command, queue, work, NO_NAME, has_waited);
}

static int64_t volume(extent region)
{
    return (int64_t)(region[0] * region[1] * region[2]);
}

static int64_t pixels(cl_mem image, extent region)
{
    size_t pixel_bytes;

    return ASK(clGetImageInfo, image, CL_IMAGE_ELEMENT_SIZE, &pixel_bytes)
               ? volume(region) * (int64_t)pixel_bytes
               : WIRE_UNKNOWN;
}

/*
 * Each row has a command's name, the code that records it from the parameters p1, p2, ..., and the
 * types of those parameters, which lie between the queue and the events. Mappings and shared memory
 * are WORK_OTHER, as only the driver knows whether they move data, and which way.
 */
#define KERNEL(kernel, work) launch_kernel(&command, queue, kernel, work)
#define TRANSFER(kind, bytes, waits) launch_transfer(&command, queue, kind, (int64_t)(bytes), waits)
#define PITCHES size_t, size_t, size_t, size_t
/* clang-format off */
#define ONE ((const size_t[]){1})
#define COMMANDS(X) \
    X(clEnqueueNDRangeKernel, KERNEL(p1, geometry(p2, p4, p5)), \
      cl_kernel, cl_uint, extent, extent, extent) \
    X(clEnqueueTask, KERNEL(p1, geometry(1, ONE, ONE)), cl_kernel) \
    X(clEnqueueNativeKernel, \
      command_launch(&command, queue, geometry(0, NULL, NULL), LITERAL_NAME("[native]"), false), \
      native_function, void *, size_t, cl_uint, const cl_mem *, const void **) \
    X(clEnqueueReadBuffer, TRANSFER(WORK_D2H, p4, p2), cl_mem, cl_bool, size_t, size_t, void *) \
    X(clEnqueueWriteBuffer, TRANSFER(WORK_H2D, p4, p2), \
      cl_mem, cl_bool, size_t, size_t, const void *) \
    X(clEnqueueCopyBuffer, TRANSFER(WORK_D2D, p5, false), cl_mem, cl_mem, size_t, size_t, size_t) \
    X(clEnqueueFillBuffer, TRANSFER(WORK_SET, p5, false), \
      cl_mem, const void *, size_t, size_t, size_t) \
    X(clEnqueueReadBufferRect, TRANSFER(WORK_D2H, volume(p5), p2), \
      cl_mem, cl_bool, extent, extent, extent, PITCHES, void *) \
    X(clEnqueueWriteBufferRect, TRANSFER(WORK_H2D, volume(p5), p2), \
      cl_mem, cl_bool, extent, extent, extent, PITCHES, const void *) \
    X(clEnqueueCopyBufferRect, TRANSFER(WORK_D2D, volume(p5), false), \
      cl_mem, cl_mem, extent, extent, extent, PITCHES) \
    X(clEnqueueReadImage, TRANSFER(WORK_D2H, pixels(p1, p4), p2), \
      cl_mem, cl_bool, extent, extent, size_t, size_t, void *) \
    X(clEnqueueWriteImage, TRANSFER(WORK_H2D, pixels(p1, p4), p2), \
      cl_mem, cl_bool, extent, extent, size_t, size_t, const void *) \
    X(clEnqueueCopyImage, TRANSFER(WORK_D2D, pixels(p1, p5), false), \
      cl_mem, cl_mem, extent, extent, extent) \
    X(clEnqueueCopyImageToBuffer, TRANSFER(WORK_D2D, pixels(p1, p4), false), \
      cl_mem, cl_mem, extent, extent, size_t) \
    X(clEnqueueCopyBufferToImage, TRANSFER(WORK_D2D, pixels(p2, p5), false), \
      cl_mem, cl_mem, size_t, extent, extent) \
    X(clEnqueueFillImage, TRANSFER(WORK_SET, pixels(p1, p4), false), \
      cl_mem, const void *, extent, extent) \
    X(clEnqueueUnmapMemObject, TRANSFER(WORK_OTHER, WIRE_UNKNOWN, false), cl_mem, void *) \
    X(clEnqueueMigrateMemObjects, TRANSFER(WORK_OTHER, WIRE_UNKNOWN, false), \
      cl_uint, const cl_mem *, cl_mem_migration_flags) \
    X(clEnqueueSVMMemcpy, TRANSFER(WORK_OTHER, p4, p1), cl_bool, void *, const void *, size_t) \
    X(clEnqueueSVMMemFill, TRANSFER(WORK_SET, p4, false), void *, const void *, size_t, size_t) \
    X(clEnqueueSVMMap, TRANSFER(WORK_OTHER, p4, p1), cl_bool, cl_map_flags, void *, size_t) \
    X(clEnqueueSVMUnmap, TRANSFER(WORK_OTHER, WIRE_UNKNOWN, false), void *) \
    X(clEnqueueSVMMigrateMem, TRANSFER(WORK_OTHER, WIRE_UNKNOWN, false), \
      cl_uint, const void **, const size_t *, cl_mem_migration_flags)
#define MAPPINGS(X) \
    X(clEnqueueMapBuffer, TRANSFER(WORK_OTHER, p5, p2), \
      cl_mem, cl_bool, cl_map_flags, size_t, size_t) \
    X(clEnqueueMapImage, TRANSFER(WORK_OTHER, pixels(p1, p5), p2), \
      cl_mem, cl_bool, cl_map_flags, extent, extent, size_t *, size_t *)
/* clang-format on */

#define DEFINE_COMMAND(name, launch, ...)                                                          \
    static cl_int CL_API_CALL traced_##name(cl_command_queue queue, PARAMETERS(__VA_ARGS__),       \
                                            cl_uint count, const cl_event *after, cl_event *event) \
    {                                                                                              \
        struct command command;                                                                    \
        command_begin(&command, LITERAL_NAME(#name), event);                                       \
        cl_int result = driver.name(queue, ARGUMENTS(__VA_ARGS__), count, after, command.event);   \
        if (command_end(&command, result == CL_SUCCESS))                                           \
            (launch);                                                                              \
        return result;                                                                             \
    }
#define DEFINE_MAPPING(name, launch, ...)                                                          \
    static void *CL_API_CALL traced_##name(cl_command_queue queue, PARAMETERS(__VA_ARGS__),        \
                                           cl_uint count, const cl_event *after, cl_event *event,  \
                                           cl_int *error)                                          \
    {                                                                                              \
        struct command command;                                                                    \
        command_begin(&command, LITERAL_NAME(#name), event);                                       \
        void *result =                                                                             \
            driver.name(queue, ARGUMENTS(__VA_ARGS__), count, after, command.event, error);        \
        if (command_end(&command, result != NULL))                                                 \
            (launch);                                                                              \
        return result;                                                                             \
    }

COMMANDS(DEFINE_COMMAND)
MAPPINGS(DEFINE_MAPPING)

static struct wire_sync sync_begin(struct device_name name, enum wait_kind kind)
{
    struct wire_sync sync = {
        .correlation = ++last_correlation, .device = WIRE_UNKNOWN, .stream = WIRE_UNKNOWN, kind};

    call_begin(name, sync.correlation);
    return sync;
}

static cl_int CL_API_CALL traced_clFinish(cl_command_queue handle)
{
    struct wire_sync sync = sync_begin(LITERAL_NAME("clFinish"), WAIT_FOR_STREAM);
    cl_int result = call_end_with(driver.clFinish(handle));
    struct queue *queue = result == CL_SUCCESS ? queues_in_use(handle) : NULL;

    if (queue) {
        sync.device = queue->device;
        sync.stream = queue->stream;
        devices_announce(sync.device);
        device_emit(RECORD_SYNC, API_OPENCL, &sync, NO_NAME);
    }
    /* Collect every queue, as this queue's commands may have waited for others. */
    pending_collect_all(COLLECT_NOW);
    return result;
}

static cl_int CL_API_CALL traced_clWaitForEvents(cl_uint count, const cl_event *events)
{
    struct wire_sync sync = sync_begin(LITERAL_NAME("clWaitForEvents"), WAIT_FOR_EVENT);
    cl_int result = call_end_with(driver.clWaitForEvents(count, events));

    if (result == CL_SUCCESS)
        device_emit(RECORD_SYNC, API_OPENCL, &sync, NO_NAME);
    pending_collect_all(COLLECT_NOW);
    return result;
}

void opencl_hook_commands(cl_icd_dispatch *table)
{
#define HOOK_LISTED(name, ...) HOOK(table, name);
    COMMANDS(HOOK_LISTED)
    MAPPINGS(HOOK_LISTED)
    HOOK(table, clFinish);
    HOOK(table, clWaitForEvents);
}
