/* A CUDA program for the stand-in driver, whose every call and kernel is known. */
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <sys/wait.h>

#include "../programs/modes.h"
#include "tracing.h"

#ifdef HAVE_NVTX
#include <nvtx3/nvToolsExt.h>
#else
#define nvtxRangePushA(name) (void)(name)
#define nvtxRangePop() (void)0
#endif

/* A kernel is known by the address of its name. */
static const char scale[] = "_Z5scaleIfEvPT_i", triton[] = "triton_fused", node[] = "node",
                  before[] = "before", inside[] = "inside", after[] = "after", stuck[] = "stuck",
                  collective[] = "_Z27ncclDevKernel_AllReduce_SumP8ncclWork",
                  nested[] = "_ZN6linalg6detail12multiply_addILi4EEEvPf";
static char long_name[20000];

static void launch(const char *kernel, int64_t duration_ns, cudaStream_t stream)
{
    int64_t asked_ns = duration_ns - 1000;

    cudaLaunchKernel(kernel, (dim3){64, 2, 1}, (dim3){128, 1, 3}, (void *[]){&asked_ns}, 512,
                     stream);
}

static void launch_and_wait(const char *kernel, long count)
{
    for (long i = 0; i < count; i++)
        launch(kernel, 1000, NULL);
    cudaDeviceSynchronize();
}

static void pause_ms(int64_t milliseconds)
{
    standin_sleep_until(standin_now_ns() + milliseconds * MS);
}

static void copy_every_way(cudaStream_t stream)
{
    void *memory, *more, *pinned;

    cudaMalloc(&memory, 1000);
    cudaMalloc(&more, 500);
    cudaHostAlloc(&pinned, 64, 0);
    cudaMemcpyAsync(memory, pinned, 10, cudaMemcpyHostToDevice, stream);
    cudaMemcpyAsync(pinned, memory, 20, cudaMemcpyDeviceToHost, stream);
    cudaMemcpyAsync(more, memory, 30, cudaMemcpyDeviceToDevice, stream);
    cudaMemcpyAsync(pinned, pinned, 40, cudaMemcpyHostToHost, stream);
    cudaMemcpyPeerAsync(more, 1, memory, 0, 50, stream);
    cudaMemsetAsync(memory, 0, 60, stream);
    cudaStreamSynchronize(stream);
    cudaFree(memory);
}

static void run_graph(cudaStream_t stream)
{
    cudaGraphExec_t runnable;
    cudaGraph_t graph;

    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    for (int i = 0; i < 3; i++)
        launch(node, 5000, stream);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&runnable, graph, 0);
    cudaGraphLaunch(runnable, stream);
    cudaGraphLaunch(runnable, stream);
}

static void everything(char **arguments)
{
    cudaStream_t first, second;
    cudaEvent_t event;
    int device;

    errno = EDOM;
    cudaSetDevice(0);
    REQUIRE(errno == EDOM && !dlerror());
    cudaStreamCreate(&first);
    cudaStreamCreate(&second);
    cudaEventCreate(&event);
    nvtxRangePushA("scaling");
    for (int i = 0; i < 100; i++) {
        cudaGetDevice(&device);
        launch(scale, 50000, i % 2 ? first : second);
    }
    nvtxRangePop();
    cudaEventRecord(event, first);
    cudaStreamWaitEvent(second, event, 0);
    cudaEventSynchronize(event);
    copy_every_way(first);
    run_graph(second);
    cudaDeviceSynchronize();
    cudaSetDevice(1);
    cuLaunchKernel((void *)triton, 1, 1, 1, 32, 1, 1, 0, NULL, (void *[]){&(int64_t){6000}}, NULL);
    launch(long_name, 1000, NULL);
    cudaDeviceSynchronize();
    if (arguments[0])
        pause_ms(atoi(arguments[0]));
    puts("done");
}

static void *launch_on_own_stream(void *count)
{
    cudaStream_t stream;

    cudaStreamCreate(&stream);
    for (long i = 0; i < *(long *)count; i++)
        launch(scale, 1000, stream);
    cudaStreamSynchronize(stream);
    return NULL;
}

/* The main thread forks meanwhile, and the children run their exit handlers. */
static void threads(char **arguments)
{
    long count = strtol(arguments[0], NULL, 10);
    pthread_t all[8];
    int status;

    cudaSetDevice(0);
    for (int i = 0; i < 8; i++)
        pthread_create(&all[i], NULL, launch_on_own_stream, &count);
    for (int i = 0; i < 10; i++) {
        if (fork() == 0)
            exit(7);
        REQUIRE(wait(&status) > 0 && WIFEXITED(status) && WEXITSTATUS(status) == 7);
    }
    for (int i = 0; i < 8; i++)
        pthread_join(all[i], NULL);
}

static void workers(char **arguments)
{
    (void)arguments;
    for (int device = 0; device < 2; device++) {
        if (fork() == 0) {
            cudaSetDevice(device);
            launch_and_wait(scale, 10 + device);
            exit(0);
        }
    }
    while (wait(NULL) > 0)
        continue;
}

static void *exit_from_thread(void *unused)
{
    exit(0);
    return unused;
}

static void end(char **arguments)
{
    const char *way = arguments[0];
    pthread_t thread;

    cudaSetDevice(0);
    launch_and_wait(before, 10);
    pause_ms(strtol(arguments[1], NULL, 10));
    launch_and_wait(after, arguments[2] ? 5 : 0);
    pause_ms(arguments[2] ? strtol(arguments[2], NULL, 10) : 0);
    if (strcmp(way, "reset") == 0)
        cudaDeviceReset();
    if (strcmp(way, "_exit") == 0 || strcmp(way, "reset") == 0)
        _exit(0);
    if (strcmp(way, "kill") == 0)
        raise(SIGKILL);
    if (strcmp(way, "abort") == 0)
        abort();
    if (strcmp(way, "exec") == 0)
        execlp("true", "true", NULL);
    if (strcmp(way, "thread") == 0 && pthread_create(&thread, NULL, exit_from_thread, NULL) == 0)
        pthread_join(thread, NULL);
}

/* Waits for a kernel of that many milliseconds, unless told to leave it. */
static void hang(char **arguments)
{
    cudaSetDevice(0);
    launch_and_wait(before, 10);
    pause_ms(500);
    launch(stuck, strtol(arguments[0], NULL, 10) * MS, NULL);
    puts("launched");
    if (!arguments[1])
        cudaDeviceSynchronize();
}

/* Keeps two kernels queued. The arguments are the total time and each kernel's time, in ms. */
static void steady(char **arguments)
{
    int64_t until_ns = standin_now_ns() + strtol(arguments[0], NULL, 10) * MS;
    cudaEvent_t events[2];

    cudaSetDevice(0);
    cudaEventCreate(&events[0]);
    cudaEventCreate(&events[1]);
    launch_and_wait(before, 1);
    pause_ms(300);
    for (int step = 0; standin_now_ns() < until_ns; step++) {
        launch(inside, strtol(arguments[1], NULL, 10) * MS, NULL);
        cudaEventRecord(events[step % 2], NULL);
        cudaEventSynchronize(events[(step + 1) % 2]);
    }
    if (arguments[2])
        raise(SIGKILL);
    cudaDeviceSynchronize();
}

static void poll_event(char **arguments)
{
    cudaEvent_t event;

    (void)arguments;
    cudaSetDevice(0);
    cudaEventCreate(&event);
    launch(inside, 20 * MS, NULL);
    cudaEventRecord(event, NULL);
    while (cudaEventQuery(event) != cudaSuccess)
        usleep(100);
    cudaEventSynchronize(event);
}

/* Allocates that many bytes, and keeps them for that many milliseconds. */
static void allocate(char **arguments)
{
    void *memory;

    cudaSetDevice(0);
    cudaMallocManaged(&memory, strtoul(arguments[0], NULL, 10), cudaMemAttachGlobal);
    pause_ms(strtol(arguments[1], NULL, 10));
}

/* Two spans of 0.4 s, 1 s apart. */
static void bursts(char **arguments)
{
    (void)arguments;
    for (int round = 0; round < 2; round++) {
        pause_ms(round * INT64_C(1000));
        nvtxRangePushA("burst");
        pause_ms(400);
        nvtxRangePop();
    }
}

/* The last kernel that is launched inside the range starts after the range has ended. */
static void capture(char **arguments)
{
    if (!arguments[0])
        launch_and_wait(before, 3);
    for (int round = 0; round < 2; round++) {
        cudaProfilerStart();
        nvtxRangePushA("window");
        launch(inside, 20 * MS, NULL);
        launch(inside, 1 * MS, NULL);
        nvtxRangePop();
        cudaProfilerStop();
        launch_and_wait(after, 3);
    }
}

static void iterations(char **arguments)
{
    (void)arguments;
    cudaSetDevice(0);
    pause_ms(300);
    for (int step = 0; step < 4; step++) {
        nvtxRangePushA("iteration");
        launch(scale, step < 2 ? 400 * MS : 5 * MS, NULL);
        cudaDeviceSynchronize();
        nvtxRangePop();
    }
    pause_ms(300);
}

/* Two ranks, each with a GPU, compute and then wait for each other. */
static void ranks(char **arguments)
{
    (void)arguments;
    for (int device = 0; device < 2; device++) {
        if (fork() == 0) {
            cudaSetDevice(device);
            for (int step = 0; step < 3; step++) {
                launch_and_wait(nested, 1);
                launch_and_wait(collective, 1);
            }
            exit(0);
        }
    }
    for (int status; wait(&status) > 0;)
        REQUIRE(status == 0);
    puts("done");
}

/* Kernels are launched beside a collective of that many milliseconds, and after it. */
static void overlap(char **arguments)
{
    cudaStream_t stream;

    cudaSetDevice(0);
    cudaStreamCreate(&stream);
    launch(collective, strtol(arguments[0], NULL, 10) * MS, stream);
    launch_and_wait(inside, 3);
    launch_and_wait(after, 2);
}

/* A context ends, and another takes its place. */
static void reset(char **arguments)
{
    (void)arguments;
    cudaSetDevice(0);
    launch_and_wait(before, 2);
    cudaDeviceReset();
    launch_and_wait(after, 3);
}

int main(int argc, char **argv)
{
    static const struct mode modes[] = {{"everything", everything},
                                        {"threads", threads},
                                        {"workers", workers},
                                        {"end", end},
                                        {"hang", hang},
                                        {"steady", steady},
                                        {"poll", poll_event},
                                        {"allocate", allocate},
                                        {"bursts", bursts},
                                        {"capture", capture},
                                        {"iterations", iterations},
                                        {"ranks", ranks},
                                        {"overlap", overlap},
                                        {"reset", reset},
                                        {0}};
    const char *const kernels[] = {scale, triton, node,       before, inside,
                                   after, stuck,  collective, nested, long_name};

    (void)argc;
    memset(long_name, 'k', sizeof long_name - 1);
    for (size_t i = 0; i < sizeof kernels / sizeof *kernels; i++)
        standin_name_kernel(kernels[i], kernels[i]);
    return run_mode(modes, argv);
}
