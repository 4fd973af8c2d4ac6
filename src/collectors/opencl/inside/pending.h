/*
 * The commands whose times are still to be fetched, as a list of events for each queue.
 *
 * The events are polled: after a call that waits or sees a command complete, every few launches,
 * and by a ticker. A callback on each event would be simpler, but drivers pay a wake-up or a yield
 * for each. They also run it after clFinish has returned, when the program may have ended.
 *
 * No lock is held around the driver, whose callbacks can enqueue. A launch never waits.
 */
#ifndef KYMOPROF_COLLECTORS_OPENCL_INSIDE_PENDING_H
#define KYMOPROF_COLLECTORS_OPENCL_INSIDE_PENDING_H

#include "collectors/opencl/inside/layer.h"

/* One queue's list. A zeroed list is empty, and a list must never be freed. */
struct pending {
    _Atomic(struct pending_event *) added; /* newest first */
    _Atomic size_t count;
    _Atomic uint32_t launches;
    _Atomic(void *) poller; /* the thread that may use `first` and `last` */
    struct pending_event *first, *last;
    atomic_bool is_unordered, is_listed;
    struct pending *next; /* in the list of all that were ever used */
};

enum collect_effort {
    COLLECT_IF_FREE, /* does nothing if another thread is polling this list */
    COLLECT_NOW,     /* waits for that thread, so that no finished command is missed */
    /* Like COLLECT_NOW, but checks every command of an out-of-order queue, however many. */
    COLLECT_THOROUGHLY,
};

/* Takes over one reference to the event. */
void pending_add(struct pending *pending, cl_event event, uint64_t correlation);
void pending_collect(struct pending *pending, enum collect_effort effort);
void pending_collect_all(enum collect_effort effort);
/* Gets the event's reference count, minus the references that we hold. */
cl_int pending_count_references(struct pending *pending, cl_event event, cl_uint *count);
/* Call it in a forked child, which has neither the driver's threads nor ours. */
void pending_forget_all(void);

#endif
