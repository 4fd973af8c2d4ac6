/*
 * A hybrid CPU has a PMU for each kind of core: Intel's cpu_core and cpu_atom, or those of Arm's
 * big.LITTLE. An event belongs to one PMU, and counts only while its thread is on such a core.
 */
#ifndef KYMOPROF_RECORD_PERF_CORE_PMUS_H
#define KYMOPROF_RECORD_PERF_CORE_PMUS_H

#include <stdint.h>

#include "base/array.h"

struct core_pmu {
    uint32_t type; /* 0 if all cores are alike; the kernel then picks the PMU */
    char name[64];
};

struct core_pmus {
    ARRAY(struct core_pmu) all;
};

/* Adds each PMU that has a CPU online, and always at least one. False if memory runs out. */
bool core_pmus_find(struct core_pmus *pmus);
/* Reads from sysfs the code that this PMU uses for the event named `event`. */
bool core_pmu_event_code(const struct core_pmu *pmu, const char *event, uint64_t *code);

#endif
