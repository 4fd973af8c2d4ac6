/*
 * The far end of an ssh connection. It runs one command in a child, and carries that child's
 * streams. If the connection is cut, the forwarder exits, and the child's pipes close as they
 * would under sshd.
 */
#ifndef KYMOPROF_REMOTE_FORWARDER_H
#define KYMOPROF_REMOTE_FORWARDER_H

#include "base/error.h"

enum { MAX_NEWS_BYTES = 32 << 10 };

/* The child's descriptors besides its standard streams. The programs that it starts get none. */
struct forwarder_ends {
    int report_fd; /* orders come back on it */
    int log_fd;
    int news_fd; /* one datagram for each message; hangs up when the forwarder is gone */
};

typedef int forwarder_command(char **words, const struct forwarder_ends *ends);

/* Returns the command's exit code in the child, and 0 in the forwarder; or -1, with a message. */
int forwarder_serve(forwarder_command *command, struct error *err);

#endif
