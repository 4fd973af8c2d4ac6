/*
 * The processes of a recording, one for each fork or exec, shared by all collectors.
 *
 * Code that uses a process must hold it. The recorder's main thread forgets the processes that have
 * ended and are no longer held. So memory depends on how many processes are alive, and not on the
 * length of the job.
 */
#ifndef KYMOPROF_RECORD_REGISTRY_H
#define KYMOPROF_RECORD_REGISTRY_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/map.h"
#include "record/coverage.h"
#include "record/job.h"
#include "report/write/writer.h"

/* Facts about a process, from which the collectors write its coverage. */
enum process_trait {
    TRAIT_SAMPLED = 1 << 0, /* perf events follow it */
    TRAIT_32_BIT = 1 << 1,
    TRAIT_ESCAPED = 1 << 2, /* it ran a set-uid program, so the kernel removed its perf events */
    TRAIT_RECORDS_LOST = 1 << 3,
    TRAIT_OTHER_CPUS = 1 << 4,
    TRAIT_OUTLIVED = 1 << 5,
    TRAIT_AGENT_LOADED = 1 << 6, /* a vendor's library loaded our agent */
    TRAIT_AGENT_CONNECTED = 1 << 7,
    TRAIT_VANISHED = 1 << 8, /* polling found it gone, but no exit record came */
    TRAIT_UNNAMED_CODE = 1 << 9,
    TRAIT_FORKED = 1 << 10, /* it began with a fork, and not with an exec */
    TRAIT_MAPS_CODE = 1 << 11,
    TRAIT_MAPS_LOADER = 1 << 12,     /* it mapped ld.so */
    TRAIT_PRELOAD_MAPPED = 1 << 13,  /* it mapped one of our preloaded libraries */
    TRAIT_PRELOADED = 1 << 14,       /* the preloaded agent sent records from it */
    TRAIT_LACKS_ARGUMENTS = 1 << 15, /* it was gone before its command could be read */
    TRAIT_REPLACED = 1 << 16,        /* it called exec, which began a new `struct process` */
};

/* What a process's mapped files and environment say about whether a collector can trace it. */
enum evidence {
    EVIDENCE_NEEDED = 1 << 0,     /* the process has the library that the collector traces */
    EVIDENCE_NOT_FORKED = 1 << 1, /* it loaded that library, and did not just inherit it */
    EVIDENCE_LIBRARY_TAKES_NO_TOOL = 1 << 2,
    EVIDENCE_OTHER_TOOL = 1 << 3, /* the `tool_variable` is not set to our agent */
};

enum process_counter {
    PROCESS_COUNTER_CPU,
    PROCESS_COUNTER_RSS,
    PROCESS_COUNTER_PEAK_RSS,
    PROCESS_COUNTER_MINOR_FAULTS,
    PROCESS_COUNTER_MAJOR_FAULTS,
    PROCESS_COUNTER_READ,
    PROCESS_COUNTER_WRITTEN,
    PROCESS_COUNTER_DISK_READ,
    PROCESS_COUNTER_DISK_WRITTEN,
    PROCESS_COUNTER_COUNT,
};

/* All zero for a process that was never polled. */
struct counter_history {
    int64_t restated_ns;
    int64_t polled_ns, cpu_ns, user_ns, system_ns;
    uint64_t start_ticks;
    int64_t missing_since_ns;
    double written[PROCESS_COUNTER_COUNT];
    unsigned written_set;
    bool skipped_idle_poll;
};

/* The `counts` of a process or a source begin with these statistics of perf's samples. */
enum {
    PERF_SAMPLES,
    PERF_STACKS_TOO_DEEP,
    PERF_STACKS_WITHOUT_RULE,
    PERF_STACKS_UNNAMED,
    FIRST_COLLECTOR_COUNT,
};

struct process {
    int64_t key, parent_key;
    int pid;
    int64_t start_ns;
    _Atomic int64_t end_ns; /* VALUE_NULL while it runs */
    _Atomic int64_t rank;   /* VALUE_NULL unless the rank differs from the recorder's */
    _Atomic unsigned traits;
    _Atomic unsigned evidence[MAX_COLLECTORS];

    /* Used only by the registry, under its lock. */
    uint32_t command;
    int64_t exit_status, forget_ns;
    int exit_watch; /* a descriptor for reading the exit status; or -1 */
    int holds;
    struct process *earlier; /* the previous process with the same pid */

    /* Used only by the main thread. */
    struct counter_history counters;
    struct coverage_history coverage;

    _Atomic int64_t counts[]; /* of all collectors; see collector_counts */
};

struct process_list {
    ARRAY(struct process *) processes;
};

struct registry {
    struct writer *writer;
    struct rank own_rank;
    int root_pid;
    size_t counts_per_process;
    /* If the target starts ranks: how many we saw, the first one seen, and the job's size. */
    _Atomic int64_t inner_ranks, first_inner_rank, inner_rank_count;
    /* Every fork and exec before this time is in the registry. */
    _Atomic int64_t settled_ns;
    _Atomic int64_t total;

    pthread_mutex_t mutex;
    struct map latest_by_pid, seen_ranks;
    struct process_list all;
};

void registry_free(struct registry *registry);

/* These three return a process for registry_release to release, or NULL if memory runs out. */
struct process *registry_begin(struct registry *registry, int pid, int64_t parent_key,
                               uint32_t command, int64_t time_ns);
/* The process that had `pid` at `time_ns`. An unknown process is added from /proc. */
struct process *registry_hold(struct registry *registry, int pid, int64_t time_ns);
/* The latest process with this pid. An unknown process is added with `time_ns` as its start. */
struct process *registry_hold_latest(struct registry *registry, int pid, int64_t time_ns);
/* Adds another hold. The caller must already hold the process. */
void registry_hold_again(struct registry *registry, struct process *process);
void registry_release(struct registry *registry, struct process *process);

uint32_t registry_command(struct registry *registry, const struct process *process);
void registry_set_command(struct registry *registry, struct process *process, uint32_t command);
/* Sets the command. Also sets the parent, if the process has none yet. */
void registry_describe(struct registry *registry, struct process *process, uint32_t command,
                       int parent_pid);
/* Does nothing if the rank is unknown, or is the recorder's own rank. */
void registry_set_rank(struct registry *registry, struct process *process, struct rank rank);
void registry_end(struct registry *registry, struct process *process, int64_t time_ns);
void registry_end_root(struct registry *registry, int64_t time_ns, int64_t exit_status);

/* Lists all processes without holding them. Safe on the main thread, which alone frees them. */
void registry_list(struct registry *registry, struct process_list *list);
/* Frees the processes that ended a while ago, and calls `last_look` for each one first. */
void registry_forget_ended(struct registry *registry, int64_t now_ns,
                           void (*last_look)(void *context, struct process *process),
                           void *context);

#endif
