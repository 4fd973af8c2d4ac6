/* The call tree by function, from the roots down or from the running functions up. */
#include "analysis/common/call_tree.h"
#include "analysis/common/function_scopes.h"
#include "analysis/cpu/profile.h"

/* Stacks whose unwinding stopped short go under this root, so they don't look complete. */
#define CUT_STACKS "[cut stack]"

/* For report_affords, which counts in rows: this many calls of an inverted tree equal one row. */
enum { CALLS_PER_ROW = 4 };

/* Adds the stacks under `root`: those whose unwinding stopped short if `cut`, else the rest. */
static bool add_stacks(struct call_tree *tree, const struct report *report,
                       const struct profile *profile, const uint32_t *scopes, uint32_t root,
                       bool cut)
{
    uint32_t *call_of_stack = calloc((size_t)profile->stack_count + 1, sizeof *call_of_stack);
    bool ok = call_of_stack != NULL;

    for (uint32_t stack = 1; ok && stack <= profile->stack_count; stack++) {
        const struct stack_weight *weight = &profile->by_stack[stack];
        struct frame function = function_of_stack(report, scopes, stack);
        uint32_t parent = report_stack_parent(report, stack);
        uint32_t id =
            call_tree_child(tree, report, parent ? call_of_stack[parent] : root, &function);
        struct call *call = &tree->calls.items[id];

        call_of_stack[stack] = id;
        value_add_to(&call->self,
                     cut ? weight->cut_amount : value_subtract(weight->amount, weight->cut_amount));
        ok = id != 0;
    }
    free(call_of_stack);
    return ok;
}

static bool build_top_down(struct call_tree *tree, struct report *report,
                           const struct profile *profile, const uint32_t *scopes)
{
    struct frame cut_frame = {.function = report_name(report, CUT_STACKS)};

    if (!add_stacks(tree, report, profile, scopes, 0, false))
        return false;
    if (profile->total.cut_amount > 0) {
        uint32_t root = call_tree_child(tree, report, 0, &cut_frame);

        if (!root || !add_stacks(tree, report, profile, scopes, root, true))
            return false;
    }
    for (size_t id = tree->calls.count - 1; id > 0; id--) {
        struct call *call = &tree->calls.items[id], *parent = &tree->calls.items[call->parent];

        value_add_to(&call->total, call->self);
        value_add_to(&parent->total, call->total);
    }
    return true;
}

/* A position in the walk along one stack, from its innermost frame outwards. */
struct path_cursor {
    uint32_t stack, call;
    const struct stack_weight *weight;
};

static int compare_descending(const void *left, const void *right)
{
    return COMPARE(*(const int64_t *)right, *(const int64_t *)left);
}

/* The least total that a call needs to be among the `limit` heaviest so far. */
static int64_t least_shown(const struct call_tree *tree, size_t limit)
{
    size_t count = tree->calls.count;
    int64_t *totals = count > limit ? calloc(count, sizeof *totals) : NULL, least = 0;

    if (totals) {
        for (size_t i = 0; i < count; i++)
            totals[i] = tree->calls.items[i].total;
        array_sort(totals, count, sizeof *totals, compare_descending);
        least = totals[limit - 1];
    }
    free(totals);
    return least;
}

static bool add_caller(struct call_tree *tree, const struct report *report,
                       struct path_cursor *cursor, const struct frame *frame, int64_t amount)
{
    if (!(cursor->call = call_tree_child(tree, report, cursor->call, frame)))
        return false;

    struct call *call = &tree->calls.items[cursor->call];

    value_add_to(&call->total, amount);
    call->self = call->depth == 0 ? call->total : 0;
    return true;
}

/*
 * Builds the tree a level at a time, and drops paths that are too light to be shown. The whole
 * inverted tree would not fit in memory.
 */
static bool build_bottom_up(struct call_tree *tree, struct report *report,
                            const struct profile *profile, const uint32_t *scopes, size_t limit)
{
    struct frame cut_frame = {.function = report_name(report, CUT_STACKS)};
    ARRAY(struct path_cursor) cursors = {0};
    size_t weighed_count = 0;
    int64_t least = 0;
    bool ok = true;

    for (uint32_t stack = 1; ok && stack <= profile->stack_count; stack++)
        ok = profile->by_stack[stack].amount == 0 ||
             ARRAY_PUSH(&cursors, (struct path_cursor){stack, 0, &profile->by_stack[stack]});
    /* Stop at depth `limit`. A deeper call and its ancestors would need more than `limit` rows. */
    for (size_t depth = 0; ok && cursors.count > 0 && depth < limit; depth++) {
        size_t kept = 0;

        for (size_t i = 0; ok && i < cursors.count; i++) {
            struct path_cursor cursor = cursors.items[i];

            if (cursor.call && tree->calls.items[cursor.call].total < least)
                continue;
            if (!cursor.stack) {
                ok = cursor.weight->cut_amount == 0 ||
                     add_caller(tree, report, &cursor, &cut_frame, cursor.weight->cut_amount);
                continue;
            }

            struct frame function = function_of_stack(report, scopes, cursor.stack);

            ok = add_caller(tree, report, &cursor, &function, cursor.weight->amount);
            cursor.stack = report_stack_parent(report, cursor.stack);
            cursors.items[kept++] = cursor;
        }
        cursors.count = kept;
        if (tree->calls.count > weighed_count + weighed_count / 4) {
            weighed_count = tree->calls.count;
            least = least_shown(tree, limit);
        }
        ok = ok &&
             report_affords(report, tree->calls.count / CALLS_PER_ROW, "many paths of callers");
    }
    free(cursors.items);
    return ok;
}

static void write_tree(const struct summary_request *request, const struct call_tree *tree,
                       int64_t whole)
{
    static const struct column columns[] = {
        {"total_percent", STYLE_PERCENT}, {"total_ns", STYLE_DURATION},
        {"self_percent", STYLE_PERCENT},  {"self_ns", STYLE_DURATION},
        {"module", STYLE_NAME},           {"depth", STYLE_DEPTH},
        {"function", STYLE_FUNCTION},
    };
    const struct call *calls = tree->calls.items;

    profile_begin_table(request, columns, COUNT_OF(columns));
    for (uint32_t id = 0; (id = call_tree_next(tree, id));) {
        const struct call *call = &calls[id];
        struct cell cells[] = {
            cell_percent(call->total, whole), cell_integer(call->total),
            cell_percent(call->self, whole),  cell_integer(call->self),
            cell_text(call->module),          cell_integer(call->depth),
            cell_text(call->function),
        };

        summary_row(request, cells);
    }
}

enum direction { TOP_DOWN, BOTTOM_UP };

static void summarize_tree(const struct summary_request *request)
{
    struct report *report = request->report;
    struct call_tree tree = {0};
    const struct profile *profile = summary_profile(request);
    uint32_t *scopes = profile ? function_scopes_find(report, profile->stack_count) : NULL;

    if (report_allocated(report,
                         scopes && ARRAY_PUSH(&tree.calls, (struct call){0}) &&
                             (request->variant == BOTTOM_UP
                                  ? build_bottom_up(&tree, report, profile, scopes, request->limit)
                                  : build_top_down(&tree, report, profile, scopes)) &&
                             call_tree_link_heaviest(&tree, request->limit))) {
        if (!request->is_interactive)
            profile_warn_of_others(profile, report, &request->filter);
        write_tree(request, &tree, profile->total.amount);
    }
    GROUPS_FREE(&tree.calls);
    free(scopes);
}

const struct summary top_down_summary = {
    .name = "top-down",
    .help = "the call tree, with its heaviest calls",
    .title = "Call tree",
    .grouping = "by path of calls, from the outermost",
    .write = summarize_tree,
    .variant = TOP_DOWN,
    .needs = {&need_samples},
    .rows = "samples of the program",
    .is_tree = true,
};

const struct summary bottom_up_summary = {
    .name = "bottom-up",
    .help = "the functions that ran, each over the tree of its callers",
    .title = "Inverted call tree",
    .grouping = "by function, each over the tree of its callers",
    .write = summarize_tree,
    .variant = BOTTOM_UP,
    .needs = {&need_samples},
    .rows = "samples of the program",
    .is_tree = true,
};
