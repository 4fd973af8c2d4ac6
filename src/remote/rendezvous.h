/* Where the processes of one job find each other, and the key by which they know each other. */
#ifndef KYMOPROF_REMOTE_RENDEZVOUS_H
#define KYMOPROF_REMOTE_RENDEZVOUS_H

#include <netinet/in.h>

#include "base/buffer.h"
#include "remote/crypto.h"

enum { MAX_ADDRESSES = 16 };

struct rendezvous {
    uint8_t key[KEY_BYTES];
    int report_port, clock_port; /* TCP and UDP; 0 for none */
    size_t address_count;
    struct in6_addr addresses[MAX_ADDRESSES]; /* IPv4 addresses are in mapped form */
};

struct socket_address {
    struct sockaddr_storage bytes;
    socklen_t size;
};

/* Makes a new key, and lists this host's addresses, or with `is_one_host` only the loopback. */
bool rendezvous_create(struct rendezvous *rendezvous, bool is_one_host);
/* Writes the rendezvous as text. That includes the key, so never put it on a command line. */
void rendezvous_add_text(struct buffer *out, const struct rendezvous *rendezvous);
bool rendezvous_parse(struct rendezvous *rendezvous, const char *text);

/* A non-blocking socket for both IPv6 and IPv4, or for IPv4 alone if the host has no IPv6. */
int rendezvous_socket(int type);
/* A socket like rendezvous_socket's, bound to a free port; or -1. */
int rendezvous_bind(const struct rendezvous *rendezvous, int type, int *port);
/* The address in the form that the socket `fd` takes. */
struct socket_address rendezvous_address(int fd, struct in6_addr address, int port);

#endif
