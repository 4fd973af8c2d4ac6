#include "record/collector.h"

#include "record/recording.h"

_Atomic int64_t *collector_counts(const struct collector_run *run, struct process *process)
{
    return (process ? process->counts : run->recording->counts) + run->first_count;
}

void collector_describe_losses(const struct collector_run *run, const _Atomic int64_t *counts,
                               struct coverage *coverage)
{
    for (const struct loss_counter *counter = run->collector->losses; counter->wording; counter++) {
        struct loss loss = counter->loss;

        loss.count = counts[counter->index];
        coverage_note_loss(coverage, COVERAGE_PARTIAL, loss, "%s", counter->wording);
    }
}

bool examination_has_agent(struct examination *exam)
{
    if (!exam->obstacle)
        return true;
    exam->result.cause = CAUSE_NO_AGENT;
    coverage_note(&exam->result, COVERAGE_UNAVAILABLE, "%s.", exam->obstacle);
    return false;
}

void examination_conclude(struct examination *exam, const char *check)
{
    exam->tell(exam->context, check, &exam->result);
    exam->result = (struct coverage){0};
}
