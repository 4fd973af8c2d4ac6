/* What the files of the stand-in CUPTI share. */
#ifndef KYMOPROF_TESTS_STANDIN_LIBRARY_H
#define KYMOPROF_TESTS_STANDIN_LIBRARY_H

#include <stdbool.h>

#include "tracing.h"

#define FORBID(condition)                                                                          \
    ((condition) ? (fputs("CUPTI forbids " #condition "\n", stderr), abort()) : (void)0)
#define ENTER()                                                                                    \
    CUptiResult refusal = (CUptiResult)standin_enter(__func__);                                    \
    FORBID(standin_subscriber &&standin_subscriber != getpid());                                   \
    if (refusal)                                                                                   \
    return refusal

extern int standin_subscriber;
/* STANDIN_REAL_CUPTI, or NULL. */
extern void *standin_real_cupti;

/* The range profiler's, where it is built in. */
__attribute__((weak)) void standin_run_kernel(CUcontext context, const newest_kernel *kernel,
                                              int64_t duration_ns);
__attribute__((weak)) bool standin_is_profiling(CUcontext context);

#endif
