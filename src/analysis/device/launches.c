#include "analysis/device/launches.h"

#include <assert.h>

#include "base/text.h"
#include "query/report_sorter.h"

enum { MAX_RECORD_BYTES = 64 };

struct launched_work {
    struct launch_key key;
    int64_t start_ns, duration_ns;
    uint32_t name, is_kernel;
};

struct launch_join launch_join_begin(struct report *report, const struct filter *filter,
                                     size_t record_bytes)
{
    struct launch_join join = {report, report_sorter_create(report, record_bytes)};
    struct filter at_any_time = filter_over(filter, INT64_MIN, INT64_MAX);
    union {
        char bytes[MAX_RECORD_BYTES];
        struct launching_call call;
    } record = {{0}};
    struct events rows =
        events_of(report, &at_any_time, TABLE_CALLS,
                  COLUMN_BITS(CALL_THREAD, CALL_START, CALL_DURATION, CALL_CORRELATION));

    assert(record_bytes >= sizeof record.call && record_bytes <= sizeof record);
    while (events_next(&rows)) {
        struct launching_call *call = &record.call;

        call->thread = events_id(&rows, CALL_THREAD);
        call->key = launch_key(report_thread(report, call->thread)->process,
                               events_value(&rows, CALL_CORRELATION));
        call->key.order++;
        call->start_ns = events_value(&rows, CALL_START);
        call->duration_ns = MAX(events_value(&rows, CALL_DURATION), 0);
        if (call->key.correlation != VALUE_NULL && span_is_timed(call->start_ns, call->duration_ns))
            sorter_add(join.sorter, &record);
    }
    queued_launches_load(&join.queued_launches, report);
    return join;
}

void launch_join_end(struct launch_join *join)
{
    free(join->queued_launches.all.items);
    report_sorter_end(join->report, &join->sorter);
}

const void *launch_join_next(struct launch_join *join, const struct launching_call **call)
{
    for (const struct launch_key *key; (key = report_sorter_next(join->report, &join->sorter));) {
        const struct launching_call *next = (const void *)key;
        bool is_of_call = key->correlation == join->call.key.correlation &&
                          (key->order | 1) == join->call.key.order;

        if (key->order % 2 == 0) {
            *call = is_of_call ? &join->call : NULL;
            return key;
        }
        /* A runtime call and its nested driver call share a correlation. Keep the outer call. */
        if (!is_of_call || next->start_ns < join->call.start_ns)
            join->call = *next;
    }
    return NULL;
}

void launches_visit(struct report *report, const struct filter *filter,
                    void (*visit)(void *context, const struct launch *launch), void *context)
{
    struct launch_join join = launch_join_begin(report, filter, sizeof(struct launched_work));
    const struct launching_call *call;
    int64_t unmatched = 0;

    for (struct work work = work_of(report, filter, 0); work_next(&work);) {
        if (span_is_timed(work.start_ns, work.duration_ns))
            sorter_add(join.sorter, &(struct launched_work){
                                        launch_key(work.process, work.correlation), work.start_ns,
                                        work.duration_ns, work.name, work.is_kernel});
    }
    for (const struct launched_work *work; (work = launch_join_next(&join, &call));) {
        if (!call) {
            unmatched++;
            continue;
        }

        const struct queue_range *asked =
            queued_launches_find(&join.queued_launches, call->thread, call->start_ns);
        struct launch launch = {
            .thread = asked ? asked->thread : call->thread,
            .name = work->name,
            .is_kernel = work->is_kernel,
            .asked_ns = asked ? asked->start_ns : call->start_ns,
            .call_start_ns = call->start_ns,
            .call_duration_ns = call->duration_ns,
            .start_ns = work->start_ns,
            .duration_ns = work->duration_ns,
        };

        visit(context, &launch);
    }
    if (unmatched > 0 && filter->tid == VALUE_NULL)
        report_warn(
            report,
            "%s no launching call in the report, and no part in `launches` and `gpu-ranges`",
            text_quantity(unmatched, "kernel or transfer has", "kernels and transfers have").text);
    launch_join_end(&join);
}
