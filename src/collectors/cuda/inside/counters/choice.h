/* Which launches to measure: -k, --launch-skip, --launch-count and the capture window. */
#ifndef KYMOPROF_COLLECTORS_CUDA_INSIDE_COUNTERS_CHOICE_H
#define KYMOPROF_COLLECTORS_CUDA_INSIDE_COUNTERS_CHOICE_H

#include <stdbool.h>

/* Compiles the pattern of -k. On a failure, returns false and records the reason in coverage. */
bool choice_prepare(void);
/* Whether a launch could be chosen now. */
bool choice_is_open(void);
/* `symbol` is a kernel's mangled name. */
bool choice_matches(const char *symbol);
/* Whether the kernel's name shows that it waits for a kernel on another GPU. */
bool choice_is_collective(const char *symbol);
/* Names a skipped collective in coverage, for the first four different kernels. */
void choice_name_collective(const char *symbol);
/* Counts a matching launch for --launch-skip and --launch-count. True if it is to be measured. */
bool choice_takes_turn(void);
/* Whether no later launch will be chosen. */
bool choice_is_over(void);

#endif
