/* A closed capture window must not read as an idle device, nor have its kernels replayed. */
#include "collect/device/user.h"

static void write_reading(struct device_reader *reader, uint64_t time_ns, bool is_paused)
{
    struct writer *writer = reader->recording->writer;
    int64_t row[] = {
        [COUNTER_PROCESS] = 0,
        [COUNTER_DEVICE] = VALUE_NULL,
        [COUNTER_TIME] = (int64_t)time_ns,
        [COUNTER_NAME] = writer_string(writer, COUNTER_PAUSED),
        [COUNTER_UNIT] = writer_string(writer, "flag"),
        [COUNTER_VALUE] = value_from_real(is_paused),
    };

    EVENT_STREAM_ADD(&reader->counters, 0, row);
}

static void write_pauses(struct device_reader *reader, const struct window *window)
{
    const struct window_span *spans = window->history.items;
    size_t first = ARRAY_COUNT_UP_TO(&window->history, struct window_span, start_ns,
                                     reader->pauses_written_ns);

    for (size_t i = MAX(first, 1); i < window->history.count; i++) {
        if (spans[i - 1].end_ns < spans[i].start_ns &&
            (int64_t)spans[i - 1].end_ns > window->earliest_ns) {
            write_reading(reader, spans[i - 1].end_ns, true);
            write_reading(reader, spans[i].start_ns, false);
        }
        reader->pauses_written_ns = spans[i].start_ns;
    }
}

void device_reader_follow_window(struct device_reader *reader, int64_t known_ns)
{
    const struct window *window = &reader->recording->window;
    struct counter_orders *orders = &reader->recording->area->header->counters;

    orders->window_is_open = window->in_range;
    orders->window_known_ns = known_ns;
    if (reader->has_users)
        write_pauses(reader, window);
}
