#include "remote/gatherer.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/map.h"
#include "os/clock.h"
#include "os/file.h"
#include "remote/handshake.h"

#define GREETING_PATIENCE_NS (30 * NS_PER_SECOND)

enum {
    READ_BYTES = 256 << 10,
    EVENTS_AT_ONCE = 256,
    LONGEST_BACKLOG = 65535,
};

struct connection {
    int fd;
    bool is_rank;
    int64_t accepted_ns;
    struct handshake handshake;
    struct cipher cipher;   /* set once the peer has proved to be a rank */
    struct buffer received; /* a partial greeting, and later a partial decrypted chunk */
};

struct gatherer {
    const struct gatherer_ports *ports;
    struct store *store;
    int events_fd;
    struct map connections; /* by descriptor */
    struct gatherer_counts counts;
    enum order standing_order; /* the latest order, for ranks that connect later; or 0 */
    int64_t sweep_due_ns;
    char bytes[READ_BYTES];
};

bool gatherer_ports_open(struct gatherer_ports *ports, struct error *err)
{
    struct rendezvous *rendezvous = &ports->rendezvous;

    return (rendezvous_create(rendezvous, false) &&
            (ports->listener =
                 rendezvous_bind(rendezvous, SOCK_STREAM, &rendezvous->report_port)) >= 0 &&
            listen(ports->listener, LONGEST_BACKLOG) == 0 &&
            clock_reference_open(&ports->clock, rendezvous)) ||
           error_from_errno(err, "cannot open a port for the ranks to send their reports to");
}

static bool watch(struct gatherer *gatherer, int fd, uint32_t manner)
{
    struct epoll_event event = {.events = EPOLLIN | manner, .data.fd = fd};

    return epoll_ctl(gatherer->events_fd, EPOLL_CTL_ADD, fd, &event) == 0;
}

struct gatherer *gatherer_create(const struct gatherer_ports *ports, struct store *store)
{
    struct gatherer *gatherer = calloc(1, sizeof *gatherer);
    struct rlimit files;

    if (!gatherer)
        return NULL;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    gatherer->ports = ports;
    gatherer->store = store;
    gatherer->events_fd = epoll_create1(EPOLL_CLOEXEC);
    /* Use EPOLLET: if we run out of descriptors, the listener stays readable and we would spin. */
    if (gatherer->events_fd >= 0 && watch(gatherer, ports->listener, EPOLLET) &&
        watch(gatherer, ports->clock.fd, 0))
        return gatherer;
    gatherer_free(gatherer);
    return NULL;
}

int gatherer_descriptor(const struct gatherer *gatherer)
{
    return gatherer->events_fd;
}

static void free_connection(struct connection *connection)
{
    close(connection->fd);
    cipher_free(&connection->cipher);
    buffer_free(&connection->received);
    free(connection);
}

static void hang_up(struct gatherer *gatherer, struct connection *connection)
{
    gatherer->counts.connected -= connection->is_rank;
    map_remove(&gatherer->connections, (uint64_t)connection->fd, 0);
    free_connection(connection);
}

static void accept_all(struct gatherer *gatherer)
{
    for (int fd; (fd = accept(gatherer->ports->listener, NULL, NULL)) >= 0;) {
        struct connection *connection = calloc(1, sizeof *connection);

        if (!connection) {
            close(fd);
            continue;
        }
        connection->fd = fd;
        connection->accepted_ns = clock_monotonic_ns();
        file_never_block(fd);
        if (!handshake_begin(&connection->handshake) ||
            send(fd, &connection->handshake.own, sizeof connection->handshake.own, MSG_NOSIGNAL) <
                0 ||
            !watch(gatherer, fd, 0) ||
            !map_put_pointer(&gatherer->connections, (uint64_t)fd, 0, connection))
            free_connection(connection);
    }
}

/* Bytes that do not fit in the socket are sent when the rank next sends something. */
static void send_encrypted(struct connection *connection)
{
    struct buffer *unsent = &connection->cipher.unsent;
    ssize_t size =
        unsent->size > 0 ? send(connection->fd, unsent->bytes, unsent->size, MSG_NOSIGNAL) : 0;

    if (size > 0)
        buffer_remove_start(unsent, (size_t)size);
}

static void send_order(struct connection *connection, enum order order)
{
    cipher_encrypt(&connection->cipher, &(char){(char)order}, 1);
    send_encrypted(connection);
}

static bool take_greeting(struct gatherer *gatherer, struct connection *connection, size_t size)
{
    struct rank_greeting greeting;
    struct signature proof;
    struct session_keys keys;

    buffer_add(&connection->received, gatherer->bytes, size);
    if (connection->received.size != sizeof greeting)
        return connection->received.size < sizeof greeting && !connection->received.failed;
    memcpy(&greeting, connection->received.bytes, sizeof greeting);
    if (!handshake_accept(&connection->handshake, &gatherer->ports->rendezvous, &greeting, &proof,
                          &keys))
        return false;
    send(connection->fd, &proof, sizeof proof, MSG_NOSIGNAL);
    cipher_init(&connection->cipher, &keys);
    if (gatherer->standing_order)
        send_order(connection, gatherer->standing_order);
    connection->is_rank = true;
    connection->received.size = 0;
    gatherer->counts.ranks++;
    gatherer->counts.connected++;
    return true;
}

static bool take_report(struct gatherer *gatherer, struct connection *connection, size_t size)
{
    struct cipher *cipher = &connection->cipher;
    /* Even if a message is forged, store the genuine ones that came before it. */
    bool is_genuine = cipher_decrypt(cipher, gatherer->bytes, size, &connection->received);

    if (!store_add_stream(gatherer->store, &connection->received)) {
        gatherer->counts.failure = errno == EBADMSG ? 0 : errno;
        return false;
    }
    /* With many ranks, idle buffers would add up. */
    if (connection->received.size == 0)
        buffer_free(&connection->received);
    /* This tells the rank that all of its report arrived. */
    if (is_genuine && cipher->has_ended)
        cipher_end(cipher);
    send_encrypted(connection);
    return is_genuine && !cipher->has_ended;
}

/* Returns false if the connection should be closed. */
static bool read_from(struct gatherer *gatherer, struct connection *connection)
{
    ssize_t size = read(connection->fd, gatherer->bytes, sizeof gatherer->bytes);

    if (size <= 0 || gatherer->counts.failure)
        return size < 0 && errno == EAGAIN;
    return connection->is_rank ? take_report(gatherer, connection, (size_t)size)
                               : take_greeting(gatherer, connection, (size_t)size);
}

static void hang_up_on_strangers(struct gatherer *gatherer, int64_t now_ns)
{
    ARRAY(struct connection *) strangers = {0};
    struct connection *connection;

    for (size_t position = 0; (connection = map_next_pointer(&gatherer->connections, &position));) {
        if (!connection->is_rank && now_ns - connection->accepted_ns > GREETING_PATIENCE_NS)
            (void)ARRAY_PUSH(&strangers, connection);
    }
    for (size_t i = 0; i < strangers.count; i++)
        hang_up(gatherer, strangers.items[i]);
    free(strangers.items);
    accept_all(gatherer);
    gatherer->sweep_due_ns = now_ns + NS_PER_SECOND;
}

struct gatherer_counts gatherer_work(struct gatherer *gatherer)
{
    struct epoll_event events[EVENTS_AT_ONCE];
    int count = epoll_wait(gatherer->events_fd, events, EVENTS_AT_ONCE, 0);

    for (int i = 0; i < count; i++) {
        int fd = events[i].data.fd;
        struct connection *connection = map_get_pointer(&gatherer->connections, (uint64_t)fd, 0);

        if (fd == gatherer->ports->listener)
            accept_all(gatherer);
        else if (fd == gatherer->ports->clock.fd)
            clock_reference_answer(&gatherer->ports->clock);
        else if (connection && !read_from(gatherer, connection))
            hang_up(gatherer, connection);
    }
    if (gatherer->counts.ranks > 0 && !gatherer->counts.failure && !store_flush(gatherer->store))
        gatherer->counts.failure = errno;
    if (store_is_full(gatherer->store))
        gatherer_order(gatherer, ORDER_END_AT_LIMIT);
    if (clock_monotonic_ns() >= gatherer->sweep_due_ns)
        hang_up_on_strangers(gatherer, clock_monotonic_ns());
    return gatherer->counts;
}

void gatherer_order(struct gatherer *gatherer, enum order order)
{
    struct connection *connection;

    if (gatherer->standing_order == ORDER_END_AT_LIMIT)
        return;
    gatherer->standing_order = order;
    for (size_t position = 0; (connection = map_next_pointer(&gatherer->connections, &position));) {
        if (connection->is_rank)
            send_order(connection, order);
    }
}

void gatherer_free(struct gatherer *gatherer)
{
    struct connection *connection;

    if (!gatherer)
        return;
    for (size_t position = 0; (connection = map_next_pointer(&gatherer->connections, &position));)
        free_connection(connection);
    map_free(&gatherer->connections);
    file_close(gatherer->events_fd);
    free(gatherer);
}
