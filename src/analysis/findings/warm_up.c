/* Finds a device that loses much time during warm-up, which the other findings leave out. */
#include "analysis/findings/diagnosis.h"

enum { LEAST_PERCENT = 20 };

static const struct finding_kind kind = {
    "warm-up",
    "Much of the device's time is warm-up",
    DEVICE_SPAN,
    "It is paid once, so it tells nothing of a long run, and the other findings about devices leave it out. Trace more iterations, or later ones. It is worth cutting only if the job is this short.",
    "causes",
};

static const char *const activities[CAUSE_COUNT] = {
    [CAUSE_COMMUNICATION] = "communicating",
    [CAUSE_TRANSFER] = "copying",
    [CAUSE_PAGEABLE] = "copying pageable memory",
    [CAUSE_HOST] = "waiting for the host",
    [CAUSE_SYNC] = "idle after the host had waited for it",
    [CAUSE_STAGING] = "idle while the host staged copies",
    [CAUSE_TINY] = "idle between short kernels",
    [CAUSE_LATENCY] = "starting work",
    [CAUSE_HELD] = "idle with launched work that did not start",
    [CAUSE_UNKNOWN] = "idle, for a cause that the report lacks",
};

static int64_t lost_ns(const struct usage *usage)
{
    int64_t sum_ns = 0;

    for (int cause = 0; cause < CAUSE_COUNT; cause++) {
        const struct cause_total *total = &usage->causes[PHASE_WARM_UP][cause];

        sum_ns += activities[cause] ? total->total_ns - total->atypical_ns : 0;
    }
    return sum_ns;
}

static enum cause largest_cause(const struct cause_total *totals)
{
    enum cause largest = CAUSE_COMMUNICATION;

    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
        largest = activities[cause] && totals[cause].total_ns > totals[largest].total_ns ? cause
                                                                                         : largest;
    return largest;
}

static void add_finding(struct diagnosis *diagnosis, size_t place)
{
    const struct usage *usage = &diagnosis->attribution.usages.all[place];
    enum cause cause = largest_cause(usage->causes[PHASE_WARM_UP]);
    const struct cause_total *total = &usage->causes[PHASE_WARM_UP][cause];
    struct buffer *evidence = diagnosis_add(
        diagnosis, (struct finding){&kind, VALUE_NULL, usage_span_ns(usage),
                                    total->longest.start_ns, total->longest.duration_ns,
                                    usage->device->source, .device = usage->device->number});

    if (!evidence)
        return;
    buffer_add_text(evidence, device_phrase(diagnosis->report, usage->device).text);
    if (usage->phase_ns[PHASE_STEADY] == 0)
        buffer_printf(evidence, " has no work after warm-up in the %s. Of its %s",
                      filter_has_span(&diagnosis->request->filter) ? "selection" : "report",
                      text_duration(usage_span_ns(usage)).text);
    else
        buffer_printf(evidence, " took %s of its %s to reach steady iterations. Of that",
                      text_duration(usage->phase_ns[PHASE_WARM_UP]).text,
                      text_duration(usage_span_ns(usage)).text);
    buffer_printf(evidence, ", it spent %s %s.", text_duration(total->total_ns).text,
                  activities[cause]);
    if (cause != CAUSE_HOST)
        return;

    struct host_activity where =
        host_activity_find(&diagnosis->attribution, diagnosis->report, place, PHASE_WARM_UP, cause);

    evidence_add_host_activity(evidence, diagnosis->report, &where, total->total_ns);
}

void find_warm_up(struct diagnosis *diagnosis)
{
    const struct usage *usages = diagnosis->attribution.usages.all;
    size_t worst = NO_PLACE;

    for (size_t place = 0; place < diagnosis->attribution.usages.devices.all.count; place++) {
        int64_t loss_ns = lost_ns(&usages[place]), span_ns = usage_span_ns(&usages[place]);

        if (diagnosis_judges_device(diagnosis, place) &&
            diagnosis_is_worthwhile(loss_ns, span_ns) &&
            percent_of(loss_ns, span_ns) >= LEAST_PERCENT &&
            (worst == NO_PLACE || loss_ns > lost_ns(&usages[worst])))
            worst = place;
    }
    if (worst != NO_PLACE)
        add_finding(diagnosis, worst);
}
