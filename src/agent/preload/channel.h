/* A channel is a ring and the tree of stacks already sent in it. It has one user at a time. */
#ifndef KYMOPROF_AGENT_PRELOAD_CHANNEL_H
#define KYMOPROF_AGENT_PRELOAD_CHANNEL_H

#include "agent/preload/python.h"
#include "agent/preload/stack_cache.h"
#include "agent/ring.h"

/* `frame` is a native frame's address, or a Python frame's identity. */
struct tree_node {
    uint64_t frame;
    uint32_t parent, node;
};

struct captured_stack {
    uint32_t node; /* the innermost frame's node; 0 if the stack was dropped */
    uint8_t flags;
};

enum { RECENT_STACK_COUNT = 8192 };

struct recent_stack {
    uint64_t hash;
    struct captured_stack stack;
};

struct channel {
    struct ring_header *ring;
    uint32_t mapped_bytes;
    int last_tid; /* of the thread that was sampled last */
    bool reads_python;
    volatile bool is_in_python; /* set while a hook reads Python's frames */
    uint32_t generation;        /* the code_map_generation that the caches are for */
    /* A hash table of the nodes that we have sent. When it is full, it is emptied and enlarged. */
    struct tree_node *nodes;
    uint32_t node_count, capacity, reserved_capacity, max_capacity;
    /* The length of `path`, which holds the last stack, outermost first. */
    uint32_t path_count;
    uint32_t defined_bytes; /* bytes written to the ring to define the last stack's new nodes */
    uint64_t epoch;         /* mixed into each stack's hash; incremented when the tree is reset */
    struct recent_stack recent[RECENT_STACK_COUNT];
    struct stack_cache cache;
    struct native_stack native;
    struct python_stack python;
    struct tree_node path[2 * MAX_FRAMES];
    uint32_t announced_serials[MAX_CODE_MAPPINGS];
    char text[MAX_PRELOAD_TEXT_BYTES];
};

/* Each opens a zeroed channel. Once open, a channel for samples makes no system calls. */
bool channel_open_for_hooks(struct channel *channel);
bool channel_open_for_samples(struct channel *channel);
/* Unmaps the channel's ring and nodes. A forked child does this to its parent's channels. */
void channel_abandon(struct channel *channel);
/* Gives the channel to the calling thread. */
void channel_adopt(struct channel *channel, struct own_stack stack, bool reads_python);
/* Repairs the channel after a call that used it was abandoned halfway. */
void channel_recover(struct channel *channel);

struct captured_stack channel_capture_call(struct channel *channel, const struct call_site *site,
                                           unsigned source);
struct captured_stack channel_capture_sample(struct channel *channel,
                                             const struct unwind_registers *registers);
/* Sends a record, whose kind sets the size of `payload`. Returns false if it was dropped. */
bool channel_send(struct channel *channel, unsigned source, struct preload_record header,
                  const void *payload, const char *text);

/* An inline channel_send, for a record with no text. */
static ALWAYS_INLINE void channel_send_event(struct channel *channel, unsigned source,
                                             enum preload_kind kind, struct captured_stack stack,
                                             uint64_t time, uint64_t first, uint64_t second)
{
    uint32_t size = preload_record_size(kind, 0);
    struct record *record = ring_begin(channel->ring, size, source);
    struct preload_event *event = (void *)record;

    if (!record)
        return;
    event->header = (struct preload_record){(uint8_t)kind, stack.flags, 0, stack.node, time};
    if (size > offsetof(struct preload_event, first))
        event->first = first;
    if (size > offsetof(struct preload_event, second))
        event->second = second;
    ring_commit(channel->ring, record, size);
}

#define NO_STACK ((struct captured_stack){0})

#endif
