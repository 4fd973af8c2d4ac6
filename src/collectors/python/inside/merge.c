/*
 * Merges Python's frames into the native stack. They replace the evaluation loop that runs them,
 * and any code that only executes their opcodes: the tail-call interpreter's, and the JIT's.
 */
#include "collectors/python/inside/interpreter.h"

int32_t python_holder_of(const struct native_stack *native, uintptr_t anchor)
{
    int32_t index = 0;

    while (index + 1 < (int32_t)native->count && native->frames[index].at.stack_pointer > anchor)
        index++;
    return index;
}

int32_t python_find_greenlet(struct native_stack *native, int32_t inner, int32_t outer)
{
    uint32_t last = NO_MAPPING;

    for (int32_t index = inner; index >= outer && index < (int32_t)native->count; index--) {
        uint32_t slot = native_mapping_of(native, native->frames[index].at.address);

        if (slot != NO_MAPPING && slot != last && strstr(code_map_at(slot)->path, "/_greenlet."))
            return index;
        last = slot;
    }
    return NO_NATIVE_FRAME;
}

/*
 * Returns the outermost native frame that belongs in the stack. Greenlets share the thread's stack,
 * so the frames beyond a greenlet's start are stale or overwritten.
 */
static uint32_t choose_root(struct python_stack *stack, struct native_stack *native)
{
    bool is_whole = stack->outcome == UNWIND_ROOTED;

    /* If the Python stack is cut, drop the native frames beyond the cut, which would mislead. */
    if (!is_whole && stack->count > 0)
        return (uint32_t)python_holder_of(native, stack->frames[stack->count - 1].anchor);

    bool has_loops = is_whole && stack->anchor_count > 0;
    int32_t start = python_find_greenlet(
        native,
        has_loops ? python_holder_of(native, stack->anchors[stack->anchor_count - 1])
                  : (int32_t)native->count - 1,
        0);

    if (start == NO_NATIVE_FRAME) {
        stack->outcome = is_whole ? native->outcome : stack->outcome;
        return 0;
    }
    /* If Python frames lie at or beyond this greenlet frame, the native stack was cut short. */
    if (stack->count > 0 &&
        python_holder_of(native, stack->frames[stack->count - 1].anchor) <= start)
        stack->outcome = UNWIND_NO_RULE;
    else
        stack->outcome = has_loops ? UNWIND_ROOTED : UNWIND_TORN;
    return (uint32_t)start;
}

static bool is_generated(struct native_stack *native, uintptr_t address)
{
    uint32_t slot = native_mapping_of(native, address);

    return slot == NO_MAPPING || !code_map_at(slot)->header;
}

/*
 * Steps past the anchors that lie in the native frame at `stack_pointer`. Returns true if that
 * proves the frame to be an evaluation loop, which an anchor does only from Python 3.13.
 */
static bool passes_shim(const struct python_stack *stack, uint32_t *left, uintptr_t stack_pointer)
{
    uint32_t before = *left;

    while (*left > 0 && stack->anchors[*left - 1] >= stack_pointer)
        --*left;
    return *left != before && python_interpreter.layout->minor >= 13;
}

void python_merge(struct python_stack *stack, struct native_stack *native, bool is_python_thread)
{
    enum { OUTSIDE_LOOP, AFTER_LOOP, AFTER_OPCODE } place = OUTSIDE_LOOP;
    uint32_t frames_left = stack->count, anchors_left = stack->anchor_count, count = 0, root = 0;
    bool may_have_jit = python_interpreter.layout->minor >= 13;

    if (is_python_thread)
        root = choose_root(stack, native);
    else
        stack->outcome = native->outcome;
    for (uint32_t i = root; i < native->count; i++) {
        const struct call_site *at = &native->frames[i].at;
        bool is_loop = passes_shim(stack, &anchors_left, at->stack_pointer);

        for (; frames_left > 0 && stack->frames[frames_left - 1].anchor >= at->stack_pointer;
             is_loop = true)
            stack->merged[count++] = (uint16_t)(--frames_left | MERGED_IS_PYTHON);
        /*
         * Python frames replace their loop's native frame, except frame 0. If the native stack was
         * cut, frame 0 also gets the missing loops' anchors, so it may not be a loop.
         */
        if (is_loop && i > 0)
            place = AFTER_LOOP;
        else if ((place == AFTER_LOOP && python_interpreter.has_tail_calls) ||
                 (place != OUTSIDE_LOOP && may_have_jit && is_generated(native, at->address)))
            place = AFTER_OPCODE;
        else
            place = OUTSIDE_LOOP;
        if (place == OUTSIDE_LOOP)
            stack->merged[count++] = (uint16_t)i;
    }
    while (frames_left > 0)
        stack->merged[count++] = (uint16_t)(--frames_left | MERGED_IS_PYTHON);
    /* Never leave the stack empty, as could happen when its only frame is a starting loop. */
    if (count == 0 && native->count > 0)
        stack->merged[count++] = (uint16_t)(native->count - 1);
    stack->merged_count = count;
}
