/*
 * libcuda.so.1, and in the same file the runtime's calls. There are two GPUs, which CUDA counts in
 * the opposite order to NVML. Work takes the time that it asks for, one piece after another in each
 * stream. With STANDIN_MIG, CUDA's two devices are instances of NVML's first GPU.
 */
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "tracing.h"

enum {
    DEVICE_COUNT = 2,
    MAX_STREAMS = 64,
    MAX_KERNELS = 32,
    MAX_ALLOCATIONS = 1024,
    COPY_NS = 20000
};

struct work {
    union activity record;
    int64_t duration_ns;
    /*
     * Only a conditional node uses these fields. No kernel really runs, so `turns` keeps the
     * condition's default value.
     */
    struct CUgraph_st *body;
    unsigned turns;
};

struct CUgraph_st {
    struct work *nodes;
    size_t count, capacity;
    uint32_t id;
    struct CUgraph_st *bodies[1]; /* of the node that holds it */
};

struct CUstream_st {
    uint32_t id, device;
    int64_t busy_until_ns;
    struct CUgraph_st *capture;
};

struct CUevent_st {
    int64_t time_ns;
    struct CUgraph_st *capture;
};

const struct tracer *standin_tracer;
_Atomic int standin_captures;
_Atomic bool standin_skips_empty_polls;
_Atomic int64_t standin_collective_ends_ns[DEVICE_COUNT];

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct CUstream_st streams[MAX_STREAMS] = {{7, 0}, {8, 1}};
static size_t stream_count = DEVICE_COUNT;
static struct {
    const void *function;
    const char *name;
} kernels[MAX_KERNELS];
static _Atomic uint32_t last_correlation;
static _Thread_local uint32_t current_device;

static void add(const union activity *record, int64_t start_ns, int64_t end_ns)
{
    if (standin_tracer)
        standin_tracer->add(record, start_ns, end_ns);
}

void standin_describe_devices(void)
{
    bool is_mig = getenv("STANDIN_MIG");

    for (uint32_t device = 0; device < DEVICE_COUNT; device++) {
        union activity facts = {
            .device = {CUPTI_ACTIVITY_KIND_DEVICE, .id = device, .name = "Stand-in GPU",
                       .isCudaVisible = 1, .computeCapabilityMajor = 9, .numMultiprocessors = 100,
                       .maxWarpsPerMultiprocessor = 64, .maxBlocksPerMultiprocessor = 32,
                       .maxRegistersPerMultiprocessor = 65536,
                       .maxSharedMemoryPerMultiprocessor = 233472}};

        memset(&facts.device.uuid,
               is_mig ? MIG_UUID_BYTE + (int)device : UUID_BYTE + DEVICE_COUNT - 1 - (int)device,
               sizeof facts.device.uuid);
        if (is_mig) {
            facts.device.isMigEnabled = 1;
            facts.device.numMultiprocessors = 16 * (device + 1);
        }
        /* CUPTI's header leaves open whether `uuid` is the instance's or its GPU's. */
        if (is_mig && getenv("STANDIN_MIG_PARENT_UUID")) {
            facts.device.migUuid = facts.device.uuid;
            memset(&facts.device.uuid, UUID_BYTE, sizeof facts.device.uuid);
        }
        add(&facts, 0, 0);
        add(&(union activity){.context = {CUPTI_ACTIVITY_KIND_CONTEXT, device + 1, device}}, 0, 0);
    }
}

static void start_once(void)
{
    const char *path = getenv("CUDA_INJECTION64_PATH"),
               *first = getenv("STANDIN_FIRST_CORRELATION");
    void *library = path ? dlopen(path, RTLD_NOW) : NULL;
    int (*initialize)(void) = NULL;

    *(void **)&initialize = library ? dlsym(library, "InitializeInjection") : NULL;
    if (initialize && initialize() != 1)
        abort();
    last_correlation = first ? (uint32_t)strtoul(first, NULL, 10) : 0;
    standin_describe_devices();
}

static struct traced_call enter(CUpti_CallbackDomain domain, uint32_t id, const char *symbol)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    /* The call that starts CUDA begins before any tool is there. */
    bool is_traced = standin_tracer;

    pthread_once(&once, start_once);

    struct traced_call call = {is_traced ? domain : CUPTI_CB_DOMAIN_INVALID, id, ++last_correlation,
                               .context = STANDIN_CONTEXT(current_device), .symbol = symbol};

    if (is_traced)
        standin_tracer->enter(&call, false);
    return call;
}

static cudaError_t leave(struct traced_call *call)
{
    if (standin_tracer && call->domain)
        standin_tracer->leave(call);
    return cudaSuccess;
}

#define RUNTIME(name)                                                                              \
    struct traced_call call =                                                                      \
        enter(CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_##name, NULL)

/* When the runtime calls the driver, that call gets callbacks but no activity record. */
static struct traced_call enter_driver(const struct traced_call *outer, uint32_t id,
                                       const char *symbol)
{
    struct traced_call call = {CUPTI_CB_DOMAIN_DRIVER_API, id, outer->correlation,
                               .context = outer->context, .symbol = symbol};

    if (standin_tracer)
        standin_tracer->enter(&call, true);
    return call;
}

static void call_driver(const struct traced_call *outer, uint32_t id, int64_t until_ns)
{
    struct traced_call call = enter_driver(outer, id, NULL);

    standin_sleep_until(until_ns);
    leave(&call);
}

static struct CUstream_st *stream_of(cudaStream_t stream)
{
    return stream ? stream : &streams[current_device];
}

static struct CUgraph_st *new_graph(void)
{
    static _Atomic uint32_t last_id;
    struct CUgraph_st *graph = calloc(1, sizeof *graph);

    graph->id = ++last_id;
    return graph;
}

static void add_node(struct CUgraph_st *graph, struct work work)
{
    if (graph->count == graph->capacity) {
        graph->capacity = 2 * graph->capacity + 1;

        struct work *larger = realloc(graph->nodes, graph->capacity * sizeof work);

        if (!larger)
            abort();
        graph->nodes = larger;
    }
    graph->nodes[graph->count++] = work;
}

#define PLACE(record)                                                                              \
    ((record).deviceId = stream->device, (record).contextId = stream->device + 1,                  \
     (record).streamId = stream->id, (record).correlationId = call->correlation,                   \
     (record).graphNodeId = node)

static void enqueue(const struct traced_call *call, struct CUstream_st *stream, struct work work,
                    uint64_t node)
{
    if (stream->capture) {
        add_node(stream->capture, work);
        return;
    }
    if (work.record.any.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
        PLACE(work.record.kernel);
    else if (work.record.any.kind == CUPTI_ACTIVITY_KIND_MEMCPY)
        PLACE(work.record.copy);
    else if (work.record.any.kind == CUPTI_ACTIVITY_KIND_MEMCPY2)
        PLACE(work.record.peer_copy);
    else
        PLACE(work.record.set);
    if (work.record.any.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && standin_tracer &&
        standin_tracer->run_kernel)
        standin_tracer->run_kernel(call->context, &work.record.kernel, work.duration_ns);
    pthread_mutex_lock(&mutex);

    int64_t now_ns = standin_now_ns() + 2000;
    int64_t start_ns = stream->busy_until_ns > now_ns ? stream->busy_until_ns : now_ns;

    stream->busy_until_ns = start_ns + work.duration_ns;
    if (work.record.any.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL &&
        strstr(work.record.kernel.name, "nccl"))
        standin_collective_ends_ns[stream->device] = stream->busy_until_ns;
    pthread_mutex_unlock(&mutex);
    add(&work.record, start_ns, start_ns + work.duration_ns);
}

/* Returns when the stream becomes idle, or the whole device if `stream` is NULL. */
static int64_t idle_at(const struct CUstream_st *stream)
{
    int64_t latest_ns = 0;

    pthread_mutex_lock(&mutex);
    for (size_t i = 0; i < stream_count; i++) {
        if ((stream ? stream == &streams[i] : streams[i].device == current_device) &&
            streams[i].busy_until_ns > latest_ns)
            latest_ns = streams[i].busy_until_ns;
    }
    pthread_mutex_unlock(&mutex);
    return latest_ns;
}

static cudaError_t synchronize(struct traced_call *call, CUpti_ActivitySynchronizationType type,
                               const struct CUstream_st *stream, int64_t until_ns)
{
    int64_t start_ns = standin_now_ns();

    call_driver(call, CUPTI_DRIVER_TRACE_CBID_cuCtxSynchronize, until_ns);
    add(
        &(union activity){
            .sync = {CUPTI_ACTIVITY_KIND_SYNCHRONIZATION, type, .correlationId = call->correlation,
                     .contextId = (stream ? stream->device : current_device) + 1,
                     .streamId = stream ? stream->id : CUPTI_SYNCHRONIZATION_INVALID_VALUE}},
        start_ns, standin_now_ns());
    return leave(call);
}

void standin_name_kernel(const void *function, const char *name)
{
    size_t free_place = 0;

    while (kernels[free_place].function)
        free_place++;
    kernels[free_place].function = function;
    kernels[free_place].name = name;
}

static const char *name_of(const void *function)
{
    size_t place = 0;

    while (kernels[place].function != function)
        place++;
    return kernels[place].name;
}

static cudaError_t launch(struct traced_call *call, dim3 grid, dim3 block, void **arguments,
                          size_t shared_bytes, cudaStream_t stream)
{
    struct work work = {
        {.kernel = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, .registersPerThread = 32,
                    .gridX = (int)grid.x, .gridY = (int)grid.y, .gridZ = (int)grid.z,
                    .blockX = (int)block.x, .blockY = (int)block.y, .blockZ = (int)block.z,
                    .staticSharedMemory = 16, .dynamicSharedMemory = (int)shared_bytes,
                    .name = call->symbol}},
        *(int64_t *)arguments[0] + 1000};

    call->stream = stream;
    enqueue(call, stream_of(stream), work, 0);
    return leave(call);
}

cudaError_t cudaLaunchKernel(const void *function, dim3 grid, dim3 block, void **arguments,
                             size_t shared_bytes, cudaStream_t stream)
{
    RUNTIME(cudaLaunchKernel_v7000);

    struct traced_call inner =
        enter_driver(&call, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, name_of(function));

    launch(&inner, grid, block, arguments, shared_bytes, stream);
    return leave(&call);
}

CUresult cuLaunchKernel(CUfunction function, unsigned x, unsigned y, unsigned z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream,
                        void **arguments, void **extra)
{
    struct traced_call call = enter(CUPTI_CB_DOMAIN_DRIVER_API,
                                    CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, name_of(function));

    (void)extra;
    return (CUresult)launch(&call, (dim3){x, y, z}, (dim3){block_x, block_y, block_z}, arguments,
                            shared_bytes, stream);
}

cudaError_t cudaGetDeviceCount(int *count)
{
    RUNTIME(cudaGetDeviceCount_v3020);
    *count = DEVICE_COUNT;
    return leave(&call);
}

cudaError_t cudaGetDevice(int *device)
{
    RUNTIME(cudaGetDevice_v3020);
    *device = (int)current_device;
    return leave(&call);
}

cudaError_t cudaSetDevice(int device)
{
    RUNTIME(cudaSetDevice_v3020);
    current_device = (uint32_t)device;
    return leave(&call);
}

/* Nothing is ever stored or copied. */
static struct allocation {
    size_t bytes;
    CUpti_ActivityMemoryKind kind;
} allocations[MAX_ALLOCATIONS];
static _Atomic size_t allocation_count;

static cudaError_t note_memory(struct traced_call *call, const struct allocation *block,
                               bool is_release)
{
    if (block)
        add(&(union activity){.memory = {CUPTI_ACTIVITY_KIND_MEMORY2,
                                         is_release
                                             ? CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE
                                             : CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION,
                                         block->kind, call->correlation, (uintptr_t)block,
                                         block->bytes, .deviceId = current_device}},
            standin_now_ns(), 0);
    return leave(call);
}

static struct allocation *allocate(void **address, size_t bytes, CUpti_ActivityMemoryKind kind)
{
    size_t place = allocation_count++;

    if (place >= MAX_ALLOCATIONS)
        abort();
    allocations[place] = (struct allocation){bytes, kind};
    return *address = &allocations[place];
}

static uint8_t memory_kind_of(const void *address)
{
    size_t place = ((uintptr_t)address - (uintptr_t)allocations) / sizeof *allocations;

    return (uint8_t)(place < allocation_count ? allocations[place].kind
                                              : CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE);
}

cudaError_t cudaMalloc(void **address, size_t bytes)
{
    RUNTIME(cudaMalloc_v3020);
    return note_memory(&call, allocate(address, bytes, CUPTI_ACTIVITY_MEMORY_KIND_DEVICE), false);
}

cudaError_t cudaHostAlloc(void **address, size_t bytes, unsigned flags)
{
    RUNTIME(cudaHostAlloc_v3020);
    (void)flags;
    return note_memory(&call, allocate(address, bytes, CUPTI_ACTIVITY_MEMORY_KIND_PINNED), false);
}

/* It takes a nanosecond for each byte. */
cudaError_t cudaMallocManaged(void **address, size_t bytes, unsigned flags)
{
    RUNTIME(cudaMallocManaged_v6000);
    (void)flags;
    call_driver(&call, CUPTI_DRIVER_TRACE_CBID_cuMemAlloc_v2, standin_now_ns() + (int64_t)bytes);
    return note_memory(&call, allocate(address, bytes, CUPTI_ACTIVITY_MEMORY_KIND_MANAGED), false);
}

cudaError_t cudaFree(void *address)
{
    RUNTIME(cudaFree_v3020);
    return note_memory(&call, address, true);
}

/* Allocations don't reduce the reported free memory. */
cudaError_t cudaMemGetInfo(size_t *free_bytes, size_t *total_bytes)
{
    RUNTIME(cudaMemGetInfo_v3020);
    *free_bytes = *total_bytes = (size_t)1 << 30;
    return leave(&call);
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind,
                            cudaStream_t stream)
{
    static const uint8_t kinds[] = {
        CUPTI_ACTIVITY_MEMCPY_KIND_HTOH, CUPTI_ACTIVITY_MEMCPY_KIND_HTOD,
        CUPTI_ACTIVITY_MEMCPY_KIND_DTOH, CUPTI_ACTIVITY_MEMCPY_KIND_DTOD};

    RUNTIME(cudaMemcpyAsync_v3020);
    enqueue(&call, stream_of(stream),
            (struct work){{.copy = {CUPTI_ACTIVITY_KIND_MEMCPY, kinds[kind], memory_kind_of(from),
                                    memory_kind_of(to), .bytes = bytes}},
                          COPY_NS},
            0);
    return leave(&call);
}

cudaError_t cudaMemcpyPeerAsync(void *to, int to_device, const void *from, int from_device,
                                size_t bytes, cudaStream_t stream)
{
    struct work work = {
        {.peer_copy = {CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_MEMCPY_KIND_PTOP, .bytes = bytes,
                       .srcDeviceId = (uint32_t)from_device, .dstDeviceId = (uint32_t)to_device}},
        COPY_NS};

    RUNTIME(cudaMemcpyPeerAsync_v4000);
    (void)to, (void)from;
    enqueue(&call, stream_of(stream), work, 0);
    return leave(&call);
}

cudaError_t cudaMemsetAsync(void *address, int value, size_t bytes, cudaStream_t stream)
{
    RUNTIME(cudaMemsetAsync_v3020);
    (void)address;
    enqueue(&call, stream_of(stream),
            (struct work){{.set = {CUPTI_ACTIVITY_KIND_MEMSET, (uint32_t)value, bytes}}, COPY_NS},
            0);
    return leave(&call);
}

cudaError_t cudaStreamCreate(cudaStream_t *stream)
{
    RUNTIME(cudaStreamCreate_v3020);
    pthread_mutex_lock(&mutex);
    *stream = &streams[stream_count];
    **stream = (struct CUstream_st){(uint32_t)(11 + stream_count++), current_device};
    pthread_mutex_unlock(&mutex);
    return leave(&call);
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    RUNTIME(cudaStreamSynchronize_v3020);
    return synchronize(&call, CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_SYNCHRONIZE,
                       stream_of(stream), idle_at(stream_of(stream)));
}

cudaError_t cudaDeviceSynchronize(void)
{
    RUNTIME(cudaDeviceSynchronize_v3020);
    return synchronize(&call, CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_CONTEXT_SYNCHRONIZE, NULL,
                       idle_at(NULL));
}

/* These three are for a tool's callbacks, whose calls are not traced. */
CUresult cuEventCreate(CUevent *event, unsigned flags)
{
    (void)flags;
    *event = calloc(1, sizeof **event);
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    if (standin_captures > 0)
        abort();
    event->time_ns = idle_at(stream_of(stream));
    return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event)
{
    return event->time_ns <= standin_now_ns() ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

cudaError_t cudaEventCreate(cudaEvent_t *event)
{
    RUNTIME(cudaEventCreate_v3020);
    *event = calloc(1, sizeof **event);
    return leave(&call);
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
    RUNTIME(cudaEventRecord_v3020);
    event->capture = stream_of(stream)->capture;
    event->time_ns = idle_at(stream_of(stream));
    event->time_ns = event->time_ns > standin_now_ns() ? event->time_ns : standin_now_ns();
    add(&(union activity){.any = {CUPTI_ACTIVITY_KIND_CUDA_EVENT}}, 0, 0);
    return leave(&call);
}

cudaError_t cudaEventSynchronize(cudaEvent_t event)
{
    RUNTIME(cudaEventSynchronize_v3020);
    return synchronize(&call, CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_EVENT_SYNCHRONIZE, NULL,
                       event->time_ns);
}

/* CUPTI records it as a wait. */
cudaError_t cudaEventQuery(cudaEvent_t event)
{
    RUNTIME(cudaEventQuery_v3020);

    bool is_done = event->time_ns <= standin_now_ns();

    if (is_done || !standin_skips_empty_polls)
        add(&(union activity){.sync = {CUPTI_ACTIVITY_KIND_SYNCHRONIZATION,
                                       CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_EVENT_SYNCHRONIZE,
                                       .correlationId = call.correlation}},
            standin_now_ns(), standin_now_ns() + 1);
    leave(&call);
    return is_done ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end)
{
    RUNTIME(cudaEventElapsedTime_v3020);
    *milliseconds = (float)(end->time_ns - start->time_ns) / 1e6f;
    return leave(&call);
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags)
{
    struct CUstream_st *waiting = stream_of(stream);

    RUNTIME(cudaStreamWaitEvent_v3020);
    (void)flags;
    pthread_mutex_lock(&mutex);
    if (event->capture)
        waiting->capture = event->capture;
    waiting->busy_until_ns =
        waiting->busy_until_ns > event->time_ns ? waiting->busy_until_ns : event->time_ns;
    pthread_mutex_unlock(&mutex);
    return synchronize(&call, CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_WAIT_EVENT, waiting, 0);
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode)
{
    RUNTIME(cudaStreamBeginCapture_v10000);
    (void)mode;
    call_driver(&call, CUPTI_DRIVER_TRACE_CBID_cuStreamBeginCapture_v2, 0);
    standin_captures++;
    stream->capture = new_graph();
    return leave(&call);
}

#if CUDART_VERSION >= 12040
cudaError_t cudaGraphCreate(cudaGraph_t *graph, unsigned flags)
{
    RUNTIME(cudaGraphCreate_v10000);
    (void)flags;
    *graph = new_graph();
    return leave(&call);
}

cudaError_t cudaGraphConditionalHandleCreate(cudaGraphConditionalHandle *handle, cudaGraph_t graph,
                                             unsigned value, unsigned flags)
{
    RUNTIME(cudaGraphConditionalHandleCreate_v12030);
    (void)graph;
    *handle = flags == cudaGraphCondAssignDefault ? value : 0;
    return leave(&call);
}

/* Supports only conditional nodes. Nodes run in the order in which they were added. */
cudaError_t cudaGraphAddNode(cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *after,
#if CUDART_VERSION >= 13000
                             const cudaGraphEdgeData *edges __attribute__((unused)),
#endif
                             size_t count, struct cudaGraphNodeParams *parameters)
{
    struct cudaConditionalNodeParams *conditional = &parameters->conditional;
    struct work work = {.body = new_graph(), .turns = (unsigned)conditional->handle};

    RUNTIME(cudaGraphAddNode_v12020);
    if (parameters->type != cudaGraphNodeTypeConditional || conditional->size != 1 ||
        (count > 0 && !after[0]))
        abort();
    if (conditional->type == cudaGraphCondTypeIf)
        work.turns = work.turns != 0;
    work.body->bodies[0] = work.body;
    conditional->phGraph_out = work.body->bodies;
    *node = (void *)work.body;
    add_node(graph, work);
    return leave(&call);
}

cudaError_t cudaStreamBeginCaptureToGraph(cudaStream_t stream, cudaGraph_t graph,
                                          const cudaGraphNode_t *after,
                                          const cudaGraphEdgeData *edges, size_t count,
                                          enum cudaStreamCaptureMode mode)
{
    RUNTIME(cudaStreamBeginCaptureToGraph_v12030);
    (void)after, (void)edges, (void)count, (void)mode;
    call_driver(&call, CUPTI_DRIVER_TRACE_CBID_cuStreamBeginCaptureToGraph, 0);
    standin_captures++;
    stream->capture = graph;
    return leave(&call);
}
#endif

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph)
{
    RUNTIME(cudaStreamEndCapture_v10000);
    *graph = stream->capture;
    pthread_mutex_lock(&mutex);
    for (size_t i = 0; i < stream_count; i++) {
        if (streams[i].capture == *graph)
            streams[i].capture = NULL;
    }
    pthread_mutex_unlock(&mutex);
    standin_captures--;
    call_driver(&call, CUPTI_DRIVER_TRACE_CBID_cuStreamEndCapture, 0);
    return leave(&call);
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *runnable, cudaGraph_t graph,
                                 unsigned long long flags)
{
    RUNTIME(cudaGraphInstantiate_v12000);
    (void)flags;
    call_driver(&call, CUPTI_DRIVER_TRACE_CBID_cuGraphInstantiateWithFlags, 0);
    *runnable = (void *)graph;
    return leave(&call);
}

static void enqueue_graph(const struct traced_call *call, struct CUstream_st *stream,
                          const struct CUgraph_st *graph)
{
    for (size_t i = 0; i < graph->count; i++) {
        const struct work *node = &graph->nodes[i];

        if (!node->body)
            enqueue(call, stream, *node, ((uint64_t)graph->id << 32) + i);
        for (unsigned turn = 0; node->body && turn < node->turns; turn++)
            enqueue_graph(call, stream, node->body);
    }
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t runnable, cudaStream_t stream)
{
    RUNTIME(cudaGraphLaunch_v10000);

    struct traced_call inner = enter_driver(&call, CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch, NULL);

    inner.stream = stream;
    enqueue_graph(&call, stream_of(stream), (void *)runnable);
    leave(&inner);
    return leave(&call);
}

cudaError_t cudaProfilerStart(void)
{
    RUNTIME(cudaProfilerStart_v4000);
    call_driver(&call, CUPTI_DRIVER_TRACE_CBID_cuProfilerStart, 0);
    return leave(&call);
}

cudaError_t cudaProfilerStop(void)
{
    RUNTIME(cudaProfilerStop_v4000);
    call_driver(&call, CUPTI_DRIVER_TRACE_CBID_cuProfilerStop, 0);
    return leave(&call);
}

cudaError_t cudaDeviceReset(void)
{
    RUNTIME(cudaDeviceReset_v3020);
    if (standin_tracer)
        standin_tracer->destroy_context(call.context);
    return leave(&call);
}

cudaError_t cudaGetLastError(void)
{
    RUNTIME(cudaGetLastError_v3020);
    return leave(&call);
}
