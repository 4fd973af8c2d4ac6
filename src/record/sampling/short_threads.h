/*
 * Samples the threads and processes that are too short for perf's usual timers. Not thread-safe.
 *
 * The kernel starts a new thread's timer from zero, so a thread that runs for less than a period is
 * never sampled. Context switches still tell how long each thread ran. A thread that starts others
 * is a spawner. When much of the time of a spawner's children goes unsampled, the spawner gets a
 * burst of faster timers, which its next children inherit. Opening those timers from the start
 * would cost every program an event per thread and CPU.
 *
 * A new thread's samples are held until the thread ends, or has run long enough for the usual
 * timers to be accurate. If the thread ends early, its running time is divided among its samples.
 * Bursts begin some milliseconds late and have a budget, so they miss some threads. A missed
 * thread's time is added to the samples of its siblings from the same half second.
 */
#ifndef KYMOPROF_RECORD_SAMPLING_SHORT_THREADS_H
#define KYMOPROF_RECORD_SAMPLING_SHORT_THREADS_H

#include "record/perf/events.h"
#include "record/sampling/sample_rows.h"

struct spawner;

struct held_samples {
    ARRAY(struct cpu_sample) all;
};

/* A thread's history since its fork. It survives an exec, and is zero if we missed the fork. */
struct thread_origin {
    struct spawner *spawner;
    struct spawner *children; /* this thread in its role as a spawner; NULL until it forks */
    int64_t born_ns;
    int64_t branch_ns; /* when `spawner` started this thread or this thread's ancestor */
    int64_t age_ns;    /* all of its running time */
    int64_t run_ns;    /* the running time that the held samples cover */
    bool ran_outside_burst;
    struct held_samples held;
};

struct short_threads {
    const struct perf_events *events;
    struct sample_rows *rows;
    ARRAY(struct spawner *) spawners;
    struct perf_rings burst_rings; /* empty until the first burst */
    bool tried_burst_rings;
    size_t open_bursts;
    int64_t recent_cpu_ns;
    double budget;        /* how many more samples bursts may take */
    int64_t idle_samples; /* burst samples since the last useful one */
    int latest_cpu;
    int64_t review_due_ns;
};

void short_threads_init(struct short_threads *all, const struct perf_events *events,
                        struct sample_rows *rows);
void short_threads_note_fork(struct short_threads *all, struct thread_origin *creator,
                             int creator_tid, struct thread_origin *child, int64_t time_ns);
void short_threads_note_run(struct short_threads *all, struct thread_origin *thread,
                            int64_t from_ns, int64_t to_ns);
/* Call for each sample of a burst. Returns false if the sample is of no use. */
bool short_threads_want_sample(struct short_threads *all, const struct thread_origin *thread,
                               int cpu);
/* Holds the sample if the thread is new, or else writes it. Set its weight to the period. */
void short_threads_add_sample(struct short_threads *all, struct thread_origin *thread,
                              const struct cpu_sample *sample);
/* Releases the held samples now if the thread was born before `born_before_ns`. */
void short_threads_release(struct short_threads *all, struct thread_origin *thread,
                           int64_t born_before_ns);
void short_threads_note_exit(struct short_threads *all, struct thread_origin *thread);

/* Opens and closes bursts. Call it once all records up to `time_ns` have been handled. */
void short_threads_review(struct short_threads *all, int64_t time_ns);
/* Ends all bursts for a while, as the rings or the recorder can't keep up. */
void short_threads_back_off(struct short_threads *all);
/* Writes the samples of short-lived children, which are pooled under their spawner. */
void short_threads_flush(struct short_threads *all);
/* All threads must have exited. */
void short_threads_free(struct short_threads *all);

#endif
