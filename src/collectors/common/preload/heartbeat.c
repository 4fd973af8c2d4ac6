#include "collectors/common/preload/heartbeat.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>

#include "os/clock.h"

#define BEAT_NS (25 * NS_PER_MS)
#define LEAST_WORK_NS (2 * NS_PER_MS)
#define LONGEST_STEP_NS (10 * NS_PER_SECOND)

enum { MAX_WATCHED = 2 };

struct heartbeat {
    _Atomic uint32_t *progress;
    pthread_t thread;
    sem_t stop;
    _Atomic unsigned claimed;
    _Atomic clockid_t clocks[MAX_WATCHED]; /* the watched threads' CPU clocks, or 0 */
};

static int64_t work_ns(const struct heartbeat *heartbeat)
{
    int64_t sum_ns = 0;

    for (unsigned i = 0; i < MAX_WATCHED; i++) {
        struct timespec used;

        if (heartbeat->clocks[i] && clock_gettime(heartbeat->clocks[i], &used) == 0)
            sum_ns += timespec_to_ns(used);
    }
    return sum_ns;
}

static bool wait_for_beat(struct heartbeat *heartbeat)
{
    int64_t due_ns = clock_monotonic_ns() + BEAT_NS;
    struct timespec due = {due_ns / NS_PER_SECOND, due_ns % NS_PER_SECOND};

    return sem_clockwait(&heartbeat->stop, CLOCK_MONOTONIC, &due) != 0;
}

static void *beat(void *state)
{
    struct heartbeat *heartbeat = state;
    uint32_t seen = *heartbeat->progress;
    int64_t worked_ns = 0, step_ns = 0;

    while (wait_for_beat(heartbeat)) {
        int64_t now_worked_ns = work_ns(heartbeat);
        uint32_t now = *heartbeat->progress;

        step_ns = now == seen ? step_ns : 0;
        if (now == seen && now_worked_ns - worked_ns >= LEAST_WORK_NS &&
            (step_ns += BEAT_NS) < LONGEST_STEP_NS)
            now = ++*heartbeat->progress;
        seen = now;
        worked_ns = now_worked_ns;
    }
    return NULL;
}

struct heartbeat *heartbeat_start(_Atomic uint32_t *progress)
{
    struct heartbeat *heartbeat = calloc(1, sizeof *heartbeat);

    if (!heartbeat)
        return NULL;
    heartbeat->progress = progress;
    if (sem_init(&heartbeat->stop, 0, 0) == 0 &&
        pthread_create(&heartbeat->thread, NULL, beat, heartbeat) == 0)
        return heartbeat;
    free(heartbeat);
    return NULL;
}

void heartbeat_watch(struct heartbeat *heartbeat)
{
    unsigned place = heartbeat ? heartbeat->claimed++ : MAX_WATCHED;
    clockid_t clock;

    if (place < MAX_WATCHED && pthread_getcpuclockid(pthread_self(), &clock) == 0)
        heartbeat->clocks[place] = clock;
}

void heartbeat_free(struct heartbeat *heartbeat)
{
    if (!heartbeat)
        return;
    sem_post(&heartbeat->stop);
    pthread_join(heartbeat->thread, NULL);
    sem_destroy(&heartbeat->stop);
    free(heartbeat);
}
