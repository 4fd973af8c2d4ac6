/* What the driver calls as it starts, and how CUPTI is drained from then until the exit. */
#include "agent/cuda/activity.h"
#include "agent/cuda/buffers.h"
#include "agent/cuda/calls.h"
#include "agent/cuda/counters/counters.h"
#include "agent/ticker.h"

#define NOTHING_IS_TRACED "CUDA can't be traced"

AGENT_EXPORT int InitializeInjection(void);

static CUpti_SubscriberHandle subscriber;
static atomic_bool has_let_go;

static uint64_t CUPTIAPI timestamp(void)
{
    return (uint64_t)agent_monotonic_ns();
}

static void CUPTIAPI on_callback(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                                 const void *details)
{
    (void)unused;
    calls_on_callback(domain, id, details);
    counters_on_callback(domain, id, details);
}

/* CUPTI has one pair of buffer callbacks, and gives them to whoever asked last. */
static void note_takeover(void)
{
    has_let_go = true;
    counters_stop();
    device_note(API_CUDA, NOTE_PARTIAL,
                "Another client of CUPTI, such as torch.profiler, took its records over, and the "
                "rest of the run is missing; turn that off.");
}

/* The recording has ended before the program, which should now run at full speed. */
static void stop_tracing(void)
{
    has_let_go = true;
    calls_forget_callbacks(subscriber);
    if (!cupti_is_fragile())
        activity_disable();
}

static bool tick(void)
{
    static int64_t earlier_sync_ns;
    static bool has_failed;
    CUptiResult result = cupti_is_fragile() ? CUPTI_SUCCESS : cupti.ActivityFlushAll(0);

    if (!has_failed)
        has_failed = !cupti_check(result, NOTE_PARTIAL, "Records could not be fetched in time");
    buffers_report();
    /* By now, a call that had returned a tick ago has put its record somewhere. */
    if (earlier_sync_ns && !buffers_were_lent_since(earlier_sync_ns))
        note_takeover();
    else if (agent.area->stopped)
        stop_tracing();
    earlier_sync_ns = calls_last_sync_ns();
    return !has_let_go;
}

static struct ticker ticker = {.tick = tick};

/* Never cuptiFinalize: it crashes with graphs, and while other threads use CUDA. */
static void flush_at_exit(void)
{
    counters_stop(); /* the libraries behind them are about to be torn down */
    if (!ticker_finish(&ticker) || has_let_go)
        return;

    int64_t time_ns = agent_monotonic_ns();

    if (cupti_check(cupti.ActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED), NOTE_PARTIAL,
                    "The last records could not be fetched") &&
        (buffers_write_off(time_ns) || !buffers_were_lent_since(calls_last_sync_ns())))
        note_takeover();
}

/* It then returns only the buffers that are full. */
static void have_cupti_flush_itself(void)
{
    cupti.ActivityFlushPeriod(TICK_NS / 1000000);
    device_note(API_CUDA, NOTE_PARTIAL,
                "CUPTI 13.0.0 leaves waits for a whole device out of `syncs`, and can crash when "
                "asked for its records, so the last few come only at exit(); update it.");
}

static bool start_tracing(void)
{
    calls_learn_names();
    cupti_check(cupti.SetThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM), NOTE_PARTIAL,
                "Calls have the wrong tid");
    if (!cupti_check(cupti.ActivityRegisterTimestampCallback(timestamp), NOTE_FAILED,
                     NOTHING_IS_TRACED) ||
        !cupti_check(cupti.ActivityRegisterCallbacks(buffers_lend, buffers_take_back), NOTE_FAILED,
                     NOTHING_IS_TRACED) ||
        !activity_enable())
        return false;
    calls_choose(subscriber);
    counters_start(subscriber);
    if (cupti_is_fragile())
        have_cupti_flush_itself();
    if (!ticker_start(&ticker))
        device_note(API_CUDA, NOTE_PARTIAL,
                    "No thread could be started, so records arrive late; raise `ulimit -u`.");
    ticker_at_exit(flush_at_exit);
    return true;
}

static void inject(void)
{
    /* If another tool has subscribed, any other call would disturb it. */
    if (!agent_start() || agent.area->stopped || !cupti_load() ||
        !cupti_check(cupti.Subscribe(&subscriber, on_callback, NULL), NOTE_FAILED,
                     NOTHING_IS_TRACED))
        return;
    if (start_tracing())
        device_note(API_CUDA, NOTE_WORKS, "Traced by %.400s, version %u.", cupti.path,
                    cupti.version);
    else
        cupti.Unsubscribe(subscriber);
}

int InitializeInjection(void)
{
    static atomic_bool has_begun;
    struct caller_state caller = agent_save_caller();

    /* Not pthread_once: starting CUPTI may bring the driver back here on the same thread. */
    if (!atomic_exchange(&has_begun, true))
        inject();
    agent_restore_caller(caller);
    return 1;
}
