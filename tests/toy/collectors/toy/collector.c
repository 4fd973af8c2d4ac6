/* The smallest whole collector, to copy from. It records the levels that a made-up library sets. */
#include "collectors/common/agent_coverage.h"
#include "collectors/toy/reader.h"

extern const struct tool_variable toy_variable;

static const struct loss_counter losses[] = {
    {COUNT_NEGATIVE_LEVELS,
     {"negative", LOSS_EVENTS, "levels"},
     "{level was|levels were} left out for being negative; set none below 0."},
    {COUNT_DROPPED,
     {"dropped", LOSS_EVENTS, "levels"},
     "{level was|levels were} dropped, as the recorder stood still for 100 ms; write the report to a faster disk."},
    LOSS_BY_OVERWRITING,
    {0},
};

static void describe_counts(const struct collector_run *run, struct process *process,
                            struct coverage *coverage)
{
    const _Atomic int64_t *counts = collector_counts(run, process);

    coverage_note(coverage, COVERAGE_COLLECTED, "%s.",
                  text_quantity(counts[COUNT_LEVELS], "level", "levels").text);
    collector_describe_losses(run, counts, coverage);
}

static void describe(const struct collector_run *run, struct coverage *coverage)
{
    describe_counts(run, NULL, coverage);
    agent_describe_ringless(run->recording, coverage);
}

static void describe_process(const struct collector_run *run, struct process *process,
                             struct coverage *coverage)
{
    unsigned evidence = process->evidence[run->id];

    /* A process was missed if it has the toy library but our agent was never loaded into it. */
    coverage->concerns_source =
        (evidence & EVIDENCE_NEEDED) && !(process->traits & TRAIT_AGENT_CONNECTED);
    if (coverage->concerns_source)
        coverage_note(coverage, COVERAGE_UNAVAILABLE, "%s",
                      evidence & EVIDENCE_OTHER_TOOL ? AGENT_IS_NOT_IN("TOY_TOOL_PATH")
                                                     : AGENT_DID_NOT_ENTER);
    else if (!agent_describe_unseen(run->recording, process, coverage))
        describe_counts(run, process, coverage);
}

static void examine(struct examination *exam)
{
    if (examination_has_agent(exam))
        coverage_note(&exam->result, COVERAGE_COLLECTED,
                      "The agent is in place for the toy library.");
    examination_conclude(exam, "toy");
}

const struct collector toy_collector = {
    .name = "toy",
    .entry = {.library = AGENT_FILE_NAME, .variable = &toy_variable, .title = "The toy library"},
    .evidence = {.embedded_text = "TOY_TOOL_PATH"},
    .reader = &toy_reader,
    .losses = losses,
    .describe = describe,
    .describe_process = describe_process,
    .examine = examine,
};
