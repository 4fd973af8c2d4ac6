/* The operating system's services that ring.c needs. All are safe in a signal handler. */
#ifndef KYMOPROF_AGENT_SLOT_H
#define KYMOPROF_AGENT_SLOT_H

#include "agent/agent.h"

/* Maps a slot, and allocates its first `first_bytes`. Returns NULL on a failure. */
struct ring_header *slot_map(uint32_t slot, uint32_t first_bytes, uint32_t mapped_bytes);
/* Doubles the allocated part of a slot. */
bool slot_double(uint32_t slot, uint32_t size_bytes);
void slot_unmap(struct ring_header *ring, uint32_t mapped_bytes);
/* Fills in the calling thread's ids. */
void slot_name_thread(struct ring_header *ring);
void slot_wake_recorder(void);
void slot_pause(long pause_ns);

#endif
