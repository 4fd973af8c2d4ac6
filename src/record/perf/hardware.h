/* The processor's own counters, summed over the whole process tree. */
#ifndef KYMOPROF_RECORD_PERF_HARDWARE_H
#define KYMOPROF_RECORD_PERF_HARDWARE_H

#include "record/perf/core_pmus.h"
#include "report/write/writer.h"

enum { HARDWARE_COUNTER_COUNT = 4 };

struct descriptors {
    ARRAY(int) open;
};

/* A zeroed struct counts nothing. */
struct hardware_counters {
    struct core_pmus pmus;
    struct descriptors fds[HARDWARE_COUNTER_COUNT]; /* one descriptor per thread and PMU */
    int refusal; /* the errno of the last counter that could not be opened */
    bool refused[HARDWARE_COUNTER_COUNT];
};

/* Counts for a thread and its descendants. Drops a counter that fails on any thread or PMU. */
void hardware_counters_follow(struct hardware_counters *counters, int tid, bool from_exec,
                              bool with_kernel);
bool hardware_counters_work(const struct hardware_counters *counters);
/* Writes the totals so far. */
void hardware_counters_write(struct hardware_counters *counters, struct writer *writer,
                             int64_t time_ns);
void hardware_counters_close(struct hardware_counters *counters);

#endif
