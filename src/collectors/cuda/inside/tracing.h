/*
 * Turns CUPTI's activity tracing on and off. Turning it off restores CUPTI's earlier settings. The
 * caller must hold client_lock.
 */
#ifndef KYMOPROF_COLLECTORS_CUDA_INSIDE_TRACING_H
#define KYMOPROF_COLLECTORS_CUDA_INSIDE_TRACING_H

#include "collectors/cuda/inside/library.h"

#define NOTHING_IS_TRACED "CUDA can't be traced"

enum tracing_state { TRACING_OFF, TRACING_STARTING, TRACING_ON, TRACING_PAUSED };

/* The program's choices for the settings that can't be read back from CUPTI. */
struct client_settings {
    uint8_t has_all_syncs;
    uint32_t flush_period_ms;
};

extern HIDDEN struct client_settings client_settings;

enum tracing_state tracing_state(void);
/* When tracing was last turned on. */
int64_t tracing_since_ns(void);
/*
 * Turns tracing on, at first or after a pause. If kernels can't be traced, leaves tracing off,
 * records the reason in coverage and returns false.
 */
bool tracing_start(CUpti_BuffersCallbackRequestFunc lend,
                   CUpti_BuffersCallbackCompleteFunc take_back);
/* Tells the recorder that a pause begins. If tracing was on, fetches its records and stops it. */
void tracing_pause(void);
/* Turns tracing off permanently. */
void tracing_stop(void);
/* Ends tracing permanently without calling CUPTI, which is stuck or now serves another profiler. */
void tracing_abandon(void);

#endif
