#include "remote/tunnel.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/array.h"
#include "os/file.h"

enum { STACK_BYTES = 256 << 10 };

struct tunnel {
    int network_fd;
    int recorder_fd, own_fd; /* the two ends of the local socket */
    pthread_t thread;
    struct cipher cipher;
    bool report_has_ended;
    int failure;
    char bytes[MAX_MESSAGE_BYTES];
};

static bool send_encrypted(struct tunnel *tunnel)
{
    struct buffer *unsent = &tunnel->cipher.unsent;

    errno = ENOMEM;
    while (!unsent->failed && unsent->size > 0) {
        ssize_t size = send(tunnel->network_fd, unsent->bytes, unsent->size, MSG_NOSIGNAL);

        if (size < 0 && errno != EINTR)
            return false;
        buffer_remove_start(unsent, (size_t)MAX(size, 0));
    }
    return !unsent->failed;
}

static bool pass_report_on(struct tunnel *tunnel)
{
    ssize_t size = read(tunnel->own_fd, tunnel->bytes, sizeof tunnel->bytes);

    if (size < 0)
        return errno == EINTR;
    tunnel->report_has_ended = size == 0;
    if (tunnel->report_has_ended)
        cipher_end(&tunnel->cipher);
    else
        cipher_encrypt(&tunnel->cipher, tunnel->bytes, (size_t)size);
    return send_encrypted(tunnel);
}

static bool pass_orders_on(struct tunnel *tunnel)
{
    struct buffer orders = {0};

    errno = ECONNRESET;

    ssize_t size = read(tunnel->network_fd, tunnel->bytes, sizeof tunnel->bytes);

    if (size <= 0)
        return errno == EINTR;

    bool ok = cipher_decrypt(&tunnel->cipher, tunnel->bytes, (size_t)size, &orders);

    if (ok && orders.size > 0)
        send(tunnel->own_fd, orders.bytes, orders.size, MSG_NOSIGNAL | MSG_DONTWAIT);
    buffer_free(&orders);
    return ok;
}

static void *pump(void *state)
{
    struct tunnel *tunnel = state;
    struct pollfd waits[] = {{tunnel->own_fd, POLLIN, 0}, {tunnel->network_fd, POLLIN, 0}};
    bool ok = true;

    while (ok && !tunnel->report_has_ended) {
        if (poll(waits, COUNT_OF(waits), -1) < 0)
            ok = errno == EINTR;
        else
            ok = (!waits[0].revents || pass_report_on(tunnel)) &&
                 (!waits[1].revents || pass_orders_on(tunnel));
    }
    /* Wait until the gatherer confirms the end of the report, or the socket times out. */
    while (ok && !tunnel->cipher.has_ended)
        ok = pass_orders_on(tunnel);
    tunnel->failure = ok ? 0 : errno;
    shutdown(tunnel->own_fd, SHUT_RDWR);
    return NULL;
}

static void free_tunnel(struct tunnel *tunnel)
{
    file_close(tunnel->recorder_fd);
    file_close(tunnel->own_fd);
    cipher_free(&tunnel->cipher);
    free(tunnel);
}

/* Gives the thread a small stack, as a batch system may set a low `ulimit -v`. */
static bool start_thread(struct tunnel *tunnel)
{
    pthread_attr_t attributes;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);

    int failure = pthread_create(&tunnel->thread, &attributes, pump, tunnel);

    pthread_attr_destroy(&attributes);
    errno = failure;
    return !failure;
}

struct tunnel *tunnel_open(int fd, const struct session_keys *keys)
{
    struct tunnel *tunnel = calloc(1, sizeof *tunnel);
    int ends[] = {-1, -1};

    if (!tunnel)
        return NULL;
    cipher_init(&tunnel->cipher, keys);

    bool ok = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0;

    tunnel->network_fd = fd;
    tunnel->recorder_fd = ends[0];
    tunnel->own_fd = ends[1];
    if (ok && start_thread(tunnel))
        return tunnel;
    free_tunnel(tunnel);
    return NULL;
}

int tunnel_descriptor(const struct tunnel *tunnel)
{
    return tunnel->recorder_fd;
}

int tunnel_close(struct tunnel *tunnel)
{
    shutdown(tunnel->recorder_fd, SHUT_WR);
    pthread_join(tunnel->thread, NULL);

    int failure = tunnel->failure;

    free_tunnel(tunnel);
    return failure;
}
