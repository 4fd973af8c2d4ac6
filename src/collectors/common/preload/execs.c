/* Checks each exec that the agent announced, in case neither perf nor an agent saw the result. */
#include "collectors/common/preload/state.h"

#include "os/clock.h"

/* This must be shorter than the time for which the registry remembers an ended process. */
#define PATIENCE_NS NS_PER_SECOND

void execs_cancel(struct preload_reader *reader, int pid)
{
    for (size_t i = reader->execs.count; i > 0; i--) {
        if (reader->execs.items[i - 1].pid == pid) {
            reader->execs.items[i - 1].pid = 0;
            return;
        }
    }
}

/* Gives the new program a row. If its agent connects later, that agent takes over the row. */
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

void execs_settle(struct preload_reader *reader, bool is_last)
{
    struct recording *recording = reader->agent.recording;
    struct registry *registry = &recording->registry;
    int64_t due_ns = MIN(clock_monotonic_ns(), registry->settled_ns) - PATIENCE_NS;
    size_t kept = 0;

    for (size_t i = 0; i < reader->execs.count; i++) {
        struct expected_exec exec = reader->execs.items[i];

        if (exec.pid <= 0)
            continue;
        if (!is_last && exec.time_ns > due_ns) {
            reader->execs.items[kept++] = exec;
            continue;
        }

        struct process *latest = registry_hold_latest(registry, exec.pid, exec.time_ns);

        /* With perf events, an exec that looks like an exit means that a set-uid program ran. */
        if (latest && !recording->follows_processes)
            settle_by_polling(reader->agent.run, latest, exec);
        else if (latest && latest->end_ns != VALUE_NULL &&
                 (latest->start_ns < exec.time_ns || (latest->traits & TRAIT_FORKED)))
            latest->traits |= TRAIT_ESCAPED;
        registry_release(registry, latest);
    }
    reader->execs.count = kept;
}
