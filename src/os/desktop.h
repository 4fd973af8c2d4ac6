/* The user's browser, and how they reach this machine. */
#ifndef KYMOPROF_OS_DESKTOP_H
#define KYMOPROF_OS_DESKTOP_H

#include "base/buffer.h"

/* The program that opens an address where the user sits. NULL if there is none. */
const char *desktop_browser(void);
/* Doesn't wait for it. False, with errno, if it can't be started. */
bool desktop_open(const char *browser, const char *url);
/* Inside an SSH login, adds the command that brings a port of this machine to the user's. */
bool desktop_add_tunnel_command(struct buffer *out, int port);

/* Holds back Ctrl-C and its like, also in threads made from now on, until they are waited for. */
void desktop_hold_interrupts(void);
void desktop_wait_for_interrupt(void);

#endif
