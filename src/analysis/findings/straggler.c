/* A rank that the others wait for more than it waits for them. */
#include <inttypes.h>

#include "analysis/findings/inquiry.h"
#include "analysis/ranks/meetings.h"

static const struct finding_kind kind = {
    "straggler",
    "One rank keeps the others waiting",
    "the run",
    "`stats -r imbalance` names what takes longer there. Share the work out evenly, or check that host's other load, binding and devices.",
};

struct lateness {
    int64_t delay_ns, times; /* the first as each of the others felt it */
    const struct meeting *worst;
};

static int64_t delay_of(const struct meeting *meeting)
{
    return meeting->waited_ns / MAX((int64_t)meeting->member_count - 1, 1);
}

static void tell(struct inquiry *inquiry, const struct meetings *meetings,
                 const struct lateness *late, uint32_t member)
{
    const struct member *rank = &meetings->members.all.items[member];
    uint32_t host = report_source(inquiry->report, rank->source)->host;
    int64_t saving_ns = value_subtract(late->delay_ns, meetings->waited_ns[member]);
    struct buffer *evidence =
        late->worst ? inquiry_add(inquiry, (struct finding){&kind, MIN(saving_ns, inquiry->run_ns),
                                                            inquiry->run_ns, late->worst->start_ns,
                                                            delay_of(late->worst), rank->source,
                                                            rank->process, VALUE_NULL})
                    : NULL;

    if (!evidence)
        return;
    buffer_printf(evidence,
                  "Rank %" PRId64
                  "%s%s came last to %s of %s. On average the others waited %s for it, longest in ",
                  rank->rank, host ? " on " : "", host ? report_text(inquiry->report, host) : "",
                  text_count(late->times).text,
                  text_quantity((int64_t)meetings->all.count, "collective", "collectives").text,
                  text_duration(late->delay_ns).text);
    evidence_add_name(evidence, inquiry->report, late->worst->name);
    buffer_printf(evidence, "; it waited %s itself.",
                  text_duration(meetings->waited_ns[member]).text);
}

bool find_straggler(struct inquiry *inquiry, struct error *err)
{
    struct meetings own = {0};
    const struct meetings *meetings = meetings_of(inquiry->request, &own, err);
    struct lateness *all = meetings ? calloc(meetings->members.all.count + 1, sizeof *all) : NULL;
    bool ok = meetings && (all || error_no_memory(err));
    uint32_t worst = 0;

    for (size_t i = 0; ok && i < meetings->all.count; i++) {
        const struct meeting *meeting = &meetings->all.items[i];
        struct lateness *late = meeting->waited_ns > 0 ? &all[meeting->last_member] : NULL;

        if (late)
            *late = (struct lateness){value_add(late->delay_ns, delay_of(meeting)), late->times + 1,
                                      late->worst ? late->worst : meeting};
    }
    for (uint32_t member = 0; ok && member < meetings->members.all.count; member++) {
        if (value_subtract(all[member].delay_ns, meetings->waited_ns[member]) >
            value_subtract(all[worst].delay_ns, meetings->waited_ns[worst]))
            worst = member;
    }
    if (ok && meetings->all.count > 0)
        tell(inquiry, meetings, &all[worst], worst);
    free(all);
    meetings_free(&own);
    return ok;
}
