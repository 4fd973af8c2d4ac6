/*
 * Each context is locked from the entry to the exit of a launch, so that no other thread's kernel
 * is measured with it. A single lock for all contexts could deadlock, as a collective on one GPU
 * waits for a launch on another. Callbacks are never turned off, as a missed exit would leave its
 * lock taken.
 */
#include "collectors/cuda/inside/counters.h"

#include <pthread.h>

#include "collectors/cuda/inside/calls.h"
#include "collectors/cuda/inside/counters/choice.h"
#include "collectors/cuda/inside/counters/fences.h"
#include "collectors/cuda/inside/counters/meter.h"
#include "collectors/cuda/inside/subscription.h"

enum { MAX_CONTEXTS = 64 };

enum duty {
    DUTY_NONE,
    DUTY_KERNEL,
    DUTY_GRAPH,
    DUTY_BEGIN_CAPTURE,
    DUTY_END_CAPTURE,
};

static struct guarded_meter {
    _Atomic(CUcontext) context;
    pthread_mutex_t mutex;
    _Atomic(void *) owner;  /* the thread that holds the mutex */
    unsigned depth;         /* nested launches: CUPTI may launch kernels of its own */
    atomic_bool is_retired; /* the meter is done measuring, so launches need no lock */
    atomic_int open_captures;
    bool is_measuring, needs_fence;
    struct meter meter;
    struct fences fences;
} meters[MAX_CONTEXTS];

static uint8_t duties[MAX_CALLS];
static atomic_bool is_started, is_stopped;
/* The number of stream captures in progress. Waiting for the GPU would make a capture fail. */
static atomic_int open_captures;

static enum duty duty_of(struct device_name name)
{
    static const struct {
        const char *name;
        enum duty duty;
    } known[] = {
        {"cuLaunchKernel", DUTY_KERNEL},
        {"cuLaunchKernelEx", DUTY_KERNEL},
        {"cuLaunchCooperativeKernel", DUTY_KERNEL},
        {"cuGraphLaunch", DUTY_GRAPH},
        {"cuStreamBeginCapture", DUTY_BEGIN_CAPTURE},
        {"cuStreamBeginCaptureToGraph", DUTY_BEGIN_CAPTURE},
        {"cuStreamEndCapture", DUTY_END_CAPTURE},
    };

    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        if (strlen(known[i].name) == name.size && memcmp(known[i].name, name.text, name.size) == 0)
            return known[i].duty;
    }
    return DUTY_NONE;
}

void counters_start(void)
{
    if (!*agent.area->counters.metrics || !profiler_load() || !fences_load() || !choice_prepare())
        return;
    for (size_t i = 0; i < MAX_CONTEXTS; i++)
        pthread_mutex_init(&meters[i].mutex, NULL);

    CUptiResult result = subscription_want(true, CUPTI_CB_DOMAIN_RESOURCE,
                                           CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING);

    for (uint32_t id = 1; id < MAX_CALLS; id++) {
        duties[id] = (uint8_t)duty_of(calls_name(API_CUDA_DRIVER, id));
        if (duties[id] != DUTY_NONE && result == CUPTI_SUCCESS)
            result = subscription_want(true, CUPTI_CB_DOMAIN_DRIVER_API, id);
    }
    is_started = profiler_check(result);
}

void counters_stop(void)
{
    is_stopped = true;
}

static struct guarded_meter *find_meter(CUcontext context)
{
    for (size_t i = 0; context && i < MAX_CONTEXTS; i++) {
        if (meters[i].context == context)
            return &meters[i];
    }
    return NULL;
}

static struct guarded_meter *find_or_add_meter(CUcontext context)
{
    static pthread_mutex_t adding = PTHREAD_MUTEX_INITIALIZER;
    struct guarded_meter *found = find_meter(context);

    if (found || !context)
        return found;
    pthread_mutex_lock(&adding);
    found = find_meter(context);
    for (size_t i = 0; !found && i < MAX_CONTEXTS; i++) {
        if (!meters[i].context)
            (found = &meters[i])->context = context;
    }
    pthread_mutex_unlock(&adding);
    return found;
}

/* Locks the meter recursively. Returns false if this thread already held the lock. */
static bool take(struct guarded_meter *guarded)
{
    if (guarded->owner != __builtin_thread_pointer()) {
        pthread_mutex_lock(&guarded->mutex);
        guarded->owner = __builtin_thread_pointer();
    }
    return guarded->depth++ == 0;
}

static void give_back(struct guarded_meter *guarded)
{
    if (--guarded->depth == 0) {
        guarded->owner = NULL;
        pthread_mutex_unlock(&guarded->mutex);
    }
}

static void count(enum measuring outcome)
{
    device_emit(RECORD_MEASURING, API_CUDA, &(struct wire_measuring){outcome}, NO_NAME);
}

static bool is_over(void)
{
    return is_stopped || choice_is_over();
}

static void take_turn(struct guarded_meter *guarded, CUcontext context)
{
    if (guarded && !guarded->is_retired && !fences_have_passed(&guarded->fences))
        count(MEASURING_BEHIND_COLLECTIVE);
    else if (choice_takes_turn() &&
             !(guarded && !guarded->is_retired &&
               (guarded->is_measuring = meter_begin(&guarded->meter, context))))
        count(MEASURING_FAILED);
}

static void enter_launch(enum duty duty, const CUpti_CallbackData *call)
{
    struct guarded_meter *guarded = find_or_add_meter(call->context);
    const char *symbol = duty == DUTY_KERNEL && call->symbolName ? call->symbolName : "";
    bool is_locked =
        guarded && (!guarded->is_retired || guarded->owner == __builtin_thread_pointer());

    if ((is_locked && !take(guarded)) || is_over())
        return;

    bool is_collective = choice_is_collective(symbol), is_capturing = open_captures > 0;

    /* A graph launch needs a fence too, as the graph may contain collectives. */
    if (is_locked)
        guarded->needs_fence = !is_capturing && (is_collective || duty == DUTY_GRAPH);
    if ((duty == DUTY_KERNEL && !choice_matches(symbol)) || !choice_is_open())
        return;
    if (is_capturing) {
        count(MEASURING_IN_CAPTURE);
    } else if (duty == DUTY_GRAPH) {
        count(MEASURING_GRAPH);
    } else if (is_collective) {
        choice_name_collective(symbol);
        count(MEASURING_COLLECTIVE);
    } else {
        take_turn(is_locked ? guarded : NULL, call->context);
    }
}

static void leave_launch(CUpti_CallbackId id, const CUpti_CallbackData *call)
{
    struct guarded_meter *guarded = find_meter(call->context);

    if (!guarded || guarded->owner != __builtin_thread_pointer())
        return;
    if (guarded->depth == 1) {
        if (guarded->is_measuring)
            count(meter_end(&guarded->meter, call->correlationId) ? MEASURING_DONE
                                                                  : MEASURING_FAILED);
        if (guarded->needs_fence)
            fences_add(&guarded->fences, id, call);
        guarded->is_measuring = guarded->needs_fence = false;
        if ((is_over() || guarded->meter.has_failed) && open_captures == 0) {
            meter_release(&guarded->meter);
            guarded->is_retired = true;
        }
    }
    give_back(guarded);
}

static void count_capture(struct guarded_meter *guarded, int change)
{
    if (guarded)
        guarded->open_captures += change;
    open_captures += change;
}

static void await_measurements(void)
{
    for (size_t i = 0; i < MAX_CONTEXTS; i++) {
        if (meters[i].context && !meters[i].is_retired) {
            take(&meters[i]);
            give_back(&meters[i]);
        }
    }
}

static void follow_capture(enum duty duty, const CUpti_CallbackData *call)
{
    bool is_entry = call->callbackSite == CUPTI_API_ENTER;
    CUresult result = is_entry ? CUDA_SUCCESS : *(const CUresult *)call->functionReturnValue;
    bool ends_capture = result == CUDA_SUCCESS || result == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED ||
                        result == CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
    struct guarded_meter *guarded = find_or_add_meter(call->context);

    if (duty == DUTY_BEGIN_CAPTURE && is_entry) {
        count_capture(guarded, 1);
        await_measurements();
    } else if (duty == DUTY_BEGIN_CAPTURE ? result != CUDA_SUCCESS
                                          : !is_entry && ends_capture && open_captures > 0) {
        count_capture(guarded, -1);
    }
}

static void forget_context(CUcontext context)
{
    struct guarded_meter *guarded = find_meter(context);

    if (!guarded)
        return;
    take(guarded);
    meter_release(&guarded->meter);
    if (guarded->open_captures > 0 && open_captures >= guarded->open_captures)
        open_captures -= guarded->open_captures;
    guarded->open_captures = 0;
    guarded->fences = (struct fences){0};
    guarded->meter.has_failed = false;
    guarded->is_retired = false;
    guarded->context = NULL;
    give_back(guarded);
}

void counters_on_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *details)
{
    if (!is_started)
        return;

    enum duty duty =
        domain == CUPTI_CB_DOMAIN_DRIVER_API && id < MAX_CALLS ? duties[id] : DUTY_NONE;
    struct caller_state caller = agent_save_caller();
    const CUpti_CallbackData *call = details;

    if (domain == CUPTI_CB_DOMAIN_RESOURCE && id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING)
        forget_context(((const CUpti_ResourceData *)details)->context);
    else if (duty >= DUTY_BEGIN_CAPTURE)
        follow_capture(duty, call);
    else if (duty != DUTY_NONE && call->callbackSite == CUPTI_API_ENTER)
        enter_launch(duty, call);
    else if (duty != DUTY_NONE)
        leave_launch(id, call);
    agent_restore_caller(caller);
}
