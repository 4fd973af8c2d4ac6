/* The summary `kinds`: the amount of each kind of samples. */
#include "analysis/cpu/profile.h"

static void summarize_kinds(const struct summary_request *request)
{
    static const struct column columns[] = {
        {"samples", STYLE_COUNT}, {"total_ns", STYLE_DURATION}, {"total_weight", STYLE_COUNT},
        {"unit", STYLE_PLAIN},    {"kind", STYLE_NAME},
    };
    const struct profile *profile = summary_profile(request);

    if (!profile)
        return;

    bool is_plain = profile->kinds.count == 1 && profile->kind.measure != MEASURE_WEIGHT;

    summary_begin(request, columns, COUNT_OF(columns), 0);
    for (size_t i = 0; i < profile->kinds.count && !(request->brief && is_plain); i++) {
        const struct sample_kind *kind = &profile->kinds.items[i];
        struct cell cells[] = {
            cell_if(kind->counts_samples, cell_integer(kind->samples)),
            cell_if(!kind->lacks_time, cell_integer(kind->time_ns)),
            cell_if(!kind->lacks_weight, cell_integer(kind->weight)),
            cell_if(!kind->lacks_weight, summary_name(request, kind->unit)),
            summary_name(request, kind->name),
        };

        summary_row(request, cells);
    }
}

const struct summary kinds_summary = {
    .name = "kinds",
    .help = "the kinds of samples, with the amount of each",
    .title = "Kinds of samples",
    .write = summarize_kinds,
    .needs = {&need_samples},
    .is_default = true,
};
