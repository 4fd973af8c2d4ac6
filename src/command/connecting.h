/* Connects to the host of --ssh, for `record` and `doctor`. */
#ifndef KYMOPROF_COMMAND_CONNECTING_H
#define KYMOPROF_COMMAND_CONNECTING_H

#include "command/command.h"
#include "remote/install.h"

#define SSH_COMMAND_OPTION                                                                         \
    {                                                                                              \
        0, "ssh-command", "COMMAND", "the ssh to use, with its options, as in 'ssh -p 2222'"       \
    }

/* Set `installation->tell` and its context first. After a failure, `ssh` is already closed. */
bool connect_by_ssh(struct arguments *arguments, struct installation *installation, struct ssh *ssh,
                    struct error *err);

#endif
