#include "analysis/cpu/excess_time.h"

#include <assert.h>

#include "analysis/common/origin.h"
#include "analysis/cpu/profile.h"
#include "analysis/ranks/communication.h"
#include "base/text.h"
#include "query/nesting.h"
#include "report/format/communication.h"

struct stack_sums {
    enum part_kind kind;
    bool is_other_thread;
    uint32_t stack;
    int64_t sums_ns[EXCESS_SIDES];
};

static bool is_wanted(const struct excess_time *excess, enum part_kind kind)
{
    return !excess->kinds || (excess->kinds & 1u << kind);
}

static struct part *known_part(const struct excess_time *excess, struct part key)
{
    return GROUP_FIND(&excess->parts, (uint64_t)key.name << 32 | key.module,
                      key.kind << 1 | key.is_other_thread);
}

/* Finds or adds a part. Returns NULL when memory runs out. */
static struct part *part_of(struct excess_time *excess, struct part key)
{
    struct part *part = GROUP_OF(&excess->parts, (uint64_t)key.name << 32 | key.module,
                                 key.kind << 1 | key.is_other_thread, key);

    report_allocated(excess->report, part);
    return part;
}

static void add_amounts(int64_t *sums_ns, const int64_t *amounts_ns)
{
    for (int side = 0; side < EXCESS_SIDES; side++)
        value_add_to(&sums_ns[side], amounts_ns[side]);
}

/* Divides an event between the sides with excess->share. False if neither side gets any time. */
static bool share(const struct excess_time *excess, struct occurrence *occurrence)
{
    if (!is_wanted(excess, occurrence->kind) ||
        !span_is_timed(occurrence->start_ns, occurrence->duration_ns))
        return false;
    if (occurrence->thread)
        occurrence->process = report_thread(excess->report, occurrence->thread)->process;
    excess->share(excess, occurrence);
    return occurrence->amounts_ns[SUSPECT] > 0 || occurrence->amounts_ns[USUAL] > 0;
}

static uint32_t group_of_range(void *context, const struct events *row)
{
    struct excess_time *excess = context;
    uint32_t name = events_id(row, RANGE_NAME);
    const char *text = report_text(excess->report, name);
    struct occurrence range = {PART_RANGE, .thread = events_id(row, RANGE_THREAD),
                               .start_ns = events_value(row, RANGE_START),
                               .duration_ns = events_value(row, RANGE_DURATION)};

    /* Skip the ranges on a device's timeline, as they repeat the host's. */
    if (!text || !share(excess, &range) ||
        report_process(excess->report, range.process)->pid == VALUE_NULL ||
        range_name_is_iteration(text) ||
        communication_of_range(text, report_text(excess->report, events_id(row, RANGE_DOMAIN)),
                               false)
            .form)
        return 0;

    const struct part *part =
        part_of(excess, (struct part){PART_RANGE, range.is_other_thread,
                                      .name = range_name_folded(excess->report, name)});

    return part ? (uint32_t)GROUP_NUMBER(&excess->parts, part) * EXCESS_SIDES +
                      (range.amounts_ns[SUSPECT] == 0)
                : 0;
}

static void add_range(void *context, uint32_t group, int64_t duration_ns)
{
    struct part *part = &((struct excess_time *)context)->parts.items[group / EXCESS_SIDES - 1];

    value_add_to(&part->sums_ns[group % EXCESS_SIDES], duration_ns);
}

static enum part_kind kind_of_wait(const struct report *report, uint32_t stack)
{
    static const char *const marks[] = {"pthread_", "futex", "sem_", "cnd_",   "mtx_",
                                        "_join",    "wait",  "poll", "select", "recv"};
    const char *function = report_text(report, report_stack_frame(report, stack)->function);

    for (size_t i = 0; function && i < COUNT_OF(marks); i++) {
        if (strstr(function, marks[i]))
            return PART_PARKED;
    }
    return PART_BLOCKED;
}

static void add_samples(struct excess_time *excess, size_t source, const struct filter *filter)
{
    struct report *report = excess->report;
    uint32_t cpu = report_name(report, "cpu"), wait = report_name(report, KIND_WAIT);
    uint32_t stack_count = report_stack_count(report);
    struct events rows = events_of(report, filter, TABLE_SAMPLES, TIMED_STACK_COLUMNS);

    scan_limit_to_source(&rows.scan, source);
    while (events_next(&rows)) {
        int64_t kind = events_value(&rows, SAMPLE_KIND);
        struct occurrence sample = {PART_FUNCTION, .thread = events_id(&rows, SAMPLE_THREAD),
                                    .stack = events_id(&rows, SAMPLE_STACK),
                                    .start_ns = events_value(&rows, SAMPLE_TIME),
                                    .duration_ns = events_value(&rows, SAMPLE_WEIGHT_NS)};

        if ((kind != cpu && kind != wait) || !sample.stack || sample.stack > stack_count ||
            !span_is_timed(sample.start_ns, sample.duration_ns))
            continue;
        if (kind == wait)
            sample.kind = kind_of_wait(report, sample.stack);
        else
            sample.start_ns -= sample.duration_ns;
        if (!share(excess, &sample))
            continue;

        struct stack_sums *sums =
            GROUP_OF(&excess->stacks, sample.stack, sample.kind << 1 | sample.is_other_thread,
                     (struct stack_sums){sample.kind, sample.is_other_thread, sample.stack});

        if (report_allocated(report, sums))
            add_amounts(sums->sums_ns, sample.amounts_ns);
    }
}

/* False for communication, and for the wait collector's calls, which are also wait samples. */
static bool is_own_work(const struct report *report, bool is_kernel, uint32_t name, uint32_t group)
{
    const char *text = report_text(report, name), *group_text = report_text(report, group);

    if (is_kernel)
        return text && !communication_of_kernel(text, group_text).form;
    return text && summary_compare_text(group_text, KIND_WAIT) != 0 &&
           (summary_compare_text(group_text, API_MPI) != 0 ||
            text_starts_with(text, MPI_FILE_PREFIX));
}

static void add_named(struct excess_time *excess, size_t source, const struct filter *filter,
                      enum part_kind kind)
{
    enum { NO_PART = -1 };
    bool is_kernel = kind == PART_KERNEL;
    const struct table_schema *schema = schema_of(is_kernel ? TABLE_KERNELS : TABLE_CALLS);
    int name_column = is_kernel ? KERNEL_NAME : CALL_NAME,
        group_column = is_kernel ? KERNEL_TYPE : CALL_API;
    struct map numbers = {0};
    struct events rows =
        events_of(excess->report, filter, is_kernel ? TABLE_KERNELS : TABLE_CALLS,
                  COLUMN_BITS(0, schema->start, schema->duration, name_column, group_column));

    scan_limit_to_source(&rows.scan, source);
    while (is_wanted(excess, kind) && events_next(&rows)) {
        uint32_t owner = events_id(&rows, 0), name = events_id(&rows, name_column),
                 group = events_id(&rows, group_column);
        struct occurrence event = {kind, is_kernel ? owner : 0, is_kernel ? 0 : owner,
                                   .start_ns = events_value(&rows, schema->start),
                                   .duration_ns = events_value(&rows, schema->duration)};

        if (!share(excess, &event))
            continue;

        uint64_t sort = (uint64_t)group << 1 | event.is_other_thread;
        uint64_t number = map_get(&numbers, name, sort);

        if (!number) {
            const struct part *part =
                is_own_work(excess->report, is_kernel, name, group)
                    ? part_of(excess,
                              (struct part){kind, event.is_other_thread,
                                            .name = function_name_demangled(excess->report, name)})
                    : NULL;

            number = part ? GROUP_NUMBER(&excess->parts, part) : (uint64_t)NO_PART;
            report_allocated(excess->report, map_put(&numbers, name, sort, number));
        }
        if (number != (uint64_t)NO_PART)
            add_amounts(excess->parts.items[number - 1].sums_ns, event.amounts_ns);
    }
    map_free(&numbers);
}

static void add_ready_time(struct excess_time *excess, size_t source, const struct filter *filter)
{
    uint32_t ready = report_name(excess->report, "ready");
    struct events rows =
        events_of(excess->report, filter, TABLE_THREAD_STATES,
                  COLUMN_BITS(STATE_THREAD, STATE_START, STATE_DURATION, STATE_NAME));

    scan_limit_to_source(&rows.scan, source);
    while (is_wanted(excess, PART_READY) && events_next(&rows)) {
        struct occurrence state = {PART_READY, .thread = events_id(&rows, STATE_THREAD),
                                   .start_ns = events_value(&rows, STATE_START),
                                   .duration_ns = events_value(&rows, STATE_DURATION)};
        struct part *part = events_value(&rows, STATE_NAME) == ready && share(excess, &state)
                                ? part_of(excess, (struct part){PART_READY, state.is_other_thread})
                                : NULL;

        if (part)
            add_amounts(part->sums_ns, state.amounts_ns);
    }
}

/* Ranges are sorted, and cost one each. Other rows are only scanned, and cost a quarter. */
uint64_t excess_row_estimate(const struct report *report)
{
    uint64_t read = report_row_estimate(report, TABLE_SAMPLES) +
                    report_row_estimate(report, TABLE_THREAD_STATES) +
                    report_row_estimate(report, TABLE_CALLS) +
                    report_row_estimate(report, TABLE_KERNELS);

    return (report_row_estimate(report, TABLE_RANGES) + read / 4) / report_source_count(report);
}

void excess_add(struct excess_time *excess, size_t source, const struct filter *filter)
{
    struct outermost_visitor visitor = {group_of_range, add_range, excess};

    if (is_wanted(excess, PART_RANGE))
        ranges_visit_outermost(excess->report, filter, &visitor);
    add_samples(excess, source, filter);
    add_named(excess, source, filter, PART_CALL);
    add_named(excess, source, filter, PART_KERNEL);
    add_ready_time(excess, source, filter);
}

static struct part part_of_frame(const struct report *report, enum part_kind kind,
                                 bool is_other_thread, uint32_t stack)
{
    const struct frame *frame = report_stack_frame(report, stack);

    return (struct part){kind, is_other_thread, .name = frame->function, .module = frame->module};
}

/* Adds the stack's time to each of its frames in the user's code, once even if it recurses. */
static void spread_stack(struct excess_time *excess, const uint32_t *origins, uint32_t place)
{
    const struct report *report = excess->report;
    const struct stack_sums *sums = &excess->stacks.items[place];
    uint32_t depth = 0;

    value_add_to(&excess->usual_ns[sums->kind][sums->is_other_thread], sums->sums_ns[USUAL]);
    for (uint32_t node = origins[sums->stack]; node;
         node = origins[report_stack_parent(report, node)])
        depth++;
    for (uint32_t node = origins[sums->stack]; node;
         node = origins[report_stack_parent(report, node)], depth--) {
        struct part *part =
            part_of(excess, part_of_frame(report, sums->kind, sums->is_other_thread, node));

        if (!part || part->last_counted == place + 1)
            continue;
        part->last_counted = place + 1;
        add_amounts(part->sums_ns, sums->sums_ns);
        if (sums->sums_ns[SUSPECT] > part->stack_ns) {
            part->stack_ns = sums->sums_ns[SUSPECT];
            part->stack = node;
            part->depth = depth;
        }
    }
}

static bool is_candidate(const struct excess_time *excess, const struct part *part)
{
    return (part->name || part->kind == PART_READY) && part->extra_ns > 0 &&
           !is_own_code(report_text(excess->report, part->name)) &&
           (!part->is_other_thread || (double)part->means_ns[SUSPECT] - (double)part->extra_ns / 2 >
                                          (double)part->means_ns[USUAL] * excess->stretch);
}

/* Returns the innermost part whose extra time is at least 3/4 of the largest of its kind. */
static struct part *innermost(struct excess_time *excess, enum part_kind kind, bool is_other_thread)
{
    struct part *parts = excess->parts.items, *best = NULL;
    int64_t least_ns = 0;

    for (int is_refining = 0; is_refining <= (kind < PART_CALL); is_refining++) {
        for (struct part *part = parts; part && part < parts + excess->parts.count; part++) {
            if (part->kind != kind || part->is_other_thread != is_other_thread ||
                part->extra_ns < least_ns || !is_candidate(excess, part))
                continue;
            if (!best || (!is_refining         ? part->extra_ns > best->extra_ns
                          : kind == PART_RANGE ? part->sums_ns[SUSPECT] < best->sums_ns[SUSPECT]
                                               : part->depth > best->depth))
                best = part;
        }
        least_ns = best ? best->extra_ns - best->extra_ns / 4 : 0;
    }
    return best;
}

/*
 * Whether the usual side also runs this function on the CPU. Without this check, a long start-up
 * could make the main loop look unusual.
 */
static bool is_on_both_sides(const struct excess_time *excess, const struct part *part)
{
    enum { LEAST_PART = 100 };
    struct part key = {PART_FUNCTION, part->is_other_thread, .name = part->name,
                       .module = part->module};
    const struct part *running = known_part(excess, key);

    return running && running->means_ns[USUAL] > part->extra_ns / LEAST_PART;
}

/*
 * Finds the call at which the suspect side's stack leaves the usual path. That call, such as
 * `save_checkpoint`, tells the user more than the `write` at the end of the stack.
 */
static struct part *first_unusual_caller(struct excess_time *excess, const uint32_t *origins,
                                         struct part *inner)
{
    const struct report *report = excess->report;
    int64_t usual_ns = excess->usual_ns[inner->kind][inner->is_other_thread];
    struct part *outermost = inner, *found = NULL;

    for (uint32_t node = inner->stack; (node = origins[report_stack_parent(report, node)]);) {
        struct part *caller =
            known_part(excess, part_of_frame(report, inner->kind, inner->is_other_thread, node));

        assert(caller); /* spread_stack added every frame of the stack */

        if (!found && usual_ns > 0 && caller->sums_ns[USUAL] > usual_ns / 10)
            found = outermost;
        if (found)
            caller->is_outer = caller != found;
        else if (is_candidate(excess, caller) && !is_on_both_sides(excess, caller))
            outermost = caller;
    }
    return found ? found : inner;
}

void excess_find_means(const struct excess_time *excess, struct part *part)
{
    for (int side = 0; side < EXCESS_SIDES; side++) {
        double divisor = excess->divisors[side];

        part->means_ns[side] =
            divisor > 0 ? (int64_t)MIN((double)MAX(part->sums_ns[side], 0) / divisor, 1e18) : 0;
    }
    part->extra_ns = part->means_ns[SUSPECT] - part->means_ns[USUAL];
}

void excess_settle(struct excess_time *excess)
{
    uint32_t *origins = excess->stacks.count > 0 ? origins_find(excess->report) : NULL;

    report_allocated(excess->report, origins || excess->stacks.count == 0);
    for (uint32_t place = 0; origins && place < excess->stacks.count; place++)
        spread_stack(excess, origins, place);
    for (size_t i = 0; i < excess->parts.count; i++)
        excess_find_means(excess, &excess->parts.items[i]);
    for (enum part_kind kind = 0; !report_has_failed(excess->report) && kind < PART_KIND_COUNT;
         kind++) {
        for (int is_other_thread = 0; is_other_thread <= 1; is_other_thread++) {
            struct part *part = innermost(excess, kind, is_other_thread);

            excess->main_parts[kind][is_other_thread] =
                part && part->stack && origins ? first_unusual_caller(excess, origins, part) : part;
        }
    }
    free(origins);
}

const struct part *excess_main_part(const struct excess_time *excess, enum part_kind kind,
                                    bool is_other_thread, int64_t least_ns)
{
    const struct part *part = excess->main_parts[kind][is_other_thread];

    return part && part->extra_ns >= least_ns ? part : NULL;
}

void excess_free(struct excess_time *excess)
{
    GROUPS_FREE(&excess->parts);
    GROUPS_FREE(&excess->stacks);
}
