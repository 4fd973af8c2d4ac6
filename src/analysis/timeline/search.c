#include "analysis/timeline/search.h"

#include "base/hash.h"
#include "base/text.h"
#include "query/matcher.h"

enum { WINDOW_GROWTH = 8 };

struct searcher {
    struct report *report;
    struct search search;
    struct match *best;
    struct matcher matcher;
};

/* Positive if the first event comes after the other in the direction of the search. */
static int compare_places(const struct search *search, int64_t start_ns, int64_t place,
                          int64_t other_start_ns, int64_t other_place)
{
    int order = COMPARE(start_ns, other_start_ns);

    return (order ? order : COMPARE(place, other_place)) * (search->backwards ? -1 : 1);
}

static void consider(struct searcher *searcher, const struct zoom_kind *kind,
                     const struct events *row)
{
    const struct table_schema *schema = schema_of(kind->table);
    const struct search *search = &searcher->search;
    struct match *best = searcher->best, match = {kind, row->scan.source};
    uint64_t hash = kind->table;

    match.start_ns = events_value(row, schema->start);
    match.duration_ns = schema->duration == NO_COLUMN ? 0 : events_value(row, schema->duration);
    match.key[LANE_UNFINISHED] = match.duration_ns == VALUE_NULL;
    for (int i = 0; i < LANE_COLUMNS && kind->lane[i] != NO_COLUMN; i++) {
        match.key[i] = events_value(row, kind->lane[i]);
        /* Leave name ids out of the hash, as they differ each time that a report is opened. */
        if (schema->columns[kind->lane[i]].type != TYPE_STRING)
            hash = hash_pair(hash, (uint64_t)match.key[i]);
    }
    if (schema->columns[kind->value].type == TYPE_STRING)
        match.name =
            report_text(searcher->report,
                        function_name_demangled(searcher->report, events_id(row, kind->value)));
    if (kind->table == TABLE_SAMPLES &&
        events_value(row, SAMPLE_KIND) == report_name(searcher->report, KIND_WAIT))
        match.duration_ns = MAX(events_value(row, SAMPLE_WEIGHT_NS), 0);
    hash ^= match.name ? hash_bytes(match.name, strlen(match.name)) : 0;
    match.place = (int64_t)(hash_pair(hash, (uint64_t)match.duration_ns) >> 32);
    if (compare_places(search, match.start_ns, match.place, search->after_ns, search->after_place) >
            0 &&
        (!best->kind ||
         compare_places(search, match.start_ns, match.place, best->start_ns, best->place) < 0))
        *best = match;
}

static void search_table(struct searcher *searcher, const struct zoom_kind *kind,
                         const struct filter *window)
{
    int column = matcher_column(kind);

    if (!matcher_wants(&searcher->matcher, kind))
        return;

    struct events rows =
        events_of(searcher->report, window, kind->table, zoom_kind_columns(kind, false));

    while (events_next(&rows)) {
        if (matcher_has_event(&searcher->matcher, kind, events_value(&rows, column)))
            consider(searcher, kind, &rows);
    }
}

static int64_t saturated(int64_t time_ns, int64_t step_ns)
{
    int64_t sum;

    if (__builtin_add_overflow(time_ns, step_ns, &sum) || sum == VALUE_NULL)
        return step_ns > 0 ? INT64_MAX : VALUE_NULL + 1;
    return sum;
}

/* Searches ever wider windows, so that a near match is found at once in a report of any size. */
bool search_next(struct report *report, struct search search, struct match *match,
                 struct error *err)
{
    struct searcher searcher = {report, search, match, matcher_begin(report, search.text)};
    struct filter window = FILTER_ALL;
    int64_t edge_ns = saturated(search.after_ns, search.backwards), width_ns = NS_PER_MS;

    *match = (struct match){0};
    window.ranks = search.ranks;
    while (!report_has_failed(report) && !match->kind &&
           edge_ns != (search.backwards ? VALUE_NULL + 1 : INT64_MAX)) {
        int64_t far_ns = saturated(edge_ns, search.backwards ? -width_ns : width_ns);

        window.from_ns = MIN(edge_ns, far_ns);
        window.to_ns = MAX(edge_ns, far_ns);
        for (size_t i = 0; i < ZOOM_KIND_COUNT; i++)
            search_table(&searcher, &zoom_kinds[i], &window);
        edge_ns = far_ns;
        width_ns = width_ns < INT64_MAX / WINDOW_GROWTH ? width_ns * WINDOW_GROWTH : INT64_MAX;
    }
    return matcher_end(&searcher.matcher, err) && report_check(report, err);
}

bool search_weigh(struct report *report, const struct profile *profile, const char *text,
                  int64_t *amount, struct error *err)
{
    struct matcher matcher = matcher_begin(report, text);

    *amount = 0;
    for (uint32_t stack = 1; !matcher.failed && stack <= profile->stack_count; stack++) {
        if (matcher_has_stack(&matcher, stack))
            value_add_to(amount, profile->by_stack[stack].amount);
    }
    return matcher_end(&matcher, err);
}
