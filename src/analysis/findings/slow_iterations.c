/* The finding `slow-iterations`, from the summary of that name. */
#include "analysis/timeline/slow_iterations.h"

#include <inttypes.h>

#include "analysis/findings/diagnosis.h"

#define NAME "slow-iterations"
#define TITLE "Some iterations are much slower than the rest"
#define WHOLE "the iterations' time"
#define TABLES "slow-iterations,iterations"

/* A part with less than a fifth of the extra time is not named. */
enum { NOTABLE_PART = 5 };

static const struct finding_kind working = {
    NAME, TITLE, WHOLE,
    "Move that work out of the loop or into the background, or do it less often.", TABLES};
static const struct finding_kind unexplained = {
    NAME, TITLE, WHOLE,
    "`--trace wait` would show a blocked thread. If there is none, check the host's other load.",
    TABLES};
static const struct finding_kind parked = {
    NAME, TITLE, WHOLE,
    "The loop only waits there. Look at the thread or process that it waits for.", TABLES};
static const struct finding_kind crowded = {
    NAME, TITLE, WHOLE,
    "Other threads or programs had the CPU. Check the host's other load, the binding, and the number of threads.",
    TABLES};
static const struct finding_kind waiting = {
    NAME, "Some iterations wait much longer for other ranks", WHOLE,
    "This rank is not the cause. Look at what the other ranks did at those times, and at the network.",
    TABLES};

static bool has_straggler(const struct diagnosis *diagnosis)
{
    for (size_t i = 0; i < diagnosis->findings.count; i++) {
        if (strcmp(diagnosis->findings.items[i].kind->name, FINDING_STRAGGLER) == 0)
            return true;
    }
    return false;
}

static const struct finding_kind *kind_of(const struct excess_time *excess, int64_t extra_ns)
{
    if (excess_main_part(excess, PART_PARKED, false, extra_ns / 2))
        return &parked;
    /*
     * Blame a crowded host only if the CPU work barely grew. Otherwise the extra work could itself
     * be the reason for the extra waiting for a CPU.
     */
    return excess_main_part(excess, PART_READY, false, extra_ns / 2) &&
                   !excess_main_part(excess, PART_FUNCTION, false, extra_ns / 10)
               ? &crowded
               : &working;
}

/* Adds the causes to the evidence, and returns the kind of finding whose advice fits them. */
static const struct finding_kind *add_causes(const struct slowness *slowness,
                                             struct buffer *evidence)
{
    int64_t extra_ns = slowness->length.extra_ns, waited_ns = slowness->communication.extra_ns;

    if (slowness->series.only_waits) {
        buffer_printf(evidence, " On average they spend %s more in communication.",
                      text_duration(waited_ns).text);
        return &waiting;
    }
    /* Name only parts that grew clearly more than communication, which could explain the rest. */
    if (evidence_add_excess(evidence, &slowness->excess,
                            MAX(extra_ns / NOTABLE_PART, waited_ns + waited_ns / NOTABLE_PART),
                            " On average they spend ", true))
        return kind_of(&slowness->excess, extra_ns);
    if (slowness->is_explained)
        buffer_add_text(evidence, " No range, function, call or kernel accounts for that.");
    return slowness->is_explained ? &unexplained : &working;
}

static void add_finding(struct diagnosis *diagnosis, const struct slowness *slowness)
{
    const struct slow_series *series = &slowness->series;
    const struct iteration *slowest = series->slowest;
    struct buffer *evidence = diagnosis_add(
        diagnosis,
        (struct finding){&working, series->excess_ns, series->total_ns, slowest->start_ns,
                         slowest->duration_ns, slowest->source, slowest->process, slowest->device});

    if (!evidence)
        return;
    buffer_printf(evidence, "%s had %s of %s far above the usual %s. The slowest",
                  process_phrase(diagnosis->report, slowest->process).text,
                  text_count(series->slow_count).text,
                  text_quantity(series->selected_count, "iteration", "iterations").text,
                  text_duration(slowest->usual_ns).text);
    if (slowest->number != VALUE_NULL)
        buffer_printf(evidence, ", number %" PRId64 ",", slowest->number);
    buffer_printf(evidence, " took %s.", text_duration(slowest->duration_ns).text);
    diagnosis->findings.items[diagnosis->findings.count - 1].kind = add_causes(slowness, evidence);
}

void find_slow_iterations(struct diagnosis *diagnosis)
{
    struct slowness slowness;
    const struct slow_series *series = &slowness.series;

    slowness_load(&slowness, diagnosis->request, &diagnosis->iterations);
    /* If a straggler has been named, the other ranks' waiting for it needs no finding. */
    if (series->slowest && diagnosis_is_worthwhile(series->excess_ns, series->total_ns) &&
        !(series->only_waits && has_straggler(diagnosis))) {
        slowness_explain(&slowness);
        add_finding(diagnosis, &slowness);
    }
    excess_free(&slowness.excess);
}
