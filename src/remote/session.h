/* Runs one of kymoprof's commands through a forwarder, as if it ran here. */
#ifndef KYMOPROF_REMOTE_SESSION_H
#define KYMOPROF_REMOTE_SESSION_H

#include "remote/ssh.h"
#include "report/write/store.h"

struct session {
    /* Set by the caller. */
    char *const *words;
    /* Gets the report. If it is NULL, standard input and output aren't relayed either. */
    struct store *store;
    int log_fd; /* or -1 */
    void (*take_news)(void *context, const char *bytes, size_t size);
    void *context;
    int orders_fd; /* from orders_listen; used only if `store` is set */

    bool has_ended; /* false if the connection was lost before the command ended */
    int wait_status;
    int write_failure; /* an errno value */
};

/* Closes our standard input and output when the remote ones end, and finally closes `ssh`. */
void session_run(struct session *session, struct ssh *ssh);

#endif
