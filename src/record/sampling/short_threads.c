#include "record/sampling/short_threads.h"

#include "os/clock.h"
#include "record/log.h"
#include "record/perf/bursts.h"

#define REVIEW_NS (5 * NS_PER_MS)
#define LOWEST_CHANCE 0.2
#define LONGEST_IDLE_BURST_NS (2 * NS_PER_SECOND)

enum {
    /* A thread is young for 8.5 periods. After that, its usual samples are accurate to 6%. */
    YOUNG_PERIODS = 8,
    /* If a thread ran for fewer periods than this, its samples go to its spawner's `pool`. */
    SELF_DESCRIBING_PERIODS = 2,
    /*
     * A burst opens only if the children's unsampled time is at least this many periods, and at
     * least 1/MISSED_PART of the recent CPU time.
     */
    LEAST_MISSED_PERIODS = 2,
    MISSED_PART = 200,
    MAX_OPEN_BURSTS = 16,
    /*
     * The budget limits burst samples. It gains one sample for each period (or millisecond, if
     * shorter) that a short thread runs, and one for every PERIODS_PER_SAMPLE periods that any
     * thread runs.
     */
    PERIODS_PER_SAMPLE = 4,
    FULL_BUDGET = 1000,
    OPENING_BUDGET = 100,
    /* A late burst overdraws the budget. Limiting the debt lets the next burst start soon. */
    LOWEST_BUDGET = -100,
    MAX_IDLE_SAMPLES = 200,
    /* To make up for unsampled threads, weights are multiplied by at most this factor. */
    MAX_SCALE = 32,
    SAMPLES_PER_LIFE = 4,
};

struct spawner {
    int tid; /* 0 once it has ended */
    size_t holds;
    struct burst burst;
    int64_t last_birth_ns;
    /*
     * About the spawner's children: their unsampled time, the sum of their lifetimes (each capped
     * at one period), and their number. Each flush halves all three.
     */
    int64_t missed_ns, lives_ns;
    double life_count;
    /* The running time of the children in `pool`, and the part of it that bursts covered. */
    int64_t pooled_ns, covered_ns;
    struct held_samples pool;
};

void short_threads_init(struct short_threads *all, const struct perf_events *events,
                        struct sample_rows *rows)
{
    *all = (struct short_threads){.events = events, .rows = rows, .budget = FULL_BUDGET};
}

static struct registry *registry_of(const struct short_threads *all)
{
    return &all->rows->recording->registry;
}

/* Stores the sample in `held`, which takes over the registry hold on `sample.process`. */
static void hold(struct short_threads *all, struct held_samples *held, struct cpu_sample sample)
{
    if (ARRAY_PUSH(&held->all, sample))
        return;
    registry_release(registry_of(all), sample.process);
    writer_fail_no_memory(all->rows->recording->writer);
}

/*
 * Scales the weights of the burst samples if `of_burst`, or else of the usual samples. Writes those
 * samples, or moves them to `pool` if that is not NULL. Drops the other samples.
 */
static void hand_on(struct short_threads *all, struct held_samples *held, bool of_burst,
                    double scale, struct held_samples *pool)
{
    for (size_t i = 0; i < held->all.count; i++) {
        struct cpu_sample sample = held->all.items[i];

        /* Whole microseconds compress better. */
        if (scale != 1)
            sample.weight_ns =
                MAX((int64_t)((double)sample.weight_ns * scale / 1000 + 0.5), 1) * 1000;
        if (sample.is_of_burst == of_burst && pool) {
            hold(all, pool, sample);
            continue;
        }
        if (sample.is_of_burst == of_burst)
            sample_rows_add(all->rows, &sample);
        registry_release(registry_of(all), sample.process);
    }
    free(held->all.items);
    *held = (struct held_samples){0};
}

static void write_pool(struct short_threads *all, struct spawner *spawner)
{
    bool is_covered =
        spawner->covered_ns > 0 && spawner->covered_ns * MAX_SCALE >= spawner->pooled_ns;

    hand_on(all, &spawner->pool, is_covered,
            is_covered ? (double)spawner->pooled_ns / (double)spawner->covered_ns : 1, NULL);
    spawner->pooled_ns = spawner->covered_ns = 0;
}

static void close_burst(struct short_threads *all, struct spawner *spawner)
{
    all->open_bursts -= burst_is_open(&spawner->burst);
    burst_close(&spawner->burst);
}

static void end_bursts(struct short_threads *all, struct spawner *spawner)
{
    close_burst(all, spawner);
    burst_end(&spawner->burst);
}

static bool is_in_burst(const struct thread_origin *thread, int64_t time_ns)
{
    return thread->spawner && thread->branch_ns >= thread->spawner->burst.opened_ns &&
           time_ns <= thread->spawner->burst.closed_ns;
}

static struct spawner *add_spawner(struct short_threads *all, int tid)
{
    struct spawner *spawner = calloc(1, sizeof *spawner);

    if (!spawner || !ARRAY_PUSH(&all->spawners, spawner)) {
        free(spawner);
        writer_fail_no_memory(all->rows->recording->writer);
        return NULL;
    }
    spawner->tid = tid;
    spawner->holds = 1;
    return spawner;
}

void short_threads_note_fork(struct short_threads *all, struct thread_origin *creator,
                             int creator_tid, struct thread_origin *child, int64_t time_ns)
{
    bool inherits_burst = is_in_burst(creator, time_ns);

    if (!inherits_burst && !creator->children &&
        !(creator->children = add_spawner(all, creator_tid)))
        return;
    child->spawner = inherits_burst ? creator->spawner : creator->children;
    child->branch_ns = inherits_burst ? creator->branch_ns : time_ns;
    child->born_ns = child->spawner->last_birth_ns = time_ns;
    child->spawner->holds++;
}

static bool is_young(const struct short_threads *all, const struct thread_origin *thread)
{
    return thread->spawner && 2 * thread->age_ns < (2 * YOUNG_PERIODS + 1) * all->events->period_ns;
}

static void add_to_budget(struct short_threads *all, double samples)
{
    all->budget = MIN(all->budget + samples, FULL_BUDGET);
}

void short_threads_note_run(struct short_threads *all, struct thread_origin *thread,
                            int64_t from_ns, int64_t to_ns)
{
    struct spawner *spawner = thread->spawner;
    int64_t period_ns = all->events->period_ns, run_ns = to_ns - from_ns;

    all->recent_cpu_ns += run_ns;
    if (!is_young(all, thread))
        return;
    spawner->missed_ns -= thread->age_ns % period_ns;
    thread->age_ns += run_ns;
    thread->run_ns += run_ns;
    if (is_in_burst(thread, to_ns))
        all->budget -= (double)run_ns / (double)spawner->burst.period_ns;
    else
        thread->ran_outside_burst = true;
    if (is_young(all, thread))
        spawner->missed_ns += thread->age_ns % period_ns;
    else
        hand_on(all, &thread->held, false, 1, NULL);
}

bool short_threads_want_sample(struct short_threads *all, const struct thread_origin *thread,
                               int cpu)
{
    bool is_wanted = thread && is_young(all, thread);

    all->idle_samples = is_wanted ? 0 : all->idle_samples + 1;
    all->budget -= !is_wanted;
    all->latest_cpu = is_wanted ? cpu : all->latest_cpu;
    return is_wanted && !thread->ran_outside_burst;
}

void short_threads_add_sample(struct short_threads *all, struct thread_origin *thread,
                              const struct cpu_sample *sample)
{
    if (!is_young(all, thread)) {
        sample_rows_add(all->rows, sample);
        return;
    }
    registry_hold_again(registry_of(all), sample->process);
    hold(all, &thread->held, *sample);
}

/*
 * Returns the factor that makes the weights of the thread's samples add up to its running time, or
 * 0 if it has no samples. `of_burst` selects the burst samples or the usual ones. If the kernel is
 * not sampled, time in the kernel is left out.
 */
static double scale_to_run(const struct short_threads *all, const struct thread_origin *thread,
                           bool of_burst)
{
    int64_t total_ns = 0, period_ns = 0;

    for (size_t i = 0; i < thread->held.all.count; i++) {
        const struct cpu_sample *sample = &thread->held.all.items[i];

        if (sample->is_of_burst == of_burst)
            total_ns += period_ns = sample->weight_ns;
    }
    if (period_ns > 0 && !all->events->with_kernel)
        total_ns = MAX(total_ns, thread->run_ns - thread->run_ns % period_ns);
    return total_ns > 0 ? (double)thread->run_ns / (double)total_ns : 0;
}

static void give_up_samples(struct short_threads *all, struct thread_origin *thread)
{
    struct spawner *spawner = thread->spawner;
    int64_t run_ns = thread->run_ns, period_ns = all->events->period_ns;
    double scale = scale_to_run(all, thread, true);
    double chance = burst_chance_of_sample(&spawner->burst, run_ns);
    /* Not covered if the thread lacks a sample that it was sure to get: the ring was full. */
    bool is_covered =
        !thread->ran_outside_burst && (scale > 0 || chance < 1 || !all->events->with_kernel);

    add_to_budget(all, (double)run_ns / (double)MIN(period_ns, NS_PER_MS));
    if (run_ns >= SELF_DESCRIBING_PERIODS * period_ns) {
        is_covered &= scale > 0;
        hand_on(all, &thread->held, is_covered,
                is_covered ? scale : scale_to_run(all, thread, false), NULL);
    } else {
        /* Make up for unsampled threads: if the chance of a sample was 1/3, triple the weight. */
        scale /= MAX(chance, LOWEST_CHANCE);
        spawner->pooled_ns += run_ns;
        spawner->covered_ns += is_covered ? run_ns : 0;
        hand_on(all, &thread->held, is_covered, is_covered ? scale : 1, &spawner->pool);
    }
    thread->run_ns = 0;
    thread->ran_outside_burst = false;
}

void short_threads_release(struct short_threads *all, struct thread_origin *thread,
                           int64_t born_before_ns)
{
    if (is_young(all, thread) && thread->born_ns < born_before_ns &&
        (thread->run_ns > 0 || thread->held.all.count > 0))
        give_up_samples(all, thread);
}

/* When a spawner exits, its children's totals and samples pass to the spawner that started it. */
static void merge(struct short_threads *all, struct spawner *from, struct spawner *into)
{
    into->missed_ns += from->missed_ns;
    into->lives_ns += from->lives_ns;
    into->life_count += from->life_count;
    into->pooled_ns += from->pooled_ns;
    from->pooled_ns = 0;
    hand_on(all, &from->pool, false, 1, &into->pool);
}

void short_threads_note_exit(struct short_threads *all, struct thread_origin *thread)
{
    struct spawner *spawner = thread->spawner, *children = thread->children;

    if (is_young(all, thread) && thread->age_ns > 0) {
        spawner->life_count++;
        spawner->lives_ns += MIN(thread->age_ns, all->events->period_ns);
    }
    short_threads_release(all, thread, INT64_MAX);
    if (children && spawner && children->covered_ns == 0)
        merge(all, children, spawner);
    if (children) {
        children->tid = 0;
        children->holds--;
    }
    if (spawner)
        spawner->holds--;
    *thread = (struct thread_origin){0};
}

static int64_t choose_period_ns(const struct short_threads *all, const struct spawner *spawner)
{
    int64_t life_ns = spawner->life_count >= 1
                          ? (int64_t)((double)spawner->lives_ns / spawner->life_count)
                          : all->events->period_ns / 2;

    return life_ns / SAMPLES_PER_LIFE;
}

static bool needs_burst(const struct short_threads *all, const struct spawner *spawner,
                        int64_t time_ns)
{
    return spawner->tid && spawner->last_birth_ns > spawner->burst.closed_ns &&
           time_ns - spawner->last_birth_ns < LONGEST_IDLE_BURST_NS &&
           spawner->missed_ns >= LEAST_MISSED_PERIODS * all->events->period_ns &&
           spawner->missed_ns * MISSED_PART >= all->recent_cpu_ns;
}

static void open_burst(struct short_threads *all, struct spawner *spawner)
{
    if (!all->tried_burst_rings && !perf_rings_open_beside(&all->burst_rings, &all->events->rings))
        log_line("no memory could be locked for sampling short threads");
    all->tried_burst_rings = true;
    if (all->burst_rings.all.count == 0)
        return;
    /* Write the previous burst's samples, scaled to cover the time until this burst. */
    if (spawner->covered_ns > 0)
        write_pool(all, spawner);
    if (!spawner->burst.opened_ns)
        log_line("thread %d starts short threads, which are sampled faster", spawner->tid);
    all->open_bursts += burst_open(&spawner->burst, all->events, &all->burst_rings, spawner->tid,
                                   choose_period_ns(all, spawner));
}

void short_threads_review(struct short_threads *all, int64_t time_ns)
{
    bool must_close = all->budget < 0 || all->idle_samples > MAX_IDLE_SAMPLES;
    size_t kept = 0;

    if (time_ns < all->review_due_ns)
        return;
    all->review_due_ns = time_ns + REVIEW_NS;
    all->budget = MAX(all->budget, LOWEST_BUDGET);
    all->idle_samples = must_close ? 0 : all->idle_samples;
    for (size_t i = 0; i < all->spawners.count; i++) {
        struct spawner *spawner = all->spawners.items[i];

        if (spawner->holds == 0 || time_ns - spawner->last_birth_ns > LONGEST_IDLE_BURST_NS)
            end_bursts(all, spawner);
        else if (must_close)
            close_burst(all, spawner);
        else if (burst_is_open(&spawner->burst))
            burst_vary(&spawner->burst, all->latest_cpu, choose_period_ns(all, spawner));
        else if (all->budget >= OPENING_BUDGET && all->open_bursts < MAX_OPEN_BURSTS &&
                 needs_burst(all, spawner, time_ns))
            open_burst(all, spawner);
        if (spawner->holds > 0) {
            all->spawners.items[kept++] = spawner;
        } else {
            write_pool(all, spawner);
            free(spawner);
        }
    }
    all->spawners.count = kept;
}

void short_threads_back_off(struct short_threads *all)
{
    all->budget = LOWEST_BUDGET;
}

void short_threads_flush(struct short_threads *all)
{
    add_to_budget(all, (double)all->recent_cpu_ns / 2 /
                           (double)(PERIODS_PER_SAMPLE * MAX(all->events->period_ns, 1)));
    all->recent_cpu_ns /= 2;
    /* We empty the pools below, so make sure that the budget allows a new burst to refill them. */
    all->budget = MAX(all->budget, OPENING_BUDGET);
    for (size_t i = 0; i < all->spawners.count; i++) {
        struct spawner *spawner = all->spawners.items[i];

        write_pool(all, spawner);
        spawner->missed_ns = MAX(spawner->missed_ns / 2, 0);
        spawner->lives_ns /= 2;
        spawner->life_count /= 2;
    }
}

void short_threads_free(struct short_threads *all)
{
    for (size_t i = 0; i < all->spawners.count; i++) {
        end_bursts(all, all->spawners.items[i]);
        write_pool(all, all->spawners.items[i]);
        free(all->spawners.items[i]);
    }
    free(all->spawners.items);
    perf_rings_close(&all->burst_rings);
}
