/*
 * Subtracts communication from each iteration's length. Overlapping operations must count once, so
 * the union of the kernels is subtracted first. A thread's MPI calls don't overlap, and are too
 * many to keep in memory. So each call, as it is read, subtracts the part that no kernel covers.
 */

#include "analysis/ranks/communication.h"
#include "query/span_union.h"

struct series {
    struct iteration *items;
    size_t count;
    size_t next; /* the same member's next series, as an index plus 1; or 0 */
};

struct measuring {
    struct report *report;
    struct members members;
    struct span_union kernels; /* by member */
    ARRAY(struct series) series;
    size_t *first_series; /* by member: an index into `series` plus 1, or 0 */
    uint64_t steps;
};

static bool add_kernel(void *context, const struct exchange *kernel)
{
    return span_union_add(&((struct measuring *)context)->kernels, kernel->member, kernel->start_ns,
                          kernel->duration_ns);
}

static bool subtract_kernels(struct measuring *measuring, struct iterations *iterations)
{
    span_union_settle(&measuring->kernels);
    for (size_t first = 0, count; first < iterations->all.count; first += count) {
        struct iteration *items = &iterations->all.items[first];
        uint32_t member = measuring->members.of_process[items->process];

        count = iterations_in_series(iterations, first);
        for (struct iteration *next = items; next < items + count; next++) {
            next->busy_ns = next->duration_ns;
            if (span_is_timed(next->start_ns, next->duration_ns))
                next->busy_ns -= span_union_overlap(&measuring->kernels, member, next->start_ns,
                                                    next->start_ns + next->duration_ns);
        }
        if (member == NO_MEMBER)
            continue;
        if (!ARRAY_PUSH(&measuring->series,
                        (struct series){items, count, measuring->first_series[member]}))
            return false;
        measuring->first_series[member] = measuring->series.count;
    }
    return true;
}

static void subtract_from_series(struct measuring *measuring, const struct series *series,
                                 const struct exchange *call)
{
    size_t started = iterations_started_by(series->items, series->count, call->start_ns);
    int64_t end_ns = call->start_ns + call->duration_ns;

    for (struct iteration *next = series->items + started - (started > 0);
         next < series->items + series->count && next->start_ns < end_ns; next++) {
        measuring->steps++;
        if (!span_is_timed(next->start_ns, next->duration_ns))
            continue;

        int64_t from_ns = MAX(call->start_ns, next->start_ns);
        int64_t to_ns = MAX(MIN(end_ns, next->start_ns + next->duration_ns), from_ns);
        int64_t shared_ns = span_union_overlap(&measuring->kernels, call->member, from_ns, to_ns);

        next->busy_ns = MAX(next->busy_ns - (to_ns - from_ns - shared_ns), 0);
    }
}

static bool subtract_call(void *context, const struct exchange *call)
{
    struct measuring *measuring = context;

    if (!exchange_holds_up_its_rank(call) || !span_is_timed(call->start_ns, call->duration_ns))
        return true;
    for (size_t place = measuring->first_series[call->member];
         place && report_affords(measuring->report, ++measuring->steps / STEPS_PER_ROW,
                                 "many overlapping iterations");
         place = measuring->series.items[place - 1].next)
        subtract_from_series(measuring, &measuring->series.items[place - 1], call);
    return true;
}

void iterations_measure_busy(struct iterations *iterations, struct report *report)
{
    struct measuring measuring = {report};
    struct members *members = &measuring.members;

    if (members_load(members, report, &FILTER_ALL) && members_add_unranked(members, report) &&
        report_allocated(
            report, (measuring.first_series = calloc(members->all.count + 1, sizeof(size_t))))) {
        exchanges_visit_kernels(report, &FILTER_ALL, members, add_kernel, &measuring);
        report_allocated(report, subtract_kernels(&measuring, iterations));
        exchanges_visit_calls(report, &FILTER_ALL, members, subtract_call, &measuring);
    }
    members_free(members);
    span_union_free(&measuring.kernels);
    free(measuring.series.items);
    free(measuring.first_series);
}
