/* Opens the user's browser, or gives a remote user the ssh command for a tunnel. */
#ifndef KYMOPROF_OS_DESKTOP_H
#define KYMOPROF_OS_DESKTOP_H

#include "base/buffer.h"

/* Returns the program that opens a URL on the user's screen, or NULL. */
const char *desktop_browser(void);
/* Does not wait for the browser. Returns false, with errno, if it can't be started. */
bool desktop_open(const char *browser, const char *url);
/* Appends the ssh command for a tunnel to `port`. Returns false outside an SSH login. */
bool desktop_add_tunnel_command(struct buffer *out, int port);

/* Blocks SIGINT, SIGTERM and SIGHUP, also in later threads, until desktop_wait_for_interrupt. */
void desktop_hold_interrupts(void);
void desktop_wait_for_interrupt(void);

#endif
