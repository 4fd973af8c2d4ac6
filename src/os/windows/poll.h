#ifndef KYMOPROF_OS_WINDOWS_POLL_H
#define KYMOPROF_OS_WINDOWS_POLL_H

#include <stddef.h>

enum { POLLIN = 1, POLLOUT = 4 };

struct pollfd {
    int fd;
    short events, revents;
};

/* Can wait only for a pipe to become readable. Any other request counts as ready at once. */
int poll(struct pollfd *waits, size_t count, int timeout_ms);

#endif
