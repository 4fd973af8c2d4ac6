/* Logs in to a host, installs the remote recorder if needed, and starts it. See also install.sh. */
#ifndef KYMOPROF_REMOTE_INSTALL_H
#define KYMOPROF_REMOTE_INSTALL_H

#include "remote/ssh.h"

struct installation {
    const char *host, *ssh_command;
    const char *targets_folder; /* has a subfolder for each CPU architecture */
    struct progress *progress;  /* of the upload; may be NULL */
    /* Called after each step that worked. */
    void (*tell)(void *context, const char *step, const char *detail);
    void *context;

    const char *step; /* the step that failed */
};

/* On success, `ssh->link` is ready for frames. Close `ssh` even after a failure. */
bool install_and_connect(struct installation *installation, struct ssh *ssh, struct error *err);

#endif
