/*
 * Records are read through the structs of CUPTI 12.1. Later releases add fields only at the end, so
 * those structs still fit. Only CUPTI knows a record's size, so we ask it for each next record.
 */
#include "collectors/cuda/inside/activity.h"

#include "collectors/cuda/inside/calls.h"
#include "collectors/cuda/inside/clock.h"
#include "collectors/cuda/inside/correlation.h"

enum {
    MAX_DEVICES = 256,
    CONTEXT_SLOTS = 1024,
    LAUNCH_SLOTS = 4096,
};

/* Each entry has a context's id in its upper 32 bits, and its device number + 1 in the lower. */
static _Atomic uint64_t context_devices[CONTEXT_SLOTS];
static atomic_bool is_visible[MAX_DEVICES], has_devices;

static _Atomic enum activity_filter filter;
static _Atomic int64_t last_end_ns, unfinished_work, first_launch_ns = INT64_MAX;

/* The start times of calls, by correlation id. They date the work that KEEP_FINISHED omits. */
static struct launch {
    _Atomic uint32_t correlation;
    _Atomic int64_t start_ns;
} launches[LAUNCH_SLOTS];

void activity_set_filter(enum activity_filter chosen)
{
    filter = chosen;
}

struct activity_progress activity_take_progress(void)
{
    int64_t launch_ns = atomic_exchange(&first_launch_ns, INT64_MAX), end_ns = last_end_ns;

    return (struct activity_progress){atomic_exchange(&unfinished_work, 0),
                                      launch_ns > end_ns ? launch_ns : end_ns};
}

bool activity_has_devices(void)
{
    return has_devices;
}

static void learn_context(uint32_t context, uint32_t device)
{
    atomic_store_explicit(&context_devices[context % CONTEXT_SLOTS],
                          (uint64_t)context << 32 | (device + 1), memory_order_relaxed);
}

static int32_t device_of_context(uint32_t context)
{
    uint64_t known = context_devices[context % CONTEXT_SLOTS];

    return known >> 32 == context ? (int32_t)((uint32_t)known - 1) : WIRE_UNKNOWN;
}

static void emit_device(const CUpti_ActivityDevice4 *device)
{
    struct wire_device facts = {
        .device = (int32_t)device->id,
        .ordinal = device->id,
        .compute_major = device->computeCapabilityMajor,
        .compute_minor = device->computeCapabilityMinor,
        .sm_count = device->numMultiprocessors,
        .sm_warps = device->maxWarpsPerMultiprocessor,
        .sm_blocks = device->maxBlocksPerMultiprocessor,
        .sm_registers = device->maxRegistersPerMultiprocessor,
        .sm_shared_bytes = device->maxSharedMemoryPerMultiprocessor,
    };

    /* A device that CUDA_VISIBLE_DEVICES hides may have the same number as a visible one. */
    if (device->id >= MAX_DEVICES || (is_visible[device->id] && !device->isCudaVisible))
        return;
    is_visible[device->id] = device->isCudaVisible;
    has_devices = true;

    /* Use `migUuid` for a MIG instance, as two instances of one GPU may share `uuid`. */
    bool is_instance =
        device->isMigEnabled && memcmp(&device->migUuid, &(CUuuid){0}, sizeof(CUuuid)) != 0;

    memcpy(facts.uuid, is_instance ? &device->migUuid : &device->uuid, sizeof facts.uuid);
    device_emit(RECORD_DEVICE, API_CUDA, &facts, device_name_of(device->name));
}

static void explain_untimed_work(void)
{
    static atomic_bool is_noted;

    if (clock_is_clients() && cupti.has_safe_thread_buffers && cupti.version < CUPTI_13_1 &&
        !atomic_exchange(&is_noted, true))
        device_note(
            API_CUDA, NOTE_PARTIAL,
            "With the clock that the program's own profiler gave it, this CUPTI leaves "
            "some kernels untimed, which then look like idle time; use CUPTI 13.1 or later.");
}

static void emit_work(struct wire_work *work, struct device_name name)
{
    if (!work->end_ns && filter == KEEP_FINISHED) {
        const struct launch *launch = &launches[work->correlation % LAUNCH_SLOTS];
        int64_t launch_ns = launch->correlation == work->correlation ? launch->start_ns : 0;

        if (launch_ns < first_launch_ns)
            first_launch_ns = launch_ns;
        unfinished_work++;
        return;
    }
    if (!work->end_ns)
        explain_untimed_work();
    if (work->end_ns > last_end_ns)
        atomic_store_explicit(&last_end_ns, work->end_ns, memory_order_relaxed);
    if (work->graph_node != WIRE_UNKNOWN && correlation_is_stale((uint32_t)work->correlation))
        work->correlation = 0;
    device_emit(RECORD_WORK, API_CUDA, work, name);
}

/* CUPTI's structs for kernels, copies, peer copies and memsets all have these fields. */
#define EMIT_WORK(work, record, name)                                                              \
    do {                                                                                           \
        (work).start_ns = clock_convert((record)->start);                                          \
        (work).end_ns = clock_convert((record)->end);                                              \
        (work).correlation = correlation_of((record)->correlationId);                              \
        (work).device = (int32_t)(record)->deviceId;                                               \
        (work).stream = (int32_t)(record)->streamId;                                               \
        (work).graph_node = (record)->graphNodeId ? (int64_t)(record)->graphNodeId : WIRE_UNKNOWN; \
        learn_context((record)->contextId, (record)->deviceId);                                    \
        emit_work(&(work), name);                                                                  \
    } while (0)

static void emit_kernel(const CUpti_ActivityKernel9 *kernel)
{
    struct wire_work work = {
        .kind = WORK_KERNEL,
        .bytes = WIRE_UNKNOWN,
        .grid = {kernel->gridX, kernel->gridY, kernel->gridZ},
        .block = {kernel->blockX, kernel->blockY, kernel->blockZ},
        .registers = kernel->registersPerThread,
        .static_shared_bytes = kernel->staticSharedMemory,
        .dynamic_shared_bytes = kernel->dynamicSharedMemory,
    };

    EMIT_WORK(work, kernel, device_name_of(kernel->name));
}

static struct wire_work transfer(enum work_kind kind, uint64_t bytes)
{
    struct wire_work work = device_blank_work(kind);

    work.bytes = (int64_t)bytes;
    return work;
}

/* A CUDA array (the A in HTOA) counts as device memory. */
static enum work_kind direction_of(unsigned copy_kind)
{
    switch (copy_kind) {
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOA:
        return WORK_H2D;
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOH:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOH:
        return WORK_D2H;
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOA:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOA:
        return WORK_D2D;
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOH:
        return WORK_H2H;
    case CUPTI_ACTIVITY_MEMCPY_KIND_PTOP:
        return WORK_P2P;
    default:
        return WORK_OTHER;
    }
}

static void emit_copy(const CUpti_ActivityMemcpy5 *copy)
{
    struct wire_work work = transfer(direction_of(copy->copyKind), copy->bytes);

    if (copy->srcKind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE ||
        copy->dstKind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE)
        work.host_memory = HOST_PAGEABLE;
    else if (copy->srcKind == CUPTI_ACTIVITY_MEMORY_KIND_PINNED ||
             copy->dstKind == CUPTI_ACTIVITY_MEMORY_KIND_PINNED)
        work.host_memory = HOST_PINNED;
    EMIT_WORK(work, copy, NO_NAME);
}

static void emit_peer_copy(const CUpti_ActivityMemcpyPtoP4 *copy)
{
    struct wire_work work = transfer(WORK_P2P, copy->bytes);

    EMIT_WORK(work, copy, NO_NAME);
}

static void emit_set(const CUpti_ActivityMemset4 *set)
{
    struct wire_work work = transfer(WORK_SET, set->bytes);

    EMIT_WORK(work, set, NO_NAME);
}

static void emit_sync(const CUpti_ActivitySynchronization *record)
{
    static const enum wait_kind sync_kinds[] = {
        [CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_EVENT_SYNCHRONIZE] = WAIT_FOR_EVENT,
        [CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_WAIT_EVENT] = WAIT_IN_STREAM,
        [CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_SYNCHRONIZE] = WAIT_FOR_STREAM,
        [CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_CONTEXT_SYNCHRONIZE] = WAIT_FOR_DEVICE,
    };

    _Static_assert((int32_t)CUPTI_SYNCHRONIZATION_INVALID_VALUE == WIRE_UNKNOWN, "no stream");
    if (record->type == 0 || record->type >= sizeof sync_kinds / sizeof *sync_kinds ||
        calls_was_poll(record->correlationId) || (!record->end && filter == KEEP_FINISHED))
        return;
    device_emit(RECORD_SYNC, API_CUDA,
                &(struct wire_sync){clock_convert(record->start), clock_convert(record->end),
                                    correlation_of(record->correlationId),
                                    device_of_context(record->contextId), (int32_t)record->streamId,
                                    sync_kinds[record->type]},
                NO_NAME);
}

static void emit_memory(const CUpti_ActivityMemory3 *memory)
{
    bool is_pinned = memory->memoryKind == CUPTI_ACTIVITY_MEMORY_KIND_PINNED;
    bool is_release = memory->memoryOperationType == CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE;
    struct wire_memory change = {
        .time_ns = clock_convert(memory->timestamp),
        .bytes = is_release ? -(int64_t)memory->bytes : (int64_t)memory->bytes,
        .device = is_pinned ? WIRE_UNKNOWN : (int32_t)memory->deviceId,
        .is_pinned = is_pinned,
    };

    if (memory->memoryKind >= CUPTI_ACTIVITY_MEMORY_KIND_PINNED)
        device_emit(RECORD_MEMORY, API_CUDA, &change, NO_NAME);
}

static void emit_call(enum device_api api, const CUpti_ActivityAPI *record)
{
    if (filter == KEEP_FINISHED) {
        uint32_t correlation = correlation_of(record->correlationId);

        launches[correlation % LAUNCH_SLOTS].correlation = correlation;
        launches[correlation % LAUNCH_SLOTS].start_ns = clock_convert(record->start);
    }
    if (record->end || filter != KEEP_FINISHED)
        calls_emit(api, record);
}

static void emit_cause(const CUpti_Activity *record)
{
    const CUpti_ActivityContext *context = (const void *)record;

    if (record->kind == CUPTI_ACTIVITY_KIND_RUNTIME)
        emit_call(API_CUDA_RUNTIME, (const void *)record);
    else if (record->kind == CUPTI_ACTIVITY_KIND_DRIVER)
        emit_call(API_CUDA_DRIVER, (const void *)record);
    else if (record->kind == CUPTI_ACTIVITY_KIND_DEVICE)
        emit_device((const void *)record);
    else if (record->kind == CUPTI_ACTIVITY_KIND_CONTEXT)
        learn_context(context->contextId, context->deviceId);
}

static void emit_effect(const CUpti_Activity *record)
{
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL ||
        record->kind == CUPTI_ACTIVITY_KIND_KERNEL)
        emit_kernel((const void *)record);
    else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY)
        emit_copy((const void *)record);
    else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY2)
        emit_peer_copy((const void *)record);
    else if (record->kind == CUPTI_ACTIVITY_KIND_MEMSET)
        emit_set((const void *)record);
    else if (record->kind == CUPTI_ACTIVITY_KIND_SYNCHRONIZATION)
        emit_sync((const void *)record);
    else if (record->kind == CUPTI_ACTIVITY_KIND_MEMORY2)
        emit_memory((const void *)record);
}

static CUptiResult walk(uint8_t *buffer, size_t size, void (*visit)(const CUpti_Activity *record))
{
    CUpti_Activity *record = NULL;
    CUptiResult result;

    while ((result = cupti.ActivityGetNextRecord(buffer, size, &record)) == CUPTI_SUCCESS)
        visit(record);
    return result;
}

void activity_emit(uint8_t *buffer, size_t size)
{
    static atomic_bool is_noted;

    if (filter == KEEP_NOTHING)
        return;
    clock_synchronize();
    /* Walk twice: records come in any order, but the recorder needs calls and devices first. */
    walk(buffer, size, emit_cause);

    CUptiResult end = walk(buffer, size, emit_effect);

    if (end != CUPTI_ERROR_MAX_LIMIT_REACHED && !atomic_exchange(&is_noted, true))
        device_note(API_CUDA, NOTE_RECORDS_LOST,
                    "A buffer from CUPTI broke off at an incomplete record (error %d), and what "
                    "followed is missing; have the program synchronise before it ends.",
                    (int)end);
}
