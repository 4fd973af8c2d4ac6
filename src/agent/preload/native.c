#include "agent/preload/native.h"

#include "agent/hooking/memory.h"
#include "agent/hooking/next.h"
#include "agent/preload/context.h"
#include "agent/preload/python.h"
#include "agent/preload/signals.h"
#include "agent/sandbox.h"

enum {
    WORD_BYTES = sizeof(uintptr_t),
    /* The most that is read of a coroutine's or a signal handler's stack. */
    FOREIGN_STACK_BYTES = 256 << 10,
    LARGEST_STACK_BYTES = 1 << 30,
    MOST_BYTES_TRIED_IN_A_HURRY = 4 << 20,
};

static uintptr_t first_unreadable(uintptr_t from, uintptr_t limit)
{
    while (from < limit && memory_is_readable(from))
        from += PAGE_BYTES;
    return from < limit ? from : limit;
}

/*
 * Whether `stack_pointer` is on the thread's own stack. Probes the pages from there upwards, as
 * touching a page below the main thread's stack would grow that stack.
 */
static bool extend_own_stack(struct native_stack *stack, uintptr_t stack_pointer)
{
    struct own_stack *own = &stack->own;
    uintptr_t known = own->readable_from ? own->readable_from : own->top;
    uintptr_t page = page_of(stack_pointer), allowed = MOST_BYTES_TRIED_IN_A_HURRY;

    if (stack_pointer >= own->top || stack_pointer < own->foreign_below ||
        own->top - stack_pointer > LARGEST_STACK_BYTES)
        return false;

    uintptr_t next = page;

    for (; next < known && (allowed > 0 || !stack->is_in_hurry); allowed -= PAGE_BYTES) {
        if (next >= own->tried_from && next < own->tried_to) {
            next = own->tried_to;
        } else if (memory_is_readable(next)) {
            next += PAGE_BYTES;
        } else {
            own->foreign_below = next;
            return false;
        }
    }
    own->tried_from = page;
    own->tried_to = next;
    if (next >= known)
        own->readable_from = page;
    return next >= known;
}

static ALWAYS_INLINE bool is_on_own_stack(struct native_stack *stack, uintptr_t stack_pointer)
{
    return (stack->own.readable_from && stack_pointer >= stack->own.readable_from &&
            stack_pointer < stack->own.top) ||
           extend_own_stack(stack, stack_pointer);
}

static bool read_anywhere(void *context, uint64_t address, uint64_t *value)
{
    struct native_stack *stack = context;

    if (address % WORD_BYTES != 0 || address > UINTPTR_MAX ||
        !memory_can_read((uintptr_t)address, WORD_BYTES, &stack->readable_page))
        return false;
    *value = *(const uintptr_t *)(uintptr_t)address;
    return true;
}

static struct unwind_stack find_stack(void *context, uint64_t address)
{
    struct native_stack *stack = context;
    uintptr_t start = (uintptr_t)address, end = stack->own.top;

    if (!is_on_own_stack(stack, start))
        end = first_unreadable(page_of(start), page_of(start) + FOREIGN_STACK_BYTES);
    stack->readable_page = 0;
    return (struct unwind_stack){
        .address = start,
        .bytes = (const uint8_t *)start,
        .size = end > start ? end - start : 0,
        .is_32_bit = WORD_BYTES == 4,
        /* C code that Go calls has its callers on another stack. */
        .read_beyond = code_map_has_go() ? read_anywhere : NULL,
        .context = stack,
    };
}

static struct mapping_hint *hint_for(struct native_stack *stack, uint64_t address)
{
    struct mapping_hint *hint = &stack->hints[mix(address >> 20, 0) % MAPPING_HINT_COUNT];

    if (hint->slot == NO_MAPPING || !code_mapping_holds(code_map_at(hint->slot), address))
        *hint = (struct mapping_hint){code_map_find(address), stack->walk - 1};
    return hint;
}

uint32_t native_mapping_of(struct native_stack *stack, uint64_t address)
{
    return hint_for(stack, address)->slot;
}

/* Whether a sample's walk is past its deadline. Reading each rule may cost a page fault. */
static bool is_late(struct native_stack *stack)
{
    stack->is_late |= stack->is_in_hurry && agent_monotonic_ns() > stack->deadline_ns;
    return stack->is_late;
}

static bool locate(void *context, uint64_t address, struct unwind_place *place)
{
    struct native_stack *stack = context;
    struct mapping_hint *hint = hint_for(stack, address);

    if (hint->slot == NO_MAPPING || is_late(stack) ||
        (hint->checked_in_walk != stack->walk && !code_map_check(hint->slot, !stack->is_in_hurry)))
        return false;

    const struct code_mapping *mapping = code_map_at(hint->slot);

    hint->checked_in_walk = stack->walk;
    place->module = mapping->header ? &mapping->module : NULL;
    place->file_address = address - mapping->bias;
    return true;
}

static bool discover(void *context, uint64_t address)
{
    const struct native_stack *stack = context;

    return !stack->is_late && code_map_discover(address, false, !stack->is_in_hurry);
}

static struct unwinder begin_walk(struct native_stack *stack)
{
    stack->walk++;
    return (struct unwinder){
        .locate = locate,
        .context = stack,
        .cache = stack->full_rules,
        .cache_size = FULL_RULE_COUNT,
        .discover = discover,
        .find_stack = find_stack,
        .leave_generated_code = python_leave_jit,
        .stack_pointers = stack->stack_pointers,
    };
}

static void walk_all(struct native_stack *stack, const struct unwind_registers *registers)
{
    struct unwinder unwinder = begin_walk(stack);
    struct unwind_stack bytes = find_stack(stack, registers->values[UNWIND_STACK_POINTER]);
    size_t count = MAX_FRAMES;

    stack->outcome = unwind_walk(&unwinder, *registers, &bytes, stack->addresses, &count);
    for (size_t i = 0; i < count; i++)
        stack->frames[count - 1 - i].at =
            (struct call_site){(uintptr_t)stack->addresses[i], (uintptr_t)stack->stack_pointers[i]};
    stack->count = (uint32_t)count;
    stack->reusable = 0;
}

static void simplify(const struct unwind_rule *rule, struct quick_rule *quick)
{
    const struct recovery *base = &rule->frame_address;

    /* The quick walk handles only plain frames, with the return address at the top. */
    if (UNWIND_HAS_LINK_REGISTER || rule->is_signal_frame || base->kind != RECOVER_REGISTER ||
        base->operand < 0 ||
        (base->source != UNWIND_STACK_POINTER && base->source != UNWIND_FRAME_POINTER))
        return;
    for (unsigned i = 0; i < rule->count; i++) {
        const struct recovery *saved = &rule->registers[i];
        bool is_plain =
            saved->kind == RECOVER_AT_OFFSET && saved->operand < 0 && saved->operand >= INT16_MIN;

        if (saved->target == UNWIND_STACK_POINTER ||
            (saved->target == UNWIND_FRAME_POINTER && !is_plain) ||
            (saved->target == UNWIND_PROGRAM_COUNTER &&
             !(is_plain && saved->operand == -WORD_BYTES)))
            return;
        if (saved->target == UNWIND_FRAME_POINTER)
            quick->frame_pointer_depth = (uint16_t)-saved->operand;
    }
    quick->frame_offset = (uint32_t)base->operand;
    quick->kind =
        base->source == UNWIND_STACK_POINTER ? QUICK_FROM_STACK_POINTER : QUICK_FROM_FRAME_POINTER;
}

struct work {
    struct native_stack *stack;
    struct call_site site;
};

/* Runs `function` on our work stack, with signals blocked to keep the program's handlers off it. */
static __attribute__((noinline)) void do_aside(void (*function)(void *work), struct work work)
{
    if (work.stack->is_in_hurry || !sandbox_allows(CALLS_FOR_MASKS)) {
        function(&work);
        return;
    }

    uint64_t blocked = signals_block_all();

    stack_switch_call(&work, function, native_work_stack_top(work.stack));
    signals_set_blocked(blocked);
}

static void learn(void *work)
{
    struct native_stack *stack = ((struct work *)work)->stack;
    uintptr_t address = ((struct work *)work)->site.address;
    struct quick_rule *quick = native_quick_rule(stack, address);
    struct unwinder unwinder = begin_walk(stack);
    struct unwind_place place;
    bool is_located = unwind_locate(&unwinder, address, &place);
    const struct unwind_rule *rule = is_located ? unwind_cached_rule(&unwinder, &place) : NULL;

    *quick = (struct quick_rule){.address = rule ? address : 0};
    if (rule && rule->is_outermost)
        quick->kind = QUICK_OUTERMOST;
    else if (rule)
        simplify(rule, quick);
}

static ALWAYS_INLINE uintptr_t word_at(uintptr_t address)
{
    return *(const uintptr_t *)address;
}

/* Checks the previous stack's outermost `count` frames, and returns how many are unchanged. */
static ALWAYS_INLINE uint32_t count_unchanged(const struct native_stack *stack, uint32_t count)
{
    const struct stack_check *checks = stack->checks;
    uint32_t check_count = stack->frames[count - 1].check_count, passed = 0;

    if (stack_checks_pass(checks, check_count))
        return count;
    while (passed < check_count && *checks[passed].place == checks[passed].value)
        passed++;
    while (stack->frames[count - 1].check_count > passed)
        count--;
    return count;
}

static ALWAYS_INLINE bool is_same_frame(const struct native_frame *known, struct call_site at)
{
    return known->at.stack_pointer == at.stack_pointer && known->at.address == at.address &&
           (!known->needs_frame_pointer || known->at.frame_pointer == at.frame_pointer);
}

static ALWAYS_INLINE void join(struct native_stack *stack, uint32_t kept, uint32_t found_count)
{
    struct native_frame *frame = &stack->frames[kept];
    struct native_frame outer = kept > 0 ? frame[-1] : (struct native_frame){0};

    stack->count = stack->reusable = kept + found_count;
    for (; found_count > 0; outer = *frame++) {
        const struct found_frame *found = &stack->found[--found_count];
        uint32_t checks = outer.check_count;

        if (outer.at.stack_pointer)
            stack->checks[checks++] = (struct stack_check){
                (const uintptr_t *)outer.at.stack_pointer - 1, outer.at.address + 1};
        if (outer.needs_frame_pointer && found->saved_frame_pointer)
            stack->checks[checks++] = (struct stack_check){
                (const uintptr_t *)found->saved_frame_pointer, outer.at.frame_pointer};
        frame->at = found->at;
        frame->hash = mix(outer.hash, found->at.address);
        frame->check_count = checks;
        frame->needs_frame_pointer = found->is_found_by_frame_pointer |
                                     (outer.needs_frame_pointer & !found->saved_frame_pointer);
    }
    stack->outcome = UNWIND_ROOTED;
}

/* Walks by the cached rules. Returns false at an unusual frame, which needs the full walk. */
static ALWAYS_INLINE bool walk_quickly(struct native_stack *stack, struct call_site at)
{
    uint32_t known = stack->reusable, found_count = 0;
    bool is_verified = false;

    for (;;) {
        while (known > 0 && stack->frames[known - 1].at.stack_pointer < at.stack_pointer)
            known--;
        if (known > 0 && is_same_frame(&stack->frames[known - 1], at)) {
            uint32_t unchanged = is_verified ? known : count_unchanged(stack, known);

            if (unchanged == known)
                break;
            known = unchanged;
            is_verified = true;
        }

        struct quick_rule *rule = native_quick_rule(stack, at.address);

        if (UNLIKELY(rule->address != at.address))
            do_aside(learn, (struct work){stack, at});
        if (UNLIKELY(rule->kind == QUICK_NONE || known + found_count >= MAX_FRAMES))
            return false;

        struct found_frame *found = &stack->found[found_count++];
        bool by_frame_pointer = rule->kind == QUICK_FROM_FRAME_POINTER;
        uintptr_t above =
            (by_frame_pointer ? at.frame_pointer : at.stack_pointer) + rule->frame_offset;
        uintptr_t saved = above - rule->frame_pointer_depth;

        found->at = at;
        found->is_found_by_frame_pointer = by_frame_pointer;
        found->saved_frame_pointer = saved == above ? 0 : saved;
        if (UNLIKELY(rule->kind == QUICK_OUTERMOST)) {
            known = 0;
            break;
        }
        if (UNLIKELY(above > stack->own.top || above < at.stack_pointer + WORD_BYTES ||
                     saved < at.stack_pointer))
            return false;
        at = (struct call_site){word_at(above - WORD_BYTES) - 1, above,
                                saved == above ? at.frame_pointer : word_at(saved)};
    }
    join(stack, known, found_count);
    return true;
}

static void walk_in_full(void *work)
{
    struct native_stack *stack = ((struct work *)work)->stack;
    const struct call_site *site = &((struct work *)work)->site;
    struct unwind_registers registers = {{
        [UNWIND_FRAME_POINTER] = site->frame_pointer,
        [UNWIND_STACK_POINTER] = site->stack_pointer,
        [UNWIND_PROGRAM_COUNTER] = site->address,
    }};

    walk_all(stack, &registers);
}

uint64_t native_walk_from_hook(struct native_stack *stack, const struct call_site *site)
{
    if (is_on_own_stack(stack, site->stack_pointer) && walk_quickly(stack, *site))
        return stack->frames[stack->count - 1].hash | 1;
    do_aside(walk_in_full, (struct work){stack, *site});
    return 0;
}

/* Unwinds the interrupted frame by its full rule, as a signal can come at any instruction. */
static bool find_caller(struct native_stack *stack, struct unwind_registers registers,
                        struct call_site *caller)
{
    struct unwinder unwinder = begin_walk(stack);
    uintptr_t stack_pointer = (uintptr_t)registers.values[UNWIND_STACK_POINTER];
    struct unwind_stack bytes = find_stack(stack, stack_pointer);
    struct unwind_place place;
    const struct unwind_rule *rule =
        unwind_locate(&unwinder, registers.values[UNWIND_PROGRAM_COUNTER], &place)
            ? unwind_cached_rule(&unwinder, &place)
            : NULL;

    if (!rule || rule->is_outermost || rule->is_signal_frame ||
        !unwind_rule_apply(rule, &place.module->table, &bytes, &registers))
        return false;
    *caller = (struct call_site){(uintptr_t)registers.values[UNWIND_PROGRAM_COUNTER] - 1,
                                 (uintptr_t)registers.values[UNWIND_STACK_POINTER],
                                 (uintptr_t)registers.values[UNWIND_FRAME_POINTER]};
    return caller->stack_pointer > stack_pointer && caller->stack_pointer < stack->own.top;
}

void native_walk_from_signal(struct native_stack *stack, const struct unwind_registers *registers)
{
    struct call_site caller, interrupted = {(uintptr_t)registers->values[UNWIND_PROGRAM_COUNTER],
                                            (uintptr_t)registers->values[UNWIND_STACK_POINTER]};

    stack->is_late = false;
    if (native_mapping_of(stack, interrupted.address) == NO_MAPPING)
        code_map_discover(interrupted.address, true, false);
    if (is_on_own_stack(stack, interrupted.stack_pointer) &&
        find_caller(stack, *registers, &caller) && walk_quickly(stack, caller) &&
        stack->count < MAX_FRAMES)
        stack->frames[stack->count++].at = interrupted;
    else
        walk_all(stack, registers);
}

void native_forget(struct native_stack *stack)
{
    stack->reusable = 0;
    /* Only used entries are cleared, so that untouched pages stay unallocated. */
    for (size_t i = 0; i < 1 << QUICK_RULE_BITS; i++) {
        if (stack->quick_rules[i].address)
            stack->quick_rules[i] = (struct quick_rule){0};
    }
}
