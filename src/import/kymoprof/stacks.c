#include "import/kymoprof/stacks.h"

#include "import/core/frames.h"

/* The most inlined calls that one location of a report can have. */
enum { MAX_INLINED_CALLS = 255 };

struct own_node {
    int64_t id;
    uint32_t parent;
    uint32_t function, module, file; /* ids in own_stacks.texts */
    uint32_t line;
    uint32_t inlined_count; /* how many levels deep it is inlined */
};

static uint32_t keep_text(struct own_stacks *stacks, const struct query *row, int column)
{
    struct slice text = query_bytes(row, column);
    uint32_t id = text.size ? interner_add(&stacks->texts, text.bytes, text.size) : 0;

    import_allocated(row->database->importer, id || text.size == 0);
    return id;
}

/* A node can refer only to an earlier node as its parent, so a file can't make a cycle. */
void own_stacks_load(struct own_stacks *stacks, struct database *database)
{
    struct importer *importer = database->importer;

    if (!import_allocated(importer, ARRAY_PUSH(&stacks->nodes, (struct own_node){0})))
        return;
    for (struct query row = query_table(database, "stack_nodes",
                                        "stack_id parent_id function module file line inlined", "");
         query_next(&row);) {
        struct own_node node = {
            .id = query_integer(&row, 0),
            .parent = (uint32_t)map_get(&stacks->node_by_id, (uint64_t)query_integer(&row, 1), 0),
            .line = (uint32_t)(MAX(query_integer(&row, 5), 0) & INT32_MAX),
        };
        uint32_t outer_count = stacks->nodes.items[node.parent].inlined_count;

        node.function = keep_text(stacks, &row, 2);
        node.module = keep_text(stacks, &row, 3);
        node.file = keep_text(stacks, &row, 4);
        if (node.parent && query_integer(&row, 6) > 0 && outer_count < MAX_INLINED_CALLS)
            node.inlined_count = outer_count + 1;
        import_allocated(importer, ARRAY_PUSH(&stacks->nodes, node) &&
                                       map_put(&stacks->node_by_id, (uint64_t)node.id, 0,
                                               stacks->nodes.count - 1));
    }
}

/* Returns the node's caller, skipping the frames that the node is inlined in. */
static uint32_t caller_of(const struct own_stacks *stacks, uint32_t place)
{
    while (stacks->nodes.items[place].inlined_count > 0)
        place = stacks->nodes.items[place].parent;
    return stacks->nodes.items[place].parent;
}

static uint32_t define(struct own_stacks *stacks, struct importer *importer, uint32_t caller_stack,
                       uint32_t innermost)
{
    for (uint32_t place = innermost, end = caller_of(stacks, innermost); place != end;
         place = stacks->nodes.items[place].parent) {
        const struct own_node *node = &stacks->nodes.items[place];
        struct imported_frame frame = {.line = node->line, .inlined = node->inlined_count > 0};

        frame.function =
            import_name(importer, import_interned(importer, &stacks->texts, node->function));
        frame.module =
            import_module(importer, import_interned(importer, &stacks->texts, node->module));
        frame.file = import_name(importer, import_interned(importer, &stacks->texts, node->file));
        import_add_frame(importer, frame);
    }

    uint32_t stack = import_take_call(importer, caller_stack);

    import_allocated(
        importer,
        !stack || map_put(&stacks->defined, (uint64_t)stacks->nodes.items[innermost].id, 0, stack));
    return stack;
}

uint32_t own_stacks_find(struct own_stacks *stacks, struct importer *importer, int64_t id)
{
    uint32_t stack = (uint32_t)map_get(&stacks->defined, (uint64_t)id, 0);
    uint32_t place = stack ? 0 : (uint32_t)map_get(&stacks->node_by_id, (uint64_t)id, 0);

    for (stacks->path.count = 0; place && !stack;) {
        if (!import_allocated(importer, ARRAY_PUSH(&stacks->path, place)))
            return 0;
        if ((place = caller_of(stacks, place)))
            stack = (uint32_t)map_get(&stacks->defined, (uint64_t)stacks->nodes.items[place].id, 0);
    }
    while (stacks->path.count > 0 && importer_ok(importer))
        stack = define(stacks, importer, stack, stacks->path.items[--stacks->path.count]);
    return stack;
}

void own_stacks_free(struct own_stacks *stacks)
{
    interner_free(&stacks->texts);
    free(stacks->nodes.items);
    map_free(&stacks->node_by_id);
    free(stacks->path.items);
    map_free(&stacks->defined);
}
