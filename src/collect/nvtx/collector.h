#ifndef KYMOPROF_COLLECT_NVTX_COLLECTOR_H
#define KYMOPROF_COLLECT_NVTX_COLLECTOR_H

#include "collect/collector.h"

extern const struct collector nvtx_collector;

#endif
