/*
 * The finding `straggler`: the rank that the other ranks wait for.
 *
 * The first suspect is the rank that delays the others at collectives more than they delay it. But
 * that rank may itself have been held up in a receive, and some jobs wait only in receives. The
 * straggler is then the rank that spends far less time in communication than any other.
 */
#include <inttypes.h>
#include <stdio.h>

#include "analysis/findings/diagnosis.h"
#include "analysis/ranks/collectives.h"

#define TITLE "One rank keeps the others waiting"
#define SHARE_WORK                                                                                 \
    "Share the work out evenly, or check that host's other load, binding and devices."

enum {
    /* The fewest exchanges for a finding. With fewer, a rank can be late by chance. */
    LEAST_EXCHANGES = 10,
    NOTABLE_PART = 4,
};

static const struct finding_kind late = {FINDING_STRAGGLER, TITLE, "the run", SHARE_WORK,
                                         "stragglers"};
static const struct finding_kind uneven = {FINDING_STRAGGLER, TITLE, "the run", SHARE_WORK,
                                           "stragglers,imbalance"};
static const struct finding_kind absent = {
    FINDING_STRAGGLER, "A rank never came to a collective", "the run",
    "Find out what that rank was doing at the end. If it was waiting too, the ranks disagree on the order of their calls.",
    "collectives"};

struct verdict {
    uint32_t member; /* or NO_MEMBER */
    int64_t saving_ns;
    bool is_by_collectives;
};

static int64_t net_delay_ns(const struct lateness *rank)
{
    return value_subtract(rank->each_waited_ns, rank->itself_waited_ns);
}

static bool never_came(const struct lateness *rank)
{
    return rank->longest && rank->longest->last_mark_ns == INT64_MAX;
}

static struct verdict judge_collectives(const struct lateness *all, size_t count)
{
    int64_t least_unmatched_ns = INT64_MAX;
    uint32_t worst = 0;

    for (uint32_t member = 0; member < count; member++) {
        worst = net_delay_ns(&all[member]) > net_delay_ns(&all[worst]) ? member : worst;
        least_unmatched_ns = MIN(least_unmatched_ns, all[member].unmatched_ns);
    }

    int64_t delay_ns = net_delay_ns(&all[worst]);
    bool was_held_up = !never_came(&all[worst]) &&
                       value_subtract(all[worst].unmatched_ns, least_unmatched_ns) > delay_ns / 2;

    return (struct verdict){all[worst].longest && !was_held_up ? worst : NO_MEMBER, delay_ns, true};
}

static int64_t life_ns(const struct report *report, const struct member *member)
{
    const struct report_source *source = report_source(report, member->source);

    return value_subtract(source->end_ns, source->start_ns);
}

static struct verdict judge_communication(const struct report *report,
                                          const struct members *members, const struct lateness *all)
{
    uint32_t least = least_communicating_other(all, members->all.count, NO_MEMBER);
    uint32_t next = least_communicating_other(all, members->all.count, least);
    int64_t lead_ns = value_subtract(all[next].communication_ns, all[least].communication_ns);
    /* A rank with another role, or a shorter recording, communicates less without being late. */
    bool is_alike = all[least].exchange_count > all[next].exchange_count / 2 &&
                    value_subtract(life_ns(report, &members->all.items[next]),
                                   life_ns(report, &members->all.items[least])) < lead_ns / 2;
    /* The lead must lie outside collectives, which judge_collectives has already checked. */
    bool is_news = false;

    for (size_t i = 0; i < members->all.count; i++)
        is_news |= value_subtract(all[i].unmatched_ns, all[least].unmatched_ns) > lead_ns / 2;
    return (struct verdict){is_alike && is_news ? least : NO_MEMBER, lead_ns};
}

static struct verdict judge(const struct report *report, const struct members *members,
                            const struct lateness *all, int64_t run_ns)
{
    struct verdict verdict = judge_collectives(all, members->all.count);

    if (verdict.member == NO_MEMBER || !diagnosis_is_worthwhile(verdict.saving_ns, run_ns))
        verdict = judge_communication(report, members, all);
    if (!diagnosis_is_worthwhile(verdict.saving_ns, run_ns))
        verdict.member = NO_MEMBER;
    return verdict;
}

struct pair {
    const struct members *members;
    uint32_t sides[EXCESS_SIDES];
};

static void share(const struct excess_time *excess, struct occurrence *event)
{
    const struct pair *pair = excess->context;

    for (int side = 0; side < EXCESS_SIDES; side++) {
        if (pair->members->of_process[event->process] == pair->sides[side])
            event->amounts_ns[side] = event->duration_ns;
    }
}

/* Names what the straggler spends more time on than the rank that waits the most. */
static void add_causes(struct diagnosis *diagnosis, const struct collectives *collectives,
                       struct verdict verdict, struct finding *finding)
{
    const struct members *members = &collectives->members;
    const struct lateness *all = collectives->in_span;
    struct pair pair = {members, {verdict.member, verdict.member == 0}};
    /* Leave out parked threads: a rank's idle threads are parked for its whole life. */
    struct excess_time excess = {diagnosis->report, share, &pair, ~(1u << PART_PARKED), {1, 1}};

    if (summary_is_too_slow(diagnosis->request, "findings",
                            EXCESS_SIDES * excess_row_estimate(diagnosis->report)))
        return;
    for (uint32_t other = 0; other < members->all.count; other++) {
        if (other != verdict.member &&
            all[other].communication_ns > all[pair.sides[USUAL]].communication_ns)
            pair.sides[USUAL] = other;
    }
    for (int side = 0; side < EXCESS_SIDES; side++) {
        const struct member *member = &members->all.items[pair.sides[side]];
        struct filter filter = filter_of_all_owners(&diagnosis->request->filter);
        char rank[24];

        snprintf(rank, sizeof rank, "%" PRId64, member->rank);
        filter.ranks = rank;
        excess_add(&excess, member->source, &filter);
    }
    excess_settle(&excess);
    evidence_add_excess(&finding->evidence, &excess, verdict.saving_ns / NOTABLE_PART,
                        " Its extra time is spent ", false);
    /* `uneven` advises -r imbalance, which helps only with all ranks and a function or kernel. */
    if (finding->kind == &late && !filter_has_owners(&diagnosis->request->filter) &&
        (excess_main_part(&excess, PART_FUNCTION, false, 0) ||
         excess_main_part(&excess, PART_KERNEL, false, 0)))
        finding->kind = &uneven;
    excess_free(&excess);
}

static void add_facts(struct buffer *evidence, struct report *report,
                      const struct collectives *collectives, struct verdict verdict)
{
    const struct lateness *all = collectives->in_span, *rank = &all[verdict.member];

    if (!verdict.is_by_collectives) {
        uint32_t next =
            least_communicating_other(all, collectives->members.all.count, verdict.member);

        buffer_printf(evidence, " spent %s in communication, and every other rank at least %s.",
                      text_duration(rank->communication_ns).text,
                      text_duration(all[next].communication_ns).text);
    } else if (never_came(rank)) {
        buffer_printf(evidence, " never came to %s. On average the others waited %s for it.",
                      name_phrase(report, rank->longest->name).text,
                      text_duration(rank->each_waited_ns).text);
        if (collectives->in_run[verdict.member].stuck_in)
            buffer_printf(evidence, " At the end it was itself waiting, in %s.",
                          name_phrase(report, collectives->in_run[verdict.member].stuck_in).text);
    } else {
        buffer_printf(
            evidence,
            " came last to %s of %s. On average the others waited %s for it, longest in %s; it waited %s itself.",
            text_count(rank->times_last).text,
            text_quantity(rank->collective_count, "collective", "collectives").text,
            text_duration(rank->each_waited_ns).text, name_phrase(report, rank->longest->name).text,
            text_duration(rank->itself_waited_ns).text);
    }
}

static void add_finding(struct diagnosis *diagnosis, const struct collectives *collectives,
                        struct verdict verdict)
{
    const struct member *member = &collectives->members.all.items[verdict.member];
    const struct lateness *rank = &collectives->in_span[verdict.member];
    const struct collective *example = verdict.is_by_collectives ? rank->worst : NULL;
    uint32_t host = report_source(diagnosis->report, member->source)->host;
    struct finding finding = {&late,
                              MIN(verdict.saving_ns, diagnosis->run_ns),
                              diagnosis->run_ns,
                              VALUE_NULL,
                              0,
                              member->source,
                              member->process,
                              VALUE_NULL};

    /* End the finding's span after the last rank's start, so that it selects the collective. */
    if (example) {
        finding.start_ns = example->start_ns;
        finding.duration_ns =
            MAX(collective_delay_ns(example),
                value_add(value_subtract(example->last_start_ns, example->start_ns), 1));
    }
    if (example && never_came(rank))
        finding.kind = &absent;

    struct buffer *evidence = diagnosis_add(diagnosis, finding);

    if (!evidence)
        return;
    buffer_printf(evidence, "Rank %" PRId64 "%s%s", member->rank, host ? " on " : "",
                  host ? report_text(diagnosis->report, host) : "");
    add_facts(evidence, diagnosis->report, collectives, verdict);
    if (finding.kind != &absent || !collectives->in_run[verdict.member].stuck_in)
        add_causes(diagnosis, collectives, verdict,
                   &diagnosis->findings.items[diagnosis->findings.count - 1]);
}

static void judge_selection(struct diagnosis *diagnosis, const struct collectives *collectives)
{
    const struct report *report = diagnosis->report;
    const struct members *members = &collectives->members;
    struct filter span = filter_of_all_owners(&diagnosis->request->filter);
    struct verdict verdict =
        judge(report, members, collectives->in_span, report_run_ns(report, &span));

    if (verdict.member == NO_MEMBER || !collectives->members.all.items[verdict.member].is_chosen)
        return;

    const struct lateness *rank = &collectives->in_span[verdict.member];
    bool is_habit =
        (verdict.is_by_collectives ? rank->times_last : rank->exchange_count) >= LEAST_EXCHANGES;

    if (is_habit ||
        judge(report, members, collectives->in_run, report_run_ns(report, &FILTER_ALL)).member ==
            verdict.member)
        add_finding(diagnosis, collectives, verdict);
}

void find_straggler(struct diagnosis *diagnosis)
{
    struct collectives own = {0};
    const struct collectives *collectives = collectives_of(diagnosis->request, &own);

    if (collectives && collectives->members.all.count > 1)
        judge_selection(diagnosis, collectives);
    collectives_free(&own);
}
