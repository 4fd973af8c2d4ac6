/*
 * The rings that perf events write to, one for each CPU that the target could ever run on.
 *
 * The CPUs that the target may use at the start come first, and have large rings. A program can
 * widen its affinity to any other CPU of its control group, so those CPUs have spare rings. Spare
 * rings are smaller where there are many, because a launcher may pin a hundred ranks, each with a
 * recorder, to one CPU each.
 */
#ifndef KYMOPROF_RECORD_PERF_RINGS_H
#define KYMOPROF_RECORD_PERF_RINGS_H

#include <linux/perf_event.h>
#include <sched.h>

#include "os/proc.h"

enum {
    MAX_CPUS = 8192,
    /* The kernel copies only the used part of a stack, so a high limit costs only ring space. */
    AMPLE_STACK_BYTES = 62 << 10,
};

struct cpu_list {
    cpu_set_t sets[MAX_CPUS / CPU_SETSIZE];
};

struct perf_ring {
    int fd, cpu;
    size_t size_bytes;
    struct perf_event_mmap_page *control;
};

struct perf_rings {
    /* Set by the caller. */
    int64_t local_ranks;
    struct cpu_list starting_cpus;

    ARRAY(struct perf_ring) all;
    size_t starting_count, starting_bytes; /* the number and size of the rings on `starting_cpus` */
    long online_cpus;
    struct cpu_list covered_cpus;
    bool covers_all_cpus; /* every CPU that the control group allowed at the start has a ring */
};

enum rings_outcome {
    RINGS_OPENED,
    RINGS_NO_MEMORY,
    RINGS_REFUSED, /* errno tells why */
};

/* Adds to `starting_cpus` each CPU that we, or any thread of process `pid`, may run on. */
void perf_rings_add_cpus_of(struct perf_rings *rings, int pid);
/* Opens rings as large as the limits on locked memory allow. */
enum rings_outcome perf_rings_open(struct perf_rings *rings, bool for_samples);
/* For each ring in `first`, opens a smaller ring on the same CPU, in the same order. */
bool perf_rings_open_beside(struct perf_rings *rings, const struct perf_rings *first);
/* How much of a stack a sample may copy into a ring of this size. */
size_t perf_ring_stack_bytes(size_t ring_bytes);
/* Whether the thread may now run on a CPU that has no ring. */
bool perf_rings_miss_cpus_of(const struct perf_rings *rings, int tid);
void perf_rings_close(struct perf_rings *rings);

/* Attributes of a disabled dummy event. They set the clock, which a ring's events must share. */
struct perf_event_attr perf_idle_attributes(void);
int perf_open(struct perf_event_attr *attributes, int tid, int cpu);

#endif
