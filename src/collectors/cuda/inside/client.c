#include "collectors/cuda/inside/client.h"

#include "collectors/cuda/inside/buffers.h"
#include "collectors/cuda/inside/calls.h"
#include "collectors/cuda/inside/clock.h"
#include "collectors/cuda/inside/correlation.h"
#include "collectors/cuda/inside/counters.h"
#include "collectors/cuda/inside/redirect.h"
#include "collectors/cuda/inside/subscription.h"
#include "collectors/cuda/inside/system.h"
#include "collectors/cuda/inside/tracing.h"

enum { MAX_KINDS = 256 }; /* CUPTI 13.2 has under 70 */

struct lock client_lock;
static int process;

/* CUPTI's threads read the next four variables without client_lock. */
static _Atomic(CUpti_BuffersCallbackRequestFunc) client_lend;
static _Atomic(CUpti_BuffersCallbackCompleteFunc) client_take_back;
static atomic_bool gets_buffers;
static _Atomic int64_t lent_buffers;

/* The state of the client's use of CUPTI. cuptiFinalize resets it. */
static struct session {
    bool has_kind[MAX_KINDS];
    int context_kinds, own_subscriptions;
    /* What the client has done since it last enabled an activity kind. */
    bool has_disabled, has_unsubscribed, has_flushed;
    /*
     * Tracing can never resume. Either the client's clock is a script's function, which our threads
     * must not call, or the client has used CUPTI 13.2's _v2 functions, which exclude ours.
     */
    bool keeps_cupti;
} session;

static bool has_called_lately;
/*
 * If the client traced without calling our register_buffers hook, it may be bypassing our hooks.
 * Its next start would take our records unnoticed, so in that case we stay paused.
 */
static bool has_traced, has_registered;
static bool was_subscription_given_up;

static void CUPTIAPI lend(uint8_t **bytes, size_t *size, size_t *max_records)
{
    CUpti_BuffersCallbackRequestFunc theirs = gets_buffers ? client_lend : NULL;

    (theirs ? theirs : buffers_lend)(bytes, size, max_records);
    if (theirs && *bytes && *size > 0)
        lent_buffers++;
}

static void CUPTIAPI take_back(CUcontext context, uint32_t stream, uint8_t *bytes, size_t size,
                               size_t filled)
{
    if (!bytes || buffers_take_back(context, stream, bytes, filled))
        return;

    /* Skip the callback of a client that has ended, as it may have freed that callback's data. */
    CUpti_BuffersCallbackCompleteFunc theirs = gets_buffers ? client_take_back : NULL;

    if (theirs)
        theirs(context, stream, bytes, size, filled);
    lent_buffers--;
}

/* Takes client_lock. Fails on a timeout, or in a forked child, where CUDA can't work. */
static bool begin_call(void)
{
    struct caller_state caller = agent_save_caller();
    bool is_ours = system_process_id() == process, is_locked = is_ours && lock_take(&client_lock);

    if (is_ours && !is_locked && tracing_state() != TRACING_OFF) {
        tracing_abandon();
        device_note(API_CUDA, NOTE_ENDED,
                    "CUPTI hung as the program's own profiler started, and the rest of the run is "
                    "missing; turn that profiler off.");
    }
    agent_restore_caller(caller);
    return is_locked;
}

static bool step_aside(void)
{
    bool is_locked = begin_call();
    struct caller_state caller = agent_save_caller();

    if (is_locked && tracing_state() == TRACING_ON) {
        if (*agent.area->counters.metrics)
            device_note(API_CUDA, NOTE_PARTIAL,
                        "No counters were read after the program's own profiler started.");
        counters_stop();
        tracing_pause();
    }
    gets_buffers = has_called_lately = true;
    agent_restore_caller(caller);
    return is_locked;
}

/*
 * Releases client_lock. First flushes any buffer of ours that CUPTI still holds, so that the
 * client's records don't go into it. CUPTI can get such a buffer during a pause: for a call that
 * was running in another thread, or when Proton enables kinds before it registers its callbacks.
 */
static CUptiResult end_call(bool is_locked, CUptiResult result)
{
    if (!is_locked)
        return result;
    if (gets_buffers && client_lend && lent_buffers <= 0 && buffers_are_lent())
        cupti.ActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    lock_release(&client_lock);
    return result;
}

static CUptiResult note_kind(CUpti_ActivityKind kind, bool is_enabled, CUptiResult result)
{
    if (result == CUPTI_SUCCESS && (unsigned)kind < MAX_KINDS) {
        session.has_kind[kind] = is_enabled;
        session.has_disabled = !is_enabled;
        session.has_unsubscribed &= !is_enabled;
        session.has_flushed = false;
        has_traced |= is_enabled;
    }
    return result;
}

static CUptiResult CUPTIAPI enable(CUpti_ActivityKind kind)
{
    bool is_locked = step_aside();

    return end_call(is_locked, note_kind(kind, true, cupti.ActivityEnable(kind)));
}

static CUptiResult CUPTIAPI enable_and_dump(CUpti_ActivityKind kind)
{
    bool is_locked = step_aside();

    return end_call(is_locked, note_kind(kind, true, cupti.ActivityEnableAndDump(kind)));
}

static CUptiResult CUPTIAPI disable(CUpti_ActivityKind kind)
{
    bool is_locked = step_aside();

    return end_call(is_locked, note_kind(kind, false, cupti.ActivityDisable(kind)));
}

static CUptiResult CUPTIAPI enable_in_context(CUcontext context, CUpti_ActivityKind kind)
{
    bool is_locked = step_aside();
    CUptiResult result = cupti.ActivityEnableContext(context, kind);

    session.context_kinds += result == CUPTI_SUCCESS;
    has_traced = true;
    return end_call(is_locked, result);
}

static CUptiResult CUPTIAPI disable_in_context(CUcontext context, CUpti_ActivityKind kind)
{
    bool is_locked = step_aside();
    CUptiResult result = cupti.ActivityDisableContext(context, kind);

    session.context_kinds -= result == CUPTI_SUCCESS && session.context_kinds > 0;
    return end_call(is_locked, result);
}

/* Once the client enables one API call, we assume that it traces until it disables that API. */
static CUptiResult enable_call(enum device_api api, CUpti_CallbackId id, uint8_t enables)
{
    bool is_locked = step_aside();
    CUptiResult result = cupti.enable_call[api](id, enables);

    if (enables)
        note_kind(api == API_CUDA_DRIVER ? CUPTI_ACTIVITY_KIND_DRIVER : CUPTI_ACTIVITY_KIND_RUNTIME,
                  true, result);
    return end_call(is_locked, result);
}

static CUptiResult CUPTIAPI enable_runtime_call(CUpti_CallbackId id, uint8_t enables)
{
    return enable_call(API_CUDA_RUNTIME, id, enables);
}

static CUptiResult CUPTIAPI enable_driver_call(CUpti_CallbackId id, uint8_t enables)
{
    return enable_call(API_CUDA_DRIVER, id, enables);
}

static CUptiResult CUPTIAPI enable_all_syncs(uint8_t enables)
{
    bool is_locked = step_aside();

    client_settings.has_all_syncs = enables;
    return end_call(is_locked, cupti.enable_all_syncs(enables));
}

static CUptiResult CUPTIAPI set_flush_period(uint32_t period_ms)
{
    bool is_locked = step_aside();

    client_settings.flush_period_ms = period_ms;
    return end_call(is_locked, cupti.ActivityFlushPeriod(period_ms));
}

static CUptiResult CUPTIAPI set_attribute(CUpti_ActivityAttribute which, size_t *size, void *value)
{
    bool is_locked = step_aside();

    return end_call(is_locked, cupti.ActivitySetAttribute(which, size, value));
}

static CUptiResult CUPTIAPI set_thread_ids(CUpti_ActivityThreadIdType type)
{
    bool is_locked = step_aside();

    return end_call(is_locked, cupti.SetThreadIdType(type));
}

/* CUPTI keeps the client's clock after the client ends, so our later records use it too. */
static CUptiResult CUPTIAPI register_clock(CUpti_TimestampCallbackFunc read)
{
    struct caller_state caller = agent_save_caller();
    bool is_safe = read && system_keep_loaded((void (*)(void))read);

    agent_restore_caller(caller);

    bool is_locked = step_aside();
    CUptiResult result = cupti.ActivityRegisterTimestampCallback(read);

    if (result == CUPTI_SUCCESS)
        session.keeps_cupti |= !is_safe;
    if (result == CUPTI_SUCCESS && is_safe && is_locked)
        clock_follow(read);
    return end_call(is_locked, result);
}

static CUptiResult CUPTIAPI register_buffers(CUpti_BuffersCallbackRequestFunc their_lend,
                                             CUpti_BuffersCallbackCompleteFunc their_take_back)
{
    if (!their_lend || !their_take_back)
        return cupti.ActivityRegisterCallbacks(their_lend, their_take_back);

    bool is_locked = step_aside();

    client_take_back = their_take_back;
    client_lend = their_lend;
    has_registered = true;
    return end_call(is_locked, cupti.ActivityRegisterCallbacks(lend, take_back));
}

/* Whether the client ended but left kernel tracing on. XLA does, to avoid a hang in 13.0.0. */
static bool has_left_kernels_on(void)
{
    return session.has_kind[CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL] && session.has_disabled &&
           session.has_unsubscribed && session.has_flushed;
}

/* The client's flush. Unless we are paused, it is just passed on, as all records are then ours. */
static CUptiResult CUPTIAPI flush(uint32_t flags)
{
    if (tracing_state() != TRACING_PAUSED)
        return cupti.ActivityFlushAll(flags);

    bool is_locked = begin_call();
    CUptiResult result = cupti.ActivityFlushAll(flags);

    session.has_flushed |= flags & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED;
    if (has_left_kernels_on())
        gets_buffers = false;
    return end_call(is_locked, result);
}

static bool step_aside_for_v2(CUpti_SubscriberHandle handle)
{
    bool is_locked = step_aside();

    session.keeps_cupti |= subscription_has_handle(handle);
    return is_locked;
}

static CUptiResult CUPTIAPI register_buffers_v2(CUpti_SubscriberHandle handle, void (*first)(void),
                                                void (*second)(void))
{
    bool is_locked = step_aside_for_v2(handle);

    return end_call(is_locked, cupti.register_buffers_v2(handle, first, second));
}

static CUptiResult CUPTIAPI set_attribute_v2(CUpti_SubscriberHandle handle,
                                             CUpti_ActivityAttribute which, size_t *size,
                                             void *value)
{
    bool is_locked = step_aside_for_v2(handle);

    return end_call(is_locked, cupti.set_attribute_v2(handle, which, size, value));
}

static CUptiResult CUPTIAPI subscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback,
                                      void *data)
{
    bool is_locked = begin_call();

    return end_call(is_locked, subscription_add_client(handle, callback, data));
}

/* From CUPTI 13.2, this call gives a handle for the _v2 API, and we can't share such a handle. */
static CUptiResult CUPTIAPI subscribe_v2(CUpti_SubscriberHandle *handle,
                                         CUpti_CallbackFunc callback, void *data, void *parameters)
{
    if (cupti.version < CUPTI_13_2)
        return subscribe(handle, callback, data);

    bool is_locked = step_aside();

    /* With --kernel-metrics we must stay subscribed, as an exit callback has a lock to release. */
    if (is_locked && subscription_is_held() && !subscription_is_shared() &&
        !*agent.area->counters.metrics) {
        subscription_end();
        calls_note_unwatched();
        correlation_note_restart();
        was_subscription_given_up = true;
    }

    CUptiResult result = cupti.subscribe_v2(handle, callback, data, parameters);

    session.own_subscriptions += result == CUPTI_SUCCESS;
    return end_call(is_locked, result);
}

static CUptiResult CUPTIAPI unsubscribe(CUpti_SubscriberHandle handle)
{
    bool is_shared = subscription_has_handle(handle);
    bool is_locked = is_shared ? begin_call() : step_aside();
    /* JAX's kernel profiler unsubscribes after cuptiFinalize, and throws on any error. */
    CUptiResult result = is_shared ? CUPTI_SUCCESS : cupti.Unsubscribe(handle);

    if (result == CUPTI_SUCCESS && is_shared) {
        subscription_remove_client();
    } else if (result == CUPTI_SUCCESS) {
        session.own_subscriptions -= session.own_subscriptions > 0;
        correlation_note_restart();
    }
    session.has_unsubscribed |= result == CUPTI_SUCCESS;
    return end_call(is_locked, result);
}

/* Imitates cuptiFinalize for the client. The real function would also end our subscription. */
static void finalize_client(void)
{
    for (int kind = 0; kind < MAX_KINDS; kind++) {
        if (session.has_kind[kind] &&
            !(kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && cupti_is_fragile()))
            cupti.ActivityDisable((CUpti_ActivityKind)kind);
    }
    if (lent_buffers > 0)
        cupti.ActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    gets_buffers = false;
    subscription_remove_client();
}

static CUptiResult CUPTIAPI finalize(void)
{
    bool stays = subscription_is_held(), is_locked = stays ? begin_call() : step_aside();
    CUptiResult result = CUPTI_SUCCESS;

    if (stays) {
        finalize_client();
    } else if ((result = cupti.Finalize()) == CUPTI_SUCCESS && is_locked) {
        clock_follow(NULL);
        correlation_note_restart();
    }
    if (result == CUPTI_SUCCESS) {
        session = (struct session){.keeps_cupti = stays && session.keeps_cupti};
        client_lend = (CUpti_BuffersCallbackRequestFunc)NULL;
        client_take_back = (CUpti_BuffersCallbackCompleteFunc)NULL;
    }
    return end_call(is_locked, result);
}

bool client_intercept(void)
{
/* The `?:` makes the compiler check that `hook` has the same type as `original`. */
#define HOOK(name, original, hook)                                                                 \
    ((struct redirection){"cupti" #name, (uintptr_t)(original),                                    \
                          (uintptr_t)(true ? (hook) : (original))})
#define REDIRECT(name, hook) HOOK(name, cupti.name, hook)
    const struct redirection list[] = {
        REDIRECT(ActivityEnable, enable),
        REDIRECT(ActivityEnableAndDump, enable_and_dump),
        REDIRECT(ActivityDisable, disable),
        REDIRECT(ActivityEnableContext, enable_in_context),
        REDIRECT(ActivityDisableContext, disable_in_context),
        HOOK(ActivityEnableRuntimeApi, cupti.enable_call[API_CUDA_RUNTIME], enable_runtime_call),
        HOOK(ActivityEnableDriverApi, cupti.enable_call[API_CUDA_DRIVER], enable_driver_call),
        HOOK(ActivityEnableAllSyncRecords, cupti.enable_all_syncs, enable_all_syncs),
        REDIRECT(ActivityFlushPeriod, set_flush_period),
        REDIRECT(ActivitySetAttribute, set_attribute),
        REDIRECT(SetThreadIdType, set_thread_ids),
        REDIRECT(ActivityRegisterTimestampCallback, register_clock),
        REDIRECT(ActivityRegisterCallbacks, register_buffers),
        REDIRECT(ActivityFlushAll, flush),
        HOOK(ActivityRegisterCallbacks_v2, cupti.register_buffers_v2, register_buffers_v2),
        HOOK(ActivitySetAttribute_v2, cupti.set_attribute_v2, set_attribute_v2),
        REDIRECT(Subscribe, subscribe),
        HOOK(Subscribe_v2, cupti.subscribe_v2, subscribe_v2),
        REDIRECT(Unsubscribe, unsubscribe),
        REDIRECT(Finalize, finalize),
        REDIRECT(EnableCallback, subscription_enable_callback),
        REDIRECT(EnableDomain, subscription_enable_domain),
        REDIRECT(EnableAllDomains, subscription_enable_all),
        REDIRECT(GetCallbackState, subscription_get_state),
        {0},
    };
    static struct redirection lasting[sizeof list / sizeof *list];

    process = system_process_id();
    memcpy(lasting, list, sizeof list);
    return redirect_cupti(lasting);
}

void client_assume_running(void)
{
    has_traced = true;
    tracing_pause();
}

static bool wants_records(void)
{
    for (int kind = 0; kind < MAX_KINDS; kind++) {
        if (session.has_kind[kind] &&
            !(kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && has_left_kernels_on()))
            return true;
    }
    return session.context_kinds > 0 || session.own_subscriptions > 0;
}

bool client_has_finished(void)
{
    bool is_quiet = !has_called_lately;

    has_called_lately = false;
    if (!is_quiet || wants_records() || (has_traced && !has_registered) || session.keeps_cupti)
        return false;
    /* Wait for the client to flush. If we flushed first, Kineto before 2026 would get nothing. */
    return lent_buffers <= 0 || !gets_buffers;
}

/* Discards the records that CUPTI still holds from the pause, as neither side wants them. */
static void clear_leftovers(void)
{
    gets_buffers = false;
    if (has_left_kernels_on() && !cupti_is_fragile())
        cupti.ActivityDisable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    if (lent_buffers > 0 || (buffers_are_lent() && !cupti_is_fragile()))
        cupti.ActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    lent_buffers = 0;
    session = (struct session){0};
}

bool client_start_tracing(void)
{
    clear_leftovers();
    if (was_subscription_given_up && subscription_begin() == CUPTI_SUCCESS)
        was_subscription_given_up = false;
    if (!subscription_is_held())
        calls_note_unwatched();
    if (!subscription_is_held() && tracing_state() == TRACING_PAUSED)
        device_note(API_CUDA, NOTE_PARTIAL,
                    CALLS_GO_UNSEEN ", as CUPTI's callbacks were left to the program's own "
                                    "profiler; start that after the first call of CUDA.");
    return tracing_start(lend, take_back);
}
