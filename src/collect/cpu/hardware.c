#include "collect/cpu/hardware.h"

#include <errno.h>
#include <math.h>
#include <unistd.h>

#include "collect/cpu/events.h"
#include "os/file.h"

static const struct {
    const char *name;
    uint64_t config;
} kinds[HARDWARE_COUNTER_COUNT] = {
    {"cycles", PERF_COUNT_HW_CPU_CYCLES},
    {"instructions", PERF_COUNT_HW_INSTRUCTIONS},
    {"cache_misses", PERF_COUNT_HW_CACHE_MISSES},
    {"branch_misses", PERF_COUNT_HW_BRANCH_MISSES},
};

static void close_counter(struct descriptors *fds)
{
    for (size_t i = 0; i < fds->open.count; i++)
        close(fds->open.items[i]);
    free(fds->open.items);
    *fds = (struct descriptors){0};
}

void hardware_counters_follow(struct hardware_counters *counters, int tid, bool from_exec,
                              bool with_kernel)
{
    for (int i = 0; i < HARDWARE_COUNTER_COUNT; i++) {
        struct perf_event_attr attributes = {
            .type = PERF_TYPE_HARDWARE,
            .config = kinds[i].config,
            .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
            .disabled = from_exec,
            .enable_on_exec = from_exec,
            .inherit = 1,
            .exclude_kernel = !with_kernel,
            .exclude_hv = 1,
        };

        if (counters->refused[i])
            continue;

        int fd = perf_open(&attributes, tid, -1);

        if (fd >= 0 ? !ARRAY_PUSH(&counters->fds[i].open, fd) : errno != ESRCH) {
            counters->refusal = errno;
            counters->refused[i] = true;
            file_close(fd);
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

/* False if it has never been on the processor. Counters that take turns there are scaled up. */
static bool read_total(const struct descriptors *fds, double *total)
{
    bool counted = false;

    *total = 0;
    for (size_t i = 0; i < fds->open.count; i++) {
        struct {
            uint64_t value, enabled_ns, running_ns;
        } reading;

        if (read(fds->open.items[i], &reading, sizeof reading) == sizeof reading &&
            reading.running_ns > 0) {
            *total +=
                (double)reading.value * (double)reading.enabled_ns / (double)reading.running_ns;
            counted = true;
        }
    }
    return counted;
}

void hardware_counters_write(struct hardware_counters *counters, struct writer *writer,
                             int64_t time_ns)
{
    struct event_stream rows = {.writer = writer, .table = TABLE_COUNTERS};

    for (int i = 0; i < HARDWARE_COUNTER_COUNT; i++) {
        double total;

        if (!read_total(&counters->fds[i], &total))
            continue;

        int64_t row[] = {
            [COUNTER_DEVICE] = VALUE_NULL,
            [COUNTER_TIME] = time_ns,
            [COUNTER_NAME] = writer_string(writer, kinds[i].name),
            [COUNTER_UNIT] = writer_string(writer, "count"),
            [COUNTER_VALUE] = value_from_real(round(total)),
        };

        EVENT_STREAM_ADD(&rows, 0, row);
    }
    event_stream_flush(&rows);
}

void hardware_counters_close(struct hardware_counters *counters)
{
    for (int i = 0; i < HARDWARE_COUNTER_COUNT; i++)
        close_counter(&counters->fds[i]);
}
