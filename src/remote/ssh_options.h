/*
 * Overrides the settings in the user's ssh configuration that would break a command whose streams
 * carry data.
 *
 * A client refuses an option that it doesn't know, and -oIgnoreUnknown would replace the user's own
 * list. So we ask `ssh -G` for the host's settings, and override only those that it prints.
 */
#ifndef KYMOPROF_REMOTE_SSH_OPTIONS_H
#define KYMOPROF_REMOTE_SSH_OPTIONS_H

#include "base/words.h"

/* Appends our overrides to `command`. Its existing options win, as ssh uses the first value. */
void ssh_options_add(struct words *command, const char *host);

#endif
