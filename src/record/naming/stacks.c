#include "record/naming/stacks.h"

#include "record/naming/own_code.h"
#include "record/naming/user_stack.h"

enum {
    MAX_KERNEL_FRAMES = 256,
    MAX_CACHED_LOCATIONS = 390000, /* fills a 12 MB table */
    KERNEL_IDENTITY = 0,
};

struct stack_builder {
    struct writer *writer;
    struct recording *recording;
    struct map locations; /* by module identity and address */
    uint32_t kernel_module, unknown_location, own_location;
    struct buffer name;
    struct user_stack user;
    uint32_t frames[MAX_KERNEL_FRAMES + MAX_USER_FRAMES];
};

struct stack_builder *stack_builder_create(struct recording *recording)
{
    struct stack_builder *builder = calloc(1, sizeof *builder);
    struct naming *naming = recording->naming;

    if (builder && !naming && (naming = recording->naming = calloc(1, sizeof *naming))) {
        naming->modules =
            (struct module_cache){recording->options->collectors, PTHREAD_MUTEX_INITIALIZER};
        namer_init(&naming->line_namer, recording);
        namer_init(&naming->kernel_namer, recording);
    }
    if (!builder || !naming) {
        free(builder);
        return NULL;
    }
    naming->builder_count++;
    builder->recording = recording;
    builder->writer = recording->writer;
    return builder;
}

void naming_begin(struct naming *naming)
{
    namer_begin(&naming->line_namer);
    namer_begin(&naming->kernel_namer);
}

static uint32_t remember(struct stack_builder *builder, uint32_t identity, uint64_t address,
                         uint32_t location)
{
    if (builder->locations.count >= MAX_CACHED_LOCATIONS)
        map_free(&builder->locations);
    map_put(&builder->locations, identity, address, location);
    return location;
}

/* The report doesn't store the address, which would reveal the kernel's memory layout. */
static uint32_t kernel_location(struct stack_builder *builder, uint64_t address)
{
    uint32_t location = (uint32_t)map_get(&builder->locations, KERNEL_IDENTITY, address);

    if (location)
        return location;
    if (!builder->kernel_module)
        builder->kernel_module = writer_module(builder->writer, KERNEL_NAME, NULL, NULL);
    location = writer_location(builder->writer, builder->kernel_module, VALUE_NULL, KERNEL_NAME);
    namer_ask(&builder->recording->naming->kernel_namer, NULL, address, location);
    return remember(builder, KERNEL_IDENTITY, address, location);
}

static uint32_t module_location(struct stack_builder *builder, struct module *module,
                                uint64_t address)
{
    uint32_t location = (uint32_t)map_get(&builder->locations, module->unwind.identity, address);

    if (location)
        return location;
    pthread_mutex_lock(&module->mutex);
    if (!module->stored_id)
        module->stored_id = writer_module(builder->writer, text_base_name(module->path),
                                          module->path, module->image.build_id.text);
    pthread_mutex_unlock(&module->mutex);
    builder->name.size = 0;
    module_add_function_name(module, address, &builder->name);
    location = writer_location(builder->writer, module->stored_id, (int64_t)address,
                               buffer_text(&builder->name));
    if (module->has_lines)
        namer_ask(&builder->recording->naming->line_namer, module, address, location);
    return remember(builder, module->unwind.identity, address, location);
}

uint32_t stack_builder_location(struct stack_builder *builder, struct module *module,
                                uint64_t address)
{
    if (module)
        return module_location(builder, module, address);
    if (!builder->unknown_location)
        builder->unknown_location = writer_location(builder->writer, 0, VALUE_NULL, "[unknown]");
    return builder->unknown_location;
}

uint32_t stack_builder_own_location(struct stack_builder *builder)
{
    if (!builder->own_location)
        builder->own_location = writer_location(
            builder->writer, writer_module(builder->writer, OWN_CODE_NAME, NULL, NULL), VALUE_NULL,
            OWN_CODE_NAME);
    return builder->own_location;
}

struct built_stack stack_builder_build_own(struct stack_builder *builder)
{
    return (struct built_stack){
        writer_call(builder->writer, 0, stack_builder_own_location(builder)), UNWIND_ROOTED};
}

int64_t stack_builder_unsettled_ns(const struct stack_builder *builder)
{
    return builder->user.unsettled_ns;
}

/* Prepends the program's frames at `*first`. Returns true if the sample is in our own code. */
static bool add_user_frames(struct stack_builder *builder, struct address_space *space,
                            int64_t time_ns, uint32_t **first, struct built_stack *built)
{
    enum frame_owner owner = OWNER_PROGRAM;
    struct code_place innermost = {0};

    for (size_t i = builder->user.count; i-- > 0;) {
        uint64_t address = builder->user.addresses[i];
        struct code_place place = address_space_find(space, address);

        owner = own_code_owner(owner, place.module, place.file_address);
        if (owner != OWNER_PROGRAM)
            continue;
        innermost = place;
        *--*first = place.is_mapped && !place.module
                        ? generated_code_location(&space->generated, builder->writer, address,
                                                  time_ns, i == 0)
                        : stack_builder_location(builder, place.module, place.file_address);
        built->has_unreadable_file |= place.module && !module_is_readable(place.module);
    }
    /* If the sample is in our signal handler, also drop the signal trampoline's frame. */
    if (owner != OWNER_PROGRAM && innermost.module &&
        module_is_signal_return(innermost.module, innermost.file_address))
        ++*first;
    return owner != OWNER_PROGRAM;
}

struct built_stack stack_builder_build(struct stack_builder *builder, struct address_space *space,
                                       const struct perf_record *sample)
{
    struct built_stack built = {.outcome = UNWIND_ROOTED};
    uint32_t *end = builder->frames + COUNT_OF(builder->frames), *first = end;
    size_t kernel_depth = MIN(sample->sample.kernel_depth, MAX_KERNEL_FRAMES);

    if (space) {
        user_stack_find(&builder->user, space, sample);
        built.outcome = builder->user.outcome;
        if (add_user_frames(builder, space, sample->time_ns, &first, &built)) {
            /* With no program frames, our hook was running its unwinder on a separate stack. */
            if (first == end)
                return stack_builder_build_own(builder);
            *--first = stack_builder_own_location(builder);
            kernel_depth = 0;
        }
    }
    for (size_t i = kernel_depth; i-- > 0;)
        *--first = kernel_location(builder, sample->data[i] - (i > 0));
    if (first == end)
        *--first = stack_builder_location(builder, NULL, 0);
    built.id = writer_stack(builder->writer, first, (size_t)(end - first));
    return built;
}

void stack_builder_free(struct stack_builder *builder)
{
    struct recording *recording = builder->recording;
    struct naming *naming = recording->naming;

    map_free(&builder->locations);
    buffer_free(&builder->name);
    free(builder);
    if (--naming->builder_count > 0)
        return;
    /* The namers end first, as their lookups need the modules. */
    namer_finish(&naming->line_namer);
    namer_finish(&naming->kernel_namer);
    if (!recording->exits_next)
        module_cache_free(&naming->modules);
    free(naming);
    recording->naming = NULL;
}
