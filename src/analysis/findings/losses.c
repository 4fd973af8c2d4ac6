/*
 * Findings about the time in which a device does not compute. Each cause is described for one
 * device, with the figures of its steady row in the summary `causes`.
 *
 * A loss is described as recurring only if it is still large without its atypical pieces: those in
 * a lone slow iteration, and those that the selection cuts.
 */
#include "analysis/findings/diagnosis.h"

enum { FEW_PIECES_PERCENT = 85 };

struct loss {
    const struct finding_kind *kind; /* NULL if the loss is too small for a finding */
    enum cause cause;
    size_t place;
    int64_t saving_ns;
    struct host_activity where;
    size_t others; /* the number of other devices with the same loss */
};

static const struct usage *usage_at(const struct diagnosis *diagnosis, size_t place)
{
    return &diagnosis->attribution.usages.all[place];
}

/* Counts staging time as part of CAUSE_PAGEABLE, as pinning the memory removes both. */
static struct cause_total total_of(const struct usage *usage, enum cause cause)
{
    struct cause_total total = usage->causes[PHASE_STEADY][cause];
    const struct cause_total *staging = &usage->causes[PHASE_STEADY][CAUSE_STAGING];

    if (cause == CAUSE_PAGEABLE && total.count > 0) {
        total.total_ns += staging->total_ns;
        total.atypical_ns += staging->atypical_ns;
        total.longest.amount_ns += staging->longest.amount_ns;
        total.longest.is_cut |= staging->longest.is_cut;
    }
    return total;
}

static bool is_large(enum cause cause, int64_t lost_ns, int64_t whole_ns)
{
    return diagnosis_is_worthwhile(lost_ns, whole_ns) &&
           percent_of(lost_ns, whole_ns) >= loss_kinds[cause].least_percent;
}

static bool is_in_few_pieces(const struct cause_total *total)
{
    int64_t leading_ns = 0;

    for (int i = 0; i < LEADING_PIECES; i++)
        leading_ns += total->leading_ns[i];
    return percent_of(leading_ns, total->total_ns) >= FEW_PIECES_PERCENT;
}

static const struct finding_kind *kind_of(const struct usage *usage, enum cause cause)
{
    const struct loss_kind *kinds = &loss_kinds[cause];
    struct cause_total total = total_of(usage, cause);
    int64_t whole_ns = usage->phase_ns[PHASE_STEADY],
            typical_ns = total.total_ns - total.atypical_ns;
    bool is_one = total.longest.amount_ns > total.total_ns / 2 &&
                  total.longest.amount_ns / 2 >= total.leading_ns[1];

    if (!is_large(cause, total.total_ns, whole_ns) || total.count < MAX(kinds->least_count, 1))
        return NULL;
    if (is_one && kinds->one.name && !total.longest.is_cut)
        return &kinds->one;
    if (is_one)
        typical_ns = MIN(typical_ns, total.total_ns - total.longest.amount_ns);
    for (int other = 0; other < CAUSE_COUNT; other++)
        whole_ns -= usage->causes[PHASE_STEADY][other].atypical_ns;
    if (!is_large(cause, typical_ns, whole_ns))
        return NULL;
    return kinds->few.name && is_in_few_pieces(&total) ? &kinds->few : &kinds->usual;
}

static double share_of(const struct diagnosis *diagnosis, size_t place, enum cause cause)
{
    const struct usage *usage = usage_at(diagnosis, place);

    return percent_of(usage->causes[PHASE_STEADY][cause].total_ns, usage->phase_ns[PHASE_STEADY]);
}

/*
 * Whether all communicating devices, selected or not, lose much time to communication. If only some
 * do, they are waiting for a straggler.
 */
static bool all_communicate_much(const struct diagnosis *diagnosis)
{
    for (size_t place = 0; place < diagnosis->attribution.usages.devices.all.count; place++) {
        if (usage_at(diagnosis, place)->communicates &&
            diagnosis_device_matters(diagnosis, place) &&
            !kind_of(usage_at(diagnosis, place), CAUSE_COMMUNICATION))
            return false;
    }
    return true;
}

static bool is_in_exchange(const struct loss *loss)
{
    return loss->kind == &loss_kinds[loss->cause].in_exchange;
}

/* Whether `loss` is the better example. A device that delays other ranks beats one that waits. */
static bool is_better_example(const struct diagnosis *diagnosis, const struct loss *loss,
                              const struct loss *other)
{
    if (loss->cause == CAUSE_COMMUNICATION)
        return share_of(diagnosis, loss->place, loss->cause) <
               share_of(diagnosis, other->place, other->cause);
    return is_in_exchange(loss) != is_in_exchange(other) ? is_in_exchange(other)
                                                         : loss->saving_ns > other->saving_ns;
}

static struct loss best_example(struct diagnosis *diagnosis, enum cause cause)
{
    struct loss best = {0};
    size_t counts[2] = {0}; /* devices with this loss, indexed by is_in_exchange() */

    for (size_t place = 0; place < diagnosis->attribution.usages.devices.all.count; place++) {
        const struct usage *usage = usage_at(diagnosis, place);
        struct loss loss = {kind_of(usage, cause), cause, place, total_of(usage, cause).total_ns};

        if (!loss.kind || !diagnosis_judges_device(diagnosis, place))
            continue;
        loss.where = host_activity_find(&diagnosis->attribution, diagnosis->report, place,
                                        PHASE_STEADY, cause);
        if (loss_kinds[cause].in_exchange.name &&
            MAX(loss.where.mpi_ns, total_of(usage, cause).exchange_ns) > loss.saving_ns / 2)
            loss.kind = &loss_kinds[cause].in_exchange;
        counts[is_in_exchange(&loss)]++;
        if (!best.kind || is_better_example(diagnosis, &loss, &best))
            best = loss;
    }
    best.others = best.kind ? counts[is_in_exchange(&best)] - 1 : 0;
    return best;
}

static void add_longest(struct diagnosis *diagnosis, struct buffer *evidence,
                        const struct cause_total *total, const char *words)
{
    buffer_printf(evidence, " %s%s, took %s of that.", words,
                  name_phrase(diagnosis->report,
                              function_name_demangled(diagnosis->report, total->longest.name))
                      .text,
                  text_duration(total->longest.amount_ns).text);
}

static void add_copies(struct buffer *evidence, const struct usage *usage, const char *when)
{
    const struct cause_total *total = &usage->causes[PHASE_STEADY][CAUSE_PAGEABLE];
    int64_t staging_ns = usage->causes[PHASE_STEADY][CAUSE_STAGING].total_ns;
    struct cell rate = cell_rate(total->bytes, total->copy_ns);

    buffer_printf(evidence, " moved %s in %s%s", text_bytes((double)total->bytes).text,
                  text_quantity(total->count, "such copy", "such copies").text, when);
    if (rate.type != CELL_NULL)
        buffer_printf(evidence, ", at %s/s", text_bytes((double)rate.integer).text);
    buffer_printf(evidence, ". No kernel ran for %s of the copying",
                  text_duration(total->total_ns).text);
    if (staging_ns > 0)
        buffer_printf(evidence, ", or for the %s in which the host staged the data",
                      text_duration(staging_ns).text);
    buffer_add_text(evidence, ".");
}

static void add_waits(struct diagnosis *diagnosis, struct buffer *evidence, const struct loss *loss)
{
    buffer_printf(evidence, " The costliest waits were in the call %s",
                  name_phrase(diagnosis->report, loss->where.call.key).text);
    if (loss->where.range.amount > loss->saving_ns / 4)
        buffer_printf(evidence, ", and in the range %s",
                      name_phrase(diagnosis->report, loss->where.range.key).text);
    buffer_add_text(evidence, ".");
}

/* Begins with the total idle time, so that one cause's part is not mistaken for the whole. */
static void add_idle_time(struct diagnosis *diagnosis, struct buffer *evidence,
                          const struct loss *loss, const char *when)
{
    const struct usage *usage = usage_at(diagnosis, loss->place);
    const struct cause_total *total = &usage->causes[PHASE_STEADY][loss->cause];
    struct short_text gaps = text_quantity(total->count, "gap", "gaps");

    buffer_printf(evidence, " was idle for %s of its %s", text_duration(usage->idle_ns).text,
                  text_duration(usage_span_ns(usage)).text);
    if (loss->cause == CAUSE_HOST && usage->longest_idle_ns / 2 > total->longest.amount_ns)
        buffer_printf(evidence, ", and its longest gap took %s",
                      text_duration(usage->longest_idle_ns).text);
    buffer_printf(evidence, ". For %s of the idle time%s, ", text_duration(total->total_ns).text,
                  when);
    if (loss->cause == CAUSE_TINY) {
        buffer_printf(evidence, "it paused briefly after %s kernels that took mere microseconds.",
                      text_count(total->count).text);
    } else if (loss->cause == CAUSE_SYNC) {
        buffer_printf(evidence,
                      "it had run dry after %s waits that read back no more than a few values.",
                      text_count(total->count).text);
    } else if (loss->cause == CAUSE_HELD) {
        buffer_printf(evidence, "in %s, the next work had been launched but did not start.",
                      gaps.text);
        add_longest(diagnosis, evidence, total, "The longest delay, of ");
    } else {
        buffer_printf(evidence, "in %s, %s", gaps.text,
                      loss->cause == CAUSE_HOST
                          ? "the host had not launched the next work"
                          : "the report lacks the call that launched the next work");
        if (total->count > 1)
            buffer_printf(evidence, "; the longest such wait took %s",
                          text_duration(total->longest.amount_ns).text);
        buffer_add_text(evidence, ".");
    }
    if (loss->cause == CAUSE_SYNC)
        add_waits(diagnosis, evidence, loss);
    else if (!evidence_add_host_activity(evidence, diagnosis->report, &loss->where,
                                         total->total_ns) &&
             loss->cause == CAUSE_HOST && !is_in_exchange(loss))
        buffer_add_text(evidence, " No one function or range stands out.");
}

static void add_finding(struct diagnosis *diagnosis, const struct loss *loss)
{
    const struct usage *usage = usage_at(diagnosis, loss->place);
    const struct cause_total *total = &usage->causes[PHASE_STEADY][loss->cause];
    bool has_warm_up = usage->phase_ns[PHASE_WARM_UP] > 0;
    const char *when = has_warm_up ? " after warm-up" : "";
    struct buffer *evidence = diagnosis_add(
        diagnosis, (struct finding){loss->kind, loss->saving_ns, usage->phase_ns[PHASE_STEADY],
                                    total->longest.amount_ns ? total->longest.start_ns : VALUE_NULL,
                                    total->longest.duration_ns, usage->device->source,
                                    .device = usage->device->number,
                                    .whole = has_warm_up ? DEVICE_SPAN " after warm-up" : NULL});

    if (!evidence)
        return;
    buffer_add_text(evidence, device_phrase(diagnosis->report, usage->device).text);
    if (loss->cause == CAUSE_PAGEABLE) {
        add_copies(evidence, usage, when);
    } else if (loss->cause < WORK_CAUSE_COUNT) {
        buffer_printf(evidence, " spent %s of its %s%s on %s with no kernel at work.",
                      text_duration(total->total_ns).text,
                      text_duration(usage->phase_ns[PHASE_STEADY]).text, when,
                      loss->cause == CAUSE_TRANSFER ? "transfers" : "communication");
        add_longest(diagnosis, evidence, total, "The longest, ");
    } else {
        add_idle_time(diagnosis, evidence, loss, when);
    }
    if (loss->others > 0)
        buffer_printf(evidence, " %s time in the same way.",
                      loss->others > 1 ? "Other devices lose" : "Another device loses");
}

void find_device_losses(struct diagnosis *diagnosis)
{
    struct loss losses[CAUSE_COUNT] = {0};

    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
        if (loss_kinds[cause].usual.name &&
            (cause != CAUSE_COMMUNICATION || all_communicate_much(diagnosis)))
            losses[cause] = best_example(diagnosis, cause);
    }
    /* CAUSE_HOST and CAUSE_UNKNOWN give the same finding, so keep only the larger loss. */
    losses[losses[CAUSE_HOST].saving_ns >= losses[CAUSE_UNKNOWN].saving_ns ? CAUSE_UNKNOWN
                                                                           : CAUSE_HOST]
        .kind = NULL;
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
        if (losses[cause].kind)
            add_finding(diagnosis, &losses[cause]);
    }
}
