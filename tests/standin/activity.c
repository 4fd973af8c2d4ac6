/* What the stand-in CUPTI records, and its settings. */
#include <pthread.h>
#include <sys/syscall.h>

#include "library.h"

enum { THREAD_BUFFERS = 9 };

_Atomic bool standin_kinds[MAX_KINDS];

static _Atomic bool traced_calls[STATE_DOMAIN][MAX_CALLS], has_system_tids;
static _Atomic uint32_t highest_id, first_id, sessions, graph_correlation, kernels;
static _Atomic int64_t busy_until_ns;

uint32_t standin_correlation(uint32_t id)
{
    highest_id = id > highest_id ? id : highest_id;
    return id - first_id;
}

void standin_restart_correlations(void)
{
    first_id = highest_id;
}

bool standin_traces(CUpti_ActivityKind kind)
{
    return standin_kinds[kind];
}

static uint32_t *correlation_in(union activity *record)
{
    switch (record->any.kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
        return &record->kernel.correlationId;
    case CUPTI_ACTIVITY_KIND_MEMCPY:
    case CUPTI_ACTIVITY_KIND_MEMSET:
        return &record->copy.correlationId;
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
        return &record->peer_copy.correlationId;
    case CUPTI_ACTIVITY_KIND_SYNCHRONIZATION:
        return &record->sync.correlationId;
    default:
        return NULL;
    }
}

/* Applies this release's faults to a kernel record. Returns false if the kernel gets no times. */
static bool spoil_kernel(newest_kernel *kernel)
{
    if (kernel->graphNodeId && !graph_correlation)
        graph_correlation = kernel->correlationId;
    if (kernel->graphNodeId && sessions > 1 && standin_version <= 130100)
        kernel->correlationId = graph_correlation;
    return !(standin_has_clients_clock() && HAS_RANGE_PROFILER && standin_version < 130100 &&
             kernels++ % 4 == 0);
}

void standin_add(const union activity *original, int64_t start_ns, int64_t end_ns)
{
    union activity record = *original;
    CUpti_ActivityKind kind = record.any.kind;
    uint32_t *correlation = correlation_in(&record);
    bool is_kernel = kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;

    if (is_kernel && end_ns > busy_until_ns)
        busy_until_ns = end_ns;
    if (kind == CUPTI_ACTIVITY_KIND_CUDA_EVENT && standin_version == 26 &&
        standin_kinds[CUPTI_ACTIVITY_KIND_SYNCHRONIZATION])
        standin_enter("timed_event");
    if (!standin_kinds[kind] ||
        (kind == CUPTI_ACTIVITY_KIND_SYNCHRONIZATION && standin_version == 130000 &&
         record.sync.type == CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_CONTEXT_SYNCHRONIZE))
        return;
    if (correlation)
        *correlation = standin_correlation(*correlation);
    if (kind == CUPTI_ACTIVITY_KIND_SYNCHRONIZATION)
        standin_enter("sync_record");
    standin_append(&record, start_ns, end_ns, is_kernel && !spoil_kernel(&record.kernel));
}

void standin_record_call(struct traced_call *call)
{
    union activity record = {
        .call = {call->domain == CUPTI_CB_DOMAIN_DRIVER_API ? CUPTI_ACTIVITY_KIND_DRIVER
                                                            : CUPTI_ACTIVITY_KIND_RUNTIME,
                 call->id, .processId = (uint32_t)getpid(),
                 .correlationId = standin_correlation(call->correlation),
                 .threadId = has_system_tids ? (uint32_t)syscall(SYS_gettid) : STANDIN_THREAD()}};

    if (!traced_calls[call->domain][call->id])
        return;
    if (call->domain == CUPTI_CB_DOMAIN_RUNTIME_API &&
        call->id == CUPTI_RUNTIME_TRACE_CBID_cudaGetDevice_v3020)
        standin_enter("trivial_record");
    call->record = standin_append(&record, standin_now_ns(), INT64_MAX, false);
}

/* Enabling or disabling a kind overrides the settings for individual calls. */
static void set_kind(CUpti_ActivityKind kind, bool is_enabled)
{
    CUpti_CallbackDomain domain = kind == CUPTI_ACTIVITY_KIND_RUNTIME  ? CUPTI_CB_DOMAIN_RUNTIME_API
                                  : kind == CUPTI_ACTIVITY_KIND_DRIVER ? CUPTI_CB_DOMAIN_DRIVER_API
                                                                       : CUPTI_CB_DOMAIN_INVALID;

    for (size_t id = 0; domain && id < MAX_CALLS; id++)
        traced_calls[domain][id] = is_enabled;
    sessions += kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && is_enabled && !standin_kinds[kind];
    standin_kinds[kind] = is_enabled;
}

void standin_disable_kinds(void)
{
    for (int kind = 0; kind < MAX_KINDS; kind++)
        set_kind((CUpti_ActivityKind)kind, false);
}

void standin_reset_activity(void)
{
    standin_disable_kinds();
    has_system_tids = standin_skips_empty_polls = false;
}

static CUptiResult enable(CUpti_ActivityKind kind)
{
    char name[64];

    FORBID(kind == CUPTI_ACTIVITY_KIND_KERNEL);
    snprintf(name, sizeof name, "kind%d", kind);

    CUptiResult refusal = (CUptiResult)standin_enter(name);

    if (refusal)
        return refusal;
    standin_attach();
    standin_learn_size(kind);
    set_kind(kind, true);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind)
{
    ENTER();
    return enable(kind);
}

CUptiResult cuptiActivityEnableAndDump(CUpti_ActivityKind kind)
{
    ENTER();
    refusal = enable(kind);
    if (!refusal && kind == CUPTI_ACTIVITY_KIND_DEVICE)
        standin_describe_devices();
    return refusal;
}

/* The real function hangs only sometimes. The stand-in hangs if a kernel is unfinished. */
CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind)
{
    ENTER();
    FORBID(standin_version == 130000 && kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL &&
           busy_until_ns > standin_now_ns());
    set_kind(kind, false);
    return CUPTI_SUCCESS;
}

/* The stand-in applies the setting to all contexts. */
CUptiResult cuptiActivityEnableContext(CUcontext context, CUpti_ActivityKind kind)
{
    ENTER();
    (void)context;
    return enable(kind);
}

CUptiResult cuptiActivityDisableContext(CUcontext context, CUpti_ActivityKind kind)
{
    ENTER();
    (void)context;
    set_kind(kind, false);
    return CUPTI_SUCCESS;
}

#ifndef STANDIN_12
CUptiResult cuptiActivityEnableRuntimeApi(CUpti_CallbackId id, uint8_t enables)
{
    ENTER();
    if (enables)
        standin_learn_size(CUPTI_ACTIVITY_KIND_RUNTIME);
    traced_calls[CUPTI_CB_DOMAIN_RUNTIME_API][id] = enables;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnableDriverApi(CUpti_CallbackId id, uint8_t enables)
{
    ENTER();
    if (enables)
        standin_learn_size(CUPTI_ACTIVITY_KIND_DRIVER);
    traced_calls[CUPTI_CB_DOMAIN_DRIVER_API][id] = enables;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnableAllSyncRecords(uint8_t enables)
{
    ENTER();
    standin_skips_empty_polls = !enables;
    return CUPTI_SUCCESS;
}
#endif

CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType type)
{
    ENTER();
    FORBID(standin_kinds[CUPTI_ACTIVITY_KIND_RUNTIME]);
    has_system_tids = type == CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetThreadIdType(CUpti_ActivityThreadIdType *type)
{
    ENTER();
    *type = has_system_tids ? CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM
                            : CUPTI_ACTIVITY_THREAD_ID_TYPE_DEFAULT;
    return CUPTI_SUCCESS;
}

/* Supports only the attribute for per-thread buffers, which came with 12.3. */
CUptiResult cuptiActivityGetAttribute(CUpti_ActivityAttribute which, size_t *size, void *value)
{
    ENTER();
    if ((int)which != THREAD_BUFFERS || standin_version < 21)
        return CUPTI_ERROR_INVALID_PARAMETER;
    *size = 1;
    *(uint8_t *)value = standin_has_thread_buffers;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute which, size_t *size, void *value)
{
    ENTER();
    if ((int)which != THREAD_BUFFERS || standin_version < 21 || *size != 1)
        return CUPTI_ERROR_INVALID_PARAMETER;
    FORBID(*(uint8_t *)value != standin_has_thread_buffers &&
           standin_kinds[CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL]);
    standin_has_thread_buffers = *(uint8_t *)value;
    standin_enter(standin_has_thread_buffers ? "thread_buffers" : "one_buffer");
    return CUPTI_SUCCESS;
}
