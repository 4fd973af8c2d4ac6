/*
 * The conversion is piecewise linear. A new segment begins only when a reading disagrees with the
 * current segment. CUPTI's default clock is the time of day, which runs at the same rate as our
 * clock, so most runs have one segment and exact durations. Drift adds segments that join up.
 * Setting the time of day adds a segment with a jump.
 */
#include "collectors/cuda/inside/clock.h"

#include "collectors/cuda/inside/lock.h"

enum {
    TRIES = 5,
    TOLERANCE_NS = 1000,
    /* If the clocks diverge by over 1/DRIFT_DIVISOR of the elapsed time, it's a jump, not drift. */
    DRIFT_DIVISOR = 1000,
    /* CUPTI estimates the GPU's times, and may put them a little into the future. */
    FUTURE_NS = 1000000,
    MAX_SEGMENTS = 1024,
};

struct reading {
    uint64_t time;
    int64_t time_ns, error_ns;
};

static struct segment {
    struct reading anchor;
    double ns_per_unit;
    /* The segment began between these two times. */
    int64_t earliest_ns, latest_ns;
} segments[MAX_SEGMENTS];

static struct lock lock;
static _Atomic(CUpti_TimestampCallbackFunc) read_clients_clock;
static _Atomic uint64_t segment_count;
static _Atomic int64_t last_reading_ns;
static uint64_t last_reading_time;
static double usual_ns_per_unit; /* 0 until it is measured */

/* Reads both clocks several times and keeps the best attempt, as any attempt may be interrupted. */
static struct reading read_both(void)
{
    CUpti_TimestampCallbackFunc read = read_clients_clock;
    struct reading best = {.error_ns = INT64_MAX};

    for (int i = 0; i < TRIES; i++) {
        int64_t before_ns = agent_monotonic_ns();
        uint64_t time = read ? read() : 0;

        if (!read)
            cupti.GetTimestamp(&time);

        int64_t error_ns = (agent_monotonic_ns() - before_ns) / 2;

        if (error_ns < best.error_ns)
            best = (struct reading){time, before_ns + error_ns, error_ns};
    }
    return best;
}

static int64_t convert_in(const struct segment *segment, uint64_t time)
{
    int64_t units = (int64_t)(time - segment->anchor.time);
    double correction_ns = (double)units * (segment->ns_per_unit - 1);

    /* Avoid overflow if `time` came from another clock. The recorder rejects a time of -1. */
    if (!(correction_ns > -0x1p61 && correction_ns < 0x1p61))
        return -1;
    return (int64_t)((uint64_t)segment->anchor.time_ns + (uint64_t)units +
                     (uint64_t)(int64_t)correction_ns);
}

static void add_segment(struct segment segment)
{
    segments[segment_count % MAX_SEGMENTS] = segment;
    segment_count++;
}

static void remember(const struct reading *reading)
{
    last_reading_time = reading->time;
    last_reading_ns = reading->time_ns;
}

void clock_follow(CUpti_TimestampCallbackFunc read)
{
    read_clients_clock = read;

    struct reading now = read_both();

    usual_ns_per_unit = read ? 0 : 1;
    segment_count = 0;
    add_segment((struct segment){now, 1, INT64_MIN, INT64_MIN});
    remember(&now);
}

bool clock_is_clients(void)
{
    return read_clients_clock;
}

static int64_t distance(int64_t first, int64_t second)
{
    return first > second ? first - second : second - first;
}

static void fit(const struct reading *now)
{
    const struct segment *last = &segments[(segment_count - 1) % MAX_SEGMENTS];
    struct reading joint = {last_reading_time, convert_in(last, last_reading_time), now->error_ns};
    double units = (double)(int64_t)(now->time - joint.time);
    int64_t elapsed_ns = now->time_ns - joint.time_ns;

    if (usual_ns_per_unit == 0 && units > 0) {
        usual_ns_per_unit = (double)elapsed_ns / units;
        add_segment((struct segment){*now, usual_ns_per_unit, INT64_MIN, INT64_MIN});
        return;
    }
    if (distance(convert_in(last, now->time), now->time_ns) <=
        TOLERANCE_NS + now->error_ns + last->anchor.error_ns)
        return;

    struct segment usual = {joint, usual_ns_per_unit};

    if (units > 0 &&
        distance(convert_in(&usual, now->time), now->time_ns) <= elapsed_ns / DRIFT_DIVISOR)
        add_segment(
            (struct segment){joint, (double)elapsed_ns / units, joint.time_ns, joint.time_ns});
    else
        add_segment((struct segment){*now, usual_ns_per_unit, joint.time_ns, now->time_ns});
}

void clock_synchronize(void)
{
    /* Read outside the lock, as CUPTI may hold a lock of its own while it calls us. */
    struct reading now = read_both();

    if (!lock_take(&lock))
        return;
    if (now.time_ns > last_reading_ns) {
        fit(&now);
        remember(&now);
    }
    lock_release(&lock);
}

int64_t clock_convert(uint64_t time)
{
    uint64_t count = segment_count;
    int64_t until_ns = last_reading_ns;

    if (!time || !count)
        return 0;
    /* The oldest segments may be overwritten meanwhile, so only the newer half is searched. */
    for (uint64_t age = 0; age < count && age < MAX_SEGMENTS / 2; age++) {
        const struct segment *segment = &segments[(count - 1 - age) % MAX_SEGMENTS];
        int64_t time_ns = convert_in(segment, time);
        bool is_oldest = age + 1 == MAX_SEGMENTS / 2;

        if (is_oldest)
            return convert_in(&(struct segment){segment->anchor, usual_ns_per_unit}, time);
        if (time_ns >= segment->earliest_ns && time_ns - FUTURE_NS <= until_ns)
            return time_ns;
        until_ns = segment->latest_ns;
    }
    return convert_in(&segments[(count - 1) % MAX_SEGMENTS], time);
}
