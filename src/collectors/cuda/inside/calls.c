#include "collectors/cuda/inside/calls.h"

#include "collectors/cuda/inside/clock.h"
#include "collectors/cuda/inside/correlation.h"
#include "collectors/cuda/inside/subscription.h"

enum {
    POLL_SLOTS = 1 << 16,
    SYNC_SLOTS = 256,
    /* Not in the headers of CUPTI 12.1. */
    STATE_DOMAIN = 6,
    STATE_FATAL_ERROR = 1,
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

/*
 * The synchronisations in progress, indexed by correlation id. CUPTI's `correlationData` could hold
 * the start time, but the program's own profiler may be using that field.
 */
static struct open_sync {
    _Atomic uint32_t correlation;
    _Atomic int64_t start_ns;
} open_syncs[SYNC_SLOTS];

static _Atomic int64_t last_sync_ns;
static atomic_bool has_capture_change, may_use_graphs;
static _Atomic uint32_t poll_correlations[POLL_SLOTS];

/* Turns "__cudaLaunchKernel_ptsz_v13000" into the name that the programmer wrote. */
static struct device_name plain_name(const char *name)
{
    name += strspn(name, "_");
    return (struct device_name){name, (uint32_t)strcspn(name, "_")};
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
}

/*
 * Enables all calls and then mutes the unlisted ones, as PyTorch's profiler does. Enabling only the
 * listed calls is also possible, but CUPTI's guide then promises no correlation ids.
 */
void calls_mute_unlisted(void)
{
    for (enum device_api api = API_CUDA_RUNTIME; api <= API_CUDA_DRIVER; api++) {
        for (uint32_t id = 1; cupti.enable_call[api] && id < MAX_CALLS; id++) {
            if (calls[api][id].name.size && calls[api][id].role == ROLE_UNLISTED)
                cupti.enable_call[api](id, false);
        }
    }
}

/* Asks for driver callbacks too, as the runtime call that starts CUDA gets no runtime callback. */
void calls_want_callbacks(bool are_wanted)
{
    CUptiResult refusal = CUPTI_SUCCESS;

    for (enum device_api api = API_CUDA_RUNTIME; api <= API_CUDA_DRIVER; api++) {
        for (uint32_t id = 1; id < MAX_CALLS; id++) {
            enum role role = calls[api][id].role;
            CUptiResult result = role >= ROLE_BLOCKS
                                     ? subscription_want(are_wanted, domains[api], id)
                                     : CUPTI_SUCCESS;

            /*
             * CUPTI may refuse the callback of a call that CUDA no longer has. That is an error
             * only for ROLE_STARTS_CAPTURE and later roles.
             */
            refusal = role >= ROLE_STARTS_CAPTURE && result != CUPTI_SUCCESS ? result : refusal;
        }
    }
    subscription_want(are_wanted, (CUpti_CallbackDomain)STATE_DOMAIN, STATE_FATAL_ERROR);
    if (are_wanted && !cupti_check(refusal, NOTE_PARTIAL, CALLS_GO_UNSEEN))
        may_use_graphs = true;
}

static void on_entry(enum device_api api, const struct call *call, uint32_t correlation)
{
    if (call->role == ROLE_STARTS_CAPTURE || call->role == ROLE_STOPS_CAPTURE) {
        device_emit(call->role == ROLE_STARTS_CAPTURE ? RECORD_CAPTURE_BEGIN : RECORD_CAPTURE_END,
                    api, NULL, NO_NAME);
        has_capture_change = true;
    } else if (call->role == ROLE_MAKES_GRAPH) {
        may_use_graphs = true;
    } else if (role_blocks(call->role)) {
        correlation_note_call(correlation_of(correlation));
        device_emit(RECORD_CALL_BEGIN, api, &(struct wire_call_begin){correlation_of(correlation)},
                    call->name);
    }
}

/* Sets `last_sync_ns`. Only for runtime calls: a driver call nested in one leaves no record. */
static void follow_sync(const CUpti_CallbackData *data)
{
    struct open_sync *sync = &open_syncs[data->correlationId % SYNC_SLOTS];

    if (data->callbackSite == CUPTI_API_ENTER) {
        sync->correlation = data->correlationId;
        sync->start_ns = agent_monotonic_ns();
        return;
    }

    int64_t start_ns = sync->start_ns;

    if (sync->correlation == data->correlationId)
        last_sync_ns = start_ns;
}

enum role calls_on_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *details)
{
    enum device_api api = domain == domains[API_CUDA_DRIVER] ? API_CUDA_DRIVER : API_CUDA_RUNTIME;
    const CUpti_CallbackData *data = details;

    if ((int)domain == STATE_DOMAIN && id == STATE_FATAL_ERROR)
        cupti_check(*(const CUptiResult *)details, NOTE_ENDED,
                    "CUPTI gave up, and the rest of the run is missing");
    if (domain != domains[api] || id >= MAX_CALLS || calls[api][id].role < ROLE_BLOCKS)
        return ROLE_UNLISTED;

    const struct call *call = &calls[api][id];

    if (data->callbackSite == CUPTI_API_ENTER)
        on_entry(api, call, data->correlationId);
    else if (role_blocks(call->role))
        device_emit(RECORD_CALL_END, api, NULL, NO_NAME);
    if (api == API_CUDA_RUNTIME && role_synchronizes(call->role))
        follow_sync(data);
    return data->callbackSite == CUPTI_API_ENTER ? call->role : ROLE_UNLISTED;
}

/* Emits a call as a synchronisation. This replaces CUPTI 12.8's records, which slow the GPU. */
static void emit_as_sync(enum role role, const struct wire_call *call)
{
    enum wait_kind kind = role == ROLE_WAITS_FOR_DEVICE   ? WAIT_FOR_DEVICE
                          : role == ROLE_WAITS_FOR_STREAM ? WAIT_FOR_STREAM
                          : role == ROLE_WAITS_FOR_EVENT  ? WAIT_FOR_EVENT
                                                          : WAIT_IN_STREAM;

    device_emit(RECORD_SYNC, API_CUDA,
                &(struct wire_sync){call->start_ns, call->end_ns, call->correlation, WIRE_UNKNOWN,
                                    WIRE_UNKNOWN, kind},
                NO_NAME);
}

void calls_emit(enum device_api api, const CUpti_ActivityAPI *record)
{
    struct call call = record->cbid < MAX_CALLS ? calls[api][record->cbid] : (struct call){0};

    if (call.role == ROLE_POLLS)
        poll_correlations[record->correlationId % POLL_SLOTS] = record->correlationId;
    /* The callback has already recorded a blocking call that is still running. */
    if (call.role == ROLE_UNLISTED || (!record->end && role_blocks(call.role)))
        return;

    struct wire_call times = {clock_convert(record->start), clock_convert(record->end),
                              correlation_of(record->correlationId), record->threadId};

    correlation_note_call((uint32_t)times.correlation);
    device_emit(RECORD_CALL, api, &times, call.name);
    if (!cupti_has_cheap_syncs() &&
        (role_synchronizes(call.role) || call.role == ROLE_WAITS_IN_STREAM))
        emit_as_sync(call.role, &times);
}

bool calls_was_poll(uint32_t cupti_correlation)
{
    return cupti_correlation &&
           poll_correlations[cupti_correlation % POLL_SLOTS] == cupti_correlation;
}

int64_t calls_last_sync_ns(void)
{
    return last_sync_ns;
}

bool calls_may_use_graphs(void)
{
    return may_use_graphs;
}

void calls_note_unwatched(void)
{
    may_use_graphs = true;
    device_emit(RECORD_CALLS_UNWATCHED, API_CUDA, NULL, NO_NAME);
}

struct device_name calls_name(enum device_api api, uint32_t id)
{
    return calls[api][id].name;
}

bool calls_take_capture_change(void)
{
    return has_capture_change && atomic_exchange(&has_capture_change, false);
}
