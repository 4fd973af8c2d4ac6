/*
 * The threads that the agent samples. Each thread is sampled at the kernel's tick, and gets a perf
 * timer while it is busy. A thread that uses CPU time but sends no samples is given back to perf's
 * sampler.
 */
#include <stdio.h>

#include "collectors/common/preload/state.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/proc.h"
#include "record/perf/events.h"
#include "record/sampling/handover.h"
#include "report/write/writer.h"

#define FIRST_REVIEW_NS (20 * NS_PER_MS)
#define BUSY_REVIEW_NS (100 * NS_PER_MS)
#define QUIET_REVIEW_NS (250 * NS_PER_MS)
#define TURN_NS (10 * NS_PER_MS)
/*
 * A perf timer stops once it has sent its quota of signals. The quota lasts this long, in case the
 * recorder is late to renew it.
 */
#define ALLOWANCE_NS (400 * NS_PER_MS)
#define LONGEST_UNSAMPLED_NS (200 * NS_PER_MS)

enum {
    REVIEWS_IN_A_TURN = 4,
    MAX_TIMERS = 1024,
    /*
     * A thread that context-switches more often than this gets no perf timer. The kernel stops and
     * restarts the timer at each switch, which takes microseconds.
     */
    MOST_SWITCHES_PER_SECOND = 2500,
};

/* Perf events report a thread's name sooner, so the agent's name is used only without them. */
uint32_t threads_name(const struct recording *recording, const char *text)
{
    return recording->follows_processes ? 0 : writer_command(recording->writer, text);
}

static void write_row(struct preload_reader *reader, struct sampled_thread *thread,
                      const char *text)
{
    uint32_t name = threads_name(reader->agent.recording, text);

    if (thread->key && name == thread->name)
        return;
    thread->key = thread->key ? thread->key : writer_new_key(reader->agent.writer);
    thread->name = name;
    write_thread(reader->agent.writer, thread->key, thread->process->agent.key, thread->tid, name);
}

static void hand_over(struct preload_reader *reader, struct sampled_thread *thread, bool to_agent,
                      int64_t time_ns)
{
    if (reader->agent.recording->follows_processes && thread->is_claimed != to_agent)
        thread->from_ns = handover_claim(reader->agent.recording->handover,
                                         (struct thread_claim){thread->tid, time_ns, !to_agent});
    thread->is_claimed = to_agent;
}

static void close_timer(struct preload_reader *reader, struct sampled_thread *thread)
{
    if (thread->timer_fd < 0)
        return;
    file_close(thread->timer_fd);
    thread->timer_fd = -1;
    if (thread->process->first_ring)
        thread->process->first_ring->perf_timer_count--;
    reader->threads.timer_count--;
}

static struct sampled_thread *add_thread(struct preload_reader *reader,
                                         struct preload_process *process, int inner_tid,
                                         int64_t time_ns)
{
    struct sampled_threads *threads = &reader->threads;
    struct sampled_thread *thread = malloc(sizeof *thread);
    int pid = process->agent.inner_pid;

    if (!thread || !ARRAY_RESERVE(&threads->all, threads->all.count + 1) ||
        !map_put_pointer(&process->threads, (uint64_t)inner_tid, 0, thread)) {
        free(thread);
        writer_fail_no_memory(reader->agent.writer);
        return NULL;
    }
    *thread = (struct sampled_thread){.process = process,
                                      .place = threads->all.count,
                                      .inner_tid = inner_tid,
                                      .tid = inner_tid,
                                      .timer_fd = -1,
                                      .reviewed_ns = time_ns};
    threads->all.items[threads->all.count++] = thread;
    thread->is_found = !process->agent.foreign_namespace ||
                       proc_outer_ids(process->agent.foreign_namespace, &pid, &thread->tid);
    process->agent.counts[COUNT_SAMPLED_THREADS]++;
    return thread;
}

/* The caller must remove the thread from its process's map. */
static void free_thread(struct preload_reader *reader, struct sampled_thread *thread)
{
    struct sampled_threads *threads = &reader->threads;

    close_timer(reader, thread);
    threads->all.items[thread->place] = threads->all.items[--threads->all.count];
    threads->all.items[thread->place]->place = thread->place;
    for (size_t i = 0; thread->is_due && i < threads->due.count; i++) {
        if (threads->due.items[i] == thread)
            threads->due.items[i] = NULL;
    }
    free(thread);
}

static void remove_thread(struct preload_reader *reader, struct sampled_thread *thread)
{
    map_remove(&thread->process->threads, (uint64_t)thread->inner_tid, 0);
    free_thread(reader, thread);
}

void threads_take_news(struct preload_reader *reader, struct preload_process *process,
                       int inner_tid, unsigned flags, const char *name, int64_t time_ns)
{
    struct sampled_thread *thread = map_get_pointer(&process->threads, (uint64_t)inner_tid, 0);

    process->agent.counts[COUNT_THREADS_WITHOUT_TIMER] += (flags & THREAD_IS_NOT_SAMPLED) != 0;
    if (!thread && (flags & THREAD_BEGINS_SAMPLING))
        thread = add_thread(reader, process, inner_tid, time_ns);
    if (!thread)
        return;
    if (!reader->agent.recording->follows_processes)
        write_row(reader, thread, name);
    if (flags & THREAD_BEGINS_SAMPLING)
        hand_over(reader, thread, true, time_ns);
    else
        remove_thread(reader, thread);
}

struct sampled_thread *threads_take_sample(struct preload_reader *reader,
                                           struct preload_process *process, int inner_tid,
                                           uint32_t used_signals, int64_t time_ns)
{
    struct sampled_thread *thread = map_get_pointer(&process->threads, (uint64_t)inner_tid, 0);

    /* Add the thread if it is unknown, as the record of its start may have been dropped. */
    if (process->has_stepped_back ||
        (!thread && !(thread = add_thread(reader, process, inner_tid, time_ns))))
        return NULL;
    if (!thread->key)
        write_row(reader, thread, "");
    hand_over(reader, thread, true, time_ns - 1);
    thread->has_sampled = true;
    thread->used_signals += MIN(used_signals, UINT16_MAX);
    thread->is_due = thread->is_due || ARRAY_PUSH(&reader->threads.due, thread);
    return time_ns > thread->from_ns ? thread : NULL;
}

void threads_heed_refusal(struct preload_reader *reader, struct preload_process *process)
{
    struct sampled_thread *thread;

    if (!process->first_ring || !process->first_ring->refuses_perf_timers ||
        process->has_heeded_refusal)
        return;
    process->has_heeded_refusal = true;
    for (size_t position = 0; (thread = map_next_pointer(&process->threads, &position));)
        close_timer(reader, thread);
}

void threads_drop_all(struct preload_reader *reader, struct preload_process *process, bool runs_on,
                      int64_t time_ns)
{
    struct sampled_thread *thread;

    for (size_t position = 0; (thread = map_next_pointer(&process->threads, &position));) {
        if (runs_on)
            hand_over(reader, thread, false, time_ns);
        free_thread(reader, thread);
    }
    map_free(&process->threads);
    process->has_stepped_back = true;
}

/* A thread's status, from /proc. */
struct thread_status {
    char name[64];
    int64_t switches;
    bool can_take_signals;
};

static const char *text_after(const char *status, const char *label)
{
    const char *found = strstr(status, label);

    return found ? found + strlen(label) : "";
}

/* Returns false if the thread has ended, even if another process has reused its tid. */
static bool read_status(struct preload_reader *reader, const struct sampled_thread *thread,
                        struct thread_status *status)
{
    struct buffer *buffer = &reader->threads.status;
    char path[40], *rest;
    int64_t voluntary = 0, forced = 0;

    snprintf(path, sizeof path, "task/%d/status", thread->tid);
    buffer->size = 0;
    if (!proc_read(thread->process->agent.pid, path, buffer))
        return false;

    const char *text = buffer_text(buffer), *name = text_after(text, "Name:\t");
    uint64_t caught = strtoull(text_after(text, "\nSigCgt:"), NULL, 16);
    uint64_t queued = strtoull(text_after(text, "\nSigQ:"), &rest, 10);
    uint64_t limit = *rest == '/' ? strtoull(rest + 1, NULL, 10) : 0;

    proc_field(text, "voluntary_ctxt_switches:", &voluntary);
    proc_field(text, "nonvoluntary_ctxt_switches:", &forced);
    snprintf(status->name, sizeof status->name, "%.*s", (int)strcspn(name, "\n"), name);
    status->switches = voluntary + forced;
    /* Require room in the signal queue: if it fills, the kernel kills the program with SIGIO. */
    status->can_take_signals = (caught >> (SAMPLING_SIGNAL - 1) & 1) && queued < limit / 2 &&
                               limit / 4 > reader->threads.timer_count;
    return true;
}

static uint32_t period_of(const struct preload_reader *reader)
{
    return (uint32_t)perf_period_ns(reader->agent.recording->options->frequency_hz);
}

static uint32_t allowance(const struct preload_reader *reader)
{
    return (uint32_t)MAX(ALLOWANCE_NS / period_of(reader), 4);
}

static void open_timer(struct preload_reader *reader, struct sampled_thread *thread)
{
    struct ring_header *ring = thread->process->first_ring;
    struct thread_status status;

    if (!ring || reader->threads.timer_count == MAX_TIMERS)
        return;
    ring->perf_timer_count++;
    if (!ring->refuses_perf_timers)
        thread->timer_fd = perf_timer_open(thread->tid, period_of(reader));
    if (thread->timer_fd < 0) {
        ring->perf_timer_count--;
        return;
    }
    reader->threads.timer_count++;
    thread->used_signals = 0;
    /* Check again: after an exec, the new program has no handler for the timer's signal. */
    if (!read_status(reader, thread, &status) || !status.can_take_signals ||
        !perf_timer_allow(thread->timer_fd, allowance(reader)))
        close_timer(reader, thread);
}

/* Opens or closes the thread's perf timer as needed. Returns false if the thread is gone. */
static bool review(struct preload_reader *reader, struct sampled_thread *thread, int64_t now_ns)
{
    struct recording *recording = reader->agent.recording;
    int64_t cpu_ns = thread->cpu_ns, period_ns = period_of(reader);
    int64_t elapsed_ns = MAX(now_ns - thread->reviewed_ns, NS_PER_MS);
    struct thread_status status;

    bool is_idle = proc_thread_cpu_time(thread->process->agent.pid, thread->tid, &cpu_ns) &&
                   cpu_ns == thread->cpu_ns && !thread->has_sampled;

    thread->reviewed_ns = now_ns;
    if (is_idle || !thread->is_found || !read_status(reader, thread, &status)) {
        close_timer(reader, thread);
        return is_idle || !thread->is_found;
    }
    if (thread->key)
        write_row(reader, thread, status.name);
    thread->unsampled_ns = thread->has_sampled || !thread->was_reviewed
                               ? 0
                               : thread->unsampled_ns + cpu_ns - thread->cpu_ns;
    if (thread->unsampled_ns > LONGEST_UNSAMPLED_NS + 8 * period_ns)
        hand_over(reader, thread, false, now_ns);

    double switch_rate = (double)(status.switches - thread->switches) * 1e9 / (double)elapsed_ns;
    /*
     * At the first review, `switches` covers the thread's whole life, so also require more than
     * four switches per ms of CPU time.
     */
    bool switches_often = switch_rate > MOST_SWITCHES_PER_SECOND &&
                          (thread->was_reviewed || status.switches * NS_PER_MS > 4 * cpu_ns);

    if (!status.can_take_signals || switches_often || !thread->is_claimed)
        close_timer(reader, thread);
    else if (thread->timer_fd < 0 && recording->follows_processes &&
             (thread->has_sampled || thread->was_reviewed))
        open_timer(reader, thread);
    thread->cpu_ns = cpu_ns;
    thread->switches = status.switches;
    thread->has_sampled = false;
    thread->was_reviewed = true;
    return true;
}

static void tend_busy_thread(struct preload_reader *reader, struct sampled_thread *thread,
                             int64_t now_ns)
{
    thread->is_due = false;
    if (!thread->was_reviewed || now_ns - thread->reviewed_ns >= BUSY_REVIEW_NS)
        review(reader, thread, now_ns);
    if (thread->timer_fd < 0 || thread->used_signals < allowance(reader) / 4)
        return;
    if (!perf_timer_allow(thread->timer_fd, MIN(thread->used_signals, allowance(reader))))
        close_timer(reader, thread);
    thread->used_signals = 0;
}

bool threads_review(struct preload_reader *reader)
{
    struct sampled_threads *threads = &reader->threads;
    bool has_samples = threads->due.count > 0;
    int64_t now_ns = clock_monotonic_ns();

    for (size_t i = 0; i < threads->due.count; i++) {
        if (threads->due.items[i])
            tend_busy_thread(reader, threads->due.items[i], now_ns);
    }
    threads->due.count = 0;
    if (now_ns - threads->turn_ns < TURN_NS)
        return has_samples;
    threads->turn_ns = now_ns;
    /* Also review a few threads that sent no samples: their work may fall between kernel ticks. */
    for (size_t i = 0; i < REVIEWS_IN_A_TURN && i < threads->all.count; i++) {
        struct sampled_thread *thread =
            threads->all.items[threads->next_in_turn++ % threads->all.count];
        int64_t pause_ns = thread->was_reviewed ? QUIET_REVIEW_NS : FIRST_REVIEW_NS;

        if (now_ns - thread->reviewed_ns >= pause_ns && !review(reader, thread, now_ns))
            remove_thread(reader, thread);
    }
    return has_samples;
}
