/* Which events a summary covers. */
#ifndef KYMOPROF_ANALYSIS_FILTER_H
#define KYMOPROF_ANALYSIS_FILTER_H

#include "report/scan.h"

struct filter {
    int64_t from_ns, to_ns; /* events that start from the first, and before the second */
    int64_t pid, tid;       /* VALUE_NULL for any */
    const char *kind;       /* of the samples in a profile; NULL to have one chosen */
};

#define FILTER_ALL ((struct filter){INT64_MIN, INT64_MAX, VALUE_NULL, VALUE_NULL})

static inline bool filter_has_span(const struct filter *filter)
{
    return filter->from_ns != INT64_MIN || filter->to_ns != INT64_MAX;
}

bool filter_has_thread(const struct filter *filter, const struct report *report, uint32_t thread);
/* With a tid, only that thread's process passes. */
bool filter_has_process(const struct filter *filter, const struct report *report, uint32_t process);
/* `owner` is the thread or process in the table's first column. */
bool filter_has_owner(const struct filter *filter, const struct report *report, enum table table,
                      uint32_t owner);
/* False, with a message, if it names a process or thread that the report lacks. */
bool filter_check(const struct filter *filter, const struct report *report, struct error *err);

/* Whether both are known, and so small that sums and differences of a few can't overflow. */
static inline bool span_is_timed(int64_t start_ns, int64_t duration_ns)
{
    const int64_t limit = INT64_C(1) << 60;

    return start_ns > -limit && start_ns < limit && duration_ns >= 0 && duration_ns < limit;
}

/* Steps through the events of a table whose first column is their thread or process. */
struct events {
    struct scan scan;
    const struct filter *filter;
    size_t row, next_row;
    int start_column;
    bool by_owner;
    int64_t last_owner;
    bool last_owner_passes;
};

void events_begin(struct events *events, struct report *report, const struct filter *filter,
                  enum table table, uint32_t wanted);
/* Also yields spans that started before `from_ns`, and may reach past it. */
void events_include_earlier(struct events *events);
bool events_owner_passes(struct events *events, int64_t owner);
/* False if the report could not be read. */
bool events_end(struct events *events, struct error *err);

static inline int64_t events_value(const struct events *events, int column)
{
    return events->scan.batch.values[column][events->row];
}

static inline bool events_next(struct events *events)
{
    for (;;) {
        if (events->next_row >= events->scan.batch.rows) {
            events->next_row = 0;
            if (!scan_next(&events->scan))
                return false;
        }
        events->row = events->next_row++;
        if (events->start_column != NO_COLUMN) {
            int64_t start_ns = events_value(events, events->start_column);

            if (start_ns >= events->filter->to_ns ||
                (start_ns < events->filter->from_ns && !events->scan.overlapping))
                continue;
        }
        if (!events->by_owner || events_owner_passes(events, events_value(events, 0)))
            return true;
    }
}

/* Like events_next, but takes all that follow at once where nothing is filtered. 0 at the end. */
static inline size_t events_next_run(struct events *events)
{
    if (!events_next(events))
        return 0;
    if (events->start_column == NO_COLUMN && !events->by_owner)
        events->next_row = events->scan.batch.rows;
    return events->next_row - events->row;
}

/* A column's values, from the current event on. */
static inline const int64_t *events_values(const struct events *events, int column)
{
    return &events->scan.batch.values[column][events->row];
}

#endif
