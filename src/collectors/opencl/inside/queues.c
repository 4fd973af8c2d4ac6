#include "collectors/opencl/inside/queues.h"

static struct table queues;
static _Atomic int32_t last_stream;

static struct queue *find(cl_command_queue handle)
{
    return table_find(&queues, 0, (uintptr_t)handle);
}

static void describe(struct queue *queue)
{
    cl_command_queue_properties flags = 0;
    cl_device_id device = NULL;

    (void)ASK(clGetCommandQueueInfo, queue->handle, CL_QUEUE_DEVICE, &device);
    (void)ASK(clGetCommandQueueInfo, queue->handle, CL_QUEUE_PROPERTIES, &flags);
    queue->device = devices_number(device);
    queue->stream = ++last_stream;
    queue->pending.is_unordered = flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
    queue->hides_profiling = queue->has_other_list = false;
    queue->references = 1;
    devices_announce(queue->device);
}

static struct queue *adopt(cl_command_queue handle)
{
    struct queue *queue = find(handle);
    PROTECT_ERRNO;

    if (queue) {
        describe(queue);
    } else if ((queue = calloc(1, sizeof *queue))) {
        queue->handle = handle;
        queue->key.id = (uintptr_t)handle;
        describe(queue);
        table_add(&queues, &queue->key);
    }
    return queue;
}

struct queue *queues_in_use(cl_command_queue handle)
{
    struct queue *queue = find(handle);

    return queue && queue->references > 0 ? queue : adopt(handle);
}

static cl_command_queue CL_API_CALL traced_clCreateCommandQueue(cl_context context,
                                                                cl_device_id device,
                                                                cl_command_queue_properties flags,
                                                                cl_int *error)
{
    CALL_BEGIN(clCreateCommandQueue);

    cl_command_queue handle =
        driver.clCreateCommandQueue(context, device, flags | CL_QUEUE_PROFILING_ENABLE, error);
    bool is_changed = handle && !(flags & CL_QUEUE_PROFILING_ENABLE);

    /* Retry with the program's own flags, so that it gets the error that those would give. */
    if (!handle)
        handle = driver.clCreateCommandQueue(context, device, flags, error);
    call_end();

    struct queue *queue = handle ? adopt(handle) : NULL;

    if (queue)
        queue->hides_profiling = is_changed;
    return handle;
}

/* Copies `list` to `changed`, with profiling on. Returns false if `list` should be used instead. */
static bool add_profiling(const cl_queue_properties *list, size_t *count,
                          cl_queue_properties changed[MAX_QUEUE_PROPERTIES + 2])
{
    cl_queue_properties flags = 0;
    size_t used = 0;
    bool has_flags = false;

    for (*count = 0; list && list[*count]; *count += 2) {
        if (*count + 2 >= MAX_QUEUE_PROPERTIES)
            return false;
        if (list[*count] == CL_QUEUE_PROPERTIES && !has_flags) {
            has_flags = true;
            flags = list[*count + 1];
        } else {
            changed[used++] = list[*count];
            changed[used++] = list[*count + 1];
        }
    }
    *count += list != NULL;
    changed[used++] = CL_QUEUE_PROPERTIES;
    changed[used++] = flags | CL_QUEUE_PROFILING_ENABLE;
    changed[used] = 0;
    return !(flags & (CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_ON_DEVICE));
}

static cl_command_queue CL_API_CALL traced_clCreateCommandQueueWithProperties(
    cl_context context, cl_device_id device, const cl_queue_properties *list, cl_int *error)
{
    cl_queue_properties changed[MAX_QUEUE_PROPERTIES + 2];
    cl_command_queue handle = NULL;
    size_t count;

    CALL_BEGIN(clCreateCommandQueueWithProperties);
    if (add_profiling(list, &count, changed))
        handle = driver.clCreateCommandQueueWithProperties(context, device, changed, error);

    bool is_changed = handle != NULL;

    if (!handle)
        handle = driver.clCreateCommandQueueWithProperties(context, device, list, error);
    call_end();

    struct queue *queue = handle ? adopt(handle) : NULL;

    if (queue && is_changed) {
        queue->hides_profiling = queue->has_other_list = true;
        queue->property_count = count;
        if (list)
            memcpy(queue->properties, list, count * sizeof *list);
    }
    return handle;
}

static cl_int CL_API_CALL traced_clRetainCommandQueue(cl_command_queue handle)
{
    struct queue *queue = find(handle);
    cl_int result = TIMED(clRetainCommandQueue, handle);

    if (queue && result == CL_SUCCESS)
        queue->references++;
    return result;
}

static cl_int CL_API_CALL traced_clReleaseCommandQueue(cl_command_queue handle)
{
    struct queue *queue = find(handle);

    /* Update our state first, as the driver may reuse the handle as soon as it is released. */
    if (queue) {
        pending_collect(&queue->pending, COLLECT_NOW);
        queue->references -= queue->references > 0;
    }
    return TIMED(clReleaseCommandQueue, handle);
}

static cl_int tell_own_list(const struct queue *queue, size_t size, void *value, size_t *needed)
{
    size_t own_size = queue->property_count * sizeof *queue->properties;

    if (value && size < own_size)
        return CL_INVALID_VALUE;
    if (value)
        memcpy(value, queue->properties, own_size);
    if (needed)
        *needed = own_size;
    return CL_SUCCESS;
}

static cl_int CL_API_CALL traced_clGetCommandQueueInfo(cl_command_queue handle, cl_uint property,
                                                       size_t size, void *value, size_t *needed)
{
    struct queue *queue = find(handle);
    size_t ignored;
    cl_int result;

    if (queue && property == CL_QUEUE_REFERENCE_COUNT)
        pending_collect(&queue->pending, COLLECT_THOROUGHLY);
    CALL_BEGIN(clGetCommandQueueInfo);
    if (queue && queue->has_other_list && property == CL_QUEUE_PROPERTIES_ARRAY) {
        result = driver.clGetCommandQueueInfo(handle, property, 0, NULL, &ignored);
        result = result == CL_SUCCESS ? tell_own_list(queue, size, value, needed) : result;
    } else {
        result = driver.clGetCommandQueueInfo(handle, property, size, value, needed);
    }
    call_end();
    if (queue && queue->hides_profiling && property == CL_QUEUE_PROPERTIES && value &&
        result == CL_SUCCESS)
        *(cl_command_queue_properties *)value &= ~(cl_bitfield)CL_QUEUE_PROFILING_ENABLE;
    return result;
}

static cl_int CL_API_CALL traced_clSetCommandQueueProperty(cl_command_queue handle,
                                                           cl_command_queue_properties flags,
                                                           cl_bool enables,
                                                           cl_command_queue_properties *before)
{
    const cl_command_queue_properties profiling = CL_QUEUE_PROFILING_ENABLE;
    struct queue *queue = find(handle);
    cl_int result = TIMED(clSetCommandQueueProperty, handle, flags, enables, before);

    if (!queue || result != CL_SUCCESS)
        return result;
    if (before && queue->hides_profiling)
        *before &= ~profiling;
    if (flags & profiling)
        queue->hides_profiling = false;
    if (enables && (flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE))
        queue->pending.is_unordered = true;
    return result;
}

static struct queue *queue_of(cl_event event)
{
    cl_command_queue handle = NULL;

    (void)ASK(clGetEventInfo, event, CL_EVENT_COMMAND_QUEUE, &handle);
    return handle ? find(handle) : NULL;
}

static cl_int CL_API_CALL traced_clGetEventProfilingInfo(cl_event event, cl_uint property,
                                                         size_t size, void *value, size_t *needed)
{
    const struct queue *queue = queue_of(event);

    CALL_BEGIN(clGetEventProfilingInfo);
    return call_end_with(
        queue && queue->hides_profiling
            ? CL_PROFILING_INFO_NOT_AVAILABLE
            : driver.clGetEventProfilingInfo(event, property, size, value, needed));
}

static cl_int CL_API_CALL traced_clGetEventInfo(cl_event event, cl_uint property, size_t size,
                                                void *value, size_t *needed)
{
    CALL_BEGIN(clGetEventInfo);

    cl_int result = driver.clGetEventInfo(event, property, size, value, needed);
    bool is_answered = result == CL_SUCCESS && value;
    bool is_count = is_answered && property == CL_EVENT_REFERENCE_COUNT;
    bool has_ended = is_answered && property == CL_EVENT_COMMAND_EXECUTION_STATUS &&
                     *(cl_int *)value <= CL_COMPLETE;
    struct queue *queue = is_count || has_ended ? queue_of(event) : NULL;

    if (queue && is_count)
        result = pending_count_references(&queue->pending, event, value);
    call_end();
    /* We may be inside a driver's callback, which must not wait for another thread. */
    if (queue && has_ended)
        pending_collect(&queue->pending, COLLECT_IF_FREE);
    return result;
}

void opencl_hook_queues(cl_icd_dispatch *table)
{
    HOOK(table, clCreateCommandQueue);
    HOOK(table, clCreateCommandQueueWithProperties);
    HOOK(table, clRetainCommandQueue);
    HOOK(table, clReleaseCommandQueue);
    HOOK(table, clGetCommandQueueInfo);
    HOOK(table, clSetCommandQueueProperty);
    HOOK(table, clGetEventProfilingInfo);
    HOOK(table, clGetEventInfo);
}
