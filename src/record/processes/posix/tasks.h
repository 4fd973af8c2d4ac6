/* The target's processes, threads and mappings, as of the current perf record. Not thread-safe. */
#ifndef KYMOPROF_RECORD_PROCESSES_POSIX_TASKS_H
#define KYMOPROF_RECORD_PROCESSES_POSIX_TASKS_H

#include "record/naming/address_space.h"
#include "record/naming/stacks.h"
#include "record/processes/posix/states.h"
#include "record/recording.h"

struct task_process {
    struct process *entry; /* held in the registry */
    int parent_pid;
    struct task_thread *threads;
    struct address_space space;
    bool awaits_first_exec; /* the launched target, which is still running our code */
    bool is_loading;        /* between its exec and its first instruction */
    bool lacks_command;
    bool maps_are_stale; /* records were lost, so the mappings must be read from /proc */
};

struct task_thread {
    struct task_process *process;
    struct task_thread *previous, *next;
    int tid;
    uint32_t name;
    int event_owner; /* if records come twice, we keep those from this tid's events; see is_echo */
    struct state_span span;
    _Alignas(8) uint8_t sampler_state[]; /* zeroed at first */
};

/* Lets a sampler keep its own data for each thread, in `sampler_state`. */
struct task_sampler {
    size_t state_bytes;
    void (*end_thread)(void *context, struct task_thread *thread);
    void *context;
};

struct tasks {
    struct recording *recording;
    bool with_states;
    atomic_bool met_unnamed_code;  /* an ended process had JIT code without names */
    struct map processes, threads; /* by pid and tid */

    struct state_writer states;
    struct task_sampler sampler;
};

/* `recording->naming` must exist until tasks_free. */
void tasks_init(struct tasks *tasks, struct recording *recording, bool with_states,
                struct task_sampler sampler);
/* Ends all spans at `time_ns`. */
void tasks_free(struct tasks *tasks, int64_t time_ns);

/* Returns NULL for a thread that is new to us. */
struct task_thread *tasks_find(const struct tasks *tasks, int tid);
/* Finds a thread, or adds it from /proc if it is new to us. NULL if out of memory. */
struct task_thread *tasks_thread(struct tasks *tasks, int pid, int tid, int64_t time_ns);
void tasks_read_maps(struct tasks *tasks, struct task_process *process);
/* Adds the launched target, which is already in the registry and has yet to exec. */
void tasks_expect_exec(struct tasks *tasks, int pid);

/* These two return the new thread, or NULL if out of memory. */
struct task_thread *tasks_fork(struct tasks *tasks, const struct perf_record *record);
struct task_thread *tasks_exec(struct tasks *tasks, const struct perf_record *record);
void tasks_rename(struct tasks *tasks, const struct perf_record *record);
void tasks_map(struct tasks *tasks, const struct perf_record *record);
void tasks_exit(struct tasks *tasks, const struct perf_record *record);
/* Drops unused modules, drops processes whose exit record was lost, and names new JIT code. */
void tasks_tidy(struct tasks *tasks, int64_t time_ns);

#endif
