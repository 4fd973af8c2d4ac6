/* The finding `throttling`: a device that was slowed for heat or power while it worked. */
#include "analysis/device/throttling.h"

#include "analysis/findings/diagnosis.h"

static const struct finding_kind kind = {
    "throttling",
    "The device is throttled",
    DEVICE_SPAN,
    "`nvidia-smi -q -d POWER,TEMPERATURE` shows its limits. Have its cooling and supply checked, or its power limit raised; or use another node.",
    "throttling",
};

/* Throttling slows only the time in which kernels run. */
static int64_t saving_of(const struct throttling *throttling, const struct usage *usage)
{
    return (int64_t)(throttling->lost_ns *
                     percent_of(usage->causes[PHASE_STEADY][CAUSE_COMPUTE].total_ns,
                                usage->phase_ns[PHASE_STEADY]) /
                     100);
}

static void add_finding(struct diagnosis *diagnosis, const struct throttling *throttling,
                        size_t place)
{
    const struct usage *usage = &diagnosis->attribution.usages.all[place];
    struct buffer *evidence = diagnosis_add(
        diagnosis, (struct finding){&kind, saving_of(throttling, usage), usage_span_ns(usage),
                                    throttling->longest_start_ns, throttling->longest_ns,
                                    usage->device->source, .device = usage->device->number});

    if (!evidence)
        return;
    buffer_printf(evidence, "%s was slowed for %s of its %s, by ",
                  device_phrase(diagnosis->report, usage->device).text,
                  text_duration(throttling->throttled_ns).text,
                  text_duration(usage_span_ns(usage)).text);
    throttling_add_reasons(evidence, throttling);
    buffer_add_text(evidence, ".");
    if (throttling->lowest_mhz > 0)
        buffer_printf(evidence, " Its clock fell from %.0f MHz to as little as %.0f MHz.",
                      throttling->top_mhz, throttling->lowest_mhz);
}

void find_throttling(struct diagnosis *diagnosis)
{
    const struct usages *usages = &diagnosis->attribution.usages;
    size_t worst = NO_PLACE;
    struct throttling *all =
        diagnosis->most_work_ns > 0 ? throttlings_load(usages, diagnosis->report) : NULL;

    for (size_t place = 0; all && place < usages->devices.all.count; place++) {
        if (diagnosis_judges_device(diagnosis, place) &&
            (worst == NO_PLACE || saving_of(&all[place], &usages->all[place]) >
                                      saving_of(&all[worst], &usages->all[worst])))
            worst = place;
    }
    if (worst != NO_PLACE)
        add_finding(diagnosis, &all[worst], worst);
    free(all);
}
