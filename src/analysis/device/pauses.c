#include "analysis/device/pauses.h"

static uint64_t owner_of(size_t source, uint32_t process)
{
    return (uint64_t)source << 32 | process;
}

static int compare_pauses(const void *left, const void *right)
{
    const struct pause *a = left, *b = right;

    return a->owner != b->owner         ? COMPARE(a->owner, b->owner)
           : a->start_ns != b->start_ns ? COMPARE(a->start_ns, b->start_ns)
                                        : COMPARE(a->end_ns, b->end_ns);
}

/*
 * Pairs the readings of the counter `paused` into pauses. On entry, a reading of 1 is stored as a
 * pause that never ends, and a reading of 0 as an empty pause.
 */
static void pair_readings(struct pauses *pauses)
{
    struct pause *all = pauses->all.items;
    size_t kept = 0;

    ARRAY_SORT(&pauses->all, compare_pauses);
    for (size_t i = 0; i < pauses->all.count; i++) {
        bool is_open =
            kept > 0 && all[kept - 1].owner == all[i].owner && all[kept - 1].end_ns == INT64_MAX;

        if (is_open)
            all[kept - 1].end_ns = all[i].end_ns;
        else if (all[i].end_ns == INT64_MAX)
            all[kept++] = all[i];
    }
    pauses->all.count = kept;
}

void pauses_load(struct pauses *pauses, struct report *report)
{
    uint32_t paused = report_name(report, COUNTER_PAUSED);
    const struct report_gap *gap;
    struct events rows =
        events_of(report, &FILTER_ALL, TABLE_COUNTERS,
                  COLUMN_BITS(COUNTER_PROCESS, COUNTER_TIME, COUNTER_NAME, COUNTER_VALUE));

    while (events_next(&rows)) {
        if (events_value(&rows, COUNTER_NAME) != paused)
            continue;

        int64_t time_ns = events_value(&rows, COUNTER_TIME);
        uint32_t process = events_id(&rows, COUNTER_PROCESS);
        bool begins = value_to_real(events_value(&rows, COUNTER_VALUE)) > 0;

        report_allocated(report, ARRAY_PUSH(&pauses->all,
                                            (struct pause){owner_of(rows.scan.source, process),
                                                           time_ns, begins ? INT64_MAX : time_ns}));
    }
    pair_readings(pauses);
    for (size_t i = 0; (gap = report_gap(report, i)); i++)
        report_allocated(report,
                         ARRAY_PUSH(&pauses->all, (struct pause){owner_of(gap->source, 0),
                                                                 gap->start_ns, gap->end_ns}));
    ARRAY_SORT(&pauses->all, compare_pauses);
}

bool pauses_copy(struct pauses *to, const struct pauses *loaded, size_t source, uint32_t process)
{
    uint64_t owner = owner_of(source, process);
    size_t first = owner ? ARRAY_COUNT_UP_TO(&loaded->all, struct pause, owner, owner - 1) : 0;
    size_t end = ARRAY_COUNT_UP_TO(&loaded->all, struct pause, owner, owner);

    for (size_t i = first; i < end; i++) {
        if (!ARRAY_PUSH(&to->all, (struct pause){0, loaded->all.items[i].start_ns,
                                                 loaded->all.items[i].end_ns}))
            return false;
    }
    return true;
}

void pauses_join(struct pauses *pauses)
{
    struct pause *all = pauses->all.items;
    size_t kept = 0;

    ARRAY_SORT(&pauses->all, compare_pauses);
    for (size_t i = 0; i < pauses->all.count; i++) {
        if (kept > 0 && all[i].start_ns <= all[kept - 1].end_ns)
            all[kept - 1].end_ns = MAX(all[kept - 1].end_ns, all[i].end_ns);
        else if (all[i].start_ns < all[i].end_ns)
            all[kept++] = all[i];
    }
    pauses->all.count = kept;
}
