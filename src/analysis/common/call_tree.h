/* A tree of calls by function. The heaviest calls can be listed from the roots down. */
#ifndef KYMOPROF_ANALYSIS_COMMON_CALL_TREE_H
#define KYMOPROF_ANALYSIS_COMMON_CALL_TREE_H

#include "base/group_by.h"
#include "report/read/stacks.h"

struct call {
    const char *function, *module;
    uint32_t id, parent, depth;
    uint32_t first_child, next_sibling;
    int64_t self, total;
};

/* Zero the tree, then push call 0, which is the parent of all roots. */
struct call_tree {
    GROUPS(struct call) calls; /* by parent and function */
};

/* Finds or adds the call of `frame` under `parent`. Returns its id, or 0 when memory runs out. */
uint32_t call_tree_child(struct call_tree *tree, const struct report *report, uint32_t parent,
                         const struct frame *frame);
/* Links the `limit` calls with the largest totals to their parents. */
bool call_tree_link_heaviest(struct call_tree *tree, size_t limit);
/* Steps depth-first through the linked calls. Start with id 0; returns 0 after the last. */
uint32_t call_tree_next(const struct call_tree *tree, uint32_t id);

#endif
