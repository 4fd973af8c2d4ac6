#include "remote/courier.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/words.h"
#include "os/file.h"
#include "remote/link.h"
#include "remote/orders.h"

enum {
    NEWS = STREAM_COUNT,
    PAIR_COUNT,
    /* How soon the end of a child that was killed is noticed. */
    REAPING_MS = 250,
};

struct courier {
    struct link link;
    struct words command;
    int child, news_fd;
    bool has_forked;
    /* These may come in one read with the command. */
    char early_order, early_signal;
};

static void take_note(void *context, enum link_note note, const char *bytes, size_t size)
{
    struct courier *courier = context;
    const struct link_end *report = &courier->link.ends[STREAM_REPORT];

    if (note == NOTE_COMMAND && size > 0 && bytes[size - 1] == '\0') {
        for (const char *word = bytes; word < bytes + size; word += strlen(word) + 1)
            words_add(&courier->command, word);
    } else if (size == 1 && !courier->has_forked && (note == NOTE_ORDER || note == NOTE_SIGNAL)) {
        *(note == NOTE_ORDER ? &courier->early_order : &courier->early_signal) = bytes[0];
    } else if (note == NOTE_ORDER && size == 1 && report->role == END_SOURCE) {
        orders_write(report->fd, (enum order)bytes[0]);
    } else if (note == NOTE_SIGNAL && size == 1) {
        /* A terminal sends these two to a whole group. */
        bool is_for_group = bytes[0] == SIGINT || bytes[0] == SIGQUIT;

        if (courier->child > 0)
            kill(is_for_group ? -courier->child : courier->child, bytes[0]);
        link_send_note(&courier->link, NOTE_SIGNAL_SENT, NULL, 0);
    }
}

static bool make_pairs(int pairs[PAIR_COUNT][2])
{
    return file_make_pipe(pairs[STREAM_INPUT]) && file_make_pipe(pairs[STREAM_OUTPUT]) &&
           file_make_pipe(pairs[STREAM_ERRORS]) && file_make_pipe(pairs[STREAM_LOG]) &&
           socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pairs[STREAM_REPORT]) == 0 &&
           socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pairs[NEWS]) == 0;
}

static int side_of_child(int pair)
{
    return pair == STREAM_INPUT ? 0 : 1;
}

static struct courier_ends become_child(int pairs[PAIR_COUNT][2])
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        dup2(pairs[fd][side_of_child(fd)], fd);
        close(pairs[fd][side_of_child(fd)]);
    }
    for (int i = 0; i < PAIR_COUNT; i++)
        close(pairs[i][!side_of_child(i)]);
    return (struct courier_ends){pairs[STREAM_REPORT][1], pairs[STREAM_LOG][1], pairs[NEWS][1]};
}

static void become_parent(struct courier *courier, int pairs[PAIR_COUNT][2])
{
    signal(SIGPIPE, SIG_IGN);
    for (int i = 0; i < PAIR_COUNT; i++) {
        int fd = pairs[i][!side_of_child(i)];

        close(pairs[i][side_of_child(i)]);
        file_never_block(fd);
        if (i == NEWS) {
            courier->news_fd = fd;
        } else if (i == STREAM_INPUT && courier->link.ends[i].role == END_CLOSED) {
            close(fd);
        } else {
            courier->link.ends[i].role = i == STREAM_INPUT ? END_SINK : END_SOURCE;
            courier->link.ends[i].fd = fd;
        }
    }
}

static void pass_news_on(struct courier *courier)
{
    char news[MAX_NEWS_BYTES];
    ssize_t size = -1;

    while (courier->news_fd >= 0 && (size = read(courier->news_fd, news, sizeof news)) > 0)
        link_send_note(&courier->link, NOTE_NEWS, news, (size_t)size);
    if (size == 0) {
        close(courier->news_fd);
        courier->news_fd = -1;
    }
}

static bool has_sources(const struct link *link)
{
    for (int i = 0; i < STREAM_COUNT; i++) {
        if (link->ends[i].role == END_SOURCE)
            return true;
    }
    return false;
}

static void carry(struct courier *courier)
{
    struct link *link = &courier->link;
    int32_t status;

    courier->has_forked = true;
    if (courier->early_order)
        take_note(courier, NOTE_ORDER, &courier->early_order, 1);
    if (courier->early_signal)
        take_note(courier, NOTE_SIGNAL, &courier->early_signal, 1);
    while (!link->is_cut && (courier->child || has_sources(link) || link->unsent.size > 0)) {
        struct pollfd news = {courier->news_fd, POLLIN, 0};

        link_step(link, &news, 1, courier->child ? REAPING_MS : -1);
        pass_news_on(courier);
        if (courier->child &&
            waitpid(courier->child, &status, courier->news_fd < 0 ? 0 : WNOHANG) > 0) {
            pass_news_on(courier);
            link_send_note(link, NOTE_EXIT, &status, sizeof status);
            courier->child = 0;
        }
    }
}

int courier_serve(courier_command *command, struct error *err)
{
    struct courier courier = {{STDIN_FILENO, STDOUT_FILENO, .take_note = take_note}, .news_fd = -1};
    int pairs[PAIR_COUNT][2], code = 0;

    courier.link.context = &courier;
    /* Input may come in one read with the command. */
    courier.link.ends[STREAM_INPUT] = (struct link_end){END_SINK, -1};
    file_never_block(STDIN_FILENO);
    file_never_block(STDOUT_FILENO);
    while (!courier.link.is_cut && courier.command.all.count == 0)
        link_step(&courier.link, NULL, 0, -1);
    errno = courier.command.failed ? ENOMEM : EPROTO;
    if (courier.command.all.count == 0 || courier.command.failed || !make_pairs(pairs) ||
        (courier.child = fork()) < 0) {
        error_from_errno(err, "cannot run the command that ssh should have brought");
        code = -1;
    } else if (courier.child == 0) {
        struct courier_ends ends = become_child(pairs);

        setpgid(0, 0);
        code = command(courier.command.all.items, &ends);
    } else {
        setpgid(courier.child, courier.child);
        become_parent(&courier, pairs);
        carry(&courier);
    }
    link_free(&courier.link);
    words_free(&courier.command);
    return code;
}
