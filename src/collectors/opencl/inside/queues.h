/*
 * The program's command queues. Each is made with profiling on, which is hidden from a program that
 * did not ask for it.
 */
#ifndef KYMOPROF_COLLECTORS_OPENCL_INSIDE_QUEUES_H
#define KYMOPROF_COLLECTORS_OPENCL_INSIDE_QUEUES_H

#include "agent/table.h"
#include "collectors/opencl/inside/pending.h"

enum { MAX_QUEUE_PROPERTIES = 33 };

/* A queue's state is never freed. The next queue that gets the same handle reuses it. */
struct queue {
    struct table_key key;
    cl_command_queue handle;
    _Atomic int references; /* the program's own */
    int32_t device, stream;
    atomic_bool hides_profiling;
    /* What the program gave, if it gave a list that we changed. */
    bool has_other_list;
    size_t property_count;
    cl_queue_properties properties[MAX_QUEUE_PROPERTIES];
    struct pending pending;
};

/* For a queue that has just taken a command; an extension may have made it. NULL without memory. */
struct queue *queues_in_use(cl_command_queue handle);

#endif
