#include "analysis/cpu/locks.h"

#include "analysis/common/origin.h"
#include "analysis/cpu/excess_time.h"
#include "analysis/cpu/profile.h"
#include "query/span_union.h"

/* Holders are guessed only for this many rows, as each guess reads the process's samples twice. */
enum { MOST_GUESSES = 5 };

enum lock_trait {
    TRAIT_KNOWN = 1,
    TRAIT_LOCKS = 2,     /* takes or releases a lock, contended or not */
    TRAIT_CONTENDED = 4, /* runs only when another thread holds the lock */
    TRAIT_KERNEL = 8,
    TRAIT_GIL = 16,
};

struct lock_wait {
    uint32_t thread, waiter;
    int64_t start_ns, duration_ns;
    bool is_for_gil;
    bool is_carried_in; /* it began before the filter's span, so it adds time but no count */
};

/* Receives one wait. Returns false when memory runs out. */
typedef bool wait_taker(void *context, const struct lock_wait *wait);

static unsigned traits_of_name(struct locks *locks, uint32_t name)
{
    static const struct {
        const char *part;
        unsigned traits;
    } known[] = {
        {"pthread_mutex_", TRAIT_LOCKS},          {"pthread_rwlock_", TRAIT_LOCKS},
        {"lll_lock_wa", TRAIT_CONTENDED},         {"pthread_spin_lock", TRAIT_CONTENDED},
        {"lock_contended", TRAIT_CONTENDED},      {"gomp_mutex_lock_slow", TRAIT_CONTENDED},
        {"Mutex::LockSlow", TRAIT_CONTENDED},     {"Mutex).lockSlow", TRAIT_CONTENDED},
        {"GOMP_critical_start", TRAIT_CONTENDED}, {"__kmp_acquire_", TRAIT_CONTENDED},
        {"take_gil", TRAIT_LOCKS | TRAIT_GIL},    {"[kernel]", TRAIT_KERNEL},
    };
    unsigned traits = (unsigned)map_get(&locks->known_names, name, 0);

    if (traits || !name)
        return traits;
    traits = TRAIT_KNOWN;
    for (size_t i = 0; i < COUNT_OF(known); i++)
        traits |= strstr(report_text(locks->report, name), known[i].part) ? known[i].traits : 0;
    map_put(&locks->known_names, name, 0, traits);
    return traits;
}

/* Sets each stack's traits. False if no stack involves a lock. */
static bool mark_stacks(struct locks *locks)
{
    unsigned all = 0;

    for (uint32_t stack = 1; stack <= locks->stack_count; stack++) {
        const struct frame *frame = report_stack_frame(locks->report, stack);
        unsigned traits = locks->traits[report_stack_parent(locks->report, stack)] |
                          traits_of_name(locks, frame->function);

        /* A lock function enters the kernel only under contention. */
        if ((traits & TRAIT_LOCKS) && (traits_of_name(locks, frame->module) & TRAIT_KERNEL))
            traits |= TRAIT_CONTENDED;
        all |= locks->traits[stack] = (uint8_t)traits;
    }
    return all & (TRAIT_LOCKS | TRAIT_CONTENDED);
}

static bool is_lock_wait(const struct locks *locks, uint32_t stack, bool is_off_cpu)
{
    return stack <= locks->stack_count &&
           (locks->traits[stack] & (TRAIT_CONTENDED | (is_off_cpu ? TRAIT_LOCKS : 0)));
}

static void visit_samples(struct locks *locks, const struct filter *filter, wait_taker *take,
                          void *context)
{
    uint32_t off_cpu = report_name(locks->report, KIND_WAIT);
    struct events rows = events_of(locks->report, filter, TABLE_SAMPLES, TIMED_STACK_COLUMNS);

    waits_cut_to_span(&rows);
    while (events_next(&rows)) {
        uint32_t stack = events_id(&rows, SAMPLE_STACK);
        bool is_off_cpu = events_value(&rows, SAMPLE_KIND) == off_cpu;
        struct lock_wait wait = {events_id(&rows, SAMPLE_THREAD), 0,
                                 events_value(&rows, SAMPLE_TIME),
                                 events_value(&rows, SAMPLE_WEIGHT_NS)};

        if (!is_lock_wait(locks, stack, is_off_cpu) ||
            !span_is_timed(wait.start_ns, wait.duration_ns))
            continue;
        wait.waiter = report_stack_frame(locks->report, locks->origins[stack])->function;
        wait.start_ns -= is_off_cpu ? 0 : wait.duration_ns;
        wait.is_for_gil = locks->traits[stack] & TRAIT_GIL;
        wait.is_carried_in = rows.is_carried_in;
        report_allocated(locks->report, take(context, &wait));
    }
}

static bool add_wait(void *context, const struct lock_wait *wait)
{
    struct locks *locks = context;
    uint32_t process = report_thread(locks->report, wait->thread)->process;
    struct lock_place *place =
        GROUP_OF(&locks->places, process, wait->waiter, (struct lock_place){process, wait->waiter});

    if (!place)
        return false;

    size_t number = GROUP_NUMBER(&locks->places, place);
    struct lock_waiter *thread = &locks->threads[wait->thread];
    bool is_new_thread = !map_get(&locks->by_thread, number, wait->thread);

    place->count += !wait->is_carried_in;
    place->thread_count += is_new_thread;
    value_add_to(&place->waited_ns, wait->duration_ns);
    thread->count += !wait->is_carried_in;
    value_add_to(&thread->lost_ns,
                 filter_overlap_ns(&locks->request->filter, wait->start_ns, wait->duration_ns));
    value_add_to(&place->gil_ns, wait->is_for_gil ? wait->duration_ns : 0);
    if (place->longest_ns == 0 || wait->duration_ns > place->longest_ns) {
        place->longest_ns = wait->duration_ns;
        place->longest_start_ns = wait->start_ns;
    }
    return !is_new_thread || map_put(&locks->by_thread, number, wait->thread, 1);
}

/* Adds the waits of imported traces, which record the locking calls without stacks. */
static void add_calls(struct locks *locks)
{
    const struct filter *filter = &locks->request->filter;
    uint32_t os = report_name(locks->report, "os");
    struct events rows =
        events_of(locks->report, filter, TABLE_CALLS,
                  COLUMN_BITS(CALL_THREAD, CALL_START, CALL_DURATION, CALL_API, CALL_NAME));

    events_include_earlier(&rows);
    while (events_next(&rows)) {
        struct lock_wait wait = {events_id(&rows, CALL_THREAD), events_id(&rows, CALL_NAME),
                                 events_value(&rows, CALL_START),
                                 events_value(&rows, CALL_DURATION)};

        if (events_value(&rows, CALL_API) != os ||
            !span_is_timed(wait.start_ns, wait.duration_ns) ||
            !(traits_of_name(locks, wait.waiter) & TRAIT_LOCKS))
            continue;
        wait.is_carried_in = wait.start_ns < filter->from_ns;
        wait.duration_ns = filter_overlap_ns(filter, wait.start_ns, wait.duration_ns);
        wait.start_ns = MAX(wait.start_ns, filter->from_ns);
        report_allocated(locks->report,
                         (wait.is_carried_in && wait.duration_ns == 0) || add_wait(locks, &wait));
    }
}

static int compare_places(const void *left, const void *right)
{
    const struct lock_place *a = left, *b = right;
    int order = COMPARE(b->waited_ns, a->waited_ns);

    order = order ? order : COMPARE(a->process, b->process);
    return order ? order : COMPARE(a->longest_start_ns, b->longest_start_ns);
}

bool locks_load(struct locks *locks, const struct summary_request *request)
{
    struct report *report = request->report;

    *locks = (struct locks){request, report, .stack_count = report_stack_count(report)};
    locks->threads = calloc((size_t)report_thread_count(report) + 1, sizeof *locks->threads);
    locks->traits = calloc((size_t)locks->stack_count + 1, 1);
    if (!report_allocated(report, locks->threads && locks->traits))
        return false;
    if (mark_stacks(locks) && report_allocated(report, (locks->origins = origins_find(report))))
        visit_samples(locks, &request->filter, add_wait, locks);
    if (report_source(report, 0)->origin)
        add_calls(locks);
    ARRAY_SORT(&locks->places, compare_places);
    return !report_has_failed(report);
}

struct guess {
    const struct locks *locks;
    uint32_t waiter;
    struct span_union waits;
    int64_t from_ns, to_ns; /* from the first wait's start to the last one's end */
};

static bool add_to_guess(void *context, const struct lock_wait *wait)
{
    struct guess *guess = context;

    if (wait->waiter != guess->waiter)
        return true;
    guess->from_ns = MIN(guess->from_ns, wait->start_ns);
    guess->to_ns = MAX(guess->to_ns, wait->start_ns + wait->duration_ns);
    return span_union_add(&guess->waits, 0, wait->start_ns, wait->duration_ns);
}

static void share(const struct excess_time *excess, struct occurrence *event)
{
    const struct guess *guess = excess->context;
    int64_t from_ns = MAX(event->start_ns, guess->from_ns);
    int64_t to_ns = MIN(event->start_ns + event->duration_ns, guess->to_ns);

    if (from_ns >= to_ns || is_lock_wait(guess->locks, event->stack, event->kind != PART_FUNCTION))
        return;
    event->amounts_ns[SUSPECT] = span_union_overlap(&guess->waits, 0, from_ns, to_ns);
    event->amounts_ns[USUAL] = to_ns - from_ns - event->amounts_ns[SUSPECT];
}

static void compare_with_other_times(const struct guess *guess, const struct filter *filter,
                                     struct lock_place *place)
{
    struct report *report = guess->locks->report;
    int64_t waiting_ns = span_union_overlap(&guess->waits, 0, guess->from_ns, guess->to_ns);
    int64_t calm_ns = guess->to_ns - guess->from_ns - waiting_ns;
    /* Compare with the time in which no thread waits, unless that time is very short. */
    struct excess_time excess = {
        report,
        share,
        guess,
        1u << PART_FUNCTION | 1u << PART_BLOCKED,
        {1, calm_ns > waiting_ns / 20 ? (double)calm_ns / (double)MAX(waiting_ns, 1) : 0}};
    int64_t least_ns = waiting_ns / 3;

    excess_add(&excess, report_process(report, place->process)->source, filter);
    excess_settle(&excess);
    for (enum part_kind kind = PART_FUNCTION; kind <= PART_BLOCKED; kind++) {
        const struct part *part = excess_main_part(&excess, kind, false, least_ns);

        if (part) {
            place->holder = part->name;
            least_ns = part->extra_ns;
        }
    }
    excess_free(&excess);
}

void locks_guess_holder(struct locks *locks, struct lock_place *place)
{
    struct guess guess = {locks, place->waiter, .from_ns = INT64_MAX, .to_ns = INT64_MIN};
    struct filter filter = FILTER_ALL;

    if (!locks->origins || !place->process || place->count < LEAST_LOCK_WAITS ||
        summary_is_too_slow(locks->request, "findings", (uint64_t)place->count))
        return;
    filter.process = place->process;
    visit_samples(locks, &filter, add_to_guess, &guess);
    span_union_settle(&guess.waits);
    if (guess.from_ns < guess.to_ns)
        compare_with_other_times(&guess, &filter, place);
    span_union_free(&guess.waits);
}

void locks_free(struct locks *locks)
{
    GROUPS_FREE(&locks->places);
    free(locks->threads);
    free(locks->traits);
    free(locks->origins);
    map_free(&locks->known_names);
    map_free(&locks->by_thread);
}

#define NO_SAMPLE                                                                                  \
    " has no sample in a lock that was taken; `--trace wait` would show a blocked thread"

static void summarize_locks(const struct summary_request *request)
{
    static const struct column columns[] = {
        {"pid", STYLE_PLAIN},     {"waited_ns", STYLE_DURATION}, {"count", STYLE_COUNT},
        {"threads", STYLE_COUNT}, {"waiter", STYLE_FUNCTION},    {"holder", STYLE_FUNCTION},
    };
    struct locks locks;

    locks_load(&locks, request);
    for (size_t i = 0; i < MIN(locks.places.count, MOST_GUESSES); i++)
        locks_guess_holder(&locks, &locks.places.items[i]);
    summary_begin_owned(request, columns, COUNT_OF(columns), 0);
    for (size_t i = 0; i < locks.places.count; i++) {
        const struct lock_place *place = &locks.places.items[i];
        const struct report_process *process = report_process(request->report, place->process);
        struct cell cells[] = {
            cell_integer(process->pid),           cell_integer(place->waited_ns),
            cell_integer(place->count),           cell_integer(place->thread_count),
            summary_name(request, place->waiter), summary_name(request, place->holder),
        };

        summary_row_owned(request, cells, process->source, place->process);
    }
    if (!report_source(request->report, 0)->origin && !collector_worked(request->report, "wait"))
        summary_explain(request, filter_is_selection(&request->filter) ? "the selection" NO_SAMPLE
                                                                       : "the report" NO_SAMPLE);
    locks_free(&locks);
}

const struct summary locks_summary = {
    .name = "locks",
    .help = "time spent waiting for locks, and who probably held them",
    .title = "Waits for locks",
    .write = summarize_locks,
    .needs = {&need_samples_or_calls},
    .rows = "waits for a lock",
};
