#include "record/processes/poller.h"

#include <math.h>

#include "os/clock.h"
#include "os/proc.h"

/* Over a shorter time, the kernel's accounting is too coarse to give a rate. */
#define SHORTEST_RATE_NS (20 * NS_PER_MS)

enum { MOST_CLOCK_TRIES = 3 };

static const struct {
    const char *name, *unit;
} counters[PROCESS_COUNTER_COUNT] = {
    [PROCESS_COUNTER_CPU] = {"cpu", "%"},
    [PROCESS_COUNTER_RSS] = {"rss", "B"},
    [PROCESS_COUNTER_PEAK_RSS] = {"peak_rss", "B"},
    [PROCESS_COUNTER_MINOR_FAULTS] = {"minor_faults", "count"},
    [PROCESS_COUNTER_MAJOR_FAULTS] = {"major_faults", "count"},
    [PROCESS_COUNTER_READ] = {"read_bytes", "B"},
    [PROCESS_COUNTER_WRITTEN] = {"write_bytes", "B"},
    [PROCESS_COUNTER_DISK_READ] = {"disk_read_bytes", "B"},
    [PROCESS_COUNTER_DISK_WRITTEN] = {"disk_write_bytes", "B"},
};

static void write_row(struct counter_poller *poller, struct process *process, int counter,
                      int64_t time_ns, double value)
{
    struct counter_history *history = &process->counters;

    if (!window_is_open(&poller->recording->window, time_ns))
        return;
    history->written_set |= 1u << counter;
    history->written[counter] = value;
    write_counter(&poller->rows, process->key, VALUE_NULL, time_ns, counters[counter].name,
                  counters[counter].unit, value);
}

static bool is_written(const struct counter_history *history, int counter, double value)
{
    return (history->written_set & 1u << counter) && history->written[counter] == value;
}

/*
 * Writes the CPU use since the previous poll. In a series of polls at 0%, only the first and the
 * last get a row. The last is needed, as it marks where the next reading's interval begins.
 */
static void write_cpu(struct counter_poller *poller, struct process *process, int64_t now_ns,
                      double percent)
{
    struct counter_history *history = &process->counters;

    if (percent != 0 && history->skipped_idle_poll)
        write_row(poller, process, PROCESS_COUNTER_CPU, history->polled_ns, 0);
    history->skipped_idle_poll = percent == 0 && is_written(history, PROCESS_COUNTER_CPU, 0);
    if (!history->skipped_idle_poll)
        write_row(poller, process, PROCESS_COUNTER_CPU, now_ns, percent);
}

/* Reads CPU time and wall time. Retries if we were preempted in between, which skews the rate. */
static bool read_clocks(int pid, int64_t *cpu_ns, int64_t *now_ns)
{
    for (int tries = 1;; tries++) {
        int64_t before_ns = clock_monotonic_ns();

        if (!proc_cpu_time(pid, cpu_ns))
            return false;
        *now_ns = clock_monotonic_ns();
        if (*now_ns - before_ns < NS_PER_MS || tries == MOST_CLOCK_TRIES)
            return true;
    }
}

static void poll_cpu(struct counter_poller *poller, struct process *process,
                     const struct proc_stat *stat, int64_t now_ns)
{
    struct counter_history *history = &process->counters;
    int64_t cpu_ns;

    if (now_ns - history->polled_ns < SHORTEST_RATE_NS ||
        !read_clocks(process->pid, &cpu_ns, &now_ns))
        return;
    if (history->polled_ns) {
        int64_t span_ns = now_ns - history->polled_ns;

        write_cpu(poller, process, now_ns,
                  round(100.0 * (double)(cpu_ns - history->cpu_ns) / (double)span_ns));
        poller->recording->user_ns += stat->user_ns - history->user_ns;
        poller->recording->system_ns += stat->system_ns - history->system_ns;
    }
    history->polled_ns = now_ns;
    history->cpu_ns = cpu_ns;
    history->user_ns = stat->user_ns;
    history->system_ns = stat->system_ns;
}

static void poll_totals(struct counter_poller *poller, struct process *process,
                        const struct proc_stat *stat, int64_t now_ns)
{
    struct proc_totals totals = proc_totals(process->pid, &poller->contents);
    /* An exiting process shows 0 resident bytes, but its other totals are still valid. */
    bool has_memory = stat->resident_bytes > 0;
    const int64_t values[PROCESS_COUNTER_COUNT] = {
        [PROCESS_COUNTER_CPU] = -1,
        [PROCESS_COUNTER_RSS] = has_memory ? stat->resident_bytes : -1,
        /* The kernel's high-water mark also catches a peak between two polls. */
        [PROCESS_COUNTER_PEAK_RSS] = has_memory ? totals.peak_resident : -1,
        [PROCESS_COUNTER_MINOR_FAULTS] = stat->minor_faults,
        [PROCESS_COUNTER_MAJOR_FAULTS] = stat->major_faults,
        [PROCESS_COUNTER_READ] = totals.read,
        [PROCESS_COUNTER_WRITTEN] = totals.written,
        [PROCESS_COUNTER_DISK_READ] = totals.disk_read,
        [PROCESS_COUNTER_DISK_WRITTEN] = totals.disk_written,
    };

    /* A counter keeps its value until its next row, so only changes are written. */
    for (int i = 0; i < PROCESS_COUNTER_COUNT; i++) {
        if (values[i] >= 0 && !is_written(&process->counters, i, (double)values[i]))
            write_row(poller, process, i, now_ns, (double)values[i]);
    }
}

static void register_children(struct recording *recording, const struct process *process,
                              int64_t now_ns)
{
    struct pid_list children = {0};

    proc_children(process->pid, &children);
    for (size_t i = 0; i < children.pids.count; i++) {
        struct proc_stat stat;

        if (proc_stat(children.pids.items[i], 0, &stat) && proc_stat_is_alive(&stat))
            registry_release(&recording->registry,
                             registry_hold(&recording->registry, children.pids.items[i], now_ns));
    }
    free(children.pids.items);
}

/* Marks a vanished process as ended, unless the follower may still report its exact exit time. */
static void note_missing(struct registry *registry, struct process *process, int64_t now_ns)
{
    struct counter_history *history = &process->counters;

    if (!history->missing_since_ns)
        history->missing_since_ns = now_ns;
    if (registry->settled_ns > history->missing_since_ns && process->end_ns == VALUE_NULL) {
        process->traits |= TRAIT_VANISHED;
        registry_end(registry, process, history->missing_since_ns);
    }
}

void counter_poller_poll(struct counter_poller *poller, struct process *process)
{
    struct recording *recording = poller->recording;
    struct counter_history *history = &process->counters;
    int64_t now_ns = clock_monotonic_ns();
    struct proc_stat stat;
    bool is_readable = proc_stat(process->pid, 0, &stat);

    if (!is_readable && proc_exists(process->pid))
        return;
    if (!is_readable || (history->start_ticks && history->start_ticks != stat.start_ticks)) {
        note_missing(&recording->registry, process, now_ns);
        return;
    }
    history->start_ticks = stat.start_ticks;
    if (options_want_restating(recording->options, now_ns - history->restated_ns)) {
        history->restated_ns = now_ns;
        history->written_set = 0;
    }
    poll_cpu(poller, process, &stat, now_ns);
    poll_totals(poller, process, &stat, now_ns);
    if (!proc_stat_is_alive(&stat))
        note_missing(&recording->registry, process, now_ns);
    else if (!recording->follows_processes || (process->traits & TRAIT_ESCAPED))
        register_children(recording, process, now_ns);
}

void counter_poller_free(struct counter_poller *poller)
{
    event_stream_flush(&poller->rows);
    buffer_free(&poller->contents);
}
