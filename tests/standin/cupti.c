/*
 * libcupti.so. It aborts on a call that the real one forbids. Built with STANDIN_12, it has one
 * buffer for all threads and can't mute calls.
 *
 * STANDIN_ROOM is how many records it keeps before it drops the rest. With STANDIN_REAL_CUPTI, that
 * library walks the buffers and names the calls, and records have the sizes that it expects.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stddef.h>
#include <sys/syscall.h>

#include "library.h"

#ifdef STANDIN_12
enum { VERSION = 18 };
#define PER_THREAD
#else
enum { VERSION = 130001 };
#define PER_THREAD _Thread_local
#endif

enum { MAX_KINDS = 64, MAX_CALLS = 1024, STATE_DOMAIN = 6 };

struct pending_record {
    struct pending_record *next;
    union activity *record;
    int64_t start_ns, end_ns;
};

struct buffer {
    struct buffer *next;
    uint8_t *bytes;
    size_t size, used;
    struct pending_record *records;
    bool is_full, is_returned;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER, delivery = PTHREAD_MUTEX_INITIALIZER;
int standin_subscriber;
void *standin_real_cupti;
static CUpti_CallbackFunc callback;
static CUpti_BuffersCallbackRequestFunc request_buffer;
static CUpti_BuffersCallbackCompleteFunc complete_buffer;
static CUpti_TimestampCallbackFunc timestamp;
static _Atomic bool kinds[MAX_KINDS], callbacks[STATE_DOMAIN + 1][MAX_CALLS],
    muted[STATE_DOMAIN][MAX_CALLS];
static bool has_system_tids, was_enabled;
static size_t sizes[MAX_KINDS], dropped, room = SIZE_MAX;
static int64_t clock_offset_ns;
static struct buffer *buffers;
static PER_THREAD struct buffer *current;
static _Thread_local bool is_in_buffer_callback;
static __typeof__(cuptiActivityGetNextRecord) *real_next_record;
static __typeof__(cuptiGetCallbackName) *real_name;

static size_t real_size_of(CUpti_ActivityKind kind)
{
    static union activity probe[4];
    CUpti_Activity *record = NULL;

    /* Wherever the second record begins, it finds a kind there. */
    for (size_t offset = 0; offset < sizeof probe; offset += 8)
        memcpy((char *)probe + offset, &kind, sizeof kind);
    real_next_record((uint8_t *)probe, sizeof probe, &record);
    FORBID(real_next_record((uint8_t *)probe, sizeof probe, &record) != CUPTI_SUCCESS);
    return (size_t)((char *)record - (char *)probe);
}

/* Its metrics come first, or it would find our empty library of that name. */
static void *load_real(const char *path)
{
    char metrics[4096];

    snprintf(metrics, sizeof metrics, "%.*s/libnvperf_host.so", (int)(strrchr(path, '/') - path),
             path);
    dlopen(metrics, RTLD_LAZY);
    dlerror();
    return dlopen(path, RTLD_LAZY | RTLD_DEEPBIND);
}

__attribute__((constructor)) static void load(void)
{
    const char *path = getenv("STANDIN_REAL_CUPTI"), *limit = getenv("STANDIN_ROOM");
    void *real = standin_real_cupti = path ? load_real(path) : NULL;

    FORBID(path && !real);
    *(void **)&real_next_record = real ? dlsym(real, "cuptiActivityGetNextRecord") : NULL;
    *(void **)&real_name = real ? dlsym(real, "cuptiGetCallbackName") : NULL;
    room = limit ? strtoul(limit, NULL, 10) : room;
    clock_offset_ns = standin_clock_ns(CLOCK_REALTIME) - standin_now_ns();
}

static struct buffer *new_buffer(void)
{
    struct buffer *buffer = calloc(1, sizeof *buffer);
    size_t max_count = 0;

    is_in_buffer_callback = true;
    request_buffer(&buffer->bytes, &buffer->size, &max_count);
    is_in_buffer_callback = false;
    FORBID(!buffer->bytes || buffer->size < 4096 || (uintptr_t)buffer->bytes % 8 != 0);
    FORBID(max_count != 0); /* the real one takes it, and then faults the GPU in a graph's launch */
    buffer->next = buffers;
    return buffers = buffer;
}

static struct pending_record *append(const union activity *record, int64_t start_ns, int64_t end_ns)
{
    struct pending_record *added = NULL;
    size_t size = sizes[record->any.kind];

    if (!kinds[record->any.kind])
        return NULL;
    pthread_mutex_lock(&mutex);
    if (room == 0) {
        dropped++;
    } else {
        room--;
        if (current && current->used + size > current->size)
            current->is_full = true;
        if (!current || current->is_full || current->is_returned)
            current = new_buffer();
        added = malloc(sizeof *added);
        *added = (struct pending_record){current->records,
                                         memcpy(current->bytes + current->used, record, size),
                                         start_ns, end_ns};
        current->records = added;
        current->used += size;
    }
    pthread_mutex_unlock(&mutex);
    return added;
}

static void add(const union activity *record, int64_t start_ns, int64_t end_ns)
{
    append(record, start_ns, end_ns);
}

static void call_back(struct traced_call *call, CUpti_ApiCallbackSite site)
{
    cuLaunchKernel_params kernel = {.hStream = call->stream};
    cuGraphLaunch_params graph = {.hStream = call->stream};
    CUpti_CallbackData data = {site,
                               .functionName = "",
                               .functionParams = call->id == CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch
                                                     ? (void *)&graph
                                                     : &kernel,
                               .correlationData = &call->correlation_data,
                               .correlationId = call->correlation,
                               .context = call->context,
                               .symbolName = call->symbol,
                               .functionReturnValue = &(CUresult){CUDA_SUCCESS}};

    if (callback && callbacks[call->domain][call->id])
        callback(NULL, call->domain, call->id, &data);
}

static void enter(struct traced_call *call, int is_nested)
{
    union activity record = {
        .call = {call->domain == CUPTI_CB_DOMAIN_DRIVER_API ? CUPTI_ACTIVITY_KIND_DRIVER
                                                            : CUPTI_ACTIVITY_KIND_RUNTIME,
                 call->id, .processId = (uint32_t)getpid(), .correlationId = call->correlation,
                 .threadId =
                     has_system_tids ? (uint32_t)syscall(SYS_gettid) : (uint32_t)pthread_self()}};

    call_back(call, CUPTI_API_ENTER);
    if (!is_nested && !muted[call->domain][call->id])
        call->record = append(&record, standin_now_ns(), INT64_MAX);
}

static void leave(struct traced_call *call)
{
    pthread_mutex_lock(&mutex);
    if (call->record)
        call->record->end_ns = standin_now_ns();
    pthread_mutex_unlock(&mutex);
    call_back(call, CUPTI_API_EXIT);
}

static void destroy_context(CUcontext context)
{
    if (callback &&
        callbacks[CUPTI_CB_DOMAIN_RESOURCE][CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING])
        callback(NULL, CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING,
                 &(CUpti_ResourceData){context});
    FORBID(standin_is_profiling && standin_is_profiling(context));
}

#define STAMP(record) ((record).start = start, (record).end = end)

/* Unfinished work has neither time, and an unfinished call no end. */
static void stamp(const struct pending_record *pending, int64_t now_ns)
{
    union activity *record = pending->record;
    CUpti_ActivityKind kind = record->any.kind;
    bool is_call = kind == CUPTI_ACTIVITY_KIND_RUNTIME || kind == CUPTI_ACTIVITY_KIND_DRIVER;
    bool is_finished = pending->end_ns <= now_ns;
    uint64_t start = is_finished || is_call ? (uint64_t)(pending->start_ns + clock_offset_ns) : 0;
    uint64_t end = is_finished ? (uint64_t)(pending->end_ns + clock_offset_ns) : 0;

    if (is_call)
        STAMP(record->call);
    else if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
        STAMP(record->kernel);
    else if (kind == CUPTI_ACTIVITY_KIND_MEMCPY || kind == CUPTI_ACTIVITY_KIND_MEMCPY2 ||
             kind == CUPTI_ACTIVITY_KIND_MEMSET)
        STAMP(record->copy);
    else if (kind == CUPTI_ACTIVITY_KIND_SYNCHRONIZATION)
        STAMP(record->sync);
    else if (kind == CUPTI_ACTIVITY_KIND_MEMORY2)
        record->memory.timestamp = start;
}

/* The oldest that may go. Its struct stays, as threads still point at it. */
static struct buffer *take_buffer(bool only_full, bool is_forced, int64_t now_ns)
{
    struct buffer **chosen = NULL;

    pthread_mutex_lock(&mutex);
    for (struct buffer **link = &buffers; *link; link = &(*link)->next) {
        const struct pending_record *record = (*link)->records;

        if (only_full && !(*link)->is_full)
            continue;
        while (record && record->end_ns <= now_ns)
            record = record->next;
        chosen = !record || is_forced ? link : chosen;
    }

    struct buffer *buffer = chosen ? *chosen : NULL;

    if (buffer) {
        *chosen = buffer->next;
        buffer->is_returned = true;
        for (struct pending_record *record = buffer->records, *next; record; record = next) {
            next = record->next;
            stamp(record, now_ns);
            if (record->end_ns != INT64_MAX)
                free(record);
        }
    }
    pthread_mutex_unlock(&mutex);
    return buffer;
}

static void deliver(bool only_full, bool is_forced)
{
    int64_t now_ns = standin_now_ns();

    pthread_mutex_lock(&delivery);
    for (struct buffer *buffer; (buffer = take_buffer(only_full, is_forced, now_ns));) {
        is_in_buffer_callback = true;
        complete_buffer(NULL, 0, buffer->bytes, buffer->size, buffer->used);
        is_in_buffer_callback = false;
    }
    pthread_mutex_unlock(&delivery);
}

static void *deliver_full_buffers(void *unused)
{
    for (;;) {
        standin_sleep_until(standin_now_ns() + 2 * MS);
        deliver(true, false);
    }
    return unused;
}

CUptiResult cuptiGetVersion(uint32_t *version)
{
    const char *chosen = getenv("STANDIN_VERSION");

    *version = chosen ? (uint32_t)strtoul(chosen, NULL, 10) : VERSION;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **text)
{
    *text = result ? "CUPTI_ERROR_OF_THE_STANDIN" : "CUPTI_SUCCESS";
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char **name)
{
#define R(name) [CUPTI_RUNTIME_TRACE_CBID_##name] = #name
#define D(name) [CUPTI_DRIVER_TRACE_CBID_##name] = #name
    /* clang-format off */
    static const char *const runtime[MAX_CALLS] = {
        R(cudaLaunchKernel_v7000), R(cudaGetDeviceCount_v3020), R(cudaGetDevice_v3020),
        R(cudaSetDevice_v3020), R(cudaMalloc_v3020), R(cudaHostAlloc_v3020), R(cudaFree_v3020),
        R(cudaMemcpyAsync_v3020), R(cudaMemcpyPeerAsync_v4000), R(cudaMemsetAsync_v3020),
        R(cudaStreamCreate_v3020), R(cudaStreamSynchronize_v3020), R(cudaDeviceSynchronize_v3020),
        R(cudaEventCreate_v3020), R(cudaEventRecord_v3020), R(cudaEventSynchronize_v3020),
        R(cudaEventElapsedTime_v3020), R(cudaStreamWaitEvent_v3020), R(cudaGetLastError_v3020),
        R(cudaStreamBeginCapture_v10000), R(cudaStreamEndCapture_v10000),
        R(cudaGraphInstantiate_v12000), R(cudaGraphLaunch_v10000), R(cudaProfilerStart_v4000),
        R(cudaProfilerStop_v4000), R(cudaDeviceReset_v3020), R(cudaEventQuery_v3020),
        R(cudaMallocManaged_v6000)};
    static const char *const driver[MAX_CALLS] = {
        D(cuLaunchKernel), D(cuCtxSynchronize), D(cuProfilerStart), D(cuProfilerStop),
        D(cuMemAlloc_v2), D(cuStreamBeginCapture_v2), D(cuStreamEndCapture), D(cuGraphLaunch)};
    /* clang-format on */

    if (real_name)
        return real_name(domain, id, name);
    *name = id >= MAX_CALLS                        ? NULL
            : domain == CUPTI_CB_DOMAIN_DRIVER_API ? driver[id]
                                                   : runtime[id];
    return *name ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc function,
                           void *context)
{
    static const struct tracer tracer = {add, enter, leave, standin_run_kernel, destroy_context};

    ENTER();
    if (callback)
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    (void)context;
    standin_subscriber = getpid();
    callback = function;
    *subscriber = (void *)&callback;
    standin_tracer = &tracer;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle subscriber)
{
    ENTER();
    FORBID(subscriber != (void *)&callback);
    callback = NULL;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enables, CUpti_SubscriberHandle subscriber,
                                CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
    ENTER();
    FORBID(subscriber != (void *)&callback);
    callbacks[domain][id] = enables;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType type)
{
    ENTER();
    FORBID(was_enabled);
    has_system_tids = type == CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc function)
{
    ENTER();
    FORBID(timestamp || was_enabled);
    timestamp = function;
    /* The least of several, as any one may be interrupted. */
    clock_offset_ns = INT64_MAX;
    for (int i = 0; i < 20; i++) {
        int64_t before_ns = standin_now_ns(), offset_ns = (int64_t)timestamp() - before_ns;

        clock_offset_ns = offset_ns < clock_offset_ns ? offset_ns : clock_offset_ns;
    }
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete)
{
    pthread_t worker;

    ENTER();
    pthread_mutex_lock(&delivery);
    if (!request_buffer)
        pthread_create(&worker, NULL, deliver_full_buffers, NULL);
    request_buffer = request;
    complete_buffer = complete;
    pthread_mutex_unlock(&delivery);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind)
{
    char name[64];

    ENTER();
    FORBID(!request_buffer || kind == CUPTI_ACTIVITY_KIND_KERNEL);
    snprintf(name, sizeof name, "kind%d", kind);
    if ((refusal = (CUptiResult)standin_enter(name)))
        return refusal;
    sizes[kind] = real_next_record ? real_size_of(kind)
                  : kind == CUPTI_ACTIVITY_KIND_RUNTIME || kind == CUPTI_ACTIVITY_KIND_DRIVER
                      ? sizeof(CUpti_ActivityAPI)
                      : sizeof(union activity);
    kinds[kind] = was_enabled = true;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind)
{
    ENTER();
    kinds[kind] = false;
    return CUPTI_SUCCESS;
}

#ifndef STANDIN_12
CUptiResult cuptiActivityEnableRuntimeApi(CUpti_CallbackId id, uint8_t enables)
{
    ENTER();
    FORBID(!kinds[CUPTI_ACTIVITY_KIND_RUNTIME]); /* enabling that later would undo this */
    muted[CUPTI_CB_DOMAIN_RUNTIME_API][id] = !enables;
    return CUPTI_SUCCESS;
}
#endif

CUptiResult cuptiActivityFlushAll(uint32_t flag)
{
    CUptiResult fatal = (CUptiResult)standin_enter(flag ? "forced" : "fatal");

    ENTER();
    FORBID(is_in_buffer_callback);
    if (fatal && !flag && callbacks[STATE_DOMAIN][1])
        callback(NULL, (CUpti_CallbackDomain)STATE_DOMAIN, 1, &fatal);
    deliver(false, flag == CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    return CUPTI_SUCCESS;
}

/* Full buffers are delivered at once anyway. */
CUptiResult cuptiActivityFlushPeriod(uint32_t milliseconds)
{
    ENTER();
    (void)milliseconds;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t size, CUpti_Activity **record)
{
    if (real_next_record)
        return real_next_record(buffer, size, record);

    uint8_t *next = *record ? (uint8_t *)*record + sizes[(*record)->kind] : buffer;

    if (next >= buffer + size)
        return CUPTI_ERROR_MAX_LIMIT_REACHED;
    *record = (CUpti_Activity *)next;
    return (*record)->kind == CUPTI_ACTIVITY_KIND_MEMSET
               ? (CUptiResult)standin_enter("memset_record")
               : CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t stream, size_t *count)
{
    (void)context, (void)stream;
    pthread_mutex_lock(&mutex);
    *count = dropped;
    dropped = 0;
    pthread_mutex_unlock(&mutex);
    return CUPTI_SUCCESS;
}
