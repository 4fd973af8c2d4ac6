/* Time by name, for ranges, calls, kernels and transfers. */
#include <assert.h>

#include "analysis/common/summary.h"
#include "query/nesting.h"

/* The columns of all summaries in this file. Each summary shows a subset. */
enum fact {
    SHARE,
    TOTAL,
    COUNT,
    MEAN,
    SHORTEST,
    LONGEST,
    UNFINISHED,
    POLLS,
    BYTES,
    RATE,
    GROUP,
    NAME,
    FACT_COUNT
};

/* The table to read, and the columns to group it by. `bytes` is its size column, or NO_COLUMN. */
struct grouping {
    enum table table;
    int group, name, bytes;
    uint32_t absent; /* a COLUMN_BIT for each fact that the summary lacks */
};

#define SIZE_FACTS (COLUMN_BIT(BYTES) | COLUMN_BIT(RATE))

static const struct grouping groupings[] = {
    [TABLE_RANGES] = {TABLE_RANGES, RANGE_DOMAIN, RANGE_NAME, NO_COLUMN,
                      COLUMN_BIT(SHARE) | SIZE_FACTS},
    [TABLE_CALLS] = {TABLE_CALLS, CALL_API, CALL_NAME, NO_COLUMN, SIZE_FACTS},
    [TABLE_KERNELS] = {TABLE_KERNELS, KERNEL_TYPE, KERNEL_NAME, NO_COLUMN, SIZE_FACTS},
    [TABLE_TRANSFERS] = {TABLE_TRANSFERS, TRANSFER_KIND, TRANSFER_KIND, TRANSFER_BYTES,
                         COLUMN_BIT(SHORTEST) | COLUMN_BIT(LONGEST) | COLUMN_BIT(GROUP)},
};

struct span_total {
    const char *group, *name;
    int64_t count, unfinished;
    int64_t untimed;
    int64_t total_ns, min_ns, max_ns;
    int64_t bytes, sized_ns; /* sums over the spans whose size is known */
    bool has_bytes;
    int64_t polls;
    struct depths depths;
    int64_t once_ns; /* the total without ranges nested in another of the same name */
};

enum { RECENT_COUNT = 2048 };

struct span_totals {
    const struct summary_request *request;
    GROUPS(struct span_total) totals; /* by group and name */
    /* A cache indexed by the name's low bits, as a hash look-up for each row would be too slow. */
    struct recent_total {
        uint64_t key; /* the group and the name */
        size_t number;
    } recent[RECENT_COUNT];
    int64_t total_ns;
};

/* Finds or adds a total. Returns its number, from 1, or 0 when memory runs out. */
static size_t number_of(struct span_totals *all, enum table table, uint32_t group, uint32_t name)
{
    const struct span_total *total = GROUP_FIND(&all->totals, group, name);

    if (total)
        return GROUP_NUMBER(&all->totals, total);

    uint32_t shown = table == TABLE_RANGES ? summary_range_name(all->request, name)
                                           : function_name_demangled(all->request->report, name);

    total = GROUP_OF(&all->totals, group, shown,
                     (struct span_total){report_text(all->request->report, group),
                                         report_text(all->request->report, shown),
                                         .min_ns = INT64_MAX});
    /* Key the total by the raw name too, except for ranges: a name like "step 7" never recurs. */
    return total && (table == TABLE_RANGES || GROUP_ALIAS(&all->totals, group, name, total))
               ? GROUP_NUMBER(&all->totals, total)
               : 0;
}

static void add_span(struct span_total *total, int64_t duration_ns, int64_t bytes)
{
    total->count++;
    if (bytes != VALUE_NULL) {
        total->has_bytes = true;
        value_add_to(&total->bytes, bytes);
        value_add_to(&total->sized_ns, MAX(duration_ns, 0));
    }
    if (duration_ns == VALUE_NULL) {
        total->unfinished++;
        return;
    }
    value_add_to(&total->total_ns, duration_ns);
    total->min_ns = MIN(total->min_ns, duration_ns);
    total->max_ns = MAX(total->max_ns, duration_ns);
}

/* Unfinished spans come first, as they show where a hung job is stuck. */
static int compare_totals(const void *left, const void *right)
{
    const struct span_total *a = left, *b = right;
    int order = COMPARE(b->unfinished > 0, a->unfinished > 0);

    order = order ? order : COMPARE(b->once_ns, a->once_ns);
    order = order ? order : summary_compare_text(a->name, b->name);
    return order ? order : summary_compare_text(a->group, b->group);
}

/* Always inlined, so that kernels get a faster loop without the code for sizes and depths. */
static ALWAYS_INLINE bool add_spans(struct span_totals *all, struct grouping grouping,
                                    const struct events *spans, size_t count, const int64_t *sizes,
                                    const int64_t *depths, const int64_t *polls)
{
    const int64_t *groups = events_values(spans, grouping.group);
    const int64_t *names = events_values(spans, grouping.name);
    const int64_t *durations = events_values(spans, schema_of(grouping.table)->duration);

    for (size_t i = 0; i < count; i++) {
        uint32_t group = (uint32_t)groups[i], name = (uint32_t)names[i];
        uint64_t key = (uint64_t)group << 32 | name;
        struct recent_total *recent = &all->recent[name % RECENT_COUNT];

        if (recent->key != key || !recent->number) {
            *recent = (struct recent_total){key, number_of(all, grouping.table, group, name)};
            if (!recent->number)
                return false;
        }
        assert(all->totals.items);

        struct span_total *total = &all->totals.items[recent->number - 1];

        add_span(total, durations[i], sizes ? sizes[i] : VALUE_NULL);
        if (depths)
            depths_add(&total->depths, depths[i]);
        if (polls && polls[i] > 0)
            value_add_to(&total->polls, polls[i]);
    }
    return true;
}

static bool add_run(struct span_totals *all, struct grouping grouping, const struct events *spans,
                    size_t count)
{
    const int64_t *sizes =
        grouping.bytes == NO_COLUMN ? NULL : events_values(spans, grouping.bytes);
    const int64_t *depths =
        grouping.table == TABLE_RANGES ? events_values(spans, RANGE_DEPTH) : NULL;
    const int64_t *polls = grouping.table == TABLE_CALLS ? events_values(spans, CALL_POLLS) : NULL;

    return sizes || depths || polls ? add_spans(all, grouping, spans, count, sizes, depths, polls)
                                    : add_spans(all, grouping, spans, count, NULL, NULL, NULL);
}

static uint32_t nesting_total(void *context, const struct events *range)
{
    uint32_t domain = events_id(range, RANGE_DOMAIN);
    uint32_t name = events_id(range, RANGE_NAME);
    const struct span_totals *all = context;
    const struct span_total *total = GROUP_FIND(&all->totals, domain, name);

    if (!total)
        total = GROUP_FIND(&all->totals, domain, summary_range_name(all->request, name));
    return total && total->depths.are_several ? (uint32_t)GROUP_NUMBER(&all->totals, total) : 0;
}

static void add_outermost(void *context, uint32_t number, int64_t duration_ns)
{
    struct span_total *total = &((struct span_totals *)context)->totals.items[number - 1];

    value_add_to(&total->once_ns, duration_ns);
}

static void count_once(struct span_totals *all)
{
    struct outermost_visitor visitor = {nesting_total, add_outermost, all};
    uint64_t rows = 0;

    for (size_t i = 0; i < all->totals.count; i++) {
        struct span_total *total = &all->totals.items[i];

        total->once_ns = total->depths.are_several ? 0 : total->total_ns;
        rows += total->depths.are_several ? (uint64_t)total->count : 0;
    }
    if (summary_is_too_slow(all->request, "ranges", rows))
        all->totals.count = rows = 0;
    if (rows > 0)
        ranges_visit_outermost(all->request->report, &all->request->filter, &visitor);
}

/*
 * Moves spans that were never timed from `unfinished` to `untimed`. Telling them apart needs the
 * start column. The main scan skips it, as few reports have such spans.
 */
static void find_untimed(struct span_totals *all, struct grouping grouping)
{
    const struct table_schema *schema = schema_of(grouping.table);
    bool lacks_durations = false;

    for (size_t i = 0; i < all->totals.count; i++)
        lacks_durations |= all->totals.items[i].unfinished > 0;
    if (!lacks_durations)
        return;

    struct events spans =
        events_of(all->request->report, &all->request->filter, grouping.table,
                  COLUMN_BITS(schema->start, schema->duration, grouping.group, grouping.name));

    while (events_next(&spans)) {
        if (events_value(&spans, schema->duration) != VALUE_NULL ||
            !span_was_never_timed(report_source(all->request->report, spans.scan.source),
                                  events_value(&spans, schema->start)))
            continue;

        size_t number = number_of(all, grouping.table, events_id(&spans, grouping.group),
                                  events_id(&spans, grouping.name));

        if (report_allocated(all->request->report, number)) {
            all->totals.items[number - 1].unfinished--;
            all->totals.items[number - 1].untimed++;
        }
    }
}

static void add_up(struct span_totals *all, struct grouping grouping)
{
    int duration = schema_of(grouping.table)->duration;
    struct events spans =
        events_of(all->request->report, &all->request->filter, grouping.table,
                  COLUMN_BITS(duration, grouping.group, grouping.name) |
                      (grouping.bytes == NO_COLUMN ? 0 : COLUMN_BIT(grouping.bytes)) |
                      (grouping.table == TABLE_CALLS ? COLUMN_BIT(CALL_POLLS) : 0) |
                      (grouping.table == TABLE_RANGES ? COLUMN_BIT(RANGE_DEPTH) : 0));

    for (size_t count; (count = events_next_run(&spans));)
        report_allocated(all->request->report, add_run(all, grouping, &spans, count));
    find_untimed(all, grouping);
    count_once(all);
    for (size_t i = 0; i < all->totals.count; i++)
        value_add_to(&all->total_ns, all->totals.items[i].total_ns);
    ARRAY_SORT(&all->totals, compare_totals);
}

static void write_row(const struct summary_request *request, const struct span_total *total,
                      int64_t whole_ns)
{
    int64_t finished = total->count - total->unfinished - total->untimed;
    struct cell facts[FACT_COUNT] = {
        [SHARE] = cell_if(finished > 0, cell_percent(total->total_ns, whole_ns)),
        [TOTAL] = cell_if(finished > 0, cell_integer(total->once_ns)),
        [COUNT] = cell_integer(total->count),
        [MEAN] = cell_integer(finished > 0 ? total->total_ns / finished : VALUE_NULL),
        [SHORTEST] = cell_if(finished > 0, cell_integer(total->min_ns)),
        [LONGEST] = cell_if(finished > 0, cell_integer(total->max_ns)),
        [UNFINISHED] = cell_integer(total->unfinished),
        [POLLS] = cell_positive(total->polls),
        [BYTES] = cell_if(total->has_bytes, cell_integer(total->bytes)),
        [RATE] = cell_rate(total->bytes, total->sized_ns),
        [GROUP] = cell_text(total->group),
        [NAME] = cell_text(total->name),
    };

    summary_row(request, facts);
}

/* The optional columns that no row fills. */
static uint32_t unfilled_facts(const struct span_totals *all)
{
    uint32_t useful = 0;

    for (size_t i = 0; i < all->totals.count; i++) {
        useful |= all->totals.items[i].group ? COLUMN_BIT(GROUP) : 0;
        useful |= all->totals.items[i].unfinished > 0 ? COLUMN_BIT(UNFINISHED) : 0;
        useful |= all->totals.items[i].polls > 0 ? COLUMN_BIT(POLLS) : 0;
    }
    return (COLUMN_BIT(GROUP) | COLUMN_BIT(UNFINISHED) | COLUMN_BIT(POLLS)) & ~useful;
}

static void summarize_spans(const struct summary_request *request)
{
    const struct grouping grouping = groupings[request->variant];
    const struct column columns[FACT_COUNT] = {
        [SHARE] = {"share_percent", STYLE_PERCENT},
        [TOTAL] = {"total_ns", STYLE_DURATION},
        [COUNT] = {"count", STYLE_COUNT},
        [MEAN] = {"mean_ns", STYLE_DURATION},
        [SHORTEST] = {"min_ns", STYLE_DURATION},
        [LONGEST] = {"max_ns", STYLE_DURATION},
        [UNFINISHED] = {"unfinished", STYLE_COUNT},
        [POLLS] = {"polls", STYLE_COUNT},
        [BYTES] = {"size_bytes", STYLE_BYTES},
        [RATE] = {"per_second_bytes", STYLE_BYTES},
        [GROUP] = {schema_of(grouping.table)->columns[grouping.group].name, STYLE_NAME},
        [NAME] = {schema_of(grouping.table)->columns[grouping.name].name,
                  grouping.table == TABLE_KERNELS ? STYLE_FUNCTION : STYLE_NAME},
    };
    struct span_totals all = {request};
    uint32_t optional =
        request->brief && grouping.table != TABLE_RANGES ? ALL_COLUMNS : COLUMN_BIT(POLLS);

    add_up(&all, grouping);
    summary_begin_without(request, columns, FACT_COUNT,
                          grouping.absent | (optional & unfilled_facts(&all)));
    for (size_t i = 0; i < all.totals.count; i++)
        write_row(request, &all.totals.items[i], all.total_ns);
    GROUPS_FREE(&all.totals);
}

const struct summary kernels_summary = {
    .name = "kernels",
    .help = "device time by kernel",
    .title = "Kernels",
    .write = summarize_spans,
    .variant = TABLE_KERNELS,
    .needs = {&need_kernels},
    .is_default = true,
};

const struct summary transfers_summary = {
    .name = "transfers",
    .help = "copies and sets by direction",
    .title = "Transfers",
    .write = summarize_spans,
    .variant = TABLE_TRANSFERS,
    .needs = {&need_transfers},
    .is_default = true,
};

const struct summary calls_summary = {
    .name = "calls",
    .help = "calls of CUDA, MPI and other libraries",
    .title = "Calls",
    .write = summarize_spans,
    .variant = TABLE_CALLS,
    .needs = {&need_calls},
    .is_default = true,
};

const struct summary ranges_summary = {
    .name = "ranges",
    .help = "NVTX and other ranges by name",
    .title = "Ranges",
    .write = summarize_spans,
    .variant = TABLE_RANGES,
    .needs = {&need_ranges},
    .is_default = true,
};
