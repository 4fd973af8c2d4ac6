#include "analysis/common/call_tree.h"

#include <assert.h>

#include "analysis/common/summary.h"

uint32_t call_tree_child(struct call_tree *tree, const struct report *report, uint32_t parent,
                         const struct frame *frame)
{
    const struct call *call =
        GROUP_OF(&tree->calls, parent, (uint64_t)frame->function << 32 | frame->module,
                 (struct call){
                     .function = report_text(report, frame->function),
                     .module = report_text(report, frame->module),
                     .id = (uint32_t)tree->calls.count,
                     .parent = parent,
                     .depth = parent ? tree->calls.items[parent].depth + 1 : 0,
                 });

    return call ? call->id : 0;
}

/* Sorts the heaviest call first, and a parent always before its children. */
static int compare_calls(const void *left, const void *right)
{
    const struct call *a = left, *b = right;
    int order = COMPARE(b->total, a->total);

    order = order ? order : COMPARE(a->depth, b->depth);
    order = order ? order : summary_compare_text(a->function, b->function);
    return order ? order : COMPARE(a->id, b->id);
}

bool call_tree_link_heaviest(struct call_tree *tree, size_t limit)
{
    assert(tree->calls.count > 0);

    size_t count = tree->calls.count - 1;
    struct call *sorted = calloc(count + 1, sizeof *sorted);

    if (!sorted)
        return false;
    memcpy(sorted, tree->calls.items + 1, count * sizeof *sorted);
    array_sort(sorted, count, sizeof *sorted, compare_calls);
    for (size_t i = MIN(count, limit); i > 0; i--) {
        struct call *call = &tree->calls.items[sorted[i - 1].id],
                    *parent = &tree->calls.items[call->parent];

        if (call->total > 0) {
            call->next_sibling = parent->first_child;
            parent->first_child = call->id;
        }
    }
    free(sorted);
    return true;
}

uint32_t call_tree_next(const struct call_tree *tree, uint32_t id)
{
    const struct call *calls = tree->calls.items;

    if (calls[id].first_child)
        return calls[id].first_child;
    while (id && !calls[id].next_sibling)
        id = calls[id].parent;
    return calls[id].next_sibling;
}
