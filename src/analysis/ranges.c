/* Time by range name. */
#include "analysis/summary.h"
#include "base/array.h"
#include "base/map.h"
#include "report/iteration.h"

struct range_total {
    const char *domain, *name;
    int64_t count, unfinished;
    int64_t total_ns, min_ns, max_ns;
};

struct range_totals {
    ARRAY(struct range_total) totals;
    struct map by_name;
};

/* In brief, "iteration 1" and its thousands of siblings are the one row "iteration N". */
static uint32_t shown_name(const struct summary_request *request, uint32_t name)
{
    const char *text = report_text(request->report, name);
    size_t size = text ? strlen(text) : 0;
    struct buffer stem = {0};

    if (!request->brief || !text || iteration_mark_of(text, size, NULL).number < 0)
        return name;
    while (text[size - 1] >= '0' && text[size - 1] <= '9')
        size--;
    buffer_printf(&stem, "%.*sN", (int)size, text);
    name = report_name(request->report, buffer_text(&stem));
    buffer_free(&stem);
    return name;
}

static struct range_total *total_of(struct range_totals *all, const struct summary_request *request,
                                    uint32_t domain, uint32_t name)
{
    size_t number = map_get(&all->by_name, domain, name);

    if (!number) {
        name = shown_name(request, name);
        number = map_get(&all->by_name, domain, name);
    }
    if (!number) {
        struct range_total added = {report_text(request->report, domain),
                                    report_text(request->report, name), .min_ns = INT64_MAX};

        number = all->totals.count + 1;
        if (!ARRAY_PUSH(&all->totals, added) || !map_put(&all->by_name, domain, name, number))
            return NULL;
    }
    return &all->totals.items[number - 1];
}

static bool add_up(struct range_totals *all, const struct summary_request *request,
                   struct error *err)
{
    struct events ranges;
    bool ok = true;

    events_begin(&ranges, request->report, &request->filter, TABLE_RANGES,
                 COLUMN_BIT(RANGE_DURATION) | COLUMN_BIT(RANGE_DOMAIN) | COLUMN_BIT(RANGE_NAME));
    while (ok && events_next(&ranges)) {
        int64_t duration_ns = events_value(&ranges, RANGE_DURATION);
        struct range_total *total =
            total_of(all, request, (uint32_t)events_value(&ranges, RANGE_DOMAIN),
                     (uint32_t)events_value(&ranges, RANGE_NAME));

        ok = total != NULL;
        if (!ok)
            break;
        total->count++;
        if (duration_ns == VALUE_NULL) {
            total->unfinished++;
            continue;
        }
        total->total_ns = value_add(total->total_ns, duration_ns);
        total->min_ns = MIN(total->min_ns, duration_ns);
        total->max_ns = MAX(total->max_ns, duration_ns);
    }
    return events_end(&ranges, err) && (ok || error_no_memory(err));
}

/* What never ended comes first: in a hung job, that is the answer. */
static int compare_totals(const void *left, const void *right)
{
    const struct range_total *a = left, *b = right;
    int order = COMPARE(b->unfinished > 0, a->unfinished > 0);

    order = order ? order : COMPARE(b->total_ns, a->total_ns);
    order = order ? order : summary_compare_text(a->name, b->name);
    return order ? order : summary_compare_text(a->domain, b->domain);
}

bool summarize_ranges(const struct summary_request *request, struct error *err)
{
    static const struct column columns[] = {
        {"total_ns", STYLE_DURATION}, {"count", STYLE_COUNT},     {"mean_ns", STYLE_DURATION},
        {"min_ns", STYLE_DURATION},   {"max_ns", STYLE_DURATION}, {"unfinished", STYLE_COUNT},
        {"domain", STYLE_NAME},       {"name", STYLE_NAME},
    };
    struct range_totals all = {0};
    bool ok = add_up(&all, request, err);

    if (ok) {
        ARRAY_SORT(&all.totals, compare_totals);
        request->sink->begin(request->sink, columns, COUNT_OF(columns));
    }
    for (size_t i = 0; ok && i < all.totals.count; i++) {
        const struct range_total *total = &all.totals.items[i];
        int64_t finished = total->count - total->unfinished;
        struct cell cells[] = {
            cell_if(finished > 0, cell_integer(total->total_ns)),
            cell_integer(total->count),
            cell_integer(finished > 0 ? total->total_ns / finished : VALUE_NULL),
            cell_if(finished > 0, cell_integer(total->min_ns)),
            cell_if(finished > 0, cell_integer(total->max_ns)),
            cell_integer(total->unfinished),
            cell_text(total->domain),
            cell_text(total->name),
        };

        request->sink->row(request->sink, cells);
    }
    free(all.totals.items);
    map_free(&all.by_name);
    return ok;
}
