/* Which rank made the others wait: in each collective, and over all collectives. */
#include "analysis/ranks/collectives.h"
#include "base/number_list.h"

enum { BRIEF_ROWS = 5 };

static bool is_selected(const struct collective *collective)
{
    return collective->is_in_span && collective->has_chosen;
}

static bool has_communication(const struct collectives *collectives, const struct lateness *all)
{
    for (size_t i = 0; i < collectives->members.all.count; i++) {
        if (all[i].exchange_count > 0 || all[i].communication_ns > 0 || all[i].collective_count > 0)
            return true;
    }
    return false;
}

#define UNMATCHED                                                                                          \
    "the ranks only send, receive, wait in gloo or start collectives that don't block, and those are not " \
    "matched"

static void explain_empty(const struct summary_request *request,
                          const struct collectives *collectives)
{
    if (collectives->members.all.count > 1 && !has_communication(collectives, collectives->in_run))
        summary_explain(
            request,
            "the report has no communication between its ranks; gloo's shows in waits, which only `--trace wait` records");
}

static void write_collective(const struct summary_request *request,
                             const struct collectives *collectives,
                             const struct collective *collective)
{
    const struct member *members = collectives->members.all.items;
    struct number_list absent = {0};

    for (uint32_t member = NO_MEMBER;
         (member = collectives_next_absent(collectives, collective, member + 1)) != NO_MEMBER;)
        number_list_add(&absent, members[member].rank);

    bool is_judged = collective->last_member != NO_MEMBER;
    bool has_unnamed =
        collective->unfinished_count > 0 && collective->member_count < collective->rank_count;
    struct cell cells[] = {
        cell_if(is_judged, cell_integer(collective->waited_ns)),
        cell_integer(is_judged && (collective->waited_ns > 0 || absent.count > 0)
                         ? members[collective->last_member].rank
                         : VALUE_NULL),
        cell_integer(collective->start_ns),
        cell_integer(collective->member_count),
        cell_integer(collective->unfinished_count),
        cell_text(absent.count > 0 ? number_list_finish(&absent)
                  : has_unnamed    ? "unknown"
                                   : NULL),
        cell_if(collective->communicator >= 0, cell_integer(collective->communicator)),
        cell_integer(collective->number),
        summary_name(request, collective->name),
    };
    /* Link the row to the last rank, and to the time in which the other ranks waited for it. */
    struct identity identity = {0};

    if (is_judged)
        identity =
            (struct identity){.source = identity_source(members[collective->last_member].source),
                              .process = members[collective->last_member].process,
                              .duration_ns = cell_integer(collective_delay_ns(collective))};
    sink_identify(request->sink, identity);
    summary_row(request, cells);
    report_free_text(request->report, &absent.text);
}

static void summarize_collectives(const struct summary_request *request)
{
    enum { UNFINISHED = 4, ABSENT, COMMUNICATOR };
    static const struct column columns[] = {
        {"waited_ns", STYLE_DURATION}, {"last_rank", STYLE_PLAIN},  {"start_ns", STYLE_INSTANT},
        {"ranks", STYLE_COUNT},        {"unfinished", STYLE_COUNT}, {"absent", STYLE_NAME},
        {"communicator", STYLE_PLAIN}, {"collective", STYLE_PLAIN}, {"name", STYLE_FUNCTION},
    };
    struct collectives own = {0};
    const struct collectives *collectives = collectives_of(request, &own);
    size_t count = collectives ? collectives->all.count : 0;
    uint32_t needless = request->brief ? COLUMN_BIT(COMMUNICATOR) : 0;
    bool has_unfinished = false;

    for (size_t i = 0; i < count; i++)
        has_unfinished |= collectives->all.items[i].unfinished_count > 0 &&
                          is_selected(&collectives->all.items[i]);
    if (!has_unfinished)
        needless |= COLUMN_BIT(UNFINISHED) | COLUMN_BIT(ABSENT);
    if (collectives) {
        summary_begin(request, columns, COUNT_OF(columns), needless);
        for (size_t i = 0, told = 0; i < count && (!request->brief || told < BRIEF_ROWS); i++) {
            if (is_selected(&collectives->all.items[i])) {
                write_collective(request, collectives, &collectives->all.items[i]);
                told++;
            }
        }
        if (count == 0 && collectives->members.all.count > 1)
            summary_explain(request, UNMATCHED);
        explain_empty(request, collectives);
    }
    collectives_free(&own);
}

static int compare_stragglers(const void *left, const void *right)
{
    const struct lateness *a = *(const struct lateness *const *)left,
                          *b = *(const struct lateness *const *)right;

    return a->others_waited_ns != b->others_waited_ns
               ? COMPARE(b->others_waited_ns, a->others_waited_ns)
               : COMPARE(a, b);
}

static void write_stragglers(const struct summary_request *request,
                             const struct collectives *collectives,
                             const struct lateness **stragglers)
{
    enum { SHARE = 2, WORST = 6, EACH, COLLECTIVES, COMMUNICATION, OTHERS_COMMUNICATION };
    static const struct column columns[] = {
        {"rank", STYLE_PLAIN},
        {"host", STYLE_NAME},
        {"share_percent", STYLE_PERCENT},
        {"others_waited_ns", STYLE_DURATION},
        {"times_last", STYLE_COUNT},
        {"itself_waited_ns", STYLE_DURATION},
        {"worst_in", STYLE_FUNCTION},
        {"each_waited_ns", STYLE_DURATION},
        {"collectives", STYLE_COUNT},
        {"communication_ns", STYLE_DURATION},
        {"others_communication_ns", STYLE_DURATION},
    };
    const struct lateness *all = collectives->in_span;
    size_t count = collectives->members.all.count, told = 0;
    bool is_matched = collectives->all.count > 0, has_rows = has_communication(collectives, all);
    uint32_t needless = COLUMN_BIT(OTHERS_COMMUNICATION) |
                        (!is_matched      ? COLUMN_BIT(COMMUNICATION) - COLUMN_BIT(SHARE)
                         : request->brief ? COLUMN_BIT(OTHERS_COMMUNICATION) - COLUMN_BIT(EACH)
                                          : 0);

    summary_begin(request, columns, COUNT_OF(columns), needless);

    uint32_t least = least_communicating_other(all, count, NO_MEMBER);
    uint32_t second = least_communicating_other(all, count, least);
    int64_t total_ns = 0;

    for (uint32_t member = 0; member < count; member++) {
        stragglers[member] = &all[member];
        value_add_to(&total_ns, all[member].others_waited_ns);
    }
    array_sort(stragglers, count, sizeof *stragglers, compare_stragglers);
    for (size_t i = 0; has_rows && i < count; i++) {
        const struct lateness *late = stragglers[i];
        const struct member *member = &collectives->members.all.items[late - all];
        struct cell cells[] = {
            cell_integer(member->rank),
            summary_name(request, report_source(request->report, member->source)->host),
            cell_percent(late->others_waited_ns, total_ns),
            cell_if(is_matched, cell_integer(late->others_waited_ns)),
            cell_if(is_matched, cell_integer(late->times_last)),
            cell_if(is_matched, cell_integer(late->itself_waited_ns)),
            summary_name(request, late->worst ? late->worst->name : 0),
            cell_if(is_matched, cell_integer(late->each_waited_ns)),
            cell_integer(late->collective_count),
            cell_integer(late->communication_ns),
            cell_integer(all[late == &all[least] ? second : least].communication_ns),
        };

        if (member->is_chosen && (!request->brief || (late->worst && told++ < BRIEF_ROWS)))
            summary_row(request, cells);
    }
    if (has_rows && !is_matched && !request->brief && !request->is_unasked)
        report_warn(request->report,
                    UNMATCHED "; so `stragglers` has only their time in communication, of which a "
                              "straggler has the least");
    explain_empty(request, collectives);
}

static void summarize_stragglers(const struct summary_request *request)
{
    struct collectives own = {0};
    const struct collectives *collectives = collectives_of(request, &own);
    const struct lateness **stragglers =
        collectives ? calloc(collectives->members.all.count + 1, sizeof *stragglers) : NULL;

    if (report_allocated(request->report, stragglers))
        write_stragglers(request, collectives, stragglers);
    free(stragglers);
    collectives_free(&own);
}

const struct summary stragglers_summary = {
    .name = "stragglers",
    .help = "the ranks that made the others wait",
    .title = "Stragglers",
    .write = summarize_stragglers,
    .rows = "communication",
    .compares_ranks = true,
    .is_default = true,
};

const struct summary collectives_summary = {
    .name = "collectives",
    .help = "who came last to each collective",
    .title = "Collectives",
    .brief_title = "Longest waits in collectives",
    .write = summarize_collectives,
    .rows = "collective with the starts of all its ranks",
    .compares_ranks = true,
    .is_default = true,
};
