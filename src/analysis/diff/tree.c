/* Both runs' call trees as one, matched by the plain names of their functions. */
#include <math.h>

#include "analysis/common/call_tree.h"
#include "analysis/diff/comparison.h"

struct amounts {
    double totals[SIDE_COUNT], variance;
};

struct joint_tree {
    struct call_tree tree;
    ARRAY(struct amounts) amounts; /* for each call */
    struct report *names;
    /* These two belong to the run that is being added. */
    uint32_t *call_of_stack;
    double scale;
};

/* Returns the id in joint->names of `name` without C++ types. `known` caches this for one run. */
static uint32_t plain_name(struct joint_tree *joint, struct report *report, struct map *known,
                           uint32_t name)
{
    uint32_t found = (uint32_t)map_get(known, name, 0);
    struct buffer plain = {0};

    if (found || !name)
        return found;
    function_name_add_plain(&plain, report_text(report, function_name_demangled(report, name)));
    found = report_name(joint->names, buffer_text(&plain));
    map_put(known, name, 0, found);
    report_free_text(report, &plain);
    return found;
}

/*
 * Adds `variance` to each call that is in `stack` but not in `before`. The walk to their common
 * ancestor relies on a call's id being higher than its caller's.
 */
static void add_variance(void *context, uint32_t stack, uint32_t before, double variance)
{
    struct joint_tree *joint = context;

    for (uint32_t call = joint->call_of_stack[stack], other = joint->call_of_stack[before];
         call != other;) {
        if (call < other) {
            other = joint->tree.calls.items[other].parent;
        } else {
            joint->amounts.items[call].variance += variance * squared(joint->scale);
            call = joint->tree.calls.items[call].parent;
        }
    }
}

static void add_run(struct joint_tree *joint, const struct run *run, size_t run_count)
{
    uint32_t *calls = joint->call_of_stack =
        calloc((size_t)run->profile.stack_count + 1, sizeof *calls);
    struct map known = {0};
    bool ok = calls != NULL;

    joint->scale = run->sample_scale / (double)run_count;
    for (uint32_t stack = 1; ok && stack <= run->profile.stack_count; stack++) {
        struct frame frame = {plain_name(joint, run->report, &known,
                                         report_stack_frame(run->report, stack)->function)};

        calls[stack] = call_tree_child(&joint->tree, joint->names,
                                       calls[report_stack_parent(run->report, stack)], &frame);
        ok = calls[stack] && (calls[stack] < joint->amounts.count ||
                              ARRAY_PUSH(&joint->amounts, (struct amounts){{0}}));
        if (ok)
            joint->amounts.items[calls[stack]].totals[run->side] +=
                (double)MAX(run->profile.by_stack[stack].amount, 0) * joint->scale;
    }
    if (report_allocated(run->report, ok))
        samples_visit_steps(run, add_variance, joint);
    free(calls);
    map_free(&known);
}

static void add_up(struct joint_tree *joint)
{
    struct amounts *amounts = joint->amounts.items;

    for (size_t id = joint->tree.calls.count - 1; id > 0; id--) {
        struct amounts *parent = &amounts[joint->tree.calls.items[id].parent];

        for (enum side side = BEFORE; side < SIDE_COUNT; side++)
            parent->totals[side] += amounts[id].totals[side];
    }

    double whole = amounts[0].totals[BEFORE] + amounts[0].totals[AFTER];

    for (size_t id = 1; whole > 0 && id < joint->tree.calls.count; id++)
        joint->tree.calls.items[id].total =
            llround(1e15 * (amounts[id].totals[BEFORE] + amounts[id].totals[AFTER]) / whole);
}

static struct cell cell_in(enum unit unit, double amount)
{
    return unit == UNIT_PERCENT ? cell_real(amount)
                                : cell_integer(llround(fmax(fmin(amount, 9e18), -9e18)));
}

static void write_calls(const struct joint_tree *joint, enum unit unit, struct row_sink *sink)
{
    static const struct {
        const char *names[4];
        enum column_style style;
    } amounts[] = {
        [UNIT_NS] = {{"before_ns", "after_ns", "change_ns", "noise_ns"}, STYLE_DURATION},
        [UNIT_SIZE] = {{"before_bytes", "after_bytes", "change_bytes", "noise_bytes"}, STYLE_BYTES},
        [UNIT_COUNT] = {{"before", "after", "change", "noise"}, STYLE_COUNT},
        [UNIT_PERCENT] = {{"before_percent", "after_percent", "change_percent", "noise_percent"},
                          STYLE_PERCENT},
    };
    struct column columns[] = {[4] = {"depth", STYLE_DEPTH}, {"function", STYLE_FUNCTION}};

    for (size_t i = 0; i < COUNT_OF(amounts->names); i++)
        columns[i] = (struct column){amounts[unit].names[i], amounts[unit].style};
    sink->begin(sink, columns, COUNT_OF(columns));
    for (uint32_t id = 0; (id = call_tree_next(&joint->tree, id));) {
        const struct amounts *call = &joint->amounts.items[id];
        double before = call->totals[BEFORE], after = call->totals[AFTER];
        struct cell cells[] = {
            cell_in(unit, before),
            cell_in(unit, after),
            cell_in(unit, after - before),
            cell_in(unit, NOISE_DEVIATIONS * sqrt(call->variance + squared(DRIFT * before) +
                                                  squared(DRIFT * after))),
            cell_integer(joint->tree.calls.items[id].depth),
            cell_text(joint->tree.calls.items[id].function),
        };

        sink->row(sink, cells);
    }
}

static void write_tree(struct comparison *comparison, struct joint_tree *joint)
{
    const struct diff_request *request = comparison->request;
    bool is_paired = comparison->first[BEFORE]->sample_scale > 0;

    for (size_t i = 0;
         is_paired && i < comparison->runs.count && !comparison_has_failed(comparison); i++)
        add_run(joint, &comparison->runs.items[i],
                request->reports[comparison->runs.items[i].side].count);
    comparison_find_defects(comparison);
    if (comparison_has_failed(comparison))
        return;
    comparison_warn_of_defects(comparison);
    if (!is_paired)
        report_warn(joint->names, "a tree needs samples of one kind in both reports");
    add_up(joint);
    if (report_allocated(joint->names, call_tree_link_heaviest(&joint->tree, request->limit)))
        write_calls(joint, comparison->sample_unit, request->sink);
}

bool diff_tree(const struct diff_request *request, struct error *err)
{
    struct joint_tree joint = {.names = request->reports[AFTER].items[0]};
    struct comparison comparison;
    bool ok =
        comparison_begin(&comparison, request, err) && comparison_load_profiles(&comparison, err);

    if (ok && report_allocated(joint.names, ARRAY_PUSH(&joint.tree.calls, (struct call){0}) &&
                                                ARRAY_PUSH(&joint.amounts, (struct amounts){{0}})))
        write_tree(&comparison, &joint);
    GROUPS_FREE(&joint.tree.calls);
    free(joint.amounts.items);
    return comparison_finish(&comparison, err) && ok;
}
