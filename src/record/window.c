#include "record/window.h"

#include <string.h>

#include "os/clock.h"

enum { REMEMBERED_SPANS = 1 << 16 };

static void add_edge(struct window *window, bool opens, int64_t time_ns)
{
    int64_t earliest_ns = window->earliest_ns, latest_ns = window->latest_ns;

    pthread_mutex_lock(&window->mutex);
    if (window->keeps_edges && time_ns < latest_ns)
        (void)ARRAY_PUSH(&window->edges, (struct window_edge){MAX(time_ns, earliest_ns), opens});
    pthread_mutex_unlock(&window->mutex);
}

void window_begin(struct window *window, const struct record_options *options, int64_t start_ns)
{
    window->earliest_ns = start_ns + options->delay_ns;
    if (options->duration_ns > 0)
        window->latest_ns = window->earliest_ns + options->duration_ns;
    window->is_paused = window->wants_pause = options->starts_paused;
    window->has_gaps = options->starts_paused || options_have_capture_range(options);
    if (!options_have_capture_range(options)) {
        window_enter_range(window, start_ns);
        window->settled_ns = INT64_MAX;
    }
}

static void update(struct window *window, int64_t time_ns)
{
    bool opens = window->open_ranges > 0 && !window->is_paused;

    if (opens == window->in_range)
        return;
    /* Keep edges in order: a range's record may arrive after a later pause was applied. */
    time_ns = window->last_edge_ns = MAX(time_ns, window->last_edge_ns);
    if (window->history.count == 2 * REMEMBERED_SPANS) {
        window->history.count = REMEMBERED_SPANS;
        memcpy(window->history.items, window->history.items + REMEMBERED_SPANS,
               REMEMBERED_SPANS * sizeof *window->history.items);
    }
    if (opens)
        (void)ARRAY_PUSH(&window->history, (struct window_span){(uint64_t)time_ns, INT64_MAX});
    else if (window->history.count > 0)
        window->history.items[window->history.count - 1].end_ns = (uint64_t)time_ns;
    window->in_range = opens;
    window->ever_in_range = true;
    add_edge(window, opens, time_ns);
}

void window_enter_range(struct window *window, int64_t time_ns)
{
    window->open_ranges++;
    update(window, time_ns);
}

void window_leave_range(struct window *window, int64_t time_ns)
{
    window->open_ranges--;
    update(window, time_ns);
}

void window_heed_pause(struct window *window)
{
    if (window->is_paused == window->wants_pause)
        return;
    window->has_gaps = true;
    window->is_paused = window->wants_pause;
    update(window, clock_monotonic_ns());
}

int64_t window_opening_before(const struct window *window, int64_t time_ns)
{
    size_t count =
        ARRAY_COUNT_UP_TO(&window->history, struct window_span, start_ns, (uint64_t)time_ns);
    const struct window_span *span = count > 0 ? &window->history.items[count - 1] : NULL;

    return span && (uint64_t)time_ns < span->end_ns && time_ns >= window->earliest_ns &&
                   time_ns < window->latest_ns
               ? (int64_t)span->start_ns
               : 0;
}

int64_t window_first_open_from(const struct window *window, int64_t time_ns)
{
    int64_t earliest_ns = window->earliest_ns, from_ns = MAX(time_ns, earliest_ns);

    if (window_opening_before(window, from_ns))
        return from_ns;

    size_t next =
        ARRAY_COUNT_UP_TO(&window->history, struct window_span, start_ns, (uint64_t)from_ns);

    from_ns =
        next < window->history.count ? (int64_t)window->history.items[next].start_ns : INT64_MAX;
    return from_ns < window->latest_ns ? from_ns : INT64_MAX;
}

int64_t window_closing_after(const struct window *window, int64_t time_ns)
{
    size_t count =
        ARRAY_COUNT_UP_TO(&window->history, struct window_span, start_ns, (uint64_t)time_ns);
    int64_t latest_ns = window->latest_ns;

    return count > 0 ? MIN((int64_t)window->history.items[count - 1].end_ns, latest_ns) : latest_ns;
}

bool window_take_edge(struct window *window, int64_t until_ns, struct window_edge *edge)
{
    pthread_mutex_lock(&window->mutex);
    if (window->edges_taken > window->edges.count / 2) {
        window->edges.count -= window->edges_taken;
        memmove(window->edges.items, window->edges.items + window->edges_taken,
                window->edges.count * sizeof *edge);
        window->edges_taken = 0;
    }

    bool listed = window->edges_taken < window->edges.count;

    *edge = listed ? window->edges.items[window->edges_taken]
                   : (struct window_edge){window->latest_ns, false};

    bool due = window->keeps_edges && edge->time_ns <= until_ns;

    window->edges_taken += due && listed;
    window->keeps_edges &= listed || !due; /* the end of --duration is the last edge */
    pthread_mutex_unlock(&window->mutex);
    return due;
}

void window_free(struct window *window)
{
    free(window->edges.items);
    free(window->history.items);
}
