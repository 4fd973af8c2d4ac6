/*
 * A rank's end of its connection to the gatherer. The recorder writes its report to a local socket,
 * and reads orders from that socket, just as it does under the forwarder. A thread encrypts and
 * decrypts in between, so only encrypted bytes reach the network.
 */
#ifndef KYMOPROF_REMOTE_TUNNEL_H
#define KYMOPROF_REMOTE_TUNNEL_H

#include "remote/cipher.h"

struct tunnel;

/* `fd` is from handshake_dial, and the caller closes it. Returns NULL and sets errno on failure. */
struct tunnel *tunnel_open(int fd, const struct session_keys *keys);
/* The local socket, which the tunnel owns. Writing to it fails once the connection has failed. */
int tunnel_descriptor(const struct tunnel *tunnel);
/* Ends the report, and waits to hear that all of it arrived. Returns 0, or an errno value. */
int tunnel_close(struct tunnel *tunnel);

#endif
