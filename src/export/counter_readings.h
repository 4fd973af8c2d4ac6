/*
 * Counter readings for the timeline formats, in which a value holds from its time until the next
 * value. The recorder's `cpu` is the mean since the previous poll, so each reading is moved back to
 * that poll. web/src/timeline/readings.ts does the same for the viewer.
 */
#ifndef KYMOPROF_EXPORT_COUNTER_READINGS_H
#define KYMOPROF_EXPORT_COUNTER_READINGS_H

#include "export/export.h"

struct readings {
    struct events rows; /* positioned at the current reading, whose value is never NULL */
    int64_t start_ns;   /* when the value takes effect; within the exported time span */

    const struct filter *filter;
    struct filter wider;
    uint32_t cpu;
    int64_t *last_polls_ns; /* each process's latest poll; 0 before its first */
};

/* Do not move `readings` afterwards. Always call readings_end. */
void readings_begin(struct readings *readings, const struct export_request *request);
bool readings_next(struct readings *readings);
bool readings_end(struct readings *readings, struct error *err);

#endif
