#include "analysis/contents.h"

#include <inttypes.h>

#include "analysis/common/iterations.h"
#include "base/group_by.h"
#include "base/hash.h"
#include "base/text.h"

/* The values that msprof's query prints for a missing text and a missing rank. */
#define ABSENT "N/A"
#define NO_RANK (-1)

enum { TOP_ITERATIONS = 5 };

/* Marks a dummy iteration, added so that a device or source without any still gets a row. */
#define PLACEHOLDER VALUE_NULL

struct entries {
    GROUPS(struct iteration) all;
};

void contents_begin(struct row_sink *sink)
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

static struct cell cell_or_absent(struct cell cell)
{
    return cell.type == CELL_NULL ? cell_text(ABSENT) : cell;
}

static int compare_groups(const struct iteration *a, const struct iteration *b)
{
    int order = COMPARE(a->source, b->source);

    order = order ? order : COMPARE(a->rank, b->rank);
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

/* Lists the longest iterations' numbers. A number that several processes share counts once. */
static void list_longest(const struct iteration *group, size_t count, bool with_ties,
                         struct buffer *out)
{
    int64_t listed[TOP_ITERATIONS];
    size_t listed_count = 0, i = 0;

    for (; i < count && listed_count < TOP_ITERATIONS; i++) {
        bool skip = group[i].duration_ns == VALUE_NULL;

        for (size_t k = 0; k < listed_count; k++)
            skip |= listed[k] == group[i].number;
        if (!skip) {
            buffer_printf(out, "%s%" PRId64, listed_count ? "," : "", group[i].number);
            listed[listed_count++] = group[i].number;
        }
    }
    for (; with_ties && i < count && group[i].duration_ns == group[i - 1].duration_ns; i++)
        buffer_printf(out, ",%" PRId64, group[i].number);
}

/* The entries of one output row. msprof sorts its own folders by `job`, then by `time`. */
struct row_entries {
    const struct iteration *first;
    size_t count;
    const char *job, *time;
};

static int compare_rows(const void *left, const void *right)
{
    const struct row_entries *a = left, *b = right;
    int order = strcmp(a->job, b->job);

    return order ? order : strcmp(a->time, b->time);
}

static const char *stated_text(const struct report *report, const struct report_source *facts,
                               uint32_t name)
{
    return !facts->stated_device ? "" : name ? report_text(report, name) : ABSENT;
}

/* Returns the Device ID cell, empty for the host. A non-NULL `stated` overrides `device`. */
static struct cell device_cell(const char *stated, int64_t device)
{
    if (!stated)
        return device == VALUE_NULL ? cell_text("") : cell_integer(device);
    return text_to_integer(stated, &device)
               ? cell_integer(device)
               : cell_text(strcmp(stated, STATED_HOST) == 0 ? "" : ABSENT);
}

static void add_row(struct row_sink *sink, struct report *report, const char *place,
                    const struct row_entries *row)
{
    const struct iteration *group = row->first;
    const struct report_source *facts = report_source(report, group->source);
    bool is_stated = facts->stated_device != 0;
    struct short_text time = text_utc(facts->collected_at_ns);
    int64_t rank = facts->rank == VALUE_NULL ? group->rank : facts->rank, highest = VALUE_NULL;
    struct buffer longest = {0};

    list_longest(group, row->count, is_stated, &longest);
    for (size_t i = 0; i < row->count; i++)
        highest = MAX(highest, group[i].number);

    struct cell cells[] = {
        cell_or_absent(
            cell_text(report_text(report, facts->job || is_stated ? facts->job : facts->command))),
        device_cell(report_text(report, facts->stated_device), group->device),
        cell_text(is_stated ? report_text(report, facts->origin) : place),
        cell_text(is_stated                              ? row->time
                  : facts->collected_at_ns == VALUE_NULL ? ABSENT
                                                         : time.text),
        cell_or_absent(cell_integer(group->model)),
        cell_or_absent(cell_integer(is_stated                      ? highest
                                    : group->number == PLACEHOLDER ? VALUE_NULL
                                                                   : (int64_t)row->count)),
        cell_text(longest.size > 0 ? buffer_text(&longest) : ABSENT),
        cell_integer(rank == VALUE_NULL ? NO_RANK : rank),
    };

    sink->row(sink, cells);
    report_free_text(report, &longest);
}

static struct iteration placeholder(size_t source, uint32_t process, int64_t device, int64_t rank)
{
    return (struct iteration){source,      process,    device,     VALUE_NULL,
                              PLACEHOLDER, VALUE_NULL, VALUE_NULL, rank};
}

/* Adds a placeholder for each pair of a process and a device that ran its kernels. */
static void find_devices(struct entries *devices, struct report *report)
{
    struct events kernels =
        events_of(report, &FILTER_ALL, TABLE_KERNELS, COLUMN_BITS(KERNEL_PROCESS, KERNEL_DEVICE));

    while (events_next(&kernels)) {
        uint32_t process = events_id(&kernels, KERNEL_PROCESS);
        int64_t device = events_value(&kernels, KERNEL_DEVICE);

        if (device == VALUE_NULL)
            continue;

        const struct iteration *entry =
            GROUP_OF(&devices->all, process, (uint64_t)device,
                     placeholder(kernels.scan.source, process, device,
                                 report_process(report, process)->rank));

        report_allocated(report, entry);
    }
}

/*
 * If one process marks all iterations and another process drives the only device, treats the device
 * as used by the marking process.
 */
static void join_lone_device(struct entries *devices, const struct iterations *iterations)
{
    uint32_t marker = iterations->all.count > 0 ? iterations->all.items[0].process : 0;

    for (size_t i = 0; i < iterations->all.count; i++)
        marker = iterations->all.items[i].process == marker ? marker : 0;
    if (marker && devices->all.count == 1 &&
        devices->all.items[0].source == iterations->all.items[0].source)
        devices->all.items[0].process = marker;
}

static int compare_processes(const void *left, const void *right)
{
    return COMPARE(((const struct iteration *)left)->process,
                   ((const struct iteration *)right)->process);
}

/* An iteration that was marked on the host counts for each device that its process used. */
static bool place_iteration(struct entries *entries, const struct entries *devices,
                            struct iteration iteration)
{
    size_t earlier_count = entries->all.count;
    const struct iteration *all = devices->all.items;
    size_t count = iteration.device == VALUE_NULL ? devices->all.count : 0;

    for (size_t i = array_lower_bound(all, count, sizeof *all, &iteration, compare_processes);
         i < count && all[i].process == iteration.process; i++) {
        iteration.device = all[i].device;
        if (!ARRAY_PUSH(&entries->all, iteration))
            return false;
    }
    return entries->all.count > earlier_count || ARRAY_PUSH(&entries->all, iteration);
}

/* Adds a placeholder for each device without an entry, and then for each source without one. */
static bool fill_gaps(struct entries *entries, const struct entries *devices, size_t source_count)
{
    enum { ANY_DEVICE = 1 };
    struct map seen = {0};
    size_t placed_count = entries->all.count;
    bool ok = true;

    for (size_t i = 0; ok && i < placed_count + devices->all.count; i++) {
        struct iteration entry =
            i < placed_count ? entries->all.items[i] : devices->all.items[i - placed_count];

        uint64_t place = hash_pair((uint64_t)entry.device, (uint64_t)entry.rank);

        ok = (i < placed_count || map_get(&seen, entry.source << 1, place) ||
              ARRAY_PUSH(&entries->all, entry)) &&
             map_put(&seen, entry.source << 1, place, 1) &&
             map_put(&seen, entry.source << 1 | ANY_DEVICE, 0, 1);
    }
    for (size_t source = 0; ok && source < source_count; source++)
        ok = map_get(&seen, source << 1 | ANY_DEVICE, 0) ||
             ARRAY_PUSH(&entries->all, placeholder(source, 0, VALUE_NULL, VALUE_NULL));
    map_free(&seen);
    return ok;
}

bool contents_add(struct row_sink *sink, struct report *report, const char *place,
                  struct error *err)
{
    struct iterations iterations;
    struct entries devices = {0}, entries = {0};
    ARRAY(struct row_entries) rows = {0};

    iterations_load(&iterations, report, &FILTER_ALL);
    find_devices(&devices, report);
    join_lone_device(&devices, &iterations);
    ARRAY_SORT(&devices.all, compare_processes);
    for (size_t i = 0; i < iterations.all.count && !report_has_failed(report); i++) {
        report_allocated(report, place_iteration(&entries, &devices, iterations.all.items[i]));
        report_affords(report, entries.all.count, "many iterations on many devices");
    }
    report_allocated(report, fill_gaps(&entries, &devices, report_source_count(report)));
    ARRAY_SORT(&entries.all, compare_iterations);
    for (size_t first = 0, end = 0; first < entries.all.count; first = end) {
        while (end < entries.all.count &&
               compare_groups(&entries.all.items[first], &entries.all.items[end]) == 0)
            end++;

        const struct report_source *facts = report_source(report, entries.all.items[first].source);
        struct row_entries row = {entries.all.items + first, end - first,
                                  stated_text(report, facts, facts->job),
                                  stated_text(report, facts, facts->stated_time)};

        report_allocated(report, ARRAY_PUSH(&rows, row));
    }
    ARRAY_SORT(&rows, compare_rows);
    for (size_t i = 0; i < rows.count && !report_has_failed(report); i++)
        add_row(sink, report, place, &rows.items[i]);
    free(rows.items);
    free(iterations.all.items);
    GROUPS_FREE(&devices.all);
    free(entries.all.items);
    return report_check(report, err);
}
