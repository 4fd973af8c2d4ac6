/* Transfers and communication that no kernel overlaps. */
#include "analysis/findings/inquiry.h"

enum { LEAST_PERCENT = 25 };

static const struct finding_kind kinds[] = {
    [LAYER_COMMUNICATION] =
        {"exposed-communication", "The devices communicate instead of computing", DEVICE_SPAN,
         "Overlap it with kernels, send less or in larger parts, and check the links. With a trace of every rank, `stats -r stragglers` tells how much of it is waiting."},
    [LAYER_TRANSFER] =
        {"exposed-transfers", "The device copies instead of computing", DEVICE_SPAN,
         "Keep data on the device between kernels, or copy on another stream while they run. `stats -r transfers` has the sizes and rates."},
};

static double share_of(const struct usage *usage, enum layer layer)
{
    return percent_of(usage_exposed_ns(usage, layer), usage_span_ns(usage));
}

/* Of communication it is the least, as the other devices also wait for a straggler. */
static size_t telling_place(const struct inquiry *inquiry, enum layer layer)
{
    const struct usage *usages = inquiry->blames.usages.all;
    size_t best = NO_PLACE;

    for (size_t place = 0; place < inquiry->blames.usages.devices.all.count; place++) {
        double share = share_of(&usages[place], layer);

        if (inquiry_device_matters(inquiry, place) &&
            usages[place].longest[layer].duration_ns > 0 &&
            (best == NO_PLACE ||
             (share < share_of(&usages[best], layer)) == (layer == LAYER_COMMUNICATION)))
            best = place;
    }
    return best;
}

static void tell(struct inquiry *inquiry, enum layer layer, size_t place)
{
    const struct listed_device *device = &inquiry->blames.usages.devices.all.items[place];
    const struct usage *usage = &inquiry->blames.usages.all[place];
    const struct stint *longest = &usage->longest[layer];
    struct finding finding = {&kinds[layer],           usage_exposed_ns(usage, layer),
                              usage_span_ns(usage),    longest->start_ns,
                              longest->duration_ns,    device->source,
                              .device = device->number};
    struct buffer *evidence =
        share_of(usage, layer) >= LEAST_PERCENT ? inquiry_add(inquiry, finding) : NULL;

    if (!evidence)
        return;
    evidence_add_device(evidence, inquiry->report, device);
    buffer_printf(evidence, " spent %s of its %s on %s with no kernel at work. The longest, ",
                  text_duration(finding.saving_ns).text, text_duration(finding.whole_ns).text,
                  layer == LAYER_TRANSFER ? "transfers" : "communication");
    evidence_add_name(evidence, inquiry->report,
                      function_name_demangled(inquiry->report, longest->name));
    buffer_printf(evidence, ", took %s.", text_duration(longest->duration_ns).text);
}

bool find_exposed_work(struct inquiry *inquiry, struct error *err)
{
    (void)err;
    for (enum layer layer = LAYER_COMMUNICATION; layer <= LAYER_TRANSFER; layer++) {
        size_t place = telling_place(inquiry, layer);

        if (place != NO_PLACE)
            tell(inquiry, layer, place);
    }
    return true;
}
