/* The entry point that the CUDA driver calls, and the regular fetching of CUPTI's records. */
#include "agent/ticker.h"
#include "collectors/cuda/inside/buffers.h"
#include "collectors/cuda/inside/calls.h"
#include "collectors/cuda/inside/client.h"
#include "collectors/cuda/inside/clock.h"
#include "collectors/cuda/inside/counters.h"
#include "collectors/cuda/inside/redirect.h"
#include "collectors/cuda/inside/subscription.h"
#include "collectors/cuda/inside/tracing.h"

#define START_IS_NOT_TRACED "CUDA was not traced from its start"

AGENT_EXPORT int InitializeInjection(void);

/* Before 12.8, a graph with a conditional node can crash CUPTI (pytorch#134308). */
static void avoid_conditional_graph(void)
{
    if (cupti.version < CUPTI_12_8 && lock_take(&client_lock)) {
        counters_stop();
        if (tracing_state() != TRACING_OFF)
            device_note(API_CUDA, NOTE_ENDED,
                        "The program made a graph with a conditional node, which this CUPTI can "
                        "crash on, and the rest of the run is missing; use CUPTI 12.8 or later.");
        tracing_stop();
        lock_release(&client_lock);
    }
}

static void on_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *details)
{
    enum role entered = calls_on_callback(domain, id, details);

    counters_on_callback(domain, id, details);
    if (entered < ROLE_MAKES_GRAPH)
        return;

    struct caller_state caller = agent_save_caller();
    /* The buffers that CUPTI holds now may be too small for a graph, so flush them. */
    bool retires_buffers =
        entered == ROLE_MAKES_GRAPH && !cupti_is_fragile() && buffers_are_too_small();

    if (entered == ROLE_MAKES_CONDITION)
        avoid_conditional_graph();
    else if ((entered == ROLE_RESETS || retires_buffers) && tracing_state() == TRACING_ON)
        cupti.ActivityFlushAll(0);
    agent_restore_caller(caller);
}

/* Ends tracing after a profiler that we can't intercept has replaced our buffer callbacks. */
static void note_takeover(void)
{
    tracing_abandon();
    counters_stop();
    device_note(API_CUDA, NOTE_ENDED,
                "Another client of CUPTI took its records over, and the rest of the run is "
                "missing; turn that off.");
}

/*
 * Whether another tool got the record of the synchronisation at `sync_ns`. Every synchronisation
 * makes a record, so that must be the case if CUPTI has had no buffer of ours since then.
 */
static bool has_missed_sync(int64_t sync_ns)
{
    return sync_ns > tracing_since_ns() && !buffers_were_lent_since(sync_ns);
}

static void fetch_records(void)
{
    static int64_t earlier_sync_ns;
    static bool has_failed;
    CUptiResult result = cupti_is_fragile() ? CUPTI_SUCCESS : cupti.ActivityFlushAll(0);

    if (!has_failed)
        has_failed = !cupti_check(result, NOTE_PARTIAL, "Records could not be fetched in time");
    clock_synchronize();
    buffers_report();
    /* Check a synchronisation from the previous tick, as CUPTI must have recorded that by now. */
    if (has_missed_sync(earlier_sync_ns)) {
        note_takeover();
    } else if (buffers_are_out_of_memory()) {
        tracing_stop();
        device_note(API_CUDA, NOTE_ENDED,
                    "There was no memory for CUPTI's records, and the rest of the run is missing; "
                    "leave more free, or raise `ulimit -v`.");
    }
    earlier_sync_ns = calls_last_sync_ns();
}

/* Stops our overhead when the recording ends while the program is still running. */
static void end_early(void)
{
    calls_want_callbacks(false);
    if (!cupti_is_fragile())
        tracing_stop();
}

static bool tick(void)
{
    redirect_new_files();
    /* Skip this tick if the lock is taken: the program's profiler may hold it for many seconds. */
    if (!lock_try(&client_lock))
        return true;

    bool has_ended = agent.area->stopped;

    if (has_ended)
        end_early();
    else if (tracing_state() == TRACING_ON)
        fetch_records();
    else if (tracing_state() == TRACING_PAUSED && client_has_finished())
        client_start_tracing();
    lock_release(&client_lock);
    return !has_ended && tracing_state() != TRACING_OFF;
}

static struct ticker ticker = {.tick = tick};

/*
 * Fetches the last records. Doesn't call cuptiFinalize, which crashes if there are graphs or if
 * other threads still use CUDA.
 */
static void flush_at_exit(void)
{
    counters_stop(); /* the libraries that read counters are about to be torn down */
    if (!ticker_finish(&ticker) || agent.area->stopped || !lock_take(&client_lock))
        return;

    int64_t time_ns = agent_monotonic_ns();

    if (tracing_state() == TRACING_ON &&
        cupti_check(cupti.ActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED), NOTE_ENDED,
                    "The last records could not be fetched")) {
        if (buffers_were_lost(time_ns) || has_missed_sync(calls_last_sync_ns()))
            note_takeover();
        /* Later records come only from the CUDA runtime's shutdown. */
        buffers_write_off(true);
    }
    /* Turn tracing off, so that a profiler's calls in a later exit handler record no pause. */
    tracing_abandon();
    lock_release(&client_lock);
}

/*
 * Detects a program that set up tracing before it started CUDA and did not subscribe, as NVIDIA's
 * samples do. CUPTI refuses a flush until buffer callbacks are registered, so a successful flush
 * shows such a program. That is not proven for every release, so we try it only if some file
 * imports the registering function. PyTorch is exempt, as its profiler always starts CUDA first.
 */
static bool is_program_tracing(void)
{
    return some_file_imports("cuptiActivityRegisterCallbacks", "torch_cpu") &&
           cupti.ActivityFlushAll(cupti_is_fragile() ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0) ==
               CUPTI_SUCCESS;
}

/* Subscribes before any other CUPTI call, which could disturb a tool that is already subscribed. */
static bool start(void)
{
    CUptiResult result = subscription_begin();
    bool is_taken = result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED ||
                    result == CUPTI_ERROR_MAX_LIMIT_REACHED;

    if (!cupti_check(result, NOTE_FAILED, is_taken ? START_IS_NOT_TRACED : NOTHING_IS_TRACED) &&
        !is_taken)
        return false;
    if (!buffers_prepare())
        return cupti_check(CUPTI_ERROR_OUT_OF_MEMORY, NOTE_FAILED, NOTHING_IS_TRACED);
    calls_learn_names();
    clock_follow(NULL);
    /* Without interception, our subscription would make CUPTI refuse the program's profiler. */
    if (!client_intercept()) {
        subscription_end();
        device_note(API_CUDA, NOTE_PARTIAL,
                    CALLS_GO_UNSEEN ", as the system forbids changing CUPTI's symbols in memory; "
                                    "allow that in its security policy.");
    }
    if (!is_taken && is_program_tracing()) {
        device_note(
            API_CUDA, NOTE_FAILED,
            START_IS_NOT_TRACED
            ", as the program set up tracing of its own before it started CUDA; turn that off, or start it after the first call of CUDA.");
        is_taken = true;
    }
    if (is_taken)
        client_assume_running();
    else if (!client_start_tracing())
        return false;
    calls_want_callbacks(true);
    if (!is_taken)
        counters_start();
    return true;
}

static void inject(void)
{
    if (!agent_start() || agent.area->stopped || !cupti_load() || !lock_take(&client_lock))
        return;
    subscription_set_listener(on_callback);
    if (start()) {
        if (!ticker_start(&ticker))
            device_note(API_CUDA, NOTE_PARTIAL,
                        "No thread could be started, so records arrive late; raise `ulimit -u`.");
        ticker_at_exit(flush_at_exit);
    } else {
        subscription_end();
    }
    lock_release(&client_lock);
}

int InitializeInjection(void)
{
    static atomic_bool has_begun;
    struct caller_state caller = agent_save_caller();

    /* Not pthread_once: while CUPTI starts, the driver may call us again on this thread. */
    if (!atomic_exchange(&has_begun, true))
        inject();
    agent_restore_caller(caller);
    return 1;
}
