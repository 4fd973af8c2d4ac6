#include "collectors/cuda/inside/tracing.h"

#include "agent/ticker.h"
#include "collectors/cuda/inside/activity.h"
#include "collectors/cuda/inside/buffers.h"
#include "collectors/cuda/inside/calls.h"
#include "collectors/cuda/inside/clock.h"
#include "collectors/cuda/inside/correlation.h"

/* Not in the headers of CUPTI 12.1. */
#define THREAD_BUFFERS ((CUpti_ActivityAttribute)9)

static const struct {
    CUpti_ActivityKind kind;
    const char *loss;
} kinds[] = {
    /* Not CUPTI_ACTIVITY_KIND_KERNEL, which makes kernels run one at a time. */
    {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, "Kernels can't be traced"},
    {CUPTI_ACTIVITY_KIND_DEVICE, "Devices are unnamed"},
    {CUPTI_ACTIVITY_KIND_CONTEXT, "Synchronisations lack their device"},
    {CUPTI_ACTIVITY_KIND_RUNTIME, "The runtime's calls are missing"},
    {CUPTI_ACTIVITY_KIND_DRIVER, "The driver's calls are missing"},
    {CUPTI_ACTIVITY_KIND_MEMCPY, "Copies are missing"},
    {CUPTI_ACTIVITY_KIND_MEMCPY2, "Copies between devices are missing"},
    {CUPTI_ACTIVITY_KIND_MEMSET, "Memsets are missing"},
    {CUPTI_ACTIVITY_KIND_SYNCHRONIZATION, "The table `syncs` is missing"},
    {CUPTI_ACTIVITY_KIND_MEMORY2, "Device memory is missing"},
};

struct client_settings client_settings = {.has_all_syncs = true};

static _Atomic enum tracing_state state;
static int64_t started_ns, paused_ns;

/* CUPTI's settings from before we changed them. */
static struct {
    CUpti_ActivityThreadIdType thread_ids;
    uint8_t has_thread_buffers;
    bool were_buffers_changed;
} earlier;

enum tracing_state tracing_state(void)
{
    return state;
}

int64_t tracing_since_ns(void)
{
    return started_ns;
}

static bool set_thread_buffers(uint8_t has_them)
{
    return cupti.ActivitySetAttribute(THREAD_BUFFERS, &(size_t){sizeof has_them}, &has_them) ==
           CUPTI_SUCCESS;
}

/*
 * With a buffer for each thread, launches take no lock. But before 12.6 Update 2, flushing such
 * buffers while threads write is unsafe. The setting can't change while kernels are traced.
 */
static void choose_thread_buffers(void)
{
    earlier.were_buffers_changed =
        !cupti_is_fragile() &&
        cupti.ActivityGetAttribute(THREAD_BUFFERS, &(size_t){sizeof earlier.has_thread_buffers},
                                   &earlier.has_thread_buffers) == CUPTI_SUCCESS &&
        (bool)earlier.has_thread_buffers != cupti.has_safe_thread_buffers &&
        set_thread_buffers(cupti.has_safe_thread_buffers);
}

static bool can_skip_empty_polls(void)
{
    return cupti.enable_all_syncs && cupti_has_cheap_syncs();
}

static void apply_settings(void)
{
    choose_thread_buffers();
    cupti.GetThreadIdType(&earlier.thread_ids);
    cupti_check(cupti.SetThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM), NOTE_PARTIAL,
                "Calls have the wrong tid");
    if (can_skip_empty_polls())
        cupti.enable_all_syncs(false);
    /* We avoid flushing CUPTI 13.0.0, so have it return full buffers on its own. */
    if (cupti_is_fragile())
        cupti.ActivityFlushPeriod(TICK_NS / 1000000);
}

static void restore_settings(void)
{
    if (earlier.were_buffers_changed)
        set_thread_buffers(earlier.has_thread_buffers);
    cupti.SetThreadIdType(earlier.thread_ids);
    if (can_skip_empty_polls())
        cupti.enable_all_syncs(client_settings.has_all_syncs);
    if (cupti_is_fragile())
        cupti.ActivityFlushPeriod(client_settings.flush_period_ms);
}

static bool is_wanted(CUpti_ActivityKind kind)
{
    return kind != CUPTI_ACTIVITY_KIND_SYNCHRONIZATION || cupti_has_cheap_syncs();
}

static bool enable_kinds(bool is_late)
{
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        CUpti_ActivityKind kind = kinds[i].kind;
        bool dumps = is_late && kind == CUPTI_ACTIVITY_KIND_DEVICE && !activity_has_devices();

        if (is_wanted(kind) &&
            !cupti_check((dumps ? cupti.ActivityEnableAndDump : cupti.ActivityEnable)(kind),
                         i ? NOTE_PARTIAL : NOTE_FAILED, kinds[i].loss) &&
            i == 0)
            return false;
    }
    calls_mute_unlisted();
    return true;
}

static void keep_records(enum activity_filter filter)
{
    activity_set_filter(filter);
    if (filter != KEEP_FINISHED)
        buffers_write_off(filter == KEEP_NOTHING);
}

static void describe_library(void)
{
    device_note(API_CUDA, NOTE_WORKS, "Traced by %.400s, version %u.", cupti.path, cupti.version);
    device_note(API_CUDA, NOTE_WORKS, "%s", cupti_faults_in_long_traces(cupti.version));
    if (cupti_is_fragile())
        device_note(API_CUDA, NOTE_PARTIAL, CUPTI_IS_FRAGILE);
    if (!cupti_has_cheap_syncs())
        device_note(API_CUDA, NOTE_WORKS,
                    "With CUPTI 12.8, `syncs` has no device or stream, as asking for them would "
                    "slow every event.");
}

bool tracing_start(CUpti_BuffersCallbackRequestFunc lend,
                   CUpti_BuffersCallbackCompleteFunc take_back)
{
    bool is_late = atomic_exchange(&state, TRACING_STARTING) == TRACING_PAUSED;

    apply_settings();
    clock_synchronize();
    keep_records(KEEP_ALL);
    if (!cupti_check(cupti.ActivityRegisterCallbacks(lend, take_back), NOTE_FAILED,
                     NOTHING_IS_TRACED) ||
        !enable_kinds(is_late)) {
        restore_settings();
        state = TRACING_OFF;
        return false;
    }
    if (!started_ns)
        describe_library();
    started_ns = agent_monotonic_ns();
    /* Fails if a call from the program's profiler timed out meanwhile, and so ended tracing. */
    if (!atomic_compare_exchange_strong(&state, &(enum tracing_state){TRACING_STARTING},
                                        TRACING_ON))
        return false;
    if (is_late)
        device_emit(RECORD_PAUSE, API_CUDA, &(struct wire_pause){paused_ns, started_ns}, NO_NAME);
    return true;
}

/* Stops tracing. Takes our buffers back, so that the next profiler's records don't go in them. */
static void turn_off(void)
{
    /* Start at 1 in CUPTI 13.0.0, which can hang when kinds[0], kernel tracing, is disabled. */
    for (size_t i = cupti_is_fragile(); i < sizeof kinds / sizeof *kinds; i++) {
        if (is_wanted(kinds[i].kind))
            cupti.ActivityDisable(kinds[i].kind);
    }
    /* Flush finished work first. KEEP_FINISHED would drop any that CUPTI failed to time. */
    if (!cupti_is_fragile())
        cupti.ActivityFlushAll(0);
    keep_records(KEEP_FINISHED);
    cupti.ActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    keep_records(KEEP_NOTHING);
    restore_settings();
}

void tracing_pause(void)
{
    bool was_on = atomic_exchange(&state, TRACING_PAUSED) == TRACING_ON;

    paused_ns = agent_monotonic_ns();
    if (was_on)
        turn_off();

    struct activity_progress progress = activity_take_progress();
    int64_t known_ns = progress.known_ns > started_ns ? progress.known_ns : started_ns + 1;

    if (progress.unfinished_work > 0 && known_ns < paused_ns)
        paused_ns = known_ns;
    correlation_note_pause();
    device_emit(RECORD_PAUSE, API_CUDA,
                &(struct wire_pause){paused_ns, 0, (uint64_t)progress.unfinished_work}, NO_NAME);
}

void tracing_stop(void)
{
    if (atomic_exchange(&state, TRACING_OFF) == TRACING_ON)
        turn_off();
}

void tracing_abandon(void)
{
    state = TRACING_OFF;
}
