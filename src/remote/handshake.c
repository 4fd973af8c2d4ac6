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
    /* Also try the next address after this long, in case the previous one drops our packets. */
    HEAD_START_MS = 200,
    DIALLING_SECONDS = 20,
    /* The socket's time limit, so that a stalled gatherer can't keep the job from ending. */
    STALL_SECONDS = 60,
};

enum prover { PROVER_RANK, PROVER_GATHERER };

/* The signed text is longer than a clock datagram, so neither can be passed off as the other. */
static struct signature proof_by(enum prover prover, const struct rendezvous *rendezvous,
                                 struct public_key of_gatherer, struct public_key of_rank)
{
    struct public_key all[] = {{{(uint8_t)prover}}, of_gatherer, of_rank};

    return crypto_signature(rendezvous->key, all, sizeof all);
}

bool handshake_begin(struct handshake *handshake)
{
    uint8_t seed[crypto_kx_SEEDBYTES];

    crypto_start();

    bool ok = file_random_bytes(seed, sizeof seed) &&
              crypto_kx_seed_keypair(handshake->own.bytes, handshake->secret, seed) == 0;

    sodium_memzero(seed, sizeof seed);
    return ok;
}

bool handshake_accept(struct handshake *handshake, const struct rendezvous *rendezvous,
                      const struct rank_greeting *greeting, struct signature *proof,
                      struct session_keys *keys)
{
    bool ok = crypto_signatures_match(greeting->proof, proof_by(PROVER_RANK, rendezvous,
                                                                handshake->own, greeting->key)) &&
              crypto_kx_server_session_keys(keys->incoming, keys->outgoing, handshake->own.bytes,
                                            handshake->secret, greeting->key.bytes) == 0;

    if (ok)
        *proof = proof_by(PROVER_GATHERER, rendezvous, handshake->own, greeting->key);
    sodium_memzero(handshake->secret, sizeof handshake->secret);
    return ok;
}

bool handshake_greet(struct handshake *handshake, const struct rendezvous *rendezvous,
                     struct public_key theirs, struct rank_greeting *greeting,
                     struct signature *expected, struct session_keys *keys)
{
    bool ok = crypto_kx_client_session_keys(keys->incoming, keys->outgoing, handshake->own.bytes,
                                            handshake->secret, theirs.bytes) == 0;

    greeting->key = handshake->own;
    greeting->proof = proof_by(PROVER_RANK, rendezvous, theirs, handshake->own);
    *expected = proof_by(PROVER_GATHERER, rendezvous, theirs, handshake->own);
    sodium_memzero(handshake->secret, sizeof handshake->secret);
    return ok;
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

static bool greet(int fd, const struct rendezvous *rendezvous, struct session_keys *keys)
{
    struct handshake handshake;
    struct rank_greeting greeting;
    struct public_key theirs;
    struct signature proof, expected;

    block_for(fd, DIALLING_SECONDS);
    if (!receive_all(fd, &theirs, sizeof theirs) || !handshake_begin(&handshake))
        return false;
    errno = EACCES;
    if (!handshake_greet(&handshake, rendezvous, theirs, &greeting, &expected, keys) ||
        send(fd, &greeting, sizeof greeting, MSG_NOSIGNAL) != sizeof greeting ||
        !receive_all(fd, &proof, sizeof proof))
        return false;
    block_for(fd, STALL_SECONDS);
    errno = EACCES;
    return crypto_signatures_match(proof, expected);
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

int handshake_dial(struct rendezvous *rendezvous, struct session_keys *keys, struct error *err)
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
            if (greet(attempts[i].fd, rendezvous, keys)) {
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
