/*
 * The buffers that CUPTI fills. We keep telling the recorder when the oldest outstanding buffer was
 * lent. If the process dies, the recorder can then say how much was lost.
 */
#ifndef KYMOPROF_COLLECTORS_CUDA_INSIDE_BUFFERS_H
#define KYMOPROF_COLLECTORS_CUDA_INSIDE_BUFFERS_H

#include "collectors/cuda/inside/library.h"

/* Returns false if there is no memory for the spare buffers that this release of CUPTI needs. */
bool buffers_prepare(void);
void buffers_lend(uint8_t **bytes, size_t *size, size_t *max_records);
/* False if the buffer is not ours. */
bool buffers_take_back(CUcontext context, uint32_t stream, uint8_t *bytes, size_t filled);
/* Whether we had to use a spare buffer. Tracing must then end before the spares run out too. */
bool buffers_are_out_of_memory(void);
/* Tells the recorder how long CUPTI has held records, and how many it has dropped. */
void buffers_report(void);
bool buffers_are_lent(void);
/* Whether CUPTI holds a buffer that is too small for a process with graphs. */
bool buffers_are_too_small(void);
/* Whether CUPTI has had any of our buffers at or after `time_ns`. */
bool buffers_were_lent_since(int64_t time_ns);
/* Whether the forced flush that began at `flush_ns` failed to return a buffer that has records. */
bool buffers_were_lost(int64_t flush_ns);
/* If `are_unwanted`, stops reporting the records that CUPTI still holds as possible losses. */
void buffers_write_off(bool are_unwanted);

#endif
