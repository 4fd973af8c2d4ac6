#include "record/sampling/perf_follower.h"

#include <errno.h>

#include "os/clock.h"
#include "record/perf/drain.h"
#include "record/sampling/choice.h"

enum {
    /* Threads that start while we attach inherit the events anyway, so a few rounds are enough. */
    MAX_ATTACH_ROUNDS = 4
};

static bool follow(struct follower *follower, int tid, bool from_exec, bool with_counters,
                   struct error *err)
{
    if (!perf_events_follow(&follower->events, tid, from_exec, err))
        return false;
    if (follower->events.period_ns && with_counters)
        hardware_counters_follow(&follower->hardware, tid, from_exec, follower->events.with_kernel);
    return true;
}

static bool attach_process(struct follower *follower, int pid, bool is_first_round,
                           struct error *err)
{
    struct pid_list threads = {0};
    bool ok = true;

    proc_threads(pid, &threads);
    for (size_t i = 0; ok && i < threads.pids.count; i++) {
        struct attached_thread thread = {pid, threads.pids.items[i]};

        if (map_get(&follower->events.attached, (uint64_t)thread.tid, 0))
            continue;
        /* A thread found in a later round has probably inherited hardware counters already. */
        if (follow(follower, thread.tid, false, is_first_round, err))
            ok = ARRAY_PUSH(&follower->attached, thread) || error_no_memory(err);
        else
            ok = errno == ESRCH;
    }
    free(threads.pids.items);
    return ok;
}

static bool attach_tree(struct follower *follower, int root_pid, struct error *err)
{
    struct pid_list tree = {0};
    size_t known = SIZE_MAX;
    bool ok = true;

    for (int round = 0; ok && round < MAX_ATTACH_ROUNDS && known != follower->attached.count;
         round++) {
        known = follower->attached.count;
        tree.pids.count = follower->refused.pids.count = 0;
        ok = ARRAY_PUSH(&tree.pids, root_pid) || error_no_memory(err);
        for (size_t i = 0; ok && i < tree.pids.count; i++) {
            int pid = tree.pids.items[i];

            /* Skip kymoprof itself, which is in the tree if we attach to our own shell. */
            if (pid == follower->recording->own_pid)
                continue;
            if (!attach_process(follower, pid, round == 0, err))
                ok = i > 0 && errno != EMFILE && ARRAY_PUSH(&follower->refused.pids, pid);
            proc_children(pid, &tree);
        }
    }
    free(tree.pids.items);
    return ok;
}

static void close_events(struct follower *follower)
{
    hardware_counters_close(&follower->hardware);
    perf_events_close(&follower->events);
}

static bool open_events(struct follower *follower, struct error *err)
{
    struct recording *recording = follower->recording;
    int root_pid = recording->registry.root_pid;

    follower->events.rings.local_ranks = recording->job->local_ranks;
    perf_rings_add_cpus_of(&follower->events.rings, root_pid);
    return perf_events_open(&follower->events, err) &&
           (recording->options->program ? follow(follower, root_pid, true, true, err)
                                        : attach_tree(follower, root_pid, err)) &&
           (tracker_init(&follower->tracker, recording, &follower->events) || error_no_memory(err));
}

struct follower *follower_create(struct recording *recording)
{
    struct follower *follower = calloc(1, sizeof *follower);

    if (!follower)
        return NULL;
    follower->recording = recording;
    sampler_choose_events(recording, &follower->events);

    int64_t period_ns = follower->events.period_ns;

    recording->follows_processes = open_events(follower, &follower->refusal);
    if (recording->follows_processes) {
        follower->handover = (struct handover){PTHREAD_MUTEX_INITIALIZER};
        recording->handover = &follower->handover;
        recording->window.keeps_edges = true;
        recording->registry.settled_ns = 0;
    } else {
        close_events(follower);
    }
    if (recording->follows_processes && follower->events.has_separate_timers) {
        pause_init(&follower->pause, &follower->events, recording->area->header);
        recording->pause = &follower->pause;
    }
    sampler_instruct_agent(recording, period_ns);
    return follower;
}

static void write_hardware_counters(struct follower *follower, int64_t now_ns)
{
    if (window_is_open(&follower->recording->window, now_ns))
        hardware_counters_write(&follower->hardware, follower->recording->writer, now_ns);
}

/* Called once all records up to `time_ns` have been handled. */
static void advance(struct follower *follower, int64_t time_ns)
{
    const struct perf_rings *burst_rings = &follower->tracker.short_threads.burst_rings;

    follower->recording->registry.settled_ns = time_ns;
    if (time_ns == INT64_MAX)
        return;
    tracker_advance(&follower->tracker, time_ns);
    if (burst_rings->all.count > 0)
        drain_add_rings(follower->drain, burst_rings->all.items);
    /* While callers are changing, drain faster, so that we read them before they return. */
    drain_hurry(follower->drain,
                stack_builder_unsettled_ns(follower->tracker.stacks) + NS_PER_SECOND);
    placement_update(&follower->tracker.placement, time_ns);
    if (time_ns < follower->flush_due_ns)
        return;
    tracker_flush(&follower->tracker, time_ns);
    write_hardware_counters(follower, clock_monotonic_ns());
    follower->flush_due_ns = time_ns + FLUSH_NS;
}

static void *consume(void *state)
{
    struct follower *follower = state;
    int64_t discarded = 0;

    placement_init(&follower->tracker.placement);
    follower->flush_due_ns = follower->recording->start_ns + FLUSH_NS;
    for (int64_t until_ns = 0; until_ns != INT64_MAX; advance(follower, until_ns)) {
        until_ns = drain_wait(follower->drain);
        if (until_ns != INT64_MAX)
            until_ns = MIN(until_ns, follower->recording->window.settled_ns);
        if (drain_discarded(follower->drain) > discarded) {
            discarded = drain_discarded(follower->drain);
            tracker_note_loss(&follower->tracker);
        }
        for (const struct perf_record *record; (record = drain_next(follower->drain, until_ns));) {
            tracker_handle(&follower->tracker, record);
            /* Flush on time even in the middle of a long backlog of records. */
            if (record->time_ns >= follower->flush_due_ns)
                advance(follower, record->time_ns);
        }
    }
    return NULL;
}

static void introduce_target(struct follower *follower)
{
    struct recording *recording = follower->recording;
    struct registry *registry = &recording->registry;
    struct tasks *tasks = &follower->tracker.tasks;

    if (recording->options->program)
        tasks_expect_exec(tasks, registry->root_pid);
    for (size_t i = 0; i < follower->attached.count; i++) {
        struct attached_thread attached = follower->attached.items[i];
        struct task_thread *thread =
            tasks_thread(tasks, attached.pid, attached.tid, recording->start_ns);

        if (thread)
            thread->event_owner = attached.tid;
    }
    for (size_t i = 0; i < follower->refused.pids.count; i++)
        registry_release(registry, registry_hold(registry, follower->refused.pids.items[i],
                                                 recording->start_ns));
}

bool follower_start(struct follower *follower)
{
    if (!follower->recording->follows_processes)
        return true;
    follower->drain = drain_start(&follower->events);
    if (!follower->drain)
        return false;
    introduce_target(follower);
    errno = pthread_create(&follower->thread, NULL, consume, follower);
    follower->running = errno == 0;
    return follower->running;
}

void follower_update_totals(struct follower *follower)
{
    if (follower->drain) {
        follower->totals = perf_events_totals(&follower->events);
        follower->discarded = drain_discarded(follower->drain);
    }
}

void follower_stop(struct follower *follower)
{
    int64_t stop_ns = clock_monotonic_ns();

    if (!follower->recording->follows_processes)
        return;
    if (follower->recording->pause)
        pause_forbid(&follower->pause);
    perf_events_disable(&follower->events);
    if (follower->drain)
        drain_stop(follower->drain);
    if (follower->running)
        pthread_join(follower->thread, NULL);
    follower_update_totals(follower);
    if (follower->totals.lost_records > follower->tracker.counts.lost_records)
        tracker_note_loss(&follower->tracker);
    write_hardware_counters(follower, MIN(stop_ns, follower->recording->window.latest_ns - 1));
    tracker_finish(&follower->tracker, stop_ns);
}

void follower_free(struct follower *follower)
{
    drain_free(follower->drain);
    if (follower->recording->follows_processes)
        close_events(follower);
    free(follower->handover.claims.items);
    free(follower->attached.items);
    free(follower->refused.pids.items);
    free(follower);
}
