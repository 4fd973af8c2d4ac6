/*
 * Writes the counter `paused`, so that an untraced time does not look like an idle device. A source
 * is paused while the capture window is closed, and a process while its own profiler has CUPTI.
 */
#include "collectors/common/device/process.h"

static void write_reading(struct device_reader *reader, int64_t process_key, int64_t time_ns,
                          bool is_paused)
{
    write_counter(&reader->agent.rows[TABLE_COUNTERS], process_key, VALUE_NULL, time_ns,
                  COUNTER_PAUSED, "flag", is_paused);
}

void pauses_write_window(struct device_reader *reader)
{
    const struct window *window = &reader->agent.recording->window;
    const struct window_span *spans = window->history.items;
    size_t first = ARRAY_COUNT_UP_TO(&window->history, struct window_span, start_ns,
                                     reader->agent.recording->devices.pauses_written_ns);

    for (size_t i = MAX(first, 1); i < window->history.count; i++) {
        if (spans[i - 1].end_ns < spans[i].start_ns &&
            (int64_t)spans[i - 1].end_ns > window->earliest_ns) {
            write_reading(reader, 0, (int64_t)spans[i - 1].end_ns, true);
            write_reading(reader, 0, (int64_t)spans[i].start_ns, false);
        }
        reader->agent.recording->devices.pauses_written_ns = spans[i].start_ns;
    }
}

static int compare_pauses(const void *left, const void *right)
{
    const struct wire_pause *a = left, *b = right;

    return COMPARE(a->start_ns, b->start_ns);
}

/* A pause's start and end are sent by different threads, and so arrive in any order. */
void pauses_add(struct device_process *process, const struct wire_pause *pause)
{
    struct process_pauses *pauses = &process->pauses;

    for (size_t i = 0; i < pauses->waiting.count; i++) {
        struct wire_pause *known = &pauses->waiting.items[i];

        if (known->start_ns == pause->start_ns) {
            known->end_ns = MAX(known->end_ns, pause->end_ns);
            known->unfinished_work = MAX(known->unfinished_work, pause->unfinished_work);
            return;
        }
    }
    if (pause->start_ns < pauses->written_ns)
        return;
    process->agent.counts[COUNT_DROPPED] +=
        pauses->waiting.count == MAX_WAITING_PAUSES || !ARRAY_PUSH(&pauses->waiting, *pause);
    ARRAY_SORT(&pauses->waiting, compare_pauses);
}

static void write_edge(struct device_process *process, int64_t time_ns, bool is_paused)
{
    struct process_pauses *pauses = &process->pauses;

    time_ns = MAX(time_ns, value_add(pauses->written_ns, 1));
    if (pauses->is_paused)
        process->agent.counts[COUNT_PAUSED_NS] =
            value_add(process->agent.counts[COUNT_PAUSED_NS], time_ns - pauses->written_ns);
    write_reading(process->reader, process->agent.key, time_ns, is_paused);
    pauses->written_ns = time_ns;
    pauses->is_paused = is_paused;
}

/* Writes only the parts of a pause inside the capture window, as no data is lost outside it. */
static void write_parts(struct device_process *process, const struct wire_pause *pause,
                        int64_t until_ns)
{
    const struct window *window = &process->reader->agent.recording->window;
    struct process_pauses *pauses = &process->pauses;

    for (;;) {
        int64_t edge_ns =
            pauses->is_paused
                ? window_closing_after(window, pauses->written_ns)
                : window_first_open_from(window, MAX(pause->start_ns, pauses->written_ns));

        if (MAX(edge_ns, pauses->written_ns) >= until_ns)
            return;
        write_edge(process, edge_ns, !pauses->is_paused);
        if (pauses->counted_start_ns != pause->start_ns) {
            process->agent.counts[COUNT_PAUSES]++;
            process->agent.counts[COUNT_LOST_TO_PAUSES] +=
                (int64_t)MIN(pause->unfinished_work, UINT32_MAX);
        }
        pauses->counted_start_ns = pause->start_ns;
    }
}

void pauses_write(struct device_process *process, int64_t before_ns, bool has_ended)
{
    struct process_pauses *pauses = &process->pauses;

    while (pauses->waiting.count > 0) {
        struct wire_pause *pause = pauses->waiting.items;
        /* If the pause's end record was dropped, end the pause where the next one starts. */
        int64_t end_ns = pause->end_ns               ? pause->end_ns
                         : pauses->waiting.count > 1 ? pause[1].start_ns
                                                     : INT64_MAX;

        /* The process's end time may be underestimated, so move it past the pause's start. */
        if (has_ended)
            before_ns = MAX(before_ns, value_add(pause->start_ns, 1));
        write_parts(process, pause, MIN(end_ns, before_ns));
        if (end_ns > before_ns && !has_ended)
            break;
        if (pauses->is_paused)
            write_edge(process, MIN(end_ns, before_ns), false);
        memmove(pause, pause + 1, --pauses->waiting.count * sizeof *pause);
    }
    if (pauses->is_paused && options_want_restating(process->reader->agent.recording->options,
                                                    value_subtract(before_ns, pauses->written_ns)))
        write_edge(process, before_ns, true);
}
