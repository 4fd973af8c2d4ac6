/*
 * Runs the user's ssh as a child process. Everything goes over one connection, so that a password
 * or a second factor is asked for only once.
 */
#ifndef KYMOPROF_REMOTE_SSH_H
#define KYMOPROF_REMOTE_SSH_H

#include "base/progress.h"
#include "remote/link.h"

struct ssh {
    const char *host;
    int process;
    int errors_fd;    /* ssh's standard error; -1 after its end */
    int signals_fd;   /* delivers the signals that we catch */
    int interruption; /* the signal that ended a wait, or 0 */
    struct link link;
    /* ssh's error output, held back while it connects so that a failure gives a single message. */
    struct buffer said;
    size_t shown_bytes;
    int64_t said_ns;
};

/* `command` is the ssh program with its options. Call ssh_close even after a failure. */
bool ssh_start(struct ssh *ssh, const char *command, const char *host, const char *remote_command,
               struct error *err);
/*
 * Sends `link.unsent`, waits for a line that begins with `mark`, and puts the rest of that line in
 * `line`. Drops other output. Only for use before the link carries frames. `progress` may be NULL.
 */
bool ssh_await_line(struct ssh *ssh, const char *mark, struct buffer *line,
                    struct progress *progress, struct error *err);
/* Copies to our standard error what ssh has printed so far. */
void ssh_pass_errors_on(struct ssh *ssh);
/* With `has_patience`, waits for ssh to end by itself. */
void ssh_close(struct ssh *ssh, bool has_patience);

#endif
