#include "collect/cpu/events.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "collect/cpu/records.h"
#include "collect/log.h"
#include "os/file.h"

enum {
    LARGEST_RING_BYTES = 4 << 20,
    AMPLE_RING_BYTES = 1 << 20,
    SMALLEST_RING_BYTES = 4 << 10,
    TRACKING_RING_BYTES = 256 << 10,
    ALL_RINGS_BYTES = 32 << 20,
    USUAL_STACK_BYTES = 32 << 10,
    SAMPLE_OVERHEAD_BYTES = 512,
    FORMAT_LOST = 1 << 4, /* PERF_FORMAT_LOST, which headers before Linux 6.0 lack */
};

int perf_open(struct perf_event_attr *attributes, int tid, int cpu)
{
    attributes->size = sizeof *attributes;
    return (int)syscall(SYS_perf_event_open, attributes, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

static bool explain_refusal(int tid, struct error *err)
{
    int cause = errno;
    int64_t paranoia = 2;

    file_read_integer("/proc/sys/kernel/perf_event_paranoid", &paranoia);
    errno = cause;
    error_from_errno(err, "The kernel refused perf_event_open");
    if (cause == EACCES && paranoia > 2)
        error_append(err,
                     ". kernel.perf_event_paranoid is %" PRId64 "; have it set to 2 with "
                     "`sudo sysctl kernel.perf_event_paranoid=2`",
                     paranoia);
    else if ((cause == EACCES || cause == EPERM) && tid != 0)
        error_append(err, ". The process belongs to another user or is protected; record as root");
    else if (cause == EACCES || cause == EPERM)
        error_append(err, ". A container or seccomp policy denies it; with Docker, add "
                          "`--cap-add PERFMON`");
    else if (cause == EMFILE)
        error_append(err, ". Each thread needs a descriptor for each CPU; raise `ulimit -Hn`");
    else if (cause == ENOSYS || cause == ENOENT || cause == EINVAL || cause == E2BIG)
        error_append(err, ". Sampling needs Linux 4.4 or later with perf events, not emulated");
    errno = cause;
    return false;
}

/* Events that share a ring must share a clock. */
static struct perf_event_attr common_attributes(void)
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

bool perf_events_are_allowed(void)
{
    struct perf_event_attr attributes = common_attributes();
    int fd = perf_open(&attributes, 0, -1);

    file_close(fd);
    return fd >= 0;
}

static size_t mapped_bytes(size_t ring_bytes)
{
    return ring_bytes + (size_t)sysconf(_SC_PAGESIZE);
}

static void close_rings(struct perf_events *events)
{
    for (size_t i = 0; i < events->rings.count; i++) {
        munmap(events->rings.items[i].control, mapped_bytes(events->ring_bytes));
        close(events->rings.items[i].fd);
    }
    events->rings.count = 0;
}

enum attempt {
    ATTEMPT_OK,
    ATTEMPT_TOO_LARGE,
    ATTEMPT_REFUSED,
};

/* A ring belongs to an idle event on ourselves, so that it outlives any thread of the target. */
static enum attempt open_rings(struct perf_events *events, size_t ring_bytes)
{
    struct perf_event_attr attributes = common_attributes();

    close_rings(events);
    events->ring_bytes = ring_bytes;
    /* A wake-up interrupts the target. The largest ring gets by on the drain's own timer. */
    attributes.watermark = 1;
    attributes.wakeup_watermark =
        (uint32_t)(ring_bytes / (ring_bytes == LARGEST_RING_BYTES ? 2 : 4));
    for (size_t cpu = 0; cpu < MAX_CPUS; cpu++) {
        if (!CPU_ISSET_S(cpu, sizeof events->cpus, events->cpus.sets))
            continue;

        struct perf_ring ring = {.fd = perf_open(&attributes, 0, (int)cpu), .cpu = (int)cpu};

        if (ring.fd < 0)
            return ATTEMPT_REFUSED;
        ring.control = ARRAY_RESERVE(&events->rings, events->rings.count + 1)
                           ? mmap(NULL, mapped_bytes(ring_bytes), PROT_READ | PROT_WRITE,
                                  MAP_SHARED, ring.fd, 0)
                           : MAP_FAILED;
        if (ring.control == MAP_FAILED) {
            close(ring.fd);
            return ATTEMPT_TOO_LARGE;
        }
        events->rings.items[events->rings.count++] = ring;
    }
    return ATTEMPT_OK;
}

/*
 * A user may lock `perf_event_mlock_kb` for each CPU, across all their processes, and then each
 * process may lock `ulimit -l` more. Rings that need the shared part leave some for other ranks.
 */
static size_t fair_ring_bytes(const struct perf_events *events, size_t possible_bytes)
{
    struct rlimit own = {0};
    int64_t shared_kb = 516;
    size_t bytes = possible_bytes, count = events->rings.count;

    getrlimit(RLIMIT_MEMLOCK, &own);
    file_read_integer("/proc/sys/kernel/perf_event_mlock_kb", &shared_kb);

    uint64_t share = (uint64_t)(shared_kb * 1024 * events->online_cpus / events->local_ranks);

    if (mapped_bytes(bytes) * count <= own.rlim_cur)
        return bytes;
    do
        bytes /= 2;
    while (bytes > SMALLEST_RING_BYTES && mapped_bytes(bytes) * count > own.rlim_cur + share);
    return MAX(bytes, SMALLEST_RING_BYTES);
}

static size_t wanted_ring_bytes(const struct perf_events *events)
{
    size_t bytes = LARGEST_RING_BYTES,
           cpus = (size_t)CPU_COUNT_S(sizeof events->cpus, events->cpus.sets);

    while (bytes > AMPLE_RING_BYTES && bytes * cpus > ALL_RINGS_BYTES)
        bytes /= 2;
    return events->period_ns ? bytes : TRACKING_RING_BYTES;
}

static void raise_limit(unsigned resource)
{
    struct rlimit limit;

    if (getrlimit(resource, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(resource, &limit);
    }
}

bool perf_events_open(struct perf_events *events, struct error *err)
{
    size_t wanted = wanted_ring_bytes(events), bytes = wanted;
    enum attempt attempt;
    bool shared_out = false;

    raise_limit(RLIMIT_MEMLOCK);
    raise_limit(RLIMIT_NOFILE);
    events->online_cpus = sysconf(_SC_NPROCESSORS_ONLN);
    events->with_kernel = events->period_ns != 0;
    events->with_lost_counts = events->with_build_ids = true;
    while ((attempt = open_rings(events, bytes)) != ATTEMPT_REFUSED) {
        size_t next = bytes / 2;

        if (attempt == ATTEMPT_OK) {
            next = shared_out || bytes == wanted ? bytes : fair_ring_bytes(events, bytes);
            shared_out = true;
        }
        if (next == bytes || next < SMALLEST_RING_BYTES)
            break;
        bytes = next;
    }
    if (attempt == ATTEMPT_REFUSED)
        return explain_refusal(0, err);
    if (attempt == ATTEMPT_TOO_LARGE)
        return error_set(err, "No memory could be locked for perf rings; raise `ulimit -l`, or "
                              "kernel.perf_event_mlock_kb");
    events->stack_bytes = bytes >= AMPLE_RING_BYTES
                              ? AMPLE_STACK_BYTES
                              : MIN(bytes / 4 - SAMPLE_OVERHEAD_BYTES, USUAL_STACK_BYTES);
    log_line("perf rings: %zu of %zu bytes, for stack copies of %zu", events->rings.count, bytes,
             events->stack_bytes);
    return true;
}

enum duty {
    DUTY_FOLLOW = 1 << 0,
    DUTY_SAMPLE = 1 << 1,
};

static struct perf_event_attr target_attributes(const struct perf_events *events, bool from_exec,
                                                unsigned duties)
{
    struct perf_event_attr attributes = common_attributes();

    attributes.disabled = attributes.enable_on_exec = from_exec;
    attributes.inherit = attributes.sample_id_all = 1;
    attributes.read_format = events->with_lost_counts ? FORMAT_LOST : 0;
    attributes.sample_type = IDENTITY_FIELDS;
    if (duties & DUTY_FOLLOW) {
        attributes.task = attributes.comm = attributes.comm_exec = 1;
        attributes.mmap = attributes.mmap2 = 1;
        attributes.build_id = events->with_build_ids;
        attributes.context_switch = events->with_switches;
    }
    if (!events->period_ns || !(duties & DUTY_SAMPLE))
        return attributes;
    /* A timer rather than cycles: it works in virtual machines, and each sample is a known time. */
    attributes.config = PERF_COUNT_SW_CPU_CLOCK;
    attributes.sample_period = (uint64_t)events->period_ns;
    attributes.sample_type = SAMPLE_FIELDS;
    attributes.sample_regs_user = SAMPLE_REGISTERS;
    attributes.sample_stack_user = (uint32_t)events->stack_bytes;
    attributes.exclude_callchain_user = 1;
    attributes.exclude_kernel = attributes.exclude_callchain_kernel = !events->with_kernel;
    return attributes;
}

/* Gives up one feature that the kernel may have objected to. */
static bool ask_for_less(struct perf_events *events)
{
    bool *feature = errno == EACCES || errno == EPERM ? &events->with_kernel
                    : errno != EINVAL                 ? NULL
                    : events->with_lost_counts        ? &events->with_lost_counts
                                                      : &events->with_build_ids;

    /* All of a duty's events must agree, as their records are read alike. */
    if (!feature || !*feature ||
        events->fds.count > (feature == &events->with_kernel && events->has_separate_timers))
        return false;
    *feature = false;
    return true;
}

static bool add_event(struct perf_events *events, const struct perf_ring *ring, int tid,
                      bool from_exec, unsigned duties, struct error *err)
{
    uint64_t id;
    int fd;

    do {
        struct perf_event_attr attributes = target_attributes(events, from_exec, duties);

        fd = perf_open(&attributes, tid, ring->cpu);
    } while (fd < 0 && ask_for_less(events));
    if (fd < 0)
        return explain_refusal(tid, err);
    if (!ARRAY_PUSH(&events->fds, fd)) {
        close(fd);
        return error_no_memory(err);
    }
    if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) != 0 ||
        ioctl(fd, PERF_EVENT_IOC_ID, &id) != 0)
        return error_from_errno(err, "Cannot connect a perf event to its ring");
    return map_put(&events->tid_by_event, id, 0, (uint64_t)tid) || error_no_memory(err);
}

bool perf_events_follow(struct perf_events *events, int tid, bool from_exec, struct error *err)
{
    for (size_t i = 0; i < events->rings.count; i++) {
        const struct perf_ring *ring = &events->rings.items[i];

        if (events->has_separate_timers
                ? !add_event(events, ring, tid, from_exec, DUTY_FOLLOW, err) ||
                      !add_event(events, ring, tid, from_exec, DUTY_SAMPLE, err)
                : !add_event(events, ring, tid, from_exec, DUTY_FOLLOW | DUTY_SAMPLE, err))
            return false;
    }
    return map_put(&events->attached, (uint64_t)tid, 0, 1) || error_no_memory(err);
}

void perf_events_switch_timers(const struct perf_events *events, bool are_on)
{
    for (size_t i = 1; i < events->fds.count; i += 2)
        ioctl(events->fds.items[i], are_on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

struct perf_totals perf_events_totals(const struct perf_events *events)
{
    struct perf_totals totals = {0};

    for (size_t i = 0; i < events->fds.count; i++) {
        int64_t values[2] = {0};

        if (read(events->fds.items[i], values, sizeof values) > 0) {
            totals.cpu_ns += values[0];
            totals.lost_records += values[1];
        }
    }
    return totals;
}

void perf_events_disable(const struct perf_events *events)
{
    for (size_t i = 0; i < events->fds.count; i++)
        ioctl(events->fds.items[i], PERF_EVENT_IOC_DISABLE, 0);
}

static void add_cpus_of_thread(struct cpu_list *cpus, int tid)
{
    struct cpu_list allowed;

    if (sched_getaffinity(tid, sizeof allowed, allowed.sets) == 0)
        CPU_OR_S(sizeof allowed, cpus->sets, cpus->sets, allowed.sets);
}

void perf_events_add_cpus_of(struct perf_events *events, int pid)
{
    struct pid_list threads = {0};

    add_cpus_of_thread(&events->cpus, 0);
    proc_threads(pid, &threads);
    for (size_t i = 0; i < threads.pids.count; i++)
        add_cpus_of_thread(&events->cpus, threads.pids.items[i]);
    free(threads.pids.items);
}

bool perf_events_miss_cpus_of(const struct perf_events *events, int tid)
{
    struct cpu_list all = events->cpus;

    if (perf_events_cover_all_cpus(events))
        return false;
    add_cpus_of_thread(&all, tid);
    return memcmp(&all, &events->cpus, sizeof all) != 0;
}

void perf_events_close(struct perf_events *events)
{
    for (size_t i = 0; i < events->fds.count; i++)
        close(events->fds.items[i]);
    close_rings(events);
    free(events->fds.items);
    free(events->rings.items);
    map_free(&events->tid_by_event);
    map_free(&events->attached);
}
