/* Marks ranges with NVTX if its headers were found. Otherwise it does nothing. */
#ifndef KYMOPROF_EXAMPLES_RANGES_H
#define KYMOPROF_EXAMPLES_RANGES_H

#include <stdio.h>

#ifdef HAVE_NVTX
#include <nvtx3/nvToolsExt.h>
#else
#define nvtxRangePushA(name) (void)(name)
#define nvtxRangePop() (void)0
#endif

static inline void push_iteration(int step)
{
    char name[32];

    snprintf(name, sizeof name, "iteration %d", step);
    nvtxRangePushA(name);
}

#endif
