/*
 * Carries several streams and short notes over the two pipes of one ssh connection. Both ends use
 * this code.
 *
 * A frame has a kind (1 byte), a subject (1 byte), a size (4 bytes) and a payload. Each stream has
 * its own flow control, so a program that doesn't read its input, or a pager that doesn't read its
 * output, blocks no other stream.
 */
#ifndef KYMOPROF_REMOTE_LINK_H
#define KYMOPROF_REMOTE_LINK_H

#include <poll.h>

#include "base/buffer.h"

/* The first three values equal the descriptors of the three standard streams. */
enum link_stream {
    STREAM_INPUT,
    STREAM_OUTPUT,
    STREAM_ERRORS,
    STREAM_REPORT,
    STREAM_LOG,
    STREAM_COUNT
};

enum link_note {
    /* Sent to the remote host. */
    NOTE_COMMAND, /* kymoprof's arguments, each ending in a NUL */
    NOTE_SIGNAL,  /* one byte */
    NOTE_ORDER,   /* one byte */
    /* Sent by the remote host. */
    NOTE_SIGNAL_SENT,
    NOTE_NEWS, /* a message whose format the command defines */
    NOTE_EXIT, /* the command's wait status, in four bytes */
};

struct link_end {
    enum { END_CLOSED, END_SOURCE, END_SINK } role;
    int fd; /* closed with the stream; -1 if the caller reads `waiting` and calls link_took */
    size_t in_flight_bytes;
    struct buffer waiting;
    bool has_ended;
    bool is_held; /* if set, an END_SOURCE is not read for now */
};

struct link {
    int in_fd, out_fd; /* they never block */
    struct buffer received, unsent;
    struct link_end ends[STREAM_COUNT];
    void (*take_note)(void *context, enum link_note note, const char *bytes, size_t size);
    void *context;
    bool is_cut;
};

void link_send_note(struct link *link, enum link_note note, const void *bytes, size_t size);
/* Polls the link's descriptors and `others`, then does the link's reads and writes. */
void link_step(struct link *link, struct pollfd *others, size_t other_count, int timeout_ms);
/* Removes `size` bytes from the data that is waiting at a sink. */
void link_took(struct link *link, enum link_stream stream, size_t size);
/* Closes a stream and tells the other end, which closes its side too. */
void link_close_stream(struct link *link, enum link_stream stream);
void link_free(struct link *link);

#endif
