/*
 * A recursive view would make SQLite expand every stack to look up just one. To avoid recursion,
 * the call tree is cut into chains by heavy-path decomposition: a chain continues into the child
 * with the largest subtree. A stack then consists of at most log2(nodes) "parts", each a prefix of
 * a chain. Its frames come from an indexed join, and its text is the concatenation of its parts'
 * texts. A node's level is the number of its callers.
 */
#include "base/text.h"
#include "base/utf8.h"
#include "export/sqlite_rows.h"
#include "report/read/stacks.h"

static const char schema[] =
    "CREATE TABLE stack_nodes (stack_id INTEGER PRIMARY KEY, parent_id INTEGER, function TEXT,"
    " module TEXT, file TEXT, line INTEGER, inlined INTEGER, chain INTEGER, level INTEGER);"
    "CREATE TABLE stack_chains (chain INTEGER PRIMARY KEY, text TEXT);"
    "CREATE TABLE stack_parts (stack_id INTEGER, level INTEGER, chain INTEGER,"
    " text_length INTEGER, PRIMARY KEY (stack_id, level DESC)) WITHOUT ROWID;"
    "CREATE TABLE stack_uses (source INTEGER, stack_id INTEGER, level INTEGER,"
    " PRIMARY KEY (stack_id, source)) WITHOUT ROWID;"
    "CREATE VIEW stacks AS"
    " SELECT stack_id, parent_id, function, module, file, line, inlined FROM stack_nodes;"
    "CREATE VIEW frames AS"
    " SELECT source, uses.stack_id, CAST(uses.level - node.level AS INTEGER) AS depth,"
    " function, module, file, line, inlined"
    " FROM stack_uses AS uses CROSS JOIN stack_parts AS part USING (stack_id)"
    " CROSS JOIN stack_nodes AS node ON node.chain = part.chain AND node.level <= part.level";

struct node {
    uint32_t size;  /* the nodes in its subtree; 0 if no row reaches the node */
    uint32_t next;  /* the next node in its chain */
    uint32_t chain; /* the first node of its chain */
    uint32_t level;
    /* The length in characters of the chain's text, up to and including this node's name. */
    int64_t text_length;
    bool has_parts;
};

struct stack_export {
    struct sqlite_rows *out;
    struct report *report;
    struct node *nodes;
    uint32_t count;
};

static void cut_into_chains(struct stack_export *export)
{
    struct node *nodes = export->nodes;

    for (uint32_t id = export->count; id > 0; id--) {
        uint32_t parent = report_stack_parent(export->report, id);

        nodes[id].size += report_stack_is_reached(export->report, id);
        if (!parent)
            continue;
        nodes[parent].size += nodes[id].size;
        if (nodes[id].size > nodes[nodes[parent].next].size)
            nodes[parent].next = id;
    }
    for (uint32_t id = 1; id <= export->count; id++) {
        uint32_t parent = report_stack_parent(export->report, id);

        nodes[id].chain = nodes[parent].next == id ? nodes[parent].chain : id;
        nodes[id].level = parent ? nodes[parent].level + 1 : 0;
    }
}

static bool add_nodes(struct stack_export *export)
{
    const struct report *report = export->report;
    bool ok = sqlite_rows_begin(export->out, "stack_nodes", 9);

    for (uint32_t id = 1; ok && id <= export->count; id++) {
        const struct frame *frame = report_stack_frame(report, id);
        const struct node *node = &export->nodes[id];
        struct cell cells[] = {
            cell_integer(id),
            cell_if(node->level > 0, cell_integer(report_stack_parent(report, id))),
            cell_text(report_text(report, frame->function)),
            cell_text(report_text(report, frame->module)),
            cell_text(report_text(report, frame->file)),
            cell_if(frame->line > 0, cell_integer(frame->line)),
            cell_integer(frame->inlined),
            cell_integer(node->chain),
            cell_integer(node->level),
        };

        ok = node->size == 0 || sqlite_rows_add(export->out, cells);
    }
    return sqlite_rows_end(export->out, ok) &&
           sqlite_rows_run(export->out,
                           "CREATE INDEX stack_nodes_by_chain ON stack_nodes (chain, level DESC)");
}

/* Adds a name as report_stack_text does. Returns its length in characters, as substr counts. */
static int64_t add_name(struct buffer *text, const struct stack_export *export, uint32_t id)
{
    const char *name =
        report_text(export->report, report_stack_frame(export->report, id)->function);
    size_t start = text->size;
    int64_t length = 0;

    buffer_add_text(text, export->nodes[id].level > 0 ? ";" : "");

    size_t name_start = text->size;

    text_add_valid(text, name ? name : "");
    for (size_t i = start; i < text->size; i++) {
        if (i >= name_start && text->bytes[i] == ';')
            text->bytes[i] = ':';
        length += !utf8_is_continuation(text->bytes[i]);
    }
    return length;
}

static bool add_chains(struct stack_export *export)
{
    struct node *nodes = export->nodes;
    struct buffer text = {0};
    bool ok = sqlite_rows_begin(export->out, "stack_chains", 2);

    for (uint32_t first = 1; ok && first <= export->count; first++) {
        int64_t length = 0;

        if (nodes[first].size == 0 || nodes[first].chain != first)
            continue;
        text.size = 0;
        for (uint32_t id = first; id; id = nodes[id].next)
            nodes[id].text_length = length += add_name(&text, export, id);
        ok = sqlite_rows_add(export->out,
                             (struct cell[]){cell_integer(first), cell_text(buffer_text(&text))});
    }
    report_free_text(export->report, &text);
    return sqlite_rows_end(export->out, ok);
}

static bool add_uses(struct stack_export *export)
{
    bool ok = sqlite_rows_begin(export->out, "stack_uses", 3);

    for (size_t source = 0; ok && source < report_source_count(export->report); source++) {
        size_t count;
        const uint32_t *stacks = report_source_stacks(export->report, source, &count);

        for (size_t i = 0; ok && i < count; i++) {
            struct node *node = &export->nodes[stacks[i]];

            node->has_parts = true;
            ok = sqlite_rows_add(export->out, (struct cell[]){cell_integer((int64_t)source),
                                                              cell_integer(stacks[i]),
                                                              cell_integer(node->level)});
        }
    }
    return sqlite_rows_end(export->out, ok);
}

static bool add_parts(struct stack_export *export)
{
    const struct node *nodes = export->nodes;
    bool ok = sqlite_rows_begin(export->out, "stack_parts", 4);

    for (uint32_t stack = 1; ok && stack <= export->count; stack++) {
        for (uint32_t id = nodes[stack].has_parts ? stack : 0; ok && id;
             id = report_stack_parent(export->report, nodes[id].chain))
            ok = sqlite_rows_add(export->out,
                                 (struct cell[]){cell_integer(stack), cell_integer(nodes[id].level),
                                                 cell_integer(nodes[id].chain),
                                                 cell_integer(nodes[id].text_length)});
    }
    return sqlite_rows_end(export->out, ok);
}

bool sqlite_add_stacks(struct sqlite_rows *out, struct report *report)
{
    struct stack_export export = {out, report, .count = report_stack_count(report)};

    if (!(export.nodes = calloc((size_t) export.count + 1, sizeof *export.nodes)))
        return report_allocated(report, false);
    cut_into_chains(&export);

    bool ok = sqlite_rows_run(out, schema) && add_nodes(&export) && add_chains(&export) &&
              add_uses(&export) && add_parts(&export);

    free(export.nodes);
    return ok;
}
