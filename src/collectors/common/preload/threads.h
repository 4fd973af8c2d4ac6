/*
 * The threads that the agent samples. Each is sampled at the kernel's tick, and gets a perf timer
 * while it is busy. One that uses CPU time and sends no samples is given back to perf's sampler.
 */
#ifndef KYMOPROF_COLLECTORS_COMMON_PRELOAD_THREADS_H
#define KYMOPROF_COLLECTORS_COMMON_PRELOAD_THREADS_H

#include "record/recording.h"

struct preload_reader;
struct preload_process;

struct sampled_thread {
    struct preload_process *process;
    size_t place; /* in the list of all */
    int inner_tid, tid;
    int64_t key;     /* 0 until it has a row */
    int64_t from_ns; /* the agent's samples count after this */
    uint32_t name;
    bool is_found; /* `tid` is the one that we see */
    bool is_claimed, is_due, was_reviewed;
    int timer_fd;
    uint32_t used_signals; /* that the timer has not yet been granted again */
    /* As of the last review. */
    int64_t reviewed_ns, cpu_ns, switches;
    bool has_sampled;     /* since then */
    int64_t unsampled_ns; /* CPU time since the last review that followed a sample */
};

/* A zeroed one is empty. */
struct sampled_threads {
    ARRAY(struct sampled_thread *) all, due;
    size_t next_in_turn, timer_count;
    int64_t turn_ns;
    struct buffer status;
};

/* The id of the name for a row of `threads`. */
uint32_t threads_name(const struct recording *recording, const char *text);
/* For a PRELOAD_THREAD record that has flags. */
void threads_take_news(struct preload_reader *reader, struct preload_process *process,
                       int inner_tid, unsigned flags, const char *name, int64_t time_ns);
/* The thread of a sample, with a row in the report. NULL where the sample doesn't count. */
struct sampled_thread *threads_take_sample(struct preload_reader *reader,
                                           struct preload_process *process, int inner_tid,
                                           uint32_t used_signals, int64_t time_ns);
/* Closes the process's perf timers if it has asked for that. */
void threads_heed_refusal(struct preload_reader *reader, struct preload_process *process);
/* Forgets all threads of the process. If it runs on, perf samples them from `time_ns`. */
void threads_drop_all(struct preload_reader *reader, struct preload_process *process, bool runs_on,
                      int64_t time_ns);
/* Call at the end of each drain. True if samples came since the last call. */
bool threads_review(struct preload_reader *reader);
void threads_free(struct sampled_threads *threads);

#endif
