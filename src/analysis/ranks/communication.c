#include "analysis/ranks/communication.h"

#include "base/text.h"
#include "report/format/communication.h"

static void read_times(struct exchange *exchange, const struct events *events, int start,
                       int duration)
{
    exchange->start_ns = events_value(events, start);
    exchange->is_unfinished = events_value(events, duration) == VALUE_NULL;
    exchange->duration_ns =
        MAX(exchange->is_unfinished
                ? value_subtract(report_source(events->scan.report, events->scan.source)->end_ns,
                                 exchange->start_ns)
                : events_value(events, duration),
            0);
}

void exchanges_visit_calls(struct report *report, const struct filter *filter,
                           const struct members *members, exchange_taker *take, void *context)
{
    uint32_t mpi = report_name(report, API_MPI);
    struct events calls =
        events_of(report, filter, TABLE_CALLS,
                  ~(COLUMN_BITS(CALL_CORRELATION, CALL_BYTES, CALL_POLLS, COLUMN_KEY)));

    while (events_next(&calls)) {
        if (events_value(&calls, CALL_API) != mpi)
            continue;

        const struct report_thread *thread = report_thread(report, events_id(&calls, CALL_THREAD));
        struct exchange exchange = {
            .member = members->of_process[thread->process],
            .is_of_main_thread = thread->tid == report_process(report, thread->process)->pid,
            .rank_count = events_value(&calls, CALL_COLLECTIVE_RANKS),
            .name = events_id(&calls, CALL_NAME),
            .is_rooted = events_value(&calls, CALL_PEER) != VALUE_NULL,
            .communicator = events_value(&calls, CALL_COMMUNICATOR),
            .collective = events_value(&calls, CALL_COLLECTIVE),
        };

        exchange.is_own_work =
            exchange.collective == VALUE_NULL && exchange.name &&
            text_starts_with(report_text(report, exchange.name), MPI_FILE_PREFIX);
        read_times(&exchange, &calls, CALL_START, CALL_DURATION);
        report_allocated(report, exchange.member == NO_MEMBER || take(context, &exchange));
    }
}

/* A cached classification. Names repeat, so the cache is indexed by the low bits of the name. */
struct verdict {
    uint32_t name, qualifier; /* a kernel's type, or a range's domain */
    bool is_on_device;
    struct communication communication;
};

enum { VERDICT_COUNT = 1024 };

static struct communication communication_of_row(const struct events *rows, bool is_range,
                                                 struct verdict *verdicts)
{
    const struct report *report = rows->scan.report;
    struct verdict asked = {events_id(rows, is_range ? RANGE_NAME : KERNEL_NAME),
                            events_id(rows, is_range ? RANGE_DOMAIN : KERNEL_TYPE)};
    struct verdict *known = &verdicts[asked.name % VERDICT_COUNT];

    if (is_range) {
        uint32_t thread = events_id(rows, RANGE_THREAD);

        asked.is_on_device =
            report_process(report, report_thread(report, thread)->process)->pid == VALUE_NULL;
    }
    if (known->name != asked.name || known->qualifier != asked.qualifier ||
        known->is_on_device != asked.is_on_device) {
        const char *name = report_text(report, asked.name),
                   *qualifier = report_text(report, asked.qualifier);

        asked.communication = is_range ? communication_of_range(name, qualifier, asked.is_on_device)
                                       : communication_of_kernel(name, qualifier);
        *known = asked;
    }
    return known->communication;
}

static void visit_operations(struct report *report, const struct filter *filter,
                             const struct members *members, enum table table, exchange_taker *take,
                             void *context)
{
    bool is_range = table == TABLE_RANGES;
    int start = is_range ? RANGE_START : KERNEL_START,
        duration = is_range ? RANGE_DURATION : KERNEL_DURATION,
        name = is_range ? RANGE_NAME : KERNEL_NAME;
    struct verdict verdicts[VERDICT_COUNT] = {0};
    struct events rows = events_of(report, filter, table,
                                   COLUMN_BITS(0, start, duration, name) |
                                       COLUMN_BIT(is_range ? RANGE_DOMAIN : KERNEL_TYPE));

    while (events_next(&rows)) {
        struct communication communication = communication_of_row(&rows, is_range, verdicts);

        if (communication.form <= COMMUNICATION_STEP || events_value(&rows, start) == VALUE_NULL)
            continue;

        struct exchange exchange = {
            .member = member_of_event(members, &rows),
            .name = function_name_demangled(report, events_id(&rows, name)),
            .is_kernel = true,
            .is_nccl = communication.is_nccl,
            .is_point_to_point = communication.form == COMMUNICATION_POINT_TO_POINT,
            .is_rooted = communication.form == COMMUNICATION_ROOTED_COLLECTIVE,
        };

        read_times(&exchange, &rows, start, duration);
        report_allocated(report, exchange.member == NO_MEMBER || take(context, &exchange));
    }
}

/*
 * For each stack, stores in `*functions` the function in it that waits for another rank, or 0.
 * Leaves `*functions` NULL if no stack has such a function.
 */
static bool mark_waiting_stacks(const struct report *report, uint32_t count, uint32_t **functions)
{
    for (uint32_t stack = 1; stack <= count; stack++) {
        uint32_t function = report_stack_frame(report, stack)->function;
        uint32_t outer = *functions ? (*functions)[report_stack_parent(report, stack)] : 0;

        if (!outer && !communication_waits_in(report_text(report, function)))
            continue;
        if (!*functions && !(*functions = calloc((size_t)count + 1, sizeof **functions)))
            return false;
        (*functions)[stack] = outer ? outer : function;
    }
    return true;
}

/* gloo's calls are not traced, so we use the waits whose stacks are inside gloo. */
static void visit_waits(struct report *report, const struct filter *filter,
                        const struct members *members, exchange_taker *take, void *context)
{
    uint32_t wait = report_name(report, KIND_WAIT), count = report_stack_count(report);
    uint32_t *functions = NULL;
    /* Read samples from the very start: a wait can end later than its chunk's time bounds say. */
    struct filter earlier = filter_over(filter, INT64_MIN, filter->to_ns);

    if (!report_allocated(report, mark_waiting_stacks(report, count, &functions)) || !functions)
        return;

    struct events rows = events_of(report, &earlier, TABLE_SAMPLES, TIMED_STACK_COLUMNS);

    while (events_next(&rows)) {
        uint32_t stack = events_id(&rows, SAMPLE_STACK);

        if (events_value(&rows, SAMPLE_KIND) != wait || stack > count || !functions[stack])
            continue;

        struct exchange exchange = {
            .member = member_of_event(members, &rows),
            .name = functions[stack],
            .is_kernel = true,
            .is_point_to_point = true,
            .start_ns = events_value(&rows, SAMPLE_TIME),
            .duration_ns = events_value(&rows, SAMPLE_WEIGHT_NS),
        };

        report_allocated(report, exchange.member == NO_MEMBER ||
                                     !span_is_timed(exchange.start_ns, exchange.duration_ns) ||
                                     take(context, &exchange));
    }
    free(functions);
}

void exchanges_visit_kernels(struct report *report, const struct filter *filter,
                             const struct members *members, exchange_taker *take, void *context)
{
    visit_operations(report, filter, members, TABLE_KERNELS, take, context);
    visit_waits(report, filter, members, take, context);
    /* Ranges are slow to scan, and only imported files record communication as ranges. */
    if (report_count_imports(report))
        visit_operations(report, filter, members, TABLE_RANGES, take, context);
}
