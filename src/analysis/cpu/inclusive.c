/* Adds the weight of each stack's callees to its own. The cost does not grow with stack depth. */
#include "analysis/cpu/profile.h"

struct links {
    uint32_t first_child, next_sibling;
};

struct stack_weight *inclusive_weights(const struct profile *profile, struct report *report,
                                       const uint32_t *group_of_stack, size_t group_count)
{
    size_t count = (size_t)profile->stack_count + 1;
    struct stack_weight *weights = calloc(count, sizeof *weights);
    struct links *links = calloc(count, sizeof *links);
    uint32_t *open_calls = calloc(group_count + 1, sizeof *open_calls);

    if (!report_allocated(report, weights && links && open_calls)) {
        free(weights);
        free(links);
        free(open_calls);
        return NULL;
    }
    memcpy(weights, profile->by_stack, count * sizeof *weights);
    for (uint32_t stack = profile->stack_count; stack > 0; stack--) {
        uint32_t parent = report_stack_parent(report, stack);

        links[stack].next_sibling = links[parent].first_child;
        links[parent].first_child = stack;
        if (parent) {
            value_add_to(&weights[parent].samples, weights[stack].samples);
            value_add_to(&weights[parent].amount, weights[stack].amount);
        }
    }
    for (uint32_t stack = links[0].first_child; stack;) {
        uint32_t next = links[stack].first_child;

        if (open_calls[group_of_stack[stack]]++ > 0)
            weights[stack] = (struct stack_weight){0};
        for (; !next && stack; stack = report_stack_parent(report, stack)) {
            open_calls[group_of_stack[stack]]--;
            next = links[stack].next_sibling;
        }
        stack = next;
    }
    free(links);
    free(open_calls);
    return weights;
}
