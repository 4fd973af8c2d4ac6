/*
 * The far end of an ssh connection. It runs one command in a child, and carries that child's
 * streams. If the connection is cut, the forwarder exits, and the child's pipes close as they
 * would under sshd.
 */
#ifndef KYMOPROF_REMOTE_FORWARDER_H
#define KYMOPROF_REMOTE_FORWARDER_H

#include "base/error.h"

enum { MAX_NEWS_BYTES = 32 << 10 };

/* The child's descriptors besides its standard streams. Programs that it starts don't get them. */
struct forwarder_ends {
    int report_fd; /* the child writes the report to it, and reads orders from it */
    int log_fd;
    int news_fd; /* the child sends each NOTE_NEWS as a datagram; hangs up if the forwarder exits */
};

typedef int forwarder_command(char **words, const struct forwarder_ends *ends);

/* Forks. Returns the command's exit code in the child, and 0 in the parent. Returns -1 on error. */
int forwarder_serve(forwarder_command *command, struct error *err);

#endif
