#include "remote/forwarder.h"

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
    /* How often we check whether the child has been killed. */
    REAPING_MS = 250,
};

struct forwarder {
    struct link link;
    struct words command;
    int child, news_fd;
    bool has_forked;
    /* An order or a signal that arrived together with the command, before the fork. */
    char early_order, early_signal;
};

static void take_note(void *context, enum link_note note, const char *bytes, size_t size)
{
    struct forwarder *forwarder = context;
    const struct link_end *report = &forwarder->link.ends[STREAM_REPORT];

    if (note == NOTE_COMMAND && size > 0 && bytes[size - 1] == '\0') {
        for (const char *word = bytes; word < bytes + size; word += strlen(word) + 1)
            words_add(&forwarder->command, word);
    } else if (size == 1 && !forwarder->has_forked && (note == NOTE_ORDER || note == NOTE_SIGNAL)) {
        *(note == NOTE_ORDER ? &forwarder->early_order : &forwarder->early_signal) = bytes[0];
    } else if (note == NOTE_ORDER && size == 1 && report->role == END_SOURCE) {
        orders_write(report->fd, (enum order)bytes[0]);
    } else if (note == NOTE_SIGNAL && size == 1) {
        /* A terminal would send SIGINT and SIGQUIT to the whole process group. */
        bool is_for_group = bytes[0] == SIGINT || bytes[0] == SIGQUIT;

        if (forwarder->child > 0)
            kill(is_for_group ? -forwarder->child : forwarder->child, bytes[0]);
        link_send_note(&forwarder->link, NOTE_SIGNAL_SENT, NULL, 0);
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

static struct forwarder_ends become_child(int pairs[PAIR_COUNT][2])
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        dup2(pairs[fd][side_of_child(fd)], fd);
        close(pairs[fd][side_of_child(fd)]);
    }
    for (int i = 0; i < PAIR_COUNT; i++)
        close(pairs[i][!side_of_child(i)]);
    return (struct forwarder_ends){pairs[STREAM_REPORT][1], pairs[STREAM_LOG][1], pairs[NEWS][1]};
}

static void become_parent(struct forwarder *forwarder, int pairs[PAIR_COUNT][2])
{
    signal(SIGPIPE, SIG_IGN);
    for (int i = 0; i < PAIR_COUNT; i++) {
        int fd = pairs[i][!side_of_child(i)];

        close(pairs[i][side_of_child(i)]);
        file_never_block(fd);
        if (i == NEWS) {
            forwarder->news_fd = fd;
        } else if (i == STREAM_INPUT && forwarder->link.ends[i].role == END_CLOSED) {
            close(fd);
        } else {
            forwarder->link.ends[i].role = i == STREAM_INPUT ? END_SINK : END_SOURCE;
            forwarder->link.ends[i].fd = fd;
        }
    }
}

static void pass_news_on(struct forwarder *forwarder)
{
    char news[MAX_NEWS_BYTES];
    ssize_t size = -1;

    while (forwarder->news_fd >= 0 && (size = read(forwarder->news_fd, news, sizeof news)) > 0)
        link_send_note(&forwarder->link, NOTE_NEWS, news, (size_t)size);
    if (size == 0) {
        close(forwarder->news_fd);
        forwarder->news_fd = -1;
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

static void carry(struct forwarder *forwarder)
{
    struct link *link = &forwarder->link;
    int32_t status;

    forwarder->has_forked = true;
    if (forwarder->early_order)
        take_note(forwarder, NOTE_ORDER, &forwarder->early_order, 1);
    if (forwarder->early_signal)
        take_note(forwarder, NOTE_SIGNAL, &forwarder->early_signal, 1);
    while (!link->is_cut && (forwarder->child || has_sources(link) || link->unsent.size > 0)) {
        struct pollfd news = {forwarder->news_fd, POLLIN, 0};

        link_step(link, &news, 1, forwarder->child ? REAPING_MS : -1);
        pass_news_on(forwarder);
        if (forwarder->child &&
            waitpid(forwarder->child, &status, forwarder->news_fd < 0 ? 0 : WNOHANG) > 0) {
            pass_news_on(forwarder);
            link_send_note(link, NOTE_EXIT, &status, sizeof status);
            forwarder->child = 0;
        }
    }
}

int forwarder_serve(forwarder_command *command, struct error *err)
{
    struct forwarder forwarder = {{STDIN_FILENO, STDOUT_FILENO, .take_note = take_note},
                                  .news_fd = -1};
    int pairs[PAIR_COUNT][2], code = 0;

    forwarder.link.context = &forwarder;
    /* Open the input stream now, as input may arrive in the same read as the command. */
    forwarder.link.ends[STREAM_INPUT] = (struct link_end){END_SINK, -1};
    file_never_block(STDIN_FILENO);
    file_never_block(STDOUT_FILENO);
    while (!forwarder.link.is_cut && forwarder.command.all.count == 0)
        link_step(&forwarder.link, NULL, 0, -1);
    errno = forwarder.command.failed ? ENOMEM : EPROTO;
    if (forwarder.command.all.count == 0 || forwarder.command.failed || !make_pairs(pairs) ||
        (forwarder.child = fork()) < 0) {
        error_from_errno(err, "cannot run the command that ssh should have brought");
        code = -1;
    } else if (forwarder.child == 0) {
        struct forwarder_ends ends = become_child(pairs);

        setpgid(0, 0);
        code = command(forwarder.command.all.items, &ends);
    } else {
        setpgid(forwarder.child, forwarder.child);
        become_parent(&forwarder, pairs);
        carry(&forwarder);
    }
    link_free(&forwarder.link);
    words_free(&forwarder.command);
    return code;
}
