#include "analysis/ranks/collectives.h"

#include <inttypes.h>

#include "analysis/ranks/communication.h"

struct matching {
    struct collectives *collectives;
    struct report *report;
    const struct filter *filter;
    struct map member_counts; /* by communicator */
    bool has_mismatch;
    ARRAY(struct exchange) kernels;
    uint32_t lifetime_calls[3];
    int64_t clock_error_ns;
};

static void judge_clocks(struct matching *matching)
{
    size_t count = report_source_count(matching->report);

    matching->collectives->has_one_clock = true;
    for (size_t i = 0; count > 1 && i < count; i++) {
        int64_t error_ns = report_source(matching->report, i)->clock_error_ns;

        matching->collectives->has_one_clock &= error_ns != VALUE_NULL;
        matching->clock_error_ns = MAX(matching->clock_error_ns, error_ns);
    }
}

static int64_t mark_of(const struct matching *matching, const struct exchange *part)
{
    return matching->collectives->has_one_clock ? part->start_ns : -part->duration_ns;
}

static const char *name_of(const struct matching *matching, uint32_t name)
{
    return name ? report_text(matching->report, name) : LOST_NAME;
}

static bool add_part(struct matching *matching, const struct exchange *part)
{
    struct collectives *collectives = matching->collectives;
    uint64_t communicator = (uint64_t)part->communicator, number = (uint64_t)part->collective;
    struct collective *collective =
        GROUP_OF(&collectives->all, communicator, number,
                 (struct collective){part->communicator, part->collective, INT64_MAX, INT64_MIN,
                                     INT64_MIN, .name = part->name});

    if (!collective)
        return false;
    if (collective->name != part->name && !matching->has_mismatch) {
        matching->has_mismatch = true;
        report_warn(matching->report,
                    "ranks disagree on a collective: rank %" PRId64
                    " called %s where another called %s",
                    collectives->members.all.items[part->member].rank,
                    name_of(matching, part->name), name_of(matching, collective->name));
    }
    collective->rank_count = (uint32_t)MIN(MAX(part->rank_count, 0), INT32_MAX);
    collective->member_count++;
    collective->unfinished_count += part->is_unfinished;
    collective->start_ns = MIN(collective->start_ns, part->start_ns);
    collective->last_start_ns = MAX(collective->last_start_ns, part->start_ns);
    collective->has_chosen |= collectives->members.all.items[part->member].is_chosen;
    if (mark_of(matching, part) >= collective->last_mark_ns) {
        collective->last_mark_ns = mark_of(matching, part);
        collective->last_member = part->member;
    }

    uint64_t reached = map_get(&collectives->reached, communicator, part->member);

    return (reached > 0 || map_put(&matching->member_counts, communicator, 0,
                                   map_get(&matching->member_counts, communicator, 0) + 1)) &&
           (reached > number ||
            map_put(&collectives->reached, communicator, part->member, number + 1));
}

static bool is_numbered(const struct exchange *exchange)
{
    return exchange->collective >= 0 && (exchange->is_kernel || exchange->communicator >= 0);
}

static void add_communication(struct lateness *late, const struct exchange *exchange,
                              int64_t duration_ns, bool is_counted)
{
    late->exchange_count += is_counted;
    value_add_to(&late->communication_ns, duration_ns);
    if (exchange->is_kernel ? exchange->is_point_to_point : !is_numbered(exchange))
        value_add_to(&late->unmatched_ns, duration_ns);
}

static bool gather(void *context, const struct exchange *exchange)
{
    struct matching *matching = context;
    bool counts = exchange_holds_up_its_rank(exchange);

    for (size_t i = 0; i < COUNT_OF(matching->lifetime_calls); i++)
        counts &= exchange->name != matching->lifetime_calls[i];
    if (counts && exchange->is_unfinished)
        matching->collectives->in_run[exchange->member].stuck_in = exchange->name;
    if (counts) {
        add_communication(&matching->collectives->in_run[exchange->member], exchange,
                          exchange->duration_ns, true);
        add_communication(
            &matching->collectives->in_span[exchange->member], exchange,
            filter_overlap_ns(matching->filter, exchange->start_ns, exchange->duration_ns),
            filter_has_time(matching->filter, exchange->start_ns));
    }
    if (!exchange->is_kernel)
        return !is_numbered(exchange) || add_part(matching, exchange);
    return exchange->is_point_to_point || ARRAY_PUSH(&matching->kernels, *exchange);
}

static int compare_kernels(const void *left, const void *right)
{
    const struct exchange *a = left, *b = right;
    int order = a->name != b->name ? COMPARE(a->name, b->name) : COMPARE(a->member, b->member);

    return order ? order : COMPARE(a->start_ns, b->start_ns);
}

/*
 * For the kernels named the same as kernels[0], sets `collective` to each one's position among its
 * rank's. Returns how many such kernels there are.
 */
static size_t number_kernels(struct matching *matching, struct exchange *kernels, size_t available)
{
    int64_t fewest = INT64_MAX, most = 0;
    size_t count = 0;

    for (; count < available && kernels[count].name == kernels[0].name; count++) {
        struct exchange *kernel = &kernels[count];

        kernel->communicator = -1 - (int64_t)kernel->name;
        kernel->collective =
            count > 0 && kernel[-1].member == kernel->member ? kernel[-1].collective + 1 : 0;
        if (count + 1 == available || kernel[1].name != kernel->name ||
            kernel[1].member != kernel->member) {
            fewest = MIN(fewest, kernel->collective);
            most = MAX(most, kernel->collective);
        }
    }
    if (fewest != most)
        report_warn(matching->report,
                    "the ranks ran different numbers of some collectives, which are matched by "
                    "their order; %s",
                    matching->collectives->has_one_clock ? "waits may be missed"
                                                         : "those are left out");
    for (size_t i = 0; fewest != most && !matching->collectives->has_one_clock && i < count; i++)
        kernels[i].collective = VALUE_NULL;
    return count;
}

static bool match_kernels(struct matching *matching)
{
    struct exchange *kernels = matching->kernels.items;
    size_t count = matching->kernels.count;
    bool ok = true;

    ARRAY_SORT(&matching->kernels, compare_kernels);
    for (size_t i = 0; i < count;)
        i += number_kernels(matching, kernels + i, count - i);
    for (size_t i = 0; ok && i < count; i++)
        ok = !is_numbered(&kernels[i]) || add_part(matching, &kernels[i]);
    return ok;
}

uint32_t collectives_next_absent(const struct collectives *collectives,
                                 const struct collective *collective, uint32_t from)
{
    for (uint32_t member = from;
         collective->unfinished_count > 0 && member < collectives->members.all.count; member++) {
        uint64_t reached =
            map_get(&collectives->reached, (uint64_t)collective->communicator, member);

        if (reached <= (uint64_t)collective->number &&
            (reached > 0 || collective->communicator == 0))
            return member;
    }
    return NO_MEMBER;
}

/* Corrects `last_member` where ranks are missing, as a missing rank may have been the last. */
static void judge_lacking_parts(struct matching *matching)
{
    struct collectives *collectives = matching->collectives;
    bool lacks_ranks = false;
    uint64_t steps = 0;

    for (size_t i = 0; i < collectives->all.count; i++) {
        struct collective *collective = &collectives->all.items[i];

        steps += collective->unfinished_count > 0 ? collectives->members.all.count : 0;
        if (!report_affords(matching->report, steps / STEPS_PER_ROW, "many unfinished collectives"))
            return;

        uint32_t absent = collectives_next_absent(collectives, collective, 0);
        uint64_t recorded =
            collective->communicator == 0
                ? MIN(collectives->members.all.count, collective->rank_count)
                : map_get(&matching->member_counts, (uint64_t)collective->communicator, 0);

        collective->is_in_span = filter_has_time(matching->filter, collective->start_ns) &&
                                 filter_has_time(matching->filter, collective->last_start_ns);
        for (uint32_t other = absent; other != NO_MEMBER;
             other = collectives_next_absent(collectives, collective, other + 1)) {
            collective->has_chosen |= collectives->members.all.items[other].is_chosen;
            /*
             * Prefer to blame an absent rank that isn't stuck, as a stuck one may be waiting too.
             */
            if (collectives->in_run[absent].stuck_in && !collectives->in_run[other].stuck_in)
                absent = other;
        }
        if (absent != NO_MEMBER) {
            collective->last_member = absent;
            collective->last_mark_ns = INT64_MAX;
        } else if (collective->member_count <
                   (collective->unfinished_count > 0 ? collective->rank_count : recorded)) {
            collective->last_member = NO_MEMBER;
        } else {
            lacks_ranks |= collective->member_count < collective->rank_count;
        }
    }
    if (lacks_ranks)
        report_warn(matching->report, "some ranks of the collectives are not in the report; "
                                      "the one named as last is only the last of the rest");
}

/* How long a rank waited for the last rank. 0 if it left without waiting, as in a broadcast. */
static int64_t wait_of(const struct matching *matching, const struct collective *collective,
                       const struct exchange *part)
{
    if (collective->last_mark_ns == INT64_MAX)
        return part->is_unfinished ? part->duration_ns : 0;

    int64_t lead_ns = value_subtract(collective->last_mark_ns, mark_of(matching, part));

    if (!matching->collectives->has_one_clock)
        return part->is_rooted ? 0 : lead_ns;
    return value_subtract(lead_ns, part->duration_ns) <= matching->clock_error_ns
               ? MIN(lead_ns, part->duration_ns)
               : 0;
}

static bool add_wait(void *context, const struct exchange *part)
{
    struct matching *matching = context;
    struct collective *collective =
        is_numbered(part) ? GROUP_FIND(&matching->collectives->all, (uint64_t)part->communicator,
                                       (uint64_t)part->collective)
                          : NULL;

    if (!collective)
        return true;

    int64_t wait_ns =
        collective->last_member != NO_MEMBER ? wait_of(matching, collective, part) : 0;
    struct lateness *own[] = {&matching->collectives->in_run[part->member],
                              &matching->collectives->in_span[part->member]};

    value_add_to(&collective->waited_ns, wait_ns);
    for (int i = 0; i < (collective->is_in_span ? 2 : 1); i++) {
        own[i]->collective_count++;
        value_add_to(&own[i]->itself_waited_ns, wait_ns);
    }
    return true;
}

static int compare_collectives(const void *left, const void *right)
{
    const struct collective *a = left, *b = right;
    int order = COMPARE(b->unfinished_count > 0, a->unfinished_count > 0);

    order = order ? order : COMPARE(b->waited_ns, a->waited_ns);
    return order ? order : COMPARE(a->start_ns, b->start_ns);
}

static void charge_to_last(struct lateness *last, const struct collective *collective)
{
    last->times_last++;
    /* If the last rank never came, add_wait has not counted this collective for it. */
    last->collective_count += collective->last_mark_ns == INT64_MAX;
    value_add_to(&last->others_waited_ns, collective->waited_ns);
    value_add_to(&last->each_waited_ns, collective_delay_ns(collective));
    last->worst = last->worst ? last->worst : collective;
    if (!last->longest || collective->waited_ns > last->longest->waited_ns)
        last->longest = collective;
}

static void charge_all_waits(struct collectives *collectives)
{
    ARRAY_SORT(&collectives->all, compare_collectives);
    for (size_t i = 0; i < collectives->all.count; i++) {
        const struct collective *collective = &collectives->all.items[i];

        if (collective->waited_ns > 0)
            charge_to_last(&collectives->in_run[collective->last_member], collective);
        if (collective->waited_ns > 0 && collective->is_in_span)
            charge_to_last(&collectives->in_span[collective->last_member], collective);
    }
}

static void load(struct collectives *collectives, const struct summary_request *request)
{
    struct report *report = request->report;
    const struct members *members = &collectives->members;
    struct matching matching = {collectives, report, &request->filter,
                                .lifetime_calls = {report_name(report, "MPI_Init"),
                                                   report_name(report, "MPI_Init_thread"),
                                                   report_name(report, "MPI_Finalize")}};

    if (!members_load(&collectives->members, report, &request->filter))
        return;
    collectives->in_run = calloc(members->all.count + 1, sizeof *collectives->in_run);
    collectives->in_span = calloc(members->all.count + 1, sizeof *collectives->in_span);
    if (!report_allocated(report, collectives->in_run && collectives->in_span) ||
        members->all.count < 2)
        return;
    judge_clocks(&matching);
    exchanges_visit_calls(report, &FILTER_ALL, members, gather, &matching);

    bool has_calls = collectives->all.count > 0;

    exchanges_visit_kernels(report, &FILTER_ALL, members, gather, &matching);
    report_allocated(report, match_kernels(&matching));
    judge_lacking_parts(&matching);
    if (has_calls)
        exchanges_visit_calls(report, &FILTER_ALL, members, add_wait, &matching);
    for (size_t i = 0; i < matching.kernels.count && !report_has_failed(report); i++)
        add_wait(&matching, &matching.kernels.items[i]);
    charge_all_waits(collectives);
    group_index_free(&collectives->all.index);
    map_free(&matching.member_counts);
    free(matching.kernels.items);
}

uint32_t least_communicating_other(const struct lateness *all, size_t count, uint32_t member)
{
    uint32_t least = NO_MEMBER;

    for (uint32_t other = 0; other < count; other++) {
        if (other != member &&
            (least == NO_MEMBER || all[other].communication_ns < all[least].communication_ns))
            least = other;
    }
    return least;
}

const struct collectives *collectives_of(const struct summary_request *request,
                                         struct collectives *own)
{
    struct collectives *collectives = request->collectives ? request->collectives : own;

    if (!collectives->members.of_process && !report_has_failed(request->report))
        load(collectives, request);
    return report_has_failed(request->report) ? NULL : collectives;
}

void collectives_free(struct collectives *collectives)
{
    members_free(&collectives->members);
    GROUPS_FREE(&collectives->all);
    free(collectives->in_span);
    free(collectives->in_run);
    map_free(&collectives->reached);
}
