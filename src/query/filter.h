/* Selects the events that a summary covers, and steps through them. */
#ifndef KYMOPROF_QUERY_FILTER_H
#define KYMOPROF_QUERY_FILTER_H

#include "base/array.h"
#include "report/read/scan.h"

/*
 * An event must match every field. Each host and container has its own pids, so only `process`
 * identifies a process, and only `process` with `tid` identifies a thread.
 */
struct filter {
    int64_t from_ns, to_ns; /* an event passes if from_ns <= its start < to_ns */
    int64_t pid, tid;       /* VALUE_NULL for any */
    const char *kind;       /* the kind of samples to profile; NULL for the default */
    int64_t process;        /* a process's id in the report; 0 for any */
    const char *ranks;      /* a valid number list; NULL for any */
};

#define FILTER_ALL ((struct filter){INT64_MIN, INT64_MAX, VALUE_NULL, VALUE_NULL})

static inline bool filter_has_span(const struct filter *filter)
{
    return filter->from_ns != INT64_MIN || filter->to_ns != INT64_MAX;
}

/* Whether the filter names a process or a thread, and not only ranks. */
static inline bool filter_names_a_process(const struct filter *filter)
{
    return filter->pid != VALUE_NULL || filter->tid != VALUE_NULL || filter->process;
}

/* Whether the filter leaves out any rank, process or thread. */
static inline bool filter_has_owners(const struct filter *filter)
{
    return filter_names_a_process(filter) || filter->ranks;
}

/* Whether the filter narrows the time span, or the ranks, processes or threads. */
static inline bool filter_is_selection(const struct filter *filter)
{
    return filter_has_span(filter) || filter_has_owners(filter);
}

static inline bool filter_has_time(const struct filter *filter, int64_t time_ns)
{
    return time_ns >= filter->from_ns && time_ns < filter->to_ns;
}

/* Returns a copy of the filter with another time span. */
static inline struct filter filter_over(const struct filter *filter, int64_t from_ns, int64_t to_ns)
{
    struct filter other = *filter;

    other.from_ns = from_ns;
    other.to_ns = to_ns;
    return other;
}

/* Returns a copy of the filter that passes every rank, process and thread. */
static inline struct filter filter_of_all_owners(const struct filter *filter)
{
    return (struct filter){filter->from_ns, filter->to_ns, VALUE_NULL, VALUE_NULL, filter->kind};
}

bool filter_has_rank(const struct filter *filter, int64_t rank);
bool filter_has_thread(const struct filter *filter, const struct report *report, uint32_t thread);
/* If the filter names a tid, only that thread's process passes. */
bool filter_has_process(const struct filter *filter, const struct report *report, uint32_t process);
/* Whether the source's rank, or any of its processes, passes the filter. */
bool filter_has_source(const struct filter *filter, const struct report *report, size_t source);
/*
 * `owner` is the thread or process in the table's first column. A row without an owner, such as a
 * sensor's reading, belongs to the ranks of its source.
 */
bool filter_has_owner(const struct filter *filter, const struct report *report, enum table table,
                      size_t source, uint32_t owner);
/*
 * Fails if the filter names a rank, process or thread that the report lacks. Warns of a pid or tid
 * that occurs in several ranks or sources.
 */
bool filter_check(const struct filter *filter, struct report *report, struct error *err);

/* Whether start and duration are known, and small enough that adding them can't overflow. */
static inline bool span_is_timed(int64_t start_ns, int64_t duration_ns)
{
    const int64_t limit = INT64_C(1) << 60;

    return start_ns > -limit && start_ns < limit && duration_ns >= 0 && duration_ns < limit;
}

/*
 * Whether an event was imported from a tool that only counts events. In a source that has times, an
 * event without times is instead unfinished: CUPTI never saw it end.
 */
static inline bool span_was_never_timed(const struct report_source *source, int64_t start_ns)
{
    return start_ns == VALUE_NULL && source->end_ns == source->start_ns;
}

/* Returns how much of an event lies within the filter's span. Without a span, that is all of it. */
static inline int64_t filter_overlap_ns(const struct filter *filter, int64_t start_ns,
                                        int64_t duration_ns)
{
    if (!filter_has_span(filter))
        return duration_ns;

    int64_t from_ns = MAX(start_ns, filter->from_ns);
    int64_t to_ns =
        span_is_timed(start_ns, duration_ns) ? MIN(start_ns + duration_ns, filter->to_ns) : from_ns;

    return to_ns > from_ns ? to_ns - from_ns : 0;
}

/*
 * Steps through the events of a table whose first column is their thread or process. events_next
 * returns false at the end or once the report has failed, and then frees the scan. Only a loop that
 * leaves early needs events_end or scan_end.
 */
struct events {
    struct scan scan;
    const struct filter *filter;
    size_t row, next_row;
    int start_column;
    bool by_owner;
    int64_t last_owner;
    size_t last_source;
    bool last_owner_passes;
    uint32_t cut_kind;  /* the kind of samples to cut to the span, or 0 */
    bool is_carried_in; /* the current sample began before the span: add its time, not its count */
};

struct events events_of(struct report *report, const struct filter *filter, enum table table,
                        uint32_t wanted);
/* Makes events_next also return events that start before `from_ns`, as they may last beyond it. */
void events_include_earlier(struct events *events);
bool events_owner_passes(struct events *events, int64_t owner);
/* Clips a sample of `cut_kind` to the span. Returns false if the current sample lies outside it. */
bool events_cut_sample(struct events *events);
/* Frees the scan. Returns false if the report could not be read. */
bool events_end(struct events *events, struct error *err);

static inline int64_t events_value(const struct events *events, int column)
{
    return events->scan.batch.values[column][events->row];
}

/* The value of a column that holds an id: a name, a stack, a thread or a process. */
static inline uint32_t events_id(const struct events *events, int column)
{
    return (uint32_t)events_value(events, column);
}

static inline bool events_next(struct events *events)
{
    for (;;) {
        if (events->next_row >= events->scan.batch.rows) {
            events->next_row = 0;
            if (!scan_next(&events->scan)) {
                scan_end(&events->scan);
                return false;
            }
        }
        events->row = events->next_row++;
        if (events->start_column != NO_COLUMN) {
            int64_t start_ns = events_value(events, events->start_column);

            if (start_ns >= events->filter->to_ns ||
                (start_ns < events->filter->from_ns && !events->scan.overlapping) ||
                (events->cut_kind && !events_cut_sample(events)))
                continue;
        }
        if (!events->by_owner || events_owner_passes(events, events_value(events, 0)))
            return true;
    }
}

/*
 * Like events_next, but takes the rest of the batch at once if no event needs filtering. Returns
 * the number of events, or 0 at the end.
 */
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
