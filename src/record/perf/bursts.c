#include "record/perf/bursts.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "os/clock.h"

/*
 * Each sample takes `stack_bytes` of the ring, however small its stack is. We lower `stack_bytes`
 * until the ring can hold the samples of WANTED_RING_SPAN_NS. If it still can't hold those of
 * SHORTEST_RING_SPAN_NS, we lengthen the period.
 */
#define WANTED_RING_SPAN_NS (8 * NS_PER_MS)
#define SHORTEST_RING_SPAN_NS (2 * NS_PER_MS)
/* In a virtual machine, one sample can cost the sampled thread 10 µs. */
#define SHORTEST_PERIOD_NS INT64_C(30000)

enum { SMALLEST_STACK_BYTES = 8 << 10 };

/* Draws 0.5 to 1.5 times the average period. Steps of the golden ratio cover that range evenly. */
static int64_t draw_period_ns(struct burst *burst, const struct burst_timer *timer)
{
    burst->draw += UINT32_C(0x9e3779b9);
    return MAX(burst->period_ns / 2, timer->shortest_ns) + (burst->period_ns * burst->draw >> 32);
}

static bool add_timer(struct burst *burst, const struct perf_events *events,
                      const struct perf_ring *ring, int tid)
{
    int64_t ring_bytes = (int64_t)ring->size_bytes;
    int64_t fitting_bytes =
        MAX(ring_bytes * (burst->period_ns * 3 / 4) / WANTED_RING_SPAN_NS, SMALLEST_STACK_BYTES);
    int64_t stack_bytes = MIN(fitting_bytes & ~7, (int64_t)perf_ring_stack_bytes(ring->size_bytes));
    struct burst_timer timer = {
        .cpu = ring->cpu,
        .shortest_ns = MAX(SHORTEST_RING_SPAN_NS * stack_bytes / ring_bytes, SHORTEST_PERIOD_NS),
    };

    if (!ARRAY_RESERVE(&burst->timers, burst->timers.count + 1))
        return false;
    timer.fd = perf_events_open_timer(events, ring, tid, draw_period_ns(burst, &timer),
                                      (size_t)stack_bytes);
    if (timer.fd < 0)
        return false;
    burst->timers.items[burst->timers.count++] = timer;
    return true;
}

/*
 * When the kernel switches between two threads with the same inherited events, it swaps their
 * timers. A thread that waits for short-lived children would then keep losing its timer's progress
 * to them. An extra event, which the children don't inherit, prevents the swap.
 */
static void add_separator(struct burst *burst, int tid)
{
    struct perf_event_attr attributes = perf_idle_attributes();

    burst->separator_fd = perf_open(&attributes, tid, -1);
    burst->has_separator = burst->separator_fd >= 0;
}

bool burst_open(struct burst *burst, const struct perf_events *events,
                const struct perf_rings *rings, int tid, int64_t period_ns)
{
    bool ok = true;

    burst->period_ns = MAX(period_ns, SHORTEST_PERIOD_NS);
    if (!burst->has_separator)
        add_separator(burst, tid);
    for (size_t i = 0; ok && i < rings->all.count; i++)
        ok = add_timer(burst, events, &rings->all.items[i], tid);
    burst->opened_ns = clock_monotonic_ns();
    burst->closed_ns = INT64_MAX;
    if (!ok) {
        burst_close(burst);
        burst->closed_ns = burst->opened_ns;
    }
    return ok;
}

void burst_vary(struct burst *burst, int cpu, int64_t period_ns)
{
    burst->period_ns = MAX(period_ns, SHORTEST_PERIOD_NS);
    for (size_t i = 0; i < burst->timers.count; i++) {
        const struct burst_timer *timer = &burst->timers.items[i];

        if (timer->cpu == cpu)
            ioctl(timer->fd, PERF_EVENT_IOC_PERIOD, &(int64_t){draw_period_ns(burst, timer)});
    }
}

double burst_chance_of_sample(const struct burst *burst, int64_t run_ns)
{
    int64_t lowest_ns = MAX(burst->period_ns / 2, SHORTEST_PERIOD_NS);

    return MIN((double)(run_ns - lowest_ns) / (double)MAX(burst->period_ns, 1), 1);
}

void burst_close(struct burst *burst)
{
    if (burst_is_open(burst))
        burst->closed_ns = clock_monotonic_ns();
    for (size_t i = 0; i < burst->timers.count; i++)
        close(burst->timers.items[i].fd);
    free(burst->timers.items);
    burst->timers.items = NULL;
    burst->timers.count = burst->timers.capacity = 0;
}

void burst_end(struct burst *burst)
{
    if (burst->has_separator)
        close(burst->separator_fd);
    burst->has_separator = false;
}
