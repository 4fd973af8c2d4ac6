#include "collect/agent/words.h"

bool agent_can_serve(struct recording *recording, enum collector_id id, const char *title,
                     struct coverage *coverage)
{
    const char *obstacle = area_obstacle(recording->area, id);

    if (!recording->options->program)
        coverage_note(
            coverage, COVERAGE_UNAVAILABLE,
            "%s finds its tool when a program starts, so attaching is too late; start the "
            "program with `kymoprof record`.",
            title);
    else if (obstacle)
        coverage_note(coverage, COVERAGE_UNAVAILABLE, "%s.", obstacle);
    return coverage->status != COVERAGE_UNAVAILABLE;
}

void agent_describe_ringless(const struct recording *recording, struct coverage *coverage)
{
    uint32_t count = recording->area->header->threads_without_ring;

    if (count > 0)
        coverage_note(
            coverage, COVERAGE_PARTIAL,
            "%s no ring, so their records are missing: the program changed its user or root, "
            "/dev/shm was full, or over %u threads were recorded at once. Record it as the user "
            "that it runs as, with room in /dev/shm.",
            text_quantity(count, "thread got", "threads got").text, recording->area->slot_count);
}
