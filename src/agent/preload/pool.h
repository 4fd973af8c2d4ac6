/*
 * The channels for samples. A thread needs one only for some microseconds at a time, so all threads
 * share a few. They are opened outside the signal handler, as threads are created.
 */
#ifndef KYMOPROF_AGENT_PRELOAD_POOL_H
#define KYMOPROF_AGENT_PRELOAD_POOL_H

#include "agent/preload/channel.h"

struct pooled_channel {
    atomic_flag is_taken;
    struct channel channel;
};

/* Opens enough channels for this many threads; false if none is open. Set `is_inside` first. */
bool pool_provide(uint32_t thread_count);
/* Takes a free channel, usually the same one for the same thread. Returns NULL if none is free. */
struct pooled_channel *pool_try_to_take(int tid);
void pool_give_back(struct pooled_channel *pooled);
/* Sends a record from outside a signal handler. A dropped record is counted. */
void pool_send(struct preload_record header, const void *payload, const char *text);
void pool_count_dropped(void);
void pool_reset_in_child(void);

#endif
