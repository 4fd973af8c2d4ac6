#include "record/perf/rings.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "os/file.h"
#include "record/log.h"

enum {
    LARGEST_RING_BYTES = 4 << 20,
    AMPLE_RING_BYTES = 1 << 20,
    TRACKING_RING_BYTES = 256 << 10,
    SMALLEST_SPARE_RING_BYTES = 16 << 10,
    ALL_RINGS_BYTES = 32 << 20,
    USUAL_STACK_BYTES = 32 << 10,
    SAMPLE_OVERHEAD_BYTES = 512,
};

/* Spare rings are on the CPUs outside the starting affinity. `spare_bytes` is 0 for none. */
struct layout {
    size_t starting_bytes, spare_bytes;
    size_t starting_count, spare_count;
    struct cpu_list spare_cpus;
};

int perf_open(struct perf_event_attr *attributes, int tid, int cpu)
{
    attributes->size = sizeof *attributes;
    return (int)syscall(SYS_perf_event_open, attributes, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

struct perf_event_attr perf_idle_attributes(void)
{
    return (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .disabled = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
}

static size_t page_bytes(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

static size_t count_cpus(const struct cpu_list *cpus)
{
    return (size_t)CPU_COUNT_S(sizeof *cpus, cpus->sets);
}

static void add_cpus_of_thread(struct cpu_list *cpus, int tid)
{
    struct cpu_list allowed;

    if (sched_getaffinity(tid, sizeof allowed, allowed.sets) == 0)
        CPU_OR_S(sizeof allowed, cpus->sets, cpus->sets, allowed.sets);
}

void perf_rings_add_cpus_of(struct perf_rings *rings, int pid)
{
    struct pid_list threads = {0};

    add_cpus_of_thread(&rings->starting_cpus, 0);
    proc_threads(pid, &threads);
    for (size_t i = 0; i < threads.pids.count; i++)
        add_cpus_of_thread(&rings->starting_cpus, threads.pids.items[i]);
    free(threads.pids.items);
}

/* Sets our affinity to all CPUs, and reads back the ones that the control group allows. */
static struct cpu_list find_spare_cpus(const struct cpu_list *starting)
{
    struct cpu_list own, every, reachable = *starting;

    memset(&every, 0xff, sizeof every);
    if (sched_getaffinity(0, sizeof own, own.sets) == 0 &&
        sched_setaffinity(0, sizeof every, every.sets) == 0) {
        add_cpus_of_thread(&reachable, 0);
        sched_setaffinity(0, sizeof own, own.sets);
    }
    CPU_XOR_S(sizeof reachable, reachable.sets, reachable.sets, starting->sets);
    return reachable;
}

static void unmap_all(struct perf_rings *rings)
{
    for (size_t i = 0; i < rings->all.count; i++) {
        munmap(rings->all.items[i].control, rings->all.items[i].size_bytes + page_bytes());
        close(rings->all.items[i].fd);
    }
    rings->all.count = 0;
    rings->covered_cpus = (struct cpu_list){0};
}

/* Opens the ring on a dummy event in the recorder, so the ring outlives the target's threads. */
static enum rings_outcome add_ring(struct perf_rings *rings, int cpu, size_t size_bytes)
{
    struct perf_event_attr attributes = perf_idle_attributes();

    /* A wakeup costs the target an interrupt, so the largest rings wake us only when half full. */
    attributes.watermark = 1;
    attributes.wakeup_watermark =
        (uint32_t)(size_bytes / (size_bytes == LARGEST_RING_BYTES ? 2 : 4));

    struct perf_ring ring = {perf_open(&attributes, 0, cpu), cpu, size_bytes};

    if (ring.fd < 0)
        return RINGS_REFUSED;
    ring.control =
        ARRAY_RESERVE(&rings->all, rings->all.count + 1)
            ? mmap(NULL, size_bytes + page_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, ring.fd, 0)
            : MAP_FAILED;
    if (ring.control == MAP_FAILED) {
        close(ring.fd);
        return RINGS_NO_MEMORY;
    }
    rings->all.items[rings->all.count++] = ring;
    CPU_SET_S((size_t)cpu, sizeof rings->covered_cpus, rings->covered_cpus.sets);
    return RINGS_OPENED;
}

static enum rings_outcome add_rings(struct perf_rings *rings, const struct cpu_list *cpus,
                                    size_t size_bytes)
{
    enum rings_outcome outcome = RINGS_OPENED;

    for (size_t cpu = 0; outcome == RINGS_OPENED && size_bytes > 0 && cpu < MAX_CPUS; cpu++) {
        if (CPU_ISSET_S(cpu, sizeof *cpus, cpus->sets))
            outcome = add_ring(rings, (int)cpu, size_bytes);
    }
    return outcome;
}

static enum rings_outcome map_all(struct perf_rings *rings, const struct layout *layout)
{
    unmap_all(rings);

    enum rings_outcome outcome = add_rings(rings, &rings->starting_cpus, layout->starting_bytes);

    return outcome == RINGS_OPENED ? add_rings(rings, &layout->spare_cpus, layout->spare_bytes)
                                   : outcome;
}

static size_t locked_bytes(const struct layout *layout)
{
    return (layout->starting_bytes + page_bytes()) * layout->starting_count +
           (layout->spare_bytes ? (layout->spare_bytes + page_bytes()) * layout->spare_count : 0);
}

static bool can_halve_spare_rings(const struct layout *layout)
{
    return layout->spare_bytes > MAX(SMALLEST_SPARE_RING_BYTES, page_bytes());
}

/*
 * Makes the layout one step smaller, or returns false. Spare rings are halved first, as long as
 * their total size is over half that of the starting rings. They are dropped rather than let the
 * starting rings get small.
 */
static bool shrink(struct layout *layout)
{
    bool spares_are_costly = 2 * layout->spare_bytes * layout->spare_count >
                             layout->starting_bytes * layout->starting_count;

    if (can_halve_spare_rings(layout) &&
        (spares_are_costly || layout->spare_bytes == layout->starting_bytes))
        layout->spare_bytes /= 2;
    else if (layout->spare_bytes == layout->starting_bytes ||
             (spares_are_costly && layout->starting_bytes <= TRACKING_RING_BYTES))
        layout->spare_bytes = 0;
    else if (layout->starting_bytes > page_bytes())
        layout->starting_bytes /= 2;
    else
        return false;
    return true;
}

/*
 * Shrinks the layout to leave locked memory for other ranks, and returns whether it changed. All of
 * a user's processes share `perf_event_mlock_kb` for each CPU. Beyond that, each process may lock
 * `ulimit -l` of its own.
 */
static bool leave_memory_to_others(struct layout *layout, int64_t local_ranks)
{
    struct rlimit own = {0};
    int64_t shared_kb = 516;
    size_t possible_bytes = locked_bytes(layout);

    getrlimit(RLIMIT_MEMLOCK, &own);
    file_read_integer("/proc/sys/kernel/perf_event_mlock_kb", &shared_kb);
    if (possible_bytes <= own.rlim_cur)
        return false;

    uint64_t share = (uint64_t)(shared_kb * 1024 * sysconf(_SC_NPROCESSORS_ONLN) / local_ranks);
    /* The locked size if every ring were halved. Each ring's control page keeps its size. */
    uint64_t half_bytes =
        (possible_bytes + page_bytes() * (layout->starting_count + layout->spare_count)) / 2;

    while (locked_bytes(layout) > MIN(half_bytes, own.rlim_cur + share) && shrink(layout))
        continue;
    return locked_bytes(layout) < possible_bytes;
}

static struct layout wanted_layout(const struct perf_rings *rings, bool for_samples)
{
    struct layout layout = {
        .starting_bytes = for_samples ? LARGEST_RING_BYTES : TRACKING_RING_BYTES,
        .starting_count = count_cpus(&rings->starting_cpus),
        .spare_cpus = find_spare_cpus(&rings->starting_cpus),
    };

    while (layout.starting_bytes > AMPLE_RING_BYTES &&
           layout.starting_bytes * layout.starting_count > ALL_RINGS_BYTES)
        layout.starting_bytes /= 2;
    layout.spare_count = count_cpus(&layout.spare_cpus);
    layout.spare_bytes = layout.spare_count > 0 ? MIN(layout.starting_bytes, AMPLE_RING_BYTES) : 0;
    while (can_halve_spare_rings(&layout) &&
           layout.spare_bytes * layout.spare_count > ALL_RINGS_BYTES / (size_t)rings->local_ranks)
        layout.spare_bytes /= 2;
    return layout;
}

enum rings_outcome perf_rings_open(struct perf_rings *rings, bool for_samples)
{
    struct layout layout = wanted_layout(rings, for_samples);
    size_t wanted_bytes = locked_bytes(&layout);
    bool is_shared_out = false;

    for (enum rings_outcome outcome;;) {
        if ((outcome = map_all(rings, &layout)) != RINGS_OPENED) {
            if (outcome == RINGS_REFUSED || !shrink(&layout))
                return outcome;
        } else if (is_shared_out || locked_bytes(&layout) == wanted_bytes ||
                   !(is_shared_out = leave_memory_to_others(&layout, rings->local_ranks))) {
            break;
        }
    }
    rings->online_cpus = sysconf(_SC_NPROCESSORS_ONLN);
    rings->starting_count = layout.starting_count;
    rings->starting_bytes = layout.starting_bytes;
    rings->covers_all_cpus = rings->all.count == layout.starting_count + layout.spare_count;
    log_line("perf rings: %zu of %zu bytes, and %zu of %zu on other CPUs", layout.starting_count,
             layout.starting_bytes, layout.spare_count, layout.spare_bytes);
    return RINGS_OPENED;
}

bool perf_rings_open_beside(struct perf_rings *rings, const struct perf_rings *first)
{
    for (size_t part = 2; first->starting_bytes / part >= SMALLEST_SPARE_RING_BYTES; part *= 2) {
        for (size_t i = 0; i == rings->all.count && i < first->all.count; i++)
            add_ring(rings, first->all.items[i].cpu,
                     MAX(first->all.items[i].size_bytes / part, page_bytes()));
        if (rings->all.count == first->all.count)
            return true;
        unmap_all(rings);
    }
    return false;
}

size_t perf_ring_stack_bytes(size_t ring_bytes)
{
    return ring_bytes >= AMPLE_RING_BYTES
               ? AMPLE_STACK_BYTES
               : MIN(ring_bytes / 4 - SAMPLE_OVERHEAD_BYTES, USUAL_STACK_BYTES);
}

bool perf_rings_miss_cpus_of(const struct perf_rings *rings, int tid)
{
    struct cpu_list all = rings->covered_cpus;

    if ((long)rings->all.count >= rings->online_cpus)
        return false;
    add_cpus_of_thread(&all, tid);
    return memcmp(&all, &rings->covered_cpus, sizeof all) != 0;
}

void perf_rings_close(struct perf_rings *rings)
{
    unmap_all(rings);
    free(rings->all.items);
}
