#include "analysis/timeline/lanes.h"

#include "base/text.h"
#include "query/matcher.h"

/* Times are clamped to this, which is as good as infinite and leaves room for arithmetic. */
#define FARTHEST_NS (INT64_MAX / 4)
/* Assumed longest wait if a format 1.4 file omits it. The recorder splits waits every 0.5 s. */
#define LONGEST_USUAL_WAIT_NS NS_PER_SECOND

enum {
    FEWEST_BUCKETS = 64,
    COUNTING_BUCKETS = 256,
};

/* Returns a cell's end. A thread's waits don't overlap, so they span at least their sum. */
static int64_t end_of(const struct lane *lane, const struct zoom_cell *cell)
{
    if (!lane->is_of_waits)
        return cell->end_ns;
    return MAX(MAX(cell->end_ns, value_add(cell->start_ns, cell->total_ns)),
               value_add(cell->lead_start_ns, cell->lead_duration_ns));
}

struct zoom_cell lane_place(const struct lane *lane, struct zoom_cell cell)
{
    struct zoom_cell placed = zoom_tree_place(lane->tree, cell);

    if (lane->kind->table != TABLE_SAMPLES)
        return placed;
    /* A sample's weight is not scaled by clock corrections. */
    placed.total_ns = cell.total_ns;
    placed.lead_duration_ns = !lane->is_of_waits ? 0
                              : cell.count == 1  ? cell.total_ns
                                                 : cell.lead_duration_ns;
    placed.end_ns = end_of(lane, &placed);
    return placed;
}

static bool add_lanes(struct lanes *lanes, struct lane lane)
{
    struct zoom_grid grid = zoom_grid_empty(lane.kind, COARSEST_SHIFT);
    bool ok = true;

    grid.keeps_overlaps = true;
    zoom_tree_fill(lane.tree, &grid, (struct zoom_reading){0});
    for (size_t i = 0; ok && !grid.failed && i < grid.lanes.count; i++) {
        const struct zoom_cells *cells = &grid.lanes.items[i].cells;

        memcpy(lane.key, grid.lanes.items[i].key, sizeof lane.key);
        lane.order = lanes->all.count;
        lane.is_of_waits = lane.kind->table == TABLE_SAMPLES &&
                           zoom_tree_translate(lane.tree, SAMPLE_KIND, lane.key[1]) ==
                               report_name(lanes->report, KIND_WAIT);
        lane.whole = cells->all.items[0];
        for (size_t j = 1; j < cells->all.count; j++)
            zoom_cell_merge(&lane.whole, &cells->all.items[j], cells->are_readings);
        lane.unfinished_count = cells->never_end ? cells->all.count : 0;
        if (cells->never_end &&
            !(lane.unfinished = (const void *)arena_copy(&lanes->arena, cells->all.items,
                                                         cells->all.count * sizeof lane.whole)))
            ok = false;
        else
            ok = !filter_has_owner(&lanes->filter, lanes->report, lane.kind->table, lane.source,
                                   (uint32_t)zoom_tree_translate(lane.tree, 0, lane.key[0])) ||
                 ARRAY_PUSH(&lanes->all, lane);
    }
    zoom_grid_free(&grid);
    return ok;
}

static int compare_order(const void *left, const void *right)
{
    return COMPARE(((const struct lane *)left)->order, ((const struct lane *)right)->order);
}

/* Sorts lanes of unfinished events first, as they may be what the user is looking for. */
static int compare_interest(const void *left, const void *right)
{
    const struct lane *a = left, *b = right;
    int order = COMPARE(b->key[LANE_UNFINISHED], a->key[LANE_UNFINISHED]);

    order = order ? order : COMPARE(b->whole.total_ns, a->whole.total_ns);
    order = order ? order : COMPARE(b->whole.count, a->whole.count);
    return order ? order : compare_order(a, b);
}

static void keep_busiest(struct lanes *lanes)
{
    report_warn(lanes->report,
                "the timeline has only the busiest %s of %s rows; `kymoprof export --type html "
                "--process NUMBER` shows all of one process",
                text_count(MAX_LANES).text, text_count((int64_t)lanes->all.count).text);
    ARRAY_SORT(&lanes->all, compare_interest);
    lanes->all.count = MAX_LANES;
    ARRAY_SORT(&lanes->all, compare_order);
}

bool lanes_load(struct lanes *lanes, struct report *report, const struct filter *filter,
                struct error *err)
{
    bool ok = true;

    *lanes = (struct lanes){report, *filter};
    for (size_t source = 0; ok && source < report_source_count(report); source++) {
        for (size_t i = 0; ok && i < ZOOM_KIND_COUNT; i++) {
            ok = ARRAY_RESERVE(&lanes->trees, lanes->trees.count + 1);

            struct zoom_tree *tree = ok ? zoom_tree_open(report, source, &zoom_kinds[i]) : NULL;

            if (tree) {
                lanes->trees.items[lanes->trees.count++] = tree;
                ok = add_lanes(lanes, (struct lane){tree, &zoom_kinds[i], source});
            }
        }
    }
    if (lanes->all.count > MAX_LANES)
        keep_busiest(lanes);
    return report_check(report, err) && (ok || error_no_memory(err));
}

void lanes_free(struct lanes *lanes)
{
    for (size_t i = 0; i < lanes->trees.count; i++)
        zoom_tree_close(lanes->trees.items[i]);
    free(lanes->trees.items);
    free(lanes->all.items);
    arena_free(&lanes->arena);
    *lanes = (struct lanes){0};
}

/* Adjacent lanes that share one zoom tree. Unwanted lanes may lie between the first and last. */
struct part {
    size_t first, end;
    uint64_t events;
    int64_t reach_ns; /* how long before the view a wait can start and still reach into it */
};

struct viewing {
    const struct lane *lanes;
    struct lanes_view *view;
    ARRAY(struct part) parts;
    struct matcher matcher;
    const struct lane *first; /* the first lane of the part that is being read */
};

static bool is_wanted(const struct lanes_view *view, size_t lane)
{
    return !view->is_wanted || view->is_wanted[lane];
}

static bool list_parts(struct viewing *viewing, size_t lane_count)
{
    for (size_t i = 0; i < lane_count; i++) {
        size_t count = viewing->parts.count;

        if (!is_wanted(viewing->view, i))
            continue;
        if ((count == 0 || viewing->lanes[viewing->parts.items[count - 1].first].tree !=
                               viewing->lanes[i].tree) &&
            !ARRAY_PUSH(&viewing->parts, (struct part){i}))
            return false;

        struct part *part = &viewing->parts.items[viewing->parts.count - 1];

        part->end = i + 1;
        part->events += (uint64_t)viewing->lanes[i].whole.count;
        if (viewing->lanes[i].is_of_waits)
            part->reach_ns = MAX(MAX(part->reach_ns, LONGEST_USUAL_WAIT_NS),
                                 MIN(viewing->lanes[i].whole.lead_duration_ns, FARTHEST_NS));
    }
    return true;
}

static int64_t raw_time(const struct lane *lane, int64_t time_ns)
{
    return zoom_tree_raw_time(lane->tree, MAX(MIN(time_ns, FARTHEST_NS), -FARTHEST_NS));
}

/* Widens the view to whole buckets, so that panning does not change a cell's contents. */
static struct zoom_grid grid_for(const struct viewing *viewing, const struct part *part, int shift)
{
    const struct lane *lane = &viewing->lanes[part->first];
    int64_t within = (int64_t)((UINT64_C(1) << shift) - 1);
    int64_t from_ns = MAX(viewing->view->from_ns, -FARTHEST_NS) - part->reach_ns;

    return (struct zoom_grid){lane->kind, shift, raw_time(lane, from_ns) & ~within,
                              raw_time(lane, viewing->view->to_ns) | within};
}

static int shift_below(uint64_t bucket_ns)
{
    return 63 - __builtin_clzll(bucket_ns | 1);
}

static int shift_for(const struct lanes_view *view, uint64_t buckets)
{
    return shift_below(((uint64_t)view->to_ns - (uint64_t)view->from_ns) / buckets);
}

static void count_within_view(const struct viewing *viewing, struct part *part)
{
    struct zoom_grid grid = grid_for(viewing, part, shift_for(viewing->view, COUNTING_BUCKETS));
    uint64_t events = 0;

    zoom_tree_fill(viewing->lanes[part->first].tree, &grid, (struct zoom_reading){0});
    for (size_t i = 0; i < grid.lanes.count; i++) {
        for (size_t j = 0; j < grid.lanes.items[i].cells.all.count; j++)
            events += (uint64_t)grid.lanes.items[i].cells.all.items[j].count;
    }
    part->events = MIN(part->events, events);
    zoom_grid_free(&grid);
}

static uint64_t cost_at(const struct viewing *viewing, int shift)
{
    uint64_t rows = 0;

    for (size_t i = 0; i < viewing->parts.count; i++) {
        const struct part *part = &viewing->parts.items[i];
        struct zoom_grid grid = grid_for(viewing, part, shift);

        rows += zoom_tree_cost(viewing->lanes[part->first].tree, shift, grid.from_ns, grid.to_ns);
    }
    return rows;
}

/*
 * Returns the shift at which buckets are wide enough to stay within `most_rows_read`. If no zoom
 * level helps, as in a report that has none, returns `asked`.
 */
static int choose_shift(const struct viewing *viewing, int asked)
{
    int widest = shift_for(viewing->view, FEWEST_BUCKETS);
    uint64_t limit = viewing->view->text ? 0 : viewing->view->most_rows_read;
    uint64_t cost = limit ? cost_at(viewing, asked) : 0;
    int best = asked;

    for (int shift = asked + 1; cost > limit && shift <= widest; shift++) {
        uint64_t coarser = cost_at(viewing, shift);

        if (coarser < cost / 3 * 2) {
            cost = coarser;
            best = shift;
        }
    }
    return best;
}

/* Returns the highest per-part limit on cells that keeps all parts within `most_cells`. */
static size_t share_of_cells(const struct viewing *viewing)
{
    size_t limit = viewing->view->most_cells, low = MIN(limit, 1), high = limit;

    while (low < high) {
        size_t middle = high - (high - low) / 2;
        uint64_t sum = 0;

        for (size_t i = 0; i < viewing->parts.count; i++)
            sum += MIN(viewing->parts.items[i].events, middle);
        if (sum <= limit)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

/* Adds what carries over into the view: a counter's previous value, and unfinished events. */
static bool add_earlier(struct zoom_lane *found, const struct lane *lane,
                        const struct zoom_grid *grid)
{
    bool ok = found->before.count == 0 || ARRAY_PUSH(&found->cells.all, found->before);

    for (size_t i = 0; ok && i < lane->unfinished_count; i++) {
        struct zoom_cell earlier = lane->unfinished[i];

        if (earlier.end_ns >= grid->from_ns) { /* the view already has the cell's later events */
            earlier.end_ns = earlier.start_ns;
            earlier.count = 1;
        }
        ok = earlier.start_ns >= grid->from_ns ||
             (grid->passes && !grid->passes(grid->context, earlier.lead_value)) ||
             ARRAY_PUSH(&found->cells.all, earlier);
    }
    zoom_cells_settle(&found->cells, grid->shift);
    return ok;
}

/* Drops the cells that end before the view. They were read in case a wait reached into it. */
static void drop_earlier(struct zoom_cells *cells, const struct lane *lane, int64_t from_ns,
                         int shift)
{
    size_t kept = 0;

    for (size_t i = 0; i < cells->all.count; i++) {
        if (end_of(lane, &cells->all.items[i]) >> shift >= from_ns >> shift)
            cells->all.items[kept++] = cells->all.items[i];
    }
    cells->all.count = kept;
}

/* Whether a cell matches the search. Cells of states and counters have no names, so never match. */
static bool is_match(void *context, int64_t stored_value)
{
    struct viewing *viewing = context;
    const struct zoom_kind *kind = viewing->first->kind;

    return matcher_column(kind) == kind->value &&
           matcher_has_event(&viewing->matcher, kind,
                             zoom_tree_translate(viewing->first->tree, kind->value, stored_value));
}

static bool view_part(struct viewing *viewing, const struct part *part, int shift,
                      size_t most_cells)
{
    struct lanes_view *view = viewing->view;
    struct zoom_grid grid = grid_for(viewing, part, shift);

    viewing->first = &viewing->lanes[part->first];
    grid.keeps_overlaps = true;
    grid.passes = view->text ? is_match : NULL;
    grid.context = viewing;
    for (size_t i = part->first; i < part->end; i++) {
        if (is_wanted(view, i))
            zoom_grid_lane(&grid, viewing->lanes[i].key);
    }
    grid.is_closed = true;
    zoom_tree_fill(viewing->first->tree, &grid,
                   (struct zoom_reading){most_cells, view->wants_details});
    view->is_coarser |= grid.shift > shift;

    bool ok = !grid.failed;

    for (size_t i = part->first, found = 0; ok && i < part->end; i++) {
        struct zoom_lane *lane = is_wanted(view, i) ? &grid.lanes.items[found++] : NULL;

        if (lane && part->reach_ns > 0)
            drop_earlier(&lane->cells, &viewing->lanes[i], raw_time(viewing->first, view->from_ns),
                         grid.shift);
        if (lane && (ok = add_earlier(lane, &viewing->lanes[i], &grid)))
            view->take(view->context, i, &lane->cells, grid.shift);
    }
    zoom_grid_free(&grid);
    return ok;
}

bool lanes_view(const struct lanes *lanes, struct lanes_view *view, struct error *err)
{
    struct viewing viewing = {lanes->all.items, view,
                              .matcher = matcher_begin(lanes->report, view->text)};
    bool ok = list_parts(&viewing, lanes->all.count);
    for (size_t i = 0; view->counts_first && i < viewing.parts.count; i++)
        count_within_view(&viewing, &viewing.parts.items[i]);

    int asked = shift_below((uint64_t)MAX(view->bucket_ns, 1));
    int shift = choose_shift(&viewing, asked);
    size_t most_cells = share_of_cells(&viewing);

    view->is_coarser = shift > asked;
    for (size_t i = 0; ok && i < viewing.parts.count; i++)
        ok = view_part(&viewing, &viewing.parts.items[i], shift, most_cells);
    free(viewing.parts.items);
    ok = matcher_end(&viewing.matcher, err) && ok;
    return report_check(lanes->report, err) && (ok || error_no_memory(err));
}
