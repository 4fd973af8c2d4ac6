#include "remote/clock_exchange.h"

#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/file.h"

#define LONGEST_HOLD_NS (60 * NS_PER_SECOND)

enum {
    FEWEST_EXCHANGES = 4,
    MOST_EXCHANGES = 16,
    /* Added to every error, to cover the conversion of agents' times from the cycle counter. */
    LEAST_ERROR_NS = 1000,
    /* The clocks may drift apart by one part in this many during an exchange. */
    DRIFT_DIVISOR = 2000,
    MOST_SKIPPED_READINGS = 3,
    OLDEST_ARRIVAL_NS = 200000000,
};

struct datagram {
    uint64_t question; /* random, except that the lowest byte is the address's index */
    int64_t reference; /* in an answer, the reference clock's id; 0 marks a question */
    int64_t received_ns, sent_ns;
    struct signature signature;
};

static struct signature signature_of(const struct datagram *datagram, const uint8_t *key)
{
    return crypto_signature(key, datagram, offsetof(struct datagram, signature));
}

static void ask_for_arrival_times(int fd)
{
    setsockopt(fd, SOL_SOCKET, SO_TIMESTAMPNS, &(int){1}, sizeof(int));
}

/* Converts the kernel's wall-clock arrival stamp to monotonic time, erring on the late side. */
static int64_t arrival_ns(struct msghdr *message)
{
    const struct cmsghdr *extra = CMSG_FIRSTHDR(message);
    struct timespec stamp = {0}, wall = {0};

    syscall(SYS_clock_gettime, CLOCK_REALTIME, &wall);

    int64_t now_ns = clock_monotonic_ns();

    if (extra && extra->cmsg_level == SOL_SOCKET && extra->cmsg_type == SCM_TIMESTAMPNS)
        memcpy(&stamp, CMSG_DATA(extra), sizeof stamp);

    int64_t age_ns = timespec_to_ns(wall) - timespec_to_ns(stamp);

    return age_ns > 0 && age_ns < OLDEST_ARRIVAL_NS ? now_ns - age_ns + age_ns / DRIFT_DIVISOR
                                                    : now_ns;
}

/* Returns the datagram's arrival time, 0 if the datagram is not ours, or -1 if there is none. */
static int64_t receive(int fd, const uint8_t *key, struct datagram *datagram,
                       struct socket_address *sender)
{
    _Alignas(struct cmsghdr) char extras[CMSG_SPACE(sizeof(struct timespec))];
    struct msghdr message = {
        .msg_name = &sender->bytes,
        .msg_namelen = sizeof sender->bytes,
        .msg_iov = &(struct iovec){datagram, sizeof *datagram},
        .msg_iovlen = 1,
        .msg_control = extras,
        .msg_controllen = sizeof extras,
    };
    ssize_t size = recvmsg(fd, &message, 0);

    if (size != sizeof *datagram)
        return size < 0 ? -1 : 0;

    int64_t time_ns = arrival_ns(&message);

    sender->size = message.msg_namelen;
    return crypto_signatures_match(datagram->signature, signature_of(datagram, key)) ? time_ns : 0;
}

static void send_to(int fd, const struct datagram *datagram, const struct socket_address *address)
{
    sendto(fd, datagram, sizeof *datagram, 0, (const struct sockaddr *)&address->bytes,
           address->size);
}

bool clock_reference_open(struct clock_reference *reference, struct rendezvous *rendezvous)
{
    *reference = (struct clock_reference){
        .fd = rendezvous_bind(rendezvous, SOCK_DGRAM, &rendezvous->clock_port),
        .number = (int64_t)(file_random_id() >> 1 | 1),
        .epoch_ns = clock_realtime_ns() - clock_monotonic_ns(),
    };
    memcpy(reference->key, rendezvous->key, sizeof reference->key);
    if (reference->fd >= 0)
        ask_for_arrival_times(reference->fd);
    return reference->fd >= 0;
}

void clock_reference_answer(const struct clock_reference *reference)
{
    enum { MOST_AT_ONCE = 256 };
    struct socket_address sender;
    struct datagram datagram;
    int64_t time_ns = 0;

    for (int i = 0; i < MOST_AT_ONCE && time_ns >= 0; i++) {
        time_ns = receive(reference->fd, reference->key, &datagram, &sender);
        if (time_ns <= 0 || datagram.reference)
            continue;
        datagram.reference = reference->number;
        datagram.received_ns = time_ns + reference->epoch_ns;
        datagram.sent_ns = clock_monotonic_ns() + reference->epoch_ns;
        datagram.signature = signature_of(&datagram, reference->key);
        send_to(reference->fd, &datagram, &sender);
    }
}

static bool is_sound_answer(const struct datagram *answer)
{
    return answer->reference && answer->received_ns >= 0 &&
           answer->sent_ns >= answer->received_ns &&
           answer->sent_ns - answer->received_ns < LONGEST_HOLD_NS;
}

/* Every address is asked until one of them has answered. */
static bool exchange(struct clock_asker *asker, int patience_ms, struct clock_reading *reading)
{
    const struct rendezvous *place = &asker->rendezvous;
    uint64_t question = file_random_id() << 8;
    int64_t asked_ns[MAX_ADDRESSES] = {0};
    int64_t deadline_ns = clock_monotonic_ns() + patience_ms * NS_PER_MS;

    for (size_t i = 0; i < place->address_count; i++) {
        if (asker->answering && asker->answering != i + 1)
            continue;

        struct socket_address address =
            rendezvous_address(asker->fd, place->addresses[i], place->clock_port);
        struct datagram datagram = {question | i};

        datagram.signature = signature_of(&datagram, place->key);
        asked_ns[i] = clock_monotonic_ns();
        send_to(asker->fd, &datagram, &address);
    }
    while (clock_monotonic_ns() < deadline_ns && file_await(asker->fd, patience_ms)) {
        struct socket_address sender;
        struct datagram answer;
        int64_t time_ns = receive(asker->fd, place->key, &answer, &sender);
        size_t index =
            time_ns > 0 && is_sound_answer(&answer) ? answer.question ^ question : MAX_ADDRESSES;

        if (index >= place->address_count)
            continue;

        int64_t round_ns = time_ns - asked_ns[index], held_ns = answer.sent_ns - answer.received_ns;

        asker->answering = index + 1;
        *reading = (struct clock_reading){
            .own_ns = asked_ns[index] + round_ns / 2,
            .reference_ns = answer.received_ns + held_ns / 2,
            .error_ns = llabs(round_ns - held_ns) / 2 + round_ns / DRIFT_DIVISOR + LEAST_ERROR_NS,
            .reference = answer.reference,
        };
        return true;
    }
    return false;
}

bool clock_asker_read(struct clock_asker *asker, int patience_ms, struct clock_reading *best)
{
    struct clock_reading reading;

    if (asker->fd <= 0 && (asker->fd = rendezvous_socket(SOCK_DGRAM)) > 0)
        ask_for_arrival_times(asker->fd);
    best->error_ns = INT64_MAX;
    for (int i = 0;
         i < (best->error_ns > 2 * asker->usual_error_ns ? MOST_EXCHANGES : FEWEST_EXCHANGES) &&
         asker->fd > 0 && exchange(asker, patience_ms, &reading);
         i++) {
        if (reading.error_ns < best->error_ns)
            *best = reading;
    }
    if (best->error_ns == INT64_MAX)
        return false;
    if (asker->usual_error_ns && best->error_ns > 4 * asker->usual_error_ns &&
        ++asker->poor_readings <= MOST_SKIPPED_READINGS)
        return false;
    asker->poor_readings = 0;
    asker->usual_error_ns =
        asker->usual_error_ns ? (3 * asker->usual_error_ns + best->error_ns) / 4 : best->error_ns;
    return true;
}

void clock_asker_close(struct clock_asker *asker)
{
    if (asker->fd > 0)
        close(asker->fd);
    *asker = (struct clock_asker){0};
}
