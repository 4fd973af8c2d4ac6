#include "record/perf/placement.h"

#include <string.h>
#include <unistd.h>

#include "base/text.h"

#define DECISION_NS (15 * NS_PER_MS)

enum {
    /* The recorder needs one free CPU for this many busy ones, with a wide margin. */
    BUSY_CPUS_PER_FREE_ONE = 8
};

void placement_init(struct placement *placement)
{
    *placement = (struct placement){0};
    sched_getaffinity(0, sizeof placement->allowed, placement->allowed.sets);
    placement->current = placement->allowed;
}

static void move_threads(const struct cpu_list *cpus)
{
    struct pid_list threads = {0};

    proc_threads(getpid(), &threads);
    for (size_t i = 0; i < threads.pids.count; i++)
        sched_setaffinity(threads.pids.items[i], sizeof *cpus, cpus->sets);
    free(threads.pids.items);
}

void placement_update(struct placement *placement, int64_t time_ns)
{
    const size_t size = sizeof(struct cpu_list);
    struct cpu_list wanted;

    if (time_ns < placement->due_ns)
        return;
    placement->due_ns = time_ns + DECISION_NS;
    CPU_AND_S(size, wanted.sets, placement->allowed.sets, placement->busy.sets);
    CPU_XOR_S(size, wanted.sets, wanted.sets, placement->allowed.sets);
    if (CPU_COUNT_S(size, wanted.sets) * BUSY_CPUS_PER_FREE_ONE <
        CPU_COUNT_S(size, placement->busy.sets))
        wanted = placement->allowed;
    if (memcmp(&wanted, &placement->current, size) != 0)
        move_threads(&wanted);
    placement->current = wanted;
    placement->busy = (struct cpu_list){0};
}
