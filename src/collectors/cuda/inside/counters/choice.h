/* Which launches to measure: -k, --launch-skip, --launch-count and the capture window. */
#ifndef KYMOPROF_COLLECTORS_CUDA_INSIDE_COUNTERS_CHOICE_H
#define KYMOPROF_COLLECTORS_CUDA_INSIDE_COUNTERS_CHOICE_H

#include <stdbool.h>

/* Compiles the pattern of -k. On a failure, returns false and records the reason in coverage. */
bool choice_prepare(void);
/* Whether the capture window is open, so that a launch may be measured now. */
bool choice_is_open(void);
/* Whether the kernel with this mangled name matches -k. Without -k, every kernel matches. */
bool choice_matches(const char *symbol);
/* Whether the kernel's name shows that it waits for a kernel on another GPU. */
bool choice_is_collective(const char *symbol);
/* Notes in coverage that this collective kernel was skipped. Only four kernels are named. */
void choice_name_collective(const char *symbol);
/* Counts a matching launch for --launch-skip and --launch-count. True if it is to be measured. */
bool choice_takes_turn(void);
/* Whether measuring is over: --launch-count is used up, time is up, or the recording stopped. */
bool choice_is_over(void);

#endif
