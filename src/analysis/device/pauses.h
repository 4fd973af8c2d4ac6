/*
 * Times in which a device's work was not recorded, and which therefore must not count as idle. The
 * capture window was closed, events were lost, or a process left CUPTI to its own profiler.
 */
#ifndef KYMOPROF_ANALYSIS_DEVICE_PAUSES_H
#define KYMOPROF_ANALYSIS_DEVICE_PAUSES_H

#include "analysis/device/work.h"

struct pause {
    uint64_t owner; /* the source in the high 32 bits, and the process in the low */
    int64_t start_ns, end_ns;
};

static inline size_t pause_source(const struct pause *pause)
{
    return (size_t)(pause->owner >> 32);
}

/* Returns the paused process, or 0 if the whole source was paused. */
static inline uint32_t pause_process(const struct pause *pause)
{
    return (uint32_t)pause->owner;
}

/* Zero it first, and free `all.items` afterwards. */
struct pauses {
    ARRAY(struct pause) all;
};

void pauses_load(struct pauses *pauses, struct report *report);
/* Copies a process's pauses. Process 0 means the whole source. False when memory runs out. */
bool pauses_copy(struct pauses *to, const struct pauses *loaded, size_t source, uint32_t process);
/* Sorts the pauses by time, and joins those that overlap. */
void pauses_join(struct pauses *pauses);

#endif
