/*
 * A context is locked from the entry to the exit of each launch, so that no other thread's kernel
 * falls into a range. One lock for all would hang a thread behind a collective that waits for it.
 * Callbacks are never turned off, as a lock whose exit went unseen would stay taken.
 */
#include "agent/cuda/counters/counters.h"

#include <pthread.h>

#include "agent/cuda/calls.h"
#include "agent/cuda/counters/choice.h"
#include "agent/cuda/counters/meter.h"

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
    _Atomic(void *) owner; /* the thread that holds the mutex */
    unsigned depth;        /* CUPTI may launch kernels of its own */
    bool is_measuring;
    struct meter meter;
} meters[MAX_CONTEXTS];

static uint8_t duties[MAX_CALLS];
static atomic_bool is_started, is_stopped;
/* Of streams into graphs. Waiting for the GPU meanwhile would make the capture fail. */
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

void counters_start(CUpti_SubscriberHandle subscriber)
{
    if (!*agent.area->counters.metrics || !profiler_load() || !choice_prepare())
        return;
    for (size_t i = 0; i < MAX_CONTEXTS; i++)
        pthread_mutex_init(&meters[i].mutex, NULL);

    CUptiResult result = cupti.EnableCallback(true, subscriber, CUPTI_CB_DOMAIN_RESOURCE,
                                              CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING);

    for (uint32_t id = 1; id < MAX_CALLS; id++) {
        duties[id] = (uint8_t)duty_of(calls_name(API_CUDA_DRIVER, id));
        if (duties[id] != DUTY_NONE && result == CUPTI_SUCCESS)
            result = cupti.EnableCallback(true, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id);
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

/* False if this thread had it already. */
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

static void enter_launch(enum duty duty, const CUpti_CallbackData *call)
{
    struct guarded_meter *guarded = find_or_add_meter(call->context);
    const char *symbol = duty == DUTY_KERNEL && call->symbolName ? call->symbolName : "";

    if ((guarded && !take(guarded)) || is_over() || open_captures > 0 ||
        (duty == DUTY_KERNEL && !choice_matches(symbol)) || !choice_is_open())
        return;
    if (duty == DUTY_GRAPH)
        count(MEASURING_GRAPH);
    else if (choice_is_collective(symbol))
        count(MEASURING_COLLECTIVE);
    else if (choice_takes_turn() &&
             !(guarded && (guarded->is_measuring = meter_begin(&guarded->meter, call->context))))
        count(MEASURING_FAILED);
}

static void leave_launch(const CUpti_CallbackData *call)
{
    struct guarded_meter *guarded = find_meter(call->context);

    if (!guarded || guarded->owner != __builtin_thread_pointer())
        return;
    if (guarded->depth == 1) {
        if (guarded->is_measuring)
            count(meter_end(&guarded->meter, call->correlationId) ? MEASURING_DONE
                                                                  : MEASURING_FAILED);
        guarded->is_measuring = false;
        if (guarded->meter.session && is_over())
            meter_release(&guarded->meter);
    }
    give_back(guarded);
}

static void follow_capture(enum duty duty, const CUpti_CallbackData *call)
{
    bool is_entry = call->callbackSite == CUPTI_API_ENTER;
    CUresult result = is_entry ? CUDA_SUCCESS : *(const CUresult *)call->functionReturnValue;
    struct guarded_meter *guarded = find_meter(call->context);

    if (duty == DUTY_BEGIN_CAPTURE && is_entry) {
        open_captures++;
        /* Lets a measurement on another thread end first. */
        if (guarded) {
            take(guarded);
            give_back(guarded);
        }
    } else if (duty == DUTY_BEGIN_CAPTURE ? result != CUDA_SUCCESS
                                          : !is_entry && open_captures > 0) {
        open_captures--;
    }
}

static void forget_context(CUcontext context)
{
    struct guarded_meter *guarded = find_meter(context);

    if (!guarded)
        return;
    take(guarded);
    meter_release(&guarded->meter);
    guarded->meter.has_failed = false;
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
        leave_launch(call);
    agent_restore_caller(caller);
}
