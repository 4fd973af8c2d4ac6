#include "record/naming/user_stack.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/hash.h"
#include "os/clock.h"
#include "os/file.h"
#include "record/naming/call_chain.h"
#include "unwind/calls.h"

#define BETWEEN_WATCHES_NS (100 * NS_PER_MS)

enum {
    WATCH_READINGS = 16,
    LONGEST_WATCH_PAUSE_US = 400,
    /* In an epilogue, unwind rules may refer to popped slots, this far below the stack pointer. */
    POPPED_BYTES = 256,
};

struct search {
    struct user_stack *stack;
    struct address_space *space;
    const struct perf_record *record;
    struct unwinder unwinder;
    struct unwind_stack copy;

    /* In the kernel's frame-pointer chain, the first return address that is beyond `copy`. */
    size_t chain_index;
    uint64_t chain_slot;
    /* The address that the walk could not read from the copy, after `missed_count` frames. */
    uint64_t missed_address;
    size_t missed_count;
    bool missed_chain_slot;

    int memory_fd;
    struct unwind_stack window;
};

static bool locate(void *space, uint64_t address, struct unwind_place *place)
{
    struct code_place found = address_space_find(space, address);

    *place = (struct unwind_place){found.module ? &found.module->unwind : NULL, found.file_address};
    return found.is_mapped;
}

static bool was_popped(const struct search *search, uint64_t address)
{
    return search->copy.address - address <= POPPED_BYTES;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): it has the type of `read_beyond`. */
static bool note_miss(void *context, uint64_t address, uint64_t *value)
{
    struct search *search = context;

    (void)value;
    if (was_popped(search, address))
        return false;
    if (search->missed_count != search->stack->count) {
        search->missed_count = search->stack->count;
        search->missed_address = address;
        search->missed_chain_slot = false;
    }
    search->missed_chain_slot |= address == search->chain_slot;
    return false;
}

static bool read_memory(void *context, uint64_t address, uint64_t *value)
{
    struct search *search = context;
    struct unwind_stack *window = &search->window;

    if (was_popped(search, address) || address > INT64_MAX)
        return false;
    if (unwind_stack_read(window, address, value))
        return true;
    /* Start the read lower, as the unwinder may next ask for a saved register below `address`. */
    window->address = address & ~(uint64_t)(POPPED_BYTES - 1);

    ssize_t size = pread(search->memory_fd, search->stack->window, MEMORY_WINDOW_BYTES,
                         (off_t)window->address);

    window->size = (size_t)MAX(size, 0);
    return unwind_stack_read(window, address, value);
}

static void find_chain_slot(struct search *search)
{
    const struct perf_sample *sample = &search->record->sample;
    uint64_t frame = sample->registers.values[UNWIND_FRAME_POINTER], unused;
    unsigned word_bytes = unwind_word_bytes(&search->copy);

    /* Start at 1, as entry 0 of the kernel's chain is the program counter. */
    for (search->chain_index = 1; search->chain_index < sample->chain_depth &&
                                  unwind_stack_read(&search->copy, frame + word_bytes, &unused) &&
                                  unwind_stack_read(&search->copy, frame, &frame);)
        search->chain_index++;
    search->chain_slot = frame + word_bytes;
}

static bool keeps_frame_pointer(const struct search *search, const struct unwind_place *place)
{
    const struct unwind_rule *rule = unwind_cached_rule(&search->unwinder, place);

    if (!rule)
        return !place->module || place->module->is_go;
    for (unsigned i = 0; UNWIND_HAS_LINK_REGISTER && !rule->is_signal_frame && i < rule->count;
         i++) {
        if (rule->registers[i].target == UNWIND_FRAME_POINTER)
            return true;
    }
    return rule->frame_address.kind == RECOVER_REGISTER &&
           rule->frame_address.source == UNWIND_FRAME_POINTER &&
           rule->frame_address.operand == 2 * (int32_t)unwind_word_bytes(&search->copy);
}

static void follow_kernel_chain(struct search *search)
{
    const struct perf_sample *sample = &search->record->sample;
    const uint64_t *chain = search->record->data + sample->kernel_depth;
    struct user_stack *stack = search->stack;
    struct unwind_place place;

    for (size_t i = search->chain_index;
         i < sample->chain_depth && stack->count < MAX_USER_FRAMES &&
         locate(search->space, chain[i] - 1, &place);
         i++) {
        stack->addresses[stack->count++] = chain[i] - 1;
        if (!keeps_frame_pointer(search, &place))
            return;
        /* Go begins each goroutine with a return address that follows no call. */
        if (i + 1 == sample->chain_depth && place.module && place.module->is_go &&
            unwind_call_before(place.module, place.file_address + 1).kind == CALL_NONE)
            stack->outcome = UNWIND_ROOTED;
    }
}

static bool end_at_go_entry(const struct address_space *space, const uint64_t *addresses,
                            size_t *count)
{
    size_t depth = call_chain_go_depth(space, addresses, *count);

    *count = depth ? depth : *count;
    return depth > 0;
}

/* Unwinds again, reading beyond the copy from /proc/PID/mem. False if that can't be opened. */
static bool walk_memory(struct search *search, size_t *count)
{
    uint64_t *addresses = search->stack->later_addresses;
    struct unwind_stack extended = search->copy;
    char path[32];

    snprintf(path, sizeof path, "/proc/%d/mem", search->record->tid);
    search->memory_fd = open(path, O_RDONLY | O_CLOEXEC);
    if (search->memory_fd < 0)
        return false;
    search->window =
        (struct unwind_stack){.bytes = search->stack->window, .is_32_bit = extended.is_32_bit};
    extended.read_beyond = read_memory;
    extended.context = search;
    *count = MAX_USER_FRAMES;
    if (unwind_walk(&search->unwinder, search->record->sample.registers, &extended, addresses,
                    count) != UNWIND_ROOTED &&
        !end_at_go_entry(search->space, addresses, count))
        *count = 0;
    file_close(search->memory_fd);
    return true;
}

static size_t count_same_functions(const struct address_space *space,
                                   const struct outer_version *version, const uint64_t *addresses,
                                   size_t count)
{
    size_t same = 0;

    while (same < MIN(count, version->count) &&
           (addresses[same] == version->addresses[same] ||
            call_chain_function(space, addresses[same]) ==
                call_chain_function(space, version->addresses[same])))
        same++;
    return same;
}

static void read_callers(struct search *search, struct outer_history *history, int64_t now_ns)
{
    struct user_stack *stack = search->stack;
    const uint64_t *addresses = stack->later_addresses;
    uint64_t last_known = stack->addresses[stack->count - 1];
    size_t count, first = search->missed_count;

    history->tried_ns = now_ns;
    if (!walk_memory(search, &count))
        return;
    /* The frames from the kernel's chain are certain, so take only their callers from memory. */
    if (stack->count < count && addresses[stack->count - 1] == last_known)
        first = stack->count;
    while (first < count && addresses[first - 1] != last_known)
        first++;
    if (first < count && call_chain_fits(search->space, addresses, first, count))
        outer_history_add(&search->space->outer_histories, history, addresses + first,
                          count - first,
                          count_same_functions(search->space, &history->current, addresses + first,
                                               count - first),
                          now_ns);
    if (history->current.count > 0 &&
        (history->current.last_ns != now_ns || history->current.first_ns == now_ns))
        stack->unsettled_ns = search->record->time_ns;
}

/* Reads the callers several times, as one reading can't show whether they alternate quickly. */
static void watch_callers(struct search *search, struct outer_history *history)
{
    for (int i = 0; i < WATCH_READINGS; i++) {
        usleep((useconds_t)(hash_pair((uint64_t)history->tried_ns, 0) % LONGEST_WATCH_PAUSE_US));
        read_callers(search, history, clock_monotonic_ns());
    }
    search->stack->watched_ns = history->tried_ns;
}

/*
 * Returns a key for the function of the outermost known frame. For Go, the key includes the callee,
 * as all cgo calls pass through the same function.
 */
static uint64_t identify_frame(const struct search *search)
{
    const struct user_stack *stack = search->stack;
    uint64_t last = stack->addresses[stack->count - 1];
    const struct module *module = address_space_find(search->space, last).module;
    uint64_t function = call_chain_function(search->space, last);

    if (module && module->unwind.is_go && stack->count >= 2)
        function ^= call_chain_function(search->space, stack->addresses[stack->count - 2]) << 16;
    return function;
}

static void add_callers_from_memory(struct search *search)
{
    struct user_stack *stack = search->stack;
    int64_t sample_ns = search->record->time_ns, now_ns = clock_monotonic_ns();
    struct outer_history *history = outer_history_of(
        &search->space->outer_histories, search->missed_address, identify_frame(search));

    if (!history)
        return;

    bool is_new = history->current.count == 0;

    if (outer_history_wants_reading(history, sample_ns, now_ns))
        read_callers(search, history, now_ns);
    if (is_new && history->current.count > 0 && now_ns - stack->watched_ns > BETWEEN_WATCHES_NS)
        watch_callers(search, history);

    struct known_callers callers = outer_history_callers(history, sample_ns);

    if (callers.count == 0 || callers.count > MAX_USER_FRAMES - stack->count)
        return;
    memcpy(stack->addresses + stack->count, callers.addresses,
           callers.count * sizeof *callers.addresses);
    stack->count += callers.count;
    stack->outcome = callers.are_all ? UNWIND_ROOTED : UNWIND_TOO_DEEP;
}

static bool is_whole(const struct search *search)
{
    struct user_stack *stack = search->stack;

    if (end_at_go_entry(search->space, stack->addresses, &stack->count))
        stack->outcome = UNWIND_ROOTED;
    return stack->outcome == UNWIND_ROOTED;
}

void user_stack_find(struct user_stack *stack, struct address_space *space,
                     const struct perf_record *sample)
{
    struct search search = {
        .stack = stack,
        .space = space,
        .record = sample,
        .unwinder = {locate, space, stack->rules, RULE_CACHE_SIZE},
        .copy =
            {
                .address = sample->sample.registers.values[UNWIND_STACK_POINTER],
                .bytes = perf_record_stack(sample),
                .size = sample->sample.stack_bytes,
                .is_32_bit = sample->sample.abi == PERF_SAMPLE_REGS_ABI_32,
            },
    };
    struct unwind_stack watched = search.copy;

    find_chain_slot(&search);
    watched.read_beyond = note_miss;
    watched.context = &search;
    stack->count = MAX_USER_FRAMES;
    stack->outcome = unwind_walk(&search.unwinder, sample->sample.registers, &watched,
                                 stack->addresses, &stack->count);
    if (stack->outcome == UNWIND_ROOTED || is_whole(&search) || search.missed_count != stack->count)
        return;

    const struct module *last =
        address_space_find(space, stack->addresses[stack->count - 1]).module;

    if (last && last->unwind.is_go)
        stack->outcome = UNWIND_TOO_DEEP;
    if (search.missed_chain_slot)
        follow_kernel_chain(&search);
    /* If the kernel's chain added frames, no rule was missing: the copy was just too short. */
    if (stack->count > search.missed_count && stack->outcome == UNWIND_NO_RULE)
        stack->outcome = UNWIND_TOO_DEEP;
    if (!is_whole(&search) && stack->outcome == UNWIND_TOO_DEEP)
        add_callers_from_memory(&search);
}
