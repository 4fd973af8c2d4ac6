#include "collectors/common/agent_coverage.h"

bool agent_describe_unseen(const struct recording *recording, const struct process *process,
                           struct coverage *coverage)
{
    /* Unless the agent was asked to sample every process, it is normal for it to send nothing. */
    if (!recording->samples_all_inside ||
        (process->traits &
         (TRAIT_SAMPLED | TRAIT_PRELOADED | TRAIT_PRELOAD_MAPPED | TRAIT_AGENT_CONNECTED)))
        return false;
    coverage_note(coverage, COVERAGE_UNAVAILABLE, "What it used is unknown. " AGENT_DID_NOT_ENTER);
    coverage->concerns_source = true;
    return true;
}

void agent_describe_ringless(const struct recording *recording, struct coverage *coverage)
{
    uint32_t count = recording->area->header->threads_without_ring;

    coverage_note_loss(
        coverage, COVERAGE_PARTIAL, (struct loss){"no_ring", LOSS_EVENTS, "threads", count},
        "{thread got|threads got} no ring, so their records are missing: the program changed its user or root or "
        "entered a sandbox, /dev/shm, `ulimit -v` or the recorder's memory left no room, or over "
        "%u threads were recorded at once. Record it as the user that it runs as, with more room.",
        recording->area->slot_count);
}

enum coverage_status status_for_share(int64_t part, int64_t whole)
{
    enum { NOTABLE_PERCENT = 1 };

    return part * 100 > whole * NOTABLE_PERCENT ? COVERAGE_PARTIAL : COVERAGE_COLLECTED;
}

void agent_examine_preloaded(struct examination *exam)
{
    const char *programs = exam->collector->entry.programs;

    if (examination_has_agent(exam)) {
        coverage_note(&exam->result, COVERAGE_COLLECTED, "The agent is in place for %s.", programs);
        if (!KYMOPROF_HAS_32_BIT)
            coverage_note(
                &exam->result, COVERAGE_PARTIAL,
                "This build has none for 32-bit programs; install libc6-dev-i386, and build it again.");
    }
    examination_conclude(exam, exam->collector->name);
}
