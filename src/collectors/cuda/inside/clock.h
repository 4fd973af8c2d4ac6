/*
 * Converts CUPTI's times to the recorder's clock, from readings of both clocks taken in pairs.
 *
 * We never give CUPTI our own clock. From 12.6 Update 2 to 13.0, doing so can leave kernels with no
 * time. CUPTI also has no way to remove a clock when the program's profiler wants the default.
 */
#ifndef KYMOPROF_COLLECTORS_CUDA_INSIDE_CLOCK_H
#define KYMOPROF_COLLECTORS_CUDA_INSIDE_CLOCK_H

#include "collectors/cuda/inside/library.h"

/*
 * Restarts the conversion. `read` is the clock that the program's profiler gave CUPTI, in any unit,
 * or NULL for CUPTI's default clock. No other thread may be converting times.
 */
void clock_follow(CUpti_TimestampCallbackFunc read);
bool clock_is_clients(void);
/* Reads both clocks. Call it before converting any time that is later than the last reading. */
void clock_synchronize(void);
/* A time of 0 means "unknown", and converts to 0. */
int64_t clock_convert(uint64_t time);

#endif
