/*
 * Zoom chunks form a tree. A chunk's children are the chunks one level down that were written since
 * the previous chunk of its own level. Chunks that have no parent yet are the roots, so a killed or
 * growing report needs no special case.
 *
 * A chunk records how many bytes of events it sums up. If damage has changed that number, the
 * reader uses the chunk's children instead, so that zooming out never hides what zooming in would
 * show.
 */
#include "report/read/zoom_tree.h"

#include "report/read/reader_internal.h"
#include "report/read/scan.h"

enum {
    SHIFT_UNREAD = -1,
    SHIFT_UNUSABLE = COARSEST_SHIFT + 1,
    ROWS_PER_LANE = 4, /* a lane takes about as much memory as this many rows */
};

struct node {
    const struct chunk_place *place;
    size_t first_child, end_child;
    int64_t lowest, highest, covered_bytes; /* these describe the events below the node */
    int shift;
};

struct zoom_tree {
    struct report *report;
    size_t source;
    const struct zoom_kind *kind;
    /* The tree's level 0: the table's chunks of events. The source owns this list. */
    const struct chunk_list *events;
    ARRAY(struct node) levels[MAX_ZOOM_LEVEL + 1];
    size_t first_root[MAX_ZOOM_LEVEL + 1];
    /* Keyed rows from this file offset on are in `latest`. Earlier ones count only if ended. */
    uint64_t restated_offset;
    struct columns latest;
};

static size_t node_count(const struct zoom_tree *tree, int level)
{
    return level ? tree->levels[level].count : tree->events->places.count;
}

static bool is_leaf(const struct zoom_tree *tree, const struct chunk_place *place)
{
    return place->rows > 0 && !(place->flags & CHUNK_RESTATED) &&
           (!(place->flags & CHUNK_KEYED) || place->offset < tree->restated_offset);
}

static struct node node_at(const struct zoom_tree *tree, int level, size_t index)
{
    if (level)
        return tree->levels[level].items[index];

    const struct chunk_place *place = &tree->events->places.items[index];

    if (!is_leaf(tree, place))
        return (struct node){place, .lowest = INT64_MAX, .highest = INT64_MIN};
    return (struct node){place, 0, 0, place->lowest, place->highest, place->size_bytes};
}

static bool add_node(struct zoom_tree *tree, int level, const struct chunk_place *place)
{
    size_t *next = &tree->first_root[level - 1];
    struct node node = {place, *next, *next, INT64_MAX, INT64_MIN, 0, SHIFT_UNREAD};

    for (; *next < node_count(tree, level - 1); node.end_child = ++*next) {
        struct node child = node_at(tree, level - 1, *next);

        if (child.place->offset > place->offset)
            break;
        node.lowest = MIN(node.lowest, child.lowest);
        node.highest = MAX(node.highest, child.highest);
        node.covered_bytes += child.covered_bytes;
    }
    return ARRAY_PUSH(&tree->levels[level], node);
}

static bool link_levels(struct zoom_tree *tree, const struct chunk_list *zooms)
{
    for (size_t i = 0; i < zooms->places.count; i++) {
        const struct chunk_place *place = &zooms->places.items[i];

        for (int level = 1; level <= MAX_ZOOM_LEVEL; level++) {
            if (place->flags == zoom_flags(tree->kind->table, level) &&
                !add_node(tree, level, place))
                return false;
        }
    }
    return true;
}

struct zoom_tree *zoom_tree_open(struct report *report, size_t source, const struct zoom_kind *kind)
{
    const struct chunk_list *chunks = report->sources.items[source].chunks;
    const struct chunk_list *events = &chunks[kind->table];
    struct zoom_tree *tree = events->places.count > 0 ? calloc(1, sizeof *tree) : NULL;
    struct scan scan;

    if (!tree) {
        report_allocated(report, events->places.count == 0);
        return NULL;
    }
    *tree = (struct zoom_tree){report, source, kind, events};
    for (size_t i = 0; i < events->places.count; i++) {
        if (events->places.items[i].flags & CHUNK_RESTATED)
            tree->restated_offset = events->places.items[i].offset;
    }
    scan_begin(&scan, report, kind->table, zoom_kind_columns(kind, true));
    scan_limit_to_source(&scan, source);
    if (scan_keyed_from(&scan, tree->restated_offset))
        tree->latest = scan.batch;
    else
        scan_end(&scan);
    report_allocated(report, link_levels(tree, &chunks[TABLE_ZOOM]));
    return tree;
}

void zoom_tree_close(struct zoom_tree *tree)
{
    if (!tree)
        return;
    for (int level = 1; level <= MAX_ZOOM_LEVEL; level++)
        free(tree->levels[level].items);
    columns_free(&tree->latest);
    free(tree);
}

struct walk {
    struct zoom_tree *tree;
    struct zoom_grid *grid;
    struct zoom_reading reading;
    bool only_counts;
    uint64_t rows;
    struct columns columns;
};

static bool read_chunk(struct walk *walk, const struct chunk_place *place, uint32_t wanted)
{
    return report_read_chunk(walk->tree->report, walk->tree->source, place, wanted, &walk->columns);
}

static int shift_of(struct walk *walk, struct node *node)
{
    int64_t *const *values = walk->columns.values;

    if (node->shift == SHIFT_UNREAD) {
        bool is_sound = node->place->rows > 0 &&
                        read_chunk(walk, node->place,
                                   COLUMN_BIT(ZOOM_SHIFT) | COLUMN_BIT(ZOOM_COVERED_BYTES)) &&
                        values[ZOOM_COVERED_BYTES][0] == node->covered_bytes &&
                        (uint64_t)values[ZOOM_SHIFT][0] <= COARSEST_SHIFT;

        node->shift = is_sound ? (int)values[ZOOM_SHIFT][0] : SHIFT_UNUSABLE;
    }
    return node->shift;
}

static bool take(struct walk *walk, int level, const struct chunk_place *place)
{
    struct zoom_grid *grid = walk->grid;
    uint32_t of_readings = COLUMN_BIT(ZOOM_LAST) | COLUMN_BIT(ZOOM_LOW) | COLUMN_BIT(ZOOM_HIGH);
    uint32_t wanted = level ? schema_column_bits(TABLE_ZOOM) &
                                  ~COLUMN_BITS(ZOOM_SHIFT, ZOOM_COVERED_BYTES) &
                                  ~(zoom_kind_has_readings(grid->kind) ? 0 : of_readings)
                            : zoom_kind_columns(grid->kind, walk->reading.wants_details);

    /* Count a zoom level's row twice, as it has twice as many columns as an event. */
    walk->rows += MAX((level ? 2 : 1) * place->rows, CHUNK_COST_ROWS);
    if (walk->only_counts)
        return true;
    if (!read_chunk(walk, place, wanted))
        return false;
    if (level)
        zoom_grid_add_level(grid, walk->columns.values, walk->columns.rows);
    else
        zoom_grid_add_events(grid, walk->columns.values, walk->columns.rows,
                             place->flags & CHUNK_KEYED);
    if (walk->reading.most_cells && grid->cell_count > 2 * walk->reading.most_cells)
        zoom_grid_coarsen(grid, walk->reading.most_cells);
    report_affords(walk->tree->report, ROWS_PER_LANE * grid->lanes.count,
                   "many rows of the timeline");
    return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): it goes down a level each time. */
static void visit(struct walk *walk, int level, size_t first, size_t end)
{
    const struct zoom_grid *grid = walk->grid;
    /* A counter keeps its value, so the last reading before the view matters, at any zoom. */
    bool wants_earlier = zoom_kind_has_readings(grid->kind) && !walk->only_counts;

    for (size_t i = first; i < end && !walk->tree->report->failed; i++) {
        struct node node = node_at(walk->tree, level, i);
        bool is_earlier = node.highest < grid->from_ns;

        if (node.covered_bytes == 0 || node.lowest > grid->to_ns || (is_earlier && !wants_earlier))
            continue;
        if (level == 0)
            take(walk, level, node.place);
        else if (grid->passes ||
                 shift_of(walk, &walk->tree->levels[level].items[i]) >
                     (is_earlier ? COARSEST_SHIFT : grid->shift) ||
                 !take(walk, level, node.place))
            visit(walk, level - 1, node.first_child, node.end_child);
    }
}

static uint64_t walk_roots(struct walk walk)
{
    for (int level = MAX_ZOOM_LEVEL; level >= 0; level--)
        visit(&walk, level, walk.tree->first_root[level], node_count(walk.tree, level));
    columns_free(&walk.columns);
    return walk.rows;
}

uint64_t zoom_tree_cost(struct zoom_tree *tree, int shift, int64_t from_ns, int64_t to_ns)
{
    struct zoom_grid grid = {tree->kind, shift, from_ns, to_ns};

    return walk_roots((struct walk){tree, &grid, .only_counts = true});
}

void zoom_tree_fill(struct zoom_tree *tree, struct zoom_grid *grid, struct zoom_reading reading)
{
    walk_roots((struct walk){tree, grid, reading});
    if (tree->latest.rows > 0)
        zoom_grid_add_events(grid, tree->latest.values, tree->latest.rows, false);
    zoom_grid_coarsen(grid, reading.most_cells ? reading.most_cells : SIZE_MAX);
    report_allocated(tree->report, !grid->failed);
}

int64_t zoom_tree_raw_time(const struct zoom_tree *tree, int64_t time_ns)
{
    return time_map_invert(&tree->report->sources.items[tree->source].times, time_ns);
}

struct zoom_cell zoom_tree_place(const struct zoom_tree *tree, struct zoom_cell cell)
{
    const struct time_map *times = &tree->report->sources.items[tree->source].times;
    bool is_one_span = cell.total_ns == cell.lead_duration_ns;

    cell.start_ns = time_map_apply(times, cell.start_ns);
    cell.end_ns = time_map_apply(times, cell.end_ns);
    time_map_apply_all(times, &cell.lead_start_ns, &cell.lead_duration_ns, 1);
    cell.total_ns = is_one_span ? cell.lead_duration_ns : cell.total_ns;
    return cell;
}

int64_t zoom_tree_translate(const struct zoom_tree *tree, int column, int64_t stored)
{
    enum column_type type = schema_of(tree->kind->table)->columns[column].type;

    return type >= TYPE_STRING ? report_resolve(tree->report, tree->source, type, stored) : stored;
}
