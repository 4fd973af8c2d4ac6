/*
 * What another host sends. An input is three bytes, which choose the peer and the report's limits
 * and say how the rest is cut and repeated, and then what that peer says.
 *
 * No ssh runs: this file stands in for remote/ssh_process.c. Every socket's far end is our own.
 */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/slice.h"
#include "fuzz.h"
#include "os/file.h"
#include "remote/gatherer.h"
#include "remote/handshake.h"
#include "remote/install.h"
#include "remote/session.h"
#include "remote/ssh_process.h"
#include "remote/tunnel.h"

enum {
    MOST_BYTES = 60000, /* so that they fit in a pipe */
    MOST_PIECES = 32,
    MOST_REPEATED_BYTES = 300000,
    CHECKSUM_BYTES = 4,
    /* The sizes of a clock datagram's question, its signed part, and the whole datagram. */
    QUESTION_BYTES = 8,
    SIGNED_BYTES = 32,
    DATAGRAM_BYTES = SIGNED_BYTES + SIGNATURE_BYTES,
};

struct input {
    struct slice said;
    struct store_limits limits;
    size_t piece_bytes, repeats;
    bool is_trusted; /* the peer has the key; or for a session, a report is expected */
};

int LLVMFuzzerInitialize(int *count, char ***words);

static char folder[] = "/dev/shm/kymoprof-fuzz-XXXXXX";
static const char *const processors[] = {"x86_64", "aarch64"};
static struct slice login_output;

static void require(bool condition)
{
    if (!condition)
        abort();
}

static const char *in_folder(const char *name, const char *ending)
{
    static char path[sizeof folder + 32];

    snprintf(path, sizeof path, "%s/%s%s", folder, name, ending);
    return path;
}

static void remove_folder(void)
{
    file_remove(in_folder(processors[0], "/file"));
    file_remove(in_folder(processors[0], "/link"));
    file_remove_folder(in_folder(processors[0], ""));
    file_remove_folder(folder);
}

/* An ssh session writes to our standard streams, so tell libFuzzer to use its own copies. */
int LLVMFuzzerInitialize(int *count, char ***words)
{
    static char **longer;

    require((longer = calloc((size_t)*count + 3, sizeof *longer)) && mkdtemp(folder));
    memcpy(longer, *words, (size_t)*count * sizeof *longer);
    longer[(*count)++] = "-close_fd_mask=3";
    longer[(*count)++] = "-entropic_scale_per_exec_time=1"; /* some peers are far slower */
    *words = longer;
    close(file_take_standard(STDIN_FILENO));
    signal(SIGPIPE, SIG_IGN);
    atexit(remove_folder);
    require(file_create_folder(in_folder(processors[0], "")) &&
            close(file_create_new(in_folder(processors[0], "/file"))) == 0 &&
            symlink("file", in_folder(processors[0], "/link")) == 0);
    return 0;
}

static void put_checksum(char *at, const char *bytes, size_t size)
{
    memcpy(at, &(uint32_t){format_checksum(bytes, size)}, CHECKSUM_BYTES);
}

/* Mutations would otherwise never get past a chunk's header. */
static void repair_checksums(char *bytes, size_t size)
{
    for (size_t left = size; left >= CHUNK_HEADER_BYTES; left--) {
        char *header = bytes + size - left, *end = header + CHUNK_HEADER_BYTES;
        struct chunk_header fields;

        if (*header != (char)*chunk_marker || memcmp(header, chunk_marker, MARKER_BYTES) != 0)
            continue;
        chunk_header_decode((const uint8_t *)header, &fields);
        if (fields.payload_bytes <= left - CHUNK_HEADER_BYTES)
            put_checksum(end - 2 * CHECKSUM_BYTES, end, fields.payload_bytes);
        put_checksum(end - CHECKSUM_BYTES, header, CHUNK_HEADER_BYTES - CHECKSUM_BYTES);
    }
}

static struct slice next_piece(const struct input *input, struct slice *rest)
{
    struct slice piece = slice_before(*rest, input->piece_bytes);

    *rest = slice_from(*rest, piece.size);
    return piece;
}

/* Returns a socket from which each read gives one piece of the input, and then end of file. */
static int socket_that_says(const struct input *input)
{
    int ends[2];

    require(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, ends) == 0);
    for (struct slice rest = input->said, piece; (piece = next_piece(input, &rest)).size > 0;)
        require(file_write_all(ends[1], piece.bytes, piece.size));
    close(ends[1]);
    return ends[0];
}

struct destination {
    char path[sizeof folder + 32];
    int fd;
    struct store *store;
};

static void open_destination(struct destination *to, const struct input *input)
{
    snprintf(to->path, sizeof to->path, "%s", in_folder("report", REPORT_SUFFIX));
    to->fd = file_create_new(to->path);
    require(to->fd >= 0 && (to->store = store_create(to->fd, to->path, input->limits)));
}

/* Neither memory nor disk runs out here, so a failure for either reason is a bug. */
static void close_destination(struct destination *to, const struct input *input, int failure)
{
    require(failure == 0 || failure == EBADMSG || failure == EFBIG);
    require(store_flush(to->store));
    require(!input->limits.max_bytes ||
            file_size_bytes(to->path) <= (uint64_t)input->limits.max_bytes);
    store_free(to->store);
    close(to->fd);
    file_remove(to->path);
}

static void take_stream(const struct input *input)
{
    struct destination to;
    struct buffer stream = {0};
    int failure = 0;

    open_destination(&to, input);
    for (size_t i = 0; i < input->repeats; i++) {
        for (struct slice rest = input->said, piece;
             !failure && (piece = next_piece(input, &rest)).size > 0;) {
            buffer_add(&stream, piece.bytes, piece.size);
            failure = store_add_stream(to.store, &stream) ? 0 : errno;
        }
        stream.size = 0;
    }
    buffer_free(&stream);
    close_destination(&to, input, failure);
}

/*
 * Input after a NUL goes to standard error. Each % stands for the marker of this login's replies.
 */
int ssh_process_start(char *const *words, const int streams[3])
{
    struct slice errors = login_output, lines = slice_take_until(&errors, '\0');
    struct buffer output = {0};

    while (words[1])
        words++;
    while (lines.size > 0 && output.size < MOST_BYTES) {
        struct slice part = slice_take_until(&lines, '%');

        buffer_add(&output, part.bytes, part.size);
        buffer_add_text(&output, lines.size > 0 ? strrchr(*words, ' ') + 1 : "");
    }
    require(file_write_all(streams[1], output.bytes, MIN(output.size, MOST_BYTES)) &&
            file_write_all(streams[2], errors.bytes, errors.size));
    buffer_free(&output);
    return 1;
}

bool ssh_process_reap(int process, bool waits)
{
    (void)process, (void)waits;
    return true;
}

bool ssh_process_end(int process, bool by_force)
{
    (void)process, (void)by_force;
    return true;
}

int ssh_process_catch_signals(void)
{
    return file_open_discard();
}

static void ignore_step(void *context, const char *step, const char *detail)
{
    (void)context;
    require(strlen(step) + strlen(detail) > 0);
}

static void log_in(const struct input *input)
{
    struct installation installation = {"host", "stand-in", folder, .tell = ignore_step};
    struct ssh ssh;
    struct error err;

    login_output = input->said;
    install_and_connect(&installation, &ssh, &err);
    ssh_close(&ssh, true);
    close(ssh.signals_fd);
}

static void read_news(void *context, const char *bytes, size_t size)
{
    (void)context;
    format_checksum(bytes, size);
}

static void run_session(const struct input *input)
{
    struct ssh ssh = {"host", 1, -1, -1, .link = {socket_that_says(input), file_open_discard()}};
    struct destination to;

    open_destination(&to, input);

    struct session session = {(char *[]){"record", NULL}, input->is_trusted ? to.store : NULL,
                              STDOUT_FILENO, read_news, .orders_fd = -1};

    session_run(&session, &ssh);
    close_destination(&to, input, session.write_failure);
}

static void sign(uint8_t datagram[DATAGRAM_BYTES], const uint8_t *key)
{
    memcpy(datagram + SIGNED_BYTES, crypto_signature(key, datagram, SIGNED_BYTES).bytes,
           SIGNATURE_BYTES);
}

static void send_unsent(int fd, struct cipher *cipher)
{
    send(fd, buffer_text(&cipher->unsent), cipher->unsent.size, 0);
    cipher->unsent.size = 0;
}

static int connect_as_rank(const struct input *input, const struct gatherer_ports *ports,
                           struct gatherer *gatherer, struct cipher *cipher)
{
    struct sockaddr_un name;
    socklen_t size = sizeof name;
    struct handshake handshake;
    struct rank_greeting greeting;
    struct public_key theirs;
    struct signature expected;
    struct session_keys keys;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);

    require(getsockname(ports->listener, (struct sockaddr *)&name, &size) == 0 &&
            connect(fd, (struct sockaddr *)&name, size) == 0);
    gatherer_work(gatherer);
    require(read(fd, &theirs, sizeof theirs) == sizeof theirs && handshake_begin(&handshake) &&
            handshake_greet(&handshake, &ports->rendezvous, theirs, &greeting, &expected, &keys));
    require(!input->is_trusted || file_write_all(fd, &greeting, sizeof greeting));
    gatherer_work(gatherer);
    cipher_init(cipher, &keys);
    return fd;
}

/*
 * Two peers take turns to send the same pieces, and only the first encrypts them. Each piece is
 * also sent as a clock request.
 */
static void gather(const struct input *input)
{
    struct gatherer_ports ports = {.listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0)};
    struct destination to;
    struct gatherer *gatherer;
    struct cipher ciphers[2];
    int clock[2];

    open_destination(&to, input);
    /* Binding with only an address family makes the kernel choose an unused name. */
    require(bind(ports.listener, &(struct sockaddr){AF_UNIX}, sizeof(sa_family_t)) == 0 &&
            listen(ports.listener, 2) == 0 &&
            socketpair(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0, clock) == 0);
    ports.clock = (struct clock_reference){clock[0], .number = 1};
    require((gatherer = gatherer_create(&ports, to.store)));

    int ranks[] = {connect_as_rank(input, &ports, gatherer, &ciphers[0]),
                   connect_as_rank(input, &ports, gatherer, &ciphers[1])};

    for (struct slice rest = input->said, piece; (piece = next_piece(input, &rest)).size > 0;) {
        uint8_t datagram[DATAGRAM_BYTES + 1] = {0};

        memcpy(datagram, piece.bytes, MIN(piece.size, sizeof datagram));
        if (input->is_trusted)
            sign(datagram, ports.clock.key);
        send(clock[1], datagram, MIN(piece.size, sizeof datagram), 0);
        cipher_encrypt(&ciphers[0], piece.bytes, piece.size);
        send_unsent(ranks[0], &ciphers[0]);
        send(ranks[1], piece.bytes, piece.size, 0);
        gatherer_work(gatherer);
    }
    cipher_free(&ciphers[0]);
    cipher_free(&ciphers[1]);
    close(ranks[0]);

    struct gatherer_counts counts = gatherer_work(gatherer);

    require(counts.ranks == (input->is_trusted ? 2 : 0));
    require(input->is_trusted || store_written_bytes(to.store) == 0);
    gatherer_free(gatherer);
    close(ranks[1]);
    close(clock[0]);
    close(clock[1]);
    close(ports.listener);
    close_destination(&to, input, counts.failure);
}

/* The far end of a rank's socket. */
struct far_end {
    const struct input *input;
    const struct rendezvous *rendezvous;
    int fd;
};

/*
 * Answers each clock request twice: with the next input bytes unchanged, and then with those bytes
 * made into a valid answer.
 */
static void *tell_the_time(void *context)
{
    const struct far_end *end = context;
    struct slice rest = end->input->said;

    for (uint8_t question[DATAGRAM_BYTES]; read(end->fd, question, sizeof question) > 0;) {
        uint8_t answer[DATAGRAM_BYTES] = {0};

        memcpy(answer, rest.bytes, MIN(rest.size, sizeof answer));
        rest = slice_from(rest, SIGNED_BYTES);
        send(end->fd, answer, sizeof answer, 0);
        memcpy(answer, question, QUESTION_BYTES);
        answer[QUESTION_BYTES] |= 1; /* a reference of 0 would make it a question */
        sign(answer, end->rendezvous->key);
        send(end->fd, answer, sizeof answer, 0);
    }
    return NULL;
}

static void ask_the_time(const struct input *input)
{
    struct clock_asker asker = {.rendezvous.address_count = 1 + input->repeats % 3};
    struct clock_reading reading;
    pthread_t thread;
    int ends[2];

    /* A SOCK_SEQPACKET socket ignores a datagram's destination address. */
    require(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0);
    asker.fd = ends[0];

    struct far_end end = {input, &asker.rendezvous, ends[1]};

    require(pthread_create(&thread, NULL, tell_the_time, &end) == 0);
    for (int i = 0; i < 3; i++)
        require(!clock_asker_read(&asker, 2, &reading) || reading.error_ns > 0);
    shutdown(asker.fd, SHUT_RDWR);
    pthread_join(thread, NULL);
    clock_asker_close(&asker);
    close(ends[1]);
}

/*
 * Plays the gatherer: sends a public key, and then the input. If it has the job's key, it first
 * proves that, and encrypts the input.
 */
static void *greet_rank(void *context)
{
    const struct far_end *end = context;
    struct slice said = slice_before(end->input->said, 100);
    struct handshake handshake;
    struct rank_greeting greeting;
    struct signature proof;
    struct session_keys keys;
    struct cipher cipher;
    int fd = file_await(end->fd, -1) ? accept(end->fd, NULL, NULL) : -1;

    require(handshake_begin(&handshake) &&
            file_write_all(fd, &handshake.own, sizeof handshake.own) &&
            recv(fd, &greeting, sizeof greeting, MSG_WAITALL) == sizeof greeting &&
            handshake_accept(&handshake, end->rendezvous, &greeting, &proof, &keys));
    if (end->input->is_trusted) {
        send(fd, &proof, sizeof proof, 0);
        cipher_init(&cipher, &keys);
        cipher_encrypt(&cipher, said.bytes, said.size);
        send_unsent(fd, &cipher);
        cipher_free(&cipher);
    }
    send(fd, said.bytes, said.size, 0);
    close(fd);
    return NULL;
}

static void obey(void *context, enum order order)
{
    (void)context;
    require(order == ORDER_START || order == ORDER_STOP || order == ORDER_END_AT_LIMIT);
}

/* A rank needs an address to connect to, so listen on a loopback port. */
static void be_rank(const struct input *input)
{
    static struct rendezvous rendezvous;
    static int listener;
    struct rendezvous dialled;
    struct session_keys keys;
    struct error err;
    pthread_t thread;

    if (!listener)
        require(rendezvous_create(&rendezvous, true) &&
                (listener = rendezvous_bind(&rendezvous, SOCK_STREAM, &rendezvous.report_port)) >
                    0 &&
                listen(listener, 1) == 0);
    dialled = rendezvous;

    struct far_end end = {input, &rendezvous, listener};

    require(pthread_create(&thread, NULL, greet_rank, &end) == 0);

    int fd = handshake_dial(&dialled, &keys, &err);

    pthread_join(thread, NULL);
    require((fd >= 0) == input->is_trusted);
    if (fd < 0)
        return;

    struct tunnel *tunnel = tunnel_open(fd, &keys);

    require(tunnel);
    for (size_t i = 0; i < input->repeats && file_await(tunnel_descriptor(tunnel), -1); i++)
        orders_read(tunnel_descriptor(tunnel), (struct order_taker){obey});
    /* This gatherer never acknowledges the report, so closing must fail. */
    require(tunnel_close(tunnel) != 0);
    close(fd);
}

/* The address is only parsed. Nothing connects to it. */
static void read_rendezvous(const struct input *input)
{
    struct rendezvous first, second;
    struct buffer text = {0};

    if (rendezvous_parse(&first, input->said.bytes)) {
        rendezvous_add_text(&text, &first);
        require(rendezvous_parse(&second, buffer_text(&text)) &&
                first.address_count == second.address_count);
    }
    buffer_free(&text);
}

void fuzz_one(const uint8_t *bytes, size_t size)
{
    static void (*const peers[])(const struct input *) = {
        take_stream, log_in, run_session, gather, ask_the_time, be_rank, read_rendezvous};
    static const struct store_limits limits[] = {
        {0, 0}, {SMALLEST_SIZE_LIMIT_BYTES, 0}, {SMALLEST_SIZE_LIMIT_BYTES, INT64_MAX}, {0, 1}};
    struct cursor in = cursor_over(bytes, size);
    uint64_t choice = cursor_unsigned(&in, 1), cut = cursor_unsigned(&in, 1),
             repeats = cursor_unsigned(&in, 1);
    struct buffer said = {0};

    if (in.failed || in.remaining > MOST_BYTES || choice % 8 >= COUNT_OF(peers))
        return;
    buffer_add(&said, in.next, in.remaining);
    repair_checksums(said.bytes, said.size);

    struct input input = {
        .said = {buffer_text(&said), said.size},
        .limits = limits[choice / 8 % COUNT_OF(limits)],
        .piece_bytes = cut ? MAX(cut, said.size / MOST_PIECES) : MOST_BYTES,
        .is_trusted = choice & 32,
    };

    /* Don't repeat the input if the file rotates at every chunk, which is slow enough already. */
    input.repeats =
        input.limits.keep_ns == 1 ? 1 : 1 + MIN(repeats, MOST_REPEATED_BYTES / (said.size + 1));
    peers[choice % 8](&input);
    buffer_free(&said);
}
