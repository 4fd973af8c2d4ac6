/* The four reasons for a device to stand idle. Each is told for the device that it costs the most.
 */
#include "analysis/findings/inquiry.h"

enum {
    LEAST_STARVED_PERCENT = 10,
    LEAST_TINY_GAPS = 100,
    LEAST_SYNCS = 3,
    NOTABLE_PERCENT = 15,
};

static const struct finding_kind kinds[] = {
    [CAUSE_HOST] =
        {"starved-device", "The device waits for the host", DEVICE_SPAN,
         "Make that code faster, or run it on other threads while the device works. `stats -r idle` and `-r gaps` tell more."},
    [CAUSE_SYNC] =
        {"needless-sync", "The host waits for the device without need", DEVICE_SPAN,
         "Wait only where a result is used, so that the host queues ahead. Keep losses and counts on the device, and read them every so many steps."},
    [CAUSE_PAGEABLE] =
        {"pageable-copies", "Copies use pageable memory", DEVICE_SPAN,
         "Pin the memory (`cudaMallocHost`, `pin_memory=True`), and copy on another stream while kernels run."},
    [CAUSE_TINY] =
        {"tiny-launches", "Kernels are too short for their launches", DEVICE_SPAN,
         "Fuse them or give each more work, or launch them as one graph (`torch.compile`, CUDA graphs)."},
};

static const struct finding_kind one_long_gap = {
    "starved-device",
    "The device waits for the host, mostly in one long gap",
    DEVICE_SPAN,
    "If that is start-up, such as loading a library, warm up before measuring, or judge what follows with --from. Otherwise make that code faster, or run it while the device works.",
};

struct whereabouts {
    struct tally functions, calls, ranges;
    int64_t waiting_ns, ready_ns, unknown_ns, untraced_ns;
};

static int64_t saving_of(const struct blames *blames, size_t place, enum cause cause)
{
    return blames->causes[place][cause].idle_ns +
           (cause == CAUSE_PAGEABLE ? usage_exposed_ns(&blames->usages.all[place], LAYER_PAGEABLE)
                                    : 0);
}

static bool is_told(const struct inquiry *inquiry, size_t place, enum cause cause)
{
    int64_t saving_ns = saving_of(&inquiry->blames, place, cause),
            span_ns = usage_span_ns(&inquiry->blames.usages.all[place]);
    int64_t gaps = inquiry->blames.causes[place][cause].gap_count;

    return inquiry_device_matters(inquiry, place) && inquiry_is_worthwhile(saving_ns, span_ns) &&
           (cause != CAUSE_HOST || percent_of(saving_ns, span_ns) >= LEAST_STARVED_PERCENT) &&
           (cause != CAUSE_TINY || gaps >= LEAST_TINY_GAPS) &&
           (cause != CAUSE_SYNC || gaps >= LEAST_SYNCS);
}

static bool is_in_named_range(const struct report *report, const struct situation *in)
{
    return in->ranges && !range_name_is_iteration(
                             report_text(report, report_stack_frame(report, in->ranges)->function));
}

static struct whereabouts whereabouts_of(const struct inquiry *inquiry, size_t place,
                                         enum cause cause, bool is_sync)
{
    const struct blames *blames = &inquiry->blames;
    const struct blame *all = is_sync ? blames->syncs.items : blames->all.items;
    struct whereabouts where = {0};

    for (size_t i = 0; i < (is_sync ? blames->syncs.count : blames->all.count); i++) {
        const struct situation *in = &all[i].in;

        if (in->place != place || (!is_sync && in->cause != cause))
            continue;
        tally_add(&where.functions, blames_origin(blames, inquiry->report, in->stack)->function,
                  all[i].idle_ns);
        tally_add(&where.calls, in->call, all[i].idle_ns);
        blames_tally_ranges(&where.ranges, inquiry->report, in->ranges, all[i].idle_ns);
        where.waiting_ns += in->doing == DOING_WAITING && !in->call ? all[i].idle_ns : 0;
        where.ready_ns += in->doing == DOING_READY ? all[i].idle_ns : 0;
        where.untraced_ns += in->doing <= DOING_RUNNING && !in->stack && !in->call &&
                                     !is_in_named_range(inquiry->report, in)
                                 ? all[i].idle_ns
                                 : 0;
        where.unknown_ns += in->doing == DOING_UNKNOWN ? all[i].idle_ns : 0;
    }
    return where;
}

/* Adds a sentence such as "The launching thread spent 93% in `decode`, 99% in the range `load`." */
static void add_whereabouts(struct inquiry *inquiry, struct buffer *evidence, size_t place,
                            enum cause cause, bool is_sync)
{
    struct whereabouts where = whereabouts_of(inquiry, place, cause, is_sync);
    int64_t whole_ns = inquiry->blames.causes[place][cause].idle_ns;
    const struct {
        struct tally_entry entry;
        const char *words;
    } parts[] = {
        {tally_largest(&where.functions), "in "},
        {tally_innermost(&where.ranges), "in the range "},
        {tally_largest(&where.calls), "in the call "},
        {{0, where.waiting_ns}, "blocked off the CPU (`--trace wait` tells where)"},
        {{0, where.ready_ns}, "waiting for a free CPU"},
        {{0, where.untraced_ns}, "in code that has no range or sample"},
    };
    size_t told = 0;

    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        bool is_told_as_call = i == 0 && parts[i].entry.key == tally_largest(&where.calls).key;

        if (percent_of(parts[i].entry.amount, whole_ns) < NOTABLE_PERCENT || is_told_as_call)
            continue;
        buffer_printf(evidence, "%s %.0f%% %s",
                      told++    ? ","
                      : is_sync ? " The waits behind it were"
                                : " The launching thread spent",
                      percent_of(parts[i].entry.amount, whole_ns), parts[i].words);
        if (parts[i].entry.key)
            evidence_add_name(evidence, inquiry->report, parts[i].entry.key);
    }
    buffer_add_text(evidence, told ? "." : "");
    if (!told && cause == CAUSE_HOST)
        buffer_add_text(
            evidence,
            where.unknown_ns > whole_ns / 2
                ? " The report lacks the launching calls, so what the host did is unknown."
                : " No one function or range stands out.");
    inquiry->failed |= !tally_finish(&where.functions);
    inquiry->failed |= !tally_finish(&where.calls);
    inquiry->failed |= !tally_finish(&where.ranges);
}

static void add_figures(struct buffer *evidence, const struct usage *usage,
                        const struct cause_total *total, enum cause cause)
{
    struct short_text idle = text_duration(total->idle_ns);

    if (cause == CAUSE_HOST) {
        buffer_printf(evidence, " had nothing to do for %s of its %s, in %s", idle.text,
                      text_duration(usage_span_ns(usage)).text,
                      text_quantity(total->gap_count, "gap", "gaps").text);
        if (total->gap_count > 1)
            buffer_printf(evidence, "; the longest took %s", text_duration(total->longest_ns).text);
    } else if (cause == CAUSE_TINY) {
        buffer_printf(evidence, " stood idle for %s after %s kernels of under %s", idle.text,
                      text_count(total->gap_count).text, text_duration(TINY_WORK_NS).text);
    } else if (cause == CAUSE_SYNC) {
        buffer_printf(evidence,
                      " stood idle for %s after %s waits that read back no more than a few values",
                      idle.text, text_count(total->gap_count).text);
    } else {
        struct cell rate = cell_rate(usage->pageable_bytes, usage->pageable_ns);

        buffer_printf(evidence, " moved %s in %s", text_bytes((double)usage->pageable_bytes).text,
                      text_quantity(usage->pageable_count, "such copy", "such copies").text);
        if (rate.type != CELL_NULL)
            buffer_printf(evidence, ", at %s/s", text_bytes((double)rate.integer).text);
        buffer_printf(evidence, ". No kernel ran for %s of them",
                      text_duration(usage_exposed_ns(usage, LAYER_PAGEABLE)).text);
        if (total->idle_ns > usage->pageable_ns / 20)
            buffer_printf(evidence, ", or for the %s in which the host staged them", idle.text);
    }
    buffer_add_text(evidence, ".");
}

static void tell(struct inquiry *inquiry, enum cause cause, size_t place, size_t others)
{
    const struct listed_device *device = &inquiry->blames.usages.devices.all.items[place];
    const struct usage *usage = &inquiry->blames.usages.all[place];
    const struct cause_total *total = &inquiry->blames.causes[place][cause];
    bool is_copy = cause == CAUSE_PAGEABLE,
         is_one_gap = cause == CAUSE_HOST && total->longest_ns > total->idle_ns / 2;
    struct buffer *evidence = inquiry_add(
        inquiry, (struct finding){
                     is_one_gap ? &one_long_gap : &kinds[cause],
                     saving_of(&inquiry->blames, place, cause), usage_span_ns(usage),
                     is_copy ? usage->longest[LAYER_PAGEABLE].start_ns : total->longest_start_ns,
                     is_copy ? usage->longest[LAYER_PAGEABLE].duration_ns : total->longest_gap_ns,
                     device->source, .device = device->number});

    if (!evidence)
        return;
    evidence_add_device(evidence, inquiry->report, device);
    add_figures(evidence, usage, total, cause);
    if (cause == CAUSE_SYNC)
        add_whereabouts(inquiry, evidence, place, cause, true);
    if (!is_copy)
        add_whereabouts(inquiry, evidence, place, cause, false);
    if (others > 0)
        buffer_printf(evidence, " It also affects %s.",
                      text_quantity((int64_t)others, "other device", "other devices").text);
}

/* A few short gaps are no pattern of their own, but the host's doing like any other. */
static void give_few_tiny_gaps_to_host(struct blames *blames)
{
    for (size_t i = 0; i < blames->all.count; i++) {
        struct blame *blame = &blames->all.items[i];
        struct cause_total *totals = blames->causes[blame->in.place];

        if (blame->in.cause == CAUSE_TINY && blame->in.thread &&
            totals[CAUSE_TINY].gap_count < LEAST_TINY_GAPS) {
            blame->in.cause = CAUSE_HOST;
            totals[CAUSE_HOST].idle_ns += blame->idle_ns;
            totals[CAUSE_HOST].gap_count += totals[CAUSE_TINY].gap_count;
            if (totals[CAUSE_HOST].longest_ns == 0)
                totals[CAUSE_HOST] = (struct cause_total){
                    totals[CAUSE_HOST].idle_ns, totals[CAUSE_HOST].gap_count,
                    totals[CAUSE_TINY].longest_ns, totals[CAUSE_TINY].longest_start_ns,
                    totals[CAUSE_TINY].longest_gap_ns};
            totals[CAUSE_TINY].gap_count = 0;
        }
    }
}

bool find_idle_causes(struct inquiry *inquiry, struct error *err)
{
    (void)err;
    give_few_tiny_gaps_to_host(&inquiry->blames);
    for (enum cause cause = 0; cause < COUNT_OF(kinds); cause++) {
        size_t worst = NO_PLACE, count = 0;

        for (size_t place = 0; place < inquiry->blames.usages.devices.all.count; place++) {
            if (!is_told(inquiry, place, cause))
                continue;
            if (count++ == 0 || saving_of(&inquiry->blames, place, cause) >
                                    saving_of(&inquiry->blames, worst, cause))
                worst = place;
        }
        if (count > 0)
            tell(inquiry, cause, worst, count - 1);
    }
    return true;
}
