/*
 * Builds one tree from the stacks of all sources.
 *
 * In the file, a stack is a parent stack and a location, and a location has a frame for its
 * function and one more for each call inlined there. Here each frame is a node. Frames are interned
 * by their content and nodes by their parent and frame, so equal stacks get one id, whichever
 * source or stored id they came from.
 */
#include "report/read/stacks.h"

#include "report/read/reader_internal.h"
#include "report/read/scan.h"

enum { MAX_INLINED_DEPTH = 256, MAX_OUTER_PART_DEPTH = 64, NODES_PER_ROW = 2 };

struct node {
    uint32_t parent, frame;
    uint32_t depth : 30, is_used : 1, is_reached : 1;
};

struct stack_list {
    ARRAY(uint32_t) stacks;
};

struct stack_tree {
    struct interner frames;
    ARRAY(struct node) nodes; /* node 0 is the empty stack */
    struct map node_by_content;
    uint64_t used_frames;
    bool is_full;
    struct frame lost_frame;
    struct stack_list *by_source; /* filled on first use */
    bool has_lists;
    size_t source_count;
};

/* A location's frames form a list from the innermost outwards. */
struct frame_link {
    struct frame frame;
    uint32_t outer, depth;
    uint32_t interned;
};

struct source_loader {
    struct report *report;
    size_t source;
    struct id_table module_names, innermost_links;
    ARRAY(struct frame_link) links; /* link 0 ends a list */
    ARRAY(uint32_t) path;
};

static uint32_t intern_frame(struct report *report, const struct frame *frame)
{
    uint32_t id = interner_add(&report->stack_tree->frames, frame, sizeof *frame);

    report_allocated(report, id != 0);
    return id;
}

static void warn_of_limit(struct report *report)
{
    if (!report->stack_tree->is_full)
        report_warn(report, "stacks are cut or lost, as they have too many frames for a report of "
                            "this size; if you trust it, set " NO_LIMITS "=1");
    report->stack_tree->is_full = true;
}

static uint32_t child_of(struct report *report, uint32_t parent, uint32_t frame)
{
    struct stack_tree *tree = report->stack_tree;
    uint32_t node = (uint32_t)map_get(&tree->node_by_content, parent, frame);
    struct node added = {parent, frame, tree->nodes.items[parent].depth + 1u};

    if (node || !frame)
        return node;
    if (added.depth > MAX_STACK_DEPTH) {
        report_warn(report, "stacks are cut after %d frames", MAX_STACK_DEPTH);
        return parent;
    }
    if (parent && tree->nodes.count > NODES_PER_ROW * report->allowance.rows) {
        warn_of_limit(report);
        return parent;
    }
    node = (uint32_t)tree->nodes.count;
    return report_allocated(report, ARRAY_PUSH(&tree->nodes, added) &&
                                        map_put(&tree->node_by_content, parent, frame, node))
               ? node
               : 0;
}

static uint32_t lost_child_of(struct report *report, uint32_t parent)
{
    return child_of(report, parent, intern_frame(report, &report->stack_tree->lost_frame));
}

static void load_module(struct source_loader *loader, int64_t *const *values, size_t row)
{
    if (id_table_holds(&loader->module_names, values[MODULE_ID][row]))
        loader->module_names.ids[values[MODULE_ID][row]] = (uint32_t)values[MODULE_NAME][row];
}

static void set_innermost(struct source_loader *loader, int64_t location, struct frame_link link)
{
    if (report_allocated(loader->report, ARRAY_PUSH(&loader->links, link)))
        loader->innermost_links.ids[location] = (uint32_t)loader->links.count - 1;
}

static void load_location(struct source_loader *loader, int64_t *const *values, size_t row)
{
    struct frame frame = {
        .function = (uint32_t)values[LOCATION_FUNCTION][row],
        .module = id_table_get(&loader->module_names, values[LOCATION_MODULE][row]),
    };

    if (id_table_holds(&loader->innermost_links, values[LOCATION_ID][row]))
        set_innermost(loader, values[LOCATION_ID][row], (struct frame_link){.frame = frame});
}

static void load_line(struct source_loader *loader, int64_t *const *values, size_t row)
{
    int64_t location = values[LINE_LOCATION][row], depth = values[LINE_DEPTH][row];
    uint32_t previous = id_table_get(&loader->innermost_links, location);
    struct frame_link link = loader->links.items[previous];

    if (!previous || (depth != 0 && depth != (int64_t)link.depth + 1) || depth >= MAX_INLINED_DEPTH)
        return;
    link.outer = depth > 0 ? previous : 0;
    link.depth = (uint32_t)depth;
    link.frame.inlined = depth > 0;
    link.frame.file = (uint32_t)values[LINE_FILE][row];
    link.frame.line = (uint32_t)MAX(values[LINE_NUMBER][row], 0);
    if (values[LINE_FUNCTION][row])
        link.frame.function = (uint32_t)values[LINE_FUNCTION][row];
    set_innermost(loader, location, link);
}

static uint32_t extend_by_location(struct source_loader *loader, uint32_t node, int64_t location)
{
    struct report *report = loader->report;
    uint32_t link = id_table_get(&loader->innermost_links, location);

    if (!link)
        return lost_child_of(report, node);
    for (loader->path.count = 0; link; link = loader->links.items[link].outer) {
        struct frame_link *entry = &loader->links.items[link];

        if (!entry->interned)
            entry->interned = intern_frame(report, &entry->frame);
        report_allocated(report, ARRAY_PUSH(&loader->path, entry->interned));
    }
    /* Stop early if child_of adds no node, as happens at MAX_STACK_DEPTH. */
    for (uint32_t parent = UINT32_MAX; loader->path.count > 0 && node != parent;) {
        parent = node;
        node = child_of(report, parent, loader->path.items[--loader->path.count]);
    }
    return node;
}

static void load_stack(struct source_loader *loader, int64_t *const *values, size_t row)
{
    struct id_table *stacks = &loader->report->sources.items[loader->source].stacks;
    int64_t stored = values[STACK_ID][row], distance = values[STACK_PARENT_DISTANCE][row];
    uint32_t parent = 0;

    if (!id_table_holds(stacks, stored))
        return;
    if (distance > 0) {
        parent = id_table_get(stacks, stored - distance);
        parent = parent ? parent : lost_child_of(loader->report, 0);
    }
    stacks->ids[stored] = extend_by_location(loader, parent, values[STACK_LOCATION][row]);
}

static void load_rows(struct source_loader *loader, enum table table,
                      void (*load)(struct source_loader *, int64_t *const *values, size_t row))
{
    struct scan scan;

    scan_begin(&scan, loader->report, table, ~COLUMN_BIT(COLUMN_KEY));
    scan_limit_to_source(&scan, loader->source);
    while (scan_next(&scan)) {
        for (size_t row = 0; row < scan.batch.rows; row++)
            load(loader, scan.batch.values, row);
    }
    scan_end(&scan);
}

static void load_source(struct report *report, size_t source)
{
    struct source_loader loader = {.report = report, .source = source};

    if (report_allocated(report, ARRAY_PUSH(&loader.links, (struct frame_link){0})) &&
        report_size_id_table(report, source, TABLE_MODULES, &loader.module_names) &&
        report_size_id_table(report, source, TABLE_LOCATIONS, &loader.innermost_links) &&
        report_size_id_table(report, source, TABLE_STACKS, &report->sources.items[source].stacks)) {
        load_rows(&loader, TABLE_MODULES, load_module);
        load_rows(&loader, TABLE_LOCATIONS, load_location);
        load_rows(&loader, TABLE_LINES, load_line);
        load_rows(&loader, TABLE_STACKS, load_stack);
    }
    free(loader.module_names.ids);
    free(loader.innermost_links.ids);
    free(loader.links.items);
    free(loader.path.items);
}

/* Loads all sources at once, so that ids don't depend on which source was asked for first. */
static bool load_tree(struct report *report)
{
    if (report->stack_tree || report->failed)
        return !report->failed;

    struct stack_tree *tree = report->stack_tree = calloc(1, sizeof *tree);

    if (!tree)
        return report_allocated(report, false);
    tree->by_source = calloc(report->sources.count, sizeof *tree->by_source);
    tree->source_count = tree->by_source ? report->sources.count : 0;
    tree->lost_frame.function = report_name(report, LOST_NAME);
    report_allocated(report, tree->by_source && ARRAY_PUSH(&tree->nodes, (struct node){0}));
    for (size_t source = 0; !report->failed && source < report->sources.count; source++)
        load_source(report, source);
    /* Create the LOST_NAME stack now, so that damage found later doesn't change the stack count. */
    if (!report->failed)
        lost_child_of(report, 0);
    return !report->failed;
}

uint32_t report_stack_use(struct report *report, uint32_t stack)
{
    if (!stack || report->stack_tree->nodes.items[stack].is_used)
        return stack;

    struct stack_tree *tree = report->stack_tree;
    struct node *node = &tree->nodes.items[stack];

    if (tree->used_frames + node->depth > report->allowance.frames) {
        warn_of_limit(report);
        return lost_child_of(report, 0);
    }
    tree->used_frames += node->depth;
    node->is_used = true;
    return stack;
}

uint32_t report_resolve_stack(struct report *report, size_t source, int64_t stored)
{
    if (stored <= 0 || !load_tree(report))
        return 0;

    uint32_t node = id_table_get(&report->sources.items[source].stacks, stored);

    return node ? node : lost_child_of(report, 0);
}

uint32_t report_stack_count(struct report *report)
{
    return load_tree(report) ? (uint32_t)report->stack_tree->nodes.count - 1 : 0;
}

uint32_t report_stack_parent(const struct report *report, uint32_t stack)
{
    return stack ? report->stack_tree->nodes.items[stack].parent : 0;
}

const struct frame *report_stack_frame(const struct report *report, uint32_t stack)
{
    static const struct frame none;
    const struct stack_tree *tree = report->stack_tree;

    if (!stack)
        return &none;
    return (const void *)interner_get(&tree->frames, tree->nodes.items[stack].frame)->bytes;
}

uint32_t report_stack_child(struct report *report, uint32_t parent, const struct frame *frame)
{
    return load_tree(report) ? child_of(report, parent, intern_frame(report, frame)) : 0;
}

static const char *function_of(const struct report *report, uint32_t stack)
{
    const char *name = report_text(report, report_stack_frame(report, stack)->function);

    return name ? name : "";
}

void report_stack_text(const struct report *report, uint32_t stack, struct buffer *out)
{
    size_t size = 0;

    for (uint32_t node = stack; node; node = report_stack_parent(report, node))
        size += strlen(function_of(report, node)) + (node != stack);

    char *end = buffer_reserve(out, size);

    if (!end)
        return;
    out->size += size;
    end += size;
    for (uint32_t node = stack; node; node = report_stack_parent(report, node)) {
        const char *name = function_of(report, node);

        if (node != stack)
            *--end = ';';
        /* JVM names have semicolons, which would read as further frames. */
        for (size_t i = strlen(name); i > 0; i--)
            *--end = (char)(name[i - 1] == ';' ? ':' : name[i - 1]);
    }
}

static int compare_ids(const void *a, const void *b)
{
    return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

/* For each stack, `listed_in` holds 1 plus the number of the last source that listed the stack. */
static void list_stack(struct report *report, size_t source, uint32_t stack, uint32_t *listed_in)
{
    struct stack_tree *tree = report->stack_tree;

    if (!stack || listed_in[stack] == source + 1)
        return;
    listed_in[stack] = (uint32_t)source + 1;
    report_allocated(report, ARRAY_PUSH(&tree->by_source[source].stacks, stack));
    for (; stack && !tree->nodes.items[stack].is_reached; stack = tree->nodes.items[stack].parent)
        tree->nodes.items[stack].is_reached = true;
}

static void list_stacks_of_rows(struct report *report, size_t source, enum table table, int column,
                                uint32_t *listed_in)
{
    struct scan scan;

    scan_begin(&scan, report, table, COLUMN_BIT(column));
    scan_limit_to_source(&scan, source);
    while (scan_next(&scan)) {
        for (size_t row = 0; row < scan.batch.rows; row++)
            list_stack(report, source, (uint32_t)scan.batch.values[column][row], listed_in);
    }
    scan_end(&scan);
}

/*
 * Fills `by_source[source]`. The source also defines every prefix of its stacks, and listing all of
 * those would take time quadratic in the depth. So a stack deeper than MAX_OUTER_PART_DEPTH is
 * listed only if a row uses it.
 */
static void list_stacks(struct report *report, size_t source, uint32_t *listed_in)
{
    const struct id_table *defined = &report->sources.items[source].stacks;
    bool has_deep_ones = false;

    for (size_t i = 0; i < defined->size; i++) {
        if (report->stack_tree->nodes.items[defined->ids[i]].depth > MAX_OUTER_PART_DEPTH)
            has_deep_ones = true;
        else
            list_stack(report, source, defined->ids[i], listed_in);
    }
    if (has_deep_ones) {
        list_stacks_of_rows(report, source, TABLE_SAMPLES, SAMPLE_STACK, listed_in);
        list_stacks_of_rows(report, source, TABLE_HEAP_SITES, HEAP_STACK, listed_in);
    }
    ARRAY_SORT(&report->stack_tree->by_source[source].stacks, compare_ids);
}

static bool load_lists(struct report *report)
{
    if (!load_tree(report) || report->stack_tree->has_lists)
        return !report->failed;

    struct stack_tree *tree = report->stack_tree;
    uint32_t *listed_in = calloc(tree->nodes.count, sizeof *listed_in);

    tree->has_lists = true;
    if (!listed_in)
        return report_allocated(report, false);
    for (size_t source = 0; source < tree->source_count; source++)
        list_stacks(report, source, listed_in);
    free(listed_in);
    return !report->failed;
}

const uint32_t *report_source_stacks(struct report *report, size_t source, size_t *count)
{
    *count = load_lists(report) ? report->stack_tree->by_source[source].stacks.count : 0;
    return *count ? report->stack_tree->by_source[source].stacks.items : NULL;
}

bool report_stack_is_reached(struct report *report, uint32_t stack)
{
    return load_lists(report) && report->stack_tree->nodes.items[stack].is_reached;
}

void stack_tree_free(struct stack_tree *tree)
{
    if (!tree)
        return;
    for (size_t source = 0; source < tree->source_count; source++)
        free(tree->by_source[source].stacks.items);
    free(tree->by_source);
    free(tree->nodes.items);
    map_free(&tree->node_by_content);
    interner_free(&tree->frames);
    free(tree);
}
