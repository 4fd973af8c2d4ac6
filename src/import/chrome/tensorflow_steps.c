/*
 * TensorFlow 2 and JAX put each kernel in a group. A device's Steps row has a new piece wherever
 * the group changes, and a step consists of all pieces of one group. Background work, such as the
 * input pipeline's copies, has groups too, which must not count as steps.
 */
#include "import/chrome/trace.h"

/* A group is background work if an overlapping group has over 10 times its work_ns. */
enum { SIDE_WORK_RATIO = 10 };

void tensorflow_add_step_piece(struct trace *trace, int64_t device, int64_t group, int64_t number,
                               const struct span *piece)
{
    int64_t length_ns = MAX(piece->duration_ns, 0), end_ns = value_add(piece->start_ns, length_ns);
    struct device_step *step =
        GROUP_OF(&trace->steps, (uint64_t)device, (uint64_t)group,
                 (struct device_step){device, number, piece->start_ns, end_ns});

    if (import_allocated(trace->importer, step)) {
        step->end_ns = MAX(step->end_ns, end_ns);
        step->work_ns = value_add(step->work_ns, length_ns);
    }
}

static int compare_steps(const void *left, const void *right)
{
    const struct device_step *a = left, *b = right;

    return a->device != b->device ? COMPARE(a->device, b->device)
                                  : COMPARE(a->start_ns, b->start_ns);
}

static bool is_beside(const struct device_step *side, const struct device_step *step)
{
    return side->device == step->device && side->start_ns < step->end_ns &&
           step->start_ns < side->end_ns && side->work_ns < step->work_ns / SIDE_WORK_RATIO;
}

void tensorflow_end_steps(struct trace *trace)
{
    struct importer *importer = trace->importer;
    struct device_step *steps = trace->steps.items;
    size_t kept = 0;

    ARRAY_SORT(&trace->steps, compare_steps);
    for (size_t i = 0; i < trace->steps.count; i++) {
        while (kept > 0 && is_beside(&steps[kept - 1], &steps[i]))
            kept--;
        if (kept == 0 || !is_beside(&steps[i], &steps[kept - 1]))
            steps[kept++] = steps[i];
    }
    if (kept < trace->steps.count)
        import_remark(importer, "Small groups of work that run beside a step are not iterations");
    for (size_t i = 0; i < kept; i++) {
        struct device_step step = steps[i];

        /* Trims the overlap that arises when a step's input is copied during the step before. */
        if (i > 0 && steps[i - 1].device == step.device && steps[i - 1].end_ns < step.end_ns)
            step.start_ns = MAX(step.start_ns, steps[i - 1].end_ns);
        import_iteration(importer, import_unknown_process(importer), step.device, VALUE_NULL,
                         step.number, step.start_ns, duration_between(step.start_ns, step.end_ns));
    }
    GROUPS_FREE(&trace->steps);
}
