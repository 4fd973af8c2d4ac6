/*
 * Names the preloaded agent's stacks, and writes the rows that have a stack. Loading a library's
 * symbols can take seconds, and the thread that reads the rings must not stall for that long. So
 * that thread only queues the calls below, and a second thread carries them out in order.
 */
#ifndef KYMOPROF_COLLECTORS_COMMON_PRELOAD_STACK_WRITER_H
#define KYMOPROF_COLLECTORS_COMMON_PRELOAD_STACK_WRITER_H

#include "collectors/common/preload/heartbeat.h"
#include "collectors/common/preload/ledger.h"
#include "collectors/common/preload/tree.h"

struct stack_writer;

/* Identifies a stack: a node in the call tree of one of a process's rings. */
struct node_reference {
    struct stack_trees *trees;
    uint32_t ring, node;
};

struct stack_sample {
    int64_t thread_key, time_ns, weight_ns;
    uint32_t kind;
    uint32_t leaf; /* the string id of an extra innermost frame; or 0 */
    bool is_wait, is_rooted;
    bool is_ours; /* the time was spent in our signal handler */
};

/* The writer's thread does not start until the first calls are submitted. */
struct stack_writer *stack_writer_create(struct recording *recording, struct heartbeat *heartbeat);
/* The payload follows `record`. The record must be one that stack_trees_define takes. */
void stack_writer_define(struct stack_writer *stack_writer, struct stack_trees *trees,
                         uint32_t ring, const struct preload_record *record);
void stack_writer_add_sample(struct stack_writer *stack_writer, struct node_reference stack,
                             const struct stack_sample *sample);
/* Adds the process's next allocation site. Sites are numbered from 1. */
void stack_writer_add_site(struct stack_writer *stack_writer, struct node_reference stack);
void stack_writer_update_site(struct stack_writer *stack_writer, struct stack_trees *trees,
                              uint32_t site, struct site_totals totals);
/* Frees `trees` once the calls queued so far are done. */
void stack_writer_end_process(struct stack_writer *stack_writer, struct stack_trees *trees);
/* Hands the queued calls to the second thread, which also flushes its rows if `flushes` is set. */
void stack_writer_submit(struct stack_writer *stack_writer, bool flushes);
/* Waits for all queued calls to be carried out. */
void stack_writer_free(struct stack_writer *stack_writer);

#endif
