/* Logs in to a host, installs the remote recorder if needed, and starts it. See also install.sh. */
#ifndef KYMOPROF_REMOTE_INSTALL_H
#define KYMOPROF_REMOTE_INSTALL_H

#include "remote/ssh.h"

struct installation {
    const char *host, *ssh_command;
    const char *targets_folder; /* has a folder for each processor */
    struct progress *progress;  /* of the upload; may be NULL */
    /* Called after each step that worked. */
    void (*tell)(void *context, const char *step, const char *detail);
    void *context;

    const char *step; /* the step that failed */
};

/* Afterwards the link carries frames. Close `ssh` in any case. */
bool install_and_connect(struct installation *installation, struct ssh *ssh, struct error *err);

#endif
