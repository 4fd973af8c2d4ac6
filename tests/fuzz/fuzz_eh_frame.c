/*
 * Unwinds a stack through one module. The input is a `struct layout`, then the parts whose sizes it
 * gives, and then the stack. Each part gets its own allocation, so that ASan catches overreads.
 */
#include <assert.h>

#include "base/array.h"
#include "fuzz.h"
#include "unwind/walk.h"

enum {
    STACK_ADDRESS = 0x70000,
    GENERATED_CODE = 0x50000,
    LATE_CODE = 0x60000, /* a second mapping of the module, which the unwinder discovers late */
    REGION_BYTES = 0x10000,
    MOST_FRAMES = 24,
    MOST_PROBES = 8,
};

enum part { HEADER, FRAMES, CODE, STACK, PART_COUNT };

struct layout {
    uint16_t is_32_bit, entry, program_counter, frame_offset;
    uint16_t addresses[STACK], sizes[STACK];
};

struct machine {
    struct unwind_module module;
    struct unwind_stack stack;
    bool has_late_code;
};

struct walked {
    enum unwind_outcome outcome;
    size_t count;
    uint64_t addresses[MOST_FRAMES];
};

static bool locate(void *context, uint64_t address, struct unwind_place *place)
{
    struct machine *machine = context;
    uint64_t region = address - address % REGION_BYTES;

    *place = (struct unwind_place){region == GENERATED_CODE ? NULL : &machine->module,
                                   address % REGION_BYTES};
    return region == 0 || region == GENERATED_CODE ||
           (region == LATE_CODE && machine->has_late_code);
}

static bool discover(void *context, uint64_t address)
{
    return ((struct machine *)context)->has_late_code |= address - LATE_CODE < REGION_BYTES;
}

static struct unwind_stack find_stack(void *context, uint64_t stack_pointer)
{
    (void)stack_pointer;
    return ((struct machine *)context)->stack;
}

static struct walked walk(struct machine machine, const struct unwind_registers *registers,
                          size_t cache_size)
{
    struct unwind_cache_entry *cache = calloc(cache_size, sizeof *cache);
    uint64_t stack_pointers[MOST_FRAMES];
    struct unwinder unwinder = {locate,
                                &machine,
                                cache,
                                cache_size,
                                discover,
                                find_stack,
                                .stack_pointers = stack_pointers};
    struct walked walked = {.count = MOST_FRAMES};

    assert(cache);
    walked.outcome =
        unwind_walk(&unwinder, *registers, &machine.stack, walked.addresses, &walked.count);
    free(cache);
    return walked;
}

static void walk_from(const struct machine *machine, uint64_t address, uint64_t frame_offset)
{
    struct unwind_registers registers = {{
        [UNWIND_FRAME_POINTER] = STACK_ADDRESS + frame_offset,
        [UNWIND_STACK_POINTER] = STACK_ADDRESS,
        [UNWIND_PROGRAM_COUNTER] = address,
    }};
    struct walked first = walk(*machine, &registers, 1), second = walk(*machine, &registers, 8);

    /* The result must be the same with and without the cache. */
    assert(first.count > 0 && first.addresses[0] == address);
    assert(first.outcome == second.outcome && first.count == second.count &&
           memcmp(first.addresses, second.addresses, sizeof first.addresses) == 0);
}

static int compare_entries(const void *a, const void *b)
{
    return COMPARE(((const struct unwind_entry *)a)->start,
                   ((const struct unwind_entry *)b)->start);
}

static struct unwind_entry *list_entries(struct unwind_table *table)
{
    size_t count = unwind_table_list(table, NULL, 0);
    struct unwind_entry *entries = calloc(MAX(count, 1), sizeof *entries);

    assert(entries);
    table->entry_count = unwind_table_list(table, entries, count);
    assert(table->entry_count == count);
    qsort(entries, count, sizeof *entries, compare_entries);
    table->entries = entries;
    table->entries_base = table->frames_address;
    return entries;
}

void fuzz_one(const uint8_t *bytes, size_t size)
{
    struct layout layout;
    uint8_t *parts[PART_COUNT];
    size_t sizes[PART_COUNT], used = sizeof layout;

    if (size < sizeof layout)
        return;
    memcpy(&layout, bytes, sizeof layout);
    for (int i = 0; i < PART_COUNT; i++) {
        sizes[i] = i == STACK ? size - used : MIN(layout.sizes[i], size - used);
        parts[i] = malloc(MAX(sizes[i], 1));
        assert(parts[i]);
        memcpy(parts[i], bytes + used, sizes[i]);
        used += sizes[i];
    }

    bool is_32_bit = layout.is_32_bit & 1;
    struct machine machine = {
        .module = {.identity = 1,
                   .table = {parts[FRAMES], sizes[FRAMES], layout.addresses[FRAMES],
                             .is_32_bit = is_32_bit},
                   .entry_address = layout.entry,
                   .code = parts[CODE],
                   .code_address = layout.addresses[CODE],
                   .code_size = sizes[CODE]},
        .stack = {STACK_ADDRESS, parts[STACK], sizes[STACK], is_32_bit},
    };
    struct unwind_table *table = &machine.module.table;
    struct unwind_entry *listed =
        unwind_table_read_header(table, parts[HEADER], sizes[HEADER], layout.addresses[HEADER])
            ? NULL
            : list_entries(table);

    walk_from(&machine, layout.program_counter, layout.frame_offset);
    for (size_t i = 0; i < MIN(table->entry_count, MOST_PROBES); i++) {
        struct unwind_function function;

        if (unwind_table_find(table, table->entries_base + (uint64_t)table->entries[i].start,
                              &function))
            walk_from(&machine, function.end - 1, layout.frame_offset);
    }
    free(listed);
    for (int i = 0; i < PART_COUNT; i++)
        free(parts[i]);
}
