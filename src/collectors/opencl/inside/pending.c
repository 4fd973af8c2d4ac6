#include "collectors/opencl/inside/pending.h"

#include <sched.h>

#include "agent/table.h"
#include "agent/ticker.h"

enum {
    LAUNCHES_PER_COLLECTION = 64,
    /* COLLECT_NOW skips at most this many unfinished commands, to avoid quadratic time. */
    MAX_PASSED_IN_HASTE = 64,
    MAX_WAIT_NS = 100000000,
};

struct pending_event {
    struct pending_event *next;
    cl_event event;
    uint64_t correlation;
};

/* Every list that was ever used. It only grows, at the front. */
static _Atomic(struct pending *) listed;
static atomic_bool has_ticker;

static bool tick(void)
{
    pending_collect_all(COLLECT_THOROUGHLY);
    return true;
}

static struct ticker ticker = {.tick = tick};

static void collect_at_exit(void)
{
    if (ticker_finish(&ticker))
        tick();
}

/* Runs at the first command. The driver has called atexit by then, so our handler runs first. */
static void start_ticker(void)
{
    struct caller_state caller = agent_save_caller();

    if (!ticker_start(&ticker))
        device_note(API_OPENCL, NOTE_PARTIAL,
                    "No thread could be started, so a kill loses the times of all commands since "
                    "the program last waited; raise `ulimit -u`.");
    atexit(collect_at_exit);
    agent_restore_caller(caller);
}

static void complete(cl_event event, const struct wire_completion *completion)
{
    device_emit(RECORD_COMPLETION, API_OPENCL, completion, NO_NAME);
    driver.clReleaseEvent(event);
}

void pending_add(struct pending *pending, cl_event event, uint64_t correlation)
{
    PROTECT_ERRNO;
    struct pending_event *added = malloc(sizeof *added);

    if (!added) {
        complete(event, &(struct wire_completion){correlation});
        return;
    }
    *added = (struct pending_event){NULL, event, correlation};
    pending->count++;
    LIST_PUSH(&pending->added, added);
    if (!pending->is_listed && !atomic_exchange(&pending->is_listed, true))
        LIST_PUSH(&listed, pending);
    if (!has_ticker && !atomic_exchange(&has_ticker, true))
        start_ticker();
    if (++pending->launches % LAUNCHES_PER_COLLECTION == 0)
        pending_collect(pending, COLLECT_IF_FREE);
}

/* Locks the list. The wait is limited, as the holder may be in a driver call that waits for us. */
static bool become_poller(struct pending *pending, bool waits)
{
    int64_t deadline_ns = 0;

    for (void *holder = NULL;
         !atomic_compare_exchange_strong(&pending->poller, &holder, __builtin_thread_pointer());
         holder = NULL) {
        deadline_ns = deadline_ns ? deadline_ns : agent_monotonic_ns() + MAX_WAIT_NS;
        if (!waits || holder == __builtin_thread_pointer() || agent_monotonic_ns() > deadline_ns)
            return false;
        sched_yield();
    }
    return true;
}

static void take_added(struct pending *pending)
{
    struct pending_event *newest = atomic_exchange(&pending->added, NULL), *oldest = NULL;

    for (struct pending_event *event = newest, *earlier; event; event = earlier) {
        earlier = event->next;
        event->next = oldest;
        oldest = event;
    }
    if (!oldest)
        return;
    *(pending->first ? &pending->last->next : &pending->first) = oldest;
    pending->last = newest;
}

static bool ask_times(cl_event event, struct wire_completion *times)
{
    if (!ASK(clGetEventProfilingInfo, event, CL_PROFILING_COMMAND_END, &times->end_ns))
        return false;
    (void)ASK(clGetEventProfilingInfo, event, CL_PROFILING_COMMAND_START, &times->start_ns);
    (void)ASK(clGetEventProfilingInfo, event, CL_PROFILING_COMMAND_QUEUED, &times->queued_ns);
    return true;
}

/* Asking for the status makes some drivers flush the queue, so COLLECT_IF_FREE doesn't ask. */
static bool has_ended(cl_event event, enum collect_effort effort, struct wire_completion *times)
{
    cl_int status = CL_COMPLETE;

    if (ask_times(event, times))
        return true;
    if (effort == COLLECT_IF_FREE)
        return false;
    (void)ASK(clGetEventInfo, event, CL_EVENT_COMMAND_EXECUTION_STATUS, &status);
    if (status == CL_COMPLETE)
        ask_times(event, times);
    return status <= CL_COMPLETE;
}

static void collect(struct pending *pending, enum collect_effort effort)
{
    struct pending_event **link = &pending->first, *kept = NULL;
    size_t passed = 0;
    PROTECT_ERRNO;

    take_added(pending);
    for (struct pending_event *event; (event = *link);) {
        struct wire_completion times = {event->correlation};

        if (has_ended(event->event, effort, &times)) {
            *link = event->next;
            pending->last = event->next ? pending->last : kept;
            complete(event->event, &times);
            pending->count--;
            free(event);
        } else if (pending->is_unordered &&
                   (effort == COLLECT_THOROUGHLY || passed++ < MAX_PASSED_IN_HASTE)) {
            kept = event;
            link = &event->next;
        } else {
            break;
        }
    }
}

void pending_collect(struct pending *pending, enum collect_effort effort)
{
    if (pending->count == 0 || !become_poller(pending, effort != COLLECT_IF_FREE))
        return;
    collect(pending, effort);
    pending->poller = NULL;
}

void pending_collect_all(enum collect_effort effort)
{
    for (struct pending *pending = listed; pending; pending = pending->next)
        pending_collect(pending, effort);
}

cl_int pending_count_references(struct pending *pending, cl_event event, cl_uint *count)
{
    bool is_collector = become_poller(pending, true);
    cl_int result =
        driver.clGetEventInfo(event, CL_EVENT_REFERENCE_COUNT, sizeof *count, count, NULL);

    if (!is_collector)
        return result;
    take_added(pending);
    for (const struct pending_event *held = pending->first; held; held = held->next)
        *count -= result == CL_SUCCESS && held->event == event;
    pending->poller = NULL;
    return result;
}

void pending_forget_all(void)
{
    for (struct pending *pending = listed; pending; pending = pending->next) {
        pending->added = pending->first = pending->last = NULL;
        pending->count = 0;
        pending->poller = NULL;
    }
    has_ticker = false;
}
