#include "collectors/common/agent_coverage.h"
#include "collectors/nvtx/reader.h"

extern const struct tool_variable nvtx_variable;

static const struct loss_counter losses[] = {
    {COUNT_DROPPED,
     {"dropped", LOSS_EVENTS, "calls"},
     "{call was|calls were} dropped, as the recorder stood still for 100 ms or too many ranges were left open; write "
     "the report to a faster disk, or end every range."},
    {COUNT_DEFERRED,
     {"deferred", LOSS_MINOR, "events"},
     "{deferred event was|deferred events were} left out, as nvtxEventSubmit and nvtxEventBatchSubmit are not supported; push and pop "
     "ranges as they happen."},
    LOSS_BY_OVERWRITING,
    {0},
};

static int64_t count_events(const struct collector_run *run)
{
    return collector_counts(run, NULL)[COUNT_RANGES];
}

static void describe_counts(const struct collector_run *run, struct process *process,
                            struct coverage *coverage)
{
    const _Atomic int64_t *counts = collector_counts(run, process);

    if (counts[COUNT_RANGES] > 0)
        coverage_note(
            coverage, COVERAGE_COLLECTED, "%s.",
            text_quantity(counts[COUNT_RANGES], "range or mark", "ranges and marks").text);
    else
        coverage_note(coverage, COVERAGE_COLLECTED, "No ranges were recorded.");
    coverage_note_loss(coverage, COVERAGE_COLLECTED,
                       (struct loss){"outside_window", LOSS_MINOR, "ranges", counts[COUNT_OUTSIDE]},
                       "{range began|ranges began} outside the capture window.");
    collector_describe_losses(run, counts, coverage);
    coverage_note_loss(coverage, COVERAGE_COLLECTED,
                       (struct loss){"shortened", LOSS_MINOR, "names", counts[COUNT_SHORTENED]},
                       "{name was|names were} cut to the limit on length.");
}

static void describe(const struct collector_run *run, struct coverage *coverage)
{
    const char *iteration = run->recording->options->iteration;

    describe_counts(run, NULL, coverage);
    if (iteration && collector_counts(run, NULL)[COUNT_ITERATIONS] == 0)
        coverage_note(coverage, COVERAGE_PARTIAL,
                      "There are no iterations, as no range was named \"%s\"; check --iteration.",
                      iteration);
    agent_describe_ringless(run->recording, coverage);
}

/* Returns why the process's ranges, if it had any, were not recorded; or NULL. */
static const char *obstacle_of(unsigned traits, unsigned evidence)
{
    /* Perf events show every library, so with them we know whether the process has NVTX. */
    bool may_use_nvtx = (evidence & EVIDENCE_NEEDED) || !(traits & TRAIT_SAMPLED);

    if (traits & TRAIT_AGENT_CONNECTED)
        return NULL;
    if (traits & TRAIT_AGENT_LOADED)
        return AGENT_COULD_NOT_CONNECT;
    if (traits & TRAIT_ESCAPED)
        return "It ran a set-uid program, which we can't look into; record as root.";
    if (may_use_nvtx && (traits & TRAIT_32_BIT) && !KYMOPROF_HAS_32_BIT)
        return AGENT_IS_64_BIT;
    if (may_use_nvtx && (evidence & EVIDENCE_OTHER_TOOL))
        return AGENT_IS_NOT_IN("NVTX_INJECTION64_PATH");
    if ((evidence & EVIDENCE_NEEDED) && !(traits & TRAIT_PRELOAD_MAPPED))
        return "It has NVTX. " AGENT_DID_NOT_ENTER;
    return NULL;
}

static void describe_process(const struct collector_run *run, struct process *process,
                             struct coverage *coverage)
{
    const char *obstacle = obstacle_of(process->traits, process->evidence[run->id]);

    coverage->concerns_source = obstacle != NULL;
    if (obstacle && (process->traits & TRAIT_AGENT_LOADED) && run->recording->has_strangers)
        coverage_note(coverage, COVERAGE_PARTIAL,
                      "It ended too soon to be matched with its ranges, which are probably listed "
                      "under the pid that it had in its own PID namespace.");
    else if (obstacle)
        coverage_note(coverage, COVERAGE_UNAVAILABLE, "%s", obstacle);
    else if (!agent_describe_unseen(run->recording, process, coverage))
        describe_counts(run, process, coverage);
}

static bool describe_unopened_window(const struct record_options *options,
                                     struct coverage *coverage)
{
    if (options->capture_range)
        coverage_note_loss(
            coverage, COVERAGE_PARTIAL, (struct loss){"nothing_captured", LOSS_RECORDING},
            "Nothing was captured, as no NVTX range named \"%s\" began; check --capture-range.",
            options->capture_range);
    return options->capture_range;
}

static void examine(struct examination *exam)
{
    if (examination_has_agent(exam))
        coverage_note(&exam->result, COVERAGE_COLLECTED,
                      "The agent and shared memory are in place; ranges are timed by %s.",
                      exam->area->uses_cycles ? "the cycle counter" : "clock_gettime");
    examination_conclude(exam, "nvtx");
}

const struct collector nvtx_collector = {
    .name = "nvtx",
    .entry = {.library = AGENT_FILE_NAME, .variable = &nvtx_variable, .title = "NVTX"},
    .evidence = {.embedded_text = "NVTX_INJECTION"},
    .reader = &nvtx_reader,
    .losses = losses,
    .describe = describe,
    .describe_process = describe_process,
    .describe_unopened_window = describe_unopened_window,
    .count_events = count_events,
    .examine = examine,
};
