/*
 * A report's stacks as one tree. A stack's id is that of its innermost node, and a node's id is
 * higher than its parent's. Inlined calls are nodes of their own.
 */
#ifndef KYMOPROF_REPORT_READ_STACKS_H
#define KYMOPROF_REPORT_READ_STACKS_H

#include "base/buffer.h"
#include "report/read/reader.h"

/* Deeper stacks are cut when they are read. */
enum { MAX_STACK_DEPTH = 1 << 16 };

struct frame {
    uint32_t function, module, file; /* name ids, for report_text */
    uint32_t line;                   /* 0 where unknown */
    uint32_t inlined;
};

/* Loads the tree on first use. Call this or run a scan before using the functions below. */
uint32_t report_stack_count(struct report *report);
uint32_t report_stack_parent(const struct report *report, uint32_t stack);
const struct frame *report_stack_frame(const struct report *report, uint32_t stack);
/* Finds or adds a child of a stack, for an analysis that makes up frames of its own. */
uint32_t report_stack_child(struct report *report, uint32_t parent, const struct frame *frame);
/*
 * Adds the stack's depth to the report's count of used frames, once per stack. Returns `stack`, or
 * the LOST_NAME stack once that count exceeds the report's limit. A scan calls this for every stack
 * that it returns, but not for their prefixes.
 */
uint32_t report_stack_use(struct report *report, uint32_t stack);
/* Adds the function names, outermost first, joined by semicolons. */
void report_stack_text(const struct report *report, uint32_t stack, struct buffer *out);
/*
 * Returns, in ascending order, the stacks of a source's samples and heap sites, and their prefixes
 * up to MAX_OUTER_PART_DEPTH frames. The first call may read those two tables.
 */
const uint32_t *report_source_stacks(struct report *report, size_t source, size_t *count);
/* Whether any source uses the stack, or a stack that begins with it. */
bool report_stack_is_reached(struct report *report, uint32_t stack);

#endif
