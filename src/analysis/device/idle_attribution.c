#include "analysis/device/idle_attribution.h"

#include "analysis/common/origin.h"
#include "analysis/device/launches.h"
#include "analysis/device/thread_sweep.h"
#include "base/text.h"
#include "query/report_sorter.h"
#include "report/format/communication.h"

struct awaited_gap {
    struct launch_key key;
    int64_t start_ns, duration_ns;
    uint32_t place, next, traits, phase;
};

struct event_reader {
    struct report *report;
    const struct filter *filter;
    struct sorter *sorter;
    int64_t from_ns, to_ns; /* the span that covers all gaps with a known thread */
    bool *is_swept;         /* by thread: whether it has a gap to explain */
    uint32_t cpu, wait, pushed, running, ready;
    struct span_union *exchanges;
    struct map forms; /* by a range's name and domain: its `communication_form` plus 1 */
};

static void take_gap(struct usages *usages, const struct gap *gap)
{
    const struct work_item *before = gap->before, *next = gap->next;
    int64_t duration_ns = gap->end_ns - gap->start_ns;
    bool is_tiny =
        before->is_kernel && before->duration_ns < TINY_WORK_NS && duration_ns < TINY_GAP_NS;
    struct awaited_gap awaited = {
        launch_key(next->process, next->correlation),
        gap->start_ns,
        duration_ns,
        next->place,
        next->name,
        (is_tiny ? GAP_IS_TINY : 0u) | (before->is_result ? GAP_FOLLOWS_RESULT : 0u) |
            (before->cause == CAUSE_PAGEABLE ? GAP_FOLLOWS_PAGEABLE : 0u) |
            (next->cause == CAUSE_PAGEABLE ? GAP_AWAITS_PAGEABLE : 0u),
        gap->phase,
    };

    sorter_add(((struct idle_attribution *)usages)->gap_sorter, &awaited);
}

static void add_gap_event(struct event_reader *reader, struct thread_event *gap,
                          const struct launching_call *call, const struct queue_range *asked)
{
    gap->call_start_ns = call->start_ns;
    gap->call_end_ns = call->start_ns + call->duration_ns;
    reader->is_swept[gap->thread] = reader->is_swept[call->thread] = true;
    reader->from_ns = MIN(reader->from_ns, gap->start_ns);
    reader->to_ns = MAX(reader->to_ns, gap->start_ns + gap->duration_ns);
    sorter_add(reader->sorter, gap);
    if (asked && asked->end_ns < gap->start_ns + gap->duration_ns)
        sorter_add(reader->sorter,
                   &(struct thread_event){MAX(asked->end_ns, gap->start_ns), .thread = call->thread,
                                          .what = asked->thread, .where = gap->where,
                                          .kind = THREAD_DEQUEUE});
}

/* Adds each gap to the sorter. False if no gap has a known launching thread. */
static bool add_gaps(struct event_reader *reader, struct launch_join *join,
                     struct thread_sweep *sweep)
{
    const struct launching_call *call;

    for (const struct awaited_gap *gap; (gap = launch_join_next(join, &call));) {
        const struct queue_range *asked =
            call ? queued_launches_find(&join->queued_launches, call->thread, call->start_ns)
                 : NULL;
        struct thread_event event = {gap->start_ns,
                                     gap->duration_ns,
                                     .thread = asked  ? asked->thread
                                               : call ? call->thread
                                                      : 0,
                                     .what = gap->next,
                                     .where = gap->place,
                                     .kind = THREAD_GAP,
                                     .traits = (uint8_t)gap->traits,
                                     .phase = (uint8_t)gap->phase};
        bool is_chosen = call ? filter_has_thread(reader->filter, reader->report, event.thread)
                              : reader->filter->tid == VALUE_NULL &&
                                    filter_has_process(reader->filter, reader->report,
                                                       launch_key_process(&gap->key));

        if (call && is_chosen)
            add_gap_event(reader, &event, call, asked);
        else
            thread_sweep_take_unattributed(sweep, &event,
                                           is_chosen ? HOST_UNKNOWN : HOST_ELSEWHERE);
    }
    return reader->from_ns < reader->to_ns;
}

static bool read_sample(const struct event_reader *reader, const struct events *row,
                        struct thread_event *event)
{
    int64_t kind = events_value(row, SAMPLE_KIND), weight_ns = events_value(row, SAMPLE_WEIGHT_NS);

    event->kind = kind == reader->wait ? THREAD_WAIT : THREAD_SAMPLE;
    event->what = events_id(row, SAMPLE_STACK);
    event->duration_ns = kind == reader->wait ? weight_ns : 0;
    /* Imported samples may have no weight. Most tools sample at 1 kHz. */
    event->call_start_ns = weight_ns = weight_ns == VALUE_NULL ? NS_PER_MS : weight_ns;
    return (kind == reader->cpu || kind == reader->wait) && weight_ns > 0 &&
           span_is_timed(0, weight_ns);
}

/* Converts a row to an event. Returns false if the sweep doesn't need the row. */
static bool read_event(const struct event_reader *reader, const struct events *row,
                       struct thread_event *event)
{
    const struct table_schema *schema = schema_of(row->scan.table);

    event->start_ns = events_value(row, schema->start);
    if (row->scan.table == TABLE_SAMPLES)
        return read_sample(reader, row, event);
    event->duration_ns = events_value(row, schema->duration);
    if (event->duration_ns == VALUE_NULL)
        event->duration_ns = value_subtract(report_source(reader->report, row->scan.source)->end_ns,
                                            event->start_ns);
    if (row->scan.table == TABLE_RANGES) {
        event->kind = THREAD_RANGE;
        event->what = events_id(row, RANGE_NAME);
        return event->duration_ns > 0 && events_value(row, RANGE_STYLE) == reader->pushed;
    }
    if (row->scan.table == TABLE_CALLS) {
        event->kind = THREAD_CALL;
        event->what = events_id(row, CALL_NAME);
        event->where = events_id(row, CALL_API);
    } else {
        int64_t state = events_value(row, STATE_NAME);

        event->kind = THREAD_STATE;
        event->what = state == reader->running ? HOST_RUNNING
                      : state == reader->ready ? HOST_READY
                                               : HOST_WAITING;
    }
    return event->duration_ns > 0;
}

/*
 * Records communication on any thread of a process. Gloo communicates on its own threads, so the
 * thread that waits for them has no range to show it.
 */
static bool note_exchange(struct event_reader *reader, const struct events *range)
{
    const struct report *report = reader->report;
    uint32_t name = events_id(range, RANGE_NAME), domain = events_id(range, RANGE_DOMAIN);
    uint64_t known = map_get(&reader->forms, name, domain);
    struct thread_event event = {.thread = events_id(range, RANGE_THREAD)};

    if (!known) {
        known = 1 + communication_of_range(report_text(report, name), report_text(report, domain),
                                           false)
                        .form;
        if (!map_put(&reader->forms, name, domain, known))
            return false;
    }
    return known - 1 <= COMMUNICATION_STEP || !read_event(reader, range, &event) ||
           span_union_add(reader->exchanges, report_thread(report, event.thread)->process,
                          event.start_ns, event.duration_ns);
}

static void add_events(struct event_reader *reader, enum table table, int last_column)
{
    /* Read samples from the very start: a wait can end later than its chunk's time bounds say. */
    struct filter filter = filter_over(
        &FILTER_ALL, table == TABLE_SAMPLES ? INT64_MIN : reader->from_ns, reader->to_ns);
    struct events rows = events_of(reader->report, &filter, table, COLUMN_BIT(last_column + 1) - 1);

    events_include_earlier(&rows);
    while (events_next(&rows)) {
        struct thread_event event = {.thread = events_id(&rows, 0)};

        if (reader->is_swept[event.thread] && read_event(reader, &rows, &event) &&
            span_is_timed(event.start_ns, event.duration_ns))
            sorter_add(reader->sorter, &event);
        report_allocated(reader->report, table != TABLE_RANGES || note_exchange(reader, &rows));
    }
}

static void sweep_threads(struct idle_attribution *attribution, struct report *report,
                          const struct filter *filter, struct launch_join *join)
{
    struct thread_sweep sweep = {attribution, report};
    struct event_reader reader = {
        report,
        filter,
        report_sorter_create(report, sizeof(struct thread_event)),
        INT64_MAX,
        INT64_MIN,
        calloc((size_t)report_thread_count(report) + 1, sizeof(bool)),
        .cpu = report_name(report, "cpu"),
        .wait = report_name(report, KIND_WAIT),
        .pushed = report_name(report, "push"),
        .running = report_name(report, "running"),
        .ready = report_name(report, "ready"),
        .exchanges = &sweep.exchanges,
    };

    if (report_allocated(report, reader.is_swept) && add_gaps(&reader, join, &sweep)) {
        add_events(&reader, TABLE_RANGES, RANGE_STYLE);
        add_events(&reader, TABLE_CALLS, CALL_NAME);
        add_events(&reader, TABLE_THREAD_STATES, STATE_NAME);
        add_events(&reader, TABLE_SAMPLES, SAMPLE_STACK);
    }
    span_union_settle(&sweep.exchanges);
    map_free(&reader.forms);
    /* Find origins after reading the samples, because reading a damaged sample adds a stack. */
    attribution->origins = origins_find(report);
    report_allocated(report, attribution->origins);
    for (const struct thread_event *event; (event = report_sorter_next(report, &reader.sorter));)
        thread_sweep_take(&sweep, event);
    thread_sweep_finish(&sweep);
    free(reader.is_swept);
}

int situation_compare(const void *left, const void *right)
{
    const struct situation *a = left, *b = right;
    int order = COMPARE(a->place, b->place);

    order = order ? order : COMPARE(a->phase, b->phase);
    return order ? order : COMPARE(a->cause, b->cause);
}

static int compare_shares(const void *left, const void *right)
{
    const struct idle_share *a = left, *b = right;
    int order = situation_compare(&a->in, &b->in);

    order = order ? order : COMPARE(b->idle_ns, a->idle_ns);
    return order ? order : memcmp(&a->in, &b->in, sizeof a->in);
}

void idle_attribution_load(struct idle_attribution *attribution, struct report *report,
                           const struct filter *filter)
{
    struct launch_join join = {report};
    struct iterations own = {0};
    bool has_work = work_row_estimate(report) > 0;

    if (has_work) {
        if (!attribution->iterations)
            iterations_load_series(&own, report);
        phases_find(&attribution->usages.phases, report,
                    attribution->iterations ? attribution->iterations : &own);
        free(own.all.items);
        join = launch_join_begin(report, &FILTER_ALL, sizeof(struct awaited_gap));
    }
    attribution->gap_sorter = join.sorter;
    attribution->usages.take_gap = take_gap;
    usages_load(&attribution->usages, report, filter);
    if (has_work)
        sweep_threads(attribution, report, filter, &join);
    ARRAY_SORT(&attribution->all, compare_shares);
    ARRAY_SORT(&attribution->syncs, compare_shares);
    launch_join_end(&join);
}

void idle_attribution_free(struct idle_attribution *attribution)
{
    usages_free(&attribution->usages);
    free(attribution->all.items);
    free(attribution->syncs.items);
    free(attribution->gaps.items);
    free(attribution->origins);
}

uint64_t idle_attribution_row_estimate(const struct report *report)
{
    uint64_t work = work_row_estimate(report);

    return work == 0 ? 0
                     : 2 * work + 2 * report_row_estimate(report, TABLE_CALLS) +
                           report_row_estimate(report, TABLE_RANGES) +
                           report_row_estimate(report, TABLE_THREAD_STATES) +
                           report_row_estimate(report, TABLE_SAMPLES);
}

void ranges_add_to_totals(struct name_totals *totals, const struct report *report, uint32_t ranges,
                          int64_t amount_ns)
{
    uint32_t names[64];

    for (size_t level = 0; ranges && level < COUNT_OF(names);
         level++, ranges = report_stack_parent(report, ranges)) {
        size_t first = 0;

        /* Count a name once, even if ranges of that name are nested. */
        names[level] = report_stack_frame(report, ranges)->function;
        while (names[first] != names[level])
            first++;

        const char *name = report_text(report, names[level]);

        if (range_name_is_iteration(name))
            return;
        /* Skip PyTorch's wrappers around a layer. The layer has a range under its own name. */
        if (first == level && !(name && strstr(name, "torch/nn/modules/")))
            name_totals_add(totals, names[level], amount_ns);
    }
}
