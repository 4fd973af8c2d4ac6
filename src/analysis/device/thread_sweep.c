#include "analysis/device/thread_sweep.h"

#define RANGE_MODULE "[range]"

/* A sample of a running thread accounts for idle time of at most this many times its weight. */
enum { MOST_STRETCH = 4 };
/* A pseudo-cause, which marks the situations that go into `syncs`. */
enum { SYNC_ITSELF = CAUSE_COUNT };

struct situation_total {
    struct situation in;
    int64_t idle_ns, sampled_ns;
};

struct sampled_stack {
    size_t situation; /* an index into `totals` */
    uint32_t stack;
    int64_t weight_ns;
};

struct open_range {
    int64_t end_ns;
    uint32_t name, stack; /* `stack` is 0 until it is first needed */
};

struct open_gap {
    struct thread_event event;
    /*
     * The gap's cause over time: `first_cause` until `first_until_ns`, then the host's work, then
     * staging from `staging_from_ns`. From `launched_ns` on, the launched work has yet to start.
     */
    int64_t first_until_ns, staging_from_ns, launched_ns;
    enum cause first_cause;
    int64_t cause_ns[CAUSE_COUNT]; /* within the selection */
    uint32_t met_causes;           /* a bit for each cause seen, even outside the selection */
    struct name_totals ranges, calls, functions;
};

struct thread_track {
    uint32_t thread;
    int64_t now_ns;
    ARRAY(struct open_range) ranges;
    struct thread_event call, state, wait; /* the latest of each kind, which may have ended */
    ARRAY(struct open_gap) gaps;
};

static int64_t end_of(const struct thread_event *event)
{
    return event->start_ns + event->duration_ns;
}

static bool is_going_on(const struct thread_event *event, int64_t now_ns)
{
    return event->duration_ns > 0 && end_of(event) > now_ns;
}

static uint32_t stack_of_ranges(struct thread_sweep *sweep, struct thread_track *track)
{
    struct open_range *ranges = track->ranges.items;
    size_t count = track->ranges.count, known = count;

    while (known > 0 && !ranges[known - 1].stack)
        known--;
    for (; known < count; known++) {
        struct frame frame = {range_name_folded(sweep->report, ranges[known].name),
                              report_name(sweep->report, RANGE_MODULE)};

        ranges[known].stack =
            report_stack_child(sweep->report, known ? ranges[known - 1].stack : 0, &frame);
    }
    return count ? ranges[count - 1].stack : 0;
}

/* Returns the stack without the frame of `call` and its callees, which are the driver's code. */
static uint32_t up_to_call(const struct report *report, uint32_t stack, uint32_t call)
{
    uint32_t caller = stack;

    for (; call && stack; stack = report_stack_parent(report, stack)) {
        if (report_stack_frame(report, stack)->function == call)
            caller = report_stack_parent(report, stack);
    }
    return caller;
}

static enum cause own_cause(const struct thread_event *gap, enum cause otherwise)
{
    return gap->traits & GAP_IS_TINY ? CAUSE_TINY : otherwise;
}

static struct situation situation_of(struct thread_sweep *sweep, struct thread_track *track,
                                     const struct open_gap *gap)
{
    int64_t now_ns = track->now_ns;
    struct situation in = {
        .place = gap->event.where,
        .phase = MIN(gap->event.phase, PHASE_STEADY),
        .cause = now_ns < gap->first_until_ns     ? gap->first_cause
                 : now_ns >= gap->staging_from_ns ? CAUSE_STAGING
                                                  : own_cause(&gap->event, CAUSE_HOST),
        .thread = track->thread,
        .state = is_going_on(&track->state, now_ns) ? track->state.what : HOST_NO_STATE,
        .ranges = stack_of_ranges(sweep, track),
    };

    if (is_going_on(&track->call, now_ns)) {
        in.call = track->call.what;
        in.api = track->call.where;
    }
    if (is_going_on(&track->wait, now_ns) && in.state != HOST_RUNNING) {
        in.stack = up_to_call(sweep->report, track->wait.what, in.call);
        in.state = in.state == HOST_NO_STATE ? HOST_WAITING : in.state;
    }
    return in;
}

/* Adds idle time to a situation. Returns the situation's entry, or NULL when memory runs out. */
static struct situation_total *add_time(struct thread_sweep *sweep, const struct situation *in,
                                        int64_t idle_ns)
{
    struct situation_total *total =
        GROUP_OF_BYTES(&sweep->totals, in, sizeof *in, (struct situation_total){*in});

    if (report_allocated(sweep->report, total))
        value_add_to(&total->idle_ns, idle_ns);
    return total;
}

static void add_function_time(struct thread_sweep *sweep, struct open_gap *gap, uint32_t stack,
                              int64_t amount_ns)
{
    if (sweep->attribution->most_gaps)
        name_totals_add(&gap->functions,
                        idle_attribution_origin(sweep->attribution, sweep->report, stack)->function,
                        amount_ns);
}

static struct cause_total *total_of(struct thread_sweep *sweep, const struct thread_event *gap,
                                    enum cause cause)
{
    return usage_total(&sweep->attribution->usages.all[gap->where], gap->phase, cause);
}

/* Charges part of a gap to the situation `in`. Returns the time that lies in the selection. */
static int64_t add_part(struct thread_sweep *sweep, struct open_gap *gap,
                        const struct situation *in, int64_t start_ns, int64_t end_ns)
{
    const struct usages *usages = &sweep->attribution->usages;
    int64_t idle_ns = usages_selected_ns(usages, start_ns, end_ns);

    if (end_ns <= start_ns)
        return 0;
    if (!(gap->met_causes >> in->cause & 1))
        total_of(sweep, &gap->event, in->cause)->count +=
            filter_has_time(&usages->filter, start_ns);
    gap->met_causes |= 1u << in->cause;
    gap->cause_ns[in->cause] += idle_ns;
    if (idle_ns > 0)
        add_time(sweep, in, idle_ns);
    return idle_ns;
}

static void charge(struct thread_sweep *sweep, struct thread_track *track, struct open_gap *gap,
                   int64_t until_ns)
{
    struct situation in = situation_of(sweep, track, gap);
    int64_t idle_ns = add_part(sweep, gap, &in, track->now_ns, until_ns);
    int64_t from_ns = MAX(track->now_ns, sweep->attribution->usages.filter.from_ns);

    if (idle_ns > 0)
        total_of(sweep, &gap->event, in.cause)->exchange_ns += span_union_overlap(
            &sweep->exchanges, report_thread(sweep->report, track->thread)->process, from_ns,
            from_ns + idle_ns);
    if (!sweep->attribution->most_gaps || idle_ns == 0)
        return;
    ranges_add_to_totals(&gap->ranges, sweep->report, in.ranges, idle_ns);
    name_totals_add(&gap->calls, in.call, idle_ns);
    add_function_time(sweep, gap, in.stack, idle_ns);
}

static int compare_gaps(const void *left, const void *right)
{
    const struct described_gap *a = left, *b = right;
    int order = COMPARE(b->duration_ns, a->duration_ns);

    order = order ? order : COMPARE(a->start_ns, b->start_ns);
    return order ? order : COMPARE(a->place, b->place);
}

static void keep_longest_gaps(struct idle_attribution *attribution)
{
    ARRAY_SORT(&attribution->gaps, compare_gaps);
    attribution->gaps.count = MIN(attribution->gaps.count, attribution->most_gaps);
}

static uint32_t if_notable(struct name_total entry, int64_t gap_ns)
{
    return entry.amount >= gap_ns / 4 ? entry.key : 0;
}

static void list_gap(struct thread_sweep *sweep, struct open_gap *gap, bool has_launch)
{
    struct idle_attribution *attribution = sweep->attribution;
    const struct thread_event *event = &gap->event;
    int64_t gap_ns = usages_selected_ns(&attribution->usages, event->start_ns, end_of(event));
    struct described_gap described = {
        MAX(event->start_ns, attribution->usages.filter.from_ns),
        gap_ns,
        has_launch ? usages_selected_ns(&attribution->usages, event->start_ns, gap->launched_ns)
                   : VALUE_NULL,
        event->where,
        event->thread,
        event->what,
        if_notable(name_totals_innermost(&gap->ranges), gap_ns),
        if_notable(name_totals_largest(&gap->calls), gap_ns),
        if_notable(name_totals_largest(&gap->functions), gap_ns),
    };

    report_allocated(sweep->report, ARRAY_PUSH(&attribution->gaps, described));
    report_allocated(sweep->report, name_totals_finish(&gap->ranges));
    report_allocated(sweep->report, name_totals_finish(&gap->calls));
    report_allocated(sweep->report, name_totals_finish(&gap->functions));
    if (attribution->gaps.count / 2 > attribution->most_gaps)
        keep_longest_gaps(attribution);
}

/* Returns the cause of the gap's last part, from the launch's return to the start of the work. */
static enum cause last_cause(const struct open_gap *gap, enum host_state rest)
{
    if (rest == HOST_ELSEWHERE)
        return CAUSE_ELSEWHERE;
    if (end_of(&gap->event) - gap->launched_ns <= LONGEST_LATENCY_NS)
        return own_cause(&gap->event, CAUSE_LATENCY);
    return rest == HOST_UNKNOWN ? own_cause(&gap->event, CAUSE_UNKNOWN) : CAUSE_HELD;
}

static void close_gap(struct thread_sweep *sweep, struct open_gap *gap, enum host_state rest)
{
    const struct usages *usages = &sweep->attribution->usages;
    const struct thread_event *event = &gap->event;
    int64_t turn_ns = MIN(MAX(gap->first_until_ns, gap->launched_ns), end_of(event));
    struct situation in = {event->where, MIN(event->phase, PHASE_STEADY), gap->first_cause,
                           .state = rest};
    struct piece piece = {0, event->start_ns, event->duration_ns, event->what,
                          event->start_ns < usages->filter.from_ns ||
                              end_of(event) > usages->filter.to_ns};

    add_part(sweep, gap, &in, gap->launched_ns, turn_ns);
    in.cause = last_cause(gap, rest);
    add_part(sweep, gap, &in, turn_ns, end_of(event));
    for (enum cause cause = CAUSE_HOST; cause < CAUSE_COUNT; cause++) {
        if ((piece.amount_ns = gap->cause_ns[cause]) > 0)
            cause_total_add(total_of(sweep, event, cause), &piece, event->phase == PHASE_OUTLIER);
    }
    if (sweep->attribution->most_gaps && rest != HOST_ELSEWHERE)
        list_gap(sweep, gap, rest == HOST_LAUNCHED);
}

static int64_t sooner(int64_t next_ns, int64_t change_ns, int64_t now_ns)
{
    return change_ns > now_ns ? MIN(next_ns, change_ns) : next_ns;
}

static int64_t next_change(const struct thread_track *track, int64_t until_ns)
{
    const struct thread_event *spans[] = {&track->call, &track->state, &track->wait};
    int64_t now_ns = track->now_ns, next_ns = until_ns;

    for (size_t i = 0; i < COUNT_OF(spans); i++)
        next_ns = sooner(next_ns, end_of(spans[i]), now_ns);
    if (track->ranges.count > 0)
        next_ns = sooner(next_ns, track->ranges.items[track->ranges.count - 1].end_ns, now_ns);
    for (size_t i = 0; i < track->gaps.count; i++) {
        const struct open_gap *gap = &track->gaps.items[i];

        next_ns =
            sooner(sooner(next_ns, gap->first_until_ns, now_ns), gap->staging_from_ns, now_ns);
        next_ns = sooner(next_ns, gap->launched_ns, now_ns);
    }
    return next_ns;
}

static void drop_ended(struct thread_sweep *sweep, struct thread_track *track)
{
    while (track->ranges.count > 0 &&
           track->ranges.items[track->ranges.count - 1].end_ns <= track->now_ns)
        track->ranges.count--;
    for (size_t i = track->gaps.count; i-- > 0;) {
        if (track->gaps.items[i].launched_ns <= track->now_ns) {
            close_gap(sweep, &track->gaps.items[i], HOST_LAUNCHED);
            track->gaps.items[i] = track->gaps.items[--track->gaps.count];
        }
    }
}

/* Checks the sweep's cost limit. Each event costs one step for each open gap of its thread. */
static bool affords_step(struct thread_sweep *sweep, const struct thread_track *track)
{
    enum { GAP_STEPS_PER_ROW = 8 };

    sweep->steps += track->gaps.count;
    return report_affords(sweep->report, sweep->steps / GAP_STEPS_PER_ROW,
                          "many devices that wait for one thread");
}

static void advance(struct thread_sweep *sweep, struct thread_track *track, int64_t until_ns)
{
    while (track->now_ns < until_ns) {
        if (!affords_step(sweep, track)) {
            track->now_ns = INT64_MAX;
            drop_ended(sweep, track);
            return;
        }

        int64_t next_ns = track->gaps.count > 0 ? next_change(track, until_ns) : until_ns;

        for (size_t i = 0; i < track->gaps.count; i++)
            charge(sweep, track, &track->gaps.items[i], next_ns);
        track->now_ns = next_ns;
        drop_ended(sweep, track);
    }
}

/*
 * Opens a range. It is a child of the enclosing range if its midpoint lies inside. Testing its end
 * would fail, as rounding can make a child outlast its parent a little.
 */
static bool push_range(struct thread_track *track, const struct thread_event *range)
{
    int64_t middle_ns = range->start_ns + range->duration_ns / 2, end_ns = end_of(range);

    while (track->ranges.count > 0 &&
           track->ranges.items[track->ranges.count - 1].end_ns < middle_ns)
        track->ranges.count--;
    if (track->ranges.count > 0)
        end_ns = MIN(end_ns, track->ranges.items[track->ranges.count - 1].end_ns);
    return ARRAY_PUSH(&track->ranges, (struct open_range){end_ns, range->what});
}

/* Whether a call of this name returns only once the device has caught up. */
static bool waits_for_device(struct thread_sweep *sweep, uint32_t call)
{
    static const char *const words[] = {"Synchronize", "clFinish",      "clWaitForEvents",
                                        "Memcpy",      "clEnqueueRead", "clEnqueueMap",
                                        "Free"};
    uint64_t known = map_get(&sweep->call_roles, call, 0);
    const char *name = report_text(sweep->report, call);

    if (!known) {
        known = 1;
        for (size_t i = 0; name && i < COUNT_OF(words); i++)
            known = strstr(name, words[i]) ? 2 : known;
        map_put(&sweep->call_roles, call, 0, known);
    }
    return known == 2;
}

static void open_gap(struct thread_sweep *sweep, struct thread_track *track,
                     const struct thread_event *event)
{
    const struct thread_event *call = &track->call;
    struct open_gap gap = {
        *event,
        .first_until_ns = event->start_ns,
        .staging_from_ns = event->traits & GAP_AWAITS_PAGEABLE ? event->call_start_ns : INT64_MAX,
        .launched_ns = MIN(MAX(event->call_end_ns, event->start_ns), end_of(event)),
    };
    bool is_blocked = is_going_on(call, event->start_ns) && waits_for_device(sweep, call->what);

    if (is_blocked && (event->traits & GAP_FOLLOWS_PAGEABLE)) {
        gap.first_cause = CAUSE_STAGING;
        gap.first_until_ns = end_of(call);
    } else if (is_blocked && !(event->traits & GAP_FOLLOWS_RESULT) &&
               call->start_ns != event->call_start_ns) {
        /*
         * Blame the sync for the start of the gap, within two limits. One is the sync's own length,
         * as the host would have been only that far ahead without it. The other is TINY_GAP_NS past
         * the launch, as a longer delay (say, compiling the kernel) would happen anyway.
         */
        int64_t hidden_ns = value_add(gap.launched_ns - event->start_ns, TINY_GAP_NS);

        gap.first_cause = CAUSE_SYNC;
        gap.first_until_ns = event->start_ns + MIN(event->start_ns - call->start_ns,
                                                   MIN(event->duration_ns, hidden_ns));
        add_time(
            sweep,
            &(struct situation){event->where, MIN(event->phase, PHASE_STEADY), SYNC_ITSELF,
                                .ranges = stack_of_ranges(sweep, track), .call = call->what},
            usages_selected_ns(&sweep->attribution->usages, event->start_ns, gap.first_until_ns));
    }
    if (gap.launched_ns == event->start_ns)
        close_gap(sweep, &gap, HOST_LAUNCHED);
    else
        report_allocated(sweep->report, ARRAY_PUSH(&track->gaps, gap));
}

static void add_sample(struct thread_sweep *sweep, struct thread_track *track, struct open_gap *gap,
                       const struct thread_event *sample)
{
    struct situation in = situation_of(sweep, track, gap);
    uint32_t stack = up_to_call(sweep->report, sample->what, in.call);
    struct situation_total *total = in.stack || !stack ? NULL : add_time(sweep, &in, 0);
    int64_t weight_ns = sample->call_start_ns;

    if (!total)
        return;

    size_t situation = (size_t)(total - sweep->totals.items);
    struct sampled_stack *sampled =
        GROUP_OF(&sweep->sampled, situation, stack, (struct sampled_stack){situation, stack});

    if (!report_allocated(sweep->report, sampled))
        return;
    value_add_to(&total->sampled_ns, weight_ns);
    value_add_to(&sampled->weight_ns, weight_ns);
    add_function_time(sweep, gap, stack, weight_ns);
}

static struct thread_track *track_of(struct thread_sweep *sweep, const struct thread_event *event)
{
    if (!sweep->by_thread)
        sweep->by_thread =
            calloc((size_t)report_thread_count(sweep->report) + 1, sizeof(struct thread_track *));

    struct thread_track **track = sweep->by_thread ? &sweep->by_thread[event->thread] : NULL;

    if (track && !*track && (*track = calloc(1, sizeof **track)))
        **track = (struct thread_track){event->thread, event->start_ns};
    return report_allocated(sweep->report, track && *track) ? *track : NULL;
}

/* Moves a gap from the asking thread to `worker`, which must be advanced to `dequeue` first. */
static void pass_gap_to_worker(struct thread_sweep *sweep, struct thread_track *worker,
                               const struct thread_event *dequeue)
{
    struct thread_track *asker = sweep->by_thread[dequeue->what];

    if (!asker || asker == worker)
        return;
    advance(sweep, asker, dequeue->start_ns);
    for (size_t i = 0; i < asker->gaps.count; i++) {
        if (asker->gaps.items[i].event.where == dequeue->where) {
            report_allocated(sweep->report, ARRAY_PUSH(&worker->gaps, asker->gaps.items[i]));
            asker->gaps.items[i] = asker->gaps.items[--asker->gaps.count];
            return;
        }
    }
}

void thread_sweep_take(struct thread_sweep *sweep, const struct thread_event *event)
{
    struct thread_track *track = track_of(sweep, event);

    if (!track || !affords_step(sweep, track))
        return;
    advance(sweep, track, event->start_ns);
    if (event->kind == THREAD_RANGE)
        report_allocated(sweep->report, push_range(track, event));
    else if (event->kind == THREAD_GAP)
        open_gap(sweep, track, event);
    else if (event->kind == THREAD_DEQUEUE)
        pass_gap_to_worker(sweep, track, event);
    else if (event->kind == THREAD_STATE)
        track->state = *event;
    else if (event->kind == THREAD_WAIT)
        track->wait = *event;
    /* If calls nest, keep the outermost, which is the one that the program made. */
    else if (event->kind == THREAD_CALL && !is_going_on(&track->call, end_of(event) - 1))
        track->call = *event;
    if (event->kind != THREAD_SAMPLE ||
        !filter_has_time(&sweep->attribution->usages.filter, event->start_ns))
        return;
    for (size_t i = 0; i < track->gaps.count; i++)
        add_sample(sweep, track, &track->gaps.items[i], event);
}

void thread_sweep_take_unattributed(struct thread_sweep *sweep, const struct thread_event *gap,
                                    enum host_state state)
{
    close_gap(
        sweep,
        &(struct open_gap){*gap, .first_until_ns = gap->start_ns, .launched_ns = gap->start_ns},
        state);
}

static void add_share(struct thread_sweep *sweep, struct situation in, int64_t idle_ns)
{
    struct idle_attribution *to = sweep->attribution;
    struct idle_share share = {in, idle_ns};

    share.in.cause = in.cause == SYNC_ITSELF ? CAUSE_SYNC : in.cause;
    if (idle_ns > 0)
        report_allocated(sweep->report, in.cause == SYNC_ITSELF ? ARRAY_PUSH(&to->syncs, share)
                                                                : ARRAY_PUSH(&to->all, share));
}

/*
 * Divides each situation's idle time among its sampled stacks, by weight. Each share is computed
 * from the time that is still left, so that rounding loses nothing.
 */
static void share_out(struct thread_sweep *sweep)
{
    for (size_t i = 0; i < sweep->sampled.count; i++) {
        const struct sampled_stack *sampled = &sweep->sampled.items[i];
        struct situation_total *total = &sweep->totals.items[sampled->situation];
        struct situation in = total->in;
        double stretch = MIN((double)total->idle_ns / (double)MAX(total->sampled_ns, 1),
                             in.state == HOST_RUNNING ? MOST_STRETCH : 1);
        int64_t idle_ns =
            (int64_t)MIN((double)sampled->weight_ns * stretch + 0.5, (double)total->idle_ns);

        idle_ns = MIN(idle_ns, total->idle_ns);
        in.stack = sampled->stack;
        add_share(sweep, in, idle_ns);
        total->idle_ns -= idle_ns;
        total->sampled_ns = value_subtract(total->sampled_ns, sampled->weight_ns);
    }
    for (size_t i = 0; i < sweep->totals.count; i++)
        add_share(sweep, sweep->totals.items[i].in, sweep->totals.items[i].idle_ns);
}

void thread_sweep_finish(struct thread_sweep *sweep)
{
    for (uint32_t thread = 0; sweep->by_thread && thread <= report_thread_count(sweep->report);
         thread++) {
        struct thread_track *track = sweep->by_thread[thread];

        if (!track)
            continue;
        advance(sweep, track, INT64_MAX);
        free(track->ranges.items);
        free(track->gaps.items);
        free(track);
    }
    share_out(sweep);
    keep_longest_gaps(sweep->attribution);
    free(sweep->by_thread);
    GROUPS_FREE(&sweep->totals);
    GROUPS_FREE(&sweep->sampled);
    map_free(&sweep->call_roles);
    span_union_free(&sweep->exchanges);
}
