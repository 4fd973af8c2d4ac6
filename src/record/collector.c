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

void doctor_examine(const struct collector_list *list,
                    void (*tell)(void *context, const char *check, const struct coverage *result),
                    void *context)
{
    struct area area = UNUSED_AREA;

    area_create(&area, list, COLLECTOR_BIT(list->count) - 1);
    /* Remove the file now: no agent will connect, and a slow check may be interrupted. */
    area_stop(&area);
    for (int id = 0; id < list->count; id++)
        list->items[id]->examine(&(struct examination){list->items[id], .area = &area,
                                                       .obstacle = area_obstacle(&area, id),
                                                       .tell = tell, .context = context});
    area_free(&area);
}
