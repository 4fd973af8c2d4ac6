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
    /* The limits set by --delay and --duration. The window is never open outside them. */
    _Atomic int64_t earliest_ns, latest_ns;
    /* Whether the recording is inside the capture range and not paused. */
    atomic_bool in_range, ever_in_range;
    atomic_bool is_paused, wants_pause;
    atomic_bool has_gaps;       /* the window opens and closes, so `history` must be consulted */
    _Atomic int64_t settled_ns; /* every opening and closing before this time is known */

    /* Used only by the thread that tracks the capture range; see window_heed_pause. */
    int64_t open_ranges, last_edge_ns;
    ARRAY(struct window_span) history;

    pthread_mutex_t mutex;
    ARRAY(struct window_edge) edges;
    size_t edges_taken;
    bool keeps_edges;
};

void window_begin(struct window *window, const struct record_options *options, int64_t start_ns);
/* Call these two, in time order, when a capture range begins or ends. */
void window_enter_range(struct window *window, int64_t time_ns);
void window_leave_range(struct window *window, int64_t time_ns);
/*
 * Applies `wants_pause`. This function and the next three may be called only by the thread that
 * tracks the capture range: the agents' drain thread, or the main thread if there are no agents.
 */
void window_heed_pause(struct window *window);
/* Returns the start of the window's open span that contains `time_ns`, or 0 if there is none. */
int64_t window_opening_before(const struct window *window, int64_t time_ns);
/* The first time at or after `time_ns` when the window was open; or INT64_MAX. */
int64_t window_first_open_from(const struct window *window, int64_t time_ns);
/* Returns the end of the open span that contains `time_ns`, or INT64_MAX if it has no end yet. */
int64_t window_closing_after(const struct window *window, int64_t time_ns);
/* Pops the next opening or closing up to `until_ns`. Requires `keeps_edges`. Not thread-safe. */
bool window_take_edge(struct window *window, int64_t until_ns, struct window_edge *edge);
void window_free(struct window *window);

/* Exact on the thread that tracks the capture range. Other threads see changes slightly late. */
static inline bool window_is_open(const struct window *window, int64_t time_ns)
{
    return window->in_range && time_ns >= window->earliest_ns && time_ns < window->latest_ns;
}

#endif
