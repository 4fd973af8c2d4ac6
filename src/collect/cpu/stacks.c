#include "collect/cpu/stacks.h"

enum {
    RULE_CACHE_SIZE = 1 << 14,
    MAX_KERNEL_FRAMES = 256,
    MAX_USER_FRAMES = 4096,
    MAX_CACHED_LOCATIONS = 390000, /* fills a 12 MB table */
    KERNEL_IDENTITY = 0,
};

struct stack_builder {
    struct writer *writer;
    /* Apart, so that kernel names never wait for a large program's debug information. */
    struct namer *line_namer, *kernel_namer;
    struct map locations; /* by module identity and address */
    uint32_t kernel_module, unknown_location;
    struct buffer name;
    uint64_t addresses[MAX_USER_FRAMES];
    uint32_t frames[MAX_KERNEL_FRAMES + MAX_USER_FRAMES];
    struct unwind_cache_entry rules[RULE_CACHE_SIZE];
};

struct stack_builder *stack_builder_create(struct writer *writer, struct namer_losses *losses)
{
    struct stack_builder *builder = calloc(1, sizeof *builder);

    if (!builder || !(builder->line_namer = namer_create(writer, losses)) ||
        !(builder->kernel_namer = namer_create(writer, losses))) {
        stack_builder_free(builder);
        return NULL;
    }
    builder->writer = writer;
    return builder;
}

void stack_builder_begin_naming(struct stack_builder *builder)
{
    namer_begin(builder->line_namer);
    namer_begin(builder->kernel_namer);
}

static uint32_t remember(struct stack_builder *builder, uint32_t identity, uint64_t address,
                         uint32_t location)
{
    if (builder->locations.count >= MAX_CACHED_LOCATIONS)
        map_free(&builder->locations);
    map_put(&builder->locations, identity, address, location);
    return location;
}

/* The address is not stored: it would give the kernel's layout away. */
static uint32_t kernel_location(struct stack_builder *builder, uint64_t address)
{
    uint32_t location = (uint32_t)map_get(&builder->locations, KERNEL_IDENTITY, address);

    if (location)
        return location;
    if (!builder->kernel_module)
        builder->kernel_module = writer_module(builder->writer, KERNEL_NAME, NULL, NULL);
    location = writer_location(builder->writer, builder->kernel_module, VALUE_NULL, KERNEL_NAME);
    namer_ask(builder->kernel_namer, NULL, address, location);
    return remember(builder, KERNEL_IDENTITY, address, location);
}

static uint32_t module_location(struct stack_builder *builder, struct module *module,
                                uint64_t address)
{
    uint32_t location = (uint32_t)map_get(&builder->locations, module->unwind.identity, address);

    if (location)
        return location;
    if (!module->stored_id)
        module->stored_id = writer_module(builder->writer, text_base_name(module->path),
                                          module->path, module->image.build_id.text);
    builder->name.size = 0;
    module_add_function_name(module, address, &builder->name);
    location = writer_location(builder->writer, module->stored_id, (int64_t)address,
                               buffer_text(&builder->name));
    if (module->has_lines)
        namer_ask(builder->line_namer, module, address, location);
    return remember(builder, module->unwind.identity, address, location);
}

static uint32_t unknown_location(struct stack_builder *builder)
{
    if (!builder->unknown_location)
        builder->unknown_location = writer_location(builder->writer, 0, VALUE_NULL, "[unknown]");
    return builder->unknown_location;
}

uint32_t stack_builder_location(struct stack_builder *builder, struct module *module,
                                uint64_t address)
{
    return module ? module_location(builder, module, address) : unknown_location(builder);
}

static bool locate(void *space, uint64_t address, struct unwind_place *place)
{
    const struct interval *mapping =
        intervals_find(&((struct address_space *)space)->mappings, address);
    const struct module *module = mapping ? mapping->owner : NULL;

    place->module = module ? &module->unwind : NULL;
    place->file_address = mapping ? address - mapping->value : address;
    return mapping != NULL;
}

static size_t unwind(struct stack_builder *builder, struct address_space *space,
                     const struct perf_record *record, enum unwind_outcome *outcome)
{
    const struct perf_sample *sample = &record->sample;
    struct unwinder unwinder = {locate, space, builder->rules, RULE_CACHE_SIZE};
    struct unwind_stack stack = {
        .address = sample->registers.values[UNWIND_STACK_POINTER],
        .bytes = (const uint8_t *)(record->data + sample->kernel_depth),
        .size = sample->stack_bytes,
        .is_32_bit = sample->abi == PERF_SAMPLE_REGS_ABI_32,
    };
    size_t count = MAX_USER_FRAMES;

    *outcome = unwind_walk(&unwinder, sample->registers, &stack, builder->addresses, &count);
    return count;
}

struct built_stack stack_builder_build(struct stack_builder *builder, struct address_space *space,
                                       const struct perf_record *sample)
{
    struct built_stack built = {.outcome = UNWIND_ROOTED};
    size_t depth = MIN(sample->sample.kernel_depth, MAX_KERNEL_FRAMES);
    size_t user_depth = space ? unwind(builder, space, sample, &built.outcome) : 0;

    for (size_t i = 0; i < depth; i++)
        builder->frames[i] = kernel_location(builder, sample->data[i] - (i > 0));
    for (size_t i = 0; i < user_depth; i++) {
        uint64_t address = builder->addresses[i];
        const struct interval *mapping = intervals_find(&space->mappings, address);
        struct module *module = mapping ? mapping->owner : NULL;

        if (module)
            builder->frames[depth++] = module_location(builder, module, address - mapping->value);
        else if (mapping)
            builder->frames[depth++] = generated_code_location(&space->generated, builder->writer,
                                                               address, sample->time_ns, i == 0);
        else
            builder->frames[depth++] = unknown_location(builder);
        built.has_unreadable_file |= module && !module_is_readable(module);
    }
    if (depth == 0)
        builder->frames[depth++] = unknown_location(builder);
    built.id = writer_stack(builder->writer, builder->frames, depth);
    return built;
}

void stack_builder_free(struct stack_builder *builder)
{
    if (!builder)
        return;
    namer_free(builder->line_namer);
    namer_free(builder->kernel_namer);
    map_free(&builder->locations);
    buffer_free(&builder->name);
    free(builder);
}
