/*
 * Follows a thread's chain of frames at any instruction, with no fault and no system call.
 *
 * The interpreter doesn't expect to be interrupted, so a link may be garbage: a loop publishes its
 * C frame before filling it in, a frame may be linked before its `previous` is stored, a frame is
 * popped before it is unlinked, and greenlet replaces the C stack under the chain. Garbage is often
 * the address of a dead frame that still looks alive, so being readable would prove little.
 *
 * From 3.11 a link is therefore followed only to where a live frame can be: up the C stack, down
 * the used part of the data stack, or to a generator that is running. Each of these only moves one
 * way, which rules out cycles. Frames of the data stack must also lie end to end, which is checked
 * from the outermost before any frame's code is touched.
 *
 * Some live frames break those rules: a generator that passes on a `throw`, a frame that another
 * evaluator has allocated, one that runs above a frame that is being cleared. They are accepted
 * only if the native stack shows that no loop is starting and no greenlet is switching.
 *
 * In 3.10 frames are objects that are complete before they are linked, and every link is good.
 */
#include "collectors/python/inside/interpreter.h"

enum {
    WORD_BYTES = sizeof(uintptr_t),
    SMALLEST_SIGNAL_FRAME_BYTES = 1024,
    /* How many data-stack chunks, and frameless Cython generators, a frame's lookup may skip. */
    MOST_SKIPPED_CHUNKS = 4,
    MOST_SKIPPED_GENERATORS = 32,
    MOST_SEARCHED_STACK_BYTES = 64 << 10,
};

enum steadiness { STEADINESS_UNKNOWN, STEADY, UNSTEADY };

struct chain {
    struct python_stack *stack;
    struct native_stack *native;
    const struct python_layout *at;
    enum steadiness steadiness;
    uintptr_t thread, innermost, innermost_c_frame, root_c_frame;
    /* Limits on where the frames that we have yet to visit can lie. */
    uintptr_t c_stack_from, chunk, chunk_top, exception_state;
    uint32_t step_count;
    bool ends_at_bottom; /* the last step is the first frame of the data stack */
};

enum region {
    REGION_UNKNOWN,
    REGION_DEAD,
    REGION_C_STACK,
    REGION_CHUNK,
    REGION_GENERATOR,
};

static bool is_starting_a_loop(const struct native_stack *native)
{
    for (uint32_t i = 0; i < native->count; i++) {
        const struct call_site *at = &native->frames[i].at;

        /*
         * A loop in its prologue is the innermost native frame, or a signal interrupted it. A
         * signal shows as a large gap to the next frame.
         */
        if (at->address - python_interpreter.loop < python_interpreter.prologue_bytes &&
            (i + 1 == native->count || at->stack_pointer - native->frames[i + 1].at.stack_pointer >=
                                           SMALLEST_SIGNAL_FRAME_BYTES))
            return true;
    }
    return false;
}

/*
 * Whether greenlet is switching stacks. Always false from 3.13, where a switch is harmless:
 * greenlet unlinks the shims before it overwrites the C stack.
 */
static bool is_switching_greenlets(const struct chain *chain)
{
    return chain->at->thread_c_frame &&
           python_find_greenlet(chain->native, (int32_t)chain->native->count - 1,
                                python_holder_of(chain->native, chain->innermost_c_frame)) !=
               NO_NATIVE_FRAME;
}

/*
 * Whether no evaluation loop is starting and no greenlet is switching. If so, the innermost frame
 * and the links between loops can be trusted.
 */
static bool is_steady(struct chain *chain)
{
    if (chain->steadiness == STEADINESS_UNKNOWN)
        chain->steadiness =
            is_starting_a_loop(chain->native) || is_switching_greenlets(chain) ? UNSTEADY : STEADY;
    return chain->steadiness == STEADY;
}

static bool could_be_pointer(uintptr_t address)
{
    return address >= PAGE_BYTES && address % WORD_BYTES == 0;
}

/* Brent's method: `mark` is the address at the last step whose number was a power of two. */
static bool closes_cycle(uintptr_t *mark, uint32_t step, uintptr_t address)
{
    bool closes = address == *mark;

    if ((step & (step - 1)) == 0)
        *mark = address;
    return closes;
}

static enum region place_in_c_stack(struct chain *chain, uintptr_t address, size_t size)
{
    const struct native_stack *native = chain->native;

    if (!native->own.readable_from || address < native->own.readable_from ||
        address >= native->own.top)
        return REGION_UNKNOWN;
    if (address < chain->c_stack_from || native->own.top - address < size)
        return REGION_DEAD;
    chain->c_stack_from = address + size;
    return REGION_C_STACK;
}

static enum region place_in_data_stack(struct chain *chain, uintptr_t frame)
{
    uintptr_t chunk = chain->chunk, top = chain->chunk_top;

    for (unsigned skipped = 0; chunk && skipped <= MOST_SKIPPED_CHUNKS; skipped++) {
        uintptr_t size = python_word(chunk + CHUNK_SIZE);

        if (frame - chunk < size) {
            /* CPython updates the chunk and its top separately, so `top` may be another chunk's. */
            top = top - chunk <= size ? top : chunk + size;
            if (frame < chunk + CHUNK_DATA || frame + chain->at->frame_size > top)
                return REGION_DEAD;
            chain->chunk = chunk;
            chain->chunk_top = frame;
            return REGION_CHUNK;
        }
        chunk = python_word(chunk + CHUNK_PREVIOUS);
        top = chunk ? chunk + CHUNK_DATA + WORD_BYTES * python_word(chunk + CHUNK_USED_WORDS) : 0;
    }
    return REGION_UNKNOWN;
}

static enum region place_among_generators(struct chain *chain, uintptr_t frame)
{
    uintptr_t state = chain->exception_state;

    for (unsigned skipped = 0;
         state && state - chain->thread >= THREAD_STATE_BYTES && skipped <= MOST_SKIPPED_GENERATORS;
         skipped++) {
        uintptr_t previous = python_word(state + EXCEPTION_STATE_PREVIOUS);

        if (state + EXCEPTION_STATE_TO_FRAME == frame) {
            chain->exception_state = previous;
            return REGION_GENERATOR;
        }
        state = previous;
    }
    return REGION_UNKNOWN;
}

static enum region place_frame(struct chain *chain, uintptr_t frame)
{
    enum region region = could_be_pointer(frame)
                             ? place_in_c_stack(chain, frame, chain->at->frame_size)
                             : REGION_DEAD;

    if (region == REGION_UNKNOWN)
        region = place_in_data_stack(chain, frame);
    return region == REGION_UNKNOWN ? place_among_generators(chain, frame) : region;
}

/* Stores the C frames in `anchors`, except the root C frame, which no evaluation loop owns. */
static enum unwind_outcome read_c_frames(struct chain *chain)
{
    struct python_stack *stack = chain->stack;
    size_t previous = chain->at->c_frame_previous;
    uintptr_t c_frame = chain->innermost_c_frame, from = chain->c_stack_from, mark = 0;

    for (; c_frame - chain->thread >= THREAD_STATE_BYTES;
         c_frame = python_word(c_frame + previous)) {
        if (stack->anchor_count == MAX_FRAMES)
            break;

        enum region region = could_be_pointer(c_frame)
                                 ? place_in_c_stack(chain, c_frame, previous + WORD_BYTES)
                                 : REGION_DEAD;

        /* An unknown region may be valid: a C library's coroutine runs on its own stack. */
        if (region == REGION_DEAD || closes_cycle(&mark, stack->anchor_count, c_frame) ||
            (region == REGION_UNKNOWN && !is_steady(chain)))
            return UNWIND_TORN;
        stack->anchors[stack->anchor_count++] = c_frame;
    }
    chain->c_stack_from = from;
    chain->root_c_frame = c_frame;
    return stack->anchor_count == MAX_FRAMES ? UNWIND_TOO_DEEP : UNWIND_ROOTED;
}

/* If `frame` is the innermost frame of the next loop out, advances `loop` and returns true. */
static bool enters_outer_loop(const struct chain *chain, uintptr_t frame, uint32_t *loop)
{
    const struct python_stack *stack = chain->stack;
    uint32_t before = *loop;

    while (*loop < stack->anchor_count) {
        uint32_t next = *loop + 1;
        uintptr_t c_frame = next < stack->anchor_count ? stack->anchors[next] : chain->root_c_frame;

        if (next == MAX_FRAMES || python_word(c_frame + chain->at->c_frame_frame) != frame)
            break;
        *loop = next;
    }
    return *loop != before;
}

static void add_step(struct chain *chain, uintptr_t frame, enum region region, uint32_t loop)
{
    bool is_in_chunk = region == REGION_CHUNK;
    bool is_in_root = is_in_chunk && !python_word(chain->chunk + CHUNK_PREVIOUS);
    /* CPython leaves the root chunk's first word unused, so that the chunk is never freed. */
    bool is_first =
        is_in_chunk && frame == chain->chunk + CHUNK_DATA + (is_in_root ? WORD_BYTES : 0);

    chain->stack->steps[chain->step_count++] =
        (struct python_step){frame, loop, is_in_chunk, is_first};
    chain->ends_at_bottom = is_first && is_in_root;
}

/* Follows the chain of Python 3.11 and later, reading only each frame's link and owner. */
static enum unwind_outcome follow_links(struct chain *chain)
{
    const struct python_layout *at = chain->at;
    struct python_stack *stack = chain->stack;
    uintptr_t frame = chain->innermost, mark = 0;
    uint32_t loop = 0;
    /*
     * Don't trust a frame at the start of a chunk. When a call creates a generator, CPython may
     * free that chunk before it unlinks the frame.
     */
    bool may_trust = frame % PAGE_BYTES != CHUNK_DATA, follows_shim = true;

    for (uint32_t step = 0;; step++, frame = python_word(frame + at->frame_previous)) {
        if (at->thread_c_frame)
            may_trust = enters_outer_loop(chain, frame, &loop) || may_trust;
        if (!frame)
            return (at->thread_c_frame ? loop == stack->anchor_count : follows_shim) ? UNWIND_ROOTED
                                                                                     : UNWIND_TORN;
        if (step == MAX_FRAMES)
            return UNWIND_TOO_DEEP;
        if (closes_cycle(&mark, step, frame)) {
            chain->step_count = 0;
            return UNWIND_TORN;
        }

        enum region region = place_frame(chain, frame);

        if (region == REGION_DEAD || (region == REGION_UNKNOWN && !(may_trust && is_steady(chain))))
            return UNWIND_TORN;
        follows_shim = python_frame_is_shim(at, frame);
        if (follows_shim ? region == REGION_CHUNK || region == REGION_GENERATOR
                         : region == REGION_C_STACK)
            return UNWIND_TORN;
        may_trust = region == REGION_UNKNOWN || (follows_shim && !at->thread_c_frame);
        if (!follows_shim)
            add_step(chain, frame, region, loop);
        else if (!at->thread_c_frame && python_frame_origin(at, frame) == SHIM_OWNER)
            stack->anchors[loop++] = frame;
        if (!at->thread_c_frame)
            stack->anchor_count = loop;
    }
}

static bool read_frame(const struct python_layout *at, uintptr_t frame, struct python_frame *read)
{
    uintptr_t code = python_frame_code(at, frame);
    int64_t instruction =
        at->minor == 10
            ? 2 * (int64_t)python_int(frame + at->frame_instruction)
            : (int64_t)(python_word(frame + at->frame_instruction) - code - at->code_size);

    if (!could_be_pointer(code) || instruction < -2 || instruction > INT32_MAX ||
        python_word(code + OBJECT_TYPE) != python_interpreter.code_type ||
        (at->minor > 10 && instruction > 2 * (int64_t)python_word(code + OBJECT_LENGTH)))
        return false;
    *read = (struct python_frame){.code = code, .instruction = (int32_t)instruction};
    return true;
}

/* Code whose name equals its file name is the interpreter's own trampoline for __init__. */
static bool is_trampoline(const struct python_layout *at, uintptr_t code)
{
    return at->minor >= 13 &&
           python_word(code + at->code_name) == python_word(code + at->code_file);
}

/*
 * Whether the innermost frame has not begun to run, and its `previous` is left over from an earlier
 * frame at that address. There are two signs: the supposed caller is not adjacent on the data
 * stack, or a running generator, which is the real caller, has the same `previous`.
 */
static bool has_stale_link(const struct chain *chain, bool follows_gap)
{
    const struct python_layout *at = chain->at;
    uintptr_t state = chain->exception_state; /* of a running generator not yet seen in the chain */

    return chain->stack->frames[0].instruction <= 0 &&
           (follows_gap ||
            (at->minor >= 12 && state && state - chain->thread >= THREAD_STATE_BYTES &&
             python_word(state + EXCEPTION_STATE_TO_FRAME + at->frame_previous) ==
                 python_word(chain->stack->steps[0].frame + at->frame_previous)));
}

/* Reads from the outermost frame in, to check that each frame starts where its caller ends. */
static bool read_frames(struct chain *chain)
{
    const struct python_layout *at = chain->at;
    struct python_stack *stack = chain->stack;
    uintptr_t end = 0;

    for (uint32_t i = chain->step_count; i-- > 0;) {
        const struct python_step *step = &stack->steps[i];
        struct python_frame *frame = &stack->frames[i];
        bool follows_gap = step->is_in_chunk && !step->is_first_in_chunk && step->frame != end &&
                           (end || stack->outcome != UNWIND_TOO_DEEP);

        /* Only the two innermost loops can have a wrong link, so gaps further out are fine. */
        if ((follows_gap && step->loop < 2 && !is_steady(chain)) ||
            !read_frame(at, step->frame, frame) ||
            (i == 0 && step->is_in_chunk && has_stale_link(chain, follows_gap)))
            return false;
        frame->anchor = step->loop < stack->anchor_count ? stack->anchors[step->loop] : 0;
        if (step->is_in_chunk)
            end = step->frame + at->frame_size +
                  WORD_BYTES * ((uintptr_t)python_int(frame->code + at->code_local_count) +
                                (uintptr_t)python_int(frame->code + at->code_value_count));
    }
    for (uint32_t i = 0; i < chain->step_count; i++) {
        if (!is_trampoline(at, stack->frames[i].code))
            stack->frames[stack->count++] = stack->frames[i];
    }
    return true;
}

/* Finds an anchor for the frames beyond the last known loop, or else drops those frames. */
static void anchor_outer_frames(struct chain *chain)
{
    struct python_stack *stack = chain->stack;
    uintptr_t anchor = stack->anchor_count > 0 ? stack->anchors[stack->anchor_count - 1] : 0;
    uint32_t placed = stack->count;

    while (placed > 0 && !stack->frames[placed - 1].anchor)
        placed--;
    if (placed < stack->count && stack->outcome != UNWIND_ROOTED) {
        uintptr_t from = chain->c_stack_from, to = from + MOST_SEARCHED_STACK_BYTES;

        anchor = from && !chain->at->thread_c_frame
                     ? python_search_shim(from,
                                          to < chain->native->own.top ? to : chain->native->own.top)
                     : 0;
        if (anchor)
            stack->anchors[stack->anchor_count++] = anchor;
        else
            stack->count = placed;
    }
    for (uint32_t i = placed; i < stack->count; i++)
        stack->frames[i].anchor = anchor;
}

static void read_data_stack(struct chain *chain)
{
    struct python_stack *stack = chain->stack;

    stack->outcome = follow_links(chain);

    /* A greenlet switch removes the shims, so also trust a chain that reaches the bottom frame. */
    bool are_steps_true = stack->outcome != UNWIND_TORN ||
                          (chain->ends_at_bottom && !chain->at->thread_c_frame) || is_steady(chain);

    if (!are_steps_true || !read_frames(chain))
        stack->outcome = UNWIND_TORN;
    anchor_outer_frames(chain);
}

/* In 3.10, a generator that forwards a `throw` is in the chain, but has no evaluation loop. */
static bool may_lack_loop(uintptr_t frame)
{
    return python_word(frame + FRAME_OBJECT_GENERATOR) &&
           python_int(frame + FRAME_OBJECT_STACK_DEPTH) >= 0;
}

/*
 * Gives each frame the anchor (C-stack address) of the evaluation loop that runs it. Starts at the
 * outermost, as the innermost loop may have no frame yet.
 */
static bool pair_with_loops(struct chain *chain)
{
    struct python_stack *stack = chain->stack;
    uint32_t loops = stack->anchor_count;
    uintptr_t anchor = 0;

    if (loops > 0) {
        int32_t holder = python_holder_of(chain->native, stack->anchors[loops - 1]);

        /* Don't count the C frame that greenlet adds at the start of each greenlet. */
        loops -= python_find_greenlet(chain->native, holder, holder) != NO_NATIVE_FRAME;
    }
    if (loops > stack->count + 1)
        return false;
    for (uint32_t left = stack->count; left > 0; left--) {
        if (left <= loops || !may_lack_loop(stack->steps[left - 1].frame) || !anchor)
            anchor = loops > 0 ? stack->anchors[--loops] : 0;
        stack->frames[left - 1].anchor = anchor;
    }
    return true;
}

static void read_frame_objects(struct chain *chain)
{
    struct python_stack *stack = chain->stack;
    uintptr_t frame = chain->innermost, mark = 0;

    for (; frame && stack->count < MAX_FRAMES; stack->count++) {
        struct python_frame *read = &stack->frames[stack->count];

        if (!could_be_pointer(frame) || closes_cycle(&mark, stack->count, frame) ||
            !read_frame(chain->at, frame, read))
            break;
        read->anchor = stack->count < stack->anchor_count ? stack->anchors[stack->count] : 0;
        stack->steps[stack->count].frame = frame;
        frame = python_word(frame + chain->at->frame_previous);
    }
    if (frame && stack->count == MAX_FRAMES) {
        stack->outcome = UNWIND_TOO_DEEP;
    } else if (frame || !pair_with_loops(chain)) {
        stack->outcome = UNWIND_TORN;
        stack->count = 0;
    }
}

/* Reads the thread's state, but no frame. Returns false if finalization may have freed it. */
static bool read_thread_state(struct chain *chain)
{
    const struct python_layout *at = chain->at;
    uintptr_t thread = chain->thread;

    if (at->thread_frame)
        chain->innermost = python_word(thread + at->thread_frame);
    if (at->thread_c_frame)
        chain->innermost_c_frame = python_word(thread + at->thread_c_frame);
    if (!at->thread_frame && chain->innermost_c_frame - thread < THREAD_STATE_BYTES)
        chain->innermost = python_word(chain->innermost_c_frame + at->c_frame_frame);
    if (at->thread_chunk) {
        chain->chunk = python_word(thread + at->thread_chunk);
        chain->chunk_top = python_word(thread + at->thread_chunk + WORD_BYTES);
        chain->exception_state = python_word(thread + at->thread_exception_state);
    }
    atomic_thread_fence(memory_order_acquire);
    return !python_is_finalizing();
}

/* The lowest address in use on the thread's own stack, or 0 if none of that is known. */
static uintptr_t lowest_live_address(const struct native_stack *native)
{
    uintptr_t innermost =
        native->count > 0 ? native->frames[native->count - 1].at.stack_pointer : 0;

    return native->own.readable_from && innermost > native->own.readable_from &&
                   innermost < native->own.top
               ? innermost
               : native->own.readable_from;
}

bool python_read_chain(struct python_stack *stack, struct native_stack *native, bool may_be_torn)
{
    struct chain chain = {
        .stack = stack,
        .native = native,
        .at = python_interpreter.layout,
        .steadiness = may_be_torn ? STEADINESS_UNKNOWN : STEADY,
        .thread = python_thread_state(),
        .c_stack_from = lowest_live_address(native),
    };

    stack->count = stack->anchor_count = 0;
    stack->outcome = UNWIND_ROOTED;
    if (!chain.thread || !read_thread_state(&chain))
        return false;
    if (chain.at->thread_c_frame && read_c_frames(&chain) == UNWIND_TORN) {
        stack->anchor_count = 0;
        stack->outcome = UNWIND_TORN;
        return true;
    }
    if (!chain.at->thread_frame && stack->anchor_count > 0)
        chain.innermost = python_word(stack->anchors[0] + chain.at->c_frame_frame);
    (chain.at->thread_chunk ? read_data_stack : read_frame_objects)(&chain);
    return true;
}
