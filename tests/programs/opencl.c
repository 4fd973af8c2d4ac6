/* An OpenCL program whose every command is known, and which prints all that it can see of its
 * queues. */
#include <CL/cl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/wait.h>
#include <unistd.h>

#include "modes.h"
#include "work.h"

#define OK(call) REQUIRE((call) == CL_SUCCESS)

enum { BYTES = 4096 };

static cl_platform_id platform;
static cl_device_id devices[2];
static cl_uint device_count;
static cl_context context;
static cl_program program;
static cl_mem buffer;
static char host[BYTES];

static void set_up(void)
{
    static const char *source =
        "kernel void count(global int *n) { atomic_inc(n); }\n"
        "kernel void gated(global int *n) { atomic_inc(n + 1); }\n"
        "kernel void churn(global int *n) { for (int i = 0; i < 2000; i++) atomic_inc(n); }\n";

    OK(clGetPlatformIDs(1, &platform, NULL));
    OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 2, devices, &device_count));
    context = clCreateContext(NULL, device_count, devices, NULL, NULL, NULL);
    program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    OK(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, BYTES, host, NULL);
}

static cl_command_queue new_queue(cl_command_queue_properties flags)
{
    return clCreateCommandQueue(context, devices[0], flags, NULL);
}

static cl_kernel new_kernel(const char *name)
{
    cl_kernel kernel = clCreateKernel(program, name, NULL);

    OK(clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffer));
    return kernel;
}

static void launch(cl_command_queue queue, cl_kernel kernel, const cl_event *gate, cl_event *event)
{
    OK(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, (size_t[]){8, 6}, (size_t[]){4, 2},
                              gate != NULL, gate, event));
}

static void print_count(cl_command_queue queue)
{
    int count;

    OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof count, &count, 0, NULL, NULL));
    printf("%d items ran\n", count);
}

static void move_buffers(cl_command_queue queue)
{
    const size_t origin[3] = {0}, region[] = {8, 3, 1};
    cl_mem other = clCreateBuffer(context, 0, 1000, NULL, NULL);
    cl_mem part =
        clCreateSubBuffer(other, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){0, 16}, NULL);

    OK(clEnqueueWriteBuffer(queue, other, CL_FALSE, 0, 100, host, 0, NULL, NULL));
    OK(clEnqueueCopyBuffer(queue, other, buffer, 0, 1000, 200, 0, NULL, NULL));
    OK(clEnqueueFillBuffer(queue, other, host, 4, 0, 300, 0, NULL, NULL));
    OK(clEnqueueReadBufferRect(queue, other, CL_TRUE, origin, origin, region, 0, 0, 0, 0, host, 0,
                               NULL, NULL));
    OK(clEnqueueUnmapMemObject(
        queue, other,
        clEnqueueMapBuffer(queue, other, CL_TRUE, CL_MAP_READ, 0, 500, 0, NULL, NULL, NULL), 0,
        NULL, NULL));
    REQUIRE(clEnqueueReadBuffer(queue, other, CL_TRUE, 0, 1001, host, 0, NULL, NULL) ==
            CL_INVALID_VALUE);
    OK(clFinish(queue));
    OK(clReleaseMemObject(part));
    OK(clReleaseMemObject(other));
}

static void move_image_and_shared_memory(cl_command_queue queue)
{
    const cl_image_desc shape = {CL_MEM_OBJECT_IMAGE2D, 10, 10};
    cl_mem image =
        clCreateImage(context, 0, &(cl_image_format){CL_RGBA, CL_FLOAT}, &shape, NULL, NULL);
    void *shared = clSVMAlloc(context, CL_MEM_READ_WRITE, 128, 0);

    OK(clEnqueueWriteImage(queue, image, CL_TRUE, (size_t[3]){0}, (size_t[]){5, 2, 1}, 0, 0, host,
                           0, NULL, NULL));
    OK(clEnqueueSVMMemcpy(queue, CL_TRUE, shared, host, 70, 0, NULL, NULL));
    clSVMFree(context, shared);
}

static void everything(char **arguments)
{
    cl_command_queue queue = new_queue(0);
    cl_kernel kernel = new_kernel("count");
    cl_event event;

    (void)arguments;
    for (int i = 0; i < 200; i++)
        launch(queue, kernel, NULL, NULL);
    OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, (size_t[]){100}, NULL, 0, NULL, &event));
    OK(clWaitForEvents(1, &event));
    OK(clEnqueueTask(queue, kernel, 0, NULL, NULL));
    print_count(queue);
    move_buffers(queue);
    move_image_and_shared_memory(queue);
}

#define PRINT(type, function, object, property)                                                    \
    do {                                                                                           \
        type value = 0;                                                                            \
        cl_int result = function(object, property, sizeof value, &value, NULL);                    \
        printf(#property " %d %lld\n", result, (long long)value);                                  \
    } while (0)

static void look_at(cl_command_queue queue)
{
    cl_queue_properties list[8] = {0};
    cl_event gate = clCreateUserEvent(context, NULL), event;
    size_t size = 99;
    cl_ulong time_ns;

    printf("list %d",
           clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES_ARRAY, sizeof list, list, &size));
    printf(" %zu %d %d\n", size, (int)list[0], (int)list[1]);
    printf("short list %d\n",
           clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES_ARRAY, 1, list, NULL));
    PRINT(cl_command_queue_properties, clGetCommandQueueInfo, queue, CL_QUEUE_PROPERTIES);
    launch(queue, new_kernel("count"), &gate, &event);
    launch(queue, new_kernel("count"), &gate, NULL);
    PRINT(cl_uint, clGetEventInfo, event, CL_EVENT_REFERENCE_COUNT);
    PRINT(cl_uint, clGetCommandQueueInfo, queue, CL_QUEUE_REFERENCE_COUNT);
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    /*
     * Poll instead of waiting, and sleep long enough for the driver to release its reference too.
     */
    for (cl_int status = CL_QUEUED; status != CL_COMPLETE; usleep(50000))
        OK(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
    PRINT(cl_uint, clGetEventInfo, event, CL_EVENT_REFERENCE_COUNT);
    printf("times %d\n", clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof time_ns,
                                                 &time_ns, NULL));
    OK(clReleaseEvent(event));
    PRINT(cl_uint, clGetCommandQueueInfo, queue, CL_QUEUE_REFERENCE_COUNT);
    OK(clReleaseCommandQueue(queue));
    PRINT(cl_uint, clGetContextInfo, context, CL_CONTEXT_REFERENCE_COUNT);
    PRINT(cl_uint, clGetMemObjectInfo, buffer, CL_MEM_REFERENCE_COUNT);
}

static void introspect(char **arguments)
{
    const cl_queue_properties lists[][3] = {
        {0},
        {CL_QUEUE_PROPERTIES, 0},
        {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE},
        {CL_QUEUE_PROPERTIES, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE},
    };
    cl_int error;

    (void)arguments;
    look_at(new_queue(0));
    look_at(new_queue(CL_QUEUE_PROFILING_ENABLE));
    look_at(clCreateCommandQueueWithProperties(context, devices[0], NULL, NULL));
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
        look_at(clCreateCommandQueueWithProperties(context, devices[0], lists[i], NULL));
    clCreateCommandQueueWithProperties(context, devices[0], (cl_queue_properties[]){12345, 1, 0},
                                       &error);
    printf("unknown property %d\n", error);
    clCreateCommandQueueWithProperties(
        context, devices[0],
        (cl_queue_properties[]){CL_QUEUE_PROPERTIES, 0, CL_QUEUE_PROPERTIES, 0, 0}, &error);
    printf("repeated property %d\n", error);
    clCreateCommandQueue(context, NULL, 0, &error);
    printf("no device %d\n", error);
}

static cl_command_queue shared_queue;

static void *launch_many(void *own_queue)
{
    cl_kernel kernel = new_kernel("count");

    for (int i = 0; i < 2000; i++)
        launch(i % 2 ? own_queue : shared_queue, kernel, NULL, NULL);
    OK(clFinish(own_queue));
    return NULL;
}

static void threads(char **arguments)
{
    pthread_t all[4];

    (void)arguments;
    shared_queue = new_queue(0);
    for (cl_uint i = 0; i < 4; i++)
        pthread_create(&all[i], NULL, launch_many,
                       clCreateCommandQueue(context, devices[i % device_count], 0, NULL));
    if (fork() == 0)
        _exit(0);
    wait(NULL);
    for (int i = 0; i < 4; i++)
        pthread_join(all[i], NULL);
    OK(clFinish(shared_queue));
}

static void CL_CALLBACK note_end(cl_event event, cl_int status, void *has_ended)
{
    (void)event, (void)status;
    *(atomic_bool *)has_ended = true;
}

static void end(char **arguments)
{
    static atomic_bool has_ended;
    const char *way = arguments[0];
    cl_command_queue queue = new_queue(0);
    cl_kernel kernel = new_kernel("count");
    cl_event last;

    for (int i = 0; i < 10; i++)
        launch(queue, kernel, NULL, i == 9 ? &last : NULL);
    if (strcmp(way, "finish") == 0)
        OK(clFinish(queue));
    for (cl_int status = CL_QUEUED; strcmp(way, "poll") == 0 && status != CL_COMPLETE;)
        OK(clGetEventInfo(last, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
    /*
     * Use a callback, because any call that reveals completion would make the agent collect the
     * events.
     */
    OK(clSetEventCallback(last, CL_COMPLETE, note_end, &has_ended));
    while (!has_ended)
        usleep(1000);
    if (strcmp(way, "idle") == 0)
        sleep(1);
    if (strcmp(way, "pthread_exit") == 0)
        pthread_exit(NULL);
    if (strcmp(way, "return") != 0)
        raise(SIGKILL);
}

/* In an out-of-order queue, other commands overtake the one that waits for ever. */
static void hang(char **arguments)
{
    cl_command_queue queue = new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    cl_event gate = clCreateUserEvent(context, NULL), events[2];

    buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, BYTES, host, NULL);
    launch(queue, new_kernel("gated"), &gate, NULL);
    buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, BYTES, host, NULL);
    for (int i = 0; i < 2; i++)
        launch(queue, new_kernel("count"), NULL, &events[i]);
    OK(clWaitForEvents(2, events));
    if (arguments[0])
        _exit(0);
    puts("waiting");
    clFinish(queue);
}

/* The callback of a complete event runs at once, within the call that sets it. */
static void CL_CALLBACK go_deeper(cl_event event, cl_int status, void *levels)
{
    (void)status;
    if ((*(long *)levels)-- > 0)
        OK(clSetEventCallback(event, CL_COMPLETE, go_deeper, levels));
}

static void nest(char **arguments)
{
    cl_event event = clCreateUserEvent(context, NULL);

    OK(clSetUserEventStatus(event, CL_COMPLETE));
    go_deeper(event, CL_COMPLETE, &(long){strtol(arguments[0], NULL, 10)});
}

static void extension(char **arguments)
{
    printf("%d\n", clGetExtensionFunctionAddressForPlatform(platform, arguments[0]) != NULL);
}

KEEP static void prepare_batch(void)
{
    spin_for(0.050);
}

KEEP static void fetch_batch(void)
{
    sleep_ms(50);
}

/*
 * Each step runs the named host function, and then a kernel whose result is read. With no host
 * function, all kernels are queued before the first one runs. Otherwise PoCL's threads would take
 * the host thread's CPU.
 */
static void starve(char **arguments)
{
    cl_command_queue queue = new_queue(0);
    cl_kernel kernel = new_kernel("churn");
    cl_event gate = clCreateUserEvent(context, NULL);

    for (int step = 0; step < (arguments[0] ? 10 : 40); step++) {
        if (arguments[0])
            (strcmp(arguments[0], "prepare") == 0 ? prepare_batch : fetch_batch)();
        launch(queue, kernel, arguments[0] ? NULL : &gate, NULL);
        OK(clEnqueueReadBuffer(queue, buffer, arguments[0] != NULL, 0, BYTES, host, 0, NULL, NULL));
    }
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    OK(clFinish(queue));
}

int main(int argc, char **argv)
{
    static const struct mode modes[] = {{"everything", everything},
                                        {"introspect", introspect},
                                        {"threads", threads},
                                        {"end", end},
                                        {"hang", hang},
                                        {"nest", nest},
                                        {"starve", starve},
                                        {"extension", extension},
                                        {0}};

    (void)argc;
    set_up();
    return run_mode(modes, argv);
}
