#include "command/record/status_line.h"

#include "base/text.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/mapping.h"
#include "os/terminal.h"

#define SAVE_CURSOR "\0337"
#define RESTORE_CURSOR "\0338"
/* Scrolls up a line if the cursor is on the last row, and otherwise changes nothing. */
#define MAKE_ROOM "\033D\033M"
#define SCROLL_ROWS_UP_TO "\033[1;%zur"
#define SCROLL_ALL_ROWS "\033[r"
#define CLEAR_ROW "\033[%zu;1H\033[2K"
#define REVERSED "\033[0;7m"

struct status_line *status_line_create(void)
{
    int fd = terminal_open_for_status();
    struct mapping shared;

    if (fd < 0 || !mapping_share(&shared, sizeof(struct status_line))) {
        file_close(fd);
        return NULL;
    }

    struct status_line *line = (void *)shared.bytes;

    line->fd = fd;
    return line;
}

int64_t status_count_events(const struct recorder_status *status, enum collector_role role)
{
    int64_t count = 0;

    for (int id = 0; id < all_collectors.count; id++)
        count =
            value_add(count, collectors_with(role) & COLLECTOR_BIT(id) ? status->events[id] : 0);
    return count;
}

void status_add_traced_events(struct buffer *out, const struct recorder_status *status,
                              const char *separator)
{
    int64_t ranges = status_count_events(status, TRACES_RANGES);
    int64_t kernels = status_count_events(status, TRACES_KERNELS);

    if (ranges > 0)
        buffer_printf(out, "%s%s", separator, text_quantity(ranges, "range", "ranges").text);
    if (kernels > 0)
        buffer_printf(out, "%s%s", separator, text_quantity(kernels, "kernel", "kernels").text);
}

static void describe(struct buffer *out, const struct recorder_status *status)
{
    int64_t seconds = (clock_monotonic_ns() - status->start_ns) / NS_PER_SECOND;
    const char *state = status->write_failure  ? "CANNOT WRITE"
                        : status->awaits_space ? "DISK FULL"
                        : status->capturing    ? "recording"
                        : status->finished     ? "finished"
                                               : "waiting";

    buffer_printf(out, " kymoprof %s %d:%02d:%02d", state, (int)(seconds / 3600),
                  (int)(seconds / 60 % 60), (int)(seconds % 60));
    if (status->processes == 0) {
        buffer_printf(out, " | %s | %s ", text_quantity(status->ranks, "rank", "ranks").text,
                      text_bytes((double)status->written_bytes).text);
        return;
    }
    buffer_printf(
        out, " | %s",
        text_quantity(status_count_events(status, TAKES_SAMPLES), "sample", "samples").text);
    status_add_traced_events(out, status, " | ");
    buffer_printf(out, " | %s | %s ", text_quantity(status->processes, "process", "processes").text,
                  text_bytes((double)status->written_bytes).text);
}

void status_line_show(void *context, const struct recorder_status *status)
{
    struct status_line *line = context;
    struct terminal_size size = terminal_size(line->fd);
    size_t row = status && size.rows > 2 && terminal_is_plain(line->fd) ? size.rows : 0;
    struct buffer out = {0}, text = {0};

    if (!status && line->may_linger && terminal_is_plain(line->fd))
        buffer_printf(&out, MAKE_ROOM SAVE_CURSOR CLEAR_ROW RESTORE_CURSOR, size.rows);
    line->may_linger = status && !row && (line->row || line->may_linger);
    if (line->row && line->row != row)
        buffer_printf(&out, SAVE_CURSOR SCROLL_ALL_ROWS CLEAR_ROW RESTORE_CURSOR,
                      MIN(line->row, size.rows));
    if (row && line->row != row)
        buffer_printf(&out, MAKE_ROOM SAVE_CURSOR SCROLL_ROWS_UP_TO RESTORE_CURSOR, row - 1);
    if (row) {
        describe(&text, status);
        buffer_printf(&out, SAVE_CURSOR CLEAR_ROW REVERSED "%.*s" RESTORE_CURSOR, row,
                      (int)size.columns - 1, buffer_text(&text));
    }
    line->row = row;
    file_write_all(line->fd, out.bytes, out.size);
    buffer_free(&out);
    buffer_free(&text);
}
