#include "collectors/common/preload/describe.h"

static const struct loss_counter losses[] = {
    LOSS_BY_FULL_RING(FROM_WAIT, ""),
    LOSS_BY_OVERWRITING,
    LOSS_BY_SANDBOX(COUNT_WAITS_ENDED, "later waits were not timed"),
    {0},
};

static void describe_counts(const struct collector_run *run, const _Atomic int64_t *counts,
                            struct coverage *coverage)
{
    if (counts[COUNT_WAITS] == 0)
        coverage_note(coverage, COVERAGE_COLLECTED, "0 waits.");
    else
        coverage_note(coverage, COVERAGE_COLLECTED, "%s, for %s in all.",
                      text_quantity(counts[COUNT_WAITS], "wait", "waits").text,
                      text_duration(counts[COUNT_WAITED_NS]).text);
    collector_describe_losses(run, counts, coverage);
    preload_describe_cut_stacks(counts, FROM_WAIT, coverage);
}

static void describe(const struct collector_run *run, struct coverage *coverage)
{
    const struct recording *recording = run->recording;
    const _Atomic int64_t *counts = collector_counts(run, NULL);
    int64_t unexplained_ns = recording->waiting_ns - counts[COUNT_WAITED_NS];

    describe_counts(run, counts, coverage);
    /* Compare only once recording has stopped, as both totals omit waits that are still open. */
    if (recording->area->header->stopped && unexplained_ns > recording->waiting_ns / 10 &&
        unexplained_ns > 100 * NS_PER_MS)
        coverage_note_loss(
            coverage, COVERAGE_PARTIAL, (struct loss){"no_hook", LOSS_MINOR, "ns", unexplained_ns},
            "Threads waited for %s more, in page faults or in system calls that libc has "
            "no hook for, as OpenMP's are; `-r threads` tells which threads.",
            text_duration(unexplained_ns).text);
    agent_describe_ringless(recording, coverage);
    preload_describe_naming(recording, coverage);
}

static void describe_process(const struct collector_run *run, struct process *process,
                             struct coverage *coverage)
{
    if (preload_describe_entry(run->recording, process, coverage))
        describe_counts(run, collector_counts(run, process), coverage);
}

extern const struct preload_rule wait_preload;

const struct collector wait_collector = {
    .name = "wait",
    .entry = {.library = KYMOPROF_PROCESSOR "/" WAITS_FILE_NAME,
              .preload = &wait_preload,
              .tasks = TASK_WAIT,
              .programs = "dynamically linked programs",
              .has_sampler = true},
    .reader = &preload_reader,
    .losses = losses,
    .describe = describe,
    .describe_process = describe_process,
    .examine = agent_examine_preloaded,
};
