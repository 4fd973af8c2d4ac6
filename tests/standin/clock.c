/*
 * The stand-in CUPTI's clock is the time of day, until a client gives it another. STANDIN_DRIFT
 * makes it run fast by that many parts in a million, and standin_set_clock moves it.
 */
#include "library.h"

struct reading {
    int64_t time_ns;
    uint64_t time;
};

static _Atomic(CUpti_TimestampCallbackFunc) read_clients_clock;
static struct reading first, latest;
static int64_t loaded_ns, offset_ns, drift_ppm;
static _Atomic int64_t set_ns = INT64_MAX, set_by_ns;

__attribute__((constructor)) static void start_clock(void)
{
    const char *drift = getenv("STANDIN_DRIFT");

    loaded_ns = standin_now_ns();
    offset_ns = standin_clock_ns(CLOCK_REALTIME) - loaded_ns;
    drift_ppm = drift ? strtol(drift, NULL, 10) : 0;
}

void standin_set_clock(int64_t by_ns)
{
    set_by_ns = by_ns;
    set_ns = standin_now_ns();
}

static uint64_t own_time(int64_t time_ns)
{
    return (uint64_t)(time_ns + offset_ns + (time_ns - loaded_ns) * drift_ppm / 1000000 +
                      (time_ns >= set_ns ? set_by_ns : 0));
}

/* Reads both clocks several times and keeps the quickest try, as any try may be interrupted. */
static struct reading read_both(CUpti_TimestampCallbackFunc read)
{
    struct reading best = {0};
    int64_t shortest_ns = INT64_MAX;

    for (int i = 0; i < 20; i++) {
        int64_t before_ns = standin_now_ns();
        uint64_t time = read();
        int64_t took_ns = standin_now_ns() - before_ns;

        if (took_ns < shortest_ns)
            best = (struct reading){before_ns + (shortest_ns = took_ns) / 2, time};
    }
    return best;
}

bool standin_has_clients_clock(void)
{
    return read_clients_clock != NULL;
}

void standin_forget_clients_clock(void)
{
    read_clients_clock = (CUpti_TimestampCallbackFunc)NULL;
}

void standin_read_clock(void)
{
    CUpti_TimestampCallbackFunc read = read_clients_clock;

    if (read)
        latest = read_both(read);
}

uint64_t standin_convert(int64_t time_ns)
{
    if (!read_clients_clock)
        return own_time(time_ns);

    double rate = (double)(latest.time - first.time) / (double)(latest.time_ns - first.time_ns);

    return first.time + (uint64_t)(int64_t)((double)(time_ns - first.time_ns) * rate);
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc read)
{
    ENTER();
    FORBID(standin_kinds[CUPTI_ACTIVITY_KIND_RUNTIME]);
    if (!read)
        return CUPTI_ERROR_INVALID_PARAMETER;
    if (read != read_clients_clock)
        first = read_both(read);
    read_clients_clock = read;
    return CUPTI_SUCCESS;
}

/* It is not documented whether this follows a client's clock, so here it does not. */
CUptiResult cuptiGetTimestamp(uint64_t *time)
{
    *time = own_time(standin_now_ns());
    return CUPTI_SUCCESS;
}
