#include "collectors/common/preload/execs.h"

#include "collectors/common/preload/reader.h"
#include "os/clock.h"

/* This must be shorter than the time for which the registry remembers an ended process. */
#define PATIENCE_NS NS_PER_SECOND

void execs_expect(struct expected_execs *execs, struct expected_exec exec)
{
    (void)ARRAY_PUSH(&execs->all, exec);
}

void execs_cancel(struct expected_execs *execs, int pid)
{
    for (size_t i = execs->all.count; i > 0; i--) {
        if (execs->all.items[i - 1].pid == pid) {
            execs->all.items[i - 1].pid = 0;
            return;
        }
    }
}

/* Perf events show every exec except that of a set-uid program, which looks like an exit. */
static void settle_with_perf(struct process *latest, struct expected_exec exec)
{
    if ((latest->start_ns < exec.time_ns || (latest->traits & TRAIT_FORKED)) &&
        latest->end_ns != VALUE_NULL)
        latest->traits |= TRAIT_ESCAPED;
}

/* A program that is only slow to start takes over the row when its agent connects. */
static void settle_by_polling(const struct collector_run *run, struct process *latest,
                              struct expected_exec exec)
{
    struct registry *registry = &run->recording->registry;
    int64_t preloaded_ns = collector_counts(run, latest)[FACT_PRELOADED_NS];

    if (!preloaded_ns)
        registry_set_command(registry, latest, exec.program);
    else if (preloaded_ns < exec.time_ns)
        registry_release(registry, registry_begin(registry, exec.pid, latest->parent_key,
                                                  exec.program, exec.time_ns));
}

void execs_settle(struct expected_execs *execs, const struct collector_run *run, bool is_last)
{
    struct recording *recording = run->recording;
    struct registry *registry = &recording->registry;
    int64_t due_ns = MIN(clock_monotonic_ns(), registry->settled_ns) - PATIENCE_NS;
    size_t kept = 0;

    for (size_t i = 0; i < execs->all.count; i++) {
        struct expected_exec exec = execs->all.items[i];

        if (exec.pid <= 0)
            continue;
        if (!is_last && exec.time_ns > due_ns) {
            execs->all.items[kept++] = exec;
            continue;
        }

        struct process *latest = registry_hold_latest(registry, exec.pid, exec.time_ns);

        if (latest && recording->follows_processes)
            settle_with_perf(latest, exec);
        else if (latest)
            settle_by_polling(run, latest, exec);
        registry_release(registry, latest);
    }
    execs->all.count = kept;
}
