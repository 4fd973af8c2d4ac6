/*
 * Launches that one thread asked for and another made.
 *
 * torch_npu's operators put their launch in a queue, within a range `Enqueue`. A worker takes it
 * out and calls the driver, within a range `Dequeue@operator`. The queue is first in, first out, so
 * the two are paired by their order, and by the operator's name where both have it. A process with
 * several workers has several queues, which its ranges don't tell apart; its launches stay
 * unpaired.
 */
#ifndef KYMOPROF_ANALYSIS_DEVICE_QUEUED_LAUNCHES_H
#define KYMOPROF_ANALYSIS_DEVICE_QUEUED_LAUNCHES_H

#include "query/filter.h"

/* An `Enqueue` or a `Dequeue`. */
struct queue_range {
    int64_t start_ns, end_ns;
    uint32_t thread, process, name;
};

struct queued_launch {
    struct queue_range asked, made;
};

struct queued_launches {
    ARRAY(struct queued_launch) all; /* sorted by worker and time */
};

/* Zero `queued_launches` first, and free `all.items` afterwards. */
void queued_launches_load(struct queued_launches *queued_launches, struct report *report);
/* Returns the `Enqueue` behind the call that a worker thread made at `time_ns`, or NULL. */
const struct queue_range *queued_launches_find(const struct queued_launches *queued_launches,
                                               uint32_t thread, int64_t time_ns);

#endif
