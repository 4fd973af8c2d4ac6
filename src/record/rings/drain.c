#include "record/rings/drain.h"

#include <errno.h>

#include "os/clock.h"
#include "os/proc.h"
#include "record/rings/rings.h"

/* The longest sleeps between rounds. A busy agent wakes us long before IDLE_WAIT_NS is up. */
#define IDLE_WAIT_NS (50 * NS_PER_MS)
#define SAMPLING_WAIT_NS (10 * NS_PER_MS)

struct agent_drain {
    struct recording *recording;
    struct agent_rings *rings;
    pthread_t thread;
    atomic_bool stopping;
};

static void *drain_until_stopped(void *state)
{
    struct agent_drain *drain = state;
    struct area *area = drain->recording->area;
    struct window *window = &drain->recording->window;
    int64_t flush_due_ns = drain->recording->start_ns + FLUSH_NS;
    int64_t wait_ns = IDLE_WAIT_NS;

    /* A busy thread can fill its ring within one time slice, so this thread must wake promptly. */
    proc_ask_for_prompt_wakeups();
    for (uint32_t doorbell = 0; !drain->stopping;) {
        area_wait(area, doorbell, MAX(MIN(wait_ns, flush_due_ns - clock_monotonic_ns()), 0));
        doorbell = area->header->doorbell;

        /* Check for a pause or resume request now, and apply it after draining older records. */
        bool has_order = window->wants_pause != window->is_paused;

        wait_ns = agent_rings_drain(drain->rings) ? SAMPLING_WAIT_NS : IDLE_WAIT_NS;
        if (has_order) {
            window_heed_pause(window);
            /* Starts another round, which passes the change to the agents. */
            area_ring_doorbell(area);
        }
        if (clock_monotonic_ns() >= flush_due_ns) {
            agent_rings_flush(drain->rings);
            flush_due_ns = clock_monotonic_ns() + FLUSH_NS;
        }
    }
    return NULL;
}

struct agent_drain *agent_drain_start(struct recording *recording)
{
    struct agent_drain *drain = calloc(1, sizeof *drain);
    int failure = ENOMEM;

    if (drain && (drain->rings = agent_rings_create(recording))) {
        drain->recording = recording;
        failure = pthread_create(&drain->thread, NULL, drain_until_stopped, drain);
    }
    if (!failure)
        return drain;
    agent_drain_free(drain);
    errno = failure;
    return NULL;
}

void agent_drain_stop(struct agent_drain *drain)
{
    if (!drain)
        return;
    drain->stopping = true;
    area_ring_doorbell(drain->recording->area);
    pthread_join(drain->thread, NULL);
    agent_rings_drain(drain->rings);
    agent_rings_flush(drain->rings);
}

void agent_drain_free(struct agent_drain *drain)
{
    if (drain)
        agent_rings_free(drain->rings);
    free(drain);
}
