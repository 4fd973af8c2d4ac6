#include "query/nesting.h"

#include "base/map.h"
#include "query/report_sorter.h"

struct pushed_range {
    int64_t start_ns, duration_ns;
    uint32_t thread, domain, group;
};

static void sort_pushed(struct sorter *sorter, struct report *report, const struct filter *filter,
                        const struct outermost_visitor *visitor)
{
    uint32_t pushed = report_name(report, "push"), mark = report_name(report, "mark");
    struct events rows = events_of(report, filter, TABLE_RANGES,
                                   COLUMN_BITS(RANGE_THREAD, RANGE_START, RANGE_DURATION,
                                               RANGE_DOMAIN, RANGE_NAME, RANGE_STYLE));

    while (events_next(&rows)) {
        uint32_t group = visitor->group_of(visitor->context, &rows);

        if (!group)
            continue;

        struct pushed_range range = {
            events_value(&rows, RANGE_START), events_value(&rows, RANGE_DURATION),
            events_id(&rows, RANGE_THREAD), events_id(&rows, RANGE_DOMAIN), group};

        if (range.duration_ns == VALUE_NULL || events_value(&rows, RANGE_STYLE) == mark)
            continue;
        if (events_value(&rows, RANGE_STYLE) == pushed &&
            span_is_timed(range.start_ns, range.duration_ns))
            sorter_add(sorter, &range);
        else
            visitor->take(visitor->context, range.group, range.duration_ns);
    }
}

void ranges_visit_outermost(struct report *report, const struct filter *filter,
                            const struct outermost_visitor *visitor)
{
    struct sorter *sorter = report_sorter_create(report, sizeof(struct pushed_range));
    struct map ends = {0};

    sort_pushed(sorter, report, filter, visitor);
    for (const struct pushed_range *range; (range = report_sorter_next(report, &sorter));) {
        uint64_t lane = (uint64_t)range->thread << 32 | range->domain;
        /* Shift times to start at 0, so that the map's default of 0 is earlier than any range. */
        uint64_t start = (uint64_t)value_subtract(range->start_ns, INT64_MIN);
        uint64_t duration_ns = (uint64_t)range->duration_ns;

        /* Tests the range's midpoint, as rounding can make a range outlast its parent a little. */
        if (start + duration_ns / 2 < map_get(&ends, lane, range->group))
            continue;
        visitor->take(visitor->context, range->group, range->duration_ns);
        report_allocated(report, map_put(&ends, lane, range->group, start + duration_ns));
    }
    map_free(&ends);
}
