/* The program's command queues. We turn profiling on in each, and hide that from the program. */
#ifndef KYMOPROF_COLLECTORS_OPENCL_INSIDE_QUEUES_H
#define KYMOPROF_COLLECTORS_OPENCL_INSIDE_QUEUES_H

#include "agent/table.h"
#include "collectors/opencl/inside/pending.h"

enum { MAX_QUEUE_PROPERTIES = 33 };

/* A queue's state is never freed. The next queue that gets the same handle reuses it. */
struct queue {
    struct table_key key;
    cl_command_queue handle;
    _Atomic int references; /* how many references the program holds */
    int32_t device, stream;
    atomic_bool hides_profiling;
    /* If we changed the queue's property list, `properties` keeps the program's original. */
    bool has_other_list;
    size_t property_count;
    cl_queue_properties properties[MAX_QUEUE_PROPERTIES];
    struct pending pending;
};

/* Returns a queue's state, creating it if an extension made the queue. NULL if memory runs out. */
struct queue *queues_in_use(cl_command_queue handle);

#endif
