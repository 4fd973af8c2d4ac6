#include "analysis/cpu/profile.h"

#include "analysis/device/idle_attribution.h"

static const char *const last_frames[] = {
    [HOST_READY] = "[ready to run]",
    [HOST_WAITING] = "[waiting]",
    [HOST_LAUNCHED] = "[launched, not yet started]",
    [HOST_UNKNOWN] = "[launch not recorded]",
    [HOST_ELSEWHERE] = "[threads outside the selection]",
};

struct stack_joiner {
    struct report *report;
    ARRAY(uint32_t) path;
    struct map known; /* results, by `base` and `stack` */
};

/* Returns the stack made of the frames of `base`, followed by the frames of `stack`. */
static uint32_t join_stacks(struct stack_joiner *joiner, uint32_t base, uint32_t stack)
{
    uint32_t result = 0;

    if (!base)
        return stack;
    for (; stack && !(result = (uint32_t)map_get(&joiner->known, base, stack));
         stack = report_stack_parent(joiner->report, stack))
        report_allocated(joiner->report, ARRAY_PUSH(&joiner->path, stack));
    for (result = result ? result : base; joiner->path.count > 0;) {
        stack = joiner->path.items[--joiner->path.count];
        result =
            report_stack_child(joiner->report, result, report_stack_frame(joiner->report, stack));
        report_allocated(joiner->report, result && map_put(&joiner->known, base, stack, result));
    }
    return result;
}

static uint32_t stack_of(struct stack_joiner *joiner, const struct situation *in)
{
    struct report *report = joiner->report;
    uint32_t stack = join_stacks(joiner, in->ranges, in->stack);
    const char *last = last_frames[in->state];

    if (in->call)
        stack = report_stack_child(report, stack, &(struct frame){in->call, in->api});
    if (!stack && !last)
        last = "[host code, not sampled]";
    if (last)
        stack = report_stack_child(report, stack, &(struct frame){report_name(report, last)});
    return report_stack_use(report, stack);
}

static void fill_profile(struct profile *profile, struct report *report,
                         struct idle_attribution *attribution)
{
    struct stack_joiner joiner = {report};

    for (size_t i = 0; i < attribution->all.count; i++)
        attribution->all.items[i].in.stack = stack_of(&joiner, &attribution->all.items[i].in);
    free(joiner.path.items);
    map_free(&joiner.known);
    profile->stack_count = report_stack_count(report);
    profile->by_stack = calloc((size_t)profile->stack_count + 1, sizeof *profile->by_stack);
    for (size_t i = 0; profile->by_stack && i < attribution->all.count; i++) {
        const struct idle_share *share = &attribution->all.items[i];
        struct stack_weight *weight =
            &profile->by_stack[MIN(share->in.stack, profile->stack_count)];

        weight->samples = 1;
        value_add_to(&weight->amount, share->idle_ns);
        value_add_to(&profile->total.amount, share->idle_ns);
    }
    profile->kind.rows = profile->total.samples = (int64_t)attribution->all.count;
    profile->kind.time_ns = profile->total.amount;
    report_allocated(report, profile->by_stack && ARRAY_PUSH(&profile->kinds, profile->kind));
}

bool idle_profile_load(struct profile *profile, struct report *report, const struct filter *filter,
                       struct error *err)
{
    struct idle_attribution attribution = {0};

    *profile = (struct profile){.kind = {report_name(report, KIND_DEVICE_IDLE),
                                         .measure = MEASURE_TIME, .lacks_weight = true}};
    if (work_row_estimate(report) == 0)
        return error_set(err, "there are no kernels or transfers, and so no idle devices");
    idle_attribution_load(&attribution, report, filter);
    fill_profile(profile, report, &attribution);
    idle_attribution_free(&attribution);
    return report_check(report, err);
}
