/*
 * The capture window: the times whose events are kept. Collectors always run, and test each event's
 * own time against the window. So the window's edges are exact, however late an event is handled.
 */
#ifndef KYMOPROF_RECORD_WINDOW_H
#define KYMOPROF_RECORD_WINDOW_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/array.h"
#include "record/options.h"

struct window_edge {
    int64_t time_ns;
    bool opens;
};

struct window_span {
    uint64_t start_ns, end_ns;
};

struct window {
    /* From --delay and --duration. A capture range can only narrow this. */
    _Atomic int64_t earliest_ns, latest_ns;
    /* Whether the recording is inside the capture range and not paused. */
    atomic_bool in_range, ever_in_range;
    atomic_bool is_paused, wants_pause;
    atomic_bool has_gaps;       /* the window opens and closes, so `history` must be consulted */
    _Atomic int64_t settled_ns; /* every edge before this time is known */

    /* For the thread that tracks the capture range. */
    int64_t open_ranges, last_edge_ns;
    ARRAY(struct window_span) history;

    pthread_mutex_t mutex;
    ARRAY(struct window_edge) edges;
    size_t edges_taken;
    bool keeps_edges;
};

void window_begin(struct window *window, const struct record_options *options, int64_t start_ns);
/* A capture range began or ended. Calls come in time order. */
void window_enter_range(struct window *window, int64_t time_ns);
void window_leave_range(struct window *window, int64_t time_ns);
/* Applies `wants_pause`. This and the next three are for the thread that tracks the range. */
void window_heed_pause(struct window *window);
/* If the window was open at `time_ns`, returns when it had opened. Otherwise returns 0. */
int64_t window_opening_before(const struct window *window, int64_t time_ns);
/* The first time at or after `time_ns` when the window was open; or INT64_MAX. */
int64_t window_first_open_from(const struct window *window, int64_t time_ns);
/* Given a time when the window was open, returns when it closed next, or INT64_MAX. */
int64_t window_closing_after(const struct window *window, int64_t time_ns);
/* Takes the next edge up to `until_ns`. Only one thread may do so, after `keeps_edges` was set. */
bool window_take_edge(struct window *window, int64_t until_ns, struct window_edge *edge);
void window_free(struct window *window);

/* Exact on the thread that tracks the capture range. Other threads see an edge slightly late. */
static inline bool window_is_open(const struct window *window, int64_t time_ns)
{
    return window->in_range && time_ns >= window->earliest_ns && time_ns < window->latest_ns;
}

#endif
