/*
 * Sums up a thread's polls, as a loop makes millions a second. A run of polls is one record, which
 * stays last in the ring and is updated in place. So the recorder sees every poll, even after the
 * thread was killed or has stopped calling MPI.
 */
#include "collectors/mpi/inside/call.h"

#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "agent/sandbox.h"

enum {
    /* A loop that does nothing but poll takes less than this between polls, also in Python. */
    LOOP_NS = 250,
    /*
     * A run of polls ends once the program has worked this long between them. The run's rows omit
     * that work, so this bounds their error. The limit grows with the run, to allow for interrupts.
     */
    MOST_WORK_NS = 1000000,
    POLLING_PER_EXTRA_WORK = 64,
    /* How often to read the thread's resource usage, in a loop that does little but poll. */
    USAGE_PERIOD_NS = 100000,
    SPINNING_PER_WORK = 4,
    /* The most CPU time that a preemption itself may cost, as in a virtual machine. */
    MOST_SWITCH_NS = 250000,
    GAP_PER_SWITCH = 4,
    LOWEST_TICKS_PER_MS = 1000,
};

struct thread_usage {
    int64_t cpu_ns;
    long sleep_count; /* negative where it is unknown */
};

static _Thread_local struct {
    struct mpi_run *record; /* or NULL */
    uint64_t work;          /* the program's own time between the run's polls */
    uint64_t period_began_at, work_before_period;
    bool has_usage; /* `usage` was read when the period began */
    struct thread_usage usage;
} open_run __attribute__((tls_model("initial-exec")));

static struct {
    uint64_t time;
    int64_t monotonic_ns;
} origin;
static _Atomic uint32_t ticks_per_ms;

void polls_prepare(void)
{
    origin.monotonic_ns = agent_monotonic_ns();
    origin.time = agent_time();
}

static uint64_t ticks_of(uint64_t time_ns)
{
    uint32_t rate = atomic_load_explicit(&ticks_per_ms, memory_order_relaxed);

    if (!rate) {
        uint64_t ticks = agent_time() - origin.time;
        int64_t elapsed_ns = agent_monotonic_ns() - origin.monotonic_ns;

        rate = (uint32_t)((double)ticks * 1e6 / (double)(elapsed_ns > 0 ? elapsed_ns : 1));
        rate = rate > LOWEST_TICKS_PER_MS ? rate : LOWEST_TICKS_PER_MS;
        ticks_per_ms = rate;
    }
    return time_ns * rate / 1000000;
}

/* Returns the open run if it is last in `ring`, which a fork or thread exit may have replaced. */
static struct mpi_run *run_in(struct ring_header *ring)
{
    uintptr_t next = (uintptr_t)ring_bytes(ring) + ring_writer(ring)->cursor;

    return (uintptr_t)open_run.record + sizeof(struct mpi_run) == next ? open_run.record : NULL;
}

/* Writes the run to the ring. Returns its copy there, or NULL if it was dropped. */
static struct mpi_run *write_run(struct ring_header *ring, struct mpi_run *run,
                                 enum mpi_record_kind kind)
{
    run->header.kind = (uint8_t)kind;
    return ring_write(ring, run, sizeof *run, FROM_MPI);
}

void polls_end_run(struct ring_header *ring)
{
    const struct mpi_run *record = run_in(ring);

    open_run.record = NULL;
    if (record) {
        struct mpi_run run = *record;

        write_run(ring, &run, RECORD_MPI_POLLED);
    }
}

static void count_poll(struct mpi_run *run, const struct call *call, uint64_t since)
{
    run->header.domain = call->function;
    run->ended_at = call->ended_at;
    run->sums[call->function].count++;
    run->sums[call->function].time += call->ended_at - since;
}

static int64_t ns_of(uint64_t ticks)
{
    return (int64_t)((double)ticks * 1e6 / (double)ticks_of(1000000));
}

/* The calling thread's usage. Reading it takes two system calls. */
static struct thread_usage thread_usage_now(void)
{
    if (!sandbox_allows(CALLS_FOR_TIMERS | CALLS_FOR_CLOCKS))
        return (struct thread_usage){0, -1};

    struct caller_state caller = agent_save_caller();
    struct rusage usage;
    long sleep_count = syscall(SYS_getrusage, RUSAGE_THREAD, &usage) == 0 ? usage.ru_nvcsw : -1;
    /* Use the CPU clock, as the times in `usage` are updated only at the scheduler's tick. */
    int64_t cpu_ns = agent_clock_ns(CLOCK_THREAD_CPUTIME_ID);

    agent_restore_caller(caller);
    return (struct thread_usage){cpu_ns, sleep_count};
}

/*
 * Whether a long gap in a polling loop was the scheduler's doing, and not the program's. On a busy
 * machine a loop loses its CPU between two polls about as often as inside one.
 */
static bool was_preempted(const struct mpi_run *run, uint64_t gap)
{
    if (!open_run.has_usage || gap < ticks_of(USAGE_PERIOD_NS))
        return false;

    int64_t spun_ns = ns_of(run->ended_at - open_run.period_began_at);
    int64_t switch_ns = ns_of(gap) / GAP_PER_SWITCH;
    int64_t most_cpu_ns = spun_ns + (switch_ns < MOST_SWITCH_NS ? switch_ns : MOST_SWITCH_NS);
    struct thread_usage since = open_run.usage, now = thread_usage_now();

    return now.sleep_count >= 0 && now.sleep_count == since.sleep_count &&
           now.cpu_ns > since.cpu_ns && now.cpu_ns - since.cpu_ns <= most_cpu_ns;
}

static void begin_period(uint64_t time, bool has_usage)
{
    open_run.period_began_at = time;
    open_run.work_before_period = open_run.work;
    open_run.has_usage = has_usage;
}

/* Rereads the thread's usage when due. The time that this takes is added to the polls' time. */
static void renew_usage(struct mpi_run *run, enum mpi_function function)
{
    uint64_t length = run->ended_at - open_run.period_began_at;

    if (length <= ticks_of(USAGE_PERIOD_NS))
        return;

    bool is_spinning = open_run.work - open_run.work_before_period < length / SPINNING_PER_WORK;

    if (is_spinning) {
        open_run.usage = thread_usage_now();

        uint64_t now = agent_time();

        run->sums[function].time += now - run->ended_at;
        run->ended_at = now;
    }
    begin_period(run->ended_at, is_spinning);
}

/* Adds the poll to the open run and returns the run; or else ends any run and returns NULL. */
static struct mpi_run *extend_run(const struct call *call)
{
    struct mpi_run *run = run_in(call->ring);

    if (!run)
        return NULL;

    uint64_t gap = call->began_at - run->ended_at;

    if (gap <= ticks_of(LOOP_NS) || was_preempted(run, gap)) {
        count_poll(run, call, run->ended_at);
        return run;
    }

    uint64_t polling = run->ended_at - run->header.time - open_run.work,
             most = ticks_of(MOST_WORK_NS);

    if (gap > most || open_run.work + gap > most + polling / POLLING_PER_EXTRA_WORK) {
        polls_end_run(call->ring);
        return NULL;
    }
    open_run.work += gap;
    count_poll(run, call, call->began_at);
    return run;
}

static void begin_run(struct mpi_run *run, const struct call *call)
{
    *run = (struct mpi_run){.header.time = call->began_at, .facts = MPI_NO_FACTS};
    count_poll(run, call, call->began_at);
}

void polls_add(const struct call *call)
{
    struct mpi_run *extended = extend_run(call), run;

    if (extended) {
        renew_usage(extended, call->function);
        return;
    }
    begin_run(&run, call);
    open_run.record = write_run(call->ring, &run, RECORD_MPI_POLLING);
    open_run.work = 0;
    begin_period(call->ended_at, false);
}

void polls_take_run(const struct call *call, struct mpi_run *run)
{
    const struct mpi_run *record = extend_run(call);

    if (record)
        *run = *record;
    else
        begin_run(run, call);
    open_run.record = NULL;
}

void polls_end_taken_run(const struct call *call, struct mpi_run *run)
{
    run->facts = call->facts;
    write_run(call->ring, run, RECORD_MPI_POLLED);
}
