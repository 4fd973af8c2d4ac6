#include "collectors/common/agent_coverage.h"
#include "collectors/mpi/reader.h"

static const struct loss_counter losses[] = {
    {MPI_COUNT_UNKNOWN_LIBRARIES,
     {"unknown_library", LOSS_MINOR, "processes"},
     "The calls lack bytes and peers, as the library is of neither Open MPI's family nor MPICH's, "
     "and lacks the standard ABI."},
    {COUNT_DROPPED,
     {"dropped", LOSS_EVENTS, "records"},
     "{record was|records were} dropped, as the recorder stood still for 100 ms; write the report to a faster disk."},
    LOSS_BY_OVERWRITING,
    {0},
};

static bool is_library(const char *name)
{
    return text_starts_with(name, "libmpi.so") || text_starts_with(name, "libmpich.so") ||
           text_starts_with(name, "libmpi_");
}

/* Notes the counts in `coverage`. Returns false if they are all 0. */
static bool describe_counts(const struct collector_run *run, struct process *process,
                            struct coverage *coverage)
{
    const _Atomic int64_t *counts = collector_counts(run, process);

    if (counts[MPI_COUNT_CALLS] + counts[MPI_COUNT_OUTSIDE] > 0)
        coverage_note(coverage, COVERAGE_COLLECTED, "%s and %s sent or received.",
                      text_quantity(counts[MPI_COUNT_CALLS], "call", "calls").text,
                      text_quantity(counts[MPI_COUNT_MESSAGES], "message", "messages").text);
    collector_describe_losses(run, counts, coverage);
    return *coverage->detail;
}

static void describe(const struct collector_run *run, struct coverage *coverage)
{
    const struct recording *recording = run->recording;
    const struct registry *registry = &recording->registry;
    bool has_ranks = registry->own_rank.number != VALUE_NULL || registry->inner_ranks > 0;

    coverage->is_idle = !describe_counts(run, NULL, coverage);
    if (coverage->is_idle)
        coverage_note(coverage, COVERAGE_COLLECTED, "No process was seen to use MPI%s.",
                      has_ranks ? "; one that is linked into the program can't be seen" : "");
    else
        agent_describe_ringless(recording, coverage);
}

static void describe_process(const struct collector_run *run, struct process *process,
                             struct coverage *coverage)
{
    if (describe_counts(run, process, coverage) ||
        agent_describe_unseen(run->recording, process, coverage))
        return;
    coverage->is_about_source = !(process->evidence[run->id] & EVIDENCE_NOT_FORKED);
    coverage->concerns_source =
        !coverage->is_about_source && !(process->traits & TRAIT_PRELOAD_MAPPED);
    if (coverage->is_about_source)
        coverage_note(coverage, COVERAGE_COLLECTED, "It did not use MPI.");
    else if (coverage->concerns_source)
        coverage_note(coverage, COVERAGE_UNAVAILABLE, AGENT_DID_NOT_ENTER);
    else
        coverage_note(coverage, COVERAGE_COLLECTED,
                      "It loaded MPI, and was not seen to call it. Calls are missed where they are "
                      "looked up in the library's own handle, or where it is loaded late and "
                      "without a launcher.");
}

extern const struct preload_rule mpi_preload;

const struct collector mpi_collector = {
    .name = "mpi",
    .entry = {.library = KYMOPROF_PROCESSOR "/" OWN_FILE_NAME(mpi),
              .preload = &mpi_preload,
              .programs = "programs that load Open MPI or MPICH",
              .title = "MPI"},
    .evidence = {.is_library = is_library},
    .reader = &mpi_reader,
    .losses = losses,
    .describe = describe,
    .describe_process = describe_process,
    .examine = agent_examine_preloaded,
};
