/* The state that this reader's files share. Only the thread that reads the rings uses it. */
#ifndef KYMOPROF_COLLECTORS_COMMON_PRELOAD_STATE_H
#define KYMOPROF_COLLECTORS_COMMON_PRELOAD_STATE_H

#include "collectors/common/preload/reader.h"
#include "collectors/common/preload/stack_writer.h"
#include "record/rings/cursor.h"

enum { HEAP_QUEUE_SIZE = 64 };

struct expected_exec {
    int pid;
    int64_t time_ns;
    uint32_t program; /* a string id */
};

struct sampled_thread {
    struct preload_process *process;
    size_t place; /* the index in `sampled_threads.all` */
    int inner_tid, tid;
    int64_t key;     /* the key of the thread's row; 0 until that is written */
    int64_t from_ns; /* the agent's samples count only after this time */
    uint32_t name;
    bool is_found; /* `tid` is valid in our PID namespace */
    bool is_claimed, is_due, was_reviewed;
    int timer_fd;
    uint32_t used_signals; /* signals that the timer has sent since the last perf_timer_allow */
    /* The time, CPU time and context switches when threads_review last checked this thread. */
    int64_t reviewed_ns, cpu_ns, switches;
    bool has_sampled;     /* a sample has arrived since that review */
    int64_t unsampled_ns; /* CPU time in consecutive reviews that saw no sample */
};

/* A zeroed set is empty. */
struct sampled_threads {
    ARRAY(struct sampled_thread *) all, due;
    size_t next_in_turn, timer_count;
    int64_t turn_ns;
    struct buffer status;
};

struct queued_block {
    uint64_t time, address, size_bytes;
    uint32_t site; /* the allocation site; 0 for a free */
    uint32_t flags;
};

struct preload_reader {
    struct agent_reader agent;
    struct stack_writer *stack_writer;
    struct heartbeat *heartbeat; /* or NULL */
    int64_t drained_ns;          /* when the last finished read of all rings began; or 0 */
    uint32_t cpu_kind, wait_kind, kernel_name;
    ARRAY(struct expected_exec) execs;
    struct sampled_threads threads;
    ARRAY(struct preload_ring *) by_next_time; /* a binary heap */
    struct queued_block queue[HEAP_QUEUE_SIZE];
    size_t queue_count;
};

struct hashed_node {
    uint64_t hash; /* of the whole stack; the same in every thread */
    uint32_t site; /* the stack's allocation site; 0 until it allocates */
};

enum { MAX_WAIT_NAME_BYTES = 32 };

struct open_wait {
    uint32_t node; /* the node of the wait's stack; 0 while the thread is not waiting */
    uint8_t flags, name_bytes;
    char name[MAX_WAIT_NAME_BYTES];
    int64_t start_ns, start_cpu_ns;
    int64_t ran_ns;           /* CPU time since the wait began, as last read */
    int64_t written_until_ns; /* the samples written so far cover the wait up to here */
    int64_t call_key;         /* the key of the wait's row, if written as unfinished; or 0 */
};

struct preload_ring {
    struct ring_cursor cursor;
    uint32_t slot, number, published_tail;
    uint64_t next_time;
    int inner_tid, tid;
    int64_t thread_key;
    ARRAY(struct hashed_node) nodes; /* node 1 is first */
    struct released released;
    struct open_wait wait;
};

/* The state of the counter `heap`. We write each interval's highest value, to miss no peak. */
struct heap_curve {
    int64_t due_ns, written_ns, written_bytes;
    int64_t high_bytes, high_ns, last_ns;
};

struct preload_process {
    struct agent_process agent;
    struct stack_trees *trees;
    ARRAY(struct preload_ring *) rings;
    ARRAY(uint64_t) mapping_hashes; /* by mapping slot; a frame's hash is this plus its address */

    struct map threads;             /* the sampled threads, by inner tid */
    struct ring_header *first_ring; /* the ring that had the process's PRELOAD_PROCESS; or NULL */
    bool has_heeded_refusal, has_stepped_back;

    bool has_description; /* `description` has yet to reach the registry */
    struct wire_process description;
    uint32_t command;

    struct ledger ledger;
    struct heap_curve curve;
    bool has_heap_changed;
    ARRAY(struct site_totals) written_sites;
    size_t next_busy_site;
};

/* execs.c */
void execs_cancel(struct preload_reader *reader, int pid);
/* Checks the announced execs that are due. Call it after matching new agents with processes. */
void execs_settle(struct preload_reader *reader, bool is_last);

/* heap.c */
/* Applies the queued blocks to the ledger. Call it before any other record or process is read. */
void heap_enter_queued(struct preload_reader *reader, struct preload_process *process);
/* Applies a heap event of any kind to the ledger. The caller has checked the event's node. */
void heap_take(struct preload_reader *reader, struct preload_process *process,
               struct preload_ring *ring, const struct preload_event *event);
/* Writes the sites that have changed, and the counter `heap`. */
void heap_flush(struct preload_reader *reader, struct preload_process *process, bool is_last);
/* Writes the last value of the counter `heap` again, if --keep-last would otherwise drop it. */
void heap_restate(struct preload_reader *reader, struct preload_process *process, int64_t now_ns);

/* threads.c */
/* Returns the string id of a thread's name, or 0 if perf events supply the names. */
uint32_t threads_name(const struct recording *recording, const char *text);
/* Handles a PRELOAD_THREAD record with flags, which say that sampling began, ended or failed. */
void threads_take_news(struct preload_reader *reader, struct preload_process *process,
                       int inner_tid, unsigned flags, const char *name, int64_t time_ns);
/* Returns the sample's thread, writing its row if need be. NULL means to ignore the sample. */
struct sampled_thread *threads_take_sample(struct preload_reader *reader,
                                           struct preload_process *process, int inner_tid,
                                           uint32_t used_signals, int64_t time_ns);
/* Closes the process's perf timers if its agent has refused them. */
void threads_heed_refusal(struct preload_reader *reader, struct preload_process *process);
/* Forgets the process's threads. If it `runs_on`, perf takes over sampling them at `time_ns`. */
void threads_drop_all(struct preload_reader *reader, struct preload_process *process, bool runs_on,
                      int64_t time_ns);
/* Opens or closes perf timers as threads need. Returns true if samples came since the last call. */
bool threads_review(struct preload_reader *reader);

/* waits.c */
void waits_begin(struct preload_reader *reader, struct preload_ring *ring,
                 const struct preload_record *header, int64_t cpu_ns, const char *name);
void waits_end(struct preload_reader *reader, struct preload_process *process,
               struct preload_ring *ring, int64_t time_ns, int64_t blocked_ns);
/* Writes the ring's open wait, if any, as an unfinished call with samples up to `until_ns`. */
void waits_announce(struct preload_reader *reader, struct preload_process *process,
                    struct preload_ring *ring, int64_t until_ns);

/* mapped_path.c */
/*
 * The agent knows a library by the name that the loader opened, which may be relative or a link.
 * Replaces that with the path that the kernel and perf would give, and sets the mapping's inode.
 */
void mapped_path_resolve(int pid, struct wire_mapping *mapping, char *path, size_t capacity);

/* perf_timer.c */
/* Returns a descriptor, or -1. The timer is idle at first. Before Linux 5.13 this always fails. */
int perf_timer_open(int tid, uint32_t period_ns);
bool perf_timer_allow(int fd, uint32_t more_signals);

/* records.c */
/* Reads all rings of a process in time order, up to `until` on the agents' clock. */
void preload_read(void *context, void *state, uint64_t until);

static inline bool preload_is_captured(const struct preload_reader *reader, int64_t time_ns)
{
    const struct window *window = &reader->agent.recording->window;

    return atomic_load_explicit(&window->has_gaps, memory_order_relaxed)
               ? window_opening_before(window, time_ns) != 0
               : time_ns >= atomic_load_explicit(&window->earliest_ns, memory_order_relaxed) &&
                     time_ns < atomic_load_explicit(&window->latest_ns, memory_order_relaxed);
}

static inline void preload_count_stack(struct preload_process *process, unsigned source,
                                       unsigned flags)
{
    process->agent.counts[STACK_COUNT(source, flags & STACK_OUTCOME_BITS)]++;
    process->agent.counts[STACK_COUNT(source, STACKS_WITH_PYTHON)] +=
        (flags & STACK_HAS_PYTHON) != 0;
}

static inline struct node_reference preload_node(const struct preload_process *process,
                                                 const struct preload_ring *ring, uint32_t node)
{
    return (struct node_reference){process->trees, ring->number, node};
}

#endif
