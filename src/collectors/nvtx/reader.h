/* Pairs NVTX's records into ranges and iterations. */
#ifndef KYMOPROF_COLLECTORS_NVTX_READER_H
#define KYMOPROF_COLLECTORS_NVTX_READER_H

#include "record/ring_reader.h"

enum nvtx_count {
    COUNT_RANGES = FIRST_OWN_COUNT,
    COUNT_ITERATIONS,
    COUNT_OUTSIDE,   /* ranges outside the capture window */
    COUNT_SHORTENED, /* names that were cut */
    COUNT_DEFERRED,
    NVTX_COUNT_LIMIT,
};

extern const struct ring_reader nvtx_reader;

#endif
