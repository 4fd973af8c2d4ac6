#include "agent/cuda/calls.h"

#include <stdio.h>

enum {
    POLL_SLOTS = 1 << 16,
    /* Not in the headers of CUPTI 12.1. */
    STATE_DOMAIN = 6,
    STATE_FATAL_ERROR = 1,
};

enum role {
    ROLE_PLAIN,
    ROLE_MUTED,
    ROLE_POLLS,
    /* From here on, they get a callback. */
    ROLE_BLOCKS,
    ROLE_SYNCHRONIZES,
    ROLE_STARTS_CAPTURE,
    ROLE_STOPS_CAPTURE,
    ROLE_RESETS,
};

/* By `enum device_api`, and callback id. */
static struct call {
    struct device_name name;
    enum role role;
} calls[2][MAX_CALLS];

static const CUpti_CallbackDomain domains[] = {
    [API_CUDA_RUNTIME] = CUPTI_CB_DOMAIN_RUNTIME_API,
    [API_CUDA_DRIVER] = CUPTI_CB_DOMAIN_DRIVER_API,
};

static _Atomic int64_t last_sync_ns;
static atomic_bool has_capture_change;
static _Atomic uint32_t poll_correlations[POLL_SLOTS];

/* From "__cudaLaunchKernel_ptsz_v13000", the name that the programmer wrote. */
static struct device_name plain_name(const char *name)
{
    name += strspn(name, "_");
    return (struct device_name){name, (uint32_t)strcspn(name, "_")};
}

static bool is_among(const char *name, size_t size, const char *const *names)
{
    for (; *names; names++) {
        if (strlen(*names) == size && memcmp(*names, name, size) == 0)
            return true;
    }
    return false;
}

static enum role role_of(enum device_api api, struct device_name name)
{
    /* Frameworks make several of these for each launch, and they only read a variable. */
    static const char *const trivial[] = {"GetDevice",
                                          "GetDeviceCount",
                                          "GetLastError",
                                          "PeekAtLastError",
                                          "GetKernel",
                                          "GetProcAddress",
                                          "CtxGetCurrent",
                                          "CtxGetDevice",
                                          "DeviceGet",
                                          "DeviceGetCount",
                                          "DeviceGetAttribute",
                                          "DevicePrimaryCtxGetState",
                                          "PointerGetAttribute",
                                          "KernelGetName",
                                          "KernelGetAttribute",
                                          "GetFuncBySymbol",
                                          "CtxGetLimit",
                                          "DriverGetVersion",
                                          "GetErrorString",
                                          "GetErrorName",
                                          "StreamIsCapturing",
                                          "StreamGetCaptureInfo",
                                          "ThreadExchangeStreamCaptureMode",
                                          NULL};
    static const char *const blocking[] = {
        "Memcpy",         "MemcpyAsync",      "Memcpy2D",     "Memcpy3D",   "MemcpyPeer",
        "MemcpyToSymbol", "MemcpyFromSymbol", "MemcpyHtoD",   "MemcpyDtoH", "MemcpyDtoHAsync",
        "Malloc",         "MemAlloc",         "Free",         "MemFree",    "FreeHost",
        "MemFreeHost",    "HostAlloc",        "MemHostAlloc", "MallocHost", NULL};
    size_t prefix = api == API_CUDA_RUNTIME ? strlen("cuda") : strlen("cu");
    const char *stem = name.text + prefix;
    size_t size = name.size - prefix;

    if (name.size <= prefix)
        return ROLE_PLAIN;
    if (is_among(stem, size, trivial))
        return ROLE_MUTED;
    if (is_among(stem, size, blocking))
        return ROLE_BLOCKS;
    if (is_among(stem, size, (const char *const[]){"EventQuery", "StreamQuery", NULL}))
        return ROLE_POLLS;
    if (strstr(stem, "Synchronize"))
        return api == API_CUDA_RUNTIME ? ROLE_SYNCHRONIZES : ROLE_BLOCKS;
    return ROLE_PLAIN;
}

void calls_learn_names(void)
{
    for (enum device_api api = API_CUDA_RUNTIME; api <= API_CUDA_DRIVER; api++) {
        for (uint32_t id = 1; id < MAX_CALLS; id++) {
            const char *name = NULL;

            if (cupti.GetCallbackName(domains[api], id, &name) == CUPTI_SUCCESS && name)
                calls[api][id] = (struct call){plain_name(name), role_of(api, plain_name(name))};
        }
    }
    /* The runtime's callback is missed where that very call starts CUDA; the driver's then serves.
     */
    calls[API_CUDA_RUNTIME][CUPTI_RUNTIME_TRACE_CBID_cudaProfilerStart_v4000].role =
        calls[API_CUDA_DRIVER][CUPTI_DRIVER_TRACE_CBID_cuProfilerStart].role = ROLE_STARTS_CAPTURE;
    calls[API_CUDA_RUNTIME][CUPTI_RUNTIME_TRACE_CBID_cudaProfilerStop_v4000].role =
        calls[API_CUDA_DRIVER][CUPTI_DRIVER_TRACE_CBID_cuProfilerStop].role = ROLE_STOPS_CAPTURE;
    calls[API_CUDA_RUNTIME][CUPTI_RUNTIME_TRACE_CBID_cudaDeviceReset_v3020].role = ROLE_RESETS;
}

void calls_choose(CUpti_SubscriberHandle subscriber)
{
    CUptiResult refusal = CUPTI_SUCCESS;

    for (enum device_api api = API_CUDA_RUNTIME; api <= API_CUDA_DRIVER; api++) {
        for (uint32_t id = 1; id < MAX_CALLS; id++) {
            enum role role = calls[api][id].role;

            if (role == ROLE_MUTED && cupti.enable_call[api])
                cupti.enable_call[api](id, false);
            if (role < ROLE_BLOCKS)
                continue;

            CUptiResult result = cupti.EnableCallback(true, subscriber, domains[api], id);

            /* CUPTI has names for calls that CUDA has dropped, and may refuse those. */
            refusal = role > ROLE_SYNCHRONIZES && result != CUPTI_SUCCESS ? result : refusal;
        }
    }
    cupti_check(refusal, NOTE_PARTIAL, "Calls that never return, and cudaProfilerStart, go unseen");
    cupti.EnableCallback(true, subscriber, (CUpti_CallbackDomain)STATE_DOMAIN, STATE_FATAL_ERROR);
}

void calls_forget_callbacks(CUpti_SubscriberHandle subscriber)
{
    for (enum device_api api = API_CUDA_RUNTIME; api <= API_CUDA_DRIVER; api++) {
        for (uint32_t id = 1; id < MAX_CALLS; id++) {
            if (calls[api][id].role >= ROLE_BLOCKS)
                cupti.EnableCallback(false, subscriber, domains[api], id);
        }
    }
}

static void on_entry(enum device_api api, const struct call *call, const CUpti_CallbackData *data)
{
    if (call->role == ROLE_STARTS_CAPTURE || call->role == ROLE_STOPS_CAPTURE) {
        device_emit(call->role == ROLE_STARTS_CAPTURE ? RECORD_CAPTURE_BEGIN : RECORD_CAPTURE_END,
                    api, NULL, NO_NAME);
        has_capture_change = true;
    } else if (call->role == ROLE_RESETS) {
        struct caller_state caller = agent_save_caller();

        cupti.ActivityFlushAll(0);
        agent_restore_caller(caller);
    } else {
        device_emit(RECORD_CALL_BEGIN, api, &(struct wire_call_begin){data->correlationId},
                    call->name);
        if (call->role == ROLE_SYNCHRONIZES && data->correlationData)
            *data->correlationData = (uint64_t)agent_monotonic_ns();
    }
}

void calls_on_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *details)
{
    enum device_api api = domain == domains[API_CUDA_DRIVER] ? API_CUDA_DRIVER : API_CUDA_RUNTIME;
    const CUpti_CallbackData *data = details;

    if ((int)domain == STATE_DOMAIN && id == STATE_FATAL_ERROR)
        cupti_check(*(const CUptiResult *)details, NOTE_PARTIAL,
                    "CUPTI gave up, and the rest of the run is missing");
    if (domain != domains[api] || id >= MAX_CALLS || calls[api][id].role < ROLE_BLOCKS)
        return;

    const struct call *call = &calls[api][id];

    if (data->callbackSite == CUPTI_API_ENTER)
        on_entry(api, call, data);
    else if (call->role <= ROLE_SYNCHRONIZES)
        device_emit(RECORD_CALL_END, api, NULL, NO_NAME);
    if (data->callbackSite == CUPTI_API_EXIT && call->role == ROLE_SYNCHRONIZES &&
        data->correlationData)
        last_sync_ns = (int64_t)*data->correlationData;
}

void calls_emit(enum device_api api, const CUpti_ActivityAPI *record)
{
    struct call call = record->cbid < MAX_CALLS ? calls[api][record->cbid] : (struct call){0};
    char numbered[32];

    if (call.role == ROLE_POLLS)
        poll_correlations[record->correlationId % POLL_SLOTS] = record->correlationId;
    /* A blocking call that has not returned is known from its callback. */
    if (call.role == ROLE_MUTED ||
        (!record->end && (call.role == ROLE_BLOCKS || call.role == ROLE_SYNCHRONIZES)))
        return;
    if (!call.name.size) {
        snprintf(numbered, sizeof numbered, "call %u", record->cbid);
        call.name = device_name_of(numbered);
    }
    device_emit(RECORD_CALL, api,
                &(struct wire_call){(int64_t)record->start, (int64_t)record->end,
                                    record->correlationId, record->threadId},
                call.name);
}

bool calls_was_poll(uint32_t correlation)
{
    return correlation && poll_correlations[correlation % POLL_SLOTS] == correlation;
}

int64_t calls_last_sync_ns(void)
{
    return last_sync_ns;
}

struct device_name calls_name(enum device_api api, uint32_t id)
{
    return calls[api][id].name;
}

bool calls_take_capture_change(void)
{
    return has_capture_change && atomic_exchange(&has_capture_change, false);
}
