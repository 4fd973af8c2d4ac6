/*
 * Turns perf's timers off while the agent samples every running thread, as a perf interrupt costs
 * the target as much as one of the agent's samples. The kernel can turn the timers off only for the
 * whole process tree.
 *
 * The timers come back on when a program starts that the agent doesn't sample. If any other thread
 * runs unsampled, we notice some milliseconds late and count that time as missed. After each pause,
 * we wait longer before starting the next.
 */
#ifndef KYMOPROF_RECORD_SAMPLING_PAUSE_H
#define KYMOPROF_RECORD_SAMPLING_PAUSE_H

#include <pthread.h>
#include <stdbool.h>

#include "wire/area.h"

struct perf_events;

/* How long a thread ran without the agent sampling it. A sum restarts when it reaches a period. */
struct unsampled_time {
    int64_t total_ns, while_paused_ns;
};

struct sampling_pause {
    const struct perf_events *events;
    struct area_header *area;

    pthread_mutex_t mutex;
    bool is_forbidden, is_end_in_doubt;
    int64_t began_ns, ended_ns; /* `ended_ns` is INT64_MAX during a pause */
    int64_t quiet_since_ns, needed_quiet_ns;
    _Atomic int64_t missed_ns;
};

void pause_init(struct sampling_pause *pause, const struct perf_events *events,
                struct area_header *area);
/* Begins a pause if one is due. The tracker calls it after handling all records to `time_ns`. */
void pause_review(struct sampling_pause *pause, bool agent_samples, int64_t time_ns);
/* Notes that a thread that the agent doesn't sample ran from `from_ns` to `to_ns`. */
void pause_note_run(struct sampling_pause *pause, struct unsampled_time *thread, int64_t from_ns,
                    int64_t to_ns);
/* Ends the pause if an agent has asked for that. Called by the thread that reads agents' rings. */
void pause_heed_agents(struct sampling_pause *pause);
/* No pause begins or ends after this call. */
void pause_forbid(struct sampling_pause *pause);

#endif
