#include "remote/link.h"

#include <assert.h>
#include <errno.h>
#include <limits.h>
#include <unistd.h>

#include "base/array.h"
#include "base/cursor.h"
#include "os/file.h"

enum frame_kind { FRAME_DATA = 'D', FRAME_CREDIT = 'C', FRAME_END = 'E', FRAME_NOTE = 'N' };

enum {
    FRAME_HEADER_BYTES = 6,
    READ_BYTES = 64 << 10,
    WINDOW_BYTES = 2 << 20,
    MAX_FRAME_BYTES = 8 << 20, /* more than any command line */
    MAX_OTHERS = 4,
};

static void send_frame(struct link *link, enum frame_kind kind, unsigned subject, const void *bytes,
                       size_t size)
{
    buffer_add_unsigned(&link->unsent, kind, 1);
    buffer_add_unsigned(&link->unsent, subject, 1);
    buffer_add_unsigned(&link->unsent, size, 4);
    if (bytes)
        buffer_add(&link->unsent, bytes, size);
}

void link_send_note(struct link *link, enum link_note note, const void *bytes, size_t size)
{
    send_frame(link, FRAME_NOTE, note, bytes, size);
}

static void close_end(struct link_end *end)
{
    if (end->role != END_CLOSED)
        file_close(end->fd);
    buffer_free(&end->waiting);
    *end = (struct link_end){END_CLOSED};
}

void link_close_stream(struct link *link, enum link_stream stream)
{
    close_end(&link->ends[stream]);
    send_frame(link, FRAME_END, stream, NULL, 0);
}

/* A FRAME_CREDIT has no payload. Its size field says how many more bytes the peer may send. */
void link_took(struct link *link, enum link_stream stream, size_t size)
{
    struct link_end *end = &link->ends[stream];

    buffer_remove_start(&end->waiting, size);
    if (size > 0)
        send_frame(link, FRAME_CREDIT, stream, NULL, size);
    if (end->has_ended && end->waiting.size == 0)
        close_end(end);
}

static void take_stream_frame(struct link *link, enum frame_kind kind, enum link_stream stream,
                              const char *bytes, size_t size)
{
    struct link_end *end = &link->ends[stream];

    if (kind == FRAME_CREDIT) {
        end->in_flight_bytes -= MIN(size, end->in_flight_bytes);
    } else if (kind == FRAME_END) {
        end->has_ended = true;
        link_took(link, stream, 0);
    } else if (end->role == END_SINK) {
        buffer_add(&end->waiting, bytes, size);
        link->is_cut |= end->waiting.failed || end->waiting.size > WINDOW_BYTES;
    }
}

static void take_frames(struct link *link)
{
    struct cursor in = cursor_over(link->received.bytes, link->received.size);
    size_t used = 0;

    while (!link->is_cut && in.remaining >= FRAME_HEADER_BYTES) {
        uint64_t kind = cursor_unsigned(&in, 1), subject = cursor_unsigned(&in, 1);
        uint64_t size = cursor_unsigned(&in, 4);
        bool is_of_stream = kind == FRAME_DATA || kind == FRAME_CREDIT || kind == FRAME_END;

        link->is_cut =
            size > MAX_FRAME_BYTES || (is_of_stream ? subject >= STREAM_COUNT : kind != FRAME_NOTE);

        const char *bytes = (const char *)cursor_bytes(&in, kind == FRAME_CREDIT ? 0 : size);

        if (link->is_cut || !bytes)
            break;
        if (is_of_stream)
            take_stream_frame(link, (enum frame_kind)kind, (enum link_stream)subject, bytes, size);
        else
            link->take_note(link->context, (enum link_note)subject, bytes, size);
        used = link->received.size - in.remaining;
    }
    buffer_remove_start(&link->received, used);
}

static bool is_transient(ssize_t result)
{
    return result < 0 && (errno == EAGAIN || errno == EINTR);
}

static void receive(struct link *link)
{
    void *room = buffer_reserve(&link->received, READ_BYTES);
    ssize_t size = room ? file_read_some(link->in_fd, room, READ_BYTES) : 0;
    link->is_cut |= size <= 0 && !is_transient(size);
    link->received.size += (size_t)MAX(size, 0);
    take_frames(link);
}

/* A failed write doesn't cut the link, as the peer may have sent a last frame before exiting. */
static void transmit(struct link *link)
{
    ssize_t size = link->unsent.size > 0
                       ? file_write_some(link->out_fd, link->unsent.bytes, link->unsent.size)
                       : 0;
    if (!is_transient(size))
        buffer_remove_start(&link->unsent, size < 0 ? link->unsent.size : (size_t)size);
    link->is_cut |= link->unsent.failed;
}

static void read_source(struct link *link, enum link_stream stream)
{
    struct link_end *end = &link->ends[stream];
    char bytes[READ_BYTES];

    ssize_t size =
        file_read_some(end->fd, bytes, MIN(sizeof bytes, WINDOW_BYTES - end->in_flight_bytes));
    if (size > 0) {
        send_frame(link, FRAME_DATA, stream, bytes, (size_t)size);
        end->in_flight_bytes += (size_t)size;
    } else if (!is_transient(size)) {
        link_close_stream(link, stream);
    }
}

/*
 * Other programs share our standard streams, so we can't set O_NONBLOCK. Instead we write at most
 * PIPE_BUF bytes after each poll, which doesn't block.
 */
static void write_sink(struct link *link, enum link_stream stream)
{
    struct link_end *end = &link->ends[stream];
    size_t written = 0;

    ssize_t size;
    do {
        size = file_write_some(end->fd, end->waiting.bytes + written,
                               MIN(end->waiting.size - written, PIPE_BUF));
        written += (size_t)MAX(size, 0);
    } while (size > 0 && written < end->waiting.size &&
             poll(&(struct pollfd){end->fd, POLLOUT, 0}, 1, 0) > 0);
    if (size < 0 && !is_transient(size))
        link_close_stream(link, stream);
    else
        link_took(link, stream, written);
}

static struct pollfd wait_of(const struct link_end *end)
{
    if (end->role == END_SOURCE && end->in_flight_bytes < WINDOW_BYTES && !end->is_held)
        return (struct pollfd){end->fd, POLLIN, 0};
    return (struct pollfd){end->role == END_SINK && end->waiting.size > 0 ? end->fd : -1, POLLOUT,
                           0};
}

void link_step(struct link *link, struct pollfd *others, size_t other_count, int timeout_ms)
{
    enum { IN = STREAM_COUNT, OUT, OTHERS };
    struct pollfd waits[OTHERS + MAX_OTHERS] = {
        [IN] = {link->is_cut ? -1 : link->in_fd, POLLIN, 0},
        [OUT] = {link->unsent.size > 0 ? link->out_fd : -1, POLLOUT, 0},
    };

    assert(other_count <= MAX_OTHERS);
    for (size_t i = 0; i < STREAM_COUNT; i++)
        waits[i] = wait_of(&link->ends[i]);
    for (size_t i = 0; i < other_count; i++)
        waits[OTHERS + i] = (struct pollfd){others[i].fd, others[i].events, 0};
    poll(waits, OTHERS + other_count, timeout_ms);
    for (size_t i = 0; i < other_count; i++)
        others[i] = waits[OTHERS + i];
    for (enum link_stream i = 0; i < STREAM_COUNT; i++) {
        if (waits[i].revents)
            (link->ends[i].role == END_SOURCE ? read_source : write_sink)(link, i);
    }
    if (waits[IN].revents)
        receive(link);
    transmit(link);
}

void link_free(struct link *link)
{
    for (size_t i = 0; i < STREAM_COUNT; i++)
        close_end(&link->ends[i]);
    buffer_free(&link->received);
    buffer_free(&link->unsent);
}
