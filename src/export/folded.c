/*
 * Folded stacks. The number on each line is a count of samples, or microseconds if the samples
 * stand for unequal times. For data that has no sample counts, it is the summed weight.
 */

#include <inttypes.h>

#include "base/group_by.h"
#include "base/text.h"
#include "export/export.h"

/* Stacks that differ only in their source lines share one fold. */
struct fold {
    uint32_t stack; /* any one of the stacks in this fold */
    int64_t count;
};

struct folds {
    GROUPS(struct fold) all; /* keyed by (the caller's fold, function); fold 0 is the empty stack */
    bool counts_time;
};

static bool has_unequal_times(const struct profile *profile)
{
    if (!profile->kind.counts_samples || profile->kind.measure != MEASURE_TIME)
        return false;

    int64_t each_ns = profile->total.amount / MAX(profile->total.samples, 1);

    for (uint32_t stack = 0; stack <= profile->stack_count; stack++) {
        const struct stack_weight *weight = &profile->by_stack[stack];

        if (weight->samples > 0 ? weight->amount / weight->samples != each_ns : weight->amount > 0)
            return true;
    }
    return false;
}

static int64_t count_of(const struct folds *folds, const struct profile *profile, uint32_t stack)
{
    const struct stack_weight *weight = &profile->by_stack[stack];

    if (folds->counts_time)
        return value_add(weight->amount, 500) / 1000;
    return profile->kind.counts_samples ? weight->samples : weight->amount;
}

static bool fold_stacks(struct folds *folds, const struct report *report,
                        const struct profile *profile)
{
    uint32_t *fold_of_stack = calloc((size_t)profile->stack_count + 1, sizeof *fold_of_stack);

    folds->counts_time = has_unequal_times(profile);

    bool ok =
        fold_of_stack && ARRAY_PUSH(&folds->all, (struct fold){0, count_of(folds, profile, 0)});

    for (uint32_t stack = 1; ok && stack <= profile->stack_count; stack++) {
        uint32_t parent = fold_of_stack[report_stack_parent(report, stack)];
        uint32_t function = report_stack_frame(report, stack)->function;
        struct fold *fold = GROUP_OF(&folds->all, parent, function, (struct fold){stack, 0});

        if ((ok = fold != NULL)) {
            fold->count = value_add(fold->count, count_of(folds, profile, stack));
            fold_of_stack[stack] = (uint32_t)(fold - folds->all.items);
        }
    }
    free(fold_of_stack);
    return ok;
}

bool export_folded(const struct export_request *request, struct error *err)
{
    struct report *report = request->report;
    struct buffer stack = {0}, line = {0};
    struct folds folds = {0};
    struct profile profile;
    bool ok = export_load_profile(request, &profile, "folded", err) &&
              (fold_stacks(&folds, report, &profile) || error_no_memory(err));

    if (ok)
        profile_warn_of_others(&profile, report, &request->filter);
    if (ok && folds.counts_time)
        report_warn(report, "the counts are microseconds, as the samples stand for unequal times");
    for (size_t i = 0; ok && i < folds.all.count; i++) {
        if (folds.all.items[i].count <= 0)
            continue;
        stack.size = line.size = 0;
        report_stack_text(report, folds.all.items[i].stack, &stack);
        text_add_printable(&line, stack.size > 0 ? buffer_text(&stack) : NO_STACK);
        fprintf(request->out, "%s %" PRId64 "\n", buffer_text(&line), folds.all.items[i].count);
        ok = (!stack.failed && !line.failed) || error_no_memory(err);
    }
    buffer_free(&stack);
    buffer_free(&line);
    GROUPS_FREE(&folds.all);
    profile_free(&profile);
    return ok;
}
