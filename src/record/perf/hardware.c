#include "record/perf/hardware.h"

#include <errno.h>
#include <math.h>
#include <unistd.h>

#include "os/file.h"
#include "record/perf/events.h"
#include "record/rows.h"

/* A generic event names its PMU in the upper half of `config`. */
enum { PMU_TYPE_SHIFT = 32 };

static const struct {
    const char *name;
    uint64_t config;
    const char *arm_event;
} kinds[HARDWARE_COUNTER_COUNT] = {
    {"cycles", PERF_COUNT_HW_CPU_CYCLES, "cpu_cycles"},
    {"instructions", PERF_COUNT_HW_INSTRUCTIONS, "inst_retired"},
    {"cache_misses", PERF_COUNT_HW_CACHE_MISSES, "l1d_cache_refill"},
    {"branch_misses", PERF_COUNT_HW_BRANCH_MISSES, "br_mis_pred"},
};

static void close_counter(struct descriptors *fds)
{
    for (size_t i = 0; i < fds->open.count; i++)
        close(fds->open.items[i]);
    free(fds->open.items);
    *fds = (struct descriptors){0};
}

/* Older Arm kernels can't direct a generic event to a PMU, and need that PMU's own code for it. */
static int open_on_pmu(struct perf_event_attr attributes, int kind, const struct core_pmu *pmu,
                       int tid)
{
    attributes.type = PERF_TYPE_HARDWARE;
    attributes.config = (uint64_t)pmu->type << PMU_TYPE_SHIFT | kinds[kind].config;

    int fd = perf_open(&attributes, tid, -1), cause = errno;
    uint64_t code;

    if (fd < 0 && pmu->type && core_pmu_event_code(pmu, kinds[kind].arm_event, &code)) {
        attributes.type = pmu->type;
        attributes.config = code;
        return perf_open(&attributes, tid, -1);
    }
    errno = cause;
    return fd;
}

/* Opens one counter on every PMU, or else on none. Returns 0 or an errno. */
static int open_counter(struct hardware_counters *counters, int kind,
                        const struct perf_event_attr *attributes, int tid)
{
    struct descriptors *fds = &counters->fds[kind];
    size_t count_before = fds->open.count;

    for (size_t i = 0; i < counters->pmus.all.count; i++) {
        int fd = open_on_pmu(*attributes, kind, &counters->pmus.all.items[i], tid);

        if (fd < 0 || !ARRAY_PUSH(&fds->open, fd)) {
            int cause = fd < 0 ? errno : ENOMEM;

            file_close(fd);
            while (fds->open.count > count_before)
                close(fds->open.items[--fds->open.count]);
            return cause;
        }
    }
    return 0;
}

void hardware_counters_follow(struct hardware_counters *counters, int tid, bool from_exec,
                              bool with_kernel)
{
    const struct perf_event_attr attributes = {
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
        .disabled = from_exec,
        .enable_on_exec = from_exec,
        .inherit = 1,
        .exclude_kernel = !with_kernel,
        .exclude_hv = 1,
    };
    bool has_pmus = counters->pmus.all.count > 0 || core_pmus_find(&counters->pmus);

    for (int i = 0; i < HARDWARE_COUNTER_COUNT; i++) {
        if (counters->refused[i])
            continue;

        int cause = has_pmus ? open_counter(counters, i, &attributes, tid) : ENOMEM;

        if (cause && cause != ESRCH) {
            counters->refusal = cause;
            counters->refused[i] = true;
            close_counter(&counters->fds[i]);
        }
    }
}

bool hardware_counters_work(const struct hardware_counters *counters)
{
    for (int i = 0; i < HARDWARE_COUNTER_COUNT; i++) {
        if (counters->fds[i].open.count > 0)
            return true;
    }
    return false;
}

/*
 * Adds a thread's count to `total`. Returns false if the thread was never counted. Each PMU's event
 * runs only on its own kind of core, so we add them up first. The sum is then scaled to make up for
 * multiplexing, which is the time when none of the events ran.
 */
static bool add_thread(const int *fds, size_t pmu_count, double *total)
{
    double sum = 0, running_ns = 0, enabled_ns = INFINITY;

    for (size_t i = 0; i < pmu_count; i++) {
        struct {
            uint64_t value, enabled_ns, running_ns;
        } reading;

        if (read(fds[i], &reading, sizeof reading) != sizeof reading)
            return false;
        sum += (double)reading.value;
        running_ns += (double)reading.running_ns;
        /* Use the smallest `enabled_ns`: its growth between reads would look like multiplexing. */
        enabled_ns = MIN(enabled_ns, (double)reading.enabled_ns);
    }
    if (running_ns > 0)
        *total += sum * MAX(enabled_ns / running_ns, 1);
    return running_ns > 0;
}

void hardware_counters_write(struct hardware_counters *counters, struct writer *writer,
                             int64_t time_ns)
{
    struct event_stream rows = {.writer = writer, .table = TABLE_COUNTERS};
    size_t pmu_count = counters->pmus.all.count;

    for (int i = 0; i < HARDWARE_COUNTER_COUNT; i++) {
        double total = 0;
        bool is_counted = false;

        for (size_t k = 0; k < counters->fds[i].open.count; k += pmu_count)
            is_counted |= add_thread(&counters->fds[i].open.items[k], pmu_count, &total);
        if (is_counted)
            write_counter(&rows, 0, VALUE_NULL, time_ns, kinds[i].name, "count", round(total));
    }
    event_stream_flush(&rows);
}

void hardware_counters_close(struct hardware_counters *counters)
{
    for (int i = 0; i < HARDWARE_COUNTER_COUNT; i++)
        close_counter(&counters->fds[i]);
    free(counters->pmus.all.items);
    counters->pmus = (struct core_pmus){0};
}
