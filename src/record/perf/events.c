#include "record/perf/events.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "os/file.h"
#include "record/perf/records.h"

enum {
    FORMAT_LOST = 1 << 4, /* PERF_FORMAT_LOST, which headers before Linux 6.0 lack */
};

/*
 * The period is 1.931% longer than the frequency implies. With a round period, samples would keep
 * hitting the same part of periodic work. With this factor and a round `frequency_hz`, samples
 * spread over the whole cycle of work that repeats at any common rate from 24 Hz to 100 kHz.
 */
int64_t perf_period_ns(int frequency_hz)
{
    return INT64_C(1019310000) / frequency_hz;
}

static bool explain_refusal(struct perf_events *events, int tid, struct error *err)
{
    int cause = errno;
    int64_t paranoia = 2;

    events->is_refused = true;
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

bool perf_events_are_allowed(void)
{
    struct perf_event_attr attributes = perf_idle_attributes();
    int fd = perf_open(&attributes, 0, -1);

    file_close(fd);
    return fd >= 0;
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
    raise_limit(RLIMIT_MEMLOCK);
    raise_limit(RLIMIT_NOFILE);
    events->with_kernel = events->period_ns != 0;
    events->with_lost_counts = events->with_build_ids = true;

    enum rings_outcome outcome = perf_rings_open(&events->rings, events->period_ns != 0);

    if (outcome == RINGS_REFUSED)
        return explain_refusal(events, 0, err);
    if (outcome == RINGS_NO_MEMORY)
        return error_set(err, "No memory could be locked for perf rings; raise `ulimit -l`, or "
                              "kernel.perf_event_mlock_kb");
    events->stack_bytes = perf_ring_stack_bytes(events->rings.starting_bytes);
    return true;
}

enum duty {
    DUTY_FOLLOW = 1 << 0,
    DUTY_SAMPLE = 1 << 1,
};

static struct perf_event_attr target_attributes(const struct perf_events *events,
                                                const struct perf_ring *ring, bool from_exec,
                                                unsigned duties)
{
    struct perf_event_attr attributes = perf_idle_attributes();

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
    /* Unlike cycles, a timer works in virtual machines, and gives each sample a known duration. */
    attributes.config = PERF_COUNT_SW_CPU_CLOCK;
    attributes.sample_period = (uint64_t)events->period_ns;
    attributes.sample_type = SAMPLE_FIELDS;
    attributes.sample_regs_user = SAMPLE_REGISTERS;
    attributes.sample_stack_user = (uint32_t)perf_ring_stack_bytes(ring->size_bytes);
    attributes.exclude_kernel = attributes.exclude_callchain_kernel = !events->with_kernel;
    return attributes;
}

/* Turns off one feature that may have made perf_event_open fail. False if there is none. */
static bool ask_for_less(struct perf_events *events)
{
    bool *feature = errno == EACCES || errno == EPERM ? &events->with_kernel
                    : errno != EINVAL                 ? NULL
                    : events->with_lost_counts        ? &events->with_lost_counts
                                                      : &events->with_build_ids;

    /* All events share one record format, so never drop a feature that an open event uses. */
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
        struct perf_event_attr attributes = target_attributes(events, ring, from_exec, duties);

        fd = perf_open(&attributes, tid, ring->cpu);
    } while (fd < 0 && ask_for_less(events));
    if (fd < 0)
        return explain_refusal(events, tid, err);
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
    for (size_t i = 0; i < events->rings.all.count; i++) {
        const struct perf_ring *ring = &events->rings.all.items[i];

        if (events->has_separate_timers
                ? !add_event(events, ring, tid, from_exec, DUTY_FOLLOW, err) ||
                      !add_event(events, ring, tid, from_exec, DUTY_SAMPLE, err)
                : !add_event(events, ring, tid, from_exec, DUTY_FOLLOW | DUTY_SAMPLE, err))
            return false;
    }
    return map_put(&events->attached, (uint64_t)tid, 0, 1) || error_no_memory(err);
}

int perf_events_open_timer(const struct perf_events *events, const struct perf_ring *ring, int tid,
                           int64_t period_ns, size_t stack_bytes)
{
    struct perf_event_attr attributes = target_attributes(events, ring, false, DUTY_SAMPLE);

    attributes.sample_period = (uint64_t)period_ns;
    attributes.sample_stack_user = (uint32_t)stack_bytes;

    int fd = perf_open(&attributes, tid, ring->cpu);

    if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) == 0)
        return fd;
    close(fd);
    return -1;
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

void perf_events_close(struct perf_events *events)
{
    for (size_t i = 0; i < events->fds.count; i++)
        close(events->fds.items[i]);
    perf_rings_close(&events->rings);
    free(events->fds.items);
    map_free(&events->tid_by_event);
    map_free(&events->attached);
}
