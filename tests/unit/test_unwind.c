#include "unit.h"

#include <execinfo.h>
#include <pthread.h>
#include <signal.h>
#include <ucontext.h>
#include <unistd.h>

#include "base/intervals.h"
#include "os/proc.h"
#include "record/naming/module.h"

enum {
    MOST_FRAMES = 64,
    STACK_BYTES = 1 << 20,
};

/*
 * A thread that is stopped in a signal handler, with the stack that libc's backtrace gives for it.
 */
static struct {
    _Alignas(4096) uint8_t memory[STACK_BYTES];
    uint8_t copy[STACK_BYTES];
    struct unwind_registers registers;
    struct unwind_stack stack;
    void *expected[MOST_FRAMES];
    int expected_count;
} stopped;

static ARRAY(struct module *) modules;
static struct intervals mappings;

static __attribute__((noinline, no_sanitize("address"))) void capture(int number)
{
    static const int places[UNWIND_REGISTER_COUNT] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
        REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    static ucontext_t context;

    (void)number;
    stopped.expected_count = backtrace(stopped.expected, MOST_FRAMES);
    getcontext(&context);
    for (int i = 0; i < UNWIND_REGISTER_COUNT; i++)
        stopped.registers.values[i] = (uint64_t)context.uc_mcontext.gregs[places[i]];

    uint64_t top = stopped.registers.values[UNWIND_STACK_POINTER];

    stopped.stack =
        (struct unwind_stack){top, stopped.copy, (uintptr_t)(stopped.memory + STACK_BYTES) - top};
    for (size_t i = 0; i < stopped.stack.size; i++)
        stopped.copy[i] = ((const volatile uint8_t *)(uintptr_t)top)[i];
}

static int compare_and_stop(const void *left, const void *right)
{
    raise(SIGUSR1);
    return *(const int *)left - *(const int *)right;
}

/* Over-aligned and of varying size, so that its frame needs an expression or a frame pointer. */
static __attribute__((noinline)) void *sort_two(void *count)
{
    _Alignas(128) volatile int aligned = 2;
    int *numbers = __builtin_alloca((uintptr_t)count * sizeof *numbers);

    numbers[0] = aligned;
    numbers[1] = 1;
    qsort(numbers, 2, sizeof *numbers, compare_and_stop);
    return NULL;
}

static void add_module(void *unused, const struct proc_map *map)
{
    struct image image;
    uint64_t address;

    (void)unused;
    if (!image_open_path(&image, map->path) ||
        !image_mapping_address(&image, map->file_offset, map->end - map->start, &address)) {
        image_close(&image);
        return;
    }

    struct module *module = module_create((uint32_t)modules.count + 1, map->path, &image, "");

    REQUIRE(module && ARRAY_PUSH(&modules, module));
    REQUIRE(intervals_put(&mappings,
                          (struct interval){map->start, map->end, module, map->start - address}));
}

static int set_up(void **state)
{
    pthread_attr_t attributes;
    pthread_t thread;

    (void)state;
    backtrace(stopped.expected, 1); /* its first call loads a library */
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = capture}, NULL);
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stopped.memory, STACK_BYTES);
    return pthread_create(&thread, &attributes, sort_two, (void *)2) ||
           pthread_join(thread, NULL) || !proc_code_maps(getpid(), add_module, NULL);
}

static bool locate(void *unused, uint64_t address, struct unwind_place *place)
{
    const struct interval *mapping = intervals_find(&mappings, address);

    (void)unused;
    if (mapping)
        *place = (struct unwind_place){&((struct module *)mapping->owner)->unwind,
                                       address - mapping->value};
    return mapping != NULL;
}

static enum unwind_outcome walk(size_t stack_bytes, uint64_t *addresses, size_t *count)
{
    struct unwind_cache_entry cache[4] = {{0}};
    struct unwind_stack stack = stopped.stack;

    stack.size = stack_bytes;
    *count = MOST_FRAMES;
    return unwind_walk(&(struct unwinder){locate, NULL, cache, COUNT_OF(cache)}, stopped.registers,
                       &stack, addresses, count);
}

TEST(the_walk_agrees_with_the_c_library)
{
    uint64_t addresses[MOST_FRAMES];
    size_t count;

    assert_int_equal(walk(stopped.stack.size, addresses, &count), UNWIND_ROOTED);
    REQUIRE(count >= 8 && (size_t)stopped.expected_count >= count);
    /* Compare from the outermost frame, because a sanitizer may add a frame inside backtrace. */
    for (size_t i = 1; i < count; i++)
        assert_in_range((uintptr_t)stopped.expected[(size_t)stopped.expected_count - i] -
                            addresses[count - i],
                        0, 1);
}

TEST(a_short_copy_gives_the_same_frames_and_says_that_it_is_cut)
{
    uint64_t whole[MOST_FRAMES], part[MOST_FRAMES];
    size_t whole_count, count = 0, size;

    walk(stopped.stack.size, whole, &whole_count);
    for (size = 0; count < whole_count; size += 4) {
        enum unwind_outcome outcome = walk(size, part, &count);

        assert_memory_equal(part, whole, count * sizeof *part);
        assert_int_equal(outcome == UNWIND_ROOTED, count == whole_count);
    }
    assert_true(size > 1000);
}

TEST(listing_functions_finds_those_in_the_header)
{
    const struct unwind_table *table = &modules.items[0]->unwind.table;
    size_t listed = unwind_table_list(table, NULL, 0);

    assert_true(table->entry_count > 10);
    assert_int_equal(listed, table->entry_count);
}

TEST(mangled_rules_never_crash_or_loop)
{
    uint64_t addresses[MOST_FRAMES], good[MOST_FRAMES];
    size_t count, good_count, derailed = 0;

    walk(stopped.stack.size, good, &good_count);
    for (int round = 0; round < 20000; round++) {
        struct unwind_function function;
        struct unwind_place place;

        REQUIRE(locate(NULL, good[next_random() % good_count], &place));
        REQUIRE(unwind_table_find(&place.module->table, place.file_address, &function));

        struct dwarf_bytes part = round % 4 ? function.instructions : function.initial_instructions;
        size_t first = part.position - 9; /* include the fields before the instructions */
        uint8_t *byte = (uint8_t *)part.start + first + next_random() % (part.end - first),
                original = *byte;

        *byte = (uint8_t)next_random();
        derailed += walk(stopped.stack.size, addresses, &count) != UNWIND_ROOTED;
        assert_in_range(count, 1, MOST_FRAMES);
        *byte = original;
    }
    assert_true(derailed > 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_walk_agrees_with_the_c_library),
        cmocka_unit_test(a_short_copy_gives_the_same_frames_and_says_that_it_is_cut),
        cmocka_unit_test(listing_functions_finds_those_in_the_header),
        cmocka_unit_test(mangled_rules_never_crash_or_loop),
    };

    return cmocka_run_group_tests(tests, set_up, NULL);
}
