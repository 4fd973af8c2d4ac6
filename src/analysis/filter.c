#include "analysis/filter.h"

#include <inttypes.h>

bool filter_has_thread(const struct filter *filter, const struct report *report, uint32_t thread)
{
    const struct report_thread *facts = report_thread(report, thread);

    return (filter->tid == VALUE_NULL || facts->tid == filter->tid) &&
           (filter->pid == VALUE_NULL ||
            report_process(report, facts->process)->pid == filter->pid);
}

bool filter_has_process(const struct filter *filter, const struct report *report, uint32_t process)
{
    return (filter->pid == VALUE_NULL || report_process(report, process)->pid == filter->pid) &&
           (filter->tid == VALUE_NULL || report_process_has_tid(report, process, filter->tid));
}

bool filter_has_owner(const struct filter *filter, const struct report *report, enum table table,
                      uint32_t owner)
{
    return schema_of(table)->columns[0].type == TYPE_THREAD
               ? filter_has_thread(filter, report, owner)
               : filter_has_process(filter, report, owner);
}

bool filter_check(const struct filter *filter, const struct report *report, struct error *err)
{
    if (filter->tid != VALUE_NULL) {
        for (uint32_t thread = 1; thread <= report_thread_count(report); thread++) {
            if (filter_has_thread(filter, report, thread))
                return true;
        }
        return error_set(err, "the report has no thread %" PRId64 "%s; `-r threads` lists them",
                         filter->tid, filter->pid == VALUE_NULL ? "" : " in that process");
    }
    for (uint32_t process = 1; process <= report_process_count(report); process++) {
        if (filter_has_process(filter, report, process))
            return true;
    }
    return filter->pid == VALUE_NULL ||
           error_set(err, "the report has no process %" PRId64 "; `-r processes` lists them",
                     filter->pid);
}

void events_begin(struct events *events, struct report *report, const struct filter *filter,
                  enum table table, uint32_t wanted)
{
    *events = (struct events){
        .filter = filter,
        .start_column = filter_has_span(filter) ? schema_of(table)->start : NO_COLUMN,
        .by_owner = filter->pid != VALUE_NULL || filter->tid != VALUE_NULL,
        .last_owner = VALUE_NULL,
    };
    if (events->start_column != NO_COLUMN)
        wanted |= COLUMN_BIT(events->start_column);
    scan_begin(&events->scan, report, table, wanted | (events->by_owner ? COLUMN_BIT(0) : 0));
    scan_limit_to_times(&events->scan, filter->from_ns, filter->to_ns, false);
}

void events_include_earlier(struct events *events)
{
    events->scan.overlapping = true;
}

bool events_owner_passes(struct events *events, int64_t owner)
{
    if (owner != events->last_owner) {
        events->last_owner = owner;
        events->last_owner_passes = filter_has_owner(events->filter, events->scan.report,
                                                     events->scan.table, (uint32_t)owner);
    }
    return events->last_owner_passes;
}

bool events_end(struct events *events, struct error *err)
{
    scan_end(&events->scan);
    return report_check(events->scan.report, err);
}
