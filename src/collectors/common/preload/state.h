/*
 * What the parts of the preloaded agent's reader share. Only the thread that reads the rings uses
 * it.
 */
#ifndef KYMOPROF_COLLECTORS_COMMON_PRELOAD_STATE_H
#define KYMOPROF_COLLECTORS_COMMON_PRELOAD_STATE_H

#include "collectors/common/preload/execs.h"
#include "collectors/common/preload/reader.h"
#include "collectors/common/preload/stack_writer.h"
#include "collectors/common/preload/threads.h"
#include "record/rings/cursor.h"

enum { HEAP_QUEUE_SIZE = 64 };

struct queued_block {
    uint64_t time, address, size_bytes;
    uint32_t site; /* 0 for a free */
    uint32_t flags;
};

struct preload_reader {
    struct agent_reader agent;
    struct stack_writer *stack_writer;
    struct heartbeat *heartbeat; /* or NULL */
    int64_t drained_ns;          /* when the last round began; 0 before the first has ended */
    uint32_t cpu_kind, wait_kind, kernel_name;
    struct expected_execs execs;
    struct sampled_threads threads;
    ARRAY(struct preload_ring *) by_next_time; /* a binary heap */
    struct queued_block queue[HEAP_QUEUE_SIZE];
    size_t queue_count;
};

struct hashed_node {
    uint64_t hash; /* of the stack that ends here; the same in every thread */
    uint32_t site; /* 0 until something is allocated there */
};

enum { MAX_WAIT_NAME_BYTES = 32 };

struct open_wait {
    uint32_t node; /* 0 while the thread is not waiting */
    uint8_t flags, name_bytes;
    char name[MAX_WAIT_NAME_BYTES];
    int64_t start_ns, start_cpu_ns;
    int64_t ran_ns;           /* on a CPU since then, as last seen */
    int64_t written_until_ns; /* samples stand for its time up to here */
    int64_t call_key;         /* once it is in the report as an unfinished call */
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

/* The counter `heap`. Each interval gets its highest value, so that no peak is missed. */
struct heap_curve {
    int64_t due_ns, written_ns, written_bytes;
    int64_t high_bytes, high_ns, last_ns;
};

struct preload_process {
    struct agent_process agent;
    struct stack_trees *trees;
    ARRAY(struct preload_ring *) rings;
    ARRAY(uint64_t) mapping_hashes; /* by slot; an address is added to it */

    struct map threads;             /* that are sampled, by their inner tid */
    struct ring_header *first_ring; /* the ring that had the process's PRELOAD_PROCESS; or NULL */
    bool has_heeded_refusal, has_stepped_back;

    bool has_description; /* and the registry has not got it yet */
    struct wire_process description;
    uint32_t command;

    struct ledger ledger;
    struct heap_curve curve;
    bool has_heap_changed;
    ARRAY(struct site_totals) written_sites;
    size_t next_busy_site;
};

/* Reads all rings of a process in time order. `until` was read from the agents' clock before. */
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
