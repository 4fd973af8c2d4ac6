/* The metrics to read on one kind of chip, and CUPTI's schedule for them. */
#ifndef KYMOPROF_COLLECTORS_CUDA_INSIDE_COUNTERS_PLAN_H
#define KYMOPROF_COLLECTORS_CUDA_INSIDE_COUNTERS_PLAN_H

#include "collectors/cuda/inside/counters/profiler.h"

enum { MAX_METRICS = 256, MAX_LABEL_BYTES = 256 };

struct plan {
    const char *chip;
    const uint8_t *availability;
    CUpti_Profiler_Host_Object *host;
    uint8_t *configuration;
    size_t configuration_size, passes;

    size_t count;
    const char *names[MAX_METRICS];
    struct planned_metric {
        char name[MAX_LABEL_BYTES],
            label[2 * MAX_LABEL_BYTES]; /* `label` is the text of RECORD_METRIC */
        bool is_asked_by_name;
    } metrics[MAX_METRICS];
};

/* `list` is the value of --kernel-metrics. A failure returns NULL and is noted in coverage. */
struct plan *plan_create(const char *list, const char *chip, const uint8_t *availability);
/* `plan` may be NULL. */
void plan_free(struct plan *plan);
/* Writes the metrics of the single launch in `image`. A failure is noted in coverage. */
bool plan_emit(struct plan *plan, const uint8_t *image, size_t image_size, uint32_t correlation);

#endif
