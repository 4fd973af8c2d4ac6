#include "analysis/profile.h"

#include "base/array.h"

static void add_sample(struct stack_weight *weight, int64_t time_ns, bool is_cut)
{
    weight->samples++;
    weight->time_ns = value_add(weight->time_ns, time_ns);
    weight->cut_ns = value_add(weight->cut_ns, is_cut ? time_ns : 0);
}

bool profile_load(struct profile *profile, struct report *report, const struct filter *filter,
                  struct error *err)
{
    int64_t cpu = report_name(report, "cpu"), lost = report_name(report, LOST_NAME);
    struct events samples;

    *profile = (struct profile){.stack_count = report_stack_count(report)};
    profile->by_stack = calloc((size_t)profile->stack_count + 1, sizeof *profile->by_stack);
    if (!profile->by_stack)
        return error_no_memory(err);
    events_begin(&samples, report, filter, TABLE_SAMPLES,
                 COLUMN_BIT(SAMPLE_KIND) | COLUMN_BIT(SAMPLE_WEIGHT_NS) | COLUMN_BIT(SAMPLE_STACK) |
                     COLUMN_BIT(SAMPLE_ROOTED));
    while (events_next(&samples)) {
        int64_t kind = events_value(&samples, SAMPLE_KIND);
        int64_t time_ns = MAX(events_value(&samples, SAMPLE_WEIGHT_NS), 0);
        bool is_cut = events_value(&samples, SAMPLE_ROOTED) == 0;

        /* One damaged chunk of strings must not hide every sample. */
        if (kind == cpu || kind == lost) {
            add_sample(&profile->by_stack[events_value(&samples, SAMPLE_STACK)], time_ns, is_cut);
            add_sample(&profile->total, time_ns, is_cut);
        }
    }
    return events_end(&samples, err);
}

void profile_free(struct profile *profile)
{
    free(profile->by_stack);
}
