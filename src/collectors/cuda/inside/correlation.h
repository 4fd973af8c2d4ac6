/* The ids that tie a call to its work, kept unique across the pauses in tracing. */
#ifndef KYMOPROF_COLLECTORS_CUDA_INSIDE_CORRELATION_H
#define KYMOPROF_COLLECTORS_CUDA_INSIDE_CORRELATION_H

#include "collectors/cuda/inside/library.h"

/* Converts one of CUPTI's ids to ours. 0 stays 0. */
uint32_t correlation_of(uint32_t cupti_id);
/* Call it with the converted id of each call that is recorded. */
void correlation_note_call(uint32_t id);
void correlation_note_pause(void);
/* Call it after an unsubscribe or cuptiFinalize, as CUPTI may then number calls from 1 again. */
void correlation_note_restart(void);
/*
 * Whether a converted id belongs to a call from before the last pause. Before 13.1 Update 1, CUPTI
 * can give a graph's kernels such an id, which would tie them to the wrong launch.
 */
bool correlation_is_stale(uint32_t id);

#endif
