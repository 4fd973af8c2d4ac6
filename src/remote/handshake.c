#include "remote/handshake.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/file.h"

enum {
    /* An address that drops packets must not hold up the others. */
    HEAD_START_MS = 200,
    DIALLING_SECONDS = 20,
    /* A gatherer that takes nothing for this long must not keep the job from ending. */
    STALL_SECONDS = 60,
};

struct digest handshake_proof(const struct rendezvous *rendezvous, enum prover prover,
                              struct challenge of_gatherer, struct challenge of_rank)
{
    struct challenge all[] = {{{(uint8_t)prover}}, of_gatherer, of_rank};

    return digest_sign(rendezvous->key, all, sizeof all);
}

static void block_for(int fd, int seconds)
{
    struct timeval limit = {seconds, 0};

    fcntl(fd, F_SETFL, 0);
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
}

static bool receive_all(int fd, void *bytes, size_t size)
{
    errno = ECONNRESET;
    return recv(fd, bytes, size, MSG_WAITALL) == (ssize_t)size;
}

static bool greet(int fd, const struct rendezvous *rendezvous)
{
    struct rank_greeting greeting;
    struct challenge theirs;
    struct digest proof;

    block_for(fd, DIALLING_SECONDS);
    if (!receive_all(fd, &theirs, sizeof theirs) ||
        !file_random_bytes(&greeting.challenge, sizeof greeting.challenge))
        return false;
    greeting.proof = handshake_proof(rendezvous, PROVER_RANK, theirs, greeting.challenge);
    if (send(fd, &greeting, sizeof greeting, MSG_NOSIGNAL) != sizeof greeting ||
        !receive_all(fd, &proof, sizeof proof))
        return false;
    block_for(fd, STALL_SECONDS);
    errno = EACCES;
    return digest_equals(proof,
                         handshake_proof(rendezvous, PROVER_GATHERER, theirs, greeting.challenge));
}

static int begin_connecting(const struct rendezvous *rendezvous, size_t index)
{
    int fd = rendezvous_socket(SOCK_STREAM);
    struct socket_address address =
        rendezvous_address(fd, rendezvous->addresses[index], rendezvous->report_port);

    if (fd >= 0 &&
        (connect(fd, (struct sockaddr *)&address.bytes, address.size) == 0 || errno == EINPROGRESS))
        return fd;
    file_close(fd);
    return -1;
}

int handshake_dial(struct rendezvous *rendezvous, struct error *err)
{
    struct pollfd attempts[MAX_ADDRESSES];
    int64_t deadline_ns = clock_monotonic_ns() + DIALLING_SECONDS * NS_PER_SECOND;
    size_t begun = 0, open = 0;
    int fd = -1, cause = ETIMEDOUT;

    while (fd < 0 && (open > 0 || begun < rendezvous->address_count) &&
           clock_monotonic_ns() < deadline_ns) {
        if (begun < rendezvous->address_count) {
            attempts[begun] = (struct pollfd){begin_connecting(rendezvous, begun), POLLIN, 0};
            cause = attempts[begun].fd < 0 ? errno : cause;
            open += attempts[begun++].fd >= 0;
        }
        if (open == 0 || poll(attempts, begun, HEAD_START_MS) <= 0)
            continue;
        for (size_t i = 0; fd < 0 && i < begun; i++) {
            if (!attempts[i].revents)
                continue;
            if (greet(attempts[i].fd, rendezvous)) {
                fd = attempts[i].fd;
                rendezvous->addresses[0] = rendezvous->addresses[i];
                rendezvous->address_count = 1;
            } else {
                cause = errno;
                close(attempts[i].fd);
            }
            attempts[i].fd = -1;
            open--;
        }
    }
    while (begun > 0)
        file_close(attempts[--begun].fd);
    errno = open > 0 ? ETIMEDOUT : cause;
    if (fd < 0)
        error_from_errno(err, "cannot reach the launching host at TCP port %d",
                         rendezvous->report_port);
    return fd;
}

/* Closing with orders unread would reset the connection, and lose what is still on its way. */
bool handshake_part(int fd)
{
    char orders[64];
    ssize_t size = shutdown(fd, SHUT_WR) == 0 ? 1 : -1;

    while (size > 0)
        size = recv(fd, orders, sizeof orders, 0);
    return size == 0;
}
