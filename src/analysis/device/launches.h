/* Joins kernels and transfers to the calls that launched them, by sorting on the correlation. */
#ifndef KYMOPROF_ANALYSIS_DEVICE_LAUNCHES_H
#define KYMOPROF_ANALYSIS_DEVICE_LAUNCHES_H

#include "analysis/device/queued_launches.h"
#include "analysis/device/work.h"

/* The first field of each record in a join. */
struct launch_key {
    int64_t correlation;
    int64_t order; /* 2 * process, plus 1 for a call, so that a call sorts before its work */
};

struct launching_call {
    struct launch_key key;
    int64_t start_ns, duration_ns;
    uint32_t thread;
};

struct launch_join {
    struct report *report;
    struct sorter *sorter;
    struct launching_call call;
    struct queued_launches queued_launches;
};

static inline struct launch_key launch_key(uint32_t process, int64_t correlation)
{
    return (struct launch_key){correlation, 2 * (int64_t)process};
}

static inline uint32_t launch_key_process(const struct launch_key *key)
{
    return (uint32_t)(key->order / 2);
}

/*
 * Begins a join, and adds all calls of the filter's threads, ignoring its time span. The caller
 * then adds its own records to `sorter`. `record_bytes` must be at least sizeof(struct
 * launching_call).
 */
struct launch_join launch_join_begin(struct report *report, const struct filter *filter,
                                     size_t record_bytes);
/* Returns the next record that the caller added, or NULL. Sets `*call` to its launch, or NULL. */
const void *launch_join_next(struct launch_join *join, const struct launching_call **call);
void launch_join_end(struct launch_join *join);

struct launch {
    /* If a worker thread made the call, `thread` is the thread that queued it. */
    uint32_t thread, name;
    bool is_kernel;
    int64_t asked_ns; /* when the launch was queued, or else the call's start */
    int64_t call_start_ns, call_duration_ns, start_ns, duration_ns;
};

/*
 * Visits each finished kernel or transfer that passes the filter and whose call is known. A
 * warning counts the work that has no call.
 */
void launches_visit(struct report *report, const struct filter *filter,
                    void (*visit)(void *context, const struct launch *launch), void *context);

#endif
