/* Samples stacks and follows processes and threads, through perf events. */
#ifndef KYMOPROF_COLLECT_CPU_COLLECTOR_H
#define KYMOPROF_COLLECT_CPU_COLLECTOR_H

#include "collect/collector.h"

extern const struct collector cpu_collector;

#endif
