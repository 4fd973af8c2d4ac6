/*
 * A CUDA program for the stand-in driver, which takes its steps from its arguments. Each is a word,
 * or WORD=VALUE. The steps start, stop, collect and look-up are those of its own profiler, in
 * rival.c.
 */
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <pthread.h>
#ifndef _WIN32
#include <sys/wait.h>
#endif

#include "../programs/modes.h"
#include "rival.h"
#include "tracing.h"

#ifdef HAVE_NVTX
#include <nvtx3/nvToolsExt.h>
#else
#define nvtxRangePushA(name) (void)(name)
#define nvtxRangePop() (void)0
#endif

/* A kernel is known by the address of its name. */
static const char *const kernels[] = {"before", "inside", "after", "long", "node", "beside"};

static const char *profiler = "";
static cudaGraphExec_t runnable;
static cudaStream_t graph_stream;
static pthread_t thread;
static _Atomic bool is_thread_wanted;

#ifdef HAS_RIVAL
static void (*rival)(const char *, const char *) = rival_do;
#define IN_CUPTI(name) name
#else
static void (*rival)(const char *, const char *);
#define IN_CUPTI(name) (*(__typeof__(name) **)&(void *){find_in_cupti(#name)})

static void *find_in_cupti(const char *name)
{
    return dlsym(dlopen(getenv("KYMOPROF_CUPTI"), RTLD_LAZY), name);
}
#endif

static void launch(const char *name, int64_t duration_ns, cudaStream_t stream)
{
    size_t place = 0;

    while (strcmp(kernels[place], name) != 0)
        place++;
    duration_ns -= 1000;
    cudaLaunchKernel(kernels[place], (dim3){1, 1, 1}, (dim3){1, 1, 1}, (void *[]){&duration_ns}, 0,
                     stream);
}

static void pause_ms(int64_t milliseconds)
{
    standin_sleep_until(standin_now_ns() + milliseconds * MS);
}

/* Launches kernels and waits, with the extra calls that a framework would make. */
static void launch_and_wait(const char *name, long count)
{
    int device;

    nvtxRangePushA(name);
    for (long i = 0; i < count; i++) {
        cudaGetDevice(&device);
        launch(name, 50000, NULL);
    }
    cudaStreamSynchronize(NULL);
    nvtxRangePop();
}

static void poll_event(void)
{
    cudaEvent_t event;

    cudaEventCreate(&event);
    launch("long", 3600000 * MS, NULL);
    cudaEventRecord(event, NULL);
    for (int i = 0; i < 10; i++)
        cudaEventQuery(event);
}

static void make_graph(long nodes, bool is_conditional)
{
    struct traced_call call = {CUPTI_CB_DOMAIN_RUNTIME_API, STANDIN_CONDITION_CALL, 1};
    cudaGraph_t graph;

    cudaStreamCreate(&graph_stream);
    cudaStreamBeginCapture(graph_stream, cudaStreamCaptureModeGlobal);
    if (is_conditional && standin_tracer) {
        standin_tracer->enter(&call, true);
        standin_tracer->leave(&call);
    }
    for (long i = 0; i < nodes; i++)
        launch("node", 2000, graph_stream);
    cudaStreamEndCapture(graph_stream, &graph);
    cudaGraphInstantiate(&runnable, graph, 0);
}

/*
 * Waits for kymoprof's tracing. Only kymoprof enables memory records here, and it enables them
 * last.
 */
static void await_tracing(bool is_wanted)
{
    int64_t deadline_ns = standin_now_ns() + 60000 * MS;

    while (getenv("CUDA_INJECTION64_PATH") &&
           IN_CUPTI(standin_traces)(CUPTI_ACTIVITY_KIND_MEMORY2) != is_wanted) {
        REQUIRE(standin_now_ns() < deadline_ns);
        pause_ms(5);
    }
}

static void *launch_until_told(void *unused)
{
    cudaStream_t stream;

    cudaSetDevice(1);
    cudaStreamCreate(&stream);
    while (is_thread_wanted) {
        for (int i = 0; i < 10; i++)
            launch("beside", 2000, stream);
        cudaStreamSynchronize(stream);
    }
    return unused;
}

#ifndef _WIN32
static _Atomic bool is_short_of_memory;

void *__libc_malloc(size_t size);

/* Fails only large allocations, so that the stand-in's own small ones still succeed. */
void *malloc(size_t size)
{
    return is_short_of_memory && size >= 65536 ? NULL : __libc_malloc(size);
}

static bool take_posix_step(const char *word, const char *value)
{
    int status;

    if (strcmp(word, "load") == 0) {
        void *library = dlopen(value, RTLD_LAZY);

        REQUIRE(library && (*(void **)&rival = dlsym(library, "rival_do")));
    } else if (strcmp(word, "no-memory") == 0) {
        is_short_of_memory = true;
    } else if (strcmp(word, "fork") == 0) {
        if (fork() == 0)
            exit(0);
        REQUIRE(wait(&status) > 0 && status == 0);
    } else {
        return false;
    }
    return true;
}
#else
#define take_posix_step(word, value) false
#endif

static void take_step(const char *word, const char *value)
{
    long number = strtol(value, NULL, 10);

    if (strcmp(word, "device") == 0) {
        cudaSetDevice((int)number);
    } else if (strcmp(word, "before") == 0 || strcmp(word, "inside") == 0 ||
               strcmp(word, "after") == 0) {
        launch_and_wait(word, number);
    } else if (strcmp(word, "long") == 0) {
        launch(word, number * MS, NULL);
    } else if (strcmp(word, "wait") == 0) {
        cudaDeviceSynchronize();
    } else if (strcmp(word, "poll") == 0) {
        poll_event();
    } else if (strcmp(word, "graph") == 0 || strcmp(word, "conditional-graph") == 0) {
        make_graph(number, *word == 'c');
    } else if (strcmp(word, "replay") == 0) {
        cudaGraphLaunch(runnable, graph_stream);
        cudaStreamSynchronize(graph_stream);
    } else if (strcmp(word, "thread") == 0) {
        is_thread_wanted = number;
        REQUIRE((number ? pthread_create(&thread, NULL, launch_until_told, NULL)
                        : pthread_join(thread, NULL)) == 0);
    } else if (strcmp(word, "pause") == 0) {
        pause_ms(number);
    } else if (strcmp(word, "say") == 0) {
        puts(value);
    } else if (strcmp(word, "input") == 0) {
        getchar();
    } else if (strcmp(word, "set-clock") == 0) {
        IN_CUPTI(standin_set_clock)(number * MS);
    } else if (strcmp(word, "traced") == 0) {
        await_tracing(number);
    } else if (strcmp(word, "profiler") == 0) {
        profiler = value;
    } else if (!take_posix_step(word, value)) {
        REQUIRE(rival && strstr("start stop collect look-up", word));
        rival(word, profiler);
    }
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IONBF, 0);
    for (size_t i = 0; i < sizeof kernels / sizeof *kernels; i++)
        standin_name_kernel(kernels[i], kernels[i]);
    for (int i = 1; i < argc; i++) {
        char *equals = strchr(argv[i], '=');

        if (equals)
            *equals = '\0';
        take_step(argv[i], equals ? equals + 1 : "");
    }
    return 0;
}
