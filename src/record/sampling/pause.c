#include "record/sampling/pause.h"

#include "record/perf/events.h"

#include "os/clock.h"
#include "record/log.h"

#define FIRST_QUIET_NS (20 * NS_PER_MS)
#define LONGEST_QUIET_NS (600 * NS_PER_SECOND)

enum { QUIET_GROWTH = 4 };

void pause_init(struct sampling_pause *pause, const struct perf_events *events,
                struct area_header *area)
{
    *pause = (struct sampling_pause){events, area, PTHREAD_MUTEX_INITIALIZER,
                                     .needed_quiet_ns = FIRST_QUIET_NS};
}

static void end_pause(struct sampling_pause *pause)
{
    if (pause->ended_ns != INT64_MAX || pause->is_forbidden)
        return;
    perf_events_switch_timers(pause->events, true);
    pause->area->perf_state = PERF_SAMPLING;
    pause->ended_ns = pause->quiet_since_ns = clock_monotonic_ns();
    pause->is_end_in_doubt = true;
    pause->needed_quiet_ns = MIN(pause->needed_quiet_ns * QUIET_GROWTH, LONGEST_QUIET_NS);
    log_line("perf samples again");
}

static void begin_pause(struct sampling_pause *pause)
{
    pause->area->perf_state = PERF_PAUSED;
    pause->began_ns = clock_monotonic_ns();
    pause->ended_ns = INT64_MAX;
    perf_events_switch_timers(pause->events, false);
    log_line("perf leaves sampling to the agent");
}

void pause_note_run(struct sampling_pause *pause, struct unsampled_time *thread, int64_t from_ns,
                    int64_t to_ns)
{
    int64_t period_ns = pause->events->period_ns;

    pthread_mutex_lock(&pause->mutex);
    thread->while_paused_ns += MAX(MIN(to_ns, pause->ended_ns) - MAX(from_ns, pause->began_ns), 0);
    thread->total_ns += to_ns - from_ns;
    /* Tolerate up to a period, as a new thread runs briefly before the agent samples it. */
    if (thread->while_paused_ns >= period_ns) {
        pause->missed_ns += thread->while_paused_ns;
        thread->while_paused_ns = 0;
        end_pause(pause);
    }
    if (thread->total_ns >= period_ns) {
        thread->total_ns = 0;
        pause->quiet_since_ns = MAX(pause->quiet_since_ns, to_ns);
    }
    pthread_mutex_unlock(&pause->mutex);
}

void pause_review(struct sampling_pause *pause, bool agent_samples, int64_t time_ns)
{
    pthread_mutex_lock(&pause->mutex);
    /* A thread that was being created as the pause ended may have inherited timers that are off. */
    if (pause->is_end_in_doubt && !pause->is_forbidden)
        perf_events_switch_timers(pause->events, true);
    pause->is_end_in_doubt = false;
    if (!agent_samples)
        pause->quiet_since_ns = time_ns;
    if (pause->ended_ns != INT64_MAX && !pause->is_forbidden &&
        time_ns - pause->quiet_since_ns >= pause->needed_quiet_ns)
        begin_pause(pause);
    pthread_mutex_unlock(&pause->mutex);
}

void pause_heed_agents(struct sampling_pause *pause)
{
    if (!pause || pause->area->perf_state != PERF_WANTED)
        return;
    pthread_mutex_lock(&pause->mutex);
    end_pause(pause);
    pthread_mutex_unlock(&pause->mutex);
}

void pause_forbid(struct sampling_pause *pause)
{
    pthread_mutex_lock(&pause->mutex);
    pause->is_forbidden = true;
    pthread_mutex_unlock(&pause->mutex);
}
