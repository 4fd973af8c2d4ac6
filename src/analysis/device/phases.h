/* Finds a run's warm-up and outliers from all of its iterations, ignoring the selection. */
#ifndef KYMOPROF_ANALYSIS_DEVICE_PHASES_H
#define KYMOPROF_ANALYSIS_DEVICE_PHASES_H

#include "analysis/common/iterations.h"
#include "analysis/device/work.h"

enum phase {
    PHASE_WARM_UP, /* the slow iterations at the start, and the start-up before them */
    PHASE_STEADY,
    PHASE_COUNT,
    PHASE_OUTLIER = PHASE_COUNT, /* a lone slow iteration after the warm-up; added up as steady */
};

struct phases {
    ARRAY(struct schedule) schedules;
    struct map by_device, by_process; /* an index into `schedules`, plus 1 */
};

/*
 * Finds the phases from the iterations of iterations_load_series. Zero `phases` first, and call
 * phases_free afterwards. Without this call, zeroed phases count all time as steady.
 */
void phases_find(struct phases *phases, struct report *report, const struct iterations *iterations);
void phases_free(struct phases *phases);
/* Returns the phase of a process's work on a device, judged at the work's midpoint. */
enum phase phase_of(const struct phases *phases, const struct listed_device *device,
                    uint32_t process, int64_t start_ns, int64_t duration_ns);

#endif
