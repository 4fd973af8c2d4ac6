#include "collectors/common/preload/describe.h"

static const struct loss_counter losses[] = {
    LOSS_BY_FULL_RING(FROM_HEAP, ", so the figures are not exact"),
    LOSS_BY_OVERWRITING,
    LOSS_BY_SANDBOX(COUNT_HEAP_ENDED, "later calls were not counted"),
    {COUNT_BLOCKS_LEFT_OUT,
     {"too_large", LOSS_BLIND_SPOT, "blocks"},
     "{block was|blocks were} left out, being over 1 TiB, or past 16 million stacks or the recorder's memory; record less "
     "with --delay and --duration."},
    {0},
};

static int64_t count_events(const struct collector_run *run)
{
    return preload_stacks(collector_counts(run, NULL), FROM_HEAP);
}

static void describe_counts(const struct collector_run *run, const _Atomic int64_t *counts,
                            struct coverage *coverage)
{
    coverage_note(
        coverage, COVERAGE_COLLECTED, "%s.",
        text_quantity(preload_stacks(counts, FROM_HEAP), "allocation", "allocations").text);
    collector_describe_losses(run, counts, coverage);
    preload_describe_cut_stacks(counts, FROM_HEAP, coverage);
    if (counts[COUNT_PYTHON_PROCESSES] > 0 && !(run->recording->area->header->tasks & TASK_PYTHON))
        coverage_note(coverage, COVERAGE_COLLECTED,
                      "For Python's frames, use --trace heap,python.");
}

static void describe(const struct collector_run *run, struct coverage *coverage)
{
    describe_counts(run, collector_counts(run, NULL), coverage);
    agent_describe_ringless(run->recording, coverage);
    preload_describe_naming(run->recording, coverage);
}

static void describe_process(const struct collector_run *run, struct process *process,
                             struct coverage *coverage)
{
    const _Atomic int64_t *counts = collector_counts(run, process);

    if (!preload_describe_entry(run->recording, process, coverage))
        return;
    describe_counts(run, counts, coverage);
    if (counts[COUNT_OWN_ALLOCATORS] > 0) {
        coverage->concerns_source = true;
        coverage_note_loss(
            coverage, COVERAGE_PARTIAL, (struct loss){"own_allocator", LOSS_MINOR},
            "It has a malloc of its own, so only the mappings behind that are counted; "
            "link the allocator as a shared library.");
    }
}

extern const struct preload_rule heap_preload;

const struct collector heap_collector = {
    .name = "heap",
    .entry = {.library = KYMOPROF_PROCESSOR "/" TRACER_FILE_NAME,
              .preload = &heap_preload,
              .tasks = TASK_HEAP,
              .programs = "dynamically linked programs",
              .has_sampler = true},
    .reader = &preload_reader,
    .losses = losses,
    .describe = describe,
    .describe_process = describe_process,
    .count_events = count_events,
    .examine = agent_examine_preloaded,
};
