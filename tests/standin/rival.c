/*
 * Makes the calls of CUPTI that these profilers make, in their order, and prints what it got.
 *
 * - old-kineto subscribes for good. For each session it gives CUPTI its clock, and registers. It
 *   finds no records if all its buffers came back before it collects.
 * - kineto is the same since 2026-08-13, with neither the subscription nor that fault.
 * - teardown is kineto with TEARDOWN_CUPTI=1, which ends by cuptiFinalize inside a callback.
 * - threaded is kineto with a buffer for each thread, when it leaves that set.
 * - xla subscribes for each session, hears launches, and leaves kernels enabled.
 * - xla-v2 is the same through cuptiSubscribe_v2, falling back to the older activity functions.
 * - proton enables kinds before it registers, and always finalises.
 * - mosaic is JAX's kernel profiler, which finalises and only then unsubscribes.
 * - toggler registers once, and then only enables and disables.
 * - listener only hears a whole domain of callbacks.
 *
 * Like Kineto, it frees only the buffers that it lent, and expects the ids of pthread_self.
 */
#include "rival.h"

#include <dlfcn.h>
#include <pthread.h>

#include "tracing.h"

enum { BUFFER_BYTES = 4 << 20, MAX_BUFFERS = 1024, THREAD_BUFFERS = 9 };

/* clang-format off */
#define FUNCTIONS(X) \
    X(Subscribe) X(Unsubscribe) X(EnableCallback) X(EnableDomain) X(Finalize) X(ActivityEnable) \
    X(ActivityDisable) X(ActivitySetAttribute) X(ActivityRegisterCallbacks) \
    X(ActivityRegisterTimestampCallback)
/* clang-format on */

/* The functions that the step `look-up` gets from dlsym. */
static struct {
#define POINTER(name) __typeof__(cupti##name) *name; /* NOLINT(bugprone-macro-parentheses) */
    FUNCTIONS(POINTER)
} found;

#define CALL(name, ...)                                                                            \
    check(#name, found.name ? found.name(__VA_ARGS__) : cupti##name(__VA_ARGS__))

static const CUpti_ActivityKind kinds[] = {CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_RUNTIME,
                                           CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                           CUPTI_ACTIVITY_KIND_SYNCHRONIZATION};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static uint8_t *buffers[MAX_BUFFERS];
static CUpti_SubscriberHandle subscriber;
static bool has_own_clock;
static _Atomic bool is_tearing_down;
static _Atomic uint32_t main_thread;
static uint64_t start_time;

static struct counts {
    int kernels, timed_kernels, calls, syncs, strange_records, strange_buffers;
} counts;
static _Atomic int callbacks, strange_callbacks;

static void check(const char *name, CUptiResult result)
{
    if (result != CUPTI_SUCCESS)
        printf("cupti%s gave %d\n", name, result);
}

/* Like a CPU's cycle counter, this clock has its own rate and its own origin. */
static uint64_t CUPTIAPI read_own_clock(void)
{
    return (uint64_t)standin_now_ns() * 3 + 12345678901234;
}

static uint64_t now(void)
{
    uint64_t time = read_own_clock();

    if (!has_own_clock)
        cuptiGetTimestamp(&time);
    return time;
}

static void CUPTIAPI lend(uint8_t **bytes, size_t *size, size_t *max_records)
{
    size_t place = 0;

    pthread_mutex_lock(&mutex);
    while (buffers[place])
        place++;
    *bytes = buffers[place] = malloc(BUFFER_BYTES);
    *size = BUFFER_BYTES;
    *max_records = 0;
    pthread_mutex_unlock(&mutex);
}

static void count(const union activity *record)
{
    /* A millisecond is allowed for the conversion. */
    uint64_t earliest = start_time - 3 * MS, latest = now() + 3 * MS;

    if (record->any.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL &&
        strcmp(record->kernel.name, "inside") == 0) {
        counts.kernels++;
        counts.timed_kernels += record->kernel.start >= earliest && record->kernel.end <= latest;
    } else if (record->any.kind == CUPTI_ACTIVITY_KIND_RUNTIME) {
        counts.calls += record->call.threadId == main_thread;
    } else if (record->any.kind == CUPTI_ACTIVITY_KIND_SYNCHRONIZATION) {
        counts.syncs++;
    } else {
        counts.strange_records += record->any.kind != CUPTI_ACTIVITY_KIND_MEMCPY &&
                                  record->any.kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
    }
}

static void CUPTIAPI take_back(CUcontext context, uint32_t stream, uint8_t *bytes, size_t size,
                               size_t filled)
{
    CUpti_Activity *record = NULL;
    size_t place = 0;

    (void)context, (void)stream, (void)size;
    pthread_mutex_lock(&mutex);
    while (place < MAX_BUFFERS && buffers[place] != bytes)
        place++;
    if (place < MAX_BUFFERS) {
        while (cuptiActivityGetNextRecord(bytes, filled, &record) == CUPTI_SUCCESS)
            count((const void *)record);
        free(bytes);
        buffers[place] = NULL;
    } else {
        counts.strange_buffers++;
    }
    pthread_mutex_unlock(&mutex);
}

static void CUPTIAPI hear(void *data, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                          const void *details)
{
    const CUpti_CallbackData *call = details;

    if (data != &counts || domain != CUPTI_CB_DOMAIN_RUNTIME_API) {
        strange_callbacks++;
    } else if (is_tearing_down && call->callbackSite == CUPTI_API_EXIT) {
        CALL(Unsubscribe, subscriber);
        check("Finalize", found.Finalize ? found.Finalize() : cuptiFinalize());
        is_tearing_down = has_own_clock = false;
        subscriber = NULL;
    } else if (is_tearing_down || STANDIN_THREAD() != main_thread) {
        return;
    } else if (call->callbackSite == CUPTI_API_ENTER) {
        *call->correlationData = id;
        callbacks++;
    } else {
        strange_callbacks += *call->correlationData != id;
    }
}

static bool is(const char *profiler, const char *names)
{
    const char *place = strstr(names, profiler);

    while (place && !((place == names || place[-1] == ' ') && place[strlen(profiler)] <= ' '))
        place = strstr(place + 1, profiler);
    return place;
}

#define KINETOS "old-kineto kineto teardown threaded"

static void subscribe(const char *profiler)
{
#if !defined STANDIN_12 && CUPTI_API_VERSION >= 130000
    if (is(profiler, "xla-v2")) {
        check("Subscribe_v2", cuptiSubscribe_v2(&subscriber, hear, &counts, NULL));
        return;
    }
#endif
    (void)profiler;
    CALL(Subscribe, &subscriber, hear, &counts);
}

static void set_thread_buffers(uint8_t has_them)
{
    CALL(ActivitySetAttribute, (CUpti_ActivityAttribute)THREAD_BUFFERS, &(size_t){1}, &has_them);
}

static void start(const char *profiler)
{
    static bool has_registered;

    main_thread = STANDIN_THREAD();
    if (!subscriber && is(profiler, "old-kineto xla xla-v2 proton mosaic listener"))
        subscribe(profiler);
    if (subscriber && is(profiler, "xla xla-v2"))
        CALL(EnableCallback, true, subscriber, CUPTI_CB_DOMAIN_RUNTIME_API,
             CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000);
    if (subscriber && is(profiler, "proton listener"))
        CALL(EnableDomain, true, subscriber, CUPTI_CB_DOMAIN_RUNTIME_API);
    if (is(profiler, "listener"))
        return;
    if (is(profiler, KINETOS)) {
        CALL(ActivityRegisterTimestampCallback, read_own_clock);
        has_own_clock = true;
    }
    if (is(profiler, "threaded"))
        set_thread_buffers(true);
    start_time = now();
    if (!is(profiler, "proton") && !(has_registered && is(profiler, "toggler")))
        CALL(ActivityRegisterCallbacks, lend, take_back);
    has_registered = true;
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        CALL(ActivityEnable, kinds[i]);
#if !defined STANDIN_12 && CUPTI_API_VERSION >= 23
    if (is(profiler, "teardown"))
        check("ActivityEnableRuntimeApi",
              cuptiActivityEnableRuntimeApi(CUPTI_RUNTIME_TRACE_CBID_cudaGetDevice_v3020, false));
#endif
    if (is(profiler, "proton")) {
        /*
         * Imitate another thread's call arriving after the kinds are enabled, but before the
         * callbacks are registered.
         */
        standin_tracer->add(&(union activity){.copy = {CUPTI_ACTIVITY_KIND_MEMCPY}}, 1, 2);
        CALL(ActivityRegisterCallbacks, lend, take_back);
    }
}

static void stop(const char *profiler)
{
    if (subscriber && is(profiler, "proton listener"))
        CALL(EnableDomain, false, subscriber, CUPTI_CB_DOMAIN_RUNTIME_API);
    if (subscriber && is(profiler, "xla xla-v2 proton listener")) {
        CALL(Unsubscribe, subscriber);
        subscriber = NULL;
    }
    for (size_t i = 0; !is(profiler, "listener") && i < sizeof kinds / sizeof *kinds; i++) {
        if (kinds[i] != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL || !is(profiler, "xla xla-v2"))
            CALL(ActivityDisable, kinds[i]);
    }
}

static bool has_lent(void)
{
    bool is_any_lent = false;

    pthread_mutex_lock(&mutex);
    for (size_t i = 0; i < MAX_BUFFERS; i++)
        is_any_lent |= buffers[i] != NULL;
    pthread_mutex_unlock(&mutex);
    return is_any_lent;
}

static void collect(const char *profiler)
{
    uint32_t version = 0;

    cuptiGetVersion(&version);
    if (!has_lent() && is(profiler, "old-kineto"))
        counts = (struct counts){0};
    if (has_lent() || !is(profiler, KINETOS " listener")) {
        check("ActivityFlushAll", cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
        if (is(profiler, "old-kineto kineto teardown") && version >= 21)
            set_thread_buffers(false);
    }
    if (is(profiler, "proton mosaic"))
        check("Finalize", found.Finalize ? found.Finalize() : cuptiFinalize());
    if (is(profiler, "mosaic")) {
        CALL(Unsubscribe, subscriber);
        subscriber = NULL;
    }
    if (is(profiler, "teardown")) {
        subscribe(profiler);
        is_tearing_down = true;
        CALL(EnableDomain, true, subscriber, CUPTI_CB_DOMAIN_RUNTIME_API);
    }
    pthread_mutex_lock(&mutex);
    printf("%d kernels, %d timed, %d calls, %d syncs, %d callbacks, %d strange\n", counts.kernels,
           counts.timed_kernels, counts.calls, counts.syncs, callbacks,
           counts.strange_records + counts.strange_buffers + strange_callbacks);
    counts = (struct counts){0};
    callbacks = strange_callbacks = 0;
    pthread_mutex_unlock(&mutex);
}

static void look_up(void)
{
#ifndef _WIN32
    void *library = dlopen("libcupti.so.13", RTLD_LAZY);

#define LOOK_UP(name) *(void **)&found.name = dlsym(library, "cupti" #name);
    FUNCTIONS(LOOK_UP)
#endif
}

void rival_do(const char *step, const char *profiler)
{
    if (strcmp(step, "start") == 0)
        start(profiler);
    else if (strcmp(step, "stop") == 0)
        stop(profiler);
    else if (strcmp(step, "collect") == 0)
        collect(profiler);
    else
        look_up();
}
