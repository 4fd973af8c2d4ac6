/* Threads that wait for locks, or burn CPU time on those that are taken. */
#include "analysis/findings/inquiry.h"
#include "analysis/origin.h"

/* A thread that parks on a lock now and then is not contending for it. */
enum { LEAST_EVENTS = 10 };

enum lock_trait {
    TRAIT_KNOWN = 1,
    TRAIT_LOCKS = 2,     /* it takes or gives up a lock, contended or not */
    TRAIT_CONTENDED = 4, /* it runs only for a lock that is taken */
    TRAIT_KERNEL = 8,
    TRAIT_GIL = 16,
};

static const struct finding_kind kind = {
    "lock-contention",
    "Threads contend for a lock",
    "the run",
    "Hold it for less time, split it, or give each thread data of its own; for Python's interpreter lock, use processes. `--trace wait` and `stats -r waits` list every place.",
};

struct contender {
    int64_t lost_ns, count, longest_ns, longest_start_ns;
};

struct contention {
    struct report *report;
    struct contender *threads;
    uint8_t *traits; /* of each stack */
    uint32_t stack_count;
    struct map known_names;
    struct tally stacks;
};

static unsigned traits_of_name(struct contention *contention, uint32_t name)
{
    static const struct {
        const char *part;
        unsigned traits;
    } known[] = {
        {"pthread_mutex_", TRAIT_LOCKS},       {"pthread_rwlock_", TRAIT_LOCKS},
        {"lll_lock_wa", TRAIT_CONTENDED},      {"pthread_spin_lock", TRAIT_CONTENDED},
        {"lock_contended", TRAIT_CONTENDED},   {"gomp_mutex_lock_slow", TRAIT_CONTENDED},
        {"Mutex::LockSlow", TRAIT_CONTENDED},  {"Mutex).lockSlow", TRAIT_CONTENDED},
        {"take_gil", TRAIT_LOCKS | TRAIT_GIL}, {"[kernel]", TRAIT_KERNEL},
    };
    unsigned traits = (unsigned)map_get(&contention->known_names, name, 0);

    if (traits || !name)
        return traits;
    traits = TRAIT_KNOWN;
    for (size_t i = 0; i < COUNT_OF(known); i++)
        traits |=
            strstr(report_text(contention->report, name), known[i].part) ? known[i].traits : 0;
    map_put(&contention->known_names, name, 0, traits);
    return traits;
}

/* False if no stack has to do with a lock. */
static bool mark_stacks(struct contention *contention)
{
    unsigned all = 0;

    for (uint32_t stack = 1; stack <= contention->stack_count; stack++) {
        const struct frame *frame = report_stack_frame(contention->report, stack);
        unsigned traits = contention->traits[report_stack_parent(contention->report, stack)] |
                          traits_of_name(contention, frame->function);

        /* A free lock needs no system call. */
        if ((traits & TRAIT_LOCKS) && (traits_of_name(contention, frame->module) & TRAIT_KERNEL))
            traits |= TRAIT_CONTENDED;
        all |= contention->traits[stack] = (uint8_t)traits;
    }
    return all & (TRAIT_LOCKS | TRAIT_CONTENDED);
}

static void add_loss(struct contender *thread, int64_t start_ns, int64_t lost_ns)
{
    thread->lost_ns = value_add(thread->lost_ns, lost_ns);
    thread->count++;
    if (lost_ns > thread->longest_ns) {
        thread->longest_ns = lost_ns;
        thread->longest_start_ns = start_ns;
    }
}

static bool add_samples(struct contention *contention, const struct filter *filter,
                        struct error *err)
{
    uint32_t wait = report_name(contention->report, KIND_WAIT);
    struct events rows;

    events_begin(&rows, contention->report, filter, TABLE_SAMPLES,
                 (COLUMN_BIT(SAMPLE_WEIGHT_NS + 1) - 1) | COLUMN_BIT(SAMPLE_STACK));
    while (events_next(&rows)) {
        uint32_t stack = (uint32_t)events_value(&rows, SAMPLE_STACK),
                 thread = (uint32_t)events_value(&rows, SAMPLE_THREAD);
        unsigned wanted =
            TRAIT_CONTENDED | (events_value(&rows, SAMPLE_KIND) == wait ? TRAIT_LOCKS : 0);
        int64_t lost_ns = events_value(&rows, SAMPLE_WEIGHT_NS),
                time_ns = events_value(&rows, SAMPLE_TIME);

        if (stack > contention->stack_count || !(contention->traits[stack] & wanted) ||
            !span_is_timed(time_ns, lost_ns))
            continue;
        add_loss(&contention->threads[thread], time_ns, lost_ns);
        tally_add(&contention->stacks, stack, lost_ns);
    }
    return events_end(&rows, err);
}

/* Another tool's trace has the calls, and no stacks for them. */
static bool add_calls(struct contention *contention, const struct filter *filter, struct error *err)
{
    uint32_t os = report_name(contention->report, "os");
    struct events rows;

    events_begin(&rows, contention->report, filter, TABLE_CALLS, COLUMN_BIT(CALL_NAME + 1) - 1);
    while (events_next(&rows)) {
        int64_t start_ns = events_value(&rows, CALL_START),
                lost_ns = events_value(&rows, CALL_DURATION);

        if (events_value(&rows, CALL_API) == os && span_is_timed(start_ns, lost_ns) &&
            (traits_of_name(contention, (uint32_t)events_value(&rows, CALL_NAME)) & TRAIT_LOCKS))
            add_loss(&contention->threads[events_value(&rows, CALL_THREAD)], start_ns, lost_ns);
    }
    return events_end(&rows, err);
}

static void add_place(struct inquiry *inquiry, const struct contention *contention,
                      struct buffer *evidence)
{
    uint32_t *origins = contention->stacks.all.count ? origins_find(inquiry->report) : NULL;
    struct tally functions = {0};
    int64_t total_ns = 0, gil_ns = 0;

    for (size_t i = 0; origins && i < contention->stacks.all.count; i++) {
        struct tally_entry stack = contention->stacks.all.items[i];

        tally_add(&functions, report_stack_frame(inquiry->report, origins[stack.key])->function,
                  stack.amount);
        total_ns = value_add(total_ns, stack.amount);
        gil_ns = value_add(gil_ns, contention->traits[stack.key] & TRAIT_GIL ? stack.amount : 0);
    }
    if (tally_largest(&functions).key) {
        buffer_printf(evidence, " %.0f%% of such time is in ",
                      percent_of(tally_largest(&functions).amount, total_ns));
        evidence_add_name(evidence, inquiry->report, tally_largest(&functions).key);
        buffer_add_text(evidence, gil_ns > total_ns / 2 ? ", and the lock is Python's own." : ".");
    }
    inquiry->failed |= !tally_finish(&functions) || (contention->stacks.all.count > 0 && !origins);
    free(origins);
}

/* Threads lose their time side by side, so the run gains no more than each does. */
static void tell(struct inquiry *inquiry, const struct contention *contention)
{
    const struct contender *threads = contention->threads;
    uint32_t count = report_thread_count(inquiry->report), worst = 0;
    int64_t lost_ns = 0, contenders = 0;

    for (uint32_t thread = 1; thread <= count; thread++)
        worst = threads[thread].count >= LEAST_EVENTS &&
                        threads[thread].lost_ns > threads[worst].lost_ns
                    ? thread
                    : worst;

    const struct report_thread *facts = report_thread(inquiry->report, worst);

    for (uint32_t thread = 1; worst && thread <= count; thread++) {
        if (report_thread(inquiry->report, thread)->process == facts->process &&
            threads[thread].lost_ns > threads[worst].lost_ns / 10) {
            lost_ns = value_add(lost_ns, threads[thread].lost_ns);
            contenders++;
        }
    }

    struct buffer *evidence =
        contenders > 0
            ? inquiry_add(inquiry, (struct finding){&kind, lost_ns / contenders, inquiry->run_ns,
                                                    threads[worst].longest_start_ns,
                                                    threads[worst].longest_ns, facts->source,
                                                    facts->process, VALUE_NULL})
            : NULL;

    if (!evidence)
        return;
    evidence_add_process(evidence, inquiry->report, facts->process);
    buffer_printf(evidence, " lost %s, over %s, on locks that another thread held.",
                  text_duration(lost_ns).text, text_quantity(contenders, "thread", "threads").text);
    add_place(inquiry, contention, evidence);
}

bool find_lock_contention(struct inquiry *inquiry, struct error *err)
{
    struct report *report = inquiry->report;
    const struct filter *filter = &inquiry->request->filter;
    struct contention contention = {report, .stack_count = report_stack_count(report)};

    contention.threads =
        calloc((size_t)report_thread_count(report) + 1, sizeof *contention.threads);
    contention.traits = calloc((size_t)contention.stack_count + 1, 1);

    bool ok = ((contention.threads && contention.traits) || error_no_memory(err)) &&
              (!mark_stacks(&contention) || add_samples(&contention, filter, err)) &&
              (!report_source(report, 0)->origin || add_calls(&contention, filter, err));

    if (ok)
        tell(inquiry, &contention);
    inquiry->failed |= !tally_finish(&contention.stacks);
    free(contention.threads);
    free(contention.traits);
    map_free(&contention.known_names);
    return ok;
}
