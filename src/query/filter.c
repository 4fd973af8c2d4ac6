#include "query/filter.h"

#include <inttypes.h>

#include "base/number_list.h"

bool filter_has_rank(const struct filter *filter, int64_t rank)
{
    return !filter->ranks ||
           (rank >= 0 && rank <= INT32_MAX && number_list_has(filter->ranks, rank));
}

static bool has_any_thread_of(const struct filter *filter, const struct report *report,
                              uint32_t process)
{
    const struct report_process *facts = report_process(report, process);

    return (!filter->process || process == filter->process) &&
           (filter->pid == VALUE_NULL || facts->pid == filter->pid) &&
           filter_has_rank(filter, facts->rank);
}

bool filter_has_thread(const struct filter *filter, const struct report *report, uint32_t thread)
{
    const struct report_thread *facts = report_thread(report, thread);

    return (filter->tid == VALUE_NULL || facts->tid == filter->tid) &&
           has_any_thread_of(filter, report, facts->process);
}

bool filter_has_process(const struct filter *filter, const struct report *report, uint32_t process)
{
    return has_any_thread_of(filter, report, process) &&
           (filter->tid == VALUE_NULL || report_process_has_tid(report, process, filter->tid));
}

bool filter_has_source(const struct filter *filter, const struct report *report, size_t source)
{
    uint32_t count = report_process_count(report), first = 1;

    if (!filter_names_a_process(filter) &&
        filter_has_rank(filter, report_source(report, source)->rank))
        return true;
    /* Binary search for the source's first process, as processes are numbered source by source. */
    for (uint32_t end = count + 1; first < end;) {
        uint32_t middle = first + (end - first) / 2;

        if (report_process(report, middle)->source < source)
            first = middle + 1;
        else
            end = middle;
    }
    for (; first <= count && report_process(report, first)->source == source; first++) {
        if (filter_has_process(filter, report, first))
            return true;
    }
    return false;
}

bool filter_has_owner(const struct filter *filter, const struct report *report, enum table table,
                      size_t source, uint32_t owner)
{
    bool is_thread = schema_of(table)->columns[0].type == TYPE_THREAD;

    if (!filter_names_a_process(filter) &&
        !(is_thread ? report_thread(report, owner)->process : owner))
        return filter_has_source(filter, report, source);
    return is_thread ? filter_has_thread(filter, report, owner)
                     : filter_has_process(filter, report, owner);
}

/* Fails only if the report has none of the listed ranks, as some may not have been recorded. */
static bool check_ranks(const struct filter *filter, const struct report *report, struct error *err)
{
    struct filter by_rank = FILTER_ALL;

    by_rank.ranks = filter->ranks;
    for (size_t source = 0; filter->ranks && source < report_source_count(report); source++) {
        if (filter_has_source(&by_rank, report, source))
            return true;
    }
    by_rank.ranks = "0-2147483647";
    for (size_t source = 0; filter->ranks && source < report_source_count(report); source++) {
        if (filter_has_source(&by_rank, report, source))
            return error_set(err, "the report has no rank %s; `-r ranks` lists them",
                             filter->ranks);
    }
    return !filter->ranks ||
           error_set(err, "the report has no ranks; `-r processes` lists its processes");
}

static bool explain_no_match(const struct filter *filter, const struct report *report,
                             struct error *err)
{
    bool is_narrowed = filter->process || filter->ranks;

    if (filter->process < 0 || filter->process > report_process_count(report))
        return error_set(
            err, "the report has no process numbered %" PRId64 "; `-r processes` lists them",
            filter->process);
    if (filter->tid != VALUE_NULL)
        return error_set(err, "the report has no thread %" PRId64 "%s; `-r threads` lists them",
                         filter->tid,
                         filter->pid != VALUE_NULL || filter->process ? " in that process"
                         : filter->ranks                              ? " in those ranks"
                                                                      : "");
    if (filter->pid != VALUE_NULL)
        return error_set(err, "the report has no process %" PRId64 "%s; `-r processes` lists them",
                         filter->pid, is_narrowed ? " among those chosen" : "");
    return error_set(err, "process %" PRId64 " is not of rank %s; `-r processes` lists them",
                     filter->process, filter->ranks);
}

bool filter_check(const struct filter *filter, struct report *report, struct error *err)
{
    const struct report_process *last = NULL;
    size_t count = 0;

    if (!check_ranks(filter, report, err))
        return false;
    for (uint32_t id = 1; filter_names_a_process(filter) && id <= report_process_count(report);
         id++) {
        const struct report_process *process = report_process(report, id);

        if (!filter_has_process(filter, report, id))
            continue;
        /* A process that calls exec has an entry for each program. Count those as one. */
        count += !last || last->source != process->source || last->pid != process->pid ||
                 (last->rank != process->rank && last->rank != VALUE_NULL);
        last = process;
    }
    if (count > 1)
        report_warn(report,
                    "%zu processes have the %s %" PRId64
                    ", and all of them are counted; choose one by its rank or its process number, "
                    "which `threads` lists",
                    count, filter->pid != VALUE_NULL ? "pid" : "tid",
                    filter->pid != VALUE_NULL ? filter->pid : filter->tid);
    return count > 0 || !filter_names_a_process(filter) || explain_no_match(filter, report, err);
}

struct events events_of(struct report *report, const struct filter *filter, enum table table,
                        uint32_t wanted)
{
    struct events events = {
        .filter = filter,
        .start_column = filter_has_span(filter) ? schema_of(table)->start : NO_COLUMN,
        .by_owner = filter_has_owners(filter),
        .last_owner = VALUE_NULL,
    };

    if (events.start_column != NO_COLUMN)
        wanted |= COLUMN_BIT(events.start_column);
    scan_begin(&events.scan, report, table, wanted | (events.by_owner ? COLUMN_BIT(0) : 0));
    scan_limit_to_times(&events.scan, filter->from_ns, filter->to_ns, false);
    if (filter->process > 0 && filter->process <= report_process_count(report))
        scan_limit_to_source(&events.scan,
                             report_process(report, (uint32_t)filter->process)->source);
    return events;
}

void events_include_earlier(struct events *events)
{
    events->scan.overlapping = true;
}

bool events_owner_passes(struct events *events, int64_t owner)
{
    const struct scan *scan = &events->scan;

    if (owner != events->last_owner || scan->source != events->last_source) {
        events->last_owner = owner;
        events->last_source = scan->source;
        events->last_owner_passes = filter_has_owner(events->filter, scan->report, scan->table,
                                                     scan->source, (uint32_t)owner);
    }
    return events->last_owner_passes;
}

bool events_cut_sample(struct events *events)
{
    int64_t *start_ns = &events->scan.batch.values[SAMPLE_TIME][events->row];
    int64_t *weight_ns = &events->scan.batch.values[SAMPLE_WEIGHT_NS][events->row];

    events->is_carried_in = *start_ns < events->filter->from_ns;
    if (events_value(events, SAMPLE_KIND) != events->cut_kind ||
        !span_is_timed(*start_ns, *weight_ns))
        return !events->is_carried_in;
    *weight_ns = filter_overlap_ns(events->filter, *start_ns, *weight_ns);
    *start_ns = MAX(*start_ns, events->filter->from_ns);
    return !events->is_carried_in || *weight_ns > 0;
}

bool events_end(struct events *events, struct error *err)
{
    scan_end(&events->scan);
    return report_check(events->scan.report, err);
}
