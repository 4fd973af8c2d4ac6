#include "record/rings/clock.h"

#include "base/array.h"
#include "base/text.h"
#include "os/clock.h"
#include "wire/record.h"

#define PAIR_LIFE_NS (20 * NS_PER_MS)

enum { PAIR_ATTEMPTS = 5 };

uint64_t agent_clock_now(const struct agent_clock *clock)
{
    return clock->uses_cycles ? record_cycles() : (uint64_t)clock_monotonic_ns();
}

/* Reads both clocks several times and keeps the quickest attempt, as any may be interrupted. */
static struct clock_pair read_pair(void)
{
    struct clock_pair best = {0};
    uint64_t best_width = UINT64_MAX;

    for (int i = 0; i < PAIR_ATTEMPTS; i++) {
        uint64_t before = record_cycles();
        int64_t now_ns = clock_monotonic_ns();
        uint64_t width = record_cycles() - before;

        if (width < best_width) {
            best = (struct clock_pair){before + width / 2, now_ns};
            best_width = width;
        }
    }
    return best;
}

void agent_clock_init(struct agent_clock *clock, bool uses_cycles)
{
    int64_t now_ns = clock_monotonic_ns();
    struct clock_pair first =
        uses_cycles ? read_pair() : (struct clock_pair){(uint64_t)now_ns, now_ns};

    *clock = (struct agent_clock){uses_cycles, first, first, first, INT64_C(1) << 32};
}

void agent_clock_update(struct agent_clock *clock)
{
    int64_t baseline_ns = clock->latest.monotonic_ns - clock->older.monotonic_ns;

    if (!clock->uses_cycles) {
        agent_clock_init(clock, false);
        return;
    }
    /* Update the rate often at first, while it rests on a short and so imprecise measurement. */
    if (clock_monotonic_ns() - clock->latest.monotonic_ns < MIN(baseline_ns / 4, PAIR_LIFE_NS))
        return;
    clock->latest = read_pair();
    if (clock->latest.agent > clock->older.agent)
        clock->scaled_ns_per_tick =
            (int64_t)(0x1p32 * (double)(clock->latest.monotonic_ns - clock->older.monotonic_ns) /
                      (double)(clock->latest.agent - clock->older.agent));
    if (clock->latest.monotonic_ns - clock->recent.monotonic_ns > NS_PER_SECOND) {
        clock->older = clock->recent;
        clock->recent = clock->latest;
    }
}
