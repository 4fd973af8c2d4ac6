/* The finding `memory-growth`, from the first row of the summary `growth`. */
#include "analysis/heap/growth.h"

#include "analysis/findings/diagnosis.h"

#define NAME "memory-growth"
#define TITLE "Memory grows with every iteration"
#define LOOK                                                                                       \
    "Look for what each iteration keeps, such as a list of results or of tensors with their graphs."

static const struct finding_kind plain = {NAME, TITLE, NULL, LOOK, "growth"};
static const struct finding_kind traced = {NAME, TITLE, NULL, LOOK, "growth,peak"};
static const struct finding_kind untraced = {
    NAME, TITLE, NULL, LOOK " `--trace heap` would name the allocations.", "growth"};

static void add_finding(struct diagnosis *diagnosis, const struct growth *growth)
{
    bool is_untraced = strcmp(growth->counter, "rss") == 0 &&
                       report_row_estimate(diagnosis->report, TABLE_HEAP_SITES) == 0;
    const struct finding_kind *kind = growth->origin ? &traced : is_untraced ? &untraced : &plain;
    struct buffer *evidence = diagnosis_add(
        diagnosis, (struct finding){kind, VALUE_NULL, 0, growth->start_ns, growth->duration_ns,
                                    growth->source, growth->process, growth->device});

    if (!evidence)
        return;
    buffer_printf(evidence, "%s gains %s of %s in each iteration: from %s to %s over %s of them.",
                  process_phrase(diagnosis->report, growth->process).text,
                  text_bytes((double)growth->per_iteration_bytes).text, growth->words,
                  text_bytes((double)growth->first_bytes).text,
                  text_bytes((double)growth->last_bytes).text, text_count(growth->iterations).text);
    if (growth->origin)
        buffer_printf(
            evidence,
            " It probably comes from %s, which held the most of those that allocate often.",
            name_phrase(diagnosis->report, growth->origin).text);
}

void find_memory_growth(struct diagnosis *diagnosis)
{
    struct growths growths;

    growths_load(&growths, diagnosis->request, &diagnosis->iterations);
    if (growths.all.count > 0)
        add_finding(diagnosis, growths.all.items);
    free(growths.all.items);
}
