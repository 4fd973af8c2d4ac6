#include "export/folded.h"

#include <inttypes.h>

#include "analysis/profile.h"
#include "base/array.h"
#include "base/map.h"
#include "base/text.h"

/* Stacks that differ only in their lines are one here. */
struct fold {
    uint32_t stack; /* any of them */
    int64_t samples;
};

struct folds {
    ARRAY(struct fold) all; /* fold 0 is the empty stack */
};

static bool fold_stacks(struct folds *folds, const struct report *report,
                        const struct profile *profile)
{
    uint32_t *fold_of_stack = calloc((size_t)profile->stack_count + 1, sizeof *fold_of_stack);
    struct map known = {0};
    bool ok = fold_of_stack && ARRAY_PUSH(&folds->all, (struct fold){0});

    for (uint32_t stack = 1; ok && stack <= profile->stack_count; stack++) {
        uint32_t parent = fold_of_stack[report_stack_parent(report, stack)];
        uint32_t function = report_stack_frame(report, stack)->function;
        size_t fold = map_get(&known, parent, function);

        if (!fold) {
            fold = folds->all.count;
            ok = ARRAY_PUSH(&folds->all, (struct fold){stack, 0}) &&
                 map_put(&known, parent, function, fold);
        }
        if (ok)
            folds->all.items[fold].samples += profile->by_stack[stack].samples;
        fold_of_stack[stack] = (uint32_t)fold;
    }
    map_free(&known);
    free(fold_of_stack);
    return ok;
}

bool export_folded(struct report *report, const struct filter *filter, FILE *out, struct error *err)
{
    struct buffer stack = {0}, line = {0};
    struct folds folds = {0};
    struct profile profile;
    bool ok = profile_load(&profile, report, filter, err) &&
              (fold_stacks(&folds, report, &profile) || error_no_memory(err));

    for (size_t i = 0; ok && i < folds.all.count; i++) {
        if (folds.all.items[i].samples == 0)
            continue;
        stack.size = line.size = 0;
        report_stack_text(report, folds.all.items[i].stack, &stack);
        text_add_printable(&line, buffer_text(&stack));
        fprintf(out, "%s %" PRId64 "\n", buffer_text(&line), folds.all.items[i].samples);
        ok = (!stack.failed && !line.failed) || error_no_memory(err);
    }
    buffer_free(&stack);
    buffer_free(&line);
    free(folds.all.items);
    profile_free(&profile);
    return ok;
}
