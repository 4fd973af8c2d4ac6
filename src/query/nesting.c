#include "query/nesting.h"

#include "base/map.h"
#include "os/sorter.h"

struct pushed_range {
    int64_t start_ns, duration_ns;
    uint32_t thread, domain, group;
};

static bool sort_pushed(struct sorter *sorter, struct report *report, const struct filter *filter,
                        const struct outermost_visitor *visitor, struct error *err)
{
    uint32_t pushed = report_name(report, "push"), mark = report_name(report, "mark");
    struct events rows;

    events_begin(&rows, report, filter, TABLE_RANGES,
                 COLUMN_BITS(RANGE_THREAD, RANGE_START, RANGE_DURATION, RANGE_DOMAIN, RANGE_NAME,
                             RANGE_STYLE));
    while (events_next(&rows)) {
        uint32_t group = visitor->group_of(visitor->context, &rows);

        if (!group)
            continue;

        struct pushed_range range = {events_value(&rows, RANGE_START),
                                     events_value(&rows, RANGE_DURATION),
                                     (uint32_t)events_value(&rows, RANGE_THREAD),
                                     (uint32_t)events_value(&rows, RANGE_DOMAIN), group};

        if (range.duration_ns == VALUE_NULL || events_value(&rows, RANGE_STYLE) == mark)
            continue;
        if (events_value(&rows, RANGE_STYLE) == pushed &&
            span_is_timed(range.start_ns, range.duration_ns))
            sorter_add(sorter, &range);
        else
            visitor->take(visitor->context, range.group, range.duration_ns);
    }
    return events_end(&rows, err);
}

bool ranges_visit_outermost(struct report *report, const struct filter *filter,
                            const struct outermost_visitor *visitor, struct error *err)
{
    struct sorter *sorter = sorter_create(sizeof(struct pushed_range), SORTER_MEMORY_BYTES);
    bool ok = sorter ? sort_pushed(sorter, report, filter, visitor, err) : error_no_memory(err);
    struct map ends = {0};

    for (const struct pushed_range *range; ok && (range = sorter_next(sorter));) {
        uint64_t lane = (uint64_t)range->thread << 32 | range->domain;
        /*
         * Unsigned and counted from INT64_MIN, so that the map's 0 for an absent key is earliest.
         */
        uint64_t start = (uint64_t)value_subtract(range->start_ns, INT64_MIN);
        uint64_t duration_ns = (uint64_t)range->duration_ns;

        /* Rounding lets a range outlast its parent a little. */
        if (start + duration_ns / 2 < map_get(&ends, lane, range->group))
            continue;
        visitor->take(visitor->context, range->group, range->duration_ns);
        ok = map_put(&ends, lane, range->group, start + duration_ns) || error_no_memory(err);
    }
    map_free(&ends);
    return sorter_finish(sorter, err) && ok;
}
