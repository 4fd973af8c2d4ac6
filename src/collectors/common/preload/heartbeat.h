/*
 * An agent whose ring is full drops records after 100 ms in which the recorder shows no progress.
 * But one step in the heap's ledger, such as enlarging a table, can take seconds. So this thread
 * shows progress while the reading threads use CPU time. It does so for a limited time, as a
 * recorder that spins must not hang the target.
 */
#ifndef KYMOPROF_COLLECTORS_COMMON_PRELOAD_HEARTBEAT_H
#define KYMOPROF_COLLECTORS_COMMON_PRELOAD_HEARTBEAT_H

#include <stdatomic.h>
#include <stdint.h>

struct heartbeat;

/* Returns NULL on a failure. The other two functions accept NULL. */
struct heartbeat *heartbeat_start(_Atomic uint32_t *progress);
/* From now on, CPU time that the calling thread uses counts as progress. */
void heartbeat_watch(struct heartbeat *heartbeat);
void heartbeat_free(struct heartbeat *heartbeat);

#endif
