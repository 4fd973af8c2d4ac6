#include "remote/orders.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "os/file.h"
#include "os/proc.h"

enum {
    CALLER_PATIENCE_MS = 10000,
    LISTENER_PATIENCE_MS = 200,
    STARTING_MS = 2000,
    RETRY_MS = 10,
};

/* The name includes the PID namespace, as containers that share a network may have equal pids. */
static struct sockaddr_un name_of(int pid)
{
    struct sockaddr_un name = {AF_UNIX};

    snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "kymoprof-%" PRIu64 "-%d",
             proc_pid_namespace(getpid()), pid);
    return name;
}

static uid_t user_of_peer(int fd)
{
    struct ucred peer = {.uid = (uid_t)-1};

    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    return peer.uid;
}

int orders_listen(int pid)
{
    struct sockaddr_un name = name_of(pid);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd >= 0 && bind(fd, (struct sockaddr *)&name, sizeof name) == 0 && listen(fd, 8) == 0)
        return fd;
    file_close(fd);
    return -1;
}

bool orders_read(int fd, struct order_taker taker)
{
    char order;
    ssize_t size = recv(fd, &order, 1, MSG_DONTWAIT);

    if (size == 1 && (order == ORDER_START || order == ORDER_STOP || order == ORDER_END_AT_LIMIT))
        taker.obey(taker.context, (enum order)order);
    return size == 1 || (size < 0 && (errno == EAGAIN || errno == EINTR));
}

void orders_write(int fd, enum order order)
{
    send(fd, &(char){(char)order}, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
}

void orders_answer(int listener, struct order_taker taker)
{
    int fd = accept(listener, NULL, NULL);

    if (fd >= 0 && (user_of_peer(fd) == geteuid() || user_of_peer(fd) == 0) &&
        file_await(fd, LISTENER_PATIENCE_MS) && orders_read(fd, taker))
        send(fd, "", 1, MSG_NOSIGNAL);
    file_close(fd);
}

static int connect_to(int pid)
{
    struct sockaddr_un name = name_of(pid);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd >= 0 && connect(fd, (struct sockaddr *)&name, sizeof name) == 0)
        return fd;
    file_close(fd);
    return -1;
}

static int connect_at_or_above(int pid)
{
    struct proc_stat stat = {.parent_pid = pid};
    int fd;

    while ((fd = connect_to(stat.parent_pid)) < 0 && proc_stat(stat.parent_pid, 0, &stat) &&
           stat.parent_pid > 0)
        continue;
    return fd;
}

bool orders_give(int pid, enum order order, struct error *err)
{
    struct proc_stat stat;
    int fd;
    char answer;

    /* Retry for a while, as a recording that has just started may not be listening yet. */
    for (int waited_ms = 0;
         (fd = connect_at_or_above(pid)) < 0 && waited_ms < STARTING_MS && proc_stat(pid, 0, &stat);
         waited_ms += RETRY_MS)
        poll(NULL, 0, RETRY_MS);
    if (fd < 0)
        return error_set(
            err,
            "process %d is not being recorded here, or no longer; give the pid of "
            "`kymoprof record` or of a program that it started, on the host where that runs",
            pid);

    bool is_allowed = geteuid() == 0 || user_of_peer(fd) == geteuid();

    if (is_allowed)
        orders_write(fd, order);

    bool is_obeyed = is_allowed && file_await(fd, CALLER_PATIENCE_MS) && read(fd, &answer, 1) == 1;

    close(fd);
    if (!is_allowed)
        return error_set(err, "the recording of process %d is another user's", pid);
    return is_obeyed ||
           error_set(err, "the recording of process %d did not answer; it is stopped, or ending",
                     pid);
}
