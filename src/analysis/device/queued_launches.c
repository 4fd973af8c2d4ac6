#include "analysis/device/queued_launches.h"

#include "analysis/common/report_facts.h"
#include "base/text.h"

/* How many `Enqueue` ranges to try for each `Dequeue`, as some `Dequeue` ranges may be lost. */
enum { MOST_SKIPPED = 16 };

struct queue_ends {
    ARRAY(struct queue_range) asked, made;
};

static void read_ends(struct queue_ends *ends, struct report *report)
{
    /* Ascend's databases use the first of these domains, and its JSON timelines the other two. */
    const uint32_t domains[] = {report_name(report, "queue"), report_name(report, "enqueue"),
                                report_name(report, "dequeue")};
    struct events rows = events_of(report, &FILTER_ALL, TABLE_RANGES,
                                   COLUMN_BITS(RANGE_THREAD, RANGE_START, RANGE_DURATION,
                                               RANGE_DEPTH, RANGE_DOMAIN, RANGE_NAME));

    while (events_next(&rows)) {
        int64_t domain = events_value(&rows, RANGE_DOMAIN),
                start_ns = events_value(&rows, RANGE_START),
                duration_ns = events_value(&rows, RANGE_DURATION);

        if ((domain != domains[0] && domain != domains[1] && domain != domains[2]) ||
            !span_is_timed(start_ns, duration_ns))
            continue;

        uint32_t thread = events_id(&rows, RANGE_THREAD);
        struct queue_range range = {start_ns, start_ns + duration_ns, thread,
                                    report_thread(report, thread)->process,
                                    events_id(&rows, RANGE_NAME)};
        const char *name = report_text(report, range.name);

        if (name && text_starts_with(name, "Enqueue"))
            report_allocated(report, ARRAY_PUSH(&ends->asked, range));
        else if (name && text_starts_with(name, "Dequeue"))
            report_allocated(report, ARRAY_PUSH(&ends->made, range));
    }
}

static int compare_in_process(const void *left, const void *right)
{
    const struct queue_range *a = left, *b = right;
    int order = COMPARE(a->process, b->process);

    order = order ? order : COMPARE(a->start_ns, b->start_ns);
    return order ? order : COMPARE(a->thread, b->thread);
}

static bool names_agree(const struct report *report, const struct queue_range *asked,
                        const struct queue_range *made)
{
    const char *wanted = strchr(report_text(report, asked->name), '@'),
               *got = strchr(report_text(report, made->name), '@');

    return !wanted || !got || strcmp(wanted, got) == 0;
}

/* Pairs `made` with its `Enqueue`. A launch queued before the capture has none, and is skipped. */
static bool pair(struct queued_launches *queued_launches, const struct report *report,
                 const struct queue_ends *ends, const struct queue_range *made, size_t *head)
{
    for (size_t i = *head; i < MIN(ends->asked.count, *head + MOST_SKIPPED); i++) {
        const struct queue_range *asked = &ends->asked.items[i];

        if (asked->process != made->process || asked->start_ns > made->start_ns)
            break;
        if (names_agree(report, asked, made)) {
            *head = i + 1;
            return ARRAY_PUSH(&queued_launches->all, (struct queued_launch){*asked, *made});
        }
    }
    return true;
}

static void pair_all(struct queued_launches *queued_launches, struct report *report,
                     const struct queue_ends *ends)
{
    const struct queue_range *made = ends->made.items;

    for (size_t first = 0, end, head = 0; first < ends->made.count; first = end) {
        bool has_one_worker = true;

        for (end = first; end < ends->made.count && made[end].process == made[first].process; end++)
            has_one_worker &= made[end].thread == made[first].thread;
        while (head < ends->asked.count && ends->asked.items[head].process < made[first].process)
            head++;
        for (size_t i = first; has_one_worker && i < end; i++)
            report_allocated(report, pair(queued_launches, report, ends, &made[i], &head));
    }
}

static int compare_queued_launches(const void *left, const void *right)
{
    const struct queue_range *a = &((const struct queued_launch *)left)->made,
                             *b = &((const struct queued_launch *)right)->made;

    return a->thread != b->thread ? COMPARE(a->thread, b->thread)
                                  : COMPARE(a->start_ns, b->start_ns);
}

void queued_launches_load(struct queued_launches *queued_launches, struct report *report)
{
    struct queue_ends ends = {0};

    if (report_count_imports(report))
        read_ends(&ends, report);
    ARRAY_SORT(&ends.asked, compare_in_process);
    ARRAY_SORT(&ends.made, compare_in_process);
    pair_all(queued_launches, report, &ends);
    ARRAY_SORT(&queued_launches->all, compare_queued_launches);
    free(ends.asked.items);
    free(ends.made.items);
}

const struct queue_range *queued_launches_find(const struct queued_launches *queued_launches,
                                               uint32_t thread, int64_t time_ns)
{
    const struct queued_launch wanted = {.made = {time_ns + 1, .thread = thread}};
    size_t later = array_lower_bound(queued_launches->all.items, queued_launches->all.count,
                                     sizeof wanted, &wanted, compare_queued_launches);
    const struct queued_launch *found = later > 0 ? &queued_launches->all.items[later - 1] : NULL;

    return found && found->made.thread == thread && time_ns < found->made.end_ns ? &found->asked
                                                                                 : NULL;
}
