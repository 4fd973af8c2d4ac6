/* The parts of CUDA tracing that differ between Linux and Windows. */
#ifndef KYMOPROF_COLLECTORS_CUDA_INSIDE_SYSTEM_H
#define KYMOPROF_COLLECTORS_CUDA_INSIDE_SYSTEM_H

#include "collectors/cuda/inside/library.h"

/* Returns NULL, and records the reason in coverage, if no CUPTI suits the driver. */
void *system_load_cupti(const char **path);
void *system_find_function(void *library, const char *name);
/* Whether a buffer holds a record or has been unmapped. It is safe to call on a freed buffer. */
bool system_was_written(const uint8_t *buffer);
/* Keeps a function's library loaded. False if the function is in none, like a Python callback. */
bool system_keep_loaded(void (*function)(void));
int system_process_id(void);

#endif
