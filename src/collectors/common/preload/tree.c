#include "collectors/common/preload/tree.h"

#include "base/hash.h"
#include "os/clock.h"
#include "record/naming/own_code.h"
#include "record/naming/stacks.h"

enum {
    PYTHON_SLOT = NO_MAPPING + 1,
    MAX_CACHED_LOCATIONS = 390000,
};

struct frame_names {
    struct recording *recording;
    struct writer *writer;
    struct stack_builder *builder;
    struct map python_locations; /* locations by (text hash, line); modules by (file hash, 0) */
    struct map leaf_locations;   /* by the string id of the function's name */
    struct map own_stacks;       /* the stacks that end in our own code */
    struct map processes;        /* each `struct stack_trees` that has mappings, by its address */
    struct buffer text;
    ARRAY(uint32_t) unnamed;
};

struct frame_names *frame_names_create(struct recording *recording)
{
    struct frame_names *names = calloc(1, sizeof *names);

    if (!names || !(names->builder = stack_builder_create(recording))) {
        free(names);
        return NULL;
    }
    names->recording = recording;
    names->writer = recording->writer;
    return names;
}

void frame_names_tidy(struct frame_names *names)
{
    struct stack_trees *trees;

    if (clock_monotonic_ns() - names->recording->start_ns >= SHORTEST_NAMED_RUN_NS ||
        (names->recording->area->header->tasks & (TASK_HEAP | TASK_WAIT)))
        naming_begin(names->recording->naming);
    for (size_t position = 0; (trees = map_next_pointer(&names->processes, &position));) {
        generated_code_name_late(&trees->generated, names->writer);
        for (size_t slot = 0; slot < trees->mappings.count; slot++)
            module_mark(trees->mappings.items[slot].module, USER_AGENT_STACKS);
    }
    module_cache_sweep(&names->recording->naming->modules, USER_AGENT_STACKS);
}

void frame_names_free(struct frame_names *names)
{
    stack_builder_free(names->builder);
    map_free(&names->python_locations);
    map_free(&names->leaf_locations);
    map_free(&names->own_stacks);
    map_free(&names->processes);
    buffer_free(&names->text);
    free(names->unnamed.items);
    free(names);
}

uint32_t frame_names_add_own_code(struct frame_names *names, uint32_t stack)
{
    if (map_get(&names->own_stacks, stack, 0))
        return stack;
    stack = writer_call(names->writer, stack, stack_builder_own_location(names->builder));
    if (!map_put(&names->own_stacks, stack, 0, 1))
        writer_fail_no_memory(names->writer);
    return stack;
}

uint32_t frame_names_add_leaf(struct frame_names *names, uint32_t stack, uint32_t function,
                              bool is_wait)
{
    uint32_t location = (uint32_t)map_get(&names->leaf_locations, function, 0);

    if (map_get(&names->own_stacks, stack, 0))
        return stack;
    if (!location) {
        location = writer_named_location(
            names->writer,
            writer_module(names->writer, is_wait ? "[wait]" : KERNEL_NAME, NULL, NULL), VALUE_NULL,
            function);
        map_put(&names->leaf_locations, function, 0, location);
    }
    return writer_call(names->writer, stack, location);
}

static const char *as_text(struct frame_names *names, const uint8_t *bytes, size_t size)
{
    names->text.size = 0;
    buffer_add(&names->text, bytes, size);
    return buffer_text(&names->text);
}

static uint32_t python_module(struct frame_names *names, const char *file)
{
    uint64_t hash = hash_bytes(file, strlen(file));
    uint32_t module = (uint32_t)map_get(&names->python_locations, hash, 0);

    if (!module) {
        module = writer_module(names->writer, text_base_name(file), file, NULL);
        map_put(&names->python_locations, hash, 0, module);
    }
    return module;
}

static uint32_t python_location(struct frame_names *names, const uint8_t *text, size_t size,
                                uint64_t line, size_t name_size)
{
    struct writer *writer = names->writer;
    uint64_t hash = hash_bytes(text, size), place = (line << 16 | name_size) << 1 | 1;
    uint32_t location = (uint32_t)map_get(&names->python_locations, hash, place);

    if (location)
        return location;
    if (names->python_locations.count >= MAX_CACHED_LOCATIONS)
        map_free(&names->python_locations);

    const char *file = as_text(names, text + name_size, size - name_size);
    uint32_t function = name_size ? writer_bytes(writer, (const char *)text, name_size)
                                  : writer_string(writer, "[unknown]");

    location = writer_named_location(writer, python_module(names, file), VALUE_NULL, function);
    writer_line(writer, location, 0, function, writer_string(writer, file),
                (int64_t)(line & INT32_MAX));
    map_put(&names->python_locations, hash, place, location);
    return location;
}

static bool add_mapping(struct stack_trees *trees, struct frame_names *names, uint32_t slot,
                        const struct wire_mapping *wire, const char *path)
{
    while (trees->mappings.count <= slot) {
        if (!ARRAY_PUSH(&trees->mappings, (struct known_mapping){0}))
            return false;
    }
    if (trees->mappings.items[slot].serial == wire->serial)
        return true;

    struct code_map map = {wire->start, wire->size, wire->file_offset, wire->inode};

    memcpy(map.build_id, wire->build_id, sizeof map.build_id);
    map.build_id_bytes = wire->build_id_bytes;

    int pid = trees->generated.pid;
    struct module *module =
        module_cache_get(&names->recording->naming->modules, USER_AGENT_STACKS,
                         &(struct mapped_file){&map, path, pid, pid, clock_monotonic_ns()});
    uint64_t file_address = map.file_offset;

    if (module && module_is_readable(module))
        image_mapping_address(&module->image, map.file_offset, map.size, &file_address);
    trees->mappings.items[slot] =
        (struct known_mapping){wire->serial, module, map.start - file_address};
    return map_put_pointer(&names->processes, (uintptr_t)trees, 0, trees);
}

static bool define(struct stack_trees *trees, struct frame_names *names, struct ring_tree *tree,
                   const struct preload_record *header, const uint8_t *rest)
{
    const uint8_t *text = rest + preload_payload_size(header->kind);
    const uint64_t *words = (const void *)rest;

    if (header->kind == PRELOAD_FORGET) {
        tree->nodes.count = 0;
        return true;
    }
    if (header->kind == PRELOAD_MAPPING)
        return add_mapping(trees, names, header->node, (const void *)rest,
                           as_text(names, text, header->text_bytes));

    struct stack_node node = {words[0], header->node, (uint32_t)MIN(words[1], NO_MAPPING)};

    if (header->kind == PRELOAD_PYTHON_NODE) {
        node.slot = PYTHON_SLOT;
        node.address = python_location(names, text, header->text_bytes, words[0],
                                       MIN(words[1], header->text_bytes));
    }
    return ARRAY_PUSH(&tree->nodes, node);
}

void stack_trees_define(struct stack_trees *trees, struct frame_names *names, uint32_t ring,
                        const struct preload_record *header, const uint8_t *rest)
{
    bool ok = true;

    while (ok && trees->rings.count <= ring)
        ok = ARRAY_PUSH(&trees->rings, (struct ring_tree){0});
    if (!ok || !define(trees, names, &trees->rings.items[ring], header, rest))
        writer_fail_no_memory(names->writer);
}

/* Returns NULL for node 0, and for a node that was lost when memory ran out. */
static struct stack_node *node_at(const struct stack_trees *trees, uint32_t ring, uint32_t node)
{
    const struct ring_tree *tree = ring < trees->rings.count ? &trees->rings.items[ring] : NULL;

    return tree && node > 0 && node <= tree->nodes.count ? &tree->nodes.items[node - 1] : NULL;
}

static const struct known_mapping *mapping_of(const struct stack_trees *trees,
                                              const struct stack_node *node)
{
    return node->slot < trees->mappings.count && trees->mappings.items[node->slot].serial
               ? &trees->mappings.items[node->slot]
               : NULL;
}

static uint32_t location_of(struct stack_trees *trees, struct frame_names *names,
                            const struct stack_node *node)
{
    const struct known_mapping *mapping = mapping_of(trees, node);

    if (node->slot == PYTHON_SLOT)
        return (uint32_t)node->address;
    if (mapping && !mapping->module)
        return generated_code_location(&trees->generated, names->writer, node->address,
                                       clock_monotonic_ns(), false);
    return stack_builder_location(names->builder, mapping ? mapping->module : NULL,
                                  mapping ? node->address - mapping->bias : 0);
}

uint32_t stack_trees_stack(struct stack_trees *trees, struct frame_names *names, uint32_t ring,
                           uint32_t node)
{
    struct stack_node *next;

    names->unnamed.count = 0;
    for (; (next = node_at(trees, ring, node)) && !next->is_named; node = next->parent) {
        if (!ARRAY_PUSH(&names->unnamed, node)) {
            writer_fail_no_memory(names->writer);
            return 0;
        }
    }

    uint32_t stack = next ? next->stack : 0;
    enum frame_owner owner = next ? next->owner : OWNER_PROGRAM;

    while (names->unnamed.count > 0) {
        next = node_at(trees, ring, names->unnamed.items[--names->unnamed.count]);

        const struct known_mapping *mapping = mapping_of(trees, next);

        owner = own_code_owner(owner, mapping ? mapping->module : NULL,
                               mapping ? next->address - mapping->bias : 0);
        if (owner == OWNER_PROGRAM)
            stack = writer_call(names->writer, stack, location_of(trees, names, next));
        next->stack = stack;
        next->owner = (uint8_t)owner;
        next->is_named = true;
    }
    return owner == OWNER_PROGRAM ? stack : frame_names_add_own_code(names, stack);
}

static bool is_part_of_allocator(const struct stack_trees *trees, const struct stack_node *node)
{
    const struct known_mapping *mapping = mapping_of(trees, node);
    const char *symbol = mapping && mapping->module
                             ? module_symbol_name(mapping->module, node->address - mapping->bias)
                             : NULL;

    return symbol &&
           (text_starts_with(symbol, "_Znw") || text_starts_with(symbol, "_Zna") ||
            strcmp(symbol, "reallocarray") == 0 || text_ends_with(symbol, "__libc_reallocarray"));
}

uint32_t stack_trees_allocating_stack(struct stack_trees *trees, struct frame_names *names,
                                      uint32_t ring, uint32_t node)
{
    const struct stack_node *innermost;

    while ((innermost = node_at(trees, ring, node)) && innermost->parent &&
           is_part_of_allocator(trees, innermost))
        node = innermost->parent;
    return stack_trees_stack(trees, names, ring, node);
}

void stack_trees_free(struct stack_trees *trees, struct frame_names *names)
{
    map_remove(&names->processes, (uintptr_t)trees, 0);
    generated_code_name_late(&trees->generated, names->writer);
    generated_code_free(&trees->generated);
    for (size_t i = 0; i < trees->rings.count; i++)
        free(trees->rings.items[i].nodes.items);
    free(trees->rings.items);
    free(trees->mappings.items);
    free(trees->sites.items);
    free(trees);
}
