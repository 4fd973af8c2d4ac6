#include "analysis/inventory.h"

#include <inttypes.h>

#include "analysis/iterations.h"
#include "base/text.h"

/* These two are how msprof's query, whose columns these are, writes what is absent. */
#define ABSENT "N/A"
#define NO_RANK (-1)

enum { TOP_ITERATIONS = 5 };

void inventory_begin(struct sink *sink)
{
    static const struct column columns[] = {
        {"Job Info", STYLE_NAME},
        {"Device ID", STYLE_PLAIN},
        {"Dir Name", STYLE_PLAIN},
        {"Collection Time", STYLE_PLAIN},
        {"Model ID", STYLE_PLAIN},
        {"Iteration Number", STYLE_PLAIN},
        {"Top Time Iteration", STYLE_PLAIN},
        {"Rank ID", STYLE_PLAIN},
    };

    sink->begin(sink, columns, COUNT_OF(columns));
}

static int compare_groups(const struct iteration *a, const struct iteration *b)
{
    int order = COMPARE(a->source, b->source);

    order = order ? order : COMPARE(a->device, b->device);
    return order ? order : COMPARE(a->model, b->model);
}

static int compare_iterations(const void *left, const void *right)
{
    const struct iteration *a = left, *b = right;
    int order = compare_groups(a, b);

    order = order ? order : COMPARE(b->duration_ns, a->duration_ns);
    return order ? order : COMPARE(a->number, b->number);
}

/* Several processes may each have an iteration of one number; it is listed once. */
static void list_longest(const struct iteration *group, size_t count, struct buffer *out)
{
    int64_t listed[TOP_ITERATIONS];
    size_t listed_count = 0;

    for (size_t i = 0; i < count && listed_count < TOP_ITERATIONS; i++) {
        bool skip = group[i].duration_ns == VALUE_NULL;

        for (size_t k = 0; k < listed_count; k++)
            skip |= listed[k] == group[i].number;
        if (!skip) {
            buffer_printf(out, "%s%" PRId64, listed_count ? "," : "", group[i].number);
            listed[listed_count++] = group[i].number;
        }
    }
}

static void add_row(struct sink *sink, const struct report *report, size_t source,
                    const char *place, const struct iteration *group, size_t count)
{
    const struct report_source *facts = report_source(report, source);
    const char *job = report_text(report, facts->job ? facts->job : facts->command);
    struct short_text time = text_utc(facts->collected_at_ns);
    struct buffer longest = {0};

    list_longest(group, count, &longest);

    struct cell cells[] = {
        cell_text(job ? job : ABSENT),
        count > 0 && group->device != VALUE_NULL ? cell_integer(group->device) : cell_text(""),
        cell_text(place),
        cell_text(facts->collected_at_ns == VALUE_NULL ? ABSENT : time.text),
        count > 0 && group->model != VALUE_NULL ? cell_integer(group->model) : cell_text(ABSENT),
        count > 0 ? cell_integer((int64_t)count) : cell_text(ABSENT),
        cell_text(longest.size > 0 ? buffer_text(&longest) : ABSENT),
        cell_integer(facts->rank == VALUE_NULL ? NO_RANK : facts->rank),
    };

    sink->row(sink, cells);
    buffer_free(&longest);
}

bool inventory_add(struct sink *sink, struct report *report, const char *place, struct error *err)
{
    struct iterations iterations;
    bool ok = iterations_load(&iterations, report, &FILTER_ALL, err);
    const struct iteration *all = iterations.all.items;
    size_t next = 0, count = iterations.all.count;

    ARRAY_SORT(&iterations.all, compare_iterations);
    for (size_t source = 0; ok && source < report_source_count(report); source++) {
        if (next == count || all[next].source != source)
            add_row(sink, report, source, place, NULL, 0);
        while (next < count && all[next].source == source) {
            size_t first = next;

            while (next < count && compare_groups(&all[first], &all[next]) == 0)
                next++;
            add_row(sink, report, source, place, all + first, next - first);
        }
    }
    free(iterations.all.items);
    return ok;
}
